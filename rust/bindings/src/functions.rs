//! Functions that keep no state. The kernels do nothing, and say so, unless their arrays are plain.

use hedgerow_core::{Level, kernels};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::arrays::{self, Recipe, output_beside, plain};
use crate::calls::raise;

#[pyfunction]
#[pyo3(signature = (cumulative_losses, eta, out, /))]
pub fn hedge_weights(cumulative_losses: &Bound<PyAny>, eta: f64, mut out: Bound<PyAny>) -> PyResult<bool> {
    let Some(losses) = plain(cumulative_losses) else { return Ok(false) };
    let Some(out) = output_beside(&mut out, "out", losses)? else { return Ok(false) };
    kernels::hedge_weights(losses, eta, out).map(|()| true).map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (weights, losses, eta, alpha, /))]
pub fn fixed_share_update(
    mut weights: Bound<PyAny>,
    losses: &Bound<PyAny>,
    eta: f64,
    alpha: f64,
) -> PyResult<Option<f64>> {
    let Some(losses) = plain(losses) else { return Ok(None) };
    let Some(weights) = output_beside(&mut weights, "weights", losses)? else { return Ok(None) };
    kernels::fixed_share_update(weights, losses, eta, alpha).map(Some).map_err(raise)
}

#[pyfunction]
#[pyo3(signature = (cumulative_payoffs, perturbation, /))]
pub fn perturbed_argmax(
    cumulative_payoffs: &Bound<PyAny>,
    perturbation: &Bound<PyAny>,
) -> PyResult<Option<usize>> {
    let (Some(payoffs), Some(perturbation)) = (plain(cumulative_payoffs), plain(perturbation)) else {
        return Ok(None);
    };
    kernels::perturbed_argmax(payoffs, perturbation).map(Some).map_err(raise)
}

#[pyfunction]
pub fn perturbation(recipe: Recipe, seed: u64, draw: u64, mut out: Bound<PyAny>) -> PyResult<()> {
    hedgerow_core::perturbation(&recipe.settings(seed)?, draw, arrays::output(&mut out)?).map_err(raise)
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
