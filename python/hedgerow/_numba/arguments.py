"""Checks the types of a kernel's arguments as it is compiled, and converts them as it runs."""

from typing import Any

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from hedgerow._numba.errors import BadInput

_REAL = (types.Float, types.Integer, types.Boolean)


def dimensions(kind: Any, name: str, allowed: tuple[int, ...]) -> int:
    """Of a number, or of an array, list or tuple of numbers."""
    if isinstance(kind, types.Array):
        count, entries = kind.ndim, [kind.dtype]
    elif isinstance(kind, types.Tuple | types.UniTuple):
        count, entries = 1, list(kind.types)
    else:
        count, entries = (1, [kind.dtype]) if isinstance(kind, types.List | types.ListType) else (0, [kind])
    if not all(isinstance(entry, _REAL) for entry in entries):
        raise TypingError(f"{name} must hold real numbers, not {kind}")
    if count not in allowed:
        raise TypingError(f"{name} must have {' or '.join(map(str, allowed))} dimensions, not {count}")
    return count


def check_output(kind: Any, name: str, allowed: tuple[int, ...]) -> int:
    """Returns its dimensions."""
    if not isinstance(kind, types.Array) or kind.dtype != types.float64:
        raise TypingError(f"{name} is written in place, so it must be a float64 array, not {kind}")
    if not kind.mutable:
        raise TypingError(f"{name} is read-only")
    return dimensions(kind, name, allowed)


def _by_type(choose: Any) -> Any:
    """A function for compiled code only, whose body `choose` picks from the types of its arguments."""

    def chosen(*arguments: Any) -> Any:
        raise NotImplementedError(f"{choose.__name__} exists only in compiled code")

    # Not strict, since a lambda cannot repeat the annotations.
    overload(chosen, strict=False)(choose)
    return chosen


def _is_plain(kind: Any) -> bool:
    return isinstance(kind, types.Array) and kind.dtype == types.float64 and kind.layout == "C"


@_by_type
def plain(values: Any) -> Any:
    """Contiguous float64 values: these, or a copy."""
    if _is_plain(values):
        return lambda values: values
    if isinstance(values, types.Array) and values.dtype == types.float64:
        return lambda values: np.ascontiguousarray(values)
    return lambda values: np.ascontiguousarray(np.asarray(values).astype(np.float64))


def _copy(out: Any, written: Any) -> None:
    for index in np.ndindex(out.shape):
        out[index] = written[index]


@_by_type
def write_back(out: Any, written: Any) -> Any:
    """Copies what was written to `plain(out)`."""
    return (lambda out, written: None) if _is_plain(out) else _copy


@_by_type
def rate(value: Any) -> Any:
    return (lambda value: value[()]) if isinstance(value, types.Array) else lambda value: value


@_by_type
def rates(values: Any, count: Any, misfit: Any) -> Any:
    """A new array of `count` rates, from as many or from one."""
    if dimensions(values, "a rate", (0, 1)) == 0:
        return lambda values, count, misfit: np.full(count, rate(values), np.float64)
    return lambda values, count, misfit: fitted(values, (count,), misfit).copy()


def _checked(values: Any, shape: Any, misfit: str) -> Any:
    converted = plain(values)
    if converted.shape != shape:
        raise BadInput(misfit)
    return converted


def _repeated(values: Any, shape: Any, misfit: str) -> Any:
    return np.broadcast_to(fitted(values, shape[1:], misfit), shape).copy()


@_by_type
def fitted(values: Any, shape: Any, misfit: Any) -> Any:
    """Plain values of this shape, from values that have it or that lack only its first axis."""
    return _checked if getattr(values, "ndim", 1) == len(shape) else _repeated
