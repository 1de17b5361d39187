//! Bernstein Online Aggregation, as in R's opera. Each expert has the rate 1 / sqrt(2.2 V), where V
//! sums their squared regrets, and the weight prior * rate * exp(rate * S), where S sums regret -
//! rate * regret^2. Experts with V = 0 keep their prior mass.

use serde::Deserialize;

use super::exponential::exponentiate;
use super::ledger::tally;
use super::mlpol::LARGEST_SQUARED;
use super::prior::{LogPrior, PRIOR};
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Rule, Start, WEIGHT, column};
use crate::error::Result;
use crate::input::Interval;
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{Column, Experts, Layout, Max, Min, Sum, sweep};

const SCORE: Column = column(1);
const SQUARES: Column = column(2);

const CAUTION: f64 = 2.2;
/// The weights jump as V leaves 0, so a regret this small beside the round's largest is rounding.
const ROUNDING: f64 = 1e-12;
const NOTHING: f64 = f64::NEG_INFINITY;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Boa {
    prior: LogPrior,
}

impl Rule for Boa {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] =
        &[PRIOR, (SCORE, Kept::Saved("scores")), (SQUARES, Kept::Saved("squares")), (WEIGHT, Kept::Scratch)];
    const LARGEST_LOSS: f64 = LARGEST_SQUARED;

    fn new(_: &Spec, start: &mut Start) -> Result<Self> {
        Ok(Self { prior: LogPrior::new(start)? })
    }
}

/// Each expert's rate, which is 0 until they have had a regret.
#[inline(always)]
fn rate<V: Lanes>(squares: V) -> V {
    (V::splat(1.0) / (squares * CAUTION).sqrt()).or_else(squares.above(0.0), 0.0)
}

#[inline(always)]
fn learn<L: Layout>(experts: &mut Experts<L>, paid: L::X, losses: Interval<L::X>) {
    let noise = (losses.high - paid).max(paid - losses.low) * ROUNDING;
    sweep!(experts, |at| {
        tally(at, at.loss());
        let regret = L::spread(paid) - at.loss();
        let regret = regret.or_else(L::spread(noise).less(regret.abs()), 0.0);
        let squares = regret.mul_add(regret, at.get(SQUARES));
        at.set(SQUARES, squares);
        at.set(SCORE, at.get(SCORE) + (regret - rate(squares) * regret * regret));
    });
}

impl FullFeedback for Boa {
    type Notes<X: Lanes> = ();

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        self.weigh(experts, now, false);
        let (mass, sum, low, high) = sweep!(experts, |at| {
            let (weight, loss) = (at.get(WEIGHT), at.loss());
            let (low, high) = (self.prior.only(at, loss, f64::INFINITY), self.prior.only(at, loss, NOTHING));
            (Sum(weight), Sum(weight * loss), Min(low), Max(high))
        });
        let losses = Interval { low, high };
        let paid = losses.confine(sum / mass);
        learn(experts, paid, losses);
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, _: &Now<Self, L::X>, sleepers: bool) {
        let prior = self.prior;
        let (top, started, waiting) = sweep!(experts, |at| {
            let (squares, log_prior) = (at.get(SQUARES), prior.at(at));
            let (rate, started) = (rate(squares), squares.above(0.0));
            let score = rate.mul_add(at.get(SCORE), ln(rate) + log_prior).or_else(started, NOTHING);
            at.set(WEIGHT, score);
            (Max(score), Max(log_prior.or_else(started, NOTHING)), Max(log_prior.or_else(!started, NOTHING)))
        });
        if L::X::any(waiting.above(NOTHING)) {
            // The experts who have started share the prior mass that they had together.
            let (mass, prior_mass) = sweep!(experts, |at| {
                let prior_mass = exp(prior.at(at) - started).or_else(at.get(SQUARES).above(0.0), 0.0);
                (Sum(exp(at.get(WEIGHT) - top)), Sum(prior_mass))
            });
            let shift = (started + ln(prior_mass / mass) - top)
                .or_else(top.above(NOTHING) & waiting.above(NOTHING), 0.0);
            sweep!(experts, |at| {
                at.set(
                    WEIGHT,
                    L::V::select(at.get(SQUARES).above(0.0), at.get(WEIGHT) + shift, prior.at(at)),
                );
            });
        }
        exponentiate(experts, sleepers);
    }
}

impl ForecastFeedback for Boa {
    #[inline(always)]
    fn charge<L: Layout>(
        self,
        experts: &mut Experts<L>,
        _: &mut Now<Self, L::X>,
        interval: Interval<L::X>,
    ) -> L::X {
        learn(experts, L::X::splat(0.0), interval);
        L::X::splat(0.0)
    }
}
