"""The core's random numbers, bit for bit. See rust/core/src/random.rs."""

from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats


class Purpose(IntEnum):
    ACTIONS = 0
    NOISE = 1
    PRIORITY = 2


def _words(start: int, key: int, positions: NDArray[np.uint64]) -> Any:
    """SplitMix64, with a key mixed in halfway."""
    z = positions * 0x9E3779B97F4A7C15 + np.uint64(start)
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 ^ np.uint64(key)
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def uniforms(seed: int, purpose: Purpose, first: int, count: int) -> Floats:
    """Numbers strictly between 0 and 1, from position `first` of one of the seed's streams."""
    return uniforms_at(seed, purpose, np.arange(count, dtype=np.uint64) + np.uint64(first % 2**64))


def uniforms_at(seed: int, purpose: Purpose, positions: NDArray[np.uint64]) -> Floats:
    start, key = _words(seed, 0, np.array([2 * purpose + 1, 2 * purpose + 2], np.uint64))
    return np.asarray(((_words(start, key, positions) >> 12) + 0.5) / 2**52)
