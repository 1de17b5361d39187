//! A caller's matrix, read a block at a time: in place if it is float64 by rows, else through scratch.

use std::ops::Range;

use crate::error::Result;
use crate::extent::{Extent, Scan};
use crate::memory::Buffer;
use crate::pool;
use crate::simd::team::SWEEP_TILE;
use crate::simd::{Lanes, Rows, prefetch, vectorized};

/// Values in a block: 128 kB, which stays in the second-level cache between its scan and its sweeps.
const BLOCK: usize = 1 << 14;
/// Rows in a block at most, which bounds the rounding that builds up inside one.
pub(crate) const MOST_ROWS: usize = 1024;
/// Values converted before they are scanned, while they are still in the first-level cache.
const CONVERTED: usize = 256;

#[derive(Clone, Copy)]
pub enum Values<'a> {
    F64(&'a [f64]),
    F32(&'a [f32]),
    U8(&'a [u8]),
}

/// Entry (t, i) is `values[t * row_stride + i * column_stride]`.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub values: Values<'a>,
    pub rounds: usize,
    pub width: usize,
    pub row_stride: usize,
    pub column_stride: usize,
    /// The values are payoffs, and are negated as they are read.
    pub payoffs: bool,
}

/// Some rows of losses as float64, with their extent.
#[derive(Clone, Copy)]
pub(crate) struct Block<'a> {
    pub rows: Rows<'a>,
    pub extent: Extent,
}

impl<'a> Block<'a> {
    #[inline]
    pub fn scan(rows: Rows<'a>, threads: usize) -> Self {
        Self { rows, extent: Extent::of_rows(rows, threads) }
    }
}

impl<'a> Matrix<'a> {
    pub fn from_rows(values: &'a [f64], width: usize) -> Self {
        let rounds = values.len() / width;
        Self {
            values: Values::F64(values),
            rounds,
            width,
            row_stride: width,
            column_stride: 1,
            payoffs: false,
        }
    }

    /// How many rows of `width` experts make a block.
    pub(crate) fn block_rows(&self, width: usize) -> usize {
        // Read by columns, a block should use up each cache line that it fetches, if 4 MB allows.
        let least = if self.column_stride > self.row_stride { ((1 << 19) / width).clamp(1, 32) } else { 1 };
        (BLOCK / width).clamp(least, MOST_ROWS)
    }

    #[inline(always)]
    fn sign(&self) -> f64 {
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

    /// Reads whole rows.
    pub(crate) fn block<'b>(
        &'b self,
        rows: Range<usize>,
        scratch: &'b mut Buffer,
        threads: usize,
    ) -> Result<Block<'b>> {
        let ahead = rows.len() * self.row_stride;
        self.part(rows, 0..self.width, ahead, scratch, threads)
    }

    /// Reads part of some rows. The part to be read next lies `ahead` values further on.
    pub(crate) fn part<'b>(
        &'b self,
        rows: Range<usize>,
        experts: Range<usize>,
        ahead: usize,
        scratch: &'b mut Buffer,
        threads: usize,
    ) -> Result<Block<'b>> {
        let (count, width) = (rows.len(), experts.len());
        let start = rows.start * self.row_stride + experts.start * self.column_stride;
        if let (Values::F64(values), 1, false) = (self.values, self.column_stride, self.payoffs) {
            let rows = Rows { values: &values[start..], count, width, stride: self.row_stride, ahead };
            return Ok(Block::scan(rows, threads));
        }
        let values = scratch.at_least(count * width)?;
        let out = &mut values[..count * width];
        let extent = if threads > 1 && width > SWEEP_TILE {
            self.convert_in_pieces(start, width, out, threads)
        } else {
            self.convert(start, width, ahead, out)
        };
        Ok(Block { rows: Rows { values, count, width, stride: width, ahead: 0 }, extent })
    }

    /// Gives each thread some of the rows, or a stretch of the only one.
    fn convert_in_pieces(&self, start: usize, width: usize, out: &mut [f64], threads: usize) -> Extent {
        let count = out.len() / width;
        let length = if count == 1 { width.div_ceil(threads) } else { count.div_ceil(threads) * width };
        let mut pieces: Vec<_> = out.chunks_mut(length).map(|piece| (piece, Extent::EMPTY)).collect();
        pool::for_each(&mut pieces, threads, &|index, (piece, extent)| {
            let (row, expert) = (index * length / width, index * length % width);
            let start = start + row * self.row_stride + expert * self.column_stride;
            *extent = self.convert(start, width.min(piece.len()), count * self.row_stride, piece);
        });
        pieces.iter().fold(Extent::EMPTY, |all, (_, extent)| all.merge(*extent))
    }

    fn convert(&self, start: usize, width: usize, ahead: usize, out: &mut [f64]) -> Extent {
        match self.values {
            Values::F64(values) => vectorized!(|V| self.widen::<V, _>(&values[start..], width, ahead, out)),
            Values::F32(values) => vectorized!(|V| self.widen::<V, _>(&values[start..], width, ahead, out)),
            Values::U8(values) => vectorized!(|V| self.widen::<V, _>(&values[start..], width, ahead, out)),
        }
    }

    #[inline(always)]
    fn widen<V: Lanes, T: Copy + Into<f64>>(
        &self,
        values: &[T],
        width: usize,
        ahead: usize,
        out: &mut [f64],
    ) -> Extent {
        let (sign, mut scan) = (self.sign(), Scan::<V>::new());
        if self.column_stride != 1 {
            self.gather(values, width, out);
            scan.include(out);
            return scan.finish();
        }
        let run = if self.row_stride == width { out.len() } else { width };
        for (row, out) in out.chunks_mut(run).enumerate() {
            let source = &values[row * self.row_stride..][..run];
            for (out, source) in out.chunks_mut(CONVERTED).zip(source.chunks(CONVERTED)) {
                for line in (0..source.len()).step_by(64 / size_of::<T>()) {
                    prefetch(source.as_ptr().wrapping_add(ahead.wrapping_add(line)));
                }
                for (out, &value) in out.iter_mut().zip(source) {
                    *out = sign * value.into();
                }
                scan.include(out);
            }
        }
        scan.finish()
    }

    /// Reads eight columns at a time, so that each cache line on either side is used whole.
    #[inline(always)]
    fn gather<T: Copy + Into<f64>>(&self, values: &[T], width: usize, out: &mut [f64]) {
        const GROUP: usize = 8;
        let (sign, count) = (self.sign(), out.len() / width);
        let length = (count - 1) * self.row_stride + 1;
        let column = |expert: usize| &values[expert * self.column_stride..][..length];
        for first in (0..width - width % GROUP).step_by(GROUP) {
            for line in (0..length).step_by((64 / size_of::<T>()).max(self.row_stride)) {
                for next in first + 2 * GROUP..first + 3 * GROUP {
                    prefetch(values.as_ptr().wrapping_add(next * self.column_stride + line));
                }
            }
            let columns: [&[T]; GROUP] = std::array::from_fn(|lane| column(first + lane));
            for row in 0..count {
                for (out, column) in out[row * width + first..][..GROUP].iter_mut().zip(columns) {
                    *out = sign * column[row * self.row_stride].into();
                }
            }
        }
        for expert in width - width % GROUP..width {
            for row in 0..count {
                out[row * width + expert] = sign * column(expert)[row * self.row_stride].into();
            }
        }
    }
}
