//! Cumulative losses, each kept in two floats so that long sums and large offsets lose nothing.
//!
//! Adding to `Recent` alone is cheap, and accurate while that stays small. Every [`CARRY_EVERY`]
//! rounds it is carried into `Total`, and keeps only the part that `Total` cannot hold.

use std::ops::{Add, Sub};

use crate::error::Result;
use crate::simd::Column::{Recent, Total};
use crate::simd::{At, Lanes, Min, Rows, Shape, sweep, with_team};
use crate::table::{Columns, Table};

pub(crate) const LEDGER: Columns = Columns::of(&[Total, Recent]);
pub(crate) const CARRY_EVERY: u64 = 1024;

/// The rounded sum, and exactly what the rounding left out (Knuth's two-sum).
#[inline(always)]
pub(crate) fn two_sum<T: Copy + Add<Output = T> + Sub<Output = T>>(a: T, b: T) -> (T, T) {
    let sum = a + b;
    let b_part = sum - a;
    (sum, (a - (sum - b_part)) + (b - b_part))
}

/// One compensated sum.
#[derive(Clone, Copy, Default)]
pub(crate) struct Accumulator {
    pub sum: f64,
    pub rest: f64,
}

impl Accumulator {
    #[inline]
    pub fn add(&mut self, value: f64) {
        let (sum, error) = two_sum(self.sum, value);
        *self = Self { sum, rest: self.rest + if sum.is_finite() { error } else { 0.0 } };
    }

    pub fn value(self) -> f64 {
        self.sum + self.rest
    }
}

/// Books a loss the cheap way, and returns the new `Recent`.
#[inline(always)]
pub(crate) fn tally<S: Shape>(at: &mut At<S>, loss: S::V) -> S::V {
    let recent = at.get(Recent) + loss;
    at.set(Recent, recent);
    recent
}

/// Adds to `Total`, and returns what did not fit.
#[inline(always)]
fn add_to_total<S: Shape>(at: &mut At<S>, amount: S::V) -> S::V {
    let (total, error) = two_sum(at.get(Total), amount);
    at.set(Total, total);
    error.or_else(total.below(f64::INFINITY), 0.0)
}

/// Books a loss of any size without losing the small differences between experts.
#[inline(always)]
pub(crate) fn tally_exactly<S: Shape>(at: &mut At<S>, loss: S::V) {
    let error = add_to_total(at, loss);
    tally(at, error);
}

/// Books losses beyond `limit` exactly, and the others to the very bits that [`tally`] gives.
#[inline(always)]
pub(crate) fn tally_by_size<S: Shape>(at: &mut At<S>, loss: S::V, limit: f64) {
    let large = loss.or_else(loss.abs().above(limit), 0.0);
    let error = add_to_total(at, large);
    tally(at, (loss - large) + error);
}

pub(crate) fn carry(table: &mut Table, threads: usize) -> Result<()> {
    with_team!(table.view(LEDGER, LEDGER)?, Rows::NONE, threads, |team| {
        sweep!(team, |at| {
            let error = add_to_total(at, at.get(Recent));
            at.set(Recent, error);
        })
    });
    Ok(())
}

/// The best expert's cumulative loss.
pub(crate) fn best_total(table: &mut Table, threads: usize) -> Result<f64> {
    let view = table.view(LEDGER, Columns::of(&[]))?;
    Ok(with_team!(view, Rows::NONE, threads, |team| sweep!(team, |at| Min(at.get(Total) + at.get(Recent)))))
}

/// Every expert's cumulative loss.
pub(crate) fn totals(table: &mut Table, out: &mut [f64]) -> Result<()> {
    out.copy_from_slice(table.read(Total, table.width())?);
    for (total, recent) in out.iter_mut().zip(table.read(Recent, table.width())?) {
        *total += recent;
    }
    Ok(())
}
