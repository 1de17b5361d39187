"""Turns values of any numeric type into arrays that the engines read."""

import math
import numbers
from typing import Any, NoReturn, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.libraries import is_sparse, one_of_each_type
from hedgerow._data.tensors import from_tensor, is_tensor, is_tensor_type

Floats: TypeAlias = NDArray[np.float64]
Block: TypeAlias = NDArray[Any]

#: The types that carry no labels of their own.
PLAIN = (np.ndarray, list, tuple)

#: Single numbers that `float` takes as they are.
NUMBERS = (float, np.float32, int, np.int64, np.int32, np.uint8, np.bool_)

# What the core reads in place, with any strides that are not negative.
_READABLE = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
# Anything else is converted this many values at a time: 512 kB, which stays in cache.
_CONVERTED = 1 << 16
_NULLS = ("NoneType", "NAType")


def allocate(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    if math.prod(shape) >= 2**59:
        raise MemoryError(f"there is not enough memory for an array of shape {shape}")
    return np.empty(shape, dtype)


def small_block_rows(width: int) -> int:
    return max(1, _CONVERTED // max(width, 1))


def refuse_hidden(data: Any, name: str) -> None:
    if type(data) is not np.ndarray and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise ValueError(f"{name} is a masked array with hidden values; fill them first")


def _spells_a_number(text: str | bytes) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True


def _refuse_text(array: NDArray[Any], name: str) -> NoReturn:
    """Shows the value that made a parser take a column of numbers for text, if there is one."""
    texts = [value for value in array.ravel().tolist() if isinstance(value, str | bytes)]
    shown = next((text for text in texts if not _spells_a_number(text)), texts[0] if texts else "")
    raise TypeError(f"{name} must hold real numbers, not text such as the string {shown!r:.60}")


def _is_narrow(dtype: np.dtype[Any]) -> bool:
    """Whether it is a type that JAX adds to NumPy, such as bfloat16."""
    return dtype.isbuiltin == 2 and np.can_cast(dtype, np.float32)


def check_real(array: NDArray[Any], name: str) -> None:
    """Passes bools, integers, floats, and objects that are real numbers or nulls."""
    if array.dtype.kind in "biuf" or _is_narrow(array.dtype):
        return
    if array.dtype.kind in "STU":
        _refuse_text(array, name)
    if array.dtype.kind != "O":
        found = {"c": "complex numbers", "M": "dates", "m": "durations"}.get(array.dtype.kind, array.dtype)
        raise TypeError(f"{name} must hold real numbers, not {found}")
    for kind in dict.fromkeys(map(type, array.flat)):
        if issubclass(kind, str | bytes):
            _refuse_text(array, name)
        is_real = issubclass(kind, numbers.Number | np.bool_) and not issubclass(
            kind, complex | np.complexfloating
        )
        if not is_real and kind.__name__ not in _NULLS:
            raise TypeError(f"{name} must hold real numbers, not {kind.__name__}")


def _stacked(data: Any, name: str) -> NDArray[Any]:
    try:
        return np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error


def _from_sequence(data: list[Any] | tuple[Any, ...], name: str) -> NDArray[Any]:
    if not (kinds := {*map(type, data)}) <= {list, float, int, np.ndarray}:
        for item in data:
            refuse_hidden(item, name)
        if any(map(is_tensor_type, kinds)):
            data = [real_array(item, name) if is_tensor(item) else item for item in data]
        if any(map(is_sparse, one_of_each_type(data))):
            data = [item.toarray() if is_sparse(item) else item for item in data]
    try:
        return _stacked(data, name)
    except (RuntimeError, TypeError):
        # Tensors further down have refused NumPy. Looking for them first would slow every list of lists.
        return _stacked([real_array(item, name) for item in data], name)


def real_array(data: Any, name: str) -> NDArray[Any]:
    """An array of bool, integer or float type. `None` and pandas' NA become NaN."""
    if type(data) is not np.ndarray and is_tensor(data):
        data = from_tensor(data, name)
    if type(data) is np.ndarray and data.dtype in _READABLE:
        return data
    if not isinstance(data, PLAIN) and is_sparse(data):
        data = data.toarray()
    refuse_hidden(data, name)
    array = _from_sequence(data, name) if isinstance(data, list | tuple) else _stacked(data, name)
    if _is_narrow(array.dtype):
        return array.astype(np.float32)
    check_real(array, name)
    if array.dtype.kind == "O":
        nulls = {kind for kind in {*map(type, array.flat)} if kind.__name__ in _NULLS}
        try:
            values = [math.nan if type(value) in nulls else float(value) for value in array.flat]
            return np.reshape(values, array.shape)
        except OverflowError as error:
            raise ValueError(f"{name} holds a number too large for float64") from error
    if array.dtype == np.longdouble and (np.isfinite(array) & (np.abs(array) > np.finfo(float).max)).any():
        raise ValueError(f"{name} holds a number too large for float64")
    return array


def is_readable(array: NDArray[Any]) -> bool:
    return array.dtype in _READABLE and array.flags.aligned and min(array.strides) >= 0


def readable(array: NDArray[Any]) -> Block:
    """A real array itself if the core can read it in place, or else a copy."""
    if array.dtype == np.bool_:
        # Any byte but 0 is true, and Pillow writes 255.
        octets = array.view(np.uint8)
        array = octets if octets.max(initial=0) <= 1 else (octets != 0).view(np.uint8)
    return array if is_readable(array) else np.array(array, np.float64)


def as_number(data: Any, name: str) -> float:
    if isinstance(data, NUMBERS):
        try:
            return float(data)
        except OverflowError as error:
            raise ValueError(f"{name} holds a number too large for float64") from error
    array = real_array(data, name)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, not an array of shape {array.shape}")
    return float(array.item())


def as_plain(array: NDArray[Any]) -> Floats:
    """Contiguous, aligned float64 values, which may be `array` itself."""
    plain = np.ascontiguousarray(array, np.float64)
    return plain if plain.flags.aligned else plain.copy()
