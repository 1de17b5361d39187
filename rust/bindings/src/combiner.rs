//! A lone combiner, for the Python layer to hold.

use hedgerow_core::{CombinerFigure, Combiners, Forecasts, thread_count};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, optional_window, row};
use crate::calls::{compute, raise};
use crate::convert::{Named, dictionary, fields, typed};
use crate::engine::Engine;
use crate::shared::Shared;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct CombinerEngine(pub Shared<Combiners>);

/// Forecasts, outcomes and confidences.
pub type Block<'py> = (Bound<'py, PyAny>, Bound<'py, PyAny>, Option<Bound<'py, PyAny>>);

/// Plays the block's first rounds and returns their number. They are recorded from row `first` on.
pub fn play(
    shared: &Shared<Combiners>,
    ((forecasts, outcomes, awake), delay): (Block, u64),
    mut predictions: Bound<PyAny>,
    mut weights: Option<Bound<PyAny>>,
    first: usize,
    threads: Option<usize>,
) -> PyResult<hedgerow_core::Result<usize>> {
    let (py, threads) = (predictions.py(), thread_count(threads).map_err(raise)?);
    let combiners = &mut shared.in_turn(py)?.state;
    let members = combiners.learners().members();
    let forecasts = arrays::matrix(&forecasts, false, members)?;
    let (start, length) = (first.saturating_mul(members), forecasts.rounds.saturating_mul(members));
    let size = length.saturating_mul(forecasts.width);
    let mut data = Forecasts {
        forecasts,
        outcomes: Some(arrays::values(&outcomes)?),
        awake: awake.as_ref().map(|awake| arrays::matrix(awake, false, members)).transpose()?,
        delay,
        predictions: arrays::window(&mut predictions, start, length)?,
        weights: optional_window(&mut weights, start.saturating_mul(forecasts.width), size)?,
    };
    Ok(compute(py, size, || combiners.run(&mut data, threads)))
}

/// What a long call goes back to after an error. Its score starts from 0.
pub fn begin(combiners: &mut Combiners) -> PyResult<Combiners> {
    combiners.reset_score().map_err(raise)?;
    Ok(combiners.snapshot())
}

impl CombinerEngine {
    fn figure(&self, py: Python, figure: CombinerFigure) -> PyResult<f64> {
        let mut out = [0.0];
        self.0.read(py)?.state.figure(figure, &mut out).map_err(raise)?;
        Ok(out[0])
    }
}

#[pymethods]
impl CombinerEngine {
    #[new]
    fn new(
        py: Python,
        learner: &Engine,
        loss: &Bound<PyAny>,
        quantile: f64,
        gradient: bool,
        robust: bool,
    ) -> PyResult<Self> {
        let learner = learner.0.read(py)?.state.snapshot();
        let combiner = Combiners::new(learner, typed(loss)?, quantile, gradient, robust);
        Ok(Self(Shared::new(combiner.map_err(raise)?)))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Ok(Self(Shared::new(self.0.read(py)?.state.snapshot())))
    }

    fn kind(&self, py: Python) -> PyResult<String> {
        Ok(self.0.read(py)?.state.describe_kind())
    }

    fn learner(&self, py: Python) -> PyResult<Engine> {
        Ok(Engine(Shared::new(self.0.read(py)?.state.learners().snapshot())))
    }

    fn rounds(&self, py: Python) -> PyResult<u64> {
        Ok(self.figure(py, CombinerFigure::Rounds)? as u64)
    }

    /// The summed loss and the number of rounds scored, since `with` began.
    fn score(&self, py: Python) -> PyResult<(f64, u64)> {
        Ok((
            self.figure(py, CombinerFigure::TotalLoss)?,
            self.figure(py, CombinerFigure::ScoredRounds)? as u64,
        ))
    }

    /// Predicts one round, and learns it if there is an outcome. Returns `None`, and does nothing,
    /// unless [`row`] can read the rows.
    #[pyo3(signature = (forecasts, outcome, awake, /))]
    fn step(
        &self,
        py: Python,
        forecasts: &Bound<PyAny>,
        outcome: Option<f64>,
        awake: Option<Bound<PyAny>>,
    ) -> PyResult<Option<f64>> {
        let (Some(forecasts), awake @ (None | Some(Some(_)))) = (row(forecasts), awake.as_ref().map(row))
        else {
            return Ok(None);
        };
        let mut held = if outcome.is_some() { self.0.write(py) } else { self.0.read(py) }?;
        held.state.step(&forecasts, outcome, awake.flatten().as_deref()).map(Some).map_err(raise)
    }

    /// Predicts the first rows and returns their number. They are recorded from row `first` on.
    fn predict_rows(
        &self,
        forecasts: &Bound<PyAny>,
        awake: Option<Bound<PyAny>>,
        mut predictions: Bound<PyAny>,
        first: usize,
    ) -> PyResult<usize> {
        let py = forecasts.py();
        let combiner = &mut self.0.in_turn(py)?.state;
        let awake = awake.as_ref().map(|awake| arrays::matrix(awake, false, 1)).transpose()?;
        let forecasts = arrays::matrix(forecasts, false, 1)?;
        let out = arrays::window(&mut predictions, first, forecasts.rounds)?;
        let size = forecasts.rounds.saturating_mul(forecasts.width);
        compute(py, size, || combiner.predict_rows((forecasts, awake), first, out)).map_err(raise)
    }

    fn weights(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.weights(arrays::output(&mut out)?).map_err(raise)
    }

    fn check_backlog(&self, py: Python) -> PyResult<()> {
        self.0.read(py)?.state.check_backlog().map_err(raise)
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        self.0.begin(py, begin)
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

    /// It belongs inside `with`.
    fn play(
        &self,
        block: Block,
        delay: u64,
        predictions: Bound<PyAny>,
        weights: Option<Bound<PyAny>>,
        first: usize,
        threads: Option<usize>,
    ) -> PyResult<usize> {
        play(&self.0, (block, delay), predictions, weights, first, threads)?.map_err(raise)
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = self.0.read(py)?.state.export().map_err(raise)?;
        dictionary(py, state)
    }

    fn restore(&self, py: Python, state: Named) -> PyResult<()> {
        self.0.write(py)?.state.import(&fields(&state)?).map_err(raise)
    }
}
