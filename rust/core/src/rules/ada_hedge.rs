//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014): Hedge whose rate is ln N over the
//! summed gaps between its expected loss and its mix loss.

use super::exponential::{AdaptiveRate, Mix, Scores};
use super::prior::LogPrior;
use crate::error::Result;
use crate::ledger::tally_exactly;
use crate::rule::{Rule, Scalars, Settings};
use crate::simd::{Column, Shape, Team, sweep};
use crate::table::{Columns, Table};

const LOG_WEIGHT: Column = Column::Work;

#[derive(Clone, Copy)]
pub struct AdaHedge {
    prior: LogPrior,
    rate: AdaptiveRate,
}

impl AdaHedge {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        let rate = AdaptiveRate { complexity: settings.require("complexity")?, gap_sum: 0.0 };
        Ok(Self { prior: LogPrior::new(settings, table)?, rate })
    }

    /// While the rate is infinite all the experts are tied, so any finite rate gives the prior.
    #[inline(always)]
    fn finite_eta(&self) -> f64 {
        self.rate.eta().unwrap_or(1.0)
    }
}

impl Rule for AdaHedge {
    type Report = f64;
    const SCRATCH: Columns = Columns::of(&[LOG_WEIGHT]);

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, _: u64) -> f64 {
        let prior = self.prior;
        let scores = Scores::find(team, self.finite_eta(), prior, false);
        sweep!(team, |at| {
            at.set(LOG_WEIGHT, scores.at(at, prior, false));
            tally_exactly(at, at.loss());
        });
        let mix = Mix::measure(team, self.rate.eta());
        self.rate.gap_sum += mix.gap;
        mix.paid
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, sleepers: bool) {
        Scores::weigh(team, self.finite_eta(), self.prior, sleepers);
    }

    fn scalars(&mut self) -> Scalars<'_> {
        vec![("gap_sum", &mut self.rate.gap_sum)]
    }
}
