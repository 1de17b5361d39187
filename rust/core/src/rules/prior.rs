//! A prior over the experts. The uniform one takes no memory.

use super::rule::{Kept, Start, column};
use crate::error::Result;
use crate::simd::Lanes;
use crate::sweep::{At, Column, Layout};

/// A rule that has a prior declares this, and numbers its other columns from 1.
pub const PRIOR: (Column, Kept) = (column(0), Kept::Fixed);

/// The prior's probabilities, or with `LOG` their logarithms.
#[derive(Clone, Copy, Debug)]
pub struct Prior<const LOG: bool = false> {
    pub given: bool,
    pub uniform: f64,
}

pub type LogPrior = Prior<true>;

impl<const LOG: bool> Prior<LOG> {
    fn stored(probability: f64) -> f64 {
        if LOG { probability.ln() } else { probability }
    }

    pub fn uniform(n_experts: usize) -> Self {
        Self { given: false, uniform: Self::stored(1.0 / n_experts as f64) }
    }

    pub fn new(start: &mut Start) -> Result<Self> {
        if let Some(prior) = start.per_expert {
            for (slot, &probability) in start.column(PRIOR.0)?.iter_mut().zip(prior) {
                *slot = Self::stored(probability);
            }
        }
        Ok(Self { given: start.per_expert.is_some(), ..Self::uniform(start.n_experts) })
    }

    #[inline(always)]
    pub fn at<L: Layout>(self, at: &At<L>) -> L::V {
        if self.given { at.get(PRIOR.0) } else { L::V::splat(self.uniform) }
    }

    /// `value` for the experts who have a positive prior, and `otherwise` for the rest.
    #[inline(always)]
    pub fn select<L: Layout>(self, at: &At<L>, value: L::V, otherwise: L::V) -> L::V {
        let zero = if LOG { f64::NEG_INFINITY } else { 0.0 };
        if self.given { L::V::select(at.get(PRIOR.0).above(zero), value, otherwise) } else { value }
    }

    #[inline(always)]
    pub fn only<L: Layout>(self, at: &At<L>, value: L::V, otherwise: f64) -> L::V {
        self.select(at, value, L::V::splat(otherwise))
    }
}
