//! A learner, for `hedgerow._learner` to hold.

use std::collections::HashMap;

use hedgerow_core::{History, Learner, thread_count};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, Floats, Recipe, optional_window};
use crate::calls::{compute, raise};
use crate::shared::Shared;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Engine(pub Shared<Learner>);

impl Engine {
    /// Has the learner fill a vector with one value for each expert.
    fn fill(
        &self,
        mut out: Bound<PyAny>,
        fill: fn(&mut Learner, &mut [f64]) -> hedgerow_core::Result<()>,
    ) -> PyResult<()> {
        let learner = &mut self.0.read(out.py())?.state;
        let out = arrays::window(&mut out, 0, learner.n_experts())?;
        fill(learner, out).map_err(raise)
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(recipe: Recipe, seed: u64) -> PyResult<Self> {
        Ok(Self(Shared::new(Learner::new(&recipe.rule, &recipe.settings(seed)?).map_err(raise)?)))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Ok(Self(Shared::new(self.0.read(py)?.state.snapshot())))
    }

    fn rounds(&self, py: Python) -> PyResult<u64> {
        Ok(self.0.read(py)?.state.rounds())
    }

    fn total_loss(&self, py: Python) -> PyResult<f64> {
        Ok(self.0.read(py)?.state.total_loss())
    }

    fn regret(&self, py: Python) -> PyResult<f64> {
        self.0.read(py)?.state.regret().map_err(raise)
    }

    fn offset(&self, py: Python) -> PyResult<f64> {
        Ok(self.0.read(py)?.state.offset())
    }

    fn spread(&self, py: Python) -> PyResult<f64> {
        let seen = self.0.read(py)?.state.seen();
        Ok((seen.high - seen.low).max(0.0))
    }

    fn gap_sum(&self, py: Python) -> PyResult<f64> {
        Ok(self.0.read(py)?.state.scalar("gap_sum").unwrap_or(0.0))
    }

    fn curve<'py>(&self, py: Python<'py>) -> PyResult<(u64, Floats<'py>)> {
        let learner = &self.0.read(py)?.state;
        let (stride, points) = learner.curve();
        Ok((stride, PyArray1::from_slice(py, points.as_flattened())))
    }

    fn weights(&self, out: Bound<PyAny>) -> PyResult<()> {
        self.fill(out, Learner::weights)
    }

    fn expert_losses(&self, out: Bound<PyAny>) -> PyResult<()> {
        self.fill(out, Learner::expert_losses)
    }

    fn act(&self, py: Python) -> PyResult<usize> {
        self.0.read(py)?.state.act().map_err(raise)
    }

    /// Plays one round. Returns `None`, and does nothing, unless `row` is a plain float64 vector.
    #[pyo3(signature = (row, payoffs, /))]
    fn update(&self, row: &Bound<PyAny>, payoffs: bool) -> PyResult<Option<f64>> {
        let Some(losses) = arrays::plain(row) else { return Ok(None) };
        let learner = &mut self.0.write(row.py())?.state;
        compute(row.py(), losses.len(), || learner.update(losses, payoffs)).map(Some)
    }

    #[pyo3(signature = (loss, payoff, /))]
    fn observe(&self, py: Python, loss: f64, payoff: bool) -> PyResult<()> {
        self.0.write(py)?.state.observe(loss, payoff).map_err(raise)
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        self.0.begin(py, Learner::snapshot)
    }

    #[pyo3(signature = (_kind, raised, _traceback, /))]
    fn __exit__(
        &self,
        _kind: &Bound<PyAny>,
        raised: &Bound<PyAny>,
        _traceback: &Bound<PyAny>,
    ) -> PyResult<()> {
        self.0.end(raised)
    }

    /// Inside `with`, plays the block's first rows and returns their number. They are recorded from
    /// row `first` of the history on.
    fn play(
        &self,
        block: &Bound<PyAny>,
        payoffs: bool,
        mut history: HashMap<String, Bound<PyAny>>,
        first: usize,
        threads: Option<usize>,
    ) -> PyResult<usize> {
        let (matrix, threads) = (arrays::matrix(block, payoffs)?, thread_count(threads).map_err(raise)?);
        let [mut loss, mut regret, mut actions, mut weights] =
            ["loss", "regret", "actions", "weights"].map(|name| history.remove(name));
        let mut history = History {
            loss: optional_window(&mut loss, first, matrix.rounds)?,
            regret: optional_window(&mut regret, first, matrix.rounds)?,
            actions: optional_window(&mut actions, first, matrix.rounds)?,
            weights: optional_window(&mut weights, first.saturating_mul(matrix.width), matrix.size())?,
        };
        let learner = &mut self.0.in_turn(block.py())?.state;
        compute(block.py(), matrix.size(), || learner.run(&matrix, &mut history, threads))
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = self.0.read(py)?.state.export().map_err(raise)?;
        arrays::dictionary(py, state)
    }

    fn restore(&self, py: Python, state: HashMap<String, Bound<PyAny>>) -> PyResult<()> {
        self.0.write(py)?.state.import(&arrays::fields(&state)?).map_err(raise)
    }
}
