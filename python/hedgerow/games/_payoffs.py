"""Reads a game's matrices, with their rows and columns in the order of the learners' experts."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from hedgerow import _data
from hedgerow._data import Floats, Labels
from hedgerow._data.arrays import real_array
from hedgerow._data.labels import Match, is_numbering, match
from hedgerow._data.libraries import is_a, is_frame
from hedgerow._data.matrix import may_have_labels
from hedgerow.learner.base import Learner

#: The names of the rows, and of the columns.
ActionLabels: TypeAlias = tuple[Labels | None, Labels | None]


class _Read(NamedTuple):
    values: Floats
    rows: Match
    columns: Match


def read_payoffs(
    row: Learner, column: Learner, payoffs: Any, other_payoffs: Any
) -> tuple[Floats, Floats | None, ActionLabels]:
    """Copies that nobody else has, and the actions' labels."""
    if is_a(payoffs, "xarray", "DataArray") and {*payoffs.dims} == {*getattr(other_payoffs, "dims", ())}:
        other_payoffs = other_payoffs.transpose(*payoffs.dims)
    shape = row.n_experts, column.n_experts
    first = last = _read(payoffs, "payoffs", shape, Match(row.labels), Match(column.labels))
    if other_payoffs is not None:
        last = _read(other_payoffs, "other_payoffs", shape, first.rows, first.columns)
    return first.values, None if last is first else last.values, (_names(last.rows), _names(last.columns))


def _names(matched: Match) -> Labels | None:
    return None if matched.labels is None or is_numbering(matched.labels) else matched.labels


def _read(data: Any, name: str, shape: tuple[int, int], rows: Match, columns: Match) -> _Read:
    """An axis without labels is in the order that `rows` or `columns` was found in."""
    if is_a(data, "xarray", "DataArray") and data.ndim == 2:
        # As a frame it keeps its dimensions' order, even if the second holds times.
        data = data.to_pandas()
    index, found = None, Match()
    if is_frame(data) or (isinstance(data, list | tuple) and data and may_have_labels(data[0])):
        matrix = _data.as_matrix(data, name, _names(columns), any_order=True)
        data, index, found = matrix.rows(0, matrix.rounds), matrix.index, matrix.match(0)
    values = real_array(data, name)
    if values.shape != shape:
        hint = "; it looks transposed" if values.shape == shape[::-1] else ""
        raise ValueError(
            f"{name} has shape {values.shape}, but needs a row for each of the row learner's {shape[0]} "
            f"experts and a column for each of the column learner's {shape[1]}{hint}"
        )
    values, columns = (values, found) if found.by_name else (columns.arrange(values), columns)
    found = Match() if index is None else match(index.tolist(), _names(rows), f"the index of {name}")
    rows = found if found.by_name else rows
    values = np.array(rows.arrange(values.T).T, np.float64, order="C")
    if not (finite := np.isfinite(values)).all():
        place = np.unravel_index(finite.argmin(), shape)
        row, column = (
            (axis.labels or range(at + 1))[at] for axis, at in zip((rows, columns), place, strict=True)
        )
        shown = str(values[place]).replace("nan", "NaN")
        raise ValueError(f"{name} must be finite, but row {row!r}, column {column!r} is {shown}")
    return _Read(values, rows, columns)
