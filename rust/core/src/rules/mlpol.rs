//! MLpol, as in R's opera: weights proportional to max(R, 0) / (B + V), where R and V are an
//! expert's sums of regrets and of squared regrets, and B is the largest squared regret so far.

use crate::error::Result;
use crate::extent::Extent;
use crate::ledger::tally;
use crate::rule::{Rule, Scalars, Settings};
use crate::simd::{At, Column, Lanes, Max, Min, Shape, Sum, Team, rarely, sweep};
use crate::table::Table;

const REGRET: Column = Column::StateA;
const SQUARES: Column = Column::StateB;

/// Squares of regrets, and weights in the losses' inverse units, stay finite below this.
pub const LARGEST_SQUARED: f64 = 1e120;

#[derive(Clone, Copy)]
pub struct MLpol {
    largest_square: f64,
}

impl MLpol {
    pub fn new(_: &Settings, _: &mut Table) -> Result<Self> {
        // Not 0, which would divide 0 by 0 in the first round.
        Ok(Self { largest_square: f64::MIN_POSITIVE })
    }

    #[inline(always)]
    fn weight<S: Shape>(self, at: &At<S>) -> S::V {
        at.get(REGRET).max(S::V::splat(0.0)) / (at.get(SQUARES) + self.largest_square)
    }

    #[inline(always)]
    fn learn<S: Shape>(&mut self, team: &mut Team<S>, paid: f64, extent: Extent) {
        sweep!(team, |at| {
            tally(at, at.loss());
            let regret = S::V::splat(paid) - at.loss();
            at.set(REGRET, at.get(REGRET) + regret);
            at.set(SQUARES, regret.mul_add(regret, at.get(SQUARES)));
        });
        let largest = Extent { low: paid - extent.high, high: paid - extent.low }.magnitude();
        if largest * largest > self.largest_square {
            rarely();
            self.largest_square = largest * largest;
        }
    }
}

impl Rule for MLpol {
    type Report = f64;
    const STATE: &'static [(&'static str, Column)] = &[("regrets", REGRET), ("squares", SQUARES)];
    const IN_REGISTERS: bool = true;
    const LARGEST_LOSS: f64 = LARGEST_SQUARED;

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, _: u64) -> f64 {
        let rule = *self;
        let (mut mass, mut paid, low, high) = sweep!(team, |at| {
            let (weight, loss) = (rule.weight(at), at.loss());
            (Sum(weight), Sum(weight * loss), Min(loss), Max(loss))
        });
        if mass == 0.0 {
            (mass, paid) = (team.experts().len() as f64, sweep!(team, |at| Sum(at.loss())));
        }
        let extent = Extent { low, high };
        let paid = extent.confine(paid / mass);
        self.learn(team, paid, extent);
        paid
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, _: bool) {
        let rule = *self;
        sweep!(team, |at| at.set(Column::Work, rule.weight(at)));
    }

    #[inline(always)]
    fn charge<S: Shape>(&mut self, team: &mut Team<S>, extent: Extent, _: u64) -> f64 {
        // Unlike 0 - x, -0 - x is just -x, which takes no time.
        self.learn(team, -0.0, extent);
        0.0
    }

    fn scalars(&mut self) -> Scalars<'_> {
        vec![("largest_square", &mut self.largest_square)]
    }
}
