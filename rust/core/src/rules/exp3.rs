//! Exp3: Hedge on the estimate loss / probability for the arm drawn, and 0 for the others.
//!
//! The summed estimates are the truth. The tree holds working weights, which are taken from them
//! again whenever their sum has shrunk so far that an arm lost to underflow could come to matter.

use serde::Deserialize;

use super::affine::Affine;
use super::rule::{BanditFeedback, Kept, Number, Numbers, Rule, Start, column};
use super::tree::Tree;
use crate::error::Result;
use crate::simd::math::TINY;
use crate::simd::{Lanes, exp, rarely};
use crate::sweep::Column;

const ETA: Number = Number(0);
const SHRUNK: f64 = 1e-30;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub eta: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Exp3;

/// e^x for x <= 0. The usual x is tiny, and every round waits for this result.
#[inline(always)]
pub(crate) fn decay<V: Lanes>(x: f64) -> f64 {
    if x < -TINY.reach {
        rarely();
        return exp(V::splat(x)).lane(0);
    }
    TINY.exp(V::splat(x)).lane(0)
}

impl Rule for Exp3 {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[(column(0), Kept::Saved("estimates"))];
    const NUMBERS: &[Kept] = &[Kept::Fixed];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        start.tree()?.rebuild(|_, _| 1.0);
        start.numbers[ETA] = spec.eta;
        Ok(Self)
    }
}

impl BanditFeedback for Exp3 {
    const LEAVES: &str = "weights";

    #[inline(always)]
    fn affine(_: &Numbers<f64>) -> Affine {
        Affine::PLAIN
    }

    #[inline(always)]
    fn odds(_: &Numbers<f64>, tree: &Tree<&mut [f64]>, arm: usize) -> f64 {
        tree.sum() / tree.leaves()[arm]
    }

    #[inline(always)]
    fn learn<V: Lanes>(
        numbers: &mut Numbers<f64>,
        tree: &mut Tree<&mut [f64]>,
        estimates: &mut [f64],
        arm: usize,
        estimate: f64,
    ) {
        let (eta, weight) = (numbers[ETA], tree.leaves()[arm]);
        estimates[arm] = (estimates[arm] + estimate).min(f64::MAX);
        tree.set(arm, weight * decay::<V>(-eta * estimate));
        if tree.sum() < SHRUNK {
            rarely();
            let least = estimates.iter().copied().fold(f64::INFINITY, f64::min);
            estimates.iter_mut().for_each(|estimate| *estimate -= least);
            tree.rebuild(|arm, _| (-eta * estimates[arm]).exp());
        }
    }
}
