//! Functions that keep no state. The kernels do nothing, and say so, unless they can read their input and write in place.

use std::borrow::Cow;

use hedgerow_core::{Level, kernels};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{may_overlap, number, output, output_beside, output_rows_beside, row, values};
use crate::calls::{raise, raise_naming};
use crate::convert::Spec;

/// A converted row that may overlap the output is left for the Python layer to judge.
fn row_beside<'a>(input: &'a Bound<PyAny>, out: &Bound<PyAny>) -> Option<Cow<'a, [f64]>> {
    row(input).filter(|row| matches!(row, Cow::Borrowed(_)) || !may_overlap(input, out))
}

#[pyfunction]
#[pyo3(signature = (cumulative_losses, eta, out, /))]
pub fn hedge_weights(
    cumulative_losses: &Bound<PyAny>,
    eta: &Bound<PyAny>,
    mut out: Bound<PyAny>,
) -> PyResult<bool> {
    let Some(eta) = number(eta) else { return Ok(false) };
    let Some(losses) = row_beside(cumulative_losses, &out) else { return Ok(false) };
    let Some(out) = output_beside(&mut out, "out", &losses)? else { return Ok(false) };
    kernels::hedge_weights(&losses, eta, out).map(|()| true).map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (weights, losses, eta, alpha, /))]
pub fn fixed_share_update(
    mut weights: Bound<PyAny>,
    losses: &Bound<PyAny>,
    eta: &Bound<PyAny>,
    alpha: &Bound<PyAny>,
) -> PyResult<Option<f64>> {
    let (Some(eta), Some(alpha)) = (number(eta), number(alpha)) else { return Ok(None) };
    let Some(losses) = row_beside(losses, &weights) else { return Ok(None) };
    let Some(weights) = output_beside(&mut weights, "weights", &losses)? else { return Ok(None) };
    kernels::fixed_share_update(weights, &losses, eta, alpha).map(Some).map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (cumulative_payoffs, perturbation, /))]
pub fn perturbed_argmax(
    cumulative_payoffs: &Bound<PyAny>,
    perturbation: &Bound<PyAny>,
) -> PyResult<Option<usize>> {
    let (Some(payoffs), Some(perturbation)) = (row(cumulative_payoffs), row(perturbation)) else {
        return Ok(None);
    };
    kernels::perturbed_argmax(&payoffs, &perturbation).map(Some).map_err(raise)
}

fn raise_in_row(error: hedgerow_core::Error) -> PyErr {
    raise_naming("row", error)
}

#[pyfunction]
pub fn hedge_weights_rows(
    cumulative_losses: &Bound<PyAny>,
    eta: &Bound<PyAny>,
    mut out: Bound<PyAny>,
) -> PyResult<()> {
    let (losses, eta) = (values(cumulative_losses)?, values::<f64>(eta)?.to_vec());
    kernels::hedge_weights_rows(losses, &eta, output_rows_beside(&mut out, "out", losses)?)
        .map_err(raise_in_row)
}

#[pyfunction]
pub fn fixed_share_update_rows(
    mut weights: Bound<PyAny>,
    losses: &Bound<PyAny>,
    eta: &Bound<PyAny>,
    alpha: &Bound<PyAny>,
    mut paid: Bound<PyAny>,
) -> PyResult<()> {
    // The rates are copied, since they might be a view of the weights.
    let (losses, eta, alpha) =
        (values(losses)?, values::<f64>(eta)?.to_vec(), values::<f64>(alpha)?.to_vec());
    let weights = output_rows_beside(&mut weights, "weights", losses)?;
    kernels::fixed_share_update_rows(weights, losses, &eta, &alpha, output(&mut paid)?).map_err(raise_in_row)
}

#[pyfunction]
pub fn perturbed_argmax_rows(
    cumulative_payoffs: &Bound<PyAny>,
    perturbation: &Bound<PyAny>,
    mut out: Bound<PyAny>,
) -> PyResult<()> {
    kernels::perturbed_argmax_rows(values(cumulative_payoffs)?, values(perturbation)?, output(&mut out)?)
        .map_err(raise_in_row)
}

#[pyfunction]
pub fn perturbation(spec: Spec, seed: u64, draw: u64, mut out: Bound<PyAny>) -> PyResult<()> {
    kernels::perturbation(&spec.typed()?, seed, draw, output(&mut out)?).map_err(raise)
}

/// The threads that a call may use.
#[pyfunction]
pub fn thread_count(asked: Option<usize>) -> PyResult<usize> {
    hedgerow_core::thread_count(asked).map_err(raise)
}

/// Makes the whole process act as if it had this many cores, or again its own. For tests.
#[pyfunction]
pub fn pretend_cores(count: Option<usize>) {
    hedgerow_core::pretend_cores(count);
}

fn name(level: &Level) -> String {
    format!("{level:?}").to_lowercase()
}

/// The instruction sets that this CPU has, best first.
#[pyfunction]
pub fn simd_levels() -> Vec<String> {
    Level::available().iter().map(name).collect()
}

/// Makes the whole process use one of `simd_levels()`. For tests and benchmarks.
#[pyfunction]
pub fn use_simd(level: &str) -> PyResult<()> {
    let found = Level::available().iter().find(|available| name(available) == level);
    found.ok_or_else(|| PyValueError::new_err(format!("this CPU has no level {level:?}")))?.activate();
    Ok(())
}
