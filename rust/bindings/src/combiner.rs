//! A combiner, for `hedgerow.combiner` to hold.

use std::collections::HashMap;
use std::sync::Mutex;

use hedgerow_core::{Combiner, ForecastLoss, Forecasts, Score, thread_count};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, one_row, optional_output, take};
use crate::calls::{LongCall, lock, raise};
use crate::engine::Engine;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct CombinerEngine(Mutex<Combiner>);

#[pymethods]
impl CombinerEngine {
    #[new]
    fn new(learner: &Engine, loss: &str, quantile: f64, gradient: bool) -> PyResult<Self> {
        let loss = ForecastLoss::named(loss, quantile).map_err(raise)?;
        Ok(Self(Mutex::new(Combiner::new(lock(&learner.0)?.snapshot(), loss, gradient))))
    }

    fn learner(&self) -> PyResult<Engine> {
        Ok(Engine(Mutex::new(lock(&self.0)?.learner.snapshot())))
    }

    fn rounds(&self) -> PyResult<u64> {
        Ok(lock(&self.0)?.rounds())
    }

    /// Predicts one round, and learns it if there is an outcome. Returns `None`, and does nothing,
    /// unless the rows are plain float64 vectors.
    #[pyo3(signature = (forecasts, outcome, awake, /))]
    fn step(
        &self,
        forecasts: &Bound<PyAny>,
        outcome: Option<f64>,
        awake: Option<Bound<PyAny>>,
    ) -> PyResult<Option<f64>> {
        let (Some(forecasts), awake @ (None | Some(Some(_)))) =
            (one_row(forecasts), awake.as_ref().map(one_row))
        else {
            return Ok(None);
        };
        lock(&self.0)?.step(forecasts, outcome, awake.flatten()).map(Some).map_err(raise)
    }

    /// Plays all the (forecasts, outcomes, awake) blocks or none. Returns the loss, and the rounds scored.
    fn run(
        &self,
        blocks: &Bound<PyAny>,
        delay: u64,
        mut predictions: Bound<PyAny>,
        mut weights: Option<Bound<PyAny>>,
        threads: Option<usize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(f64, u64)> {
        let (py, threads, mut score) = (blocks.py(), thread_count(threads).map_err(raise)?, Score::default());
        let (mut predictions, mut weights) =
            (arrays::output(&mut predictions)?, optional_output(&mut weights)?);
        LongCall::new(progress).atomically(
            py,
            &mut *lock(&self.0)?,
            Combiner::snapshot,
            |call, combiner| {
                for block in blocks.try_iter()? {
                    let (forecasts, outcomes, awake): (Bound<PyAny>, Bound<PyAny>, Option<Bound<PyAny>>) =
                        block?.extract()?;
                    let forecasts = arrays::matrix(&forecasts, false)?;
                    let size = forecasts.rounds.saturating_mul(forecasts.width);
                    let mut data = Forecasts {
                        forecasts,
                        outcomes: arrays::vector(&outcomes)?,
                        awake: awake.as_ref().map(|awake| arrays::matrix(awake, false)).transpose()?,
                        delay,
                        predictions: take(&mut predictions, forecasts.rounds)?,
                        weights: weights.as_mut().map(|rest| take(rest, size)).transpose()?,
                    };
                    call.run(py, size, |poll| combiner.run(&mut data, &mut score, threads, poll))?;
                }
                Ok(())
            },
        )?;
        Ok((score.total(), score.rounds))
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = lock(&self.0)?.export().map_err(raise)?;
        arrays::dictionary(py, state)
    }

    fn restore(&self, state: HashMap<String, Bound<PyAny>>) -> PyResult<()> {
        lock(&self.0)?.import(&arrays::fields(&state)?).map_err(raise)
    }
}
