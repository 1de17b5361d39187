"""The core's random numbers, bit for bit. See rust/core/src/random.rs."""

from enum import IntEnum
from typing import Any

import numpy as np

from hedgerow._data import Floats


class Purpose(IntEnum):
    ACTIONS = 0
    NOISE = 1
    PRIORITY = 2


def _words(start: int, key: int, first: int, count: int) -> Any:
    """SplitMix64, with a key mixed in halfway."""
    z = (np.arange(count, dtype=np.uint64) + np.uint64(first % 2**64)) * 0x9E3779B97F4A7C15 + np.uint64(start)
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9 ^ np.uint64(key)
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return z ^ (z >> 31)


def uniforms(seed: int, purpose: Purpose, first: int, count: int) -> Floats:
    """Numbers strictly between 0 and 1, from position `first` of one of the seed's streams."""
    start, key = _words(seed, 0, 2 * purpose + 1, 2)
    return np.asarray(((_words(start, key, first, count) >> 12) + 0.5) / 2**52)
