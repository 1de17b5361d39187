//! A prior over the experts. The uniform one takes no memory.

use crate::error::Result;
use crate::rule::Settings;
use crate::simd::{At, Column, Lanes, Shape};
use crate::table::Table;

const PRIOR: Column = Column::FixedA;

/// The prior's probabilities, or with `LOG` their logarithms.
#[derive(Clone, Copy)]
pub struct Prior<const LOG: bool = false> {
    pub given: bool,
    uniform: f64,
}

pub type LogPrior = Prior<true>;

impl<const LOG: bool> Prior<LOG> {
    fn stored(probability: f64) -> f64 {
        if LOG { probability.ln() } else { probability }
    }

    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        if let Some(prior) = settings.per_expert {
            for (slot, &probability) in table.write(PRIOR, prior.len())?.iter_mut().zip(prior) {
                *slot = Self::stored(probability);
            }
        }
        Ok(Self {
            given: settings.per_expert.is_some(),
            uniform: Self::stored(1.0 / settings.n_experts as f64),
        })
    }

    #[inline(always)]
    pub fn at<S: Shape>(self, at: &At<S>) -> S::V {
        if self.given { at.get(PRIOR) } else { S::V::splat(self.uniform) }
    }

    /// `value` for the experts who have a positive prior, and `otherwise` for the rest.
    #[inline(always)]
    pub fn only<S: Shape>(self, at: &At<S>, value: S::V, otherwise: f64) -> S::V {
        let zero = if LOG { f64::NEG_INFINITY } else { 0.0 };
        if self.given { value.or_else(at.get(PRIOR).above(zero), otherwise) } else { value }
    }
}
