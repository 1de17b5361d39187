"""Carries Hedge, whose weights come from the experts' totals, across a change of experts.

A newcomer's total is the one that earns them an equal share. Their handicap, which the rule does not see,
makes it up to the loss that they are booked with. A prior in its place would go wrong when the rate moved.
"""

import numpy as np

from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import add_exactly
from hedgerow.roster.change import Change
from hedgerow.roster.state import State, carried_gap_sum, prior_of, standings, sums

# The totals that the rule can still add a round to.
_LARGEST_LEVEL = 1e304


def _coming_rate(spec: Spec, state: State, gap_sum: Floats) -> Floats:
    rates = spec.parameters
    if "complexity" in rates:
        return np.where(gap_sum > 0, rates["complexity"] / gap_sum, np.inf)
    eta: Floats = rates["eta"] * (state["rounds"] + 1) ** -rates.get("decay", 0.0)
    return eta.clip(min=np.finfo(float).tiny)


def _mix_loss(losses: Floats, prior: Floats, eta: Floats) -> Floats:
    """The loss whose exp(-eta loss) is the experts' mean under the prior. At an infinite rate, the lowest."""
    lowest = np.where(prior > 0, losses, np.inf).min(axis=-1, keepdims=True)
    excess = np.where(prior > 0, losses - lowest, 0.0)
    mixed = -np.log(sums(prior * np.exp(-eta * excess))) / eta
    # At a tiny rate that is mostly rounding, and Jensen's inequality says where it belongs.
    confined = np.clip(mixed, 0, np.minimum(sums(prior * excess), _LARGEST_LEVEL))
    return np.asarray(lowest + np.where(eta < np.inf, confined, 0.0))


def carried_hedge(change: Change, state: State, before: Spec, after: Spec) -> State:
    zeros, prior = np.zeros_like(state["totals"]), change.stayers(prior_of(before))
    totals, rests = add_exactly(change.stayers(state["totals"]), 0.0, change.stayers(state["totals_rest"]))
    handicaps, guesses = (change.stayers(state.get(name, zeros)) for name in ("handicaps", "guesses"))
    live = (prior_of(after)[: len(prior)] > 0) & (totals < np.inf)
    change.check_survivors(live)
    total, rest, gaps = standings(totals, rests, live)

    if (tuned := after.parameters.get("eta")) and tuned != before.parameters["eta"]:
        # The rate has been tuned again, and the same weights now take other gaps.
        stretch = gaps * (before.parameters["eta"] / tuned - 1)
        totals, rests = add_exactly(totals, rests, stretch)
        handicaps, gaps = handicaps - stretch, gaps + stretch

    gap_sum = carried_gap_sum(state, before, after)
    carried = {"totals": totals, "totals_rest": rests, "handicaps": handicaps, "guesses": guesses}
    if change.leaver is None:
        eta = _coming_rate(after, state, gap_sum)
        level = _mix_loss(gaps, prior, eta)
        regret = (state["paid"] - total) + (np.nan_to_num(state["paid_rest"]) - rest)
        guess = _mix_loss(gaps + guesses, prior, eta) - level if guesses.any() else 0.0
        newcomer = (*add_exactly(total, rest, level), regret - level, guess)
        carried = dict(zip(carried, map(change.with_newcomer, carried.values(), newcomer), strict=True))
    return carried | {"gap_sum": gap_sum}
