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

/// The Python layer's `Spec`, read by position, which is quicker: the rule, the number of experts, the
/// parameters, a value for each expert, and the `Limits`.
#[derive(FromPyObject)]
pub struct Spec<'py>(
    Bound<'py, PyAny>,
    usize,
    Bound<'py, PyAny>,
    Option<Bound<'py, PyAny>>,
    (bool, f64, Option<f64>),
);

impl Spec<'_> {
    pub fn typed(&self) -> PyResult<hedgerow_core::Spec<'_>> {
        let &Self(ref name, n_experts, ref parameters, ref per_expert, (infinite, spread, ceiling)) = self;
        let rule = PyDict::new(name.py());
        rule.set_item(name, parameters)?;
        Ok(hedgerow_core::Spec {
            rule: typed(&rule)?,
            n_experts,
            per_expert: per_expert.as_ref().map(arrays::values).transpose()?,
            limits: hedgerow_core::Limits { infinite, spread, ceiling },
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
