//! A caller's matrix, read a block at a time: in place if it is float64 by rows, else through scratch.

use std::ops::Range;

use super::Block;
use super::interval::{Interval, Scan, lookahead};
use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::{Lanes, WIDEST, prefetch, vectorized};
use crate::sweep::Rows;
use crate::threads;

/// Values in a block: 128 kB, which stays in the second-level cache between its scan and its sweeps.
pub(super) const BLOCK: usize = 1 << 14;
/// A wider row would not stay in cache if it were fetched while the row before it is played.
const CACHED_ROW: usize = 3 << 18;
/// How far ahead to prefetch when reading by columns.
const COLUMNS_AHEAD: usize = 16;
/// Rows in a block at most, which bounds the rounding that builds up inside one.
pub(crate) const MOST_ROWS: usize = 1024;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    U8(&'a [u8]),
}

impl Values<'_> {
    /// The address of a value, which need not exist, and its size.
    #[inline(always)]
    pub(super) fn locate(self, index: usize) -> (usize, usize) {
        let (start, size) = match self {
            Self::F64(values) => (values.as_ptr().addr(), size_of::<f64>()),
            Self::F32(values) => (values.as_ptr().addr(), size_of::<f32>()),
            Self::U8(values) => (values.as_ptr().addr(), size_of::<u8>()),
        };
        (start.wrapping_add(index.wrapping_mul(size)), size)
    }
}

/// A type of number that is read in place.
pub(super) trait Element: Copy + Into<f64> {}
impl<T: Copy + Into<f64>> Element for T {}

/// Learner b's entry (t, i) is `values[t * row_stride + b * member_stride + i * column_stride]`.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: Values<'a>,
    pub rounds: usize,
    pub width: usize,
    pub row_stride: usize,
    /// 0 gives every learner the same losses.
    pub member_stride: usize,
    pub column_stride: usize,
    /// The values are payoffs, and are negated as they are read.
    pub payoffs: bool,
    /// Every loss is 0 or 1, which saves the scan and the exponentials.
    pub binary: bool,
}

impl<'a> Matrix<'a> {
    pub fn from_rows(values: &'a [f64], width: usize) -> Self {
        let rounds = values.len() / width;
        Self {
            values: Values::F64(values),
            rounds,
            width,
            row_stride: width,
            member_stride: 0,
            column_stride: 1,
            payoffs: false,
            binary: false,
        }
    }

    /// One row for each learner, or a single one for all.
    #[inline]
    pub fn one_round(rows: &'a [f64], width: usize, payoffs: bool) -> Self {
        let member_stride = if rows.len() == width { 0 } else { width };
        Self { rounds: 1, member_stride, payoffs, ..Self::from_rows(rows, width) }
    }

    /// The matrix of the learners from `member` on.
    #[inline(always)]
    pub(crate) fn of_members_from(&self, member: usize) -> Self {
        let start = member * self.member_stride;
        let values = match self.values {
            Values::F64(values) => Values::F64(&values[start..]),
            Values::F32(values) => Values::F32(&values[start..]),
            Values::U8(values) => Values::U8(&values[start..]),
        };
        Self { values, ..*self }
    }

    /// The number of entries for one learner.
    pub fn size(&self) -> usize {
        self.rounds.saturating_mul(self.width)
    }

    /// How many rows make a block.
    pub(crate) fn block_rows(&self) -> usize {
        // Read by columns, a block should use up each cache line that it fetches, if 8 MB allows.
        let least = if self.column_stride > self.row_stride {
            1 << ((1 << 20) / self.width).clamp(1, 32).ilog2()
        } else {
            1
        };
        (BLOCK / self.width).clamp(least, MOST_ROWS)
    }

    #[inline(always)]
    pub(super) fn sign(&self) -> f64 {
        if self.payoffs { -1.0 } else { 1.0 }
    }

    #[inline(always)]
    pub(crate) fn loss(&self, row: usize, expert: usize) -> f64 {
        let index = row * self.row_stride + expert * self.column_stride;
        self.sign()
            * match self.values {
                Values::F64(values) => values[index],
                Values::F32(values) => values[index].into(),
                Values::U8(values) => values[index].into(),
            }
    }

