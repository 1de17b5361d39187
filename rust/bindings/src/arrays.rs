//! The one place where a NumPy array becomes a slice.
//!
//! Inputs are read without the numpy crate's borrow tracking, which costs as much as a small round.
//! That is sound while nothing in this module writes to them: every output is either made by the
//! Python layer for the call, or checked against the inputs by [`output_beside`].

use std::borrow::Cow;
use std::ffi::c_char;

use hedgerow_core::{Error, Matrix, Values};
use numpy::npyffi::NPY_ARRAY_WRITEABLE;
use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArray2, PyArrayDyn, PyUntypedArray};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList, PyTuple};

use crate::calls::raise;

pub type Floats<'py> = Bound<'py, PyArray1<f64>>;

/// The start and length of a plain vector: exactly an ndarray, contiguous, aligned and native.
#[inline]
fn locate<T: Element>(object: &Bound<PyAny>) -> Option<(*mut T, usize)> {
    let array = object.cast_exact::<PyArray1<T>>().ok()?;
    (array.is_c_contiguous() && array.data().is_aligned()).then(|| (array.data(), array.len()))
}

/// One round as float64: a vector of a usual type, or a list or tuple of numbers. `None` if the Python
/// layer must look at it first, because it may have labels or is of some other kind.
#[inline]
pub fn row<'a>(object: &'a Bound<PyAny>) -> Option<Cow<'a, [f64]>> {
    let Ok(array) = object.cast_exact::<PyUntypedArray>() else { return listed(object).map(Cow::Owned) };
    let (&[length], &[stride], dtype) = (array.shape(), array.strides(), array.dtype()) else { return None };
    // SAFETY: it is an array.
    let start = unsafe { (*array.as_array_ptr()).fields.data }.cast_const();
    if dtype.is_native_byteorder() == Some(false) {
        return None;
    }
    // SAFETY: the array has `length` values of this type, `stride` bytes apart, and the borrow keeps it alive.
    unsafe {
        match (dtype.kind(), dtype.itemsize()) {
            (b'f', 8) if stride == 8 && start.cast::<f64>().is_aligned() => {
                return Some(Cow::Borrowed(std::slice::from_raw_parts(start.cast(), length)));
            }
            (b'f', 8) => widened(start, length, stride, |value: f64| value),
            (b'f', 4) => widened(start, length, stride, |value: f32| value.into()),
            (b'i', 8) => widened(start, length, stride, |value: i64| value as f64),
            (b'i', 4) => widened(start, length, stride, |value: i32| value.into()),
            (b'u', 1) => widened(start, length, stride, |value: u8| value.into()),
            (b'b', 1) => widened(start, length, stride, |value: u8| (value != 0).into()),
            _ => None,
        }
    }
    .map(Cow::Owned)
}

/// A Python float or int. `None` for anything else, which the Python layer must look at first.
#[inline]
pub fn number(object: &Bound<PyAny>) -> Option<f64> {
    let is_number = object.is_instance_of::<PyFloat>() || object.is_exact_instance_of::<PyInt>();
    is_number.then(|| object.extract().ok())?
}

/// Whether two vectors lie in the same stretch of memory. Not if either is no array.
pub fn may_overlap(first: &Bound<PyAny>, second: &Bound<PyAny>) -> bool {
    let ends = |object: &Bound<PyAny>| {
        let array = object.cast::<PyUntypedArray>().ok()?;
        // SAFETY: it is an array.
        let start = unsafe { (*array.as_array_ptr()).fields.data }.addr();
        let last = start.wrapping_add_signed((array.len() as isize - 1) * array.strides().first()?);
        Some((start.min(last), start.max(last) + size_of::<f64>()))
    };
    ends(first).zip(ends(second)).is_some_and(|(first, second)| first.0 < second.1 && second.0 < first.1)
}

/// `None` if there is no room, which the Python layer will find and report.
fn room(length: usize) -> Option<Vec<f64>> {
    let mut values = Vec::new();
    values.try_reserve_exact(length).ok().map(|()| values)
}

