//! Exp3.S: Fixed Share on the estimate loss / probability for the arm drawn, and 0 for the others.
//! It needs two arms or more, and an alpha of at least 1e-100.
//!
//! Normalising and sharing act on every arm alike, so they change only `gain` and `floor`. Those
//! are folded into the leaves when either has grown, which takes O(N) time at most once in about
//! N rounds unless the rates are very large.

use super::tree::{self, Tree};
use super::{Bandit, TREE, decay};
use crate::error::Result;
use crate::rule::{Scalars, Settings};
use crate::simd::{Lanes, rarely};
use crate::table::Table;

/// A leaf is a weight minus the floor. While the floor is within this factor of the smallest
/// possible weight times N, the subtraction costs that weight at most a few digits.
const FLOOR_GROWTH: f64 = 64.0;
const GAIN: std::ops::Range<f64> = 1e-100..1e100;

#[derive(Clone, Copy)]
pub struct Exp3S {
    eta: f64,
    alpha: f64,
    gain: f64,
    floor: f64,
}

impl Exp3S {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        let arms = settings.n_experts;
        Tree::new(table.write(TREE, tree::length(arms))?, arms).rebuild(|_, _| 1.0 / arms as f64);
        Ok(Self { eta: settings.require("eta")?, alpha: settings.require("alpha")?, gain: 1.0, floor: 0.0 })
    }
}

impl Bandit for Exp3S {
    const KEEPS_ESTIMATES: bool = false;

    #[inline(always)]
    fn gain_and_floor(&self) -> (f64, f64) {
        (self.gain, self.floor)
    }

    #[inline(always)]
    fn learn<V: Lanes>(&mut self, tree: &mut Tree<&mut [f64]>, _: &mut [f64], arm: usize, loss: f64) {
        let Self { eta, alpha, gain, floor } = *self;
        let arms = tree.leaves().len() as f64;
        let probability = gain * tree.leaves()[arm] + floor;
        let weight = probability * decay::<V>(-eta * loss / probability);
        tree.set(arm, (weight - floor) / gain);
        let keep = (1.0 - alpha) / (gain * tree.sum() + floor * arms);
        (self.gain, self.floor) = (keep * gain, keep * floor + alpha / arms);
        if self.floor > (FLOOR_GROWTH * alpha).min(1.0) || !GAIN.contains(&self.gain) {
            rarely();
            let Self { gain, floor, .. } = *self;
            tree.rebuild(|_, leaf| (gain * leaf + floor).max(alpha / arms));
            (self.gain, self.floor) = (1.0, 0.0);
        }
    }

    fn scalars(&mut self) -> Scalars<'_> {
        vec![("gain", &mut self.gain), ("floor", &mut self.floor)]
    }
}
