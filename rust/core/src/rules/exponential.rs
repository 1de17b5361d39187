//! What the rules with exponential weights have in common.

use super::ledger::tally_exactly;
use super::prior::LogPrior;
use super::rule::{CONFIDENCE, RECENT, TOTAL, WEIGHT, column};
use crate::input::Interval;
use crate::simd::{Lanes, exp};
use crate::sweep::{Any, At, Column, Dot, Experts, Layout, Max, Min, Sum, sweep};

/// What each expert is expected to lose in the coming round, for a rule that guesses.
pub const GUESS: Column = column(1);

const INFINITY: f64 = f64::INFINITY;
/// Past this, rounding the leader's loss to one float could move an exponent by more than 1e-4.
const COARSE: f64 = 1e12;
/// A log weight below this can neither come to matter nor turn subnormal within a stretch.
const NEGLIGIBLE: f64 = -500.0;
/// Booking losses plainly is accurate while eta |loss| is below this.
pub const PLAIN: f64 = 4.0;
/// Weights grow during a stretch, and their products with losses up to this cannot overflow.
pub const MODERATE: f64 = 1e200;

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
    /// Whether [`GUESS`] counts beside the ledger.
    pub guesses: bool,
}

impl<X: Lanes> Scores<X> {
    #[inline(always)]
    pub fn new(eta: X, guesses: bool) -> Self {
        let zero = X::splat(0.0);
        Self { eta, level: zero, rest: zero, top: zero, guesses }
    }

    #[inline(always)]
    pub fn find<L: Layout<X = X>>(experts: &mut Experts<L>, eta: X, prior: LogPrior, sleepers: bool) -> Self {
        Self::new(eta, false).centred(experts, prior, sleepers)
    }

    #[inline(always)]
    pub fn centred<L: Layout<X = X>>(
        self,
        experts: &mut Experts<L>,
        prior: LogPrior,
        sleepers: bool,
    ) -> Self {
        let mut scores = self;
        scores.level = finite_or_zero(sweep!(experts, |at| Min(scores.gap(at, prior, sleepers))));
        if X::any((self.eta * scores.level.abs()).above(COARSE)) {
            scores.rest = finite_or_zero(sweep!(experts, |at| Min(scores.gap(at, prior, sleepers))));
        }
        if prior.given {
            scores.top = finite_or_zero(sweep!(experts, |at| Max(scores.at(at, prior, sleepers))));
        }
        scores
    }

    #[inline(always)]
    pub fn of_a_lone_learner(self) -> Scores<f64> {
        let Self { eta, level, rest, top, guesses } = self;
        Scores { eta: eta.lane(0), level: level.lane(0), rest: rest.lane(0), top: top.lane(0), guesses }
    }

    #[inline(always)]
    fn behind<L: Layout<X = X>>(self, at: &At<L>) -> L::V {
        let behind = (at.get(TOTAL) - self.level) + at.get(RECENT);
        (if self.guesses { behind + at.get(GUESS) } else { behind }) - self.rest
    }

    /// Each expert's loss beyond the leader's; infinite for those who are out or asleep.
    #[inline(always)]
    pub fn gap<L: Layout<X = X>>(self, at: &At<L>, prior: LogPrior, sleepers: bool) -> L::V {
        if_awake(at, sleepers, prior.only(at, self.behind(at), INFINITY), INFINITY)
    }

    #[inline(always)]
    pub fn at<L: Layout<X = X>>(self, at: &At<L>, prior: LogPrior, sleepers: bool) -> L::V {
        // Not from the gap, whose infinities a rate of 0 would turn into NaN.
        let mut score = self.behind(at) * -self.eta;
        if prior.given {
            score = prior.only(at, score + prior.at(at) - self.top, -INFINITY);
        }
        if_awake(at, sleepers, score, -INFINITY)
    }

    /// Plays a round of any losses. Returns the sum of the weights, and the loss paid or NaN if nobody is left.
    #[inline(always)]
    pub fn play<L: Layout<X = X>>(self, experts: &mut Experts<L>, prior: LogPrior) -> (X, X) {
        let (mass, paid, survivors) = sweep!(experts, |at| {
            let live = self.gap(at, prior, false).below(INFINITY);
            let (weight, loss) = (exp(self.at(at, prior, false)), at.loss());
            tally_exactly(at, loss);
            (Sum(weight), Dot(weight, loss.or_else(live, 0.0)), Any(live & loss.below(INFINITY)))
        });
        (mass, infinite_if_nan(paid / mass).or_else(survivors, f64::NAN))
    }

    /// Writes weights that a fast pace can go on multiplying, and returns their scores.
    #[inline(always)]
    pub fn start_stretch<L: Layout<X = X>>(self, at: &mut At<L>, prior: LogPrior) -> L::V {
        let score = self.at(at, prior, false);
        at.set(WEIGHT, exp(score).or_else(score.above(NEGLIGIBLE), 0.0));
        score
    }

    #[inline(always)]
    pub fn weigh<L: Layout<X = X>>(self, experts: &mut Experts<L>, prior: LogPrior, sleepers: bool) {
        let scores = self.centred(experts, prior, sleepers);
        sweep!(experts, |at| at.set(WEIGHT, exp(scores.at(at, prior, sleepers))));
    }
}

impl Scores<f64> {
    /// One expert's score, from their two totals. It may be NaN where it should be -inf.
    pub fn of_one(self, total: f64, recent: f64, log_prior: Option<f64>) -> f64 {
        (((total - self.level) + recent) - self.rest) * -self.eta + log_prior.unwrap_or(0.0) - self.top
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
