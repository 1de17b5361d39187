//! Fixed Share with memory, which shares towards a running mean of its own posteriors (Bousquet and
//! Warmuth, 2002; Robinson and Herbster, 2021). It is for a fixed rate, and for fractions `alpha` and
//! `memory` that are far enough from 0 and 1 to keep an expert's weight within 1e60 of their memory.
//!
//! There is no floor, so the two may sink out of a float's range together. Each is therefore kept
//! relative to e^depth, where the depth is 0 for every expert whose weight could matter.

use serde::Deserialize;

use super::exponential::{exponentiate, infinite_if_nan};
use super::fixed_share::scheduled_share;
use super::ledger::tally;
use super::pace::MILD;
use super::pace::Pace;
use super::rule::{ForecastFeedback, FullFeedback, Kept, Now, Number, Outlook, Rule, Start, WEIGHT, column};
use crate::error::Result;
use crate::simd::{Lanes, exp, ln, rarely};
use crate::sweep::{Any, At, Column, Dot, Experts, Layout, Max, Min, Sum, sweep};

const PRESENT: Column = column(0);
const MEMORY: Column = column(1);
const DEPTH: Column = column(2);
/// Between a round's sweeps.
const POSTERIOR: Column = WEIGHT;
const ETA: Number = Number(0);
const ALPHA: Number = Number(1);
const THETA: Number = Number(2);

/// Depths are set afresh when a weight is held below this, or above 2, which only one with a depth can be.
const FAINT: f64 = 1e-240;
/// Whoever's log weight is below `DEEP` is then held at about `HELD_AT`, midway between those two.
const DEEP: f64 = -350.0;
const HELD_AT: f64 = -175.0;
const NOTHING: f64 = f64::NEG_INFINITY;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    pub eta: f64,
    /// Without it, the share after t rounds is 1 / (t + 1).
    pub alpha: Option<f64>,
    pub memory: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct MemoryShare {
    scheduled: bool,
}

impl Rule for MemoryShare {
    type Spec = Spec;
    const COLUMNS: &[(Column, Kept)] = &[
        (PRESENT, Kept::Saved("weights")),
        (MEMORY, Kept::Saved("memory")),
        (DEPTH, Kept::Saved("depths")),
        (POSTERIOR, Kept::Scratch),
    ];
    const NUMBERS: &[Kept] = &[Kept::Fixed; 3];

    fn new(spec: &Spec, start: &mut Start) -> Result<Self> {
        let (prior, uniform) = (start.per_expert, 1.0 / start.n_experts as f64);
        for column in [PRESENT, MEMORY] {
            match prior {
                Some(prior) => start.column(column)?.copy_from_slice(prior),
                None => start.column(column)?.fill(uniform),
            }
        }
        (start.numbers[ETA], start.numbers[THETA]) = (spec.eta, spec.memory);
        start.numbers[ALPHA] = spec.alpha.unwrap_or(0.0);
        Ok(Self { scheduled: spec.alpha.is_none() })
    }
}

/// The logarithm of what a column stands for.
#[inline(always)]
fn true_log<L: Layout>(at: &At<L>, column: Column) -> L::V {
    (ln(at.get(column)) + at.get(DEPTH)).or_else(at.get(column).above(0.0), NOTHING)
}

/// The value, for the experts who have no depth. The others' weights are below 1e-70.
#[inline(always)]
fn at_the_surface<L: Layout>(at: &At<L>, value: L::V) -> L::V {
    value.or_else(at.get(DEPTH).is(0.0), 0.0)
}

/// Writes the normalised posterior of any round, at fresh depths. Returns the loss paid.
#[inline(always)]
fn reweigh_in_logs<L: Layout>(experts: &mut Experts<L>, eta: L::X) -> L::X {
    let (low, paid) = sweep!(experts, |at| {
        let (weight, is_live) = (at.get(PRESENT) * exp(at.get(DEPTH)), at.get(PRESENT).above(0.0));
        (Min(at.loss().or_else(is_live, f64::INFINITY)), Dot(weight, at.loss().or_else(is_live, 0.0)))
    });
    let top = sweep!(experts, |at| {
        let score = true_log(at, PRESENT) - (at.loss() - low).or_else(at.get(PRESENT).above(0.0), 0.0) * eta;
        at.set(POSTERIOR, score);
        Max(score)
    });
    let log_mass = ln(sweep!(experts, |at| Sum(exp(at.get(POSTERIOR) - top))));
    sweep!(experts, |at| {
        let (posterior, memory) = (at.get(POSTERIOR) - top - log_mass, true_log(at, MEMORY));
        let larger = posterior.max(memory);
        let depth = (larger - HELD_AT).or_else(larger.below(DEEP) & larger.above(NOTHING), 0.0);
        at.set(POSTERIOR, exp(posterior - depth));
        at.set(MEMORY, exp(memory - depth));
        at.set(DEPTH, depth);
    });
    infinite_if_nan(paid).or_else(low.below(f64::INFINITY), f64::NAN)
}

impl FullFeedback for MemoryShare {
    /// The stretch's lowest loss, if it can stand in for each round's.
    type Notes<X: Lanes> = Option<X>;

    #[inline(always)]
    fn begin<L: Layout>(
        self,
        _: &mut Experts<L>,
        now: &mut Now<Self, L::X>,
        outlook: Outlook<L::X>,
    ) -> (Pace, usize) {
        let is_mild = L::X::all((now.numbers[ETA] * outlook.interval.spread()).below(MILD));
        now.notes = is_mild.then_some(outlook.interval.low);
        (Pace::Careful, outlook.rounds)
    }

    #[inline(always)]
    fn round<L: Layout, const PACE: u8>(self, experts: &mut Experts<L>, now: &mut Now<Self, L::X>) -> L::X {
        let (eta, theta, one) = (now.numbers[ETA], now.numbers[THETA], L::X::splat(1.0));
        let low = now.notes.unwrap_or(one);
        let (mut mass, mut paid, strays) = sweep!(experts, |at| {
            let (held, loss) = (at.get(PRESENT), at.loss());
            let posterior = held * exp((loss - low) * -eta);
            at.set(POSTERIOR, posterior);
            let strays = (held.below(FAINT) & held.above(0.0)) | held.above(2.0);
            (Sum(at_the_surface(at, posterior)), Dot(at_the_surface(at, held), loss), Any(strays))
        });
        if now.notes.is_none() || L::X::any(strays) {
            rarely();
            (mass, paid) = (one, reweigh_in_logs(experts, eta));
        }
        let alpha = if self.scheduled { scheduled_share(now.round + 1.0) } else { now.numbers[ALPHA] };
        let (keep, learn) = ((one - alpha) / mass, theta / mass);
        sweep!(experts, |at| {
            let (posterior, memory) = (at.get(POSTERIOR), at.get(MEMORY));
            at.set(PRESENT, posterior.mul_add(L::spread(keep), memory * alpha));
            at.set(MEMORY, posterior.mul_add(L::spread(learn), memory * (one - theta)));
            tally(at, at.loss());
        });
        paid
    }

    #[inline(always)]
    fn weigh<L: Layout>(self, experts: &mut Experts<L>, _: &Now<Self, L::X>, sleepers: bool) {
        if sleepers {
            sweep!(experts, |at| at.set(WEIGHT, true_log(at, PRESENT)));
            return exponentiate(experts, sleepers);
        }
        sweep!(experts, |at| at.set(WEIGHT, at.get(PRESENT) * exp(at.get(DEPTH))));
    }
}

impl ForecastFeedback for MemoryShare {}
