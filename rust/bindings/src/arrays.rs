//! The one place where a NumPy array becomes a slice.
//!
//! Inputs are read without the numpy crate's borrow tracking, which costs as much as a small round.
//! That is sound while nothing in this module writes to them: every output is either made by the
//! Python layer for the call, or checked against the inputs by [`output_beside`].

use std::collections::HashMap;

use hedgerow_core::{Fields, Matrix, Settings, State, Values};
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// The start and length of a plain vector: exactly an ndarray, contiguous, aligned and native.
#[inline]
fn locate<T: Element>(object: &Bound<PyAny>) -> Option<(*mut T, usize)> {
    let array = object.cast_exact::<PyArray1<T>>().ok()?;
    (array.is_c_contiguous() && array.data().is_aligned()).then(|| (array.data(), array.len()))
}

/// The values of a plain float64 vector, or `None` if the Python layer must convert it first.
#[inline]
pub fn plain<'a>(object: &'a Bound<PyAny>) -> Option<&'a [f64]> {
    // SAFETY: `locate` has checked the layout, and the borrow keeps the array alive.
    locate(object).map(|(start, length)| unsafe { std::slice::from_raw_parts(start, length) })
}

pub fn vector<'a>(object: &'a Bound<PyAny>) -> PyResult<&'a [f64]> {
    plain(object).ok_or_else(|| PyTypeError::new_err("expected a contiguous float64 vector"))
}

/// A plain vector to write to, which must not overlap `input`. `None` if it is not plain.
#[inline]
pub fn output_beside<'a, T: Element>(
    object: &'a mut Bound<PyAny>,
    name: &str,
    input: &[f64],
) -> PyResult<Option<&'a mut [T]>> {
    let Some((start, length)) = locate::<T>(object) else { return Ok(None) };
    // SAFETY: `locate` has checked that this is an array.
    if unsafe { (*object.cast_unchecked::<PyUntypedArray>().as_array_ptr()).fields.flags }
        & NPY_ARRAY_WRITEABLE
        == 0
    {
        return Err(PyValueError::new_err(format!("{name} is read-only")));
    }
    let input = input.as_ptr_range();
    if start.addr() < input.end.addr() && input.start.addr() < start.wrapping_add(length).addr() {
        return Err(PyValueError::new_err(format!("{name} overlaps the losses in memory")));
    }
    // SAFETY: the layout, the flag and the overlap have been checked.
    Ok(Some(unsafe { std::slice::from_raw_parts_mut(start, length) }))
}

/// A vector that the Python layer has made for this call to fill.
pub fn output<'a, T: Element>(object: &'a mut Bound<PyAny>) -> PyResult<&'a mut [T]> {
    output_beside(object, "the output", &[])?
        .ok_or_else(|| PyTypeError::new_err("expected a contiguous vector"))
}

/// The `length` values from `start` on of a vector to fill.
pub fn window<'a, T: Element>(
    object: &'a mut Bound<PyAny>,
    start: usize,
    length: usize,
) -> PyResult<&'a mut [T]> {
    let values = output(object)?.get_mut(start..).and_then(|rest| rest.get_mut(..length));
    values.ok_or_else(|| PyValueError::new_err("the output is too short"))
}

pub fn optional_window<'a, T: Element>(
    object: &'a mut Option<Bound<PyAny>>,
    start: usize,
    length: usize,
) -> PyResult<Option<&'a mut [T]>> {
    object.as_mut().map(|object| window(object, start, length)).transpose()
}

/// An aligned matrix of float64, float32 or uint8, whose strides are not negative.
pub fn matrix<'a>(object: &'a Bound<PyAny>, payoffs: bool) -> PyResult<Matrix<'a>> {
    fn typed<'a, T: Element + 'a>(
        object: &'a Bound<PyAny>,
        wrap: fn(&'a [T]) -> Values<'a>,
    ) -> Option<Matrix<'a>> {
        let array = object
            .cast::<PyArray2<T>>()
            .ok()
            .filter(|array| !array.is_empty() && array.data().is_aligned())?;
        let (rounds, width) = (array.shape()[0], array.shape()[1]);
        let stride = |axis: usize, if_single: usize| match usize::try_from(array.strides()[axis]) {
            _ if array.shape()[axis] == 1 => Some(if_single),
            Ok(bytes) if bytes.is_multiple_of(size_of::<T>()) => Some(bytes / size_of::<T>()),
            _ => None,
        };
        let (row_stride, column_stride) = (stride(0, width)?, stride(1, 1)?);
        let length = (rounds - 1) * row_stride + (width - 1) * column_stride + 1;
        // SAFETY: this runs from the array's first element to its last, within one allocation.
        let values = wrap(unsafe { std::slice::from_raw_parts(array.data(), length) });
        Some(Matrix { values, rounds, width, row_stride, column_stride, payoffs: false, known: None })
    }
    let found = typed(object, Values::F64)
        .or_else(|| typed(object, Values::F32))
        .or_else(|| typed(object, Values::U8));
    found
        .map(|matrix| Matrix { payoffs, ..matrix })
        .ok_or_else(|| PyTypeError::new_err("expected a readable matrix"))
}

/// What `hedgerow._engine.Recipe` holds: a rule's name and its parameters.
#[derive(FromPyObject)]
pub struct Recipe<'py> {
    pub rule: String,
    n_experts: usize,
    numbers: HashMap<String, f64>,
    per_expert: Option<Bound<'py, PyAny>>,
}

impl Recipe<'_> {
    pub fn settings(&self, seed: u64) -> PyResult<Settings<'_>> {
        let per_expert = self.per_expert.as_ref().map(vector).transpose()?;
        Ok(Settings { n_experts: self.n_experts, seed, numbers: self.numbers.clone(), per_expert })
    }
}

pub fn fields<'a>(state: &'a HashMap<String, Bound<PyAny>>) -> PyResult<Fields<'a>> {
    state
        .iter()
        .map(|(name, values)| Ok((name.clone(), vector(values)?)))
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
