//! A learner over a whole matrix, with what the caller wants recorded, and pauses for Ctrl-C.

use std::ops::Range;
use std::time::{Duration, Instant};

use crate::error::Result;
use crate::learner::{Learner, Workspace};
use crate::matrix::Matrix;

/// Values in a slice: a few milliseconds on the fastest path, and under a second on the slowest.
const SLICE: usize = 1 << 25;
/// A round costs at least what this many experts do.
const ROUND_COST: usize = 64;
/// How long a call plays before it returns, so that its caller can look for Ctrl-C.
const MOMENT: Duration = Duration::from_millis(50);

/// Cuts rounds that cost `cost` values each into slices, and ends early once a moment has passed.
/// The cuts do not depend on the clock, so neither do the bits of a result.
pub(crate) fn slices_for_a_moment(rounds: usize, cost: usize) -> impl Iterator<Item = Range<usize>> {
    let start = Instant::now();
    pieces(0..rounds, (SLICE / cost.max(ROUND_COST)).max(1))
        .take_while(move |rows| rows.start == 0 || start.elapsed() < MOMENT)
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
    /// Plays the first rows, as many as a moment allows, and returns their number.
    /// After an error the state is unusable, so keep a snapshot.
    pub fn run(&mut self, matrix: &Matrix, history: &mut History, threads: usize) -> Result<usize> {
        self.check_width(matrix.width)?;
        let (mut workspace, mut played) = (Workspace::default(), 0);
        for rows in slices_for_a_moment(matrix.rounds, matrix.width) {
            played = rows.end;
            // No further ahead than this slice: the curve must not thin for rounds that never come.
            self.books.curve.plan(self.books.rounds + rows.len() as u64);
            self.play(matrix, rows, history, threads, &mut workspace)?;
        }
        Ok(played)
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
                regret[row] = self.regret()?;
            }
            rows.start += paid.len();
        }
        Ok(())
    }
}
