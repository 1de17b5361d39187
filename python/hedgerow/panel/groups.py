"""Numbers the groups in the order in which they first appear, so that a number holds from call to call."""

from collections.abc import Hashable, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from hedgerow import _core
from hedgerow._data import Labels
from hedgerow._data.instants import instant
from hedgerow.batch.engines import Indices
from hedgerow.panel.frames import Coded

NO_PAIRS: Indices = np.empty((0, 2), np.int64)


def number_pairs(known: Indices, lefts: Indices, rights: Indices, out: Indices) -> Indices:
    """Writes each pair's number to `out`, and returns the known pairs followed by the new ones."""
    firsts = _core.number_pairs(known, lefts, rights, out)
    return np.concatenate([known, np.column_stack([lefts[firsts], rights[firsts]])])


def _are_plain(values: list[Any]) -> bool:
    return {*map(type, values)} <= {str, int}


def _comparable(values: list[Any]) -> list[Hashable]:
    """Equal instants are equal, whatever their type."""
    return values if _are_plain(values) else [instant(value) or value for value in values]


def _sort(value: Any) -> str:
    if (found := instant(value)) is not None:
        return "times with a zone" if found.zoned else "times without a zone"
    return "text" if isinstance(value, str) else "numbers" if isinstance(value, Number) else "other values"


def _extended(known: list[Any], column: Coded, name: Hashable) -> Coded:
    """The column coded by the known values, followed by its new ones."""
    if _are_plain(column.values) and column.values[: len(known)] == known:
        return column
    places = dict(zip(_comparable(known), range(len(known)), strict=True))
    codes = np.array([places.setdefault(key, len(places)) for key in _comparable(column.values)], np.int64)
    if known and codes.min() >= len(known) and (sort := _sort(column.values[0])) not in map(_sort, known):
        raise TypeError(
            f"column {name!r} holds {sort} such as {column.values[0]!r}, but it held {_sort(known[0])} "
            f"such as {known[0]!r}, so every group would start again; convert it"
        )
    distinct, firsts = np.unique(codes, return_index=True)
    new = [column.values[first] for first in firsts[distinct >= len(known)].tolist()]
    return Coded(known + new, codes.take(column.codes))


class Groups(NamedTuple):
    names: Labels
    #: Each key column's distinct values.
    values: list[list[Any]]
    #: For each column after the first, the pairs of a group by the columns before it and one of its values.
    links: list[Indices]

    @classmethod
    def none(cls, names: Labels) -> "Groups":
        return cls(names, [[] for _ in names], [NO_PAIRS for _ in names[1:]])

    @property
    def size(self) -> int:
        """Without any key, all the rows are one group."""
        return len(self.links[-1]) if self.links else len(self.values[0]) if self.values else 1

    def including(self, keys: Sequence[Coded], out: Indices) -> "Groups":
        """These groups and those of some rows, whose numbers it writes to `out`."""
        columns = [_extended(*column) for column in zip(self.values, keys, self.names, strict=True)]
        out[:] = columns[0].codes if columns else 0
        links = [
            number_pairs(known, out.copy(), np.asarray(column.codes, np.int64), out)
            for known, column in zip(self.links, columns[1:], strict=True)
        ]
        return Groups(self.names, [column.values for column in columns], links)

    def without_last_key(self) -> Indices:
        """Each group's number among the groups by all the other keys."""
        return self.links[-1][:, 0] if self.links else np.zeros(self.size, np.int64)

    def columns(self) -> dict[Hashable, Coded]:
        """The keys, with a row for each group."""
        numbers, codes = np.arange(self.size), []
        for pairs in reversed(self.links):
            numbers, own = pairs[numbers].T
            codes.append(own)
        return dict(zip(self.names, map(Coded, self.values, [numbers, *codes[::-1]]), strict=True))
