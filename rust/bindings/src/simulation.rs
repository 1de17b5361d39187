//! Generated environments, and simulations against them.

use hedgerow_core::simulate::{
    self as core, Curves, Cycle, Entrant, Environment, Losses, Results, Simulation,
};
use hedgerow_core::{Error, thread_count};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays;
use crate::calls::{raise, report};
use crate::convert::Spec;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Generator(Environment);

fn cycle(values: &Bound<PyAny>) -> PyResult<Cycle> {
    Cycle::new(arrays::values(values)?).map_err(raise)
}

#[pymethods]
impl Generator {
    #[staticmethod]
    fn bernoulli(means: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Environment::Bernoulli { means: cycle(means)? }))
    }

    #[staticmethod]
    fn gaussian(means: &Bound<PyAny>, deviations: &Bound<PyAny>) -> PyResult<Self> {
        Ok(Self(Environment::Gaussian { means: cycle(means)?, deviations: cycle(deviations)? }))
    }

    #[staticmethod]
    fn switching(width: usize, switches: u64, gap: f64) -> Self {
        Self(Environment::Switching { width, switches, gap })
    }

    #[staticmethod]
    fn alternating(width: usize) -> Self {
        Self(Environment::Alternating { width })
    }

    #[staticmethod]
    fn adversary(width: usize) -> Self {
        Self(Environment::Adversary { width })
    }

    /// Fills `out` with whole rows from `first_round` on.
    fn fill(
        &self,
        rounds: u64,
        seed: u64,
        replication: u64,
        first_round: u64,
        mut out: Bound<PyAny>,
    ) -> PyResult<()> {
        let (py, realization) = (out.py(), self.0.realize(rounds, seed, &[replication]).map_err(raise)?);
        let out = arrays::output(&mut out)?;
        py.detach(|| realization.fill(first_round, out, 1));
        Ok(())
    }

    /// The planted path as (first round, expert) pairs. It is empty if there is none.
    fn segments(&self, rounds: u64, seed: u64, replication: u64) -> PyResult<Vec<(u64, usize)>> {
        let realization = self.0.realize(rounds, seed, &[replication]).map_err(raise)?;
        let (mut segments, found) = (Vec::new(), || realization.segments(0..rounds));
        segments.try_reserve_exact(found().count()).map_err(|_| raise(Error::OutOfMemory(rounds.into())))?;
        segments.extend(found().map(|(rounds, experts)| (rounds.start, experts[0])));
        Ok(segments)
    }
}

/// What `hedgerow.simulation` has settled for a whole study.
#[derive(FromPyObject)]
pub struct Design {
    rounds: u64,
    seed: u64,
    side_by_side: bool,
    /// The replications in a share.
    share: usize,
    keeps_curves: bool,
    ends_only: bool,
}

/// A generator, or an array and whether it holds payoffs. Its axes are the rounds, perhaps the replications,
/// and the experts.
#[derive(FromPyObject)]
pub enum Source<'py> {
    Generated(Bound<'py, Generator>),
    Given(Bound<'py, PyAny>, bool),
}

/// Plays some replications, and writes their finals and their curves or sums.
#[pyfunction]
#[allow(clippy::too_many_arguments)]
pub fn simulate(
    learners: Vec<(String, Spec)>,
    source: Source,
    design: Design,
    replications: (u64, u64),
    mut finals: Bound<PyAny>,
    mut curves: Bound<PyAny>,
    threads: Option<usize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<()> {
    let (py, threads, replications) =
        (finals.py(), thread_count(threads).map_err(raise)?, replications.0..replications.1);
    let entrants = learners
        .iter()
        .map(|(name, spec)| Ok(Entrant { name, spec: spec.typed()? }))
        .collect::<PyResult<Vec<_>>>()?;
    let losses = match &source {
        Source::Generated(generator) => Losses::Generated(&generator.get().0),
        &Source::Given(ref array, payoffs) => {
            let matrix = arrays::matrix(array, payoffs, replications.clone().count())?;
            if matrix.rounds as u64 != design.rounds {
                return Err(PyValueError::new_err("the array does not hold every round"));
            }
            Losses::Given(matrix)
        }
    };
    let Design { rounds, seed, side_by_side, share, keeps_curves, ends_only } = design;
    let (simulation, curves) = (
        Simulation { entrants: &entrants, losses, rounds, seed, side_by_side, ends_only },
        arrays::output(&mut curves)?,
    );
    let results = Results {
        finals: arrays::output(&mut finals)?,
        curves: if keeps_curves { Curves::Each(curves) } else { Curves::Summed(curves) },
    };
    let mut reason = None;
    let mut poll = |rounds| {
        // A daemon thread may outlive the interpreter, and `attach` would then panic.
        reason = Python::try_attach(|py| report(py, progress.as_ref(), rounds)).and_then(Result::err);
        if reason.is_some() { Err(Error::Interrupted) } else { Ok(()) }
    };
    let outcome = py.detach(|| simulation.run(replications, share, results, threads, &mut poll));
    outcome.map_err(|error| reason.unwrap_or_else(|| raise(error)))
}

#[pyfunction]
pub fn checkpoints(n_experts: usize, rounds: u64) -> Vec<u64> {
    core::checkpoints(n_experts, rounds)
}

#[pyfunction]
pub fn replicates_side_by_side(replications: usize, n_experts: usize) -> bool {
    core::replicates_side_by_side(replications, n_experts)
}

#[pyfunction]
pub fn learner_seed(seed: u64, replication: u64) -> u64 {
    hedgerow_core::member_seed(seed, replication)
}
