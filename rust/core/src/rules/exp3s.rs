//! Exp3.S: Fixed Share on the estimate loss / probability for the arm drawn, and 0 for the others.
//! It needs two arms or more, and an alpha of at least 1e-100.

use serde::Deserialize;

use super::affine::Affine;
use super::exp3::decay;
use super::rule::{BanditFeedback, Kept, Number, Numbers, Rule, Start};
use super::tree::Tree;
use crate::error::Result;
use crate::simd::{Lanes, rarely};

const ETA: Number = Number(0);
const ALPHA: Number = Number(1);
const GAIN: Number = Number(2);
const FLOOR: Number = Number(3);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub eta: f64,
    pub alpha: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Exp3S;

impl Rule for Exp3S {
    type Spec = Spec;
    const NUMBERS: &[Kept] = &[Kept::Fixed, Kept::Fixed, Kept::Saved("gain"), Kept::Saved("floor")];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        let arms = start.n_experts as f64;
        start.tree()?.rebuild(|_, _| 1.0 / arms);
        (start.numbers[ETA], start.numbers[ALPHA], start.numbers[GAIN]) = (spec.eta, spec.alpha, 1.0);
        Ok(Self)
    }
}

impl BanditFeedback for Exp3S {
    const LEAVES: &str = "base";

    #[inline(always)]
    fn affine(numbers: &Numbers<f64>) -> Affine {
        Affine { gain: numbers[GAIN], floor: numbers[FLOOR] }
    }

    #[inline(always)]
    fn odds(numbers: &Numbers<f64>, tree: &Tree<&mut [f64]>, arm: usize) -> f64 {
        1.0 / Self::affine(numbers).weight(tree.leaves()[arm], 1.0)
    }

    #[inline(always)]
    fn learn<V: Lanes>(
        numbers: &mut Numbers<f64>,
        tree: &mut Tree<&mut [f64]>,
        _: &mut [f64],
        arm: usize,
        estimate: f64,
    ) {
        let (alpha, before, arms) = (numbers[ALPHA], Self::affine(numbers), tree.leaves().len() as f64);
        let weight = before.weight(tree.leaves()[arm], 1.0) * decay::<V>(-numbers[ETA] * estimate);
        tree.set(arm, before.leaf(weight, 1.0));
        let mass = before.weight(tree.sum(), arms);
        let mut after = before.shared(alpha, mass, arms);
        if after.has_drifted(alpha / arms) {
            rarely();
            // This arm's leaf may have cancelled against the floor, which normalising has since magnified.
            let own = (1.0 - alpha) * weight / mass + alpha / arms;
            tree.rebuild(
                |other, leaf| if other == arm { own } else { after.weight(leaf, 1.0).max(alpha / arms) },
            );
            after = Affine::PLAIN;
        }
        (numbers[GAIN], numbers[FLOOR]) = (after.gain, after.floor);
    }
}
