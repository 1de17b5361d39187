"""Brings records of earlier saved formats up to the present one. docs/saving.md has the formats."""

from typing import Any, TypeAlias

import numpy as np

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
    return fitted(format_1.learner_state(state, spec) if record["format"] == 1 else state, spec)


def fitted(state: dict[str, Floats], spec: Spec) -> dict[str, Floats]:
    """Fixed Share may be saved as tilts, or without its zeros. This takes one learner, or its copies."""
    if spec.rule == "fixed_share":
        state = {"posterior_floor": np.zeros_like(state["rounds"]), **state}
    if "tilts" not in state:
        return state
    if spec.rule == "log_share":
        return {"memory_tilts": np.zeros_like(state["tilts"]), **state}
    prior = np.full(spec.n_experts, 1 / spec.n_experts) if spec.per_expert is None else spec.per_expert
    rounds, tilts = state["rounds"][:, None], state["tilts"].reshape(-1, spec.n_experts)
    alpha = np.broadcast_to(spec.parameters.get("alpha", 1 / (rounds + 1)), tilts.shape)
    kept = np.maximum(np.exp(np.where(prior > 0, tilts, 0)) - alpha, 0)
    posterior = prior * np.divide(kept, 1 - alpha, out=np.ones_like(kept), where=alpha < 1)
    return {**state, "posterior": posterior.ravel(), "posterior_sum": np.ones(len(rounds))}
