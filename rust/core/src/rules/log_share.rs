//! Fixed Share on log weights: for what linear weights cannot hold: a tiny floor, or a memory that is
//! extreme or goes with a rate that adapts.
//!
//! The state is each expert's tilt, ln(weight / prior). When the rate falls from eta to eta', the
//! posterior's tilt shrinks by eta' / eta.

use serde::Deserialize;

use super::adaptive::{Mix, Rate, live_loss, measure};
use super::exponential::exponentiate;
use super::fixed_share::scheduled_share;
use super::ledger::tally;
use super::prior::{LogPrior, PRIOR};
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Number, Rule, Start, WEIGHT, column};
use crate::error::{Error, Result};
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{Column, Experts, Layout, Max, Sum, sweep};

const TILT: Column = column(1);
/// The tilt of what it shares towards, which is 0 unless it has a memory.
const MEMORY: Column = column(2);
/// The rate if it is given, and otherwise the complexity that it adapts to.
const ETA_OR_COMPLEXITY: Number = Number(0);
/// For a given share: ln(1 - alpha) and ln alpha.
const LOG_KEEP: Number = Number(1);
const LOG_SHARE: Number = Number(2);
const GAP_SUM: Number = Number(3);
/// For a memory of theta: ln(1 - theta) and ln theta.
const LOG_REMEMBER: Number = Number(4);
const LOG_LEARN: Number = Number(5);

/// Stands for a tilt of -inf, which a product with 0 would turn into NaN.
const LOWEST_TILT: f64 = -1e307;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    /// One of these two is needed.
    pub eta: Option<f64>,
    pub complexity: Option<f64>,
    /// Without it, the share after t rounds is 1 / (t + 1).
    pub alpha: Option<f64>,
    pub memory: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LogShare {
    prior: LogPrior,
    adaptive: bool,
    scheduled: bool,
    remembers: bool,
}

impl Rule for LogShare {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] =
        &[PRIOR, (TILT, Kept::Saved("tilts")), (MEMORY, Kept::Saved("memory_tilts"))];
    const NUMBERS: &[Kept] =
        &[Kept::Fixed, Kept::Fixed, Kept::Fixed, Kept::Saved("gap_sum"), Kept::Fixed, Kept::Fixed];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        let rate = spec.eta.xor(spec.complexity);
        start.numbers[ETA_OR_COMPLEXITY] =
            rate.ok_or_else(|| Error::Invalid("give either eta or complexity".into()))?;
        if let Some(alpha) = spec.alpha {
            (start.numbers[LOG_KEEP], start.numbers[LOG_SHARE]) = ((-alpha).ln_1p(), alpha.ln());
        }
        if let Some(theta) = spec.memory {
            (start.numbers[LOG_REMEMBER], start.numbers[LOG_LEARN]) = ((-theta).ln_1p(), theta.ln());
        }
        Ok(Self {
            remembers: spec.memory.is_some(),
            prior: LogPrior::new(start)?,
            adaptive: spec.eta.is_none(),
            scheduled: spec.alpha.is_none(),
        })
    }
}

impl LogShare {
    #[inline(always)]
    fn rate<X: Lanes>(self, now: &Now<Self, X>) -> Rate<X> {
        let number = now.numbers[ETA_OR_COMPLEXITY];
        if self.adaptive { Rate::adaptive(number, now.numbers[GAP_SUM]) } else { Rate::given(number) }
    }

    /// ln(1 - alpha) and ln alpha, for the share that follows the coming round.
    #[inline(always)]
    fn log_shares<X: Lanes>(self, now: &Now<Self, X>) -> (X, X) {
        if !self.scheduled {
            return (now.numbers[LOG_KEEP], now.numbers[LOG_SHARE]);
        }
        let alpha = scheduled_share(now.round + 1.0);
        (ln(-alpha + 1.0), ln(alpha))
    }
}

/// ln(e^a + e^b), where at least one of them is finite.
#[inline(always)]
fn log_add_exp<V: Lanes>(a: V, b: V) -> V {
    a.max(b) + ln(exp(-(a - b).abs()) + 1.0)
}

impl FullFeedback for LogShare {
    type Notes<X: Lanes> = ();

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let (prior, old_rate) = (self.prior, self.rate(now));
        let Mix { paid, low, gap } = measure(
            experts,
            old_rate,
            None,
            #[inline(always)]
            move |at| at.get(TILT) + prior.at(at),
            #[inline(always)]
            |at| _ = tally(at, at.loss()),
        );
        if self.adaptive {
            now.numbers[GAP_SUM] = now.numbers[GAP_SUM] + gap;
        }
        let rate = self.rate(now);
        if !L::X::any(rate.is_finite) {
            return paid;
        }
        let eta = rate.finite_or(0.0);
        let shrink = eta / old_rate.finite_or(f64::INFINITY);

        let top = sweep!(experts, |at| {
            let excess = live_loss(at, at.get(TILT) + prior.at(at), low) - low;
            let tilt = (at.get(TILT) * shrink - excess * eta).max(L::V::splat(LOWEST_TILT));
            at.set(TILT, tilt);
            Max(tilt + prior.at(at))
        });
        let mass = sweep!(experts, |at| Sum(exp(at.get(TILT) + prior.at(at) - top)));
        let ((keep, share), log_mass) = (self.log_shares(now), ln(mass));
        let (remember, learn) = (now.numbers[LOG_REMEMBER], now.numbers[LOG_LEARN]);
        sweep!(experts, |at| {
            let (posterior, memory) = (at.get(TILT) - top - log_mass, at.get(MEMORY));
            at.set(TILT, log_add_exp(posterior + keep, memory + share));
            if self.remembers {
                at.set(MEMORY, log_add_exp(memory + remember, posterior + learn));
            }
        });
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, _: &Now<Self, L::X>, sleepers: bool) {
        sweep!(experts, |at| at.set(WEIGHT, at.get(TILT) + self.prior.at(at)));
        exponentiate(experts, sleepers);
    }
}

impl ForecastFeedback for LogShare {}
