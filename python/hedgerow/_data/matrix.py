"""Many rounds as users hold them, handed out in blocks without copying the whole."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import time_index
from hedgerow._data.arrays import Block, is_readable, readable, real_array, refuse_hidden, small_block_rows
from hedgerow._data.buffered import Buffered, piece_rows
from hedgerow._data.frames import Frame
from hedgerow._data.labels import Labels, Match
from hedgerow._data.libraries import is_a, is_frame, is_named_tuple, is_series, is_sparse, one_of_each_type
from hedgerow._data.open_frame import open_frame
from hedgerow._data.rows import read_row
from hedgerow._data.sparse import SparseRows
from hedgerow._data.tensors import is_tensor, length_of, viewed

# Bools are looked over before they are read in place, this many at a time.
_BOOL_VALUES = 1 << 24


@dataclass(frozen=True)
class Matrix:
    """A (rounds, width) matrix that hands out readable blocks of rows, in the experts' order."""

    #: An array, a list of rows, or anything else that can be sliced by rows.
    source: Any
    name: str
    rounds: int
    width: int
    block_rows: int
    labels: Labels | None = None
    #: How the columns were matched to the experts: once for all the rounds, or once for each.
    matches: Sequence[Match] = (Match(),)
    #: The pandas index or the `DateColumn` down the rounds, if there is one.
    index: Any = None
    frame: Frame | None = None

    @property
    def shape(self) -> tuple[int, int]:
        return self.rounds, self.width

    def match(self, row: int) -> Match:
        return self.matches[row % len(self.matches)]

    def rows(self, start: int, stop: int) -> Block:
        part = self.source[start:stop]
        for index, row in enumerate(part if isinstance(part, list | tuple) else (), start):
            if (len(row) if type(row) is list else length_of(row)) != self.width:
                raise ValueError(
                    f"round {index} of {self.name} does not have {self.width} values like round 0"
                )
        array = real_array(part, self.name)
        if array.ndim != 2:
            raise ValueError(f"{self.name} must be a matrix, but its entries are not single numbers")
        return readable(array)

    def spans(self, block_rows: int | None = None) -> Iterator[tuple[int, int]]:
        step = min(self.block_rows, block_rows or self.rounds)
        return ((start, min(start + step, self.rounds)) for start in range(0, self.rounds, step))

    def blocks(self) -> Iterator[Block]:
        return (self.rows(start, stop) for start, stop in self.spans())

    def pieces(self, most_rows: int) -> Iterator["Matrix"]:
        """Short matrices with the same labels."""
        for start, stop in self.spans(most_rows):
            rounds = stop - start
            yield Matrix(self.rows(start, stop), self.name, rounds, self.width, rounds, self.labels)

    def copied(self) -> "Matrix":
        """The same values, in memory that nobody else has."""
        values = np.empty_like(self.rows(0, min(2, self.rounds)), np.float64, shape=self.shape)
        for start, stop in self.spans():
            values[start:stop] = self.rows(start, stop)
        return Matrix(values, self.name, self.rounds, self.width, self.rounds, self.labels)

    def check_width(self, n_experts: int) -> None:
        if self.width != n_experts:
            hint = "; it looks transposed" if self.rounds == n_experts else ""
            raise ValueError(
                f"{self.name} has shape {self.shape}, but needs one row for each round "
                f"and one column for each of {n_experts} experts{hint}"
            )

    def beside(self, leader: "Matrix") -> "Matrix":
        """This matrix, whose rows without labels are in the order of the `leader` that it came with."""
        if not any(match.order for match in leader.matches) or all(match.by_name for match in self.matches):
            return self
        return replace(
            self, source=_Follower(self, leader), block_rows=min(self.block_rows, leader.block_rows)
        )


@dataclass(frozen=True)
class _Follower:
    matrix: Matrix
    leader: Matrix

    def __getitem__(self, span: slice) -> NDArray[Any]:
        block = self.matrix.rows(span.start, span.stop)
        if len(self.matrix.matches) == len(self.leader.matches) == 1:
            return self.leader.match(0).arrange(block)
        return np.array(
            [
                row if self.matrix.match(at).by_name else self.leader.match(at).arrange(row)
                for at, row in enumerate(block, span.start)
            ]
        )


def row_matrix(data: Any, name: str, known: Labels | None) -> Matrix:
    """One round, as a matrix."""
    row, matched = read_row(data, name, known)
    return Matrix(row[None], name, 1, len(row), 1, matched.labels)


