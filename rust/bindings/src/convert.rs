//! Specifications, names and saved state, between Python's values and the core's types.

use std::collections::HashMap;

use hedgerow_core::{Fields, State};
use numpy::PyArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use serde::de::DeserializeOwned;

use crate::arrays;

/// A name or a dict as one of the core's types, which refuses what it does not know.
pub fn typed<T: DeserializeOwned>(value: &Bound<PyAny>) -> PyResult<T> {
    pythonize::depythonize(value).map_err(|error| PyValueError::new_err(format!("{value}: {error}")))
}

/// What the Python layer's `Limits` holds.
#[derive(FromPyObject)]
struct Limits {
    infinite: bool,
    spread: f64,
    ceiling: Option<f64>,
}

/// What the Python layer's `Spec` holds.
#[derive(FromPyObject)]
pub struct Spec<'py> {
    rule: Bound<'py, PyAny>,
    n_experts: usize,
    parameters: Bound<'py, PyAny>,
    per_expert: Option<Bound<'py, PyAny>>,
    limits: Limits,
}

impl Spec<'_> {
    pub fn typed(&self) -> PyResult<hedgerow_core::Spec<'_>> {
        let (rule, Limits { infinite, spread, ceiling }) = (PyDict::new(self.rule.py()), &self.limits);
        rule.set_item(&self.rule, &self.parameters)?;
        Ok(hedgerow_core::Spec {
            rule: typed(&rule)?,
            n_experts: self.n_experts,
            per_expert: self.per_expert.as_ref().map(arrays::values).transpose()?,
            limits: hedgerow_core::Limits { infinite: *infinite, spread: *spread, ceiling: *ceiling },
        })
    }
}

/// Arrays by their names.
pub type Named<'py> = HashMap<String, Bound<'py, PyAny>>;

pub fn fields<'a>(state: &'a Named) -> PyResult<Fields<'a>> {
    state
        .iter()
        .map(|(name, values)| Ok((name.clone(), arrays::values(values)?)))
        .collect::<PyResult<_>>()
        .map(Fields)
}

pub fn dictionary(py: Python<'_>, state: State) -> PyResult<Bound<'_, PyDict>> {
    let dictionary = PyDict::new(py);
    for (name, values) in state {
        dictionary.set_item(name, PyArray1::from_vec(py, values))?;
    }
    Ok(dictionary)
}
