//! Fixed Share with a rate that adapts, on linear weights, for a floor alpha * prior of at least 1e-140.
//!
//! When the rate falls from eta to eta', the posterior over the prior is raised to the power eta' / eta.
//! One sweep measures the round, and so finds that power, and a second applies it.

use serde::Deserialize;

use super::adaptive::{self, Rate, gap, small_gap, small_terms};
use super::fixed_share::{Mixture, POSTERIOR, scheduled_share};
use super::ledger::tally;
use super::pace::{CAREFUL, Decay, LARGEST_INTERCEPT, Pace, series};
use super::prior::{PRIOR, Prior};
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Number, Outlook, Rule, Start, WEIGHT};
use crate::error::Result;
use crate::simd::math::SLIGHT;
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{At, Column, Dot, Experts, Layout, Min, Sum, TWO_VECTORS, sweep};

/// Between a round's two sweeps, ln(weight / prior) up to a constant.
const TILT: Column = WEIGHT;
const COMPLEXITY: Number = Number(0);
const ALPHA: Number = Number(1);
/// How far from 0 a [`TILT`] can be at a fast pace.
const LARGEST_TILT: Number = Number(2);
const GAP_SUM: Number = Number(3);
const POSTERIOR_SUM: Number = Number(4);

/// The scheduled share after more rounds than a learner can count.
const LEAST_SCHEDULED_SHARE: f64 = 1e-16;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub complexity: f64,
    /// Without it, the share after t rounds is 1 / (t + 1).
    pub alpha: Option<f64>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AdaShare {
    prior: Prior,
    scheduled: bool,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Notes<X> {
    /// At a fast pace, the middle of the losses.
    shift: X,
    mild_low: Option<X>,
}

impl Rule for AdaShare {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[PRIOR, (POSTERIOR, Kept::Saved("posterior")), (TILT, Kept::Scratch)];
    const NUMBERS: &[Kept] =
        &[Kept::Fixed, Kept::Fixed, Kept::Fixed, Kept::Saved("gap_sum"), Kept::Saved("posterior_sum")];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        let prior = Prior::new(start)?;
        let positive = start.per_expert.unwrap_or_default().iter().filter(|&&probability| probability > 0.0);
        let floor =
            spec.alpha.unwrap_or(LEAST_SCHEDULED_SHARE) * positive.fold(prior.uniform, |a, &b| a.min(b));
        start.numbers[COMPLEXITY] = spec.complexity;
        start.numbers[ALPHA] = spec.alpha.unwrap_or(0.0);
        start.numbers[LARGEST_TILT] = 1.0 - floor.ln();
        start.numbers[POSTERIOR_SUM] = 1.0;
        Ok(Self { prior, scheduled: spec.alpha.is_none() })
    }
}

#[inline(always)]
fn rate<X: Lanes>(now: &Now<AdaShare, X>) -> Rate<X> {
    Rate::adaptive(now.numbers[COMPLEXITY], now.numbers[GAP_SUM])
}

impl AdaShare {
    /// The coming round's weights, which add up to 1. The first round's are all share.
    #[inline(always)]
    fn mixture<X: Lanes>(self, now: &Now<Self, X>) -> Mixture<X> {
        let share = if self.scheduled {
            scheduled_share(now.round)
        } else {
            now.numbers[ALPHA].or_else(now.round.above(0.0), 1.0)
        };
        Mixture::normalised(share, now.numbers[POSTERIOR_SUM])
    }

    #[inline(always)]
    fn tilt<L: Layout>(self, at: &At<L>, weight: L::V) -> L::V {
        ln(if self.prior.given { self.prior.only(at, weight / self.prior.at(at), 1.0) } else { weight })
    }

