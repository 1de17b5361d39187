"""The public class of panels."""

import threading
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hedgerow import _checks
from hedgerow._data import Labels, decode_labels, encode_labels
from hedgerow._data.labels import match
from hedgerow.forecast.combiner import Combiner
from hedgerow.panel import records
from hedgerow.panel.frames import key_column, new_frame, open_long_frame
from hedgerow.panel.result import PanelResult, PanelUpdate
from hedgerow.panel.roles import Roles
from hedgerow.panel.rows import Reader
from hedgerow.panel.state import State
from hedgerow.quantiles.combiner import QuantileCombiner
from hedgerow.roster.changeable import Changeable, Request
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder, Saveable, revive


def _checked_template(combiner: Any, roles: Roles) -> Combiner:
    if not isinstance(combiner, Combiner):
        raise TypeError(f"combiner must be a Combiner, which each group copies, not {combiner!r:.60}")
    if isinstance(combiner, QuantileCombiner):
        raise TypeError(
            "a panel takes its levels from the column that quantile= names, not from its combiner"
        )
    if roles.quantile is not None and combiner._loss.name not in ("square", "pinball"):
        raise ValueError(f"quantile= learns under the pinball loss, not the {combiner._loss.name} loss")
    template = combiner._snapshot()
    if template._parts is not None and len(template._parts[1].export()["waiting"]):
        raise ValueError("combiner has rounds waiting under a delay, so groups cannot start from it")
    if roles.experts is not None:
        _check_fit(template, roles.experts)
    return template


def _check_fit(template: Combiner, experts: Labels) -> None:
    if template.labels is not None:
        match(experts, template.labels, "experts")
    elif (learner := template.learner) is not None and learner.n_experts != len(experts):
        raise ValueError(
            f"the combiner is for {learner.n_experts} experts, but there are {len(experts)}: "
            f"{list(experts)!r:.300}"
        )


