"""Reads a long frame into arrays, and refuses rows that have no place."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from hedgerow import _core
from hedgerow._data import Floats, Labels, allocate, as_matrix
from hedgerow._data.arrays import real_array
from hedgerow._data.labels import Match
from hedgerow._data.outcome_column import refuse_outcome_column
from hedgerow.batch.engines import Indices
from hedgerow.panel.frames import Coded, LongFrame
from hedgerow.panel.roles import Roles
from hedgerow.panel.ticks import NEVER, Ticks, is_null, read_ticks

# A level that was once float32, or a sum of steps, is still the same level.
_LEVEL_DIGITS = 7
# This many rows show whether a column is worth comparing with all the outcomes.
_SAMPLE = 1000
# From about here, a copy takes longer than starting a thread.
_LEAST_ASIDE = 1 << 19


class Rows(NamedTuple):
    """Rows with the numbers of their groups and stamps. A stamp is a time with its time of issue."""

    groups: Indices
    stamps: Indices
    outcomes: Floats
    #: (experts, rows).
    forecasts: Floats

    @classmethod
    def none(cls, n_experts: int) -> "Rows":
        return cls(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0), np.empty((n_experts, 0)))

    def _map(self, change: Callable[[Any], Any]) -> "Rows":
        return Rows(*map(change, self))

    def select(self, rows: Indices) -> "Rows":
        return self._map(lambda column: column.take(rows, axis=-1))

    def after(self, first: int) -> "Rows":
        return self._map(lambda column: column[..., first:])

    def with_room_for(self, more: int) -> "Rows":
        """These rows, followed by blank ones."""
        count = len(self.groups)
        longer = self._map(lambda old: allocate((*old.shape[:-1], count + more), old.dtype.type))
        for old, new in zip(self, longer, strict=True):
            new[..., :count] = old
        return longer


class Reader:
    def __init__(self, frame: LongFrame, roles: Roles) -> None:
        self.frame, self._roles = frame, roles

    def refusal(self, row: int, problem: str) -> ValueError:
        """Names the row by its position, its group and its times."""
        cells = ((name, self.frame.cell(name, row)) for name in (*self._roles.keys, *self._roles.times))
        shown = (f"{name}={cell!r}" if isinstance(cell, str) else f"{name}={cell}" for name, cell in cells)
        return ValueError(f"row {row} ({', '.join(shown)}): {problem}")

    def _refuse_values(self, coded: Coded, are_bad: list[bool], problem: str) -> None:
        if any(are_bad):
            raise self.refusal(int(np.array(are_bad)[coded.codes].argmax()), problem)

    def _key(self, name: Hashable) -> Coded:
        coded = self.frame.coded(name)
        if not {*map(type, coded.values)} <= {str, int}:
            self._refuse_values(coded, [*map(is_null, coded.values)], f"the key {name!r} is null")
        if name != self._roles.quantile:
            return coded
        levels = real_array(coded.values, f"column {name!r}").astype(float).round(_LEVEL_DIGITS).tolist()
        self._refuse_values(
            coded, [not 0 < level < 1 for level in levels], "a quantile must lie strictly between 0 and 1"
        )
        return Coded(levels, coded.codes)

    def keys(self) -> list[Coded]:
        return [self._key(name) for name in self._roles.keys]

    def _ticks(self, name: Hashable, clock: str | None, whose: str) -> Ticks:
        ticks = read_ticks(self.frame, name)
        if ticks.values.min() == NEVER:
            raise self.refusal(int(ticks.values.argmin()), f"{name!r} is null")
        if clock not in (None, ticks.clock):
            raise TypeError(f"column {name!r} holds {ticks.clock}, which do not compare with {whose} {clock}")
        return ticks

    def times(self, clock: str | None) -> tuple[Ticks, Indices]:
        """Each row's time, and the latest time whose outcome it may know."""
        time, issued = self._roles.time, self._roles.issued
        ticks = self._ticks(time, clock, "the earlier frames'")
        if issued is None:
            return ticks, ticks.values - 1
        issues = self._ticks(issued, ticks.clock, f"column {time!r} and its").values
        if (is_late := issues >= ticks.values).any():
            problem = f"{issued!r} must be before {time!r}, or the forecast would know its own outcome"
            raise self.refusal(int(is_late.argmax()), problem)
        return ticks, issues

    def _forecasts(self, name: Hashable) -> Floats:
        try:
            return self.frame.floats(name)
        except TypeError as error:
            hint = "" if self._roles.experts else "; if it is no expert, drop it or pass experts="
            raise TypeError(f"{error}{hint}") from None

    @contextmanager
    def copying_numbers(
        self, experts: Labels, has_outcomes: bool, rows: Rows, threads: int | None
    ) -> Iterator[None]:
        """Fills in the outcomes at once, and the forecasts meanwhile, on another thread if that pays."""
        columns = [self._forecasts(name) for name in experts]
        rows.outcomes[:] = self.frame.floats(self._roles.outcome) if has_outcomes else np.nan
        # A row without any forecast teaches nothing, so it can be learnt if it comes again with some.
        blank = np.flatnonzero(np.isnan(columns[0]))
        for column in columns[1:]:
            blank = blank[np.isnan(column[blank])]
        rows.outcomes[blank] = np.nan
        copy = partial(np.stack, columns, out=rows.forecasts)
        if rows.forecasts.size < _LEAST_ASIDE or _core.thread_count(threads) == 1:
            copy()
            yield
            return
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as pool:
            copying = pool.submit(copy)
            yield
            copying.result()

    def refuse_outcome_among(self, experts: Labels, rows: Rows) -> None:
        """For experts who were not named: a join may have left a second column of outcomes."""
        known = np.flatnonzero(~np.isnan(rows.outcomes[:_SAMPLE]))
        if (rows.forecasts[:, known] == rows.outcomes[known]).all(axis=1).any():
            matrix = as_matrix(rows.forecasts.T, "forecasts")
            named = replace(matrix, labels=experts, matches=[Match(experts, by_name=True)])
            refuse_outcome_column(named, rows.outcomes, None, are_new=True, advice="name it in experts=")
