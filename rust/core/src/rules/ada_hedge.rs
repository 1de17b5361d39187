//! AdaHedge (de Rooij, van Erven, Grünwald and Koolen, 2014): Hedge whose rate is ln N over the
//! summed gaps between its expected loss and its mix loss.
//!
//! A careful or a brisk round takes the weights from the ledger. Once the rate is low and falls slowly, they are
//! taken from it once for each stretch, and multiplied by two short series: for the round, and for the fall.

use std::ops::RangeInclusive;

use serde::Deserialize;

use super::adaptive::{self, Rate, gap, measure, small_gap, small_terms};
use super::exponential::{Scores, can_book_plainly};
use super::ledger::{tally, tally_exactly};
use super::pace::{BRISK, CAREFUL, Decay, Pace, STEADY};
use super::prior::{LogPrior, PRIOR};
use super::rule::{
    ForecastFeedback, FullFeedback, Kept, Now, Number, Outlook, RECENT, Rule, Start, TOTAL, WEIGHT,
};
use crate::error::Result;
use crate::simd::math::TINY;
use crate::simd::{Lanes, exp, ln};
use crate::sweep::{Column, Dot, Experts, Layout, Max, Sum, TWO_VECTORS, sweep};

const COMPLEXITY: Number = Number(0);
const GAP_SUM: Number = Number(1);

/// A stretch must repay taking the weights from the ledger, and move no log weight by more than 13.
const STRETCHES: RangeInclusive<usize> = 4..=64;
/// A log weight below this cannot come to matter within a stretch, so it need not follow the rate exactly.
const SLIM: f64 = -80.0;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub complexity: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct AdaHedge {
    prior: LogPrior,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Notes<X> {
    /// At the steady pace, the rate and the level that the weights stand for.
    scores: Scores<X>,
    decay: Decay<X>,
    mild_low: Option<X>,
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

impl AdaHedge {
    /// Returns the loss paid, and the gap.
    #[inline(always)]
    fn steady_round<L: Layout>(experts: &mut Experts<L>, eta: L::X, notes: &mut Notes<L::X>) -> (L::X, L::X) {
        let (scores, decay) = (notes.scores, Decay::new(eta, notes.decay.shift));
        let fall = scores.eta - eta;
        let (mass, paid, drift, growth) = sweep!(experts, |at| {
            let behind = (at.get(TOTAL) - scores.level) + at.get(RECENT);
            let lift = behind.mul_add(L::spread(fall), L::spread(-fall * scores.rest));
            let lift = lift.min(L::V::splat(TINY.reach)).max(L::V::splat(-TINY.reach));
            let (weight, loss) = (at.get(WEIGHT) * TINY.exp(lift), at.loss());
            let [_, drift, growth] = small_terms::<L, STEADY>(weight, loss, decay);
            tally(at, loss);
            at.set(WEIGHT, weight + growth);
            (Sum(weight), Dot(weight, loss), Sum(drift), Sum(growth))
        });
        notes.scores = Scores { eta, rest: scores.rest + decay.shift, ..scores };
        (paid / mass, small_gap(mass, drift, growth, eta))
    }

    #[inline(always)]
    fn brisk_round<L: Layout>(
        self,
        experts: &mut Experts<L>,
        rate: Rate<L::X>,
        decay: Decay<L::X>,
    ) -> (L::X, L::X) {
        let (scores, decay) =
            (Scores::find(experts, rate.value, self.prior, false), decay.slowed_to(rate.value));
        let (mass, paid, mixed) = sweep!(experts, |at| {
            let (weight, loss) = (exp(scores.at(at, self.prior, false)), at.loss());
            tally(at, loss);
            (Sum(weight), Dot(weight, loss), Dot(weight, decay.of::<L, BRISK>(loss)))
        });
        (paid / mass, gap(paid / mass - decay.shift, ln(mixed / mass), rate))
    }

    #[inline(always)]
    fn careful_round<L: Layout>(
        self,
        experts: &mut Experts<L>,
        rate: Rate<L::X>,
        mild_low: Option<L::X>,
    ) -> (L::X, L::X) {
        // While the rate is infinite all the experts are tied, so any finite rate gives the prior.
        let scores = Scores::find(experts, rate.finite_or(1.0), self.prior, false);
        let mix = measure(
            experts,
            rate,
            mild_low,
            #[inline(always)]
            move |at| scores.at(at, self.prior, false),
            #[inline(always)]
            |at| tally_exactly(at, at.loss()),
        );
        (mix.paid, mix.gap)
    }
}

impl FullFeedback for AdaHedge {
    type Notes<X: Lanes> = Notes<X>;
    const IN_REGISTERS: usize = TWO_VECTORS;
    const PACES: &[Pace] = &[Pace::Steady, Pace::Brisk];
    const COST: usize = adaptive::COST;

    #[inline(always)]
    fn begin<L: Layout>(
        self,
        experts: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        let (rate, losses) = (rate(now), outlook.interval);
        let (reach, stretch) = (rate.reach(losses), adaptive::stretch(now.round));
        let (pace, decay) = Decay::plan(rate.value, losses, false);
        (now.notes.mild_low, now.notes.decay) = (rate.mild_low(losses), decay);
        if pace == Pace::Careful || now.notes.mild_low.is_none() || !can_book_plainly(rate.value, losses) {
            return (Pace::Careful, stretch);
        } else if pace == Pace::Brisk || outlook.rounds < *STRETCHES.start() {
            return (Pace::Brisk, stretch);
        }
        let (scores, rounds) =
            (Scores::find(experts, rate.value, self.prior, false), outlook.rounds.min(*STRETCHES.end()));
        let fall = rate.greatest_fall(losses, now.numbers[COMPLEXITY]);
        let farthest = sweep!(experts, |at| {
            let score = scores.start_stretch(at, self.prior);
            let behind = scores.gap(at, self.prior, false);
            let highest = behind.mul_add(L::spread(rate.value * fall * rounds as f64), score);
            Max(behind.or_else(highest.above(SLIM), 0.0))
        });
        now.notes.scores = scores;
        let lift = fall * (rate.value * farthest + reach * rounds as f64);
        if L::X::all(lift.below(TINY.reach)) { (Pace::Steady, rounds) } else { (Pace::Brisk, stretch) }
    }

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let (paid, gap) = if const { PACE == CAREFUL } {
            self.careful_round(experts, rate(now), now.notes.mild_low)
        } else if const { PACE == BRISK } {
            self.brisk_round(experts, rate(now), now.notes.decay)
        } else {
            Self::steady_round(experts, rate(now).value, &mut now.notes)
        };
        now.numbers[GAP_SUM] = now.numbers[GAP_SUM] + gap;
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, sleepers: bool) {
        Scores::new(rate(now).finite_or(1.0), false).weigh(experts, self.prior, sleepers);
    }
}

impl ForecastFeedback for AdaHedge {}
