//! A learner, for `hedgerow._learner` to hold.

use std::collections::HashMap;
use std::sync::Mutex;

use hedgerow_core::{History, Learner, thread_count};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, Floats, Recipe, optional_output, take};
use crate::calls::{LONG_WORK, LongCall, lock, raise};

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Engine(pub Mutex<Learner>);

impl Engine {
    /// Has the learner fill a vector with one value for each expert.
    fn fill(
        &self,
        mut out: Bound<PyAny>,
        fill: fn(&mut Learner, &mut [f64]) -> hedgerow_core::Result<()>,
    ) -> PyResult<()> {
        let mut learner = lock(&self.0)?;
        let out = take(&mut arrays::output(&mut out)?, learner.n_experts())?;
        fill(&mut learner, out).map_err(raise)
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(recipe: Recipe, seed: u64) -> PyResult<Self> {
        Ok(Self(Mutex::new(Learner::new(&recipe.rule, &recipe.settings(seed)?).map_err(raise)?)))
    }

    fn copy(&self) -> PyResult<Self> {
        Ok(Self(Mutex::new(lock(&self.0)?.snapshot())))
    }

    fn rounds(&self) -> PyResult<u64> {
        Ok(lock(&self.0)?.rounds())
    }

    fn total_loss(&self) -> PyResult<f64> {
        Ok(lock(&self.0)?.total_loss())
    }

    fn best_loss(&self) -> PyResult<f64> {
        lock(&self.0)?.best_loss().map_err(raise)
    }

    fn spread(&self) -> PyResult<f64> {
        let seen = lock(&self.0)?.seen();
        Ok((seen.high - seen.low).max(0.0))
    }

    fn gap_sum(&self) -> PyResult<f64> {
        Ok(lock(&self.0)?.scalar("gap_sum").unwrap_or(0.0))
    }

    fn curve<'py>(&self, py: Python<'py>) -> PyResult<(u64, Floats<'py>)> {
        let learner = lock(&self.0)?;
        let (stride, points) = learner.curve();
        Ok((stride, PyArray1::from_slice(py, points.as_flattened())))
    }

    fn weights(&self, out: Bound<PyAny>) -> PyResult<()> {
        self.fill(out, Learner::weights)
    }

    fn expert_losses(&self, out: Bound<PyAny>) -> PyResult<()> {
        self.fill(out, Learner::expert_losses)
    }

    fn act(&self) -> PyResult<usize> {
        lock(&self.0)?.act().map_err(raise)
    }

    /// Plays one round. Returns `None`, and does nothing, unless `row` is a plain float64 vector.
    #[pyo3(signature = (row, payoffs, /))]
    fn update(&self, row: &Bound<PyAny>, payoffs: bool) -> PyResult<Option<f64>> {
        let Some(losses) = arrays::plain(row) else { return Ok(None) };
        let learner = &mut *lock(&self.0)?;
        let mut update = || learner.update(losses, payoffs);
        let paid = if losses.len() >= LONG_WORK { row.py().detach(update) } else { update() };
        paid.map(Some).map_err(raise)
    }

    #[pyo3(signature = (loss, payoff, /))]
    fn observe(&self, loss: f64, payoff: bool) -> PyResult<()> {
        lock(&self.0)?.observe(loss, payoff).map_err(raise)
    }

    /// Plays all the blocks, which hold `rounds` rows, or none of them.
    fn run(
        &self,
        blocks: &Bound<PyAny>,
        rounds: u64,
        payoffs: bool,
        mut history: HashMap<String, Bound<PyAny>>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<()> {
        let (py, threads) = (blocks.py(), thread_count(threads).map_err(raise)?);
        let [mut loss, mut regret, mut actions, mut weights] =
            ["loss", "regret", "actions", "weights"].map(|name| history.remove(name));
        let (mut loss, mut regret) = (optional_output(&mut loss)?, optional_output(&mut regret)?);
        let (mut actions, mut weights) = (optional_output(&mut actions)?, optional_output(&mut weights)?);
        LongCall::new(progress).atomically(py, &mut *lock(&self.0)?, Learner::snapshot, |call, learner| {
            learner.expect(rounds);
            for block in blocks.try_iter()? {
                let block = block?;
                let matrix = arrays::matrix(&block, payoffs)?;
                let size = matrix.rounds.saturating_mul(matrix.width);
                let mut history = History {
                    loss: loss.as_mut().map(|rest| take(rest, matrix.rounds)).transpose()?,
                    regret: regret.as_mut().map(|rest| take(rest, matrix.rounds)).transpose()?,
                    actions: actions.as_mut().map(|rest| take(rest, matrix.rounds)).transpose()?,
                    weights: weights.as_mut().map(|rest| take(rest, size)).transpose()?,
                };
                call.run(py, size, |poll| learner.run(&matrix, &mut history, threads, poll))?;
            }
            Ok(())
        })
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = lock(&self.0)?.export().map_err(raise)?;
        arrays::dictionary(py, state)
    }

    fn restore(&self, state: HashMap<String, Bound<PyAny>>) -> PyResult<()> {
        lock(&self.0)?.import(&arrays::fields(&state)?).map_err(raise)
    }
}
