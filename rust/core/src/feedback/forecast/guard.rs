//! Keeps one wild number from ruining a learner that sets its own rate. docs/combining.md has the rule.
//!
//! An expert whose last errors were wild is muted. A round counts for at most twice the largest of
//! late, so large regrets that recur are soon learnt in full.

use crate::simd::{Lanes, rarely};
use crate::sweep::{Column, Mask};

/// How far each forecaster has been off of late.
pub(crate) const RECENT_ERROR: Column = Column::new(4);
/// The saved names of the guard's numbers, in the order in which they are kept.
pub(crate) const GUARD_NUMBERS: [&str; 4] = ["usual_error", "recent_regret", "peak_regret", "counted_rounds"];

/// An error is wild from this many times the usual one.
const WILD: f64 = 10.0;
/// The usual error is a mean over about this many rounds.
const MEMORY: f64 = 100.0;
/// How much one round may raise the limit on regrets.
const GROWTH: f64 = 2.0;
/// New rounds are scaled up once the limit has faded to this fraction of its peak.
const FADED: f64 = 1.0 / 3.0;
/// A forecast this close to the prediction, relative to its size, differs only by rounding.
pub const ROUNDING: f64 = 1e-13;

#[derive(Clone, Copy)]
pub struct Guard<X> {
    usual_error: X,
    recent_regret: X,
    peak_regret: X,
    counted_rounds: X,
}

impl<X: Lanes> Guard<X> {
    #[inline(always)]
    pub fn load(values: &[f64]) -> Self {
        Self {
            usual_error: X::load(values),
            recent_regret: X::load(&values[X::LEN..]),
            peak_regret: X::load(&values[2 * X::LEN..]),
            counted_rounds: X::load(&values[3 * X::LEN..]),
        }
    }

    #[inline(always)]
    pub fn store(self, values: &mut [f64]) {
        self.usual_error.store(values);
        self.recent_regret.store(&mut values[X::LEN..]);
        self.peak_regret.store(&mut values[2 * X::LEN..]);
        self.counted_rounds.store(&mut values[3 * X::LEN..]);
    }

    /// The recent error above which an expert is muted, given the least among the awake.
    #[inline(always)]
    pub fn tolerance(&self, least_error: X) -> X {
        let tolerance = least_error.max(self.usual_error) * WILD;
        if X::all(tolerance.above(0.0)) {
            return tolerance;
        }
        rarely();
        tolerance.or_else(tolerance.above(0.0), f64::INFINITY)
    }

    /// The guard after a round with this largest regret, where it `counts`, and the factor for the regrets.
    #[inline(always)]
    pub fn clip(self, regret: X, error: X, counts: Mask<X>) -> (Self, X) {
        let Self { usual_error: usual, recent_regret: recent, peak_regret: mut peak, counted_rounds } = self;
        let (rounds, one) = (counted_rounds + 1.0, X::splat(1.0));
        let mut usual_error =
            usual + (error.min(usual * WILD) - usual) * (one / rounds.min(X::splat(MEMORY)));
        if X::any(usual.is(0.0)) {
            rarely();
            usual_error = X::select(usual.is(0.0), error, usual_error);
        }
        let (mut limit, mut factor) = (recent * (rounds / (rounds + 2.0)), one);
        // A branch, so that the usual round's factor does not wait for its regrets.
        let rises = limit.less(regret);
        if X::any(rises) {
            rarely();
            let clipped = regret.min((recent * GROWTH).or_else(recent.above(0.0), f64::INFINITY));
            (limit, factor) = (X::select(rises, clipped, limit), (clipped / regret).or_else(rises, 1.0));
            peak = peak.max(limit);
        }
        let has_faded = limit.less(peak * FADED);
        if X::any(has_faded) {
            factor = factor * (peak * FADED / limit).or_else(has_faded, 1.0);
        }
        let guard = Self {
            usual_error: X::select(counts, usual_error, usual),
            recent_regret: X::select(counts, limit, recent),
            peak_regret: X::select(counts, peak, self.peak_regret),
            counted_rounds: X::select(counts, rounds, counted_rounds),
        };
        (guard, factor)
    }
}

/// What multiplies the confidence in experts with these recent errors.
#[inline(always)]
pub fn volume<V: Lanes>(tolerance: V, errors: V) -> V {
    let ratio = (tolerance / errors).min(V::splat(1.0));
    ratio * ratio
}

/// The recent errors after one more.
#[inline(always)]
pub fn remember<V: Lanes>(errors: V, error: V) -> V {
    (errors + error.abs()) * 0.5
}
