"""Brings records of earlier saved formats up to the present one. docs/saving.md has the formats."""

from typing import Any, TypeAlias

from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow.saving import format_1

Record: TypeAlias = dict[str, Any]

FORMAT = 2


def upgraded(record: Record) -> Record:
    """All of a record but a learner's state, which waits for `learner_state`."""
    if record["format"] > FORMAT:
        raise ValueError(
            f"this state has format {record['format']}, from a newer hedgerow; this one reads up to {FORMAT}"
        )
    if record["format"] != 1:
        return record
    if record["kind"] == "Combiner":
        state = record["state"] and format_1.combiner_state(record["state"], record["learner"]["n_experts"])
        return {**record, "robust": False, "state": state}
    return {**record, "first_read": format_1.first_read(record["state"])}


def learner_state(record: Record, spec: Spec) -> dict[str, Floats]:
    """What an earlier format's state means depends on the rule, which the learner's constructor chooses."""
    state: dict[str, Floats] = record["state"]
    return format_1.learner_state(state, spec) if record["format"] == 1 else state
