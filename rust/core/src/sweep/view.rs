//! Borrowed memory to sweep: columns with a number for each expert, and rows of input.
//!
//! With several learners side by side, expert i of lane j is at `i * lanes + j`, in columns and rows alike.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr::null_mut;

use crate::simd::WIDEST;
use crate::threads::{self, Tiling};

pub(super) const MOST_COLUMNS: usize = 10;

/// A column, by its number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Column(pub(super) usize);

impl Column {
    pub const fn new(number: usize) -> Self {
        assert!(number < MOST_COLUMNS, "raise MOST_COLUMNS");
        Self(number)
    }
}

/// A set of columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Columns(pub(super) u32);

impl Columns {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self((1 << MOST_COLUMNS) - 1);

    pub const fn of(columns: &[Column]) -> Self {
        match columns {
            [] => Self(0),
            [first, rest @ ..] => Self(1 << first.0).and(Self::of(rest)),
        }
    }

    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    pub const fn contains(self, column: Column) -> bool {
        self.0 & (1 << column.0) != 0
    }

    pub const fn count(self) -> usize {
        self.0.count_ones() as usize
    }

    #[inline(always)]
    pub fn iter(self) -> impl Iterator<Item = Column> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let lowest = (left != 0).then(|| Column(left.trailing_zeros() as usize));
            left &= left.wrapping_sub(1);
            lowest
        })
    }
}

/// Rows of `length` numbers, `stride` apart.
#[derive(Clone, Copy)]
pub struct Rows<'a> {
    pub values: &'a [f64],
    pub count: usize,
    pub length: usize,
    pub stride: usize,
    /// For prefetching: what will be read next lies `ahead + row * drift` past each value, wrapping.
    pub ahead: usize,
    pub drift: usize,
}

impl<'a> Rows<'a> {
    pub const NONE: Rows<'static> = Rows::packed(&[], 0, 0);

    pub const fn packed(values: &'a [f64], count: usize, length: usize) -> Self {
        Self { values, count, length, stride: length, ahead: 0, drift: 0 }
    }

    /// While these rows are played, other memory is fetched: from `address` on, in rows `stride` floats apart.
    #[inline(always)]
    pub fn fetch_from(&mut self, address: usize, stride: usize) {
        self.ahead = address.wrapping_sub(self.values.as_ptr().addr()) / size_of::<f64>();
        self.drift = stride.wrapping_sub(self.stride);
    }

    pub fn one(row: &'a [f64]) -> Self {
        Self::packed(row, 1, row.len())
    }

    #[inline(always)]
    pub fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.stride..][..self.length]
    }
}

/// Columns of equal length.
pub struct View<'a> {
    pub(super) raw: RawView,
    borrow: PhantomData<&'a mut [f64]>,
}

/// Each column that is `present` is valid for `room` values, which are at least `length`.
/// Pointers, unlike slices, can be cut into tiles for each round at no cost.
#[derive(Clone, Copy)]
pub(super) struct RawView {
    pub columns: [*mut f64; MOST_COLUMNS],
    pub present: Columns,
    pub writable: Columns,
    pub length: usize,
    pub room: usize,
    pub lanes: usize,
    /// The number of the first expert.
    pub first: usize,
}

// SAFETY: threads that share a view write to disjoint parts of it.
unsafe impl Send for RawView {}
unsafe impl Sync for RawView {}

impl RawView {
    /// `length` values from `start` on, with what room there is to the end of their last vector.
    #[inline(always)]
    fn cut(mut self, start: usize, length: usize) -> Self {
        assert!(start.is_multiple_of(WIDEST) && start <= self.length && length <= self.length - start);
        for column in &mut self.columns {
            *column = column.wrapping_add(start);
        }
        Self { length, room: length.next_multiple_of(WIDEST).min(self.room - start), ..self }
    }

    #[inline(always)]
    pub fn tile(self, experts: Range<usize>) -> Self {
        Self { first: self.first + experts.start, ..self.cut(experts.start, experts.len()) }
    }
}

impl<'a> View<'a> {
    /// No columns yet, for `lanes` learners with `width` experts each.
    #[inline(always)]
    pub fn new(width: usize, lanes: usize) -> Self {
        let (columns, length) = ([null_mut(); MOST_COLUMNS], width * lanes);
        let (present, writable) = (Columns::NONE, Columns::NONE);
        Self::of(RawView { columns, present, writable, length, room: usize::MAX, lanes, first: 0 })
    }

    #[inline(always)]
    fn of(raw: RawView) -> Self {
        Self { raw, borrow: PhantomData }
    }

