//! The order of a panel's rows, for the Python layer to follow.

use hedgerow_core::panel::{self, PanelRows, Past};
use hedgerow_core::thread_count;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::{output, values};
use crate::calls::{compute, raise};
use crate::convert::typed;

type Array<'py> = Bound<'py, PyAny>;
type Integers<'py> = Bound<'py, PyArray1<i64>>;

/// Writes each pair's number to `out`, and returns the first row of each new pair.
#[pyfunction]
pub fn number_pairs<'py>(
    known: &Array,
    lefts: &Array,
    rights: &Array,
    mut out: Array<'py>,
) -> PyResult<Integers<'py>> {
    let (py, known, lefts, rights) =
        (out.py(), values(known)?.as_chunks().0, values(lefts)?, values(rights)?);
    let out = output(&mut out)?;
    let new = compute(py, out.len(), || panel::number_pairs(known, lefts, rights, out)).map_err(raise)?;
    Ok(PyArray1::from_vec(py, new))
}

/// The same for Arrow's texts.
#[pyfunction]
pub fn number_texts<'py>(offsets: &Array, bytes: &Array, mut out: Array<'py>) -> PyResult<Integers<'py>> {
    let (py, offsets, bytes) = (out.py(), values(offsets)?, values(bytes)?);
    let out = output(&mut out)?;
    let new = compute(py, out.len(), || panel::number_texts(offsets, bytes, out)).map_err(raise)?;
    Ok(PyArray1::from_vec(py, new))
}

#[pyfunction]
pub fn uncross(series: &Array, stamps: &Array, levels: &Array, mut predictions: Array) -> PyResult<()> {
    let (py, series, stamps, levels) = (series.py(), values(series)?, values(stamps)?, values(levels)?);
    let predictions = output(&mut predictions)?;
    compute(py, series.len(), || panel::uncross(series, stamps, levels, predictions)).map_err(raise)
}

#[pyclass(frozen, module = "hedgerow._core")]
pub struct Plan(pub panel::Plan);

#[pymethods]
impl Plan {
    /// It moves `latest` on, in place.
    #[new]
    fn new(
        errand: &Bound<PyAny>,
        rows: (Array, Array, Array),
        waiting: usize,
        calendar: &Array,
        ledger: &Array,
        mut latest: Array,
        threads: Option<usize>,
    ) -> PyResult<Self> {
        let (py, errand, threads) = (errand.py(), typed(errand)?, thread_count(threads).map_err(raise)?);
        let rows = PanelRows {
            groups: values(&rows.0)?,
            stamps: values(&rows.1)?,
            outcomes: values(&rows.2)?,
            waiting,
        };
        let (calendar, ledger) = (values(calendar)?.as_chunks().0, values(ledger)?.as_chunks().0);
        let past = Past { calendar, ledger, latest: output(&mut latest)? };
        compute(py, rows.groups.len(), || panel::Plan::new(errand, &rows, past, threads))
            .map(Self)
            .map_err(raise)
    }

    fn duplicates(&self) -> Option<[usize; 2]> {
        self.0.duplicates
    }

    /// How many outcomes are taken now, and how many were taken before.
    fn counts(&self) -> (usize, usize) {
        (self.0.learnt, self.0.already_learnt)
    }

    fn overtaken<'py>(&self, py: Python<'py>) -> Integers<'py> {
        PyArray1::from_slice(py, &self.0.overtaken)
    }

    fn waiting<'py>(&self, py: Python<'py>) -> Integers<'py> {
        PyArray1::from_slice(py, &self.0.waiting)
    }

    fn ledger<'py>(&self, py: Python<'py>) -> Integers<'py> {
        PyArray1::from_slice(py, self.0.ledger.as_flattened())
    }

    /// A group's rows in order, each with whether to predict it and whether to learn it.
    fn steps(&self, group: usize) -> Vec<(usize, bool, bool)> {
        self.0.schedule.steps(group).iter().map(|step| (step.row(), step.predicts(), step.learns())).collect()
    }
}
