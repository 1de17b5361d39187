"""The data of a batch, which have an axis of members unless all the members share them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import time_index
from hedgerow._data.arrays import (
    Block,
    Floats,
    as_plain,
    is_readable,
    readable,
    real_array,
    refuse_hidden,
    small_block_rows,
)
from hedgerow._data.buffered import Buffered, piece_rows
from hedgerow._data.labels import Labels, Match, match
from hedgerow._data.libraries import is_a, is_sparse
from hedgerow._data.matrix import Matrix, as_matrix, may_have_labels, row_matrix
from hedgerow._data.rows import read_row
from hedgerow._data.series import series_values
from hedgerow._data.sparse import SparseRows
from hedgerow._data.streams import is_block, is_stream
from hedgerow._data.tensors import is_tensor, length_of, shape_of, viewed
from hedgerow._data.xarrays import as_data_array, is_xarray, time_first


@dataclass(frozen=True)
class Stack(Matrix):
    """A matrix for each member. Its blocks are (rounds, members, width)."""

    members: int = 1

    def rows(self, start: int, stop: int) -> Block:
        block = real_array(self.source[start:stop], self.name)
        if block.shape[1:] != (self.members, self.width):
            raise ValueError(
                f"the rounds of {self.name} do not all have the shape {self.members, self.width}"
            )
        return readable(block)

    def check_width(self, n_experts: int) -> None:
        if self.width != n_experts:
            raise ValueError(
                f"{self.name} has {self.width} values a member, but there are {n_experts} experts"
            )


@dataclass(frozen=True)
class _Elsewhere:
    """An array that is sliced before it is read, with the shape of a matrix so that it can be buffered."""

    array: Any
    matched: Match

    @property
    def shape(self) -> tuple[int, int]:
        rounds, members, width = self.array.shape
        return rounds, members * width

    def __getitem__(self, span: slice) -> NDArray[Any]:
        return self.matched.arrange(np.asanyarray(self.array[span]))


@dataclass(frozen=True)
class _Repeated:
    matrix: Matrix
    members: int

    def __getitem__(self, span: slice) -> NDArray[Any]:
        block = self.matrix.rows(span.start, span.stop)
        return np.broadcast_to(block[:, None], (len(block), self.members, self.matrix.width))


@dataclass(frozen=True)
class _Unfolded:
    """A sparse array of three dimensions, from rows that hold all of a round's members."""

    rows: SparseRows
    shape: tuple[int, ...]

    def __getitem__(self, span: slice) -> NDArray[Any]:
        return self.rows[span].reshape(-1, *self.shape[1:])


