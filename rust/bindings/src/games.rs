//! Two learners in a matrix game.

use hedgerow_core::games::{self as core, Game, Play, Results};
use hedgerow_core::thread_count;
use pyo3::prelude::*;

use crate::arrays;
use crate::calls::{raise, report};
use crate::convert::Spec;

/// What `hedgerow.games` has settled for a whole match.
#[derive(FromPyObject)]
pub struct Design {
    rounds: u64,
    seed: u64,
    /// The replications that play at once.
    share: usize,
    sampled: bool,
    alternate: bool,
    linear: bool,
    joint: bool,
    checkpoints: Vec<u64>,
}

/// A learner, a matrix, its sign, and the payoff that is no loss.
#[derive(FromPyObject)]
pub struct Seat<'py>(Spec<'py>, Bound<'py, PyAny>, f64, f64);

impl Seat<'_> {
    fn typed(&self) -> PyResult<core::Seat<'_>> {
        let &Self(ref spec, ref payoffs, sign, top) = self;
        Ok(core::Seat { spec: spec.typed()?, payoffs: arrays::values(payoffs)?, sign, top })
    }
}

/// Plays the replications from `first` on that `finals` has rows for.
#[pyfunction]
pub fn play(
    seats: [Seat; 2],
    design: Design,
    first: u64,
    mut finals: Bound<PyAny>,
    mut curves: Bound<PyAny>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<()> {
    let (py, threads) = (finals.py(), thread_count(threads).map_err(raise)?);
    let Design { rounds, seed, share: lanes, sampled, alternate, linear, joint, ref checkpoints } = design;
    let design = core::Design { rounds, seed, lanes, sampled, alternate, linear, joint, checkpoints };
    let seats = [seats[0].typed()?, seats[1].typed()?];
    let results = Results { finals: arrays::output(&mut finals)?, curves: arrays::output(&mut curves)? };
    let game = py.detach(|| Game::new(&seats, design, threads)).map_err(raise)?;
    let mut play = Play::new(&game, first, results, threads).map_err(raise)?;
    while let rounds @ 1.. = py.detach(|| play.for_a_moment()).map_err(raise)? {
        report(py, progress.as_ref(), rounds)?;
    }
    Ok(())
}

#[pyfunction]
pub fn game_lanes(replications: usize, most_actions: usize, has_bandit: bool) -> usize {
    core::lanes_for(replications, most_actions, has_bandit)
}
