//! What the rules with exponential weights have in common.

use super::prior::LogPrior;
use super::rule::{CONFIDENCE, RECENT, TOTAL, WEIGHT};
use crate::input::Interval;
use crate::simd::{Lanes, exp};
use crate::sweep::{At, Experts, Layout, Max, Min, sweep};

const INFINITY: f64 = f64::INFINITY;
/// Past this, rounding the leader's loss to one float could move an exponent by more than 1e-4.
const COARSE: f64 = 1e12;
/// A log weight below this can neither come to matter nor turn subnormal within a stretch.
const NEGLIGIBLE: f64 = -500.0;
/// Booking losses plainly is accurate while eta |loss| is below this.
const PLAIN: f64 = 4.0;
/// Weights grow during a stretch, and their products with losses up to this cannot overflow.
const MODERATE: f64 = 1e200;

/// Whether weights that come from the ledger can do without exact booking, as a fast pace needs.
#[inline(always)]
pub fn can_book_plainly<X: Lanes>(eta: X, losses: Interval<X>) -> bool {
    X::all((eta * losses.magnitude()).below(PLAIN) & losses.magnitude().below(MODERATE))
}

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

    /// Writes weights that a fast pace can go on multiplying, and returns their scores.
    #[inline(always)]
    pub fn start_stretch<L: Layout<X = X>>(self, at: &mut At<L>, prior: LogPrior) -> L::V {
        let score = self.at(at, prior, false);
        at.set(WEIGHT, exp(score).or_else(score.above(NEGLIGIBLE), 0.0));
        score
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

/// A weight that has underflowed to 0, times an infinite loss, is infinite in real arithmetic.
#[inline(always)]
pub fn infinite_if_nan<X: Lanes>(paid: X) -> X {
    paid.or_else(paid.is_number(), INFINITY)
}
