//! Exp3.S: Fixed Share on the estimate loss / probability for the arm drawn, and 0 for the others.
//! It needs two arms or more, and an alpha of at least 1e-100.
//!
//! Normalising and sharing act on every arm alike, so they change only `gain` and `floor`. Those
//! are folded into the leaves when either has grown, which takes O(N) time at most once in about
//! N rounds unless the rates are very large.

use serde::Deserialize;

use super::exp3::decay;
use super::rule::{BanditFeedback, Kept, Number, Numbers, Rule, Start};
use super::tree::Tree;
use crate::error::Result;
use crate::simd::{Lanes, rarely};

const ETA: Number = Number(0);
const ALPHA: Number = Number(1);
const GAIN: Number = Number(2);
const FLOOR: Number = Number(3);

/// A leaf is a weight minus the floor. While the floor is within this factor of the smallest
/// possible weight times N, the subtraction costs that weight at most a few digits.
const FLOOR_GROWTH: f64 = 64.0;
const GAINS: std::ops::Range<f64> = 1e-100..1e100;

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
    fn gain_and_floor(numbers: &Numbers<f64>) -> (f64, f64) {
        (numbers[GAIN], numbers[FLOOR])
    }

    #[inline(always)]
    fn learn<V: Lanes>(
        numbers: &mut Numbers<f64>,
        tree: &mut Tree<&mut [f64]>,
        _: &mut [f64],
        arm: usize,
        loss: f64,
    ) {
        let (eta, alpha, (gain, floor)) = (numbers[ETA], numbers[ALPHA], Self::gain_and_floor(numbers));
        let arms = tree.leaves().len() as f64;
        let probability = gain * tree.leaves()[arm] + floor;
        let weight = probability * decay::<V>(-eta * loss / probability);
        tree.set(arm, (weight - floor) / gain);
        let keep = (1.0 - alpha) / (gain * tree.sum() + floor * arms);
        let (gain, floor) = (keep * gain, keep * floor + alpha / arms);
        (numbers[GAIN], numbers[FLOOR]) = (gain, floor);
        if floor > (FLOOR_GROWTH * alpha).min(1.0) || !GAINS.contains(&gain) {
            rarely();
            tree.rebuild(|_, leaf| (gain * leaf + floor).max(alpha / arms));
            (numbers[GAIN], numbers[FLOOR]) = (1.0, 0.0);
        }
    }
}
