//! A lone combiner's predictions for many rows, from the weights that it has now.

use std::ops::Range;

use super::driver::Record;
use super::store::Combiners;
use crate::error::{Error, Result};
use crate::feedback::forecast::FixedMix;
use crate::input::{MOST_ROWS, Matrix, Values};
use crate::memory::{self, Buffer};
use crate::moments::{pieces, slices_for_a_moment};
use crate::sweep::Rows;
use crate::threads;

/// The fewest forecasts that repay waking another core.
const LEAST_SHARE: usize = 1 << 16;

static NO_OUTCOMES: [f64; MOST_ROWS] = [f64::NAN; MOST_ROWS];

/// These rounds of each expert, if they can be read in place.
fn columns_of<'a>(matrix: &Matrix<'a>, rows: &Range<usize>) -> Option<Rows<'a>> {
    let (Values::F64(values), 1) = (matrix.values, matrix.row_stride) else { return None };
    Some(Rows {
        stride: matrix.column_stride,
        ..Rows::packed(&values[rows.start..], matrix.width, rows.len())
    })
}

/// Predicts the rounds in which every forecast is there and usable, and returns the blocks of the others.
fn predict_usable(
    fixed: &FixedMix,
    forecasts: &Matrix,
    span: Range<usize>,
    out: &mut [f64],
) -> Result<Vec<Range<usize>>> {
    let (mut scratch, mut left) = (Buffer::default(), Vec::new());
    let place = |rows: &Range<usize>| rows.start - span.start..rows.end - span.start;
    for rows in pieces(span.clone(), MOST_ROWS) {
        if columns_of(forecasts, &rows)
            .is_some_and(|columns| fixed.predict_columns(columns, &mut out[place(&rows)]))
        {
            continue;
        }
        for rows in pieces(rows, forecasts.block_rows()) {
            if !fixed.predict(&forecasts.block(rows.clone(), &mut scratch, 1)?, &mut out[place(&rows)]) {
                left.push(rows);
            }
        }
    }
    Ok(left)
}

/// The same, with a share of the rounds for each thread.
fn predict_usable_on_threads(
    fixed: &FixedMix,
    forecasts: &Matrix,
    span: Range<usize>,
    out: &mut [f64],
) -> Result<Vec<Range<usize>>> {
    let threads = threads::thread_count(None)?.min(span.len() * forecasts.width / LEAST_SHARE).max(1);
    // Cut where one thread would cut too, so that their number changes no bit.
    let share = span.len().div_ceil(threads).next_multiple_of(MOST_ROWS);
    let spans = pieces(span, share).zip(out.chunks_mut(share));
    let mut shares = Vec::from_iter(spans.map(|(span, out)| (span, out, Ok(Vec::new()))));
    threads::for_each(&mut shares, threads, &|_, (span, out, left)| {
        *left = predict_usable(fixed, forecasts, span.clone(), out);
    });
    let left: Vec<_> = shares.into_iter().map(|(_, _, left)| left).collect::<Result<_>>()?;
    Ok(left.concat())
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
        let width = self.learners.n_experts();
        if [forecasts].iter().chain(&awake).any(|given| (given.rounds, given.width) != (out.len(), width)) {
            return Err(Error::Invalid(format!("expected {} rows of {width} values", out.len())));
        }
        let mut weights = memory::zeros(width)?;
        self.weights(&mut weights)?;
        let (fixed, mut done) = (FixedMix::new(&weights, self.method.loss), 0);
        for slice in slices_for_a_moment(forecasts.rounds, 1, width) {
            done = slice.end;
            let left = match awake {
                None => predict_usable_on_threads(&fixed, &forecasts, slice.clone(), &mut out[slice])?,
                Some(_) => pieces(slice, forecasts.block_rows()).collect(),
            };
            self.look_at((&forecasts, awake.as_ref()), left, earlier, out)?;
        }
        Ok(done)
    }

    /// Predicts blocks that may have sleepers or bad values, by the rule's own rounds.
    fn look_at(
        &mut self,
        (forecasts, awake): (&Matrix, Option<&Matrix>),
        blocks: Vec<Range<usize>>,
        earlier: usize,
        out: &mut [f64],
    ) -> Result<()> {
        let threads = threads::for_one_round(forecasts.width)?;
        let (mut scratch, mut awake_scratch) = (Buffer::default(), Buffer::default());
        for rows in blocks {
            let block = forecasts.block(rows.clone(), &mut scratch, threads)?;
            let awake =
                awake.map(|awake| awake.block(rows.clone(), &mut awake_scratch, threads)).transpose()?;
            self.visit(threads, |desk| {
                let mut rounds = desk.rounds::<f64>(&block, awake.as_ref(), &NO_OUTCOMES[..rows.len()]);
                rounds.first[0] += (earlier + rows.start) as f64;
                desk.look::<f64>(rounds, Record { predictions: &mut out[rows.clone()], weights: None })
            })?;
        }
        Ok(())
    }
}
