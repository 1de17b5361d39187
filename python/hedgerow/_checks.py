"""Checks of parameters. Each returns the clean value, or raises an error that names the parameter."""

import math
import numbers
import operator
import os
from collections.abc import Collection, Iterable
from typing import Any, SupportsFloat, SupportsIndex, TypeAlias

import numpy as np

Seed: TypeAlias = "SupportsIndex | np.random.Generator | np.random.SeedSequence | None"

# No machine holds this many numbers, and products of such sizes still fit the core's integers.
_LARGEST_SIZE = 2**48
_LARGEST_COUNT = 2**53


def integer(name: str, value: Any, least: int = 0) -> int:
    """A whole number. A float such as 1e6 will do."""
    if type(value) is int and value >= least:
        return value
    # An array offers `__index__` whatever it holds.
    if getattr(value, "ndim", 0) != 0:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if isinstance(value, np.ndarray) and value.dtype.kind in "bf":
        value = value.item()
    if isinstance(value, bool | np.bool_) or not isinstance(value, numbers.Real | SupportsIndex):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    if isinstance(value, SupportsIndex):
        whole = operator.index(value)
    elif float(value).is_integer():
        whole = int(float(value))
    else:
        raise ValueError(f"{name} must be a whole number, not {value}")
    if whole < least:
        raise ValueError(f"{name} must be at least {least}, not {whole}")
    return whole


def count(name: str, value: Any, least: int = 0) -> int:
    """A number of rounds, or of something that happens at most once a round."""
    whole = integer(name, value, least)
    if whole > _LARGEST_COUNT:
        raise ValueError(f"{name} must be at most 2**53, not {whole}")
    return whole


def size(name: str, value: Any, least: int = 1) -> int:
    """A number of things that each take memory."""
    whole = integer(name, value, least)
    if whole > _LARGEST_SIZE:
        raise MemoryError(f"there is not enough memory for {name}={whole}")
    return whole


def position(what: str, index: SupportsIndex, length: int) -> int:
    """An index from 0, where a negative one counts from the end."""
    if not -length <= (whole := operator.index(index)) < length:
        raise IndexError(f"there is no {what} {whole} among {length}")
    return whole % length


def real(name: str, value: Any, *, infinite: bool = False) -> float:
    """Anything that stands for one real number, such as a `Decimal` or a tensor without dimensions."""
    if type(value) is float and -1e308 <= value <= 1e308:
        return value
    if isinstance(value, np.datetime64 | np.timedelta64):
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if getattr(value, "ndim", None) == 0 and hasattr(value, "item"):
        value = value.item()
    if isinstance(value, bool) or not isinstance(value, SupportsFloat) or getattr(value, "ndim", 0) != 0:
        raise TypeError(f"{name} must be a real number, not {type(value).__name__}")
    if infinite and value == math.inf:
        return math.inf
    if not -1e308 <= (value if isinstance(value, int) else float(value)) <= 1e308:
        raise ValueError(f"{name} must be finite, not {value}")
    return float(value)


def positive(name: str, value: Any) -> float:
    number = real(name, value)
    if number <= 0:
        raise ValueError(f"{name} must be positive, not {number}")
    return number


def not_negative(name: str, value: Any, *, infinite: bool = False) -> float:
    number = real(name, value, infinite=infinite)
    if number < 0:
        raise ValueError(f"{name} must not be negative, but is {number}")
    return number + 0.0


def fraction(name: str, value: Any, *, zero: bool = True, one: bool = True) -> float:
    """A number from 0 to 1, with or without each end."""
    number = real(name, value)
    if not (0 < number < 1 or (zero and number == 0) or (one and number == 1)):
        interval = f"{'[' if zero else '('}0, 1{']' if one else ')'}"
        raise ValueError(f"{name} must lie in {interval}, not {number}")
    return number


def rate(name: str, value: float, scale: float) -> float:
    """A rate tuned for a spread of 1, in the units of `scale`."""
    if math.isinf(value / scale):
        raise ValueError(f"scale={scale} is too small to tune {name} for")
    return value / scale


def tuning(eta: float | None, horizon: Any, scale: Any) -> dict[str, Any]:
    """The keywords that choose a learning rate. Each rule checks `eta` for its own range."""
    return {
        "eta": eta,
        "horizon": None if horizon is None else count("horizon", horizon, 1),
        "scale": positive("scale", scale),
    }


def sharing(alpha: Any, switches: Any) -> dict[str, Any]:
    """The keywords that choose a share."""
    return {
        "alpha": None if alpha is None else fraction("alpha", alpha),
        "switches": None if switches is None else count("switches", switches),
    }


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {type(value).__name__}")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}")
    return value


def choices(name: str, values: Any, options: Collection[str]) -> list[str]:
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [choice(name, value, options) for value in several]


def backend(value: Any) -> str:
    return choice("backend", value, ("rust", "numpy"))


def threads(value: Any) -> int | None:
    return None if value is None else min(integer("threads", value, 1), _LARGEST_SIZE)


def executor(value: Any) -> None:
    if value is not None and not hasattr(value, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {type(value).__name__}"
        )


def seed(value: Any) -> int:
    """The 64 bits that all of a learner's or a study's randomness comes from."""
    if value is None:
        return int.from_bytes(os.urandom(8))
    if not isinstance(value, int):
        if isinstance(value, np.random.Generator):
            return int(value.integers(2**64, dtype=np.uint64))
        if isinstance(value, np.random.SeedSequence):
            return int(value.generate_state(1, np.uint64)[0])
    whole = integer("seed", value)
    return whole if whole < 2**64 else seed(np.random.SeedSequence(whole))
