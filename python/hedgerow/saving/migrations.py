"""Brings records of earlier saved formats up to the present one. docs/saving.md has the formats."""

from typing import Any, TypeAlias

import numpy as np

Record: TypeAlias = dict[str, Any]

FORMAT = 2


def upgraded(record: Record) -> Record:
    if record["format"] > FORMAT:
        raise ValueError(
            f"this state has format {record['format']}, from a newer hedgerow; this one reads up to {FORMAT}"
        )
    if record["format"] == 1:
        record = _combiner_from_1(record) if record["kind"] == "Combiner" else _learner_from_1(record)
    return record


def _learner_from_1(record: Record) -> Record:
    """It took no offset out of its rounds, and its curve held the best loss in place of the regret."""
    state, is_rust = record["state"], record["backend"] == "rust"
    curve = "curve" if is_rust else "points"
    paid, best = state[curve].reshape(-1, 2).T
    with np.errstate(invalid="ignore"):
        points = np.column_stack([paid, paid - best]).ravel()
    offset = {"offset": np.zeros(2)} if is_rust else {"common": np.zeros(1)}
    state = {**state, **offset, "usual_spread": np.zeros(1), curve: points}
    # Of FTPL's choices, it knew only whether the latest had been read.
    acted = state["acted"][0] if is_rust else state["action"][0] >= 0
    first_read = int(state["rounds" if is_rust else "t"][0]) if acted else None
    return {**record, "state": state, "first_read": first_read}


def _combiner_from_1(record: Record) -> Record:
    """It had no guard, and of a waiting round it kept only the charges."""
    state = record["state"]
    if state is not None:
        due = state["due"]
        charges = state["charges"].reshape(len(due), record["learner"]["n_experts"])
        # Round 0 stands for the rounds, which were not kept.
        rows = np.column_stack([0 * due, due, np.nan * due, charges, np.ones_like(charges)])
        state = {"rounds": state["rounds"], "waiting": rows.ravel()}
    return {**record, "robust": False, "state": state}