/// # Safety
/// There are `length` values of type `T` from `start` on, `stride` bytes apart.
unsafe fn widened<T>(
    start: *const c_char,
    length: usize,
    stride: isize,
    widen: impl Fn(T) -> f64,
) -> Option<Vec<f64>> {
    let mut values = room(length)?;
    // SAFETY: the caller's promise.
    let read = |bytes: isize| widen(unsafe { start.offset(bytes).cast::<T>().read_unaligned() });
    // Apart, so that the usual loop is vectorised.
    if stride == size_of::<T>() as isize {
        values.extend((0..length).map(|index| read((index * size_of::<T>()) as isize)));
    } else {
        values.extend((0..length).map(|index| read(index as isize * stride)));
    }
    Some(values)
}

fn listed(object: &Bound<PyAny>) -> Option<Vec<f64>> {
    fn numbers<'py>(items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>) -> Option<Vec<f64>> {
        let mut values = room(items.len())?;
        for item in items {
            values.push(number(&item)?);
        }
        Some(values)
    }
    match object.cast_exact::<PyList>() {
        Ok(list) => numbers(list.iter()),
        Err(_) => numbers(object.cast_exact::<PyTuple>().ok()?.iter()),
    }
}

/// The values of a plain float64 matrix, row after row, and its shape.
#[inline]
pub fn plain_rows<'a>(object: &'a Bound<PyAny>) -> Option<(&'a [f64], [usize; 2])> {
    let array = object.cast_exact::<PyArray2<f64>>().ok()?;
    (array.is_c_contiguous() && array.data().is_aligned()).then_some(())?;
    // SAFETY: the layout has been checked, and the borrow keeps the array alive.
    Some((
        unsafe { std::slice::from_raw_parts(array.data(), array.len()) },
        [array.shape()[0], array.shape()[1]],
    ))
}

/// The start and length of an array of any shape that is contiguous, aligned and native.
fn locate_any<T: Element>(object: &Bound<PyAny>) -> PyResult<(*mut T, usize)> {
    let array = object.cast::<PyArrayDyn<T>>().ok().filter(|array| array.is_c_contiguous());
    match array {
        // NumPy calls an empty array aligned wherever it is.
        Some(array) if array.is_empty() => Ok((std::ptr::dangling_mut(), 0)),
        Some(array) if array.data().is_aligned() => Ok((array.data(), array.len())),
        _ => Err(PyTypeError::new_err("expected a contiguous array of the right type")),
    }
}

/// The values of an array that the Python layer has made contiguous.
pub fn values<'a, T: Element>(object: &'a Bound<PyAny>) -> PyResult<&'a [T]> {
    // SAFETY: `locate_any` has checked the layout, and the borrow keeps the array alive.
    locate_any(object).map(|(start, length)| unsafe { std::slice::from_raw_parts(start, length) })
}

/// A list of integers, or a vector of the usual types. Not floats, and not a mask.
pub fn integers<'a>(object: &'a Bound<PyAny>) -> Option<Cow<'a, [i64]>> {
    if let Ok(list) = object.cast_exact::<PyList>() {
        return list.iter().map(|item| item.cast_exact::<PyInt>().ok()?.extract().ok()).collect();
    }
    object.cast_exact::<PyUntypedArray>().ok().filter(|array| array.ndim() == 1)?;
    let narrow = |_| values::<i32>(object).map(|narrow| narrow.iter().copied().map(i64::from).collect());
    values(object).map(Cow::Borrowed).or_else(narrow).ok()
}

pub fn members(object: &Bound<PyAny>) -> PyResult<Vec<usize>> {
    Ok(values::<i64>(object)?.iter().map(|&member| member as usize).collect())
}

/// A plain vector to write to, which must not overlap `input`. `None` if it is not plain.
#[inline]
pub fn output_beside<'a, T: Element>(
    object: &'a mut Bound<PyAny>,
    name: &str,
    input: &[f64],
) -> PyResult<Option<&'a mut [T]>> {
    locate::<T>(object).map(|place| writable(object, place, name, input)).transpose()
}

#[inline]
fn writable<'a, T>(
    object: &'a mut Bound<PyAny>,
    (start, length): (*mut T, usize),
    name: &str,
    input: &[f64],
) -> PyResult<&'a mut [T]> {
    // SAFETY: whoever found its place has checked that this is an array.
    if unsafe { (*object.cast_unchecked::<PyUntypedArray>().as_array_ptr()).fields.flags }
        & NPY_ARRAY_WRITEABLE
        == 0
    {
        return Err(PyValueError::new_err(format!("{name} is read-only")));
    }
    // SAFETY: the layout and the flag have been checked, and the borrow keeps the array alive.
    unsafe { lent_beside(start, length, name, input) }.map_err(raise)
}

