"""Combiners of one kind for some of the groups, and how they follow a plan."""

import re
from collections.abc import Callable
from typing import NamedTuple

from hedgerow import _core
from hedgerow._data import Floats
from hedgerow.batch.combiners import CombinerMembers
from hedgerow.batch.engines import Indices
from hedgerow.batch.lone import LoneCombiner
from hedgerow.batch.sections import CombinerSections
from hedgerow.forecast.combiner import Combiner
from hedgerow.panel.rows import Rows

_COMPLAINT = re.compile(r"round (\d+)(?:, expert (\d+))?: (.*)", re.DOTALL)


class RowError(ValueError):
    """A combiner has refused a row."""

    def __init__(self, row: int, expert: int | None, problem: str) -> None:
        super().__init__(row, expert, problem)
        self.row, self.expert, self.problem = row, expert, problem


def _blame_row(error: ValueError, row_of_round: Callable[[int], int]) -> ValueError:
    if (complaint := _COMPLAINT.search(str(error))) is None:
        return error
    round_, expert, problem = complaint.groups()
    return RowError(row_of_round(int(round_)), None if expert is None else int(expert), problem)


class Bank(NamedTuple):
    #: The number of each member's group.
    groups: Indices
    members: CombinerMembers

    @classmethod
    def of(cls, groups: Indices, template: Combiner, before: "Bank | None") -> "Bank":
        """A copy of the bank from `before`, followed by a copy of the template for each new group."""
        if before is not None and len(before.groups) == len(groups):
            return before.copy()
        members = CombinerMembers([template], len(groups), 0)
        if before is not None:
            members.start_with(before.members)
        return cls(groups, members)

    def copy(self) -> "Bank":
        return Bank(self.groups, self.members.snapshot())

    def follow(self, plan: _core.Plan, rows: Rows, predictions: Floats, threads: int | None) -> None:
        """Plays each member's steps. An error spoils the members."""
        engine, done = self.members._engine, 0
        if isinstance(engine, CombinerSections):
            return self._follow_in_numpy(engine, plan, rows, predictions)
        assert isinstance(engine, _core.CombinerBatchEngine)
        try:
            while done < len(self.groups):
                done = engine.follow(
                    plan, self.groups, (rows.forecasts, rows.outcomes), predictions, done, threads
                )
        except ValueError as error:
            member: int = vars(error).get("member", 0)
            raise _blame_row(error, lambda step: plan.steps(self.groups[member])[step][0]) from None

    def _follow_in_numpy(
        self, engine: CombinerSections, plan: _core.Plan, rows: Rows, predictions: Floats
    ) -> None:
        for [member], lone in engine.sections:
            assert isinstance(lone, LoneCombiner)
            for row, predicts, learns in plan.steps(self.groups[member]):
                forecasts, outcome = rows.forecasts[:, row].copy(), rows.outcomes[row] if learns else None
                try:
                    prediction = lone.engine.step(forecasts, outcome, None)
                except ValueError as error:
                    raise _blame_row(error, lambda _, row=row: row) from None  # type: ignore[misc]
                if predicts:
                    predictions[row] = prediction
