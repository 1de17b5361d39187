//! Some rounds that are ready to play.

use super::interval::Interval;
use crate::simd::{Each, Lanes, WIDEST};
use crate::sweep::Rows;

/// Rows of losses as float64, for one learner or several side by side, with each one's interval.
#[derive(Clone, Copy)]
// Aligned, since a vector that is stored across two pages costs as much as a small round.
#[repr(C, align(64))]
pub(crate) struct Block<'a> {
    pub intervals: Interval<Each>,
    pub rows: Rows<'a>,
    /// Every loss is 0 or 1.
    pub binary: bool,
    /// The losses are negated payoffs.
    pub payoffs: bool,
}

impl<'a> Block<'a> {
    #[inline(always)]
    pub fn within<X: Lanes>(rows: Rows<'a>, interval: Interval<X>) -> Self {
        Self { rows, intervals: interval.each(), binary: false, payoffs: false }
    }

    /// A lone learner's rows.
    #[inline]
    pub fn scan(rows: Rows<'a>, threads: usize) -> Self {
        Self::within(rows, Interval::of_rows(rows, threads))
    }

    #[inline(always)]
    pub fn binary(rows: Rows<'a>) -> Self {
        Self {
            rows,
            intervals: Interval { low: [0.0; WIDEST], high: [1.0; WIDEST] },
            binary: true,
            payoffs: false,
        }
    }

    #[inline(always)]
    pub fn interval<X: Lanes>(&self) -> Interval<X> {
        Interval { low: X::load(&self.intervals.low), high: X::load(&self.intervals.high) }
    }
}