#[cold]
fn misplaced(name: &str, problem: &str) -> Error {
    Error::Invalid(format!("{name} {problem} in memory"))
}

/// # Safety
/// `length` values from `start` on can be read for as long as the slice is used.
#[inline(always)]
pub unsafe fn lent<'a, T>(start: *const T, length: usize, name: &str) -> Result<&'a [T], Error> {
    match length {
        0 => Ok(&[]),
        // SAFETY: the caller's promise.
        _ if start.is_aligned() => Ok(unsafe { std::slice::from_raw_parts(start, length) }),
        _ => Err(misplaced(name, "is not aligned")),
    }
}

/// # Safety
/// `length` values from `start` on can be written for as long as the slice is used, and no slice but
/// perhaps `input` overlaps them.
#[inline(always)]
pub unsafe fn lent_beside<'a, T>(
    start: *mut T,
    length: usize,
    name: &str,
    input: &[f64],
) -> Result<&'a mut [T], Error> {
    let input = input.as_ptr_range();
    // SAFETY: the caller's promise.
    if unsafe { lent(start, length, name) }?.is_empty() {
        Ok(&mut [])
    } else if start.addr() < input.end.addr() && input.start.addr() < start.wrapping_add(length).addr() {
        Err(misplaced(name, "overlaps the losses"))
    } else {
        // SAFETY: the same, and the alignment and the overlap have been checked.
        Ok(unsafe { std::slice::from_raw_parts_mut(start, length) })
    }
}

/// An array of any shape to write to, which must not overlap `input`.
pub fn output_rows_beside<'a, T: Element>(
    object: &'a mut Bound<PyAny>,
    name: &str,
    input: &[f64],
) -> PyResult<&'a mut [T]> {
    let place = locate_any(object)?;
    writable(object, place, name, input)
}

/// An array that the Python layer has made for this call to fill.
pub fn output<'a, T: Element>(object: &'a mut Bound<PyAny>) -> PyResult<&'a mut [T]> {
    output_rows_beside(object, "the output", &[])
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

/// An aligned array of float64, float32 or uint8, whose strides are not negative. Its axes are the
/// rounds and the experts, with between them `members` unless all share it.
pub fn matrix<'a>(object: &'a Bound<PyAny>, payoffs: bool, members: usize) -> PyResult<Matrix<'a>> {
    fn typed<'a, T: Element + 'a>(
        object: &'a Bound<PyAny>,
        members: usize,
        wrap: fn(&'a [T]) -> Values<'a>,
    ) -> Option<Matrix<'a>> {
        let array = object
            .cast::<PyArrayDyn<T>>()
            .ok()
            .filter(|array| !array.is_empty() && array.data().is_aligned())?;
        let (rounds, own, width) = match *array.shape() {
            [rounds, width] => (rounds, 1, width),
            [rounds, own, width] if own == members => (rounds, own, width),
            _ => return None,
        };
        let stride =
            |axis: usize, count: usize, if_single: usize| match usize::try_from(array.strides()[axis]) {
                _ if count == 1 => Some(if_single),
                Ok(bytes) if bytes.is_multiple_of(size_of::<T>()) => Some(bytes / size_of::<T>()),
                _ => None,
            };
        let (row_stride, member_stride) = (stride(0, rounds, width)?, stride(1, own, 0)?);
        let column_stride = stride(array.ndim() - 1, width, 1)?;
        let length = (rounds - 1) * row_stride + (own - 1) * member_stride + (width - 1) * column_stride + 1;
        // SAFETY: this runs from the array's first element to its last, within one allocation.
        let values = wrap(unsafe { std::slice::from_raw_parts(array.data(), length) });
        Some(Matrix {
            values,
            rounds,
            width,
            row_stride,
            member_stride,
            column_stride,
            payoffs: false,
            binary: false,
        })
    }
    let found = typed(object, members, Values::F64)
        .or_else(|| typed(object, members, Values::F32))
        .or_else(|| typed(object, members, Values::U8));
    found
        .map(|matrix| Matrix { payoffs, ..matrix })
        .ok_or_else(|| PyTypeError::new_err("expected a readable matrix"))
}
