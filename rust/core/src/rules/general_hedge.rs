//! Hedge with a rate that falls as eta / t^decay, or that is optimistic: it guesses that the coming round
//! will be like the last (Rakhlin and Sridharan, 2013). Each round takes the weights from the ledger.

use serde::Deserialize;

use super::exponential::{GUESS, Scores};
use super::prior::{LogPrior, PRIOR};
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Number, Rule, Start};
use crate::error::Result;
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{Column, Experts, Layout, sweep};

const ETA: Number = Number(0);
const DECAY: Number = Number(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub eta: f64,
    pub decay: f64,
    pub optimistic: bool,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct GeneralHedge {
    prior: LogPrior,
    falls: bool,
    optimistic: bool,
}

impl Rule for GeneralHedge {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[PRIOR, (GUESS, Kept::Saved("guesses"))];
    const NUMBERS: &[Kept] = &[Kept::Fixed, Kept::Fixed];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        (start.numbers[ETA], start.numbers[DECAY]) = (spec.eta.min(f64::MAX), spec.decay);
        Ok(Self { prior: LogPrior::new(start)?, falls: spec.decay > 0.0, optimistic: spec.optimistic })
    }
}

impl GeneralHedge {
    #[inline(always)]
    fn scores<X: Lanes>(self, now: &Now<Self, X>) -> Scores<X> {
        let mut eta = now.numbers[ETA];
        if self.falls {
            // Never 0, which times an infinite loss is NaN.
            eta = (eta * exp(ln(now.round + 1.0) * -now.numbers[DECAY])).max(X::splat(f64::MIN_POSITIVE));
        }
        Scores::new(eta, self.optimistic)
    }
}

impl FullFeedback for GeneralHedge {
    type Notes<X: Lanes> = ();

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let (_, paid) = self.scores(now).centred(experts, self.prior, false).play(experts, self.prior);
        if self.optimistic {
            sweep!(experts, |at| at.set(GUESS, at.loss()));
        }
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, sleepers: bool) {
        self.scores(now).weigh(experts, self.prior, sleepers);
    }
}

impl ForecastFeedback for GeneralHedge {}
