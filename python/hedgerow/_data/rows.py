"""One value for each expert: a round, a prior or a mask."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hedgerow._data.arrays import PLAIN, Floats, check_real
from hedgerow._data.labels import Labels, Match, is_numbering, match
from hedgerow._data.libraries import is_frame, is_named_tuple, is_sparse
from hedgerow._data.open_frame import open_frame
from hedgerow._data.row_numbers import refuse_row_numbers
from hedgerow._data.series import as_floats, series_index, series_values
from hedgerow._data.sparse import dense_row, row_entries
from hedgerow._data.tensors import from_tensor, is_tensor


def _series_names(series: Any, known: Labels | None) -> list[Any] | None:
    """An index that only counts from 0 gives positions, unless those are the `known` labels."""
    if (index := series_index(series)) is None:
        return None
    names: list[Any] = index.tolist()
    only_counts = is_numbering(names) and names == sorted(names)
    return None if only_counts and not (known and len(known) == len(names) and is_numbering(known)) else names


def _named_row(names: list[Any], values: Any, name: str, known: Labels | None) -> tuple[Floats, Match]:
    def column(position: int) -> Any:
        value = values[position]
        return np.asarray([from_tensor(value, name) if is_tensor(value) else value])

    refuse_row_numbers(names, column, known, name)
    try:
        row = as_floats(values, name)
    except TypeError:
        for position, label in enumerate(names):
            check_real(column(position), f"column {label!r} of {name}")
        raise
    matched = match(names, known, name)
    return matched.arrange(row), matched


def read_row(data: Any, name: str, known: Labels | None) -> tuple[Floats, Match]:
    """The values in the experts' order, and how they were matched."""
    # `itertuples` renames any column that is no identifier, so fields count only if they are the labels.
    if known and is_named_tuple(data) and {*data._fields} == {*known}:
        data = data._asdict()
    if isinstance(data, PLAIN) or is_tensor(data):
        return as_floats(data, name), Match(known)
    if type(data) is not dict and is_sparse(data):
        return dense_row(*row_entries(data, name), name), Match(known)
    if not isinstance(data, dict) and is_frame(data):
        frame = open_frame(data, name, known)
        if frame.shape[0] != 1:
            raise ValueError(f"{name} must be one round, not {frame.shape[0]}; use run() for many")
        return as_floats(frame[0:1][0], name), frame.match
    if isinstance(data, Mapping):
        return _named_row(list(data), list(data.values()), name, known)
    if (names := _series_names(data, known)) is not None:
        return _named_row(names, np.asarray(series_values(data)), name, known)
    return as_floats(data, name), Match(known)


def as_row(data: Any, name: str, known: Labels | None) -> tuple[Floats, Labels | None]:
    """One value for each expert, in the order of the `known` labels if it has labels too."""
    row, matched = read_row(data, name, known)
    return row, matched.labels


def as_vector(data: Any, name: str) -> Floats:
    """One value for each expert, where no labels are kept. It may be `data` itself."""
    return read_row(data, name, None)[0]


def as_row_beside(leader: Match, data: Any, name: str) -> tuple[Floats, Labels | None]:
    """A row that came with other data. It is matched by name, or else taken to be in that data's order."""
    row, matched = read_row(data, name, leader.labels)
    return leader.arrange_beside(row, matched), matched.labels


def as_rows(
    first: Any, first_name: str, second: Any, second_name: str, known: Labels | None = None
) -> tuple[Floats, Floats | None, Labels | None]:
    """A row, the row beside it unless that is None, and their labels."""
    row, matched = read_row(first, first_name, known)
    return (
        (row, None, matched.labels) if second is None else (row, *as_row_beside(matched, second, second_name))
    )
