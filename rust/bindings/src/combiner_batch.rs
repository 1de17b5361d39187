//! Many combiners of one kind, for the Python layer to hold. They take no delay.

use hedgerow_core::{Combiners, Following, Forecasts, Matrix, thread_count};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, output};
use crate::batch::BatchEngine;
use crate::calls::{compute, raise, raise_in_batch};
use crate::combiner::{self, Block, CombinerEngine};
use crate::convert::{Named, dictionary, fields, typed};
use crate::panel::Plan;
use crate::shared::Shared;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct CombinerBatchEngine(Shared<Combiners>);

impl CombinerBatchEngine {
    fn holding(combiners: hedgerow_core::Result<Combiners>) -> PyResult<Self> {
        Ok(Self(Shared::new(combiners.map_err(raise)?)))
    }
}

/// A row for each member, as one round.
fn one_round<'a>(rows: &'a Bound<PyAny>, members: usize) -> PyResult<Matrix<'a>> {
    match arrays::plain_rows(rows) {
        Some((values, [count, width])) if count == members && width > 0 => {
            Ok(Matrix::one_round(values, width, false))
        }
        _ => Err(PyValueError::new_err(format!("expected a contiguous row for each of {members} members"))),
    }
}

#[pymethods]
impl CombinerBatchEngine {
    #[staticmethod]
    fn copies(py: Python, engine: &CombinerEngine, size: usize) -> PyResult<Self> {
        Self::holding(engine.0.read(py)?.state.copies(size))
    }

    #[staticmethod]
    fn of(py: Python, engines: Vec<Bound<CombinerEngine>>) -> PyResult<Self> {
        let snapshots = engines.iter().map(|engine| Ok(engine.get().0.read(py)?.state.snapshot()));
        Self::holding(Combiners::of(&mut snapshots.collect::<PyResult<Vec<_>>>()?))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Self::holding(Ok(self.0.read(py)?.state.snapshot()))
    }

    fn member(&self, py: Python, index: usize) -> PyResult<CombinerEngine> {
        Ok(CombinerEngine(Shared::new(self.0.read(py)?.state.member(index).map_err(raise)?)))
    }

    fn take(&self, members: &Bound<PyAny>) -> PyResult<Self> {
        Self::holding(self.0.read(members.py())?.state.take(&arrays::members(members)?))
    }

    fn put(&self, members: &Bound<PyAny>, other: &Self) -> PyResult<()> {
        let mut others = other.0.read(members.py())?.state.snapshot();
        self.0.write(members.py())?.state.put(&arrays::members(members)?, &mut others).map_err(raise)
    }

    fn learners(&self, py: Python) -> PyResult<BatchEngine> {
        Ok(BatchEngine(Shared::new(self.0.read(py)?.state.learners().snapshot())))
    }

    fn with_learners(&self, py: Python, batch: &BatchEngine) -> PyResult<()> {
        let mut learners = batch.0.read(py)?.state.snapshot();
        self.0.write(py)?.state.set_learners(&mut learners).map_err(raise)
    }

    fn figure(&self, name: &Bound<PyAny>, mut out: Bound<PyAny>) -> PyResult<()> {
        let figure = typed(name)?;
        self.0.read(name.py())?.state.figure(figure, output(&mut out)?).map_err(raise)
    }

    fn weights(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.weights(output(&mut out)?).map_err(raise)
    }

    /// Predicts one round, and learns it if there are outcomes. An error changes nothing.
    fn step(
        &self,
        forecasts: &Bound<PyAny>,
        outcomes: Option<Bound<PyAny>>,
        awake: Option<Bound<PyAny>>,
        mut out: Bound<PyAny>,
    ) -> PyResult<()> {
        let py = out.py();
        let combiners = &mut if outcomes.is_some() { self.0.write(py) } else { self.0.read(py) }?.state;
        let members = combiners.learners().members();
        let mut round = Forecasts {
            forecasts: one_round(forecasts, members)?,
            outcomes: outcomes.as_ref().map(arrays::values).transpose()?,
            awake: awake.as_ref().map(|awake| one_round(awake, members)).transpose()?,
            delay: 0,
            predictions: arrays::window(&mut out, 0, members)?,
            weights: None,
        };
        let threads = if outcomes.is_some() { thread_count(None).map_err(raise)? } else { 1 };
        let before = outcomes.is_some().then(|| combiners.snapshot());
        let played = compute(py, members * round.forecasts.width, || combiners.run(&mut round, threads));
        if let (Err(_), Some(before)) = (&played, before) {
            *combiners = before;
        }
        played.map(drop).map_err(raise_in_batch)
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        self.0.begin(py, combiner::begin)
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
        predictions: Bound<PyAny>,
        weights: Option<Bound<PyAny>>,
        first: usize,
        threads: Option<usize>,
    ) -> PyResult<usize> {
        combiner::play(&self.0, (block, 0), predictions, weights, first, threads)?.map_err(raise_in_batch)
    }

    /// Plays the steps of some members from `first` on, and returns the next. An error spoils the state.
    fn follow(
        &self,
        plan: &Plan,
        groups: &Bound<PyAny>,
        rows: (Bound<PyAny>, Bound<PyAny>),
        mut predictions: Bound<PyAny>,
        first: usize,
        threads: Option<usize>,
    ) -> PyResult<usize> {
        let (py, threads) = (groups.py(), thread_count(threads).map_err(raise)?);
        let data = Following {
            schedule: &plan.0.schedule,
            groups: arrays::values(groups)?,
            forecasts: arrays::values(&rows.0)?,
            outcomes: arrays::values(&rows.1)?,
        };
        let (combiners, predictions) = (&mut self.0.write(py)?.state, output(&mut predictions)?);
        compute(py, data.forecasts.len(), || combiners.follow(&data, predictions, first, threads))
            .map_err(raise_in_batch)
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = self.0.read(py)?.state.export().map_err(raise)?;
        dictionary(py, state)
    }

    fn restore(&self, py: Python, state: Named) -> PyResult<()> {
        self.0.write(py)?.state.import(&fields(&state)?).map_err(raise)
    }
}