class _MatchByRow(Match):
    """For rows, such as dicts, that each came in an order of their own."""

    orders: NDArray[np.intp]

    def arrange(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.take_along_axis(np.broadcast_to(values, self.orders.shape), self.orders, axis=1)


def _match_of(matrix: Matrix, known: Labels | None) -> Match:
    orders = [matched.order for matched in matrix.matches]
    if len(orders) == 1 or not any(orders):
        return matrix.match(0)._replace(labels=matrix.labels or known)
    by_row = _MatchByRow(matrix.labels, next(filter(None, orders)), by_name=True)
    by_row.orders = np.array([order or range(matrix.width) for order in orders])
    return by_row


def is_stacked(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and is_block(data[0]) and not is_a(data[0], "pyarrow", "RecordBatch")
    if is_a(data, "xarray", "Dataset"):
        return len(data.sizes) == 2
    return len(shape_of(data) or ()) == 3


def _is_labelled(item: Any) -> bool:
    return may_have_labels(item) or (isinstance(item, list | tuple) and any(map(may_have_labels, item[:1])))


def _stack(source: Any, name: str, shape: Sequence[int], block_rows: int | None = None) -> Stack:
    rounds, members, width = shape
    return Stack(
        source, name, rounds, width, block_rows or small_block_rows(members * width), members=members
    )


def _list_stack(data: Sequence[Any], name: str, known: Labels | None) -> Stack:
    if not any(map(_is_labelled, data)):
        return _stack(data, name, (len(data), *real_array(data[0], name).shape[:2]))
    rounds, matches = [], []
    for number, item in enumerate(data):
        values, matched = read_rows(item, f"round {number} of {name}", known)
        rounds.append(values)
        matches.append(matched)
        known = matched.labels
    return replace(_stack(rounds, name, (len(data), *rounds[0].shape)), labels=known, matches=matches)


def _xarray_stack(data: Any, name: str, known: Labels | None) -> Stack:
    """After time come the members, and then the experts: the last dimension, or a Dataset's variables."""
    data = time_first(as_data_array(data))
    time, _, experts = data.dims
    names, index = data.indexes.get(experts), data.indexes.get(time)
    matched = Match(known) if names is None else match(names.tolist(), known, name)
    time_index.check_order(index, name)
    stack = _lazy_stack(data.variable, name, matched, data.variable.chunksizes.get(time, ()))
    return replace(stack, labels=matched.labels, matches=[matched], index=index)


def _lazy_stack(array: Any, name: str, matched: Match, chunks: Sequence[int]) -> Stack:
    source = _Elsewhere(array, matched)
    return _stack(Buffered(source, chunks), name, array.shape, piece_rows(source.shape[1]))


def _open_stack(data: Any, name: str, known: Labels | None) -> Stack:
    if isinstance(data, list | tuple):
        return _list_stack(data, name, known)
    if is_xarray(data):
        return _xarray_stack(data, name, known)
    if is_sparse(data):
        rounds, members, width = data.shape
        rows = SparseRows(data.reshape(rounds, members * width), name)
        return _stack(_Unfolded(rows, data.shape), name, data.shape)
    if is_tensor(data := viewed(data, name)):
        return _stack(data, name, data.shape)
    if not isinstance(data, np.ndarray) and hasattr(data, "__array__"):
        return _lazy_stack(data, name, Match(), data.chunks[0] if is_a(data, "dask.array", "Array") else ())
    refuse_hidden(data, name)
    array = np.asarray(data)
    return _stack(array, name, array.shape, len(array) if is_readable(array) else None)


def as_stack(data: Any, name: str, known: Labels | None, members: int) -> Matrix:
    """Many rounds: a `Stack`, or a plain matrix that all the members share."""
    if not is_stacked(data):
        if len(getattr(data, "shape", ())) > 3:
            raise ValueError(f"{name} must be (rounds, members, experts), not of shape {tuple(data.shape)}")
        return as_matrix(data, name, known)
    stack = _open_stack(data, name, known)
    if stack.rounds == 0 or stack.width == 0:
        raise ValueError(f"{name} is empty: it has zero {'experts' if stack.rounds else 'rounds'}")
    if stack.members != members:
        raise ValueError(
            f"{name} has shape {stack.rounds, stack.members, stack.width}, but needs "
            f"(rounds, members, experts) with {members} members"
        )
    return stack


def stacked(matrix: Matrix, members: int) -> Stack:
    """A stack as it is, and a plain matrix repeated for each member."""
    if isinstance(matrix, Stack):
        return matrix
    shape = matrix.rounds, members, matrix.width
    stack = _stack(_Repeated(matrix, members), matrix.name, shape, matrix.block_rows)
    return replace(stack, labels=matrix.labels, matches=matrix.matches)


def is_stream_of_rounds(data: Any) -> bool:
    """Whether `data` is an iterator, or a list of stacks. An Arrow reader is one matrix."""
    if isinstance(data, list | tuple):
        return bool(data) and is_stacked(data[0])
    return is_stream(data) and not is_a(data, "pyarrow", "RecordBatchReader")


def read_item(item: Any, known: Labels | None, name: str, members: int) -> Matrix | None:
    """An iterator's item: a stack, or else one round. None for a stack without rounds."""
    if is_stacked(item):
        return None if length_of(item) == 0 else as_stack(item, name, known, members)
    if not is_block(item):
        return row_matrix(item, name, known)
    rows, matched = read_round(item, name, known, members)
    return replace(_stack(rows[None], name, (1, *rows.shape)), labels=matched.labels)


def read_rows(data: Any, name: str, known: Labels | None) -> tuple[Floats, Match]:
    """Independent rows, or one row, with the values in the experts' order."""
    if not is_block(data):
        return read_row(data, name, known)
    if type(data) is np.ndarray or is_tensor(data):
        return as_plain(real_array(data, name)), Match(known)
    matrix = as_matrix(data, name, known, any_order=True)
    return as_plain(np.vstack(list(matrix.blocks()))), _match_of(matrix, known)


def read_rows_beside(leader: Match, data: Any, name: str) -> tuple[Floats, Match]:
    """Rows that came with other data. They are matched by name, or else taken to be in that data's order."""
    rows, matched = read_rows(data, name, leader.labels)
    return as_plain(leader.arrange_beside(rows, matched)), matched


def read_round(data: Any, name: str, known: Labels | None, members: int) -> tuple[Floats, Match]:
    """One round: a row for each member, or one row for all."""
    if is_stacked(data):
        raise ValueError(f"{name} must be one round; use run() for many")
    rows, matched = read_rows(data, name, known)
    if rows.ndim == 2 and len(rows) != members:
        raise ValueError(f"{name} has {len(rows)} rows, but {members} members play this round")
    return rows, matched


def broadcast(values: Floats, name: str, shape: tuple[int, ...]) -> Floats:
    """Plain values of this shape, from values that have it or that lack only its first axis."""
    if values.shape == shape:
        return as_plain(values)
    if values.shape != shape[1:]:
        raise ValueError(f"{name} has shape {values.shape}, but needs {shape} or {shape[1:]}")
    return np.full(shape, values, np.float64)


def one_for_each(data: Any, name: str, count: int) -> Floats:
    """`count` numbers, from as many or from one."""
    if isinstance(data, float):
        return np.full(count, data)
    return broadcast(real_array(series_values(data), name), name, (count,))