class Panel(Saveable, Changeable):
    """Combines the forecasts of many series, from a long pandas, Polars or Arrow frame in any row order.

    Each group has weights of its own. A row is predicted from its group's outcomes whose `time` is at
    or before its `issued`, and no others. Without `issued`, it is from those before its `time`.

    Args:
        combiner: What each new group starts as a copy of. By default `Combiner()`.
        by: The column or columns that tell the groups apart. None makes all the rows one group.
        time: The column of the times that are forecast: dates, times or whole numbers.
        outcome: The column of outcomes, which are null where they are not known.
        issued: The column of the last times whose outcomes the forecasts could know, such as "cutoff".
        quantile: A column of levels. Each has its own weights under the pinball loss, and the
            predictions for one time never cross.
        experts: The columns of forecasts. By default, all those that have no other role.

    >>> import pandas as pd
    >>> past = pd.DataFrame({"unique_id": ["a", "b"], "ds": 1, "y": [9, 13], "low": 9.0, "high": 13.0})
    >>> panel = Panel()
    >>> panel.run(past).predictions.tolist()
    [11.0, 11.0]
    >>> panel.predict(past.assign(ds=2)).tolist()
    [9.0, 13.0]
    """

    _own = frozenset({"_roles", "_template", "_state", "_lock"})

    def __init__(
        self,
        combiner: Combiner | None = None,
        by: Hashable | Iterable[Hashable] = "unique_id",
        time: Hashable = "ds",
        outcome: Hashable = "y",
        issued: Hashable = None,
        quantile: Hashable = None,
        experts: Iterable[Hashable] | None = None,
    ) -> None:
        self._roles = Roles.checked(by, time, outcome, issued, quantile, experts)
        self._template = _checked_template(Combiner() if combiner is None else combiner, self._roles)
        self._state: State | None = None
        self._lock = threading.Lock()

    @property
    def labels(self) -> Labels | None:
        """The experts' columns; None until they are known."""
        return self._state.experts if self._state else self._template.labels or self._roles.experts

    @property
    def n_groups(self) -> int:
        """The number of groups seen so far."""
        return self._state.groups.size if self._state else 0

    @property
    def weights(self) -> Any:
        """Each group's keys and its weights after all the outcomes so far; None before the first frame.

        It is a frame of the library that the latest one came from.
        """
        if (state := self._state) is None:
            return None
        keys = {name: key_column(state.library, column) for name, column in state.groups.columns().items()}
        return new_frame(state.library, keys | dict(zip(state.experts, state.weights().T, strict=True)))

    def _open(self, data: Any, needs_outcome: bool) -> tuple[State, Reader]:
        state, frame = self._state, open_long_frame(data)
        experts = self._roles.find_experts(frame, state.experts if state else self.labels, needs_outcome)
        if state is None:
            _check_fit(self._template, experts)
            state = State.blank(self._roles, self._template, experts, frame.library)
        return state, Reader(frame, self._roles)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        if self._lock.locked():
            raise RuntimeError(
                "this panel is in use by another call; give each thread its own, or use a lock"
            )
        with self._lock:
            yield

    def run(self, frame: Any, *, threads: int | None = None) -> PanelResult:
        """A backtest: predicts every row and learns every outcome, carrying on from the present state.

        A row that was learnt already is not learnt again. One that was issued before an outcome which its
        group has learnt is predicted as NaN. The result counts both. A call that fails changes nothing.
        """
        threads = _checks.threads(threads)
        with self._changing():
            state, reader = self._open(frame, needs_outcome=True)
            if not reader.frame.rows:
                raise ValueError("the frame is empty: it has zero rows")
            visit = state.take(reader, predicts=True, learns=True, threads=threads)
            result, self._state = PanelResult(visit, reader.frame), visit.state
        return result

    def update(self, frame: Any, *, threads: int | None = None) -> PanelUpdate:
        """Learns the rows that have an outcome and were not learnt before, however late they come."""
        threads = _checks.threads(threads)
        with self._changing():
            state, reader = self._open(frame, needs_outcome=True)
            if not reader.frame.rows:
                return PanelUpdate(0, 0, 0, 0)
            visit = state.take(reader, predicts=False, learns=True, threads=threads)
            self._state = visit.state
        return PanelUpdate._of(visit)

    def predict(self, frame: Any, *, threads: int | None = None) -> Any:
        """A series of predictions, in the frame's order. It reads no outcomes, and changes nothing."""
        threads = _checks.threads(threads)
        state, reader = self._open(frame, needs_outcome=False)
        if not reader.frame.rows:
            return reader.frame.series(np.empty(0), "prediction")
        visit = state.take(reader, predicts=True, learns=False, threads=threads)
        if len(overtaken := visit.overtaken):
            raise reader.refusal(
                int(overtaken.min()),
                "its group has learnt outcomes from after this forecast was issued, so a prediction would "
                "look ahead; for a backtest, use run() on a new panel",
            )
        return reader.frame.series(visit.predictions, "prediction")

    def _change_experts(self, request: Request) -> None:
        with self._changing():
            labels, template = self.labels, self._template
            change = request(None if labels is None else len(labels), labels)
            # This refuses a column that has another role.
            listed = Roles.checked(*self._roles._replace(experts=change.labels))
            roles = self._roles if self._roles.experts is None else listed
            if (state := self._state and self._state.changed(change, roles)) is not None:
                template = state.template
            elif template.learner is not None:
                template = template._changed(change)
            vars(self).update(_roles=roles, _template=template, _state=state)

    def _record(self, inner: Recorder) -> Record:
        state = self._state
        return {
            "roles": encode_labels(self._roles),
            "template": inner(state.template if state else self._template),
            **(records.record_of(state, inner) if state else {"state": None}),
        }

    def _restore(self, record: Record) -> None:
        roles: Any = decode_labels(record["roles"])
        Panel.__init__(self, revive(record["template"], record.get("backend")), *roles)
        if record["state"] is not None:
            self._state = records.state_of(record, self._roles, self._template)

    def __repr__(self) -> str:
        template = self._state.template if self._state else self._template
        roles = self._roles._asdict().items()
        shown = (
            f"{role}={list(name) if isinstance(name, tuple) else name!r}"
            for role, name in roles
            if name is not None
        )
        return f"Panel({template!r}, {', '.join(shown)})"
