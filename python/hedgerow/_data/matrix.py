"""Turns data as users hold it into arrays that the engines read, without copying a whole matrix."""

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import frames
from hedgerow._data.frames import Labels

Floats: TypeAlias = NDArray[np.float64]
Block: TypeAlias = NDArray[Any]

# What the core reads in place, with any strides that are not negative.
_READABLE = (np.dtype(np.float64), np.dtype(np.float32), np.dtype(np.uint8))
# Anything else is converted this many values at a time: 512 kB, which stays in cache.
_CONVERTED = 1 << 16
# Slicing a frame is slow, above all a wide one, so its blocks are larger: 16 MB if they are copies.
_FRAME_VALUES = 1 << 21


def allocate(shape: tuple[int, ...], dtype: type = np.float64) -> NDArray[Any]:
    if math.prod(shape) >= 2**59:
        raise MemoryError(f"there is not enough memory for an array of shape {shape}")
    return np.empty(shape, dtype)


def _refuse_hidden(data: Any, name: str) -> None:
    if type(data) is not np.ndarray and isinstance(data, np.ndarray) and np.ma.is_masked(data):
        raise ValueError(f"{name} is a masked array with hidden values; fill them first")


def _real_array(data: Any, name: str) -> NDArray[Any]:
    """An array of bool, integer or float type. `None` and pandas' NA become NaN."""
    _refuse_hidden(data, name)
    if isinstance(data, list | tuple) and not {*map(type, data)} <= {list, float, int, np.ndarray}:
        for item in data:
            _refuse_hidden(item, name)
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"{name} has rows of different lengths") from error
    if array.dtype.kind == "O":
        kinds = {*map(type, array.flat)}
        nulls = {kind for kind in kinds if kind.__name__ in ("NoneType", "NAType")}
        for kind in kinds - nulls - {np.bool_}:
            if not issubclass(kind, numbers.Number) or issubclass(kind, complex | np.complexfloating):
                raise TypeError(f"{name} must hold real numbers, not {kind.__name__}")
        try:
            values = [math.nan if type(value) in nulls else float(value) for value in array.flat]
            return np.reshape(values, array.shape)
        except OverflowError as error:
            raise ValueError(f"{name} holds a number too large for float64") from error
    if array.dtype == np.longdouble and (np.isfinite(array) & (np.abs(array) > np.finfo(float).max)).any():
        raise ValueError(f"{name} holds a number too large for float64")
    if array.dtype.kind not in "biuf":
        found = {"c": "complex numbers", "M": "dates", "m": "durations", **dict.fromkeys("STU", "text")}
        raise TypeError(f"{name} must hold real numbers, not {found.get(array.dtype.kind, array.dtype)}")
    return array


def _is_readable(array: NDArray[Any]) -> bool:
    return array.dtype in _READABLE and array.flags.aligned and min(array.strides) >= 0


def as_number(data: Any, name: str) -> float:
    array = _real_array(data, name)
    if array.size != 1:
        raise ValueError(f"{name} must be one number, not an array of shape {array.shape}")
    return float(array.item())


