//! Cumulative losses, each kept in two floats so that long sums and large losses drown nothing.
//!
//! Adding to [`RECENT`] alone is cheap, and accurate while that stays small. Every [`CARRY_EVERY`]
//! rounds it is carried into [`TOTAL`], and keeps only the part that the total cannot hold.

use super::rule::{HANDICAP, RECENT, TOTAL, WEIGHT};
use crate::simd::{Each, Lanes};
use crate::sweep::{At, Columns, Experts, FOUR_VECTORS, Layout, Min, Task, sweep};
use crate::two_floats::two_sum;

pub const LEDGER: Columns = Columns::of(&[TOTAL, RECENT]);
/// All that an expert's reported loss is made of.
pub const BOOKED: Columns = LEDGER.and(Columns::of(&[HANDICAP]));
pub const CARRY_EVERY: u64 = 1024;

/// Books a loss the cheap way, and returns the new recent loss.
#[inline(always)]
pub fn tally<L: Layout>(at: &mut At<L>, loss: L::V) -> L::V {
    let recent = at.get(RECENT) + loss;
    at.set(RECENT, recent);
    recent
}

/// The new total, and what did not fit in it.
#[inline(always)]
pub fn added<V: Lanes>(total: V, amount: V) -> (V, V) {
    let (total, error) = two_sum(total, amount);
    (total, error.or_else(total.below(f64::INFINITY), 0.0))
}

/// Adds to the total, and returns what did not fit.
#[inline(always)]
fn add_to_total<L: Layout>(at: &mut At<L>, amount: L::V) -> L::V {
    let (total, error) = added(at.get(TOTAL), amount);
    at.set(TOTAL, total);
    error
}

/// Books a loss of any size without losing the small differences between experts.
#[inline(always)]
pub fn tally_exactly<L: Layout>(at: &mut At<L>, loss: L::V) {
    let error = add_to_total(at, loss);
    tally(at, error);
}

/// Books losses beyond `limit` exactly, and the others to the very bits that [`tally`] gives.
#[inline(always)]
pub fn tally_by_size<L: Layout>(at: &mut At<L>, loss: L::V, limit: L::X) {
    let large = loss.or_else(L::spread(limit).less(loss.abs()), 0.0);
    let error = add_to_total(at, large);
    tally(at, (loss - large) + error);
}

/// Books this many rows.
pub struct Tally(pub usize);

impl Task<'_> for Tally {
    type Output = ();
    const COLUMNS: Columns = Columns::of(&[RECENT]);
    const IN_REGISTERS: usize = FOUR_VECTORS;
    const SIDE_BY_SIDE: bool = false;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        for row in 0..self.0 {
            experts.seek(row);
            sweep!(experts, |at| _ = tally(at, at.loss()));
        }
    }
}

/// Carries the recent losses of the learners who have a 1 here.
pub struct Carry(pub Each);

impl Task<'_> for Carry {
    type Output = ();
    const COLUMNS: Columns = LEDGER;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        experts.change_only(Some(L::X::load(&self.0).is(1.0)));
        sweep!(experts, |at| {
            let error = add_to_total(at, at.get(RECENT));
            at.set(RECENT, error);
        });
    }
}

/// What is booked beside the total.
#[inline(always)]
fn beside_total<L: Layout>(at: &At<L>) -> L::V {
    if at.has(HANDICAP) { at.get(RECENT) + at.get(HANDICAP) } else { at.get(RECENT) }
}

/// Finds each learner's best expert's cumulative loss.
pub struct BestTotal;

impl Task<'_> for BestTotal {
    type Output = Each;
    const COLUMNS: Columns = BOOKED;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) -> Each {
        sweep!(experts, |at| Min(at.get(TOTAL) + beside_total(at))).each()
    }
}

/// Finds what that will be after each of the rows, and changes nothing but its scratch.
pub struct BestTotals<'a>(pub &'a mut [f64]);

impl BestTotals<'_> {
    pub const SCRATCH: Columns = Columns::of(&[WEIGHT]);
}

impl Task<'_> for BestTotals<'_> {
    type Output = ();
    const COLUMNS: Columns = BOOKED.and(Self::SCRATCH);
    const IN_REGISTERS: usize = FOUR_VECTORS;

    #[inline(always)]
    fn run<L: Layout>(self, experts: &mut Experts<L>) {
        sweep!(experts, |at| at.set(WEIGHT, beside_total(at)));
        for (row, best) in self.0.chunks_exact_mut(L::X::LEN).enumerate() {
            experts.seek(row);
            let lowest = sweep!(experts, |at| {
                let recent = at.get(WEIGHT) + at.loss();
                at.set(WEIGHT, recent);
                Min(at.get(TOTAL) + recent)
            });
            lowest.store(best);
        }
    }
}
