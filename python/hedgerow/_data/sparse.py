"""Rounds in which most losses are 0: SciPy's sparse matrices, and values that name their experts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.arrays import Floats, as_plain, real_array, refuse_hidden

Indices = NDArray[np.int64]
# The most rounds, and about the most entries, that are handed to the core at once.
_BLOCK_ROUNDS = 1 << 16
_BLOCK_ENTRIES = 1 << 18
# With more than one entry for this many experts, dense rounds are quicker.
_CROWDED = 12


class SparseRows:
    """A SciPy matrix, which means what its `toarray()` does. Slices of it are dense."""

    def __init__(self, matrix: Any, name: str) -> None:
        if matrix.ndim != 2:
            raise ValueError(f"{name} must be a (rounds, experts) matrix; use update() for one round")
        self._name, self._matrix = name, matrix.tocsr()
        if not self._matrix.has_canonical_format:
            self._matrix = self._matrix.copy()
            self._matrix.sum_duplicates()

    def entries(self, start: int, stop: int) -> tuple[Indices, Indices, Floats]:
        """Where each of these rounds starts and the last ends, and their experts and values."""
        starts = np.ascontiguousarray(self._matrix.indptr[start : stop + 1], np.int64)
        span = slice(starts[0], starts[-1])
        values = as_plain(real_array(self._matrix.data[span], self._name))
        return starts, np.ascontiguousarray(self._matrix.indices[span], np.int64), values

    def sparse_until(self, start: int) -> int:
        """The end of a block of rounds from `start` on, or `start` itself if they are too crowded to gain."""
        starts = self._matrix.indptr[start : start + _BLOCK_ROUNDS + 1]
        enough = min(int(starts[0]) + _BLOCK_ENTRIES, int(starts[-1]))
        rounds = max(1, int(starts.searchsorted(starts.dtype.type(enough), "right")) - 1)
        is_crowded = int(starts[rounds] - starts[0]) * _CROWDED > rounds * self._matrix.shape[1]
        return start if is_crowded else start + rounds

    def __getitem__(self, span: slice) -> Floats:
        starts, experts, values = self.entries(span.start, span.stop)
        block = np.zeros((len(starts) - 1, self._matrix.shape[1]))
        _check_range(experts, block.shape[1], self._name)
        block[np.arange(len(block)).repeat(np.diff(starts)), experts] = values
        return block


def row_entries(row: Any, name: str) -> tuple[Floats, Indices, int]:
    """The values and the experts of a SciPy vector or a matrix of one row, and its length."""
    if row.ndim > 2 or (row.ndim == 2 and row.shape[0] != 1):
        raise ValueError(f"{name} must be one round, not of shape {row.shape}; use run() for many")
    if row.format == "csr" and row.has_canonical_format:
        return real_array(row.data[: row.nnz], name), row.indices[: row.nnz], row.shape[-1]
    (entries := row.tocoo(copy=True)).sum_duplicates()
    return real_array(entries.data, name), entries.coords[-1], row.shape[-1]


def _check_range(experts: NDArray[Any], width: int, name: str) -> None:
    for expert in experts[(experts < 0) | (experts >= width)][:1]:
        raise ValueError(f"{name} names expert {expert}, but the experts run from 0 to {width - 1}")


def as_experts(experts: Any, width: int) -> Indices:
    """The numbers of different experts."""
    refuse_hidden(experts, "experts")
    try:
        given = np.asarray(experts)
    except ValueError as error:
        raise ValueError("experts must be a vector, not rows of different lengths") from error
    if given.size and given.dtype.kind not in "iu":
        raise TypeError(f"experts must hold the experts' numbers, as integers, not {given.dtype}")
    if given.ndim != 1:
        raise ValueError(f"experts must be a vector, not of shape {given.shape}")
    _check_range(given, width, "experts")
    in_order = np.sort(numbers := given.astype(np.int64))
    for expert in in_order[1:][in_order[1:] == in_order[:-1]][:1]:
        raise ValueError(f"experts names expert {expert} twice; add up their values first")
    return numbers


def dense_row(values: Floats, experts: Indices, width: int, name: str) -> Floats:
    if len(values) != len(experts):
        raise ValueError(f"{name} has {len(values)} values, but {len(experts)} experts are named")
    _check_range(experts, width, name)
    row = np.zeros(width)
    row[experts] = values
    return row
