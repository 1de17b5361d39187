//! What the rules with exponential weights have in common.

use super::prior::LogPrior;
use crate::simd::Column::{Confidence, Recent, Total, Work};
use crate::simd::{At, Lanes, Max, Min, Shape, Sum, Team, exp, sweep};

const INFINITY: f64 = f64::INFINITY;

/// `value` for the experts who are awake, and `otherwise` for the rest.
#[inline(always)]
fn if_awake<S: Shape>(at: &At<S>, sleepers: bool, value: S::V, otherwise: f64) -> S::V {
    if sleepers { value.or_else(at.get(Confidence).above(0.0), otherwise) } else { value }
}

/// `value`, or 0 where it is infinite: the level to subtract when nobody is left.
#[inline(always)]
fn finite_or_zero(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

/// The log weights ln prior - eta L, read from the ledger and shifted so that the largest is near 0.
#[derive(Clone, Copy, Default)]
pub struct Scores {
    pub eta: f64,
    /// The leader's cumulative loss is `level + rest`.
    pub level: f64,
    pub rest: f64,
    pub top: f64,
}

impl Scores {
    /// Past this, rounding the leader's loss to one float could move an exponent by more than 1e-4.
    const COARSE: f64 = 1e12;

    #[inline(always)]
    pub fn find<S: Shape>(team: &mut Team<S>, eta: f64, prior: LogPrior, sleepers: bool) -> Self {
        let mut scores = Self { eta, ..Self::default() };
        scores.level = finite_or_zero(sweep!(team, |at| Min(scores.gap(at, prior, sleepers))));
        if eta * scores.level.abs() > Self::COARSE {
            scores.rest = sweep!(team, |at| Min(scores.gap(at, prior, sleepers)));
        }
        if prior.given {
            scores.top = finite_or_zero(sweep!(team, |at| Max(scores.at(at, prior, sleepers))));
        }
        scores
    }

    /// Each expert's loss beyond the leader's; infinite for those who are out or asleep.
    #[inline(always)]
    pub fn gap<S: Shape>(self, at: &At<S>, prior: LogPrior, sleepers: bool) -> S::V {
        let gap = (at.get(Total) - self.level) + at.get(Recent) - self.rest;
        if_awake(at, sleepers, prior.only(at, gap, INFINITY), INFINITY)
    }

    #[inline(always)]
    pub fn at<S: Shape>(self, at: &At<S>, prior: LogPrior, sleepers: bool) -> S::V {
        let score = self.gap(at, prior, sleepers) * -self.eta;
        if prior.given { score + prior.at(at) - self.top } else { score }
    }

    #[inline(always)]
    pub fn weigh<S: Shape>(team: &mut Team<S>, eta: f64, prior: LogPrior, sleepers: bool) {
        let scores = Self::find(team, eta, prior, sleepers);
        sweep!(team, |at| at.set(Work, exp(scores.at(at, prior, sleepers))));
    }
}

/// Turns the log weights in `Work` into weights among the awake, the largest being 1.
#[inline(always)]
pub fn exponentiate<S: Shape>(team: &mut Team<S>, sleepers: bool) {
    let top = finite_or_zero(sweep!(team, |at| Max(if_awake(at, sleepers, at.get(Work), -INFINITY))));
    sweep!(team, |at| at.set(Work, exp(if_awake(at, sleepers, at.get(Work), -INFINITY) - top)));
}

/// A round as the adaptive rules see it.
pub struct Mix {
    /// The expected loss, or NaN if every live expert's loss is infinite.
    pub paid: f64,
    /// The lowest loss of a live expert.
    pub low: f64,
    /// How far the expected loss exceeds the mix loss, -(1/eta) ln E exp(-eta loss).
    pub gap: f64,
}

impl Mix {
    /// Measures the present row against the log weights in `Work`. `None` is an infinite rate.
    #[inline(always)]
    pub fn measure<S: Shape>(team: &mut Team<S>, eta: Option<f64>) -> Self {
        let low = sweep!(team, |at| Min(at.loss().or_else(at.get(Work).above(-INFINITY), INFINITY)));
        let rate = eta.unwrap_or(0.0);
        let top = sweep!(team, |at| Max(at.get(Work) - (live_loss(at, low) - low) * rate));
        let (mass, paid, excess, mixed) = sweep!(team, |at| {
            let (weight, loss) = (exp(at.get(Work)), live_loss(at, low));
            let mixed = exp(at.get(Work) - (loss - low) * rate - top);
            (Sum(weight), Sum(weight * loss), Sum(weight * (loss - low)), Sum(mixed))
        });
        let mix_loss = match eta {
            Some(eta) => -(top + (mixed / mass).ln()) / eta,
            None => 0.0,
        };
        let paid = if low < INFINITY { infinite_if_nan(paid / mass) } else { f64::NAN };
        Self { paid, low, gap: (excess / mass - mix_loss).max(0.0) }
    }
}

/// The loss of each expert whose log weight in `Work` is finite, and `low` for the others.
#[inline(always)]
pub fn live_loss<S: Shape>(at: &At<S>, low: f64) -> S::V {
    at.loss().or_else(at.get(Work).above(-INFINITY), low)
}

/// A weight that has underflowed to 0, times an infinite loss, is infinite in real arithmetic.
#[inline(always)]
pub fn infinite_if_nan(paid: f64) -> f64 {
    if paid.is_nan() { INFINITY } else { paid }
}

/// The rate `complexity / gap_sum`, which is infinite (`None`) until some round tells experts apart.
#[derive(Clone, Copy)]
pub struct AdaptiveRate {
    pub complexity: f64,
    pub gap_sum: f64,
}

impl AdaptiveRate {
    #[inline(always)]
    pub fn eta(self) -> Option<f64> {
        (self.gap_sum > 0.0).then_some((self.complexity / self.gap_sum).min(f64::MAX))
    }
}
