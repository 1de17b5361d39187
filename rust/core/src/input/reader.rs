//! Reads a matrix for one learner, or for several whose losses must be put side by side.

use std::ops::Range;

use super::block::Block;
use super::interval::{Interval, Scan, scan_each};
use super::matrix::{BLOCK, Element, MOST_ROWS, Matrix, Values, overlapping};
use crate::error::Result;
use crate::memory::Buffer;
use crate::simd::{Each, Lanes, WIDEST};
use crate::sweep::Rows;

/// Call [`Reader::forget`] before it is given another matrix.
#[derive(Default)]
pub(crate) struct Reader {
    converted: Buffer,
    /// The rows that `converted` holds of a matrix that all learners share.
    shared: Option<(Range<usize>, Interval<Each>)>,
}

impl Reader {
    #[inline(always)]
    pub fn forget(&mut self) {
        self.shared = None;
    }

    /// How many rows make a block for `lanes` learners.
    #[inline(always)]
    pub fn block_rows(matrix: &Matrix, lanes: usize) -> usize {
        if lanes == 1 { matrix.block_rows() } else { (BLOCK / (matrix.width * lanes)).clamp(1, MOST_ROWS) }
    }

    /// Reads the rows of some `members`, the last of whom fills any spare lanes.
    #[inline(always)]
    pub fn read<'b, X: Lanes>(
        &'b mut self,
        matrix: &Matrix<'b>,
        members: Range<usize>,
        rows: Range<usize>,
        threads: usize,
    ) -> Result<Block<'b>> {
        let theirs = matrix.of_members_from(members.start);
        if const { X::LEN == 1 } {
            return theirs.block(rows, &mut self.converted, threads);
        }
        let (count, length, start) = (rows.len(), matrix.width * X::LEN, rows.start * matrix.row_stride);
        if let (Values::F64(values), 1, WIDEST, false, WIDEST) =
            (theirs.values, matrix.member_stride, matrix.column_stride, matrix.payoffs, members.len())
        {
            let rows = Rows { stride: matrix.row_stride, ..Rows::packed(&values[start..], count, length) };
            return Ok(if matrix.binary {
                Block::binary(rows)
            } else {
                Block::within(rows, scan_each::<X>(rows, 1))
            });
        }
        let out = &mut self.converted.at_least(count * length)?[..count * length];
        let intervals = match &self.shared {
            Some((held, intervals)) if *held == rows => *intervals,
            _ => match theirs.values {
                Values::F64(values) => side_by_side::<X, _>(matrix, &values[start..], members.len(), out),
                Values::F32(values) => side_by_side::<X, _>(matrix, &values[start..], members.len(), out),
                Values::U8(values) => side_by_side::<X, _>(matrix, &values[start..], members.len(), out),
            }
            .each(),
        };
        if matrix.member_stride == 0 {
            self.shared = Some((rows, intervals));
        }
        let mut rows = Rows::packed(out, count, length);
        if let (Values::F64(values), 1..) = (theirs.values, matrix.member_stride) {
            // While these learners play, the next ones' losses are fetched. Their first cache line is here already.
            let next = values.as_ptr().wrapping_add(start + X::LEN * matrix.member_stride + X::LEN - 1);
            rows.fetch_from(next.addr(), matrix.row_stride);
        }
        Ok(Block { rows, intervals, binary: matrix.binary, payoffs: matrix.payoffs })
    }
}

/// Fills `out` with rows in which each vector holds one expert's loss for every learner.
#[inline(always)]
fn side_by_side<X: Lanes, T: Element>(
    matrix: &Matrix,
    values: &[T],
    members: usize,
    out: &mut [f64],
) -> Interval<X> {
    let (Matrix { width, row_stride, member_stride, column_stride, .. }, sign) = (*matrix, matrix.sign());
    let mut scan = Scan::<X>::new();
    let rows = out.chunks_exact_mut(width * X::LEN);
    if column_stride != 1 || width == 1 || members < X::LEN || member_stride == 0 {
        for (row, out) in rows.enumerate() {
            let values = &values[row * row_stride..];
            for (expert, out) in out.chunks_exact_mut(X::LEN).enumerate() {
                let entry = |lane: usize| {
                    values[lane.min(members - 1) * member_stride + expert * column_stride].into()
                };
                let losses = if member_stride == 0 { X::splat(entry(0)) } else { X::from_fn(entry) } * sign;
                losses.store(out);
                scan.add(losses, losses);
            }
        }
        return scan.finish_each();
    }
    // Of one length, so that one bounds check serves them all.
    let extent = (rows.len() - 1) * row_stride + width;
    let mut theirs = [&values[..extent]; WIDEST];
    for (lane, own) in theirs.iter_mut().enumerate() {
        *own = &values[lane * member_stride..][..extent];
    }
    for (row, out) in rows.enumerate() {
        // Two experts at a time: loading pairs does most of the transposing.
        for expert in overlapping(width, 2) {
            let mut pairs = [[0.0; WIDEST]; 2];
            for (lane, own) in theirs.iter().enumerate() {
                let [first, second] = own[row * row_stride + expert..][..2] else { continue };
                pairs[lane % 2][lane / 2 * 2..][..2].copy_from_slice(&[first.into(), second.into()]);
            }
            let (even, odd) = (X::load(&pairs[0]) * sign, X::load(&pairs[1]) * sign);
            let ((first, second), out) = (even.swap_across(odd), &mut out[expert * X::LEN..][..2 * X::LEN]);
            first.store(out);
            second.store(&mut out[X::LEN..]);
            scan.add(first, second);
        }
    }
    scan.finish_each()
}