    #[inline(always)]
    fn fast_round<L: Layout, const PACE: u8>(
        self,
        experts: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
    ) -> L::X {
        let (mixture, decay) = (self.mixture(now), Decay::new(rate(now).value, now.notes.shift));
        let (paid, drift, growth) = sweep!(experts, |at| {
            let (weight, loss) = (mixture.weight(at, self.prior), at.loss());
            let [exponent, drift, growth] = small_terms::<L, PACE>(weight, loss, decay);
            at.set(TILT, self.tilt(at, weight) + exponent);
            tally(at, loss);
            at.set(POSTERIOR, weight + growth);
            (Dot(weight, loss), Sum(drift), Sum(growth))
        });
        let gap = small_gap(L::X::splat(1.0), drift, growth, decay.eta);
        now.numbers[GAP_SUM] = now.numbers[GAP_SUM] + gap;
        let power_less_one = -gap / now.numbers[GAP_SUM];
        now.numbers[POSTERIOR_SUM] = sweep!(experts, |at| {
            let posterior = at.get(POSTERIOR) * const { series(PACE) }.exp(at.get(TILT) * power_less_one);
            at.set(POSTERIOR, posterior);
            Sum(posterior)
        });
        paid
    }

    #[inline(always)]
    fn careful_round<L: Layout>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let (prior, mixture, old_rate) = (self.prior, self.mixture(now), rate(now));
        let low = match now.notes.mild_low {
            Some(low) => low,
            None => sweep!(experts, |at| Min(prior.only(at, at.loss(), f64::INFINITY))),
        };
        let old_eta = old_rate.finite_or(0.0);
        let (paid, excess, mixed) = sweep!(experts, |at| {
            let (weight, loss) = (mixture.weight(at, prior), at.loss());
            let excess = prior.only(at, loss - low, 0.0);
            tally(at, loss);
            at.set(TILT, self.tilt(at, weight));
            (Dot(weight, loss), Dot(weight, excess), Dot(weight, exp(excess * -old_eta)))
        });
        now.numbers[GAP_SUM] = now.numbers[GAP_SUM] + gap(excess, ln(mixed), old_rate);

        let eta = rate(now).finite_or(0.0);
        let power = eta / old_rate.finite_or(f64::INFINITY);
        now.numbers[POSTERIOR_SUM] = sweep!(experts, |at| {
            let excess = prior.only(at, at.loss() - low, 0.0);
            let factor = exp(at.get(TILT).mul_add(L::spread(power), excess * -eta));
            let posterior = if prior.given { factor * prior.at(at) } else { factor };
            at.set(POSTERIOR, posterior);
            Sum(posterior)
        });
        paid
    }
}

impl FullFeedback for AdaShare {
    type Notes<X: Lanes> = Notes<X>;
    const IN_REGISTERS: usize = TWO_VECTORS;
    const PACES: &[Pace] = &[Pace::Steady, Pace::Brisk];
    const COST: usize = adaptive::COST;

    #[inline(always)]
    fn begin<L: Layout>(
        self,
        _: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        let (rate, losses) = (rate(now), outlook.interval);
        now.notes = Notes { shift: losses.middle(), mild_low: rate.mild_low(losses) };
        let lift = rate.greatest_fall(losses, now.numbers[COMPLEXITY]) * now.numbers[LARGEST_TILT];
        let reach = rate
            .reach(losses)
            .or_else((rate.value * losses.magnitude()).below(LARGEST_INTERCEPT), f64::INFINITY);
        // The gentle pace would save too little to repay compiling it.
        let pace = Pace::reaching(lift.max(reach).max(L::X::splat(SLIGHT.reach)));
        (pace, adaptive::stretch(now.round))
    }

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        if const { PACE == CAREFUL } {
            self.careful_round(experts, now)
        } else {
            self.fast_round::<L, PACE>(experts, now)
        }
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, _: bool) {
        let mixture = self.mixture(now);
        sweep!(experts, |at| at.set(WEIGHT, mixture.weight(at, self.prior)));
    }
}

impl ForecastFeedback for AdaShare {}
