//! Many learners of one kind, for the Python layer to hold. Outputs are flat, member after member.

use std::borrow::Cow;

use hedgerow_core::Learners;
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, Floats, output};
use crate::calls::{compute, raise, raise_in_batch};
use crate::convert::{Named, dictionary, fields, typed};
use crate::engine::{self, Engine};
use crate::shared::Shared;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct BatchEngine(pub Shared<Learners>);

impl BatchEngine {
    fn holding(learners: hedgerow_core::Result<Learners>) -> PyResult<Self> {
        Ok(Self(Shared::new(learners.map_err(raise)?)))
    }
}

/// A plain row for each member, or one for all.
fn round_for<'a>(rows: &'a Bound<PyAny>, members: usize, width: usize) -> Option<Cow<'a, [f64]>> {
    let own = arrays::plain_rows(rows).filter(|&(_, shape)| shape == [members, width]);
    own.map(|(values, _)| values.into()).or_else(|| arrays::row(rows).filter(|row| row.len() == width))
}

#[pymethods]
impl BatchEngine {
    #[staticmethod]
    fn copies(py: Python, engine: &Engine, size: usize, seed: u64) -> PyResult<Self> {
        Self::holding(engine.0.read(py)?.state.copies(size, seed))
    }

    #[staticmethod]
    fn of(py: Python, engines: Vec<Bound<Engine>>) -> PyResult<Self> {
        let snapshots = engines.iter().map(|engine| Ok(engine.get().0.read(py)?.state.snapshot()));
        Self::holding(Learners::of(&mut snapshots.collect::<PyResult<Vec<_>>>()?))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Self::holding(Ok(self.0.read(py)?.state.snapshot()))
    }

    fn member(&self, py: Python, index: usize) -> PyResult<Engine> {
        Ok(Engine(Shared::new(self.0.read(py)?.state.member(index).map_err(raise)?)))
    }

    fn take(&self, members: &Bound<PyAny>) -> PyResult<Self> {
        Self::holding(self.0.read(members.py())?.state.take(&arrays::members(members)?))
    }

    fn put(&self, members: &Bound<PyAny>, other: &Self) -> PyResult<()> {
        let mut others = other.0.read(members.py())?.state.snapshot();
        self.0.write(members.py())?.state.put(&arrays::members(members)?, &mut others).map_err(raise)
    }

    fn figure(&self, name: &Bound<PyAny>, mut out: Bound<PyAny>) -> PyResult<()> {
        let figure = typed(name)?;
        self.0.read(name.py())?.state.figure(figure, output(&mut out)?).map_err(raise)
    }

    fn weights(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.weights(output(&mut out)?).map_err(raise)
    }

    fn expert_losses(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.expert_losses(output(&mut out)?).map_err(raise)
    }

    fn act(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.act(output(&mut out)?).map_err(raise)
    }

    /// Plays one round. Says so, and does nothing, unless `rows` is plain: a row for each member, or one for all.
    #[pyo3(signature = (rows, payoffs, out, /))]
    fn update(&self, rows: &Bound<PyAny>, payoffs: bool, mut out: Bound<PyAny>) -> PyResult<bool> {
        let (learners, paid) = (&mut self.0.write(rows.py())?.state, output(&mut out)?);
        let (members, width) = (learners.members(), learners.n_experts());
        let Some(losses) = round_for(rows, members, width) else { return Ok(false) };
        compute(rows.py(), members * width, || learners.update_all(&losses, payoffs, paid))
            .map_err(raise_in_batch)?;
        Ok(true)
    }

    /// Plays one round of some members, and returns what they paid. It gives `None`, and does nothing,
    /// unless the arguments are plain and good, and name nobody twice.
    #[pyo3(signature = (members, rows, /))]
    fn update_some<'py>(
        &self,
        members: &Bound<PyAny>,
        rows: &Bound<'py, PyAny>,
    ) -> PyResult<Option<Floats<'py>>> {
        let learners = &mut self.0.write(rows.py())?.state;
        let Some(members) = arrays::integers(members) else { return Ok(None) };
        let Some(losses) = round_for(rows, members.len(), learners.n_experts()) else { return Ok(None) };
        let members = Vec::from_iter(members.iter().map(|&member| member as usize));
        let size = members.len() * learners.n_experts();
        let paid = compute(rows.py(), size, || learners.update_some(&members, &losses));
        Ok(paid.ok().map(|paid| PyArray1::from_vec(rows.py(), paid)))
    }

    #[pyo3(signature = (losses, payoff, /))]
    fn observe(&self, losses: &Bound<PyAny>, payoff: bool) -> PyResult<()> {
        self.0.write(losses.py())?.state.observe(arrays::values(losses)?, payoff).map_err(raise_in_batch)
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        self.0.begin(py, |learners| Ok(learners.snapshot()))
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
        block: &Bound<PyAny>,
        payoffs: bool,
        history: Named,
        first: usize,
        threads: Option<usize>,
    ) -> PyResult<usize> {
        engine::play(&self.0, block, payoffs, history, first, threads)?.map_err(raise_in_batch)
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = self.0.read(py)?.state.export().map_err(raise)?;
        dictionary(py, state)
    }

    fn restore(&self, py: Python, state: Named) -> PyResult<()> {
        self.0.write(py)?.state.import(&fields(&state)?).map_err(raise)
    }
}
