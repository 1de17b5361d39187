//! The search for the best sequence, for `hedgerow.hindsight` to feed.

use hedgerow_core::BestSequence;
use numpy::PyArray1;
use pyo3::prelude::*;

use crate::arrays::{self, Floats};
use crate::calls::{compute, raise};

#[pyclass(module = "hedgerow._core")]
pub struct SequenceSearch(BestSequence);

#[pymethods]
impl SequenceSearch {
    #[new]
    fn new(n_experts: usize, switches: usize, with_path: bool) -> PyResult<Self> {
        BestSequence::new(n_experts, switches, with_path).map(Self).map_err(raise)
    }

    /// Takes in the block's first rows, as many as a moment allows, and returns their number.
    fn play(&mut self, block: &Bound<PyAny>, payoffs: bool) -> PyResult<usize> {
        let matrix = arrays::matrix(block, payoffs, 1)?;
        compute(block.py(), matrix.size().saturating_mul(self.0.levels()), || self.0.extend(&matrix))
            .map_err(raise)
    }

    /// The least loss for each number of switches.
    fn losses<'py>(&self, py: Python<'py>) -> Floats<'py> {
        PyArray1::from_iter(py, self.0.losses())
    }

    /// Writes a row for each number of switches: the least loss that ends on each expert, up to a constant.
    fn costs(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        arrays::output(&mut out)?
            .iter_mut()
            .zip(self.0.costs().flatten())
            .for_each(|(out, cost)| *out = *cost);
        Ok(())
    }

    fn path(&self, mut out: Bound<PyAny>) -> PyResult<()> {
        arrays::output(&mut out).map(|out| self.0.path(out))
    }
}