def may_have_labels(row: Any) -> bool:
    return isinstance(row, Mapping) or is_series(row) or is_frame(row) or is_a(row, "xarray", "DataArray")


def _list_matrix(data: Sequence[Any], name: str) -> Matrix:
    first = real_array(data[0], name)
    if first.ndim != 1:
        raise ValueError(f"{name} must be a matrix with one row for each round; use update() for one round")
    return Matrix(data, name, len(data), len(first), small_block_rows(len(first)))


def _labelled_list_matrix(data: Sequence[Any], name: str, known: Labels | None) -> Matrix:
    """Each row is matched by itself. One that is float64 and in order is not copied."""
    rows, matches = [], []
    for number, item in enumerate(data):
        row, matched = read_row(item, f"round {number} of {name}", known)
        rows.append(row)
        matches.append(matched)
        known = matched.labels
    return replace(
        _list_matrix(rows, name), labels=known, matches=matches, index=time_index.index_of_rows(data)
    )


def _frame_matrix(data: Any, name: str, known: Labels | None) -> Matrix:
    frame = open_frame(data, name, known)
    (rounds, width), source = frame.shape, Buffered(frame, frame.chunks, frame.least_rows)
    block_rows = piece_rows(width, frame.least_rows)
    return Matrix(
        source, name, rounds, width, block_rows, frame.match.labels, [frame.match], frame.index, frame
    )


def _array_matrix(data: Any, name: str) -> Matrix:
    data = viewed(data, name)
    # Arrays that live elsewhere, such as HDF5 data sets and Dask arrays, are sliced before they are read.
    if isinstance(data, np.ndarray) or not (hasattr(data, "__array__") and hasattr(data, "shape")):
        refuse_hidden(data, name)
        data = np.asarray(data) if isinstance(data, np.ndarray) else real_array(data, name)
    if len(data.shape) != 2:
        hint = "; use update() for one round" if len(data.shape) == 1 else ""
        raise ValueError(f"{name} must be a (rounds, experts) matrix, not of shape {tuple(data.shape)}{hint}")
    rounds, width = data.shape
    if is_tensor(data):
        return Matrix(data, name, rounds, width, small_block_rows(width))
    if not isinstance(data, np.ndarray):
        chunks = data.chunks[0] if is_a(data, "dask.array", "Array") else ()
        return Matrix(Buffered(data, chunks), name, rounds, width, small_block_rows(width))
    if data.dtype == np.bool_ and is_readable(data.view(np.uint8)):
        return Matrix(data, name, rounds, width, max(1, _BOOL_VALUES // max(width, 1)))
    return Matrix(data, name, rounds, width, rounds if is_readable(data) else small_block_rows(width))


def _sequence_matrix(data: Sequence[Any], name: str, known: Labels | None) -> Matrix:
    if not data:
        return _array_matrix(np.empty((0, 0)), name)
    samples = one_of_each_type(data)
    if all(is_a(item, "pyarrow", "RecordBatch") for item in samples):
        import pyarrow as pa

        return _frame_matrix(pa.Table.from_batches(data), name, known)
    if any(map(may_have_labels, samples)) or (known and any(map(is_named_tuple, samples))):
        return _labelled_list_matrix(data, name, known)
    return _list_matrix(data, name)


def as_matrix(data: Any, name: str, known: Labels | None = None, *, any_order: bool = False) -> Matrix:
    """Labelled columns come in the order of the `known` labels. Time must run forwards unless `any_order`."""
    if isinstance(data, Matrix):
        return data
    if isinstance(data, list | tuple):
        matrix = _sequence_matrix(data, name, known)
    elif not isinstance(data, np.ndarray) and is_sparse(data):
        source = SparseRows(data, name)
        rounds, width = data.shape
        matrix = Matrix(source, name, rounds, width, small_block_rows(width))
    elif not isinstance(data, np.ndarray) and is_frame(data):
        matrix = _frame_matrix(data, name, known)
    else:
        matrix = _array_matrix(data, name)
    if matrix.rounds == 0 or matrix.width == 0:
        raise ValueError(f"{name} is empty: it has zero {'experts' if matrix.rounds else 'rounds'}")
    if not any_order:
        time_index.check_order(matrix.index, name)
    return matrix


def losses_or_payoffs(losses: Any, payoffs: Any) -> tuple[Any, str]:
    """The one that was given, and its name."""
    if (losses is None) == (payoffs is None):
        raise TypeError("pass either losses or payoffs=, and not both")
    return (losses, "losses") if payoffs is None else (payoffs, "payoffs")
