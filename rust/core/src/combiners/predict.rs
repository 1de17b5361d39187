//! A lone combiner's predictions for many rows, from the weights that it has now.

use std::ops::Range;

use super::driver::Record;
use super::store::Combiners;
use crate::error::{Error, Result};
use crate::feedback::forecast::FixedMix;
use crate::input::{MOST_ROWS, Matrix, Reader, Values};
use crate::memory;
use crate::moments::{pieces, slices_for_a_moment};
use crate::sweep::Rows;
use crate::threads::for_one_round;

static NO_OUTCOMES: [f64; MOST_ROWS] = [f64::NAN; MOST_ROWS];

/// These rounds of each expert, if they can be read in place.
fn columns_of<'a>(matrix: &Matrix<'a>, rows: &Range<usize>) -> Option<Rows<'a>> {
    let (Values::F64(values), 1) = (matrix.values, matrix.row_stride) else { return None };
    Some(Rows {
        stride: matrix.column_stride,
        ..Rows::packed(&values[rows.start..], matrix.width, rows.len())
    })
}

impl Combiners {
    /// Predicts the first rows, as many as a moment allows, and returns their number. Errors count
    /// the rows as rounds to come, after `earlier` others.
    pub fn predict_rows(
        &mut self,
        (forecasts, awake): (Matrix, Option<Matrix>),
        earlier: usize,
        out: &mut [f64],
    ) -> Result<usize> {
        let (width, loss) = (self.learners.n_experts(), self.method.loss);
        if [forecasts].iter().chain(&awake).any(|given| (given.rounds, given.width) != (out.len(), width)) {
            return Err(Error::Invalid(format!("expected {} rows of {width} values", out.len())));
        }
        let mut weights = memory::zeros(width)?;
        self.weights(&mut weights)?;
        let (fixed, threads) = (FixedMix::new(&weights, loss), for_one_round(width)?);
        let (mut reader, mut awake_reader, mut done) = (Reader::default(), Reader::default(), 0);
        let mut predict = |rows: Range<usize>, out: &mut [f64]| {
            let block = reader.read::<f64>(&forecasts, 0..1, rows.clone(), threads)?;
            let awake = awake
                .map(|awake| awake_reader.read::<f64>(&awake, 0..1, rows.clone(), threads))
                .transpose()?;
            self.visit(threads, |desk| {
                let predictions = &mut out[rows.clone()];
                let mut rounds = desk.rounds::<f64>(&block, awake.as_ref(), &NO_OUTCOMES[..rows.len()]);
                if rounds.are_all_usable(loss) {
                    fixed.predict(block.rows, predictions);
                    return Ok(());
                }
                rounds.first[0] += (earlier + rows.start) as f64;
                desk.look::<f64>(rounds, Record { predictions, weights: None })
            })
        };
        for slice in slices_for_a_moment(forecasts.rounds, 1, width) {
            done = slice.end;
            for rows in pieces(slice, MOST_ROWS) {
                let columns = columns_of(&forecasts, &rows).filter(|_| awake.is_none());
                if !columns.is_some_and(|columns| fixed.predict_columns(columns, &mut out[rows.clone()])) {
                    pieces(rows, Reader::block_rows(&forecasts, 1))
                        .try_for_each(|rows| predict(rows, out))?;
                }
            }
        }
        Ok(done)
    }
}
