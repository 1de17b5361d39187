//! Bernstein Online Aggregation, as in R's opera. Each expert has the rate 1 / sqrt(2.2 V), where V
//! sums their squared regrets, and the weight prior * rate * exp(rate * S), where S sums regret -
//! rate * regret^2. Experts with V = 0 keep their prior mass.

use super::exponential::exponentiate;
use super::mlpol::LARGEST_SQUARED;
use super::prior::LogPrior;
use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::tally;
use crate::rule::{Rule, Settings};
use crate::simd::{Column, Lanes, Max, Min, Shape, Sum, Team, exp, ln, sweep};
use crate::table::{Columns, Table};

const SCORE: Column = Column::StateA;
const SQUARES: Column = Column::StateB;
const WEIGHT: Column = Column::Work;

const CAUTION: f64 = 2.2;
/// The weights jump as V leaves 0, so a regret this small beside the round's largest is rounding.
const ROUNDING: f64 = 1e-12;
const NOTHING: f64 = f64::NEG_INFINITY;

#[derive(Clone, Copy)]
pub struct Boa {
    prior: LogPrior,
}

/// Each expert's rate, which is 0 until they have had a regret.
#[inline(always)]
fn rate<V: Lanes>(squares: V) -> V {
    (V::splat(1.0) / (squares * CAUTION).sqrt()).or_else(squares.above(0.0), 0.0)
}

impl Boa {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        Ok(Self { prior: LogPrior::new(settings, table)? })
    }

    #[inline(always)]
    fn learn<S: Shape>(team: &mut Team<S>, paid: f64, extent: Extent) {
        let noise = ROUNDING * (extent.high - paid).max(paid - extent.low);
        sweep!(team, |at| {
            tally(at, at.loss());
            let regret = S::V::splat(paid) - at.loss();
            let regret = regret.or_else(regret.abs().above(noise), 0.0);
            let squares = regret.mul_add(regret, at.get(SQUARES));
            at.set(SQUARES, squares);
            at.set(SCORE, at.get(SCORE) + (regret - rate(squares) * regret * regret));
        });
    }
}

impl Rule for Boa {
    type Report = f64;
    const STATE: &'static [(&'static str, Column)] = &[("scores", SCORE), ("squares", SQUARES)];
    const SCRATCH: Columns = Columns::of(&[WEIGHT]);
    const LARGEST_LOSS: f64 = LARGEST_SQUARED;

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, round: u64) -> f64 {
        self.weigh(team, round, false);
        let prior = self.prior;
        let (mass, paid, low, high) = sweep!(team, |at| {
            let (weight, loss) = (at.get(WEIGHT), at.loss());
            let (low, high) = (prior.only(at, loss, f64::INFINITY), prior.only(at, loss, NOTHING));
            (Sum(weight), Sum(weight * loss), Min(low), Max(high))
        });
        let extent = Extent { low, high };
        let paid = extent.confine(paid / mass);
        Self::learn(team, paid, extent);
        paid
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, sleepers: bool) {
        let prior = self.prior;
        let (top, started, waiting) = sweep!(team, |at| {
            let (squares, log_prior) = (at.get(SQUARES), prior.at(at));
            let (rate, started) = (rate(squares), squares.above(0.0));
            let score = rate.mul_add(at.get(SCORE), ln(rate) + log_prior).or_else(started, NOTHING);
            at.set(WEIGHT, score);
            (
                Max(score),
                Max(log_prior.or_else(started, NOTHING)),
                Max(S::V::select(started, S::V::splat(NOTHING), log_prior)),
            )
        });
        if waiting > NOTHING {
            // The experts who have started share the prior mass that they had together.
            let (mass, prior_mass) = sweep!(team, |at| {
                let prior_mass = exp(prior.at(at) - started).or_else(at.get(SQUARES).above(0.0), 0.0);
                (Sum(exp(at.get(WEIGHT) - top)), Sum(prior_mass))
            });
            let shift = if top > NOTHING { started + (prior_mass / mass).ln() - top } else { 0.0 };
            sweep!(team, |at| {
                at.set(
                    WEIGHT,
                    S::V::select(at.get(SQUARES).above(0.0), at.get(WEIGHT) + shift, prior.at(at)),
                );
            });
        }
        exponentiate(team, sleepers);
    }

    #[inline(always)]
    fn charge<S: Shape>(&mut self, team: &mut Team<S>, extent: Extent, _: u64) -> f64 {
        Self::learn(team, 0.0, extent);
        0.0
    }
}
