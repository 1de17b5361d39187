//! Keeps one wild number from ruining a learner that sets its own rate. docs/combining.md has the rule.
//!
//! An expert whose last errors were wild is muted. A round counts for at most twice the largest of
//! late, so large regrets that recur are soon learnt in full.

use crate::simd::{Lanes, rarely};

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

/// The guard's numbers, beside each expert's recent error.
#[derive(Clone, Copy, Default)]
pub struct Guard {
    usual_error: f64,
    recent_regret: f64,
    peak_regret: f64,
    counted_rounds: f64,
}

impl Guard {
    pub fn numbers(&mut self) -> [(&'static str, &mut f64); 4] {
        [
            ("usual_error", &mut self.usual_error),
            ("recent_regret", &mut self.recent_regret),
            ("peak_regret", &mut self.peak_regret),
            ("counted_rounds", &mut self.counted_rounds),
        ]
    }

    /// The recent error above which an expert is muted, given the least among the awake.
    #[inline(always)]
    pub fn tolerance(&self, least_error: f64) -> f64 {
        let tolerance = WILD * if least_error > self.usual_error { least_error } else { self.usual_error };
        if tolerance > 0.0 {
            return tolerance;
        }
        rarely();
        f64::INFINITY
    }

    /// Counts a round whose largest regret is not 0, and returns the factor for its regrets.
    #[inline(always)]
    pub fn clip(&mut self, regret: f64, error: f64) -> f64 {
        let Self { usual_error: usual, recent_regret: recent, .. } = *self;
        let rounds = self.counted_rounds + 1.0;
        let (pull, tamed) =
            (1.0 / rounds.min(MEMORY), if error < WILD * usual { error } else { WILD * usual });
        self.usual_error = usual + (tamed - usual) * pull;
        if usual == 0.0 {
            rarely();
            self.usual_error = error;
        }
        (self.counted_rounds, self.recent_regret) = (rounds, recent * (rounds / (rounds + 2.0)));
        let mut factor = 1.0;
        // A branch, so that the usual round's factor does not wait for its regrets.
        if regret > self.recent_regret {
            rarely();
            let clipped = if recent > 0.0 { regret.min(GROWTH * recent) } else { regret };
            (self.recent_regret, self.peak_regret) = (clipped, self.peak_regret.max(clipped));
            factor = clipped / regret;
        }
        if self.recent_regret < FADED * self.peak_regret {
            factor *= FADED * self.peak_regret / self.recent_regret;
        }
        factor
    }
}

/// What multiplies the confidence in experts with these recent errors.
#[inline(always)]
pub fn volume<V: Lanes>(tolerance: f64, errors: V) -> V {
    let ratio = (V::splat(tolerance) / errors).min(V::splat(1.0));
    ratio * ratio
}

/// The recent errors after one more.
#[inline(always)]
pub fn remember<V: Lanes>(errors: V, error: V) -> V {
    (errors + error.abs()) * 0.5
}
