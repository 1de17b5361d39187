//! Each round's weights and actions, written down while a block is played.

use crate::random::Stream;
use crate::sampling::invert_each;
use crate::simd::{Each, Lanes};

/// Where one group's choices go. Each array starts at the block's first round and the group's first member.
#[derive(Default)]
pub(crate) struct Choices<'a> {
    pub weights: Option<&'a mut [f64]>,
    pub actions: Option<&'a mut [i64]>,
    /// The members of the group, and those that a round of the arrays has room for.
    pub members: usize,
    pub stride: usize,
}

impl Choices<'_> {
    #[inline(always)]
    pub fn are_wanted(&self) -> bool {
        self.weights.is_some() || self.actions.is_some()
    }

    /// Takes the weights of `lanes` learners side by side, and their sums.
    #[inline(always)]
    pub fn keep_weights(&mut self, row: usize, weights: &[f64], masses: &Each, lanes: usize) {
        let (Some(out), width) = (&mut self.weights, weights.len() / lanes) else { return };
        for lane in 0..self.members {
            let (out, mass) = (&mut out[(row * self.stride + lane) * width..][..width], masses[lane]);
            if lanes == 1 {
                out.iter_mut().zip(weights).for_each(|(out, weight)| *out = weight / mass);
            } else {
                let theirs = weights[lane..].iter().step_by(lanes);
                out.iter_mut().zip(theirs).for_each(|(out, weight)| *out = weight / mass);
            }
        }
    }

    #[inline(always)]
    pub fn keep_actions(&mut self, row: usize, actions: &[f64]) {
        let Some(out) = &mut self.actions else { return };
        for (out, &action) in out[row * self.stride..][..self.members].iter_mut().zip(actions) {
            *out = action as i64;
        }
    }
}

/// The first expert at whom the weights add up to more than this round's uniform share of their mass.
#[inline(always)]
pub(super) fn draw<X: Lanes>(actions: Stream<X::Words>, round: X, weights: &[f64], mass: X) -> X {
    let uniform: X = actions.skip(round.to_whole()).uniform(0);
    invert_each(weights, uniform * mass)
}
