"""Carries what a combiner holds beside its learner across a change of experts."""

import numpy as np

from hedgerow._data import Floats
from hedgerow._reference.guard import WILD
from hedgerow.roster.change import Change
from hedgerow.roster.state import State, flattened, in_rows, sums

# A waiting round's values before its forecasts and their confidences.
_HEAD = 3


def _newcomers_error(state: State, weights: Floats) -> Floats:
    """The recent error at which the guard mutes a newcomer as much as it does the others on average."""
    errors = state["recent_errors"]
    least = errors.min(axis=-1, keepdims=True)
    tolerance = WILD * np.maximum(state["usual_error"], least)
    is_muting = (tolerance > 0) & (errors > tolerance).any(axis=-1, keepdims=True)
    volume = sums(weights * np.minimum(tolerance / errors, 1) ** 2)
    muted = tolerance / np.sqrt(np.maximum(volume, np.finfo(float).tiny))
    return np.asarray(np.where(is_muting, muted, least))


def _waiting(change: Change, rounds: Floats, n_experts: int) -> Floats:
    """A newcomer sleeps through the rounds that were predicted without them."""
    head, *per_expert = np.hsplit(rounds.reshape(-1, _HEAD + 2 * n_experts), [_HEAD, _HEAD + n_experts])
    return np.hstack([head, *(change.applied(values, 0.0) for values in per_expert)])


def carried_combiners(change: Change, exported: State, weights: Floats) -> State:
    """`weights` are their learners', before the change."""
    state = in_rows(exported)
    if "recent_errors" in state:
        with np.errstate(all="ignore"):
            state["recent_errors"] = change.applied(state["recent_errors"], _newcomers_error(state, weights))
    if "waiting" in state:
        state["waiting"] = _waiting(change, state["waiting"], weights.shape[-1])
    return flattened(state)
