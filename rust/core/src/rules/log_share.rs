//! Fixed Share on log weights: for a rate that adapts, or a floor too small for linear weights.
//!
//! The state is each expert's tilt, ln(weight / prior). When the rate falls from eta to eta', the
//! posterior's tilt shrinks by eta' / eta.

use super::exponential::{AdaptiveRate, Mix, exponentiate, live_loss};
use super::fixed_share::Alpha;
use super::prior::LogPrior;
use crate::error::Result;
use crate::ledger::tally;
use crate::rule::{Rule, Scalars, Settings};
use crate::simd::{Column, Lanes, Max, Shape, Sum, Team, exp, ln, sweep};
use crate::table::{Columns, Table};

const TILT: Column = Column::StateA;
const LOG_WEIGHT: Column = Column::Work;
/// Stands for a tilt of -inf, which a product with 0 would turn into NaN.
const LOWEST_TILT: f64 = -1e307;

#[derive(Clone, Copy)]
pub struct LogShare {
    fixed_eta: Option<f64>,
    rate: AdaptiveRate,
    alpha: Alpha,
    prior: LogPrior,
}

impl LogShare {
    pub fn new(settings: &Settings, table: &mut Table) -> Result<Self> {
        Ok(Self {
            fixed_eta: settings.get("eta"),
            rate: AdaptiveRate { complexity: settings.require("complexity")?, gap_sum: 0.0 },
            alpha: Alpha(settings.get("alpha")),
            prior: LogPrior::new(settings, table)?,
        })
    }

    #[inline(always)]
    fn eta(&self) -> Option<f64> {
        self.fixed_eta.or(self.rate.eta())
    }
}

/// ln(e^a + e^b), where at least one of them is finite.
#[inline(always)]
fn log_add_exp<V: Lanes>(a: V, b: V) -> V {
    a.max(b) + ln(exp(-(a - b).abs()) + 1.0)
}

impl Rule for LogShare {
    type Report = f64;
    const STATE: &'static [(&'static str, Column)] = &[("tilt", TILT)];
    const SCRATCH: Columns = Columns::of(&[LOG_WEIGHT]);

    #[inline(always)]
    fn round<S: Shape, const PACE: u8>(&mut self, team: &mut Team<S>, round: u64) -> f64 {
        let (prior, old_eta) = (self.prior, self.eta());
        sweep!(team, |at| {
            at.set(LOG_WEIGHT, at.get(TILT) + prior.at(at));
            tally(at, at.loss());
        });
        let Mix { paid, low, gap } = Mix::measure(team, old_eta);
        if self.fixed_eta.is_none() {
            self.rate.gap_sum += gap;
        }
        let Some(eta) = self.eta() else { return paid };
        let shrink = eta / old_eta.unwrap_or(f64::INFINITY);

        let top = sweep!(team, |at| {
            let tilt =
                (at.get(TILT) * shrink - (live_loss(at, low) - low) * eta).max(S::V::splat(LOWEST_TILT));
            at.set(TILT, tilt);
            Max(tilt + prior.at(at))
        });
        let mass = sweep!(team, |at| Sum(exp(at.get(TILT) + prior.at(at) - top)));
        let alpha = self.alpha.after(round);
        let (keep, floor) = ((-alpha).ln_1p() - mass.ln(), alpha.ln());
        sweep!(team, |at| at.set(TILT, log_add_exp(at.get(TILT) - top + keep, S::V::splat(floor))));
        paid
    }

    #[inline(always)]
    fn weigh<S: Shape>(&self, team: &mut Team<S>, _: u64, sleepers: bool) {
        let prior = self.prior;
        sweep!(team, |at| at.set(LOG_WEIGHT, at.get(TILT) + prior.at(at)));
        exponentiate(team, sleepers);
    }

    fn scalars(&mut self) -> Scalars<'_> {
        vec![("gap_sum", &mut self.rate.gap_sum)]
    }
}
