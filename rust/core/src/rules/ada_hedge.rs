//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014): Hedge whose rate is ln N over the
//! summed gaps between its expected loss and its mix loss.

use serde::Deserialize;

use super::exponential::{Rate, Scores, measure};
use super::ledger::tally_exactly;
use super::prior::{LogPrior, PRIOR};
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Number, Rule, Start, WEIGHT};
use crate::error::Result;
use crate::simd::Lanes;
use crate::sweep::{Column, Experts, Layout, sweep};

const COMPLEXITY: Number = Number(0);
const GAP_SUM: Number = Number(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub complexity: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AdaHedge {
    prior: LogPrior,
}

impl Rule for AdaHedge {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[PRIOR, (WEIGHT, Kept::Scratch)];
    const NUMBERS: &[Kept] = &[Kept::Fixed, Kept::Saved("gap_sum")];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        start.numbers[COMPLEXITY] = spec.complexity;
        Ok(Self { prior: LogPrior::new(start)? })
    }
}

#[inline(always)]
fn rate<X: Lanes>(now: &Now<AdaHedge, X>) -> Rate<X> {
    Rate::adaptive(now.numbers[COMPLEXITY], now.numbers[GAP_SUM])
}

impl FullFeedback for AdaHedge {
    type Notes<X: Lanes> = ();

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        // While the rate is infinite all the experts are tied, so any finite rate gives the prior.
        let scores = Scores::find(experts, rate(now).finite_or(1.0), self.prior, false);
        sweep!(experts, |at| {
            at.set(WEIGHT, scores.at(at, self.prior, false));
            tally_exactly(at, at.loss());
        });
        let mix = measure(experts, rate(now));
        now.numbers[GAP_SUM] = now.numbers[GAP_SUM] + mix.gap;
        mix.paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, sleepers: bool) {
        Scores::weigh(experts, rate(now).finite_or(1.0), self.prior, sleepers);
    }
}

impl ForecastFeedback for AdaHedge {}