    /// The values in a column.
    #[inline(always)]
    pub fn length(&self) -> usize {
        self.raw.length
    }

    #[inline(always)]
    pub fn lanes(&self) -> usize {
        self.raw.lanes
    }

    #[inline(always)]
    fn lend(&mut self, column: Column, values: *mut f64, room: usize, writable: bool) {
        assert!(room >= self.raw.length);
        self.raw.room = self.raw.room.min(room);
        self.raw.columns[column.0] = values;
        self.raw.present.0 |= 1 << column.0;
        self.raw.writable.0 = self.raw.writable.0 & !(1 << column.0) | u32::from(writable) << column.0;
    }

    #[inline(always)]
    pub fn read(&mut self, column: Column, values: &'a [f64]) {
        self.lend(column, values.as_ptr().cast_mut(), values.len(), false);
    }

    #[inline(always)]
    pub fn write(&mut self, column: Column, values: &'a mut [f64]) {
        self.lend(column, values.as_mut_ptr(), values.len(), true);
    }

    /// The values that [`View::add_scratch`] needs for these columns.
    #[inline(always)]
    pub fn scratch_length(&self, columns: Columns) -> usize {
        columns.count() * self.raw.length.next_multiple_of(WIDEST)
    }

    /// Lays the columns out in `room`, in the order of their numbers.
    #[inline(always)]
    pub fn add_scratch(&mut self, columns: Columns, mut room: &'a mut [f64]) {
        for column in columns.iter() {
            let values = room.split_off_mut(..self.raw.length.next_multiple_of(WIDEST));
            self.write(column, values.expect("there is room for every column"));
        }
    }

    #[inline(always)]
    pub fn column(&self, column: Column) -> &[f64] {
        assert!(self.raw.present.contains(column));
        // SAFETY: the column is valid for its length, and nothing can write to it meanwhile.
        unsafe { std::slice::from_raw_parts(self.raw.columns[column.0], self.raw.length) }
    }

    /// Empty unless the column is there for writing.
    #[inline(always)]
    pub fn column_mut(&mut self, column: Column) -> &mut [f64] {
        if !self.raw.writable.contains(column) {
            return &mut [];
        }
        // SAFETY: the column is valid for its length, and was borrowed mutably.
        unsafe { std::slice::from_raw_parts_mut(self.raw.columns[column.0], self.raw.length) }
    }

    /// Different columns at once: some to write and some to read. Each is empty unless it is there for that.
    #[inline(always)]
    pub fn apart<const WRITTEN: usize, const READ: usize>(
        &mut self,
        written: [Column; WRITTEN],
        read: [Column; READ],
    ) -> ([&mut [f64]; WRITTEN], [&[f64]; READ]) {
        let (raw, set) =
            (self.raw, |columns: &[Column]| columns.iter().fold(0, |set, column| set | 1u32 << column.0));
        assert!(set(&written).count_ones() as usize == WRITTEN && set(&written) & set(&read) == 0);
        let locate = |column: Column, among: Columns| match among.contains(column) {
            true => std::ptr::slice_from_raw_parts_mut(raw.columns[column.0], raw.length),
            false => std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0),
        };
        // SAFETY: each column is valid for its length, and one that is written is lent only once.
        unsafe {
            (
                written.map(|column| &mut *locate(column, raw.writable)),
                read.map(|column| &*locate(column, raw.present)),
            )
        }
    }

    /// The same columns, for a shorter time.
    #[inline(always)]
    pub fn reborrow(&mut self) -> View<'_> {
        View::of(self.raw)
    }

    /// Part of the columns, as columns in their own right.
    #[inline(always)]
    pub fn window(&mut self, start: usize, length: usize) -> View<'_> {
        View::of(self.raw.cut(start, length))
    }

    /// Takes the first `length` values, a whole number of vectors, out of this view.
    pub fn split_off(&mut self, length: usize) -> Self {
        let front = self.raw.cut(0, length);
        self.raw = self.raw.cut(length, self.raw.length - length);
        Self::of(front)
    }

    /// Gives each tile of a lone learner's experts to `job`, and merges the results in a fixed order.
    pub fn reduce_tiles<T: Send>(
        &mut self,
        widest: usize,
        threads: usize,
        job: &(dyn Fn(View, Range<usize>) -> T + Sync),
        merge: fn(T, T) -> T,
    ) -> T {
        let raw = &self.raw;
        let tile = |experts: Range<usize>| job(View::of(raw.tile(experts.clone())), experts);
        threads::reduce(Tiling::new(raw.length, widest), threads, &tile, merge)
    }
}
