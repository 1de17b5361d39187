"""All that a panel has learnt. A call makes a new state, so one that fails has changed nothing."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow import _core
from hedgerow._data import Floats, Labels
from hedgerow.batch.engines import Indices
from hedgerow.batch.sections import groups as positions_by_key
from hedgerow.forecast.combiner import Combiner
from hedgerow.panel.bank import Bank, RowError
from hedgerow.panel.groups import NO_PAIRS, Groups, number_pairs
from hedgerow.panel.roles import Roles
from hedgerow.panel.rows import Reader, Rows
from hedgerow.panel.ticks import NEVER
from hedgerow.roster.change import Change


class State(NamedTuple):
    roles: Roles
    #: Where a new group starts. It has been given its size.
    template: Combiner
    experts: Labels
    #: The library of the latest frame, and the kind of its times.
    library: str
    clock: str | None
    groups: Groups
    #: One for each level of quantile, or else one.
    banks: Sequence[Bank]
    #: Each stamp's time and issue.
    calendar: Indices
    #: Which rows have been taken, as the core keeps it.
    ledger: Indices
    #: The time of the latest outcome that each group's combiner has learnt.
    latest: Indices
    #: Rows that have been taken, but whose outcomes lie after their group's latest issue.
    waiting: Rows

    @classmethod
    def blank(cls, roles: Roles, template: Combiner, experts: Labels, library: str) -> "State":
        sized, nothing = template._with(template._parts_for(len(experts))), np.empty(0, np.int64)
        groups, waiting = Groups.none(roles.keys), Rows.none(len(experts))
        return cls(roles, sized, experts, library, None, groups, [], NO_PAIRS, nothing, nothing, waiting)

    @property
    def levels(self) -> Floats | None:
        """Each group's quantile, if a column gives it."""
        if self.roles.quantile is None:
            return None
        column = self.groups.columns()[self.roles.quantile]
        return np.array(column.values, np.float64).take(column.codes)

    def groups_of_banks(self) -> list[Indices]:
        if self.roles.quantile is None:
            return [np.arange(self.groups.size)]
        return positions_by_key(self.groups.columns()[self.roles.quantile].codes)

    def _template_of(self, bank: int) -> Combiner:
        if self.roles.quantile is None:
            return self.template
        like, level = self.template, self.groups.values[-1][bank]
        return Combiner(like.learner, "pinball", like._gradient, quantile=level, robust=like.robust)

    def _admit(self, reader: Reader, rows: Rows) -> "State":
        """A state that has the frame's groups and stamps, whose numbers it writes to the rows."""
        groups = self.groups.including(reader.keys(), rows.groups)
        times, issues = reader.times(self.clock)
        calendar = number_pairs(self.calendar, times.values, issues, rows.stamps)
        latest = np.concatenate([self.latest, np.full(groups.size - len(self.latest), NEVER)])
        return self._replace(
            library=reader.frame.library, clock=times.clock, groups=groups, calendar=calendar, latest=latest
        )

    def _plan(self, errand: str, rows: Rows, threads: int | None) -> tuple[_core.Plan, Indices]:
        latest, waiting = self.latest.copy(), len(self.waiting.groups)
        return _core.Plan(errand, rows[:3], waiting, self.calendar, self.ledger, latest, threads), latest

    def _follow(self, plan: _core.Plan, rows: Rows, threads: int | None) -> tuple[list[Bank], Floats]:
        """New banks, and each row's prediction."""
        banks, predictions = [], np.full(len(rows.groups), np.nan)
        for at, groups in enumerate(self.groups_of_banks()):
            banks.append(Bank.of(groups, self._template_of(at), next(iter(self.banks[at:]), None)))
            banks[-1].follow(plan, rows, predictions, threads)
        return banks, predictions

    def _settled(self, threads: int | None) -> list[Bank]:
        """The banks once they have learnt the rows that wait."""
        return self._follow(self._plan("learn_all", self.waiting, threads)[0], self.waiting, threads)[0]

    def weights(self) -> Floats:
        weights = np.empty((self.groups.size, len(self.experts)))
        for groups, members in self._settled(None):
            weights[groups] = members.weights()
        return weights

    def changed(self, change: Change, roles: Roles) -> "State":
        """After a change of experts. A newcomer sleeps through the rows that still wait."""
        assert change.labels is not None
        banks, latest, waiting = self.banks, self.latest, self.waiting
        if roles.issued is None:
            # Any later row may know these outcomes, so the experts who forecast them can learn them first.
            plan, latest = self._plan("learn_all", waiting, None)
            banks, waiting = self._follow(plan, waiting, None)[0], Rows.none(len(self.experts))
        forecasts = np.ascontiguousarray(change.applied(waiting.forecasts.T, np.nan).T)
        return self._replace(
            roles=roles,
            template=self.template._changed(change),
            experts=change.labels,
            banks=[Bank(groups, members.changed(change)) for groups, members in banks],
            latest=latest,
            waiting=waiting._replace(forecasts=forecasts),
        )

    def take(self, reader: Reader, *, predicts: bool, learns: bool, threads: int | None) -> "Visit":
        """Works on the rows that wait, followed by the frame's."""
        rows, first = self.waiting.with_room_for(reader.frame.rows), len(self.waiting.groups)
        new = rows.after(first)
        with reader.copying_numbers(self.experts, learns, new, threads):
            state = self._admit(reader, new)
            plan, latest = state._plan("predict" if predicts else "learn", rows, threads)
        if learns and self.roles.experts is None and not self.banks:
            reader.refuse_outcome_among(self.experts, new)
        if (pair := plan.duplicates()) is not None:
            problem = f"it has the same keys as row {pair[0] - first}; drop one, or add a column to by="
            raise reader.refusal(pair[1] - first, problem)
        try:
            (banks, predictions), waits = state._follow(plan, rows, threads), plan.waiting()
            state = state._replace(
                banks=banks, ledger=plan.ledger(), latest=latest, waiting=rows.select(waits)
            )
            if learns:
                state._try_waiting(waits, threads)
        except RowError as error:
            raise state._refusal(error, rows, first, reader) from None
        if predicts:
            state._uncross(new, predictions[first:])
        new_groups, overtaken = state.groups.size - len(self.latest), plan.overtaken() - first
        return Visit(state, new, predictions[first:], overtaken, *plan.counts(), new_groups)

    def _uncross(self, rows: Rows, predictions: Floats) -> None:
        if (levels := self.levels) is not None:
            series = self.groups.without_last_key()[rows.groups]
            _core.uncross(series, rows.stamps, levels[rows.groups], predictions)

    def _try_waiting(self, places: Indices, threads: int | None) -> None:
        """A row that could not be learnt would block its group for good, so it is refused now."""
        try:
            self._settled(threads)
        except RowError as error:
            raise RowError(int(places[error.row]), error.expert, error.problem) from None

    def _refusal(self, error: RowError, rows: Rows, first: int, reader: Reader) -> ValueError:
        expert = "" if error.expert is None else f"in column {self.experts[error.expert]!r}, "
        if error.row >= first:
            return reader.refusal(error.row - first, expert + error.problem)
        group = rows.groups[error.row]
        keys = (f"{name}={key.values[key.codes[group]]!r}" for name, key in self.groups.columns().items())
        return ValueError(f"a row of an earlier call ({', '.join(keys)}): {expert}{error.problem}")


class Visit(NamedTuple):
    """What one frame has brought."""

    state: State
    rows: Rows
    predictions: Floats
    #: The rows that were issued before an outcome that their group had learnt already.
    overtaken: Indices
    learnt: int
    already_learnt: int
    new_groups: int