    /// Reads the first learner's whole rows.
    #[inline]
    pub(crate) fn block<'b>(
        &self,
        rows: Range<usize>,
        scratch: &'b mut Buffer,
        threads: usize,
    ) -> Result<Block<'b>>
    where
        'a: 'b,
    {
        let ahead = if self.width >= CACHED_ROW {
            lookahead::<f64>(self.width, self.width)
        } else if self.member_stride > 0 {
            self.member_stride
        } else {
            rows.len() * self.row_stride
        };
        self.part(rows, 0..self.width, ahead, scratch, threads)
    }

    /// Reads part of some rows. The part to be read next lies `ahead` values further on.
    #[inline]
    pub(crate) fn part<'b>(
        &self,
        rows: Range<usize>,
        experts: Range<usize>,
        ahead: usize,
        scratch: &'b mut Buffer,
        threads: usize,
    ) -> Result<Block<'b>>
    where
        'a: 'b,
    {
        let (count, width) = (rows.len(), experts.len());
        let start = rows.start * self.row_stride + experts.start * self.column_stride;
        if let (Values::F64(values), 1, false) = (self.values, self.column_stride, self.payoffs) {
            let rows =
                Rows { stride: self.row_stride, ahead, ..Rows::packed(&values[start..], count, width) };
            return Ok(if self.binary { Block::binary(rows) } else { Block::scan(rows, threads) });
        }
        let values = scratch.at_least(count * width)?;
        let out = &mut values[..count * width];
        let threads = threads::for_one_pass(threads, width);
        let interval = if threads > 1 && count == 1 {
            self.convert_in_pieces(start, out, threads)
        } else {
            self.convert(start, width, out)
        };
        let mut rows = Rows::packed(values, count, width);
        if self.column_stride == 1 {
            let (next, size) = self.values.locate(start.wrapping_add(ahead));
            rows.fetch_from(next, self.row_stride * size / size_of::<f64>());
        }
        Ok(Block { binary: self.binary, payoffs: self.payoffs, ..Block::within(rows, interval) })
    }

    /// Gives each thread a stretch of one row.
    fn convert_in_pieces(&self, start: usize, out: &mut [f64], threads: usize) -> Interval {
        let length = out.len().div_ceil(threads);
        let mut pieces: Vec<_> = out.chunks_mut(length).map(|piece| (piece, Interval::EMPTY)).collect();
        threads::for_each(&mut pieces, threads, &|index, (piece, interval)| {
            *interval = self.convert(start + index * length * self.column_stride, piece.len(), piece);
        });
        pieces.iter().fold(Interval::EMPTY, |all, (_, interval)| all.merge(*interval))
    }

    fn convert(&self, start: usize, width: usize, out: &mut [f64]) -> Interval {
        fn widened<T: Element>(matrix: &Matrix, values: &[T], width: usize, out: &mut [f64]) -> Interval {
            vectorized!(widen::<Eight, T: Element>(matrix: &Matrix<'_>, values: &[T], width: usize, out: &mut [f64]) -> Interval)
        }
        match self.values {
            Values::F64(values) => widened(self, &values[start..], width, out),
            Values::F32(values) => widened(self, &values[start..], width, out),
            Values::U8(values) => widened(self, &values[start..], width, out),
        }
    }
}

#[inline(always)]
fn widen<V: Lanes, T: Element>(matrix: &Matrix, values: &[T], width: usize, out: &mut [f64]) -> Interval {
    const PAIR: usize = 2 * WIDEST;
    let (sign, mut scan) = (matrix.sign(), Scan::<V>::new());
    let run = if matrix.row_stride == width { out.len() } else { width };
    if matrix.column_stride != 1 || run < PAIR {
        gather::<V, T>(matrix, values, width, out);
        scan.include(out, 0, 0);
        return scan.finish();
    }
    let ahead = lookahead::<T>(width, matrix.row_stride);
    for (row, out) in out.chunks_mut(run).enumerate() {
        let source = &values[row * matrix.row_stride..][..run];
        for start in overlapping(run, PAIR) {
            let (source, out) = (&source[start..][..PAIR], &mut out[start..][..PAIR]);
            for line in (0..PAIR).step_by(64 / size_of::<T>()) {
                prefetch(source.as_ptr().wrapping_add(ahead + line));
            }
            let first = load_widened::<V, T>(source) * sign;
            let second = load_widened::<V, T>(&source[WIDEST..]) * sign;
            first.store(&mut out[..WIDEST]);
            second.store(&mut out[WIDEST..]);
            scan.add(first, second);
        }
    }
    scan.finish()
}

/// Reads any layout. Where columns are contiguous, it transposes them in squares of 8 by 8.
#[inline(always)]
fn gather<V: Lanes, T: Element>(matrix: &Matrix, values: &[T], width: usize, out: &mut [f64]) {
    let (sign, count) = (matrix.sign(), out.len() / width);
    if matrix.row_stride != 1 || count < WIDEST || width < WIDEST {
        // A few columns at a time, so that their cache lines last from row to row.
        for first in (0..width).step_by(COLUMNS_AHEAD) {
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                let source = &values[row * matrix.row_stride + first * matrix.column_stride..];
                for (step, out) in out[first..].iter_mut().take(COLUMNS_AHEAD).enumerate() {
                    prefetch(source.as_ptr().wrapping_add((step + 2 * COLUMNS_AHEAD) * matrix.column_stride));
                    *out = sign * source[step * matrix.column_stride].into();
                }
            }
        }
        return;
    }
    for first in overlapping(width, WIDEST) {
        for row in overlapping(count, WIDEST) {
            let mut square = [V::splat(0.0); WIDEST];
            for (vector, expert) in square.iter_mut().zip(first..) {
                let source = &values[expert * matrix.column_stride + row..];
                prefetch(source.as_ptr().wrapping_add(COLUMNS_AHEAD * matrix.column_stride));
                *vector = load_widened::<V, T>(source) * sign;
            }
            for (vector, row) in transpose(square).into_iter().zip(row..) {
                vector.store(&mut out[row * width + first..][..WIDEST]);
            }
        }
    }
}

/// The starts of pieces of `size` that cover `0..length`. The last overlaps the one before.
#[inline(always)]
pub(super) fn overlapping(length: usize, size: usize) -> impl Iterator<Item = usize> {
    (0..length.div_ceil(size)).map(move |piece| (piece * size).min(length - size))
}

#[inline(always)]
fn load_widened<V: Lanes, T: Element>(values: &[T]) -> V {
    let mut wide = [0.0; WIDEST];
    for (wide, &value) in wide.iter_mut().zip(&values[..WIDEST]) {
        *wide = value.into();
    }
    V::load(&wide)
}

/// Three perfect shuffles transpose a square of eight vectors.
#[inline(always)]
fn transpose<V: Lanes>(mut square: [V; WIDEST]) -> [V; WIDEST] {
    for _ in 0..WIDEST.ilog2() {
        let before = square;
        for pair in 0..WIDEST / 2 {
            (square[2 * pair], square[2 * pair + 1]) = before[pair].interleave(before[pair + WIDEST / 2]);
        }
    }
    square
}
