//! Borrowed memory for a team to sweep: columns with one number for each expert, and rows of input.

use std::marker::PhantomData;
use std::ptr::null_mut;

use super::WIDEST;
use crate::threads::{self, Tiling};

/// The name of a column. Rules give their own names to the general ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Column {
    /// An expert's cumulative loss is `Total + Recent`.
    Total,
    Recent,
    StateA,
    StateB,
    FixedA,
    FixedB,
    /// Unnormalised weights, or whatever else a rule needs for the moment.
    Work,
    /// How far each forecaster is awake, from 0 to 1.
    Confidence,
    /// How far each forecaster has been off of late.
    RecentError,
    /// The loss that the combiner hands to its learner.
    Charge,
}

pub const COLUMNS: usize = Column::Charge as usize + 1;

/// Rows of `width` numbers, `stride` apart.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f64],
    pub count: usize,
    pub width: usize,
    pub stride: usize,
    /// How far past each value its counterpart in the next block lies, for prefetching.
    pub ahead: usize,
}

impl<'a> Rows<'a> {
    pub const NONE: Rows<'static> = Rows { values: &[], count: 0, width: 0, stride: 0, ahead: 0 };

    pub fn one(row: &'a [f64]) -> Self {
        Self { values: row, count: 1, width: row.len(), stride: row.len(), ahead: 0 }
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.stride..][..self.width]
    }
}

/// Columns for the experts `first..first + width`.
pub struct View<'a> {
    pub(super) raw: RawView,
    borrow: PhantomData<&'a mut [f64]>,
}

/// Each pointer that is not null is valid for `width` values, and to the end of the last vector
/// if `padded`. Pointers, unlike slices, can be cut into tiles for each round at no cost.
#[derive(Clone, Copy)]
pub(super) struct RawView {
    pub columns: [*mut f64; COLUMNS],
    pub writable: u32,
    pub padded: bool,
    pub first: usize,
    pub width: usize,
}

// SAFETY: threads that share a view work on disjoint tiles of it.
unsafe impl Send for RawView {}
unsafe impl Sync for RawView {}

impl RawView {
    #[inline(always)]
    pub fn part(mut self, experts: std::ops::Range<usize>) -> Self {
        assert!(
            experts.start.is_multiple_of(WIDEST) && experts.start <= experts.end && experts.end <= self.width
        );
        for column in &mut self.columns {
            *column = if column.is_null() { *column } else { column.wrapping_add(experts.start) };
        }
        Self { first: self.first + experts.start, width: experts.len(), ..self }
    }
}

impl<'a> View<'a> {
    #[inline(always)]
    pub fn new(width: usize) -> Self {
        let raw = RawView { columns: [null_mut(); COLUMNS], writable: 0, padded: true, first: 0, width };
        Self { raw, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn width(&self) -> usize {
        self.raw.width
    }

    #[inline(always)]
    fn lend(&mut self, column: Column, values: *mut f64, length: usize, writable: bool) {
        assert!(length >= self.raw.width);
        self.raw.padded &= length >= self.raw.width.next_multiple_of(WIDEST);
        self.raw.columns[column as usize] = values;
        self.raw.writable &= !(1 << column as u32);
        self.raw.writable |= u32::from(writable) << column as u32;
    }

    #[inline(always)]
    pub fn read(&mut self, column: Column, values: &'a [f64]) {
        self.lend(column, values.as_ptr().cast_mut(), values.len(), false);
    }

    #[inline(always)]
    pub fn write(&mut self, column: Column, values: &'a mut [f64]) {
        self.lend(column, values.as_mut_ptr(), values.len(), true);
    }

    /// The same columns, for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> View<'_> {
        View { raw: self.raw, borrow: PhantomData }
    }

    /// Gives each tile of experts to `job`, and merges the results in a fixed order.
    pub fn reduce_tiles<T: Send>(
        &mut self,
        tiling: Tiling,
        threads: usize,
        job: &(dyn Fn(View, std::ops::Range<usize>) -> T + Sync),
        merge: fn(T, T) -> T,
    ) -> T {
        let raw = &self.raw;
        let tile = |experts: std::ops::Range<usize>| {
            job(View { raw: raw.part(experts.clone()), borrow: PhantomData }, experts)
        };
        threads::reduce(tiling, threads, &tile, merge)
    }
}
