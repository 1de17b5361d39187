"""A panel's state as a saved record, and back. docs/saving.md has the names."""

from typing import Any

import numpy as np

from hedgerow._data import Floats, decode_labels, encode_labels
from hedgerow.batch.engines import Indices
from hedgerow.forecast.combiner import Combiner
from hedgerow.panel.bank import Bank
from hedgerow.panel.groups import Groups
from hedgerow.panel.roles import Roles
from hedgerow.panel.rows import Rows
from hedgerow.panel.state import State
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder, revive


def _halved(ticks: Indices) -> Floats:
    """A float64 cannot hold every time, so each is kept as its high and its low 32 bits."""
    return np.column_stack(np.divmod(ticks.ravel(), 2**32)).astype(float)


def _joined(halves: Floats) -> Indices:
    high, low = halves.astype(np.int64).reshape(-1, 2).T
    return np.asarray(high * 2**32 + low)


def _labels(entries: Any) -> tuple[Any, ...]:
    return decode_labels(entries) or ()


def record_of(state: State, inner: Recorder) -> Record:
    arrays = {
        "calendar": _halved(state.calendar),
        "ledger": state.ledger,
        "latest": _halved(state.latest),
        **{f"links.{key}": pairs for key, pairs in enumerate(state.groups.links, 1)},
        **{f"waiting.{name}": column for name, column in state.waiting._asdict().items()},
    }
    return {
        "experts": encode_labels(state.experts),
        "library": state.library,
        "clock": state.clock,
        "keys": [encode_labels(tuple(values)) for values in state.groups.values],
        "banks": [inner(bank.members) for bank in state.banks],
        "state": {name: np.array(values, float).ravel() for name, values in arrays.items()},
    }


def state_of(record: Record, roles: Roles, template: Combiner) -> State:
    def integers(name: str) -> Indices:
        return np.asarray(record["state"][name], np.int64)

    arrays, experts = record["state"], _labels(record["experts"])
    links = [integers(f"links.{key}").reshape(-1, 2) for key in range(1, len(roles.keys))]
    state = State(
        roles,
        template,
        experts,
        record["library"],
        record["clock"],
        Groups(roles.keys, [list(_labels(values)) for values in record["keys"]], links),
        [],
        _joined(arrays["calendar"]).reshape(-1, 2),
        integers("ledger"),
        _joined(arrays["latest"]),
        Rows(
            integers("waiting.groups"),
            integers("waiting.stamps"),
            arrays["waiting.outcomes"],
            arrays["waiting.forecasts"].reshape(len(experts), -1),
        ),
    )
    members = [revive(bank, record.get("backend")) for bank in record["banks"]]
    return state._replace(banks=[Bank(*bank) for bank in zip(state.groups_of_banks(), members, strict=True)])
