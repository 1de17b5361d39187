//! A lone learner, for the Python layer to hold.

use hedgerow_core::{Entries, Figure, History, Learners, thread_count};
use numpy::prelude::*;
use numpy::{PyArray1, PyUntypedArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::arrays::{self, Floats, optional_window};
use crate::calls::{LONG_WORK, compute, raise};
use crate::convert::{Named, Spec, dictionary, fields};
use crate::shared::Shared;

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Engine(pub Shared<Learners>);

/// Plays the block's first rows and returns their number. They are recorded from row `first` on.
pub fn play(
    shared: &Shared<Learners>,
    block: &Bound<PyAny>,
    payoffs: bool,
    history: Named,
    first: usize,
    threads: Option<usize>,
) -> PyResult<hedgerow_core::Result<usize>> {
    let (learners, threads) = (&mut shared.in_turn(block.py())?.state, thread_count(threads).map_err(raise)?);
    let (members, matrix) = (learners.members(), arrays::matrix(block, payoffs, learners.members())?);
    let size = matrix.size().saturating_mul(members);
    let rows = (first.saturating_mul(members), matrix.rounds.saturating_mul(members));
    recording(history, rows, matrix.width, |history| {
        compute(block.py(), size, || learners.run(&matrix, history, threads))
    })
}

/// Lends `length` values from `start` on of each record, and `width` times that of the weights.
fn recording<T>(
    mut history: Named,
    (start, length): (usize, usize),
    width: usize,
    work: impl FnOnce(&mut History) -> T,
) -> PyResult<T> {
    let [mut loss, mut regret, mut actions, mut weights] =
        ["loss", "regret", "actions", "weights"].map(|name| history.remove(name));
    Ok(work(&mut History {
        loss: optional_window(&mut loss, start, length)?,
        regret: optional_window(&mut regret, start, length)?,
        actions: optional_window(&mut actions, start, length)?,
        weights: optional_window(&mut weights, start.saturating_mul(width), length.saturating_mul(width))?,
    }))
}

impl Engine {
    fn figure(&self, py: Python, figure: Figure) -> PyResult<f64> {
        let mut out = [0.0];
        self.0.read(py)?.state.figure(figure, &mut out).map_err(raise)?;
        Ok(out[0])
    }
}

#[pymethods]
impl Engine {
    #[new]
    fn new(spec: Spec, seed: u64) -> PyResult<Self> {
        Ok(Self(Shared::new(Learners::new(&spec.typed()?, seed).map_err(raise)?)))
    }

    fn copy(&self, py: Python) -> PyResult<Self> {
        Ok(Self(Shared::new(self.0.read(py)?.state.snapshot())))
    }

    fn kind(&self, py: Python) -> PyResult<String> {
        Ok(self.0.read(py)?.state.describe_kind())
    }

    fn rounds(&self, py: Python) -> PyResult<u64> {
        Ok(self.figure(py, Figure::Rounds)? as u64)
    }

    fn total_loss(&self, py: Python) -> PyResult<f64> {
        self.figure(py, Figure::TotalLoss)
    }

    fn regret(&self, py: Python) -> PyResult<f64> {
        self.figure(py, Figure::Regret)
    }

    fn offset(&self, py: Python) -> PyResult<f64> {
        self.figure(py, Figure::Offset)
    }

    fn spread(&self, py: Python) -> PyResult<f64> {
        self.figure(py, Figure::Spread)
    }

    fn gap_sum(&self, py: Python) -> PyResult<f64> {
        self.figure(py, Figure::GapSum)
    }

    fn curve<'py>(&self, py: Python<'py>) -> PyResult<(u64, Floats<'py>)> {
        let learner = &self.0.read(py)?.state;
        let (stride, points) = learner.curve().unwrap_or_default();
        Ok((stride, PyArray1::from_slice(py, points.as_flattened())))
    }

    fn weights(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.weights(arrays::output(&mut out)?).map_err(raise)
    }

    fn expert_losses(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        self.0.read(out.py())?.state.expert_losses(arrays::output(&mut out)?).map_err(raise)
    }

    fn act(&self, py: Python) -> PyResult<i64> {
        let mut action = [0];
        self.0.read(py)?.state.act(&mut action).map_err(raise)?;
        Ok(action[0])
    }

    /// Plays one round. Returns `None`, and does nothing, unless [`arrays::row`] can read the row.
    #[pyo3(signature = (row, payoffs, /))]
    fn update(&self, row: &Bound<PyAny>, payoffs: bool) -> PyResult<Option<f64>> {
        let Some(losses) = arrays::row(row) else { return Ok(None) };
        let learner = &mut self.0.write(row.py())?.state;
        compute(row.py(), losses.len(), || learner.update(&losses, payoffs)).map(Some).map_err(raise)
    }

    /// Plays one sparse round. Returns `None`, and does nothing, unless it is plain and can be played lazily.
    #[pyo3(signature = (values, experts, payoffs, /))]
    fn update_sparse(
        &self,
        values: &Bound<PyAny>,
        experts: &Bound<PyAny>,
        payoffs: bool,
    ) -> PyResult<Option<f64>> {
        let (py, mut paid) = (values.py(), [0.0]);
        let (Some(values), Some(experts)) = (arrays::row(values), arrays::integers(experts)) else {
            return Ok(None);
        };
        let starts = [0, values.len() as i64];
        let Ok(entries) = Entries::new(&starts, &experts, &values) else { return Ok(None) };
        let mut history = History { loss: Some(&mut paid), ..History::default() };
        let played = self.0.write(py)?.state.run_sparse(&entries, payoffs, &mut history).map_err(raise)?;
        Ok((played == 1).then_some(paid[0]))
    }

    /// As `play`, for the starts of some rows, and their experts and values. It may play none of them.
    fn play_sparse(
        &self,
        block: [Bound<PyAny>; 3],
        payoffs: bool,
        history: Named,
        first: usize,
    ) -> PyResult<usize> {
        let ([starts, experts, values], py) = (&block, block[0].py());
        let (starts, learner) = (arrays::values(starts)?, &mut self.0.in_turn(py)?.state);
        let entries =
            Entries::new(starts, arrays::values(experts)?, arrays::values(values)?).map_err(raise)?;
        let (rows, width) = ((first, starts.len() - 1), learner.n_experts());
        let size = width.saturating_add(values.len()?);
        recording(history, rows, width, |history| {
            compute(py, size, || learner.run_sparse(&entries, payoffs, history))
        })?
        .map_err(raise)
    }

    /// Plays a whole matrix or none of it, and returns a copy of the learner. Returns `None`, and does
    /// nothing, unless it is a plain array that fits and takes no time to speak of.
    #[pyo3(signature = (block, payoffs, /))]
    fn run_briefly(&self, block: &Bound<PyAny>, payoffs: bool) -> PyResult<Option<Self>> {
        let is_brief = |array: &Bound<PyUntypedArray>| array.ndim() == 2 && array.len() < LONG_WORK;
        if !block.cast_exact().is_ok_and(is_brief) {
            return Ok(None);
        }
        let learner = &mut self.0.write(block.py())?.state;
        let matrix = arrays::matrix(block, payoffs, 1).ok();
        let Some(matrix) = matrix.filter(|matrix| matrix.width == learner.n_experts()) else {
            return Ok(None);
        };
        let mut played = learner.snapshot();
        // So few rounds make one slice, and so are all played.
        played.run(&matrix, &mut History::default(), thread_count(None).map_err(raise)?).map_err(raise)?;
        *learner = played.snapshot();
        Ok(Some(Self(Shared::new(played))))
    }

    #[pyo3(signature = (loss, payoff, draw=None, /))]
    fn observe(&self, py: Python, loss: f64, payoff: bool, draw: Option<(usize, f64)>) -> PyResult<()> {
        self.0.write(py)?.state.observe_draw(&[loss], payoff, draw).map_err(raise)
    }

    #[pyo3(signature = (action, /))]
    fn probability(&self, py: Python, action: usize) -> PyResult<f64> {
        self.0.read(py)?.state.probability(action).map_err(raise)
    }

    fn __enter__(&self, py: Python) -> PyResult<()> {
        self.0.begin(py, |learner| Ok(learner.snapshot()))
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
        play(&self.0, block, payoffs, history, first, threads)?.map_err(raise)
    }

    fn export<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let state = self.0.read(py)?.state.export().map_err(raise)?;
        dictionary(py, state)
    }

    fn restore(&self, py: Python, state: Named) -> PyResult<()> {
        self.0.write(py)?.state.import(&fields(&state)?).map_err(raise)
    }
}
