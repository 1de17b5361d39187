"""Exported state with a row for each member, and arithmetic along such rows."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats
from hedgerow._engine import Spec

#: Values under their saved names. In rows, a number is (members, 1), and one for each expert (members, N).
State: TypeAlias = dict[str, Floats]


def in_rows(state: State) -> State:
    return {name: values.reshape(len(state["rounds"]), -1) for name, values in state.items()}


def flattened(state: State) -> State:
    return {name: values.ravel() for name, values in state.items()}


def sums(rows: Floats) -> Floats:
    return np.asarray(rows.sum(axis=-1, keepdims=True))


def log_sums(logs: Floats) -> Floats:
    top = logs.max(axis=-1, keepdims=True)
    return np.asarray(top + np.log(sums(np.exp(logs - top))))


def prior_of(spec: Spec) -> Floats:
    return np.full(spec.n_experts, 1 / spec.n_experts) if spec.per_expert is None else spec.per_expert


def standings(
    totals: Floats, rests: Floats, among: NDArray[np.bool_] | bool
) -> tuple[Floats, Floats, Floats]:
    """The lowest total `among` these experts, in two floats, and how far each expert is beyond it."""
    gaps = totals + rests
    # Differences from a close guess keep the digits that the totals themselves round away.
    for _ in range(2):
        best = np.where(among, gaps, np.inf).argmin(axis=-1, keepdims=True)
        total, rest = np.take_along_axis(totals, best, -1), np.take_along_axis(rests, best, -1)
        gaps = (totals - total) + (rests - rest)
    return total, rest, gaps


def carried_gap_sum(state: State, before: Spec, after: Spec) -> Floats:
    """The sum that leaves an adaptive rate where it is, under the complexity for the new experts."""
    if not (complexity := before.parameters.get("complexity")):
        return np.zeros_like(state["rounds"])
    return np.asarray(state["gap_sum"] * (after.parameters["complexity"] / complexity))
