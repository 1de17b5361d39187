//! A combiner, for `hedgerow.combiner` to hold.

use std::collections::HashMap;

use hedgerow_core::{Combiner, ForecastLoss, Forecasts, Score, thread_count};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, optional_window, plain};
use crate::calls::{compute, raise};
use crate::engine::Engine;
use crate::shared::Shared;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct CombinerEngine(Shared<Combiner>);

#[pymethods]
impl CombinerEngine {
    #[new]
    fn new(
        py: Python,
        learner: &Engine,
        loss: &str,
        quantile: f64,
        gradient: bool,
        robust: bool,
    ) -> PyResult<Self> {
        let loss = ForecastLoss::named(loss, quantile).map_err(raise)?;
        Ok(Self(Shared::new(Combiner::new(learner.0.read(py)?.state.snapshot(), loss, gradient, robust))))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Ok(Self(Shared::new(self.0.read(py)?.state.snapshot())))
    }

    fn learner(&self, py: Python) -> PyResult<Engine> {
        Ok(Engine(Shared::new(self.0.read(py)?.state.learner.snapshot())))
    }

    fn rounds(&self, py: Python) -> PyResult<u64> {
        Ok(self.0.read(py)?.state.rounds())
    }

    /// The summed loss and the number of rounds scored, since `with` began.
    fn score(&self, py: Python) -> PyResult<(f64, u64)> {
        let score = self.0.read(py)?.state.score;
        Ok((score.total(), score.rounds))
    }

    /// Predicts one round, and learns it if there is an outcome. Returns `None`, and does nothing,
    /// unless the rows are plain float64 vectors.
    #[pyo3(signature = (forecasts, outcome, awake, /))]
    fn step(
        &self,
        py: Python,
        forecasts: &Bound<PyAny>,
        outcome: Option<f64>,
        awake: Option<Bound<PyAny>>,
    ) -> PyResult<Option<f64>> {
        let (Some(forecasts), awake @ (None | Some(Some(_)))) = (plain(forecasts), awake.as_ref().map(plain))
        else {
            return Ok(None);
        };
        let prediction = match outcome {
            Some(outcome) => self.0.write(py)?.state.update(forecasts, outcome, awake.flatten()),
            None => self.0.read(py)?.state.predict(forecasts, awake.flatten()),
        };
        prediction.map(Some).map_err(raise)
    }

    fn weights(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.weights(arrays::output(&mut out)?).map_err(raise)
    }

    fn check_backlog(&self, py: Python) -> PyResult<()> {
        self.0.read(py)?.state.check_backlog().map_err(raise)
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        self.0.begin(py, |combiner| {
            combiner.score = Score::default();
            combiner.snapshot()
        })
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

    /// Inside `with`, plays the first rounds of (forecasts, outcomes, awake) and returns their number.
    /// They are recorded from row `first` on.
    fn play(
        &self,
        block: (Bound<PyAny>, Bound<PyAny>, Option<Bound<PyAny>>),
        delay: u64,
        mut predictions: Bound<PyAny>,
        mut weights: Option<Bound<PyAny>>,
        first: usize,
        threads: Option<usize>,
    ) -> PyResult<usize> {
        let (py, (forecasts, outcomes, awake)) = (predictions.py(), &block);
        let (forecasts, threads) = (arrays::matrix(forecasts, false)?, thread_count(threads).map_err(raise)?);
        let mut data = Forecasts {
            forecasts,
            outcomes: arrays::vector(outcomes)?,
            awake: awake.as_ref().map(|awake| arrays::matrix(awake, false)).transpose()?,
            delay,
            predictions: arrays::window(&mut predictions, first, forecasts.rounds)?,
            weights: optional_window(&mut weights, first.saturating_mul(forecasts.width), forecasts.size())?,
        };
        let combiner = &mut self.0.in_turn(py)?.state;
        compute(py, forecasts.size(), || combiner.run(&mut data, threads))
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = self.0.read(py)?.state.export().map_err(raise)?;
        arrays::dictionary(py, state)
    }

    fn restore(&self, py: Python, state: HashMap<String, Bound<PyAny>>) -> PyResult<()> {
        self.0.write(py)?.state.import(&arrays::fields(&state)?).map_err(raise)
    }
}
