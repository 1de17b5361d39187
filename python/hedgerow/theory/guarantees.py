"""The tunings and regret bounds, each written once. docs/ states them; the arguments here are clean."""

import math
from typing import NamedTuple

import numpy as np

# A falling rate is added up over this many rounds, and integrated over the rest.
_SUMMED_ROUNDS = 10_000


class Evidence(NamedTuple):
    """What a bound may depend on, beside the learner's parameters."""

    rounds: int
    #: The comparator is the best sequence with at most this many switches.
    switches: int
    #: At least the spread of each round's losses.
    spread: float
    #: The adaptive rules' sum of mixability gaps, if it is known.
    gap_sum: float | None = None
    #: The comparator, if it is one known expert.
    expert: int | None = None
    #: Whether the losses depended on the learner's actions.
    reactive: bool = False


def _surprise(count: float, probability: float) -> float:
    """count * ln(1 / probability), where 0 * inf is 0."""
    if count == 0:
        return 0.0
    return -count * math.log(probability) if probability > 0 else math.inf


def _stays(count: float, leaving: float) -> float:
    """count * ln(1 / (1 - leaving)), accurate for a tiny chance of leaving."""
    return -count * math.log1p(-leaving) if leaving < 1 else _surprise(count, 0.0)


def tuned_alpha(horizon: int, switches: int) -> float:
    return min(switches, horizon - 1) / max(horizon - 1, 1)


def sharing(horizon: int | None, switches: int | None, alpha: float | None) -> tuple[int, float | None]:
    """The number of switches to tune for, and the share: given, tuned, or None without a horizon."""
    switches = 0 if alpha == 0 else 1 if switches is None else switches
    return switches, tuned_alpha(horizon, switches) if alpha is None and horizon is not None else alpha


def path_cost(expert_cost: float, rounds: int, switches: int, alpha: float | None) -> float:
    """At least ln(1 / prior) of any path with at most `switches` switches.

    Each of its experts has a prior of at least exp(-expert_cost). None is the schedule 1 / (t + 1).
    """
    switches = min(switches, rounds - 1)
    if alpha is None:
        return (switches + 1) * (expert_cost + math.log(rounds))
    # The cost is linear in the number of switches, so it is greatest at one end.
    return max(
        (s + 1) * expert_cost + _surprise(s, alpha) + _stays(rounds - 1 - s, alpha) for s in (0, switches)
    )


def memory_path_cost(
    expert_cost: float, rounds: int, switches: int, alpha: float | None, memory: float
) -> float:
    """`path_cost` for a share that goes to a memory, which keeps (1 - memory)^t of the prior."""
    forgotten = min(switches, rounds - 1) * max(rounds - 2, 0)
    return path_cost(expert_cost, rounds, switches, alpha) + _stays(forgotten, memory)


def uniform_path_cost(n_experts: int, rounds: int, switches: int, alpha: float) -> float:
    """`path_cost` for the uniform prior, sharper since a share may land on the same expert."""
    switches = min(switches, rounds - 1)
    stays = _stays(rounds - 1 - switches, alpha * (1 - 1 / n_experts))
    return (switches + 1) * math.log(n_experts) + _surprise(switches, alpha) + stays


def tuned_path_cost(n_experts: int, horizon: int, switches: int) -> float:
    """The textbook C = (m + 1) ln N + (T - 1) H(m / (T - 1)). One expert leaves nothing to learn."""
    if n_experts == 1:
        return 0.0
    m, alpha = min(switches, horizon - 1), tuned_alpha(horizon, switches)
    return (m + 1) * math.log(n_experts) + _surprise(m, alpha) + _stays(horizon - 1 - m, alpha)


def tuned_eta(cost: float, horizon: int) -> float:
    return math.sqrt(8 * cost / horizon)


def exponential_bound(cost: float, rounds: int, eta: float, spread: float) -> float:
    return cost / eta + eta * spread * spread * rounds / 8 if cost else 0.0


def falling_bound(cost: float, rounds: int, eta: float, decay: float, spread: float) -> float:
    """`exponential_bound` for the rate eta / t**decay in round t = 1, 2, ..."""
    if not cost or decay * math.log(rounds) > 700:
        return math.inf if cost else 0.0
    first = min(rounds, _SUMMED_ROUNDS)
    rates = float((np.arange(1.0, first + 1) ** -decay).sum())
    # The terms are convex, so the integral about each is at least as large as it.
    span, power = math.log((rounds + 0.5) / (first + 0.5)), 1 - decay
    rates += math.pow(first + 0.5, power) * (math.expm1(power * span) / power if power else span)
    return cost * math.exp(decay * math.log(rounds)) / eta + eta * rates * spread * spread / 8


def adaptive_bound(cost: float, complexity: float, gap_sum: float) -> float:
    return gap_sum * (1 + cost / complexity) if gap_sum else 0.0


def largest_gap_sum(complexity: float, rounds: int, spread: float) -> float:
    """What the sum of mixability gaps cannot exceed, at the rate complexity / sum."""
    return spread * (math.sqrt(complexity * rounds) / 2 + 1)


def tuned_epsilon(n_experts: int, horizon: int) -> float:
    return min(1.0, math.sqrt(math.log(n_experts) / horizon)) or 1.0


def perturbed_leader_bound(n_experts: int, best_payoff: float, epsilon: float, scale: float) -> float:
    return epsilon * best_payoff + scale * math.log(n_experts) / epsilon


def tuned_bandit_eta(cost: float, n_experts: int, horizon: int) -> float:
    return math.sqrt(2 * cost / (n_experts * horizon))


def bandit_bound(cost: float, n_experts: int, rounds: int, eta: float, scale: float) -> float:
    return cost / eta + eta * scale * scale * n_experts * rounds / 2 if cost else 0.0


def regret_matching_bound(n_experts: int, rounds: int, spread: float) -> float:
    return spread * math.sqrt(n_experts * rounds)
