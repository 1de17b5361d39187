//! Some rounds of one replication, or of one in each lane, made ready once for all the learners.

use std::ops::Range;

use super::environments::Realization;
use super::plan::TAME;
use crate::error::Result;
use crate::input::{Matrix, Reader, Values};
use crate::memory::Buffer;
use crate::simd::{Lanes, for_lanes};
use crate::sweep::Rows;

#[derive(Default)]
pub(super) struct Chunk {
    width: usize,
    lanes: usize,
    rounds: usize,
    losses: Buffer,
    /// Whether every loss is 0 or 1.
    binary: bool,
    /// Whether a given loss is beyond [`TAME`], or is no number.
    pub wild: bool,
    /// The losses are this less the payoffs. Payoffs of 0 or 1 thus get the pace of such losses.
    pub lift: f64,
    /// The payoffs as they were given, if [`Chunk::read`] was asked to keep them or they are wild.
    payoffs: Buffer,
    has_payoffs: bool,
    reader: Reader,
}

impl Chunk {
    pub fn new(width: usize, lanes: usize, most_rounds: usize) -> Result<Self> {
        // One row more, so that the last row's vectors can be read whole.
        Ok(Self { width, lanes, losses: Buffer::new((most_rounds + 1) * width * lanes)?, ..Self::default() })
    }

    pub fn generate(&mut self, realization: &Realization, rounds: Range<u64>, threads: usize) {
        (self.rounds, self.binary) = ((rounds.end - rounds.start) as usize, realization.is_binary());
        realization.fill(rounds.start, &mut self.losses[..self.rounds * self.width * self.lanes], threads);
    }

    pub fn read(
        &mut self,
        matrix: &Matrix,
        members: Range<usize>,
        rounds: Range<u64>,
        keeps_payoffs: bool,
    ) -> Result<()> {
        let (chunk, rows) = (self, rounds.start as usize..rounds.end as usize);
        for_lanes!(chunk.lanes, read(chunk: &mut Chunk, matrix: &Matrix<'_>, members: Range<usize>, rows: Range<usize>, keeps_payoffs: bool) -> Result<()>)
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::packed(&self.losses, self.rounds, self.width * self.lanes)
    }

    pub fn losses(&self) -> Matrix<'_> {
        Matrix { binary: self.binary, ..self.matrix(&self.losses) }
    }

    pub fn payoffs(&self) -> Option<Matrix<'_>> {
        self.has_payoffs.then(|| Matrix { payoffs: true, ..self.matrix(&self.payoffs) })
    }

    fn matrix<'a>(&self, values: &'a [f64]) -> Matrix<'a> {
        Matrix {
            rounds: self.rounds,
            row_stride: self.width * self.lanes,
            member_stride: usize::from(self.lanes > 1),
            column_stride: self.lanes,
            ..Matrix::from_rows(values, self.width)
        }
    }
}

#[inline(always)]
fn read<X: Lanes>(
    chunk: &mut Chunk,
    matrix: &Matrix,
    members: Range<usize>,
    rows: Range<usize>,
    keeps_payoffs: bool,
) -> Result<()> {
    let block = chunk.reader.read::<X>(matrix, members, rows, 1)?;
    let (rows, interval, lift) = (block.rows, block.interval::<X>(), f64::from(matrix.payoffs));
    let rows_in_order = || (0..rows.count).map(|row| &rows.row(row)[..rows.length]);
    chunk.rounds = rows.count;
    chunk.wild = !X::all(interval.magnitude().at_most(X::splat(TAME)));
    chunk.binary = X::all(!interval.low.below(-lift) & !interval.high.above(1.0 - lift))
        && (matches!(matrix.values, Values::U8(_)) || rows_in_order().all(|row| is_whole(row, lift)));
    chunk.lift = if chunk.binary { lift } else { 0.0 };
    for (out, row) in chunk.losses.chunks_exact_mut(rows.length).zip(rows_in_order()) {
        out.iter_mut().zip(row).for_each(|(out, loss)| *out = loss + chunk.lift);
    }
    chunk.has_payoffs = matrix.payoffs && (keeps_payoffs || chunk.wild);
    if chunk.has_payoffs {
        let payoffs = chunk.payoffs.at_least((rows.count + 1) * rows.length)?;
        for (out, row) in payoffs.chunks_exact_mut(rows.length).zip(rows_in_order()) {
            out.iter_mut().zip(row).for_each(|(out, loss)| *out = -loss);
        }
    }
    Ok(())
}

/// Whether each loss is 0 or 1 once it is lifted.
#[inline(always)]
fn is_whole(losses: &[f64], lift: f64) -> bool {
    losses.iter().fold(true, |all, &loss| all & ((loss == -lift) | (loss == 1.0 - lift)))
}
