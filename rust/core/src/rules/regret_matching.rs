//! Regret matching+ (Tammelin and others, 2015): weights proportional to each expert's sum of regrets,
//! which is never let below 0.

use serde::Deserialize;

use super::ledger::tally;
use super::mlpol::LARGEST_SQUARED;
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Rule, Start, WEIGHT, column};
use crate::error::Result;
use crate::input::Interval;
use crate::simd::{Lanes, rarely};
use crate::sweep::{Column, Dot, Experts, Layout, Max, Min, Sum, TWO_VECTORS, sweep};

const REGRET: Column = column(0);

/// With a smaller sum of regrets, their products with the losses could underflow.
const FAINT: f64 = 1e-100;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {}

#[derive(Clone, Copy, Debug)]
pub(crate) struct RegretMatching;

impl Rule for RegretMatching {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[(REGRET, Kept::Saved("regrets"))];
    const LARGEST_LOSS: f64 = LARGEST_SQUARED;

    fn new(_: &Spec, _: &mut Start) -> Result<Self> {
        Ok(Self)
    }
}

#[inline(always)]
fn learn<L: Layout>(experts: &mut Experts<L>, paid: L::X) {
    sweep!(experts, |at| {
        tally(at, at.loss());
        at.set(REGRET, (at.get(REGRET) + (L::spread(paid) - at.loss())).max(L::V::splat(0.0)));
    });
}

impl FullFeedback for RegretMatching {
    type Notes<X: Lanes> = ();
    const IN_REGISTERS: usize = TWO_VECTORS;

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, _: &mut Now<Self, L::X>) -> L::X {
        let (mass, sum, low, high) = sweep!(experts, |at| {
            let (weight, loss) = (at.get(REGRET), at.loss());
            (Sum(weight), Dot(weight, loss), Min(loss), Max(loss))
        });
        let mut mean = sum / mass;
        if L::X::any(mass.below(FAINT)) {
            rarely();
            let equal = L::V::splat(1.0 / experts.numbers().len() as f64);
            let normalised =
                sweep!(experts, |at| Dot(L::select(mass.is(0.0), equal, at.get(REGRET) / mass), at.loss()));
            mean = L::X::select(mass.below(FAINT), normalised, mean);
        }
        let paid = Interval { low, high }.confine(mean);
        learn(experts, paid);
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, _: &Now<Self, L::X>, _: bool) {
        sweep!(experts, |at| at.set(WEIGHT, at.get(REGRET)));
    }
}

impl ForecastFeedback for RegretMatching {
    #[inline(always)]
    fn charge<L: Layout>(self, experts: &mut Experts<L>, _: &mut Now<Self, L::X>, _: Interval<L::X>) -> L::X {
        learn(experts, L::X::splat(-0.0));
        L::X::splat(0.0)
    }
}
