"""Carries Fixed Share across a change of experts, by way of its log weights and log memory.

A change moves the smallest prior, so the state may go from one of the rule's forms to another.
"""

import numpy as np

from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow.roster.change import Change
from hedgerow.roster.state import State, carried_gap_sum, prior_of

# A weight is the sum of a posterior and a share. Below this part of the share, it would be lost in that sum.
_LEAST_PART_OF_SHARE = 1e-14
# As in the core: a tilt that stands for -inf, and where a log weight is held relative to a depth.
_LOWEST_TILT = -1e307
_DEEP, _HELD_AT = -350, -175


def _last_share(spec: Spec, state: State) -> Floats:
    """The part of the coming round's weights that comes from the prior."""
    return np.where(state["rounds"] > 0, spec.parameters.get("alpha", 1 / (state["rounds"] + 1)), 1.0)


def _read(spec: Spec, state: State) -> tuple[Floats, Floats]:
    prior = prior_of(spec)
    if spec.rule == "log_share":
        return np.log(prior) + state["tilts"], np.log(prior) + state["memory_tilts"]
    if spec.rule == "memory_share":
        return np.log(state["weights"]) + state["depths"], np.log(state["memory"]) + state["depths"]
    share, posterior = _last_share(spec, state), state["posterior"] + state.get("posterior_floor", 0) * prior
    weights = (1 - share) * (posterior / state["posterior_sum"]) + share * prior
    return np.log(np.maximum(weights, 0)), np.log(prior)


def _as_tilts(logs: Floats, prior: Floats) -> Floats:
    return np.where(prior > 0, np.maximum(logs - np.log(prior), _LOWEST_TILT), 0.0)


def _at_depths(weights: Floats, memory: Floats) -> State:
    larger = np.maximum(weights, memory)
    depths = np.where((larger < _DEEP) & (larger > -np.inf), larger - _HELD_AT, 0.0)
    return {"weights": np.exp(weights - depths), "memory": np.exp(memory - depths), "depths": depths}


def _as_posterior(weights: Floats, prior: Floats, share: Floats) -> State:
    """After a removal a weight can be below the new floor. Its posterior is then negative for one round."""
    kept = np.maximum(np.exp(weights), _LEAST_PART_OF_SHARE * share * prior) - share * prior
    return {
        "posterior": np.where(share < 1, kept / (1 - share), prior),
        "posterior_sum": np.ones_like(share),
        "posterior_floor": np.zeros_like(share),
    }


def carried_sharing(change: Change, state: State, before: Spec, after: Spec) -> State:
    (weights, memory), prior = _read(before, state), prior_of(after)
    weights, carried = change.log_shares(weights), {"gap_sum": carried_gap_sum(state, before, after)}
    if after.rule == "memory_share":
        return carried | _at_depths(weights, change.log_shares(memory))
    if after.rule != "log_share":
        return carried | _as_posterior(weights, prior, _last_share(after, state))
    remembers = "memory" in after.parameters
    return carried | {
        "tilts": _as_tilts(weights, prior),
        "memory_tilts": _as_tilts(change.log_shares(memory), prior) if remembers else np.zeros_like(weights),
    }