def as_vector(data: Any, name: str) -> Floats:
    """A contiguous float64 vector, which may be `data` itself."""
    if not isinstance(data, np.ndarray | list | tuple) and frames.is_series(data):
        data = frames.series_values(data, name)
    array = _real_array(data, name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector, not an array of shape {array.shape}")
    return np.require(array, np.float64, ["C", "A"])


def as_row(data: Any, name: str, known: Labels | None) -> tuple[Floats, Labels | None]:
    """One value for each expert, in the order of the `known` labels if it has labels too."""
    if isinstance(data, np.ndarray | list | tuple):
        return as_vector(data, name), known
    if frames.is_frame(data):
        matrix = as_matrix(data, name, known)
        if matrix.rounds != 1:
            raise ValueError(f"{name} must be one round, not {matrix.rounds}; use run() for many")
        return as_vector(matrix.rows(0, 1)[0], name), matrix.labels
    keys: list[Any] | None
    if isinstance(data, Mapping):
        keys, values = list(data), as_vector(list(data.values()), name)
    else:
        keys, values = frames.series_labels(data, known), as_vector(data, name)
    if keys is None:
        return values, known
    labels, order = frames.match(keys, known, name)
    return (values if order is None else values[order]), labels


@dataclass(frozen=True)
class Matrix:
    """A (rounds, width) matrix that hands out readable blocks of rows."""

    #: An array, a list of rows, a frame, or anything else that can be sliced by rows.
    source: Any
    name: str
    rounds: int
    width: int
    block_rows: int
    labels: Labels | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.rounds, self.width

    @property
    def frame(self) -> frames.Frame | None:
        return self.source if isinstance(self.source, frames.Frame) else None

    def rows(self, start: int, stop: int) -> Block:
        part = self.frame.values(start, stop, as_vector) if self.frame else self.source[start:stop]
        for index, row in enumerate(part if isinstance(part, list | tuple) else (), start):
            if not hasattr(row, "__len__") or len(row) != self.width:
                raise ValueError(
                    f"round {index} of {self.name} does not have {self.width} values like round 0"
                )
        array = _real_array(part, self.name)
        if array.ndim != 2:
            raise ValueError(f"{self.name} must be a matrix, but its entries are not single numbers")
        return array if _is_readable(array) else np.array(array, np.float64)

    def spans(self, block_rows: int | None = None) -> Iterator[tuple[int, int]]:
        step = min(self.block_rows, block_rows or self.rounds)
        return ((start, min(start + step, self.rounds)) for start in range(0, self.rounds, step))

    def blocks(self) -> Iterator[Block]:
        return (self.rows(start, stop) for start, stop in self.spans())

    def check_width(self, n_experts: int) -> None:
        if self.width != n_experts:
            hint = "; it looks transposed" if self.rounds == n_experts else ""
            raise ValueError(
                f"{self.name} has shape {self.shape}, but needs one row for each round "
                f"and one column for each of {n_experts} experts{hint}"
            )


def row_matrix(data: Any, name: str, known: Labels | None) -> Matrix:
    """One round, as a matrix."""
    row, labels = as_row(data, name, known)
    return Matrix(row[None], name, 1, len(row), 1, labels)


def small_block_rows(width: int) -> int:
    return max(1, _CONVERTED // max(width, 1))


def _list_matrix(data: Sequence[Any], name: str) -> Matrix:
    first = _real_array(data[0], name)
    if first.ndim != 1:
        raise ValueError(f"{name} must be a matrix with one row for each round; use update() for one round")
    return Matrix(data, name, len(data), len(first), small_block_rows(len(first)))


def _frame_matrix(data: Any, name: str, known: Labels | None) -> Matrix:
    frame = frames.Frame(data, name, known)
    rounds, width = frame.shape
    return Matrix(frame, name, rounds, width, max(1, _FRAME_VALUES // max(width, 1)), frame.labels)


def _array_matrix(data: Any, name: str) -> Matrix:
    # Arrays that live elsewhere, such as HDF5 data sets, are sliced before they are read.
    if isinstance(data, np.ndarray) or not (hasattr(data, "__array__") and hasattr(data, "shape")):
        _refuse_hidden(data, name)
        data = np.asarray(data) if isinstance(data, np.ndarray) else _real_array(data, name)
        data = data.view(np.uint8) if data.dtype == np.bool_ else data
    if len(data.shape) != 2:
        hint = "; use update() for one round" if len(data.shape) == 1 else ""
        raise ValueError(f"{name} must be a (rounds, experts) matrix, not of shape {tuple(data.shape)}{hint}")
    rounds, width = data.shape
    in_place = isinstance(data, np.ndarray) and _is_readable(data)
    block_rows = rounds if in_place else small_block_rows(width)
    return Matrix(data, name, rounds, width, block_rows)


def as_matrix(data: Any, name: str, known: Labels | None = None) -> Matrix:
    """A frame's columns come in the order of the `known` labels."""
    if isinstance(data, list | tuple):
        matrix = _list_matrix(data, name) if data else _array_matrix(np.empty((0, 0)), name)
    elif frames.is_frame(data):
        matrix = _frame_matrix(data, name, known)
    else:
        matrix = _array_matrix(data, name)
    if matrix.rounds == 0 or matrix.width == 0:
        raise ValueError(f"{name} is empty: it has zero {'experts' if matrix.rounds else 'rounds'}")
    return matrix


def is_stream(data: Any) -> bool:
    """Whether `data` is to be taken an item at a time, each being a row or a block."""
    if isinstance(data, list | tuple):
        return bool(data) and (isinstance(data[0], Mapping) or is_block(data[0]) or frames.is_series(data[0]))
    whole = (
        isinstance(data, np.ndarray | str | bytes | Mapping)
        or hasattr(data, "shape")
        or frames.is_frame(data)
    )
    return isinstance(data, Iterable) and not whole


def is_block(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return bool(item) and isinstance(item[0], list | tuple | np.ndarray)
    return len(getattr(item, "shape", ())) == 2


def losses_or_payoffs(losses: Any, payoffs: Any) -> tuple[Any, str]:
    """The one that was given, and its name."""
    if (losses is None) == (payoffs is None):
        raise TypeError("pass either losses or payoffs=, and not both")
    return (losses, "losses") if payoffs is None else (payoffs, "payoffs")
