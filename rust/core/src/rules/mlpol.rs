//! MLpol, as in R's opera: weights proportional to max(R, 0) / (B + V), where R and V are an
//! expert's sums of regrets and of squared regrets, and B is the largest squared regret so far.

use serde::Deserialize;

use super::ledger::tally;
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Number, Rule, Start, WEIGHT, column};
use crate::error::Result;
use crate::input::Interval;
use crate::simd::{Lanes, rarely};
use crate::sweep::{At, Column, Experts, Layout, Max, Min, Sum, TWO_VECTORS, sweep};

const REGRET: Column = column(0);
const SQUARES: Column = column(1);
const LARGEST_SQUARE: Number = Number(0);

/// Squares of regrets, and weights in the losses' inverse units, stay finite below this.
pub(crate) const LARGEST_SQUARED: f64 = 1e120;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MLpol;

impl Rule for MLpol {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[(REGRET, Kept::Saved("regrets")), (SQUARES, Kept::Saved("squares"))];
    const NUMBERS: &[Kept] = &[Kept::Saved("largest_square")];
    const LARGEST_LOSS: f64 = LARGEST_SQUARED;

    fn new(_: &Spec, start: &mut Start) -> Result<Self> {
        // Not 0, which would divide 0 by 0 in the first round.
        start.numbers[LARGEST_SQUARE] = f64::MIN_POSITIVE;
        Ok(Self)
    }
}

#[inline(always)]
fn weight<L: Layout>(at: &At<L>, largest_square: L::X) -> L::V {
    at.get(REGRET).max(L::V::splat(0.0)) / (at.get(SQUARES) + largest_square)
}

#[inline(always)]
fn learn<L: Layout>(
    experts: &mut Experts<L>,
    now: &mut Now<MLpol, L::X>,
    paid: L::X,
    losses: Interval<L::X>,
) {
    sweep!(experts, |at| {
        tally(at, at.loss());
        let regret = L::spread(paid) - at.loss();
        at.set(REGRET, at.get(REGRET) + regret);
        at.set(SQUARES, regret.mul_add(regret, at.get(SQUARES)));
    });
    let largest = (losses.high - paid).max(paid - losses.low);
    if L::X::any(now.numbers[LARGEST_SQUARE].less(largest * largest)) {
        rarely();
        now.numbers[LARGEST_SQUARE] = now.numbers[LARGEST_SQUARE].max(largest * largest);
    }
}

impl FullFeedback for MLpol {
    type Notes<X: Lanes> = ();
    const IN_REGISTERS: usize = TWO_VECTORS;

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let largest_square = now.numbers[LARGEST_SQUARE];
        let (mass, sum, low, high) = sweep!(experts, |at| {
            let (weight, loss) = (weight(at, largest_square), at.loss());
            (Sum(weight), Sum(weight * loss), Min(loss), Max(loss))
        });
        let (mut mean, losses) = (sum / mass, Interval { low, high });
        if L::X::any(mass.is(0.0)) {
            let plain = sweep!(experts, |at| Sum(at.loss())) / experts.numbers().len() as f64;
            mean = L::X::select(mass.is(0.0), plain, mean);
        }
        let paid = losses.confine(mean);
        learn(experts, now, paid, losses);
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, now: &Now<Self, L::X>, _: bool) {
        let largest_square = now.numbers[LARGEST_SQUARE];
        sweep!(experts, |at| at.set(WEIGHT, weight(at, largest_square)));
    }
}

impl ForecastFeedback for MLpol {
    const MIXES_IN_REGISTERS: usize = TWO_VECTORS;
    const WITH_ANY_OPTIONS: bool = true;

    #[inline(always)]
    fn charge<L: Layout>(
        self,
        experts: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        interval: Interval<L::X>,
    ) -> L::X {
        // Unlike 0 - x, -0 - x is just -x, which takes no time.
        learn(experts, now, L::X::splat(-0.0), interval);
        L::X::splat(0.0)
    }
}
