//! Generated environments, and simulations against them.

use hedgerow_core::environments::{Cycle, Environment};
use hedgerow_core::simulation::{self, Entrant, Simulation};
use hedgerow_core::{Error, thread_count};
use pyo3::prelude::*;

use crate::arrays::{self, Recipe, vector};
use crate::calls::{raise, report};

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Generator(Environment);

fn cycle(values: &Bound<PyAny>) -> PyResult<Cycle> {
    Cycle::new(vector(values)?).map_err(raise)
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
        let (py, realization) = (out.py(), self.0.realize(rounds, seed, replication).map_err(raise)?);
        let out = arrays::output(&mut out)?;
        py.detach(|| realization.fill(first_round, out, 1));
        Ok(())
    }

    /// The planted path as (first round, expert) pairs. It is empty if there is none.
    fn segments(&self, rounds: u64, seed: u64, replication: u64) -> PyResult<Vec<(u64, usize)>> {
        let realization = self.0.realize(rounds, seed, replication).map_err(raise)?;
        Ok(realization.segments(0..rounds).map(|(rounds, expert)| (rounds.start, expert)).collect())
    }

    #[allow(clippy::too_many_arguments)]
    fn simulate(
        &self,
        learners: Vec<(String, Recipe)>,
        rounds: u64,
        seed: u64,
        replications: (u64, u64),
        mut out: Bound<PyAny>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let entrants = learners
            .iter()
            .map(|(name, recipe)| Ok(Entrant { name, rule: &recipe.rule, settings: recipe.settings(0)? }))
            .collect::<PyResult<Vec<_>>>()?;
        let simulation = Simulation { entrants: &entrants, environment: &self.0, rounds, seed };
        let (py, threads) = (out.py(), thread_count(threads).map_err(raise)?);
        let out = arrays::output(&mut out)?;
        let mut reason = None;
        let mut poll = |rounds| {
            // A daemon thread may outlive the interpreter, and `attach` would then panic.
            reason = Python::try_attach(|py| report(py, progress.as_ref(), rounds)).and_then(Result::err);
            if reason.is_some() { Err(Error::Interrupted) } else { Ok(()) }
        };
        let outcome = py.detach(|| simulation.run(replications.0..replications.1, out, threads, &mut poll));
        outcome.map_err(|error| reason.unwrap_or_else(|| raise(error)))
    }
}

#[pyfunction]
pub fn checkpoints(n_experts: usize, rounds: u64) -> Vec<u64> {
    simulation::checkpoints(n_experts, rounds)
}

#[pyfunction]
pub fn learner_seed(seed: u64, replication: u64) -> u64 {
    simulation::learner_seed(seed, replication)
}
