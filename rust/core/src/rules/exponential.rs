//! What the rules with exponential weights have in common.

use super::prior::LogPrior;
use super::rule::{CONFIDENCE, RECENT, TOTAL, WEIGHT};
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{At, Experts, Layout, Mask, Max, Min, Sum, sweep};

const INFINITY: f64 = f64::INFINITY;
/// Past this, rounding the leader's loss to one float could move an exponent by more than 1e-4.
const COARSE: f64 = 1e12;

/// `value` for the experts who are awake, and `otherwise` for the rest.
#[inline(always)]
fn if_awake<L: Layout>(at: &At<L>, sleepers: bool, value: L::V, otherwise: f64) -> L::V {
    if sleepers { value.or_else(at.get(CONFIDENCE).above(0.0), otherwise) } else { value }
}

/// `value`, or 0 where it is infinite: the level to subtract when nobody is left.
#[inline(always)]
fn finite_or_zero<X: Lanes>(value: X) -> X {
    value.or_else(value.abs().below(INFINITY), 0.0)
}

/// The log weights ln prior - eta L, read from the ledger and shifted so that the largest is near 0.
#[derive(Clone, Copy, Default)]
pub struct Scores<X> {
    pub eta: X,
    /// The leader's cumulative loss is `level + rest`.
    pub level: X,
    pub rest: X,
    pub top: X,
}

impl<X: Lanes> Scores<X> {
    #[inline(always)]
    pub fn find<L: Layout<X = X>>(experts: &mut Experts<L>, eta: X, prior: LogPrior, sleepers: bool) -> Self {
        let zero = X::splat(0.0);
        let mut scores = Self { eta, level: zero, rest: zero, top: zero };
        scores.level = finite_or_zero(sweep!(experts, |at| Min(scores.gap(at, prior, sleepers))));
        if X::any((eta * scores.level.abs()).above(COARSE)) {
            scores.rest = finite_or_zero(sweep!(experts, |at| Min(scores.gap(at, prior, sleepers))));
        }
        if prior.given {
            scores.top = finite_or_zero(sweep!(experts, |at| Max(scores.at(at, prior, sleepers))));
        }
        scores
    }

    /// Each expert's loss beyond the leader's; infinite for those who are out or asleep.
    #[inline(always)]
    pub fn gap<L: Layout<X = X>>(self, at: &At<L>, prior: LogPrior, sleepers: bool) -> L::V {
        let gap = (at.get(TOTAL) - L::spread(self.level)) + at.get(RECENT) - L::spread(self.rest);
        if_awake(at, sleepers, prior.only(at, gap, INFINITY), INFINITY)
    }

    #[inline(always)]
    pub fn at<L: Layout<X = X>>(self, at: &At<L>, prior: LogPrior, sleepers: bool) -> L::V {
        let score = self.gap(at, prior, sleepers) * L::spread(-self.eta);
        if prior.given { score + prior.at(at) - L::spread(self.top) } else { score }
    }

    #[inline(always)]
    pub fn weigh<L: Layout<X = X>>(experts: &mut Experts<L>, eta: X, prior: LogPrior, sleepers: bool) {
        let scores = Self::find(experts, eta, prior, sleepers);
        sweep!(experts, |at| at.set(WEIGHT, exp(scores.at(at, prior, sleepers))));
    }
}

/// Turns the log weights in [`WEIGHT`] into weights among the awake, the largest being 1.
#[inline(always)]
pub fn exponentiate<L: Layout>(experts: &mut Experts<L>, sleepers: bool) {
    let top = finite_or_zero(sweep!(experts, |at| Max(if_awake(at, sleepers, at.get(WEIGHT), -INFINITY))));
    sweep!(experts, |at| at.set(WEIGHT, exp(if_awake(at, sleepers, at.get(WEIGHT), -INFINITY) - top)));
}

/// A learning rate that may be infinite.
#[derive(Clone, Copy)]
pub struct Rate<X: Lanes> {
    value: X,
    pub is_finite: Mask<X>,
}

impl<X: Lanes> Rate<X> {
    #[inline(always)]
    pub fn given(eta: X) -> Self {
        Self { value: eta, is_finite: eta.is_number() }
    }

    /// `complexity / gap_sum`, which is infinite until some round tells experts apart.
    #[inline(always)]
    pub fn adaptive(complexity: X, gap_sum: X) -> Self {
        Self { value: (complexity / gap_sum).min(X::splat(f64::MAX)), is_finite: gap_sum.above(0.0) }
    }

    #[inline(always)]
    pub fn finite_or(self, otherwise: f64) -> X {
        self.value.or_else(self.is_finite, otherwise)
    }
}

/// A round as the adaptive rules see it.
pub struct Mix<X> {
    /// The expected loss, or NaN if every live expert's loss is infinite.
    pub paid: X,
    /// The lowest loss of a live expert.
    pub low: X,
    /// How far the expected loss exceeds the mix loss, -(1/eta) ln E exp(-eta loss).
    pub gap: X,
}

/// Measures the present row against the log weights in [`WEIGHT`].
#[inline(always)]
pub fn measure<L: Layout>(experts: &mut Experts<L>, rate: Rate<L::X>) -> Mix<L::X> {
    let low = sweep!(experts, |at| Min(at.loss().or_else(at.get(WEIGHT).above(-INFINITY), INFINITY)));
    let eta = rate.finite_or(0.0);
    let top = sweep!(experts, |at| Max(at.get(WEIGHT) - (live_loss(at, low) - low) * eta));
    let (mass, paid, excess, mixed) = sweep!(experts, |at| {
        let (weight, loss) = (exp(at.get(WEIGHT)), live_loss(at, low));
        let mixed = exp(at.get(WEIGHT) - (loss - low) * eta - top);
        (Sum(weight), Sum(weight * loss), Sum(weight * (loss - low)), Sum(mixed))
    });
    let mix_loss = (-(top + ln(mixed / mass)) / eta).or_else(rate.is_finite, 0.0);
    let (paid, gap) = (infinite_if_nan(paid / mass), excess / mass - mix_loss);
    Mix { paid: paid.or_else(low.below(INFINITY), f64::NAN), low, gap: gap.or_else(gap.above(0.0), 0.0) }
}

/// The loss of each expert whose log weight in [`WEIGHT`] is finite, and `low` for the others.
#[inline(always)]
pub fn live_loss<L: Layout>(at: &At<L>, low: L::X) -> L::V {
    L::V::select(at.get(WEIGHT).above(-INFINITY), at.loss(), L::spread(low))
}

/// A weight that has underflowed to 0, times an infinite loss, is infinite in real arithmetic.
#[inline(always)]
pub fn infinite_if_nan<X: Lanes>(paid: X) -> X {
    paid.or_else(paid.is_number(), INFINITY)
}
