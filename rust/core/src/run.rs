//! A learner over a whole matrix, with what the caller wants recorded, and pauses for Ctrl-C.

use std::ops::Range;

use crate::error::Result;
use crate::learner::{Learner, Workspace};
use crate::matrix::Matrix;

/// Values between two polls: a few milliseconds on the fastest path, and under a second on the slowest.
const SLICE: usize = 1 << 25;
/// A round costs at least what this many experts do.
const ROUND_COST: usize = 64;

/// Hears how many more rounds are done. An error from it ends the call.
pub type Poll<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

/// How many rounds go between polls, at `cost` values each.
pub(crate) fn slice_rows(cost: usize) -> usize {
    (SLICE / cost.max(ROUND_COST)).max(1)
}

pub(crate) fn pieces(rows: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = rows.end;
    rows.step_by(length).map(move |start| start..end.min(start + length))
}

/// Where to record each row of a matrix. Each array must have room for all of them.
#[derive(Default)]
pub struct History<'a> {
    pub loss: Option<&'a mut [f64]>,
    pub regret: Option<&'a mut [f64]>,
    pub actions: Option<&'a mut [i64]>,
    pub weights: Option<&'a mut [f64]>,
}

impl Learner {
    /// Says that `rounds` more are coming, which saves work on the curve.
    pub fn expect(&mut self, rounds: u64) {
        self.books.curve.plan(self.books.rounds.saturating_add(rounds));
    }

    /// Plays every row. After an error the state is unusable, so keep a snapshot.
    pub fn run(&mut self, matrix: &Matrix, history: &mut History, threads: usize, poll: Poll) -> Result<()> {
        self.check_width(matrix.width)?;
        self.expect(matrix.rounds as u64);
        let mut workspace = Workspace::default();
        for rows in pieces(0..matrix.rounds, slice_rows(matrix.width)) {
            self.play(matrix, rows.clone(), history, threads, &mut workspace)?;
            poll(rows.len() as u64)?;
        }
        Ok(())
    }

    pub(crate) fn play(
        &mut self,
        matrix: &Matrix,
        mut rows: Range<usize>,
        history: &mut History,
        threads: usize,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let one_by_one = history.regret.is_some() || history.actions.is_some() || history.weights.is_some();
        while !rows.is_empty() {
            let row = rows.start;
            if let Some(weights) = &mut history.weights {
                self.weights(&mut weights[row * matrix.width..][..matrix.width])?;
            }
            if let Some(actions) = &mut history.actions {
                actions[row] = self.act()? as i64;
            }
            let paid =
                self.advance(matrix, row..if one_by_one { row + 1 } else { rows.end }, threads, workspace)?;
            if let Some(loss) = &mut history.loss {
                loss[row..][..paid.len()].copy_from_slice(paid);
            }
            if let Some(regret) = &mut history.regret {
                regret[row] = self.total_loss() - self.best_loss()?;
            }
            rows.start += paid.len();
        }
        Ok(())
    }
}
