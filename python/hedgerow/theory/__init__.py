"""The theorems behind the learners, as functions to check them with."""

import math
from typing import Any

import numpy as np

from hedgerow import _checks, _data
from hedgerow._data import Floats
from hedgerow._engine import NOISES
from hedgerow._reference.recurrence import log, softmax
from hedgerow.theory import guarantees

__all__ = [
    "compound_hedge",
    "expected_max_geometric",
    "fixed_share_bound",
    "ftpl_payoff_bound",
    "ftpl_probabilities",
    "hedge_bound",
]

# Series are cut where the rest is below exp(-_TAIL), which is under the rounding of a float64.
_TAIL = 40.0
_MOST_NODES = 32
_BLOCK = 1 << 15
# About a minute's work.
_MOST_TERMS = 2e9
_MOST_PATHS = 2**24


def hedge_bound(n_experts: int, horizon: int, eta: float | None = None, scale: float = 1.0) -> float:
    """Hedge's regret is at most ln N / eta + eta T scale^2 / 8. Without `eta`, the tuned rate is used.

    >>> round(hedge_bound(10, 1000), 3)
    33.931
    """
    return fixed_share_bound(n_experts, horizon, 0, eta, 0.0, scale)


def fixed_share_bound(
    n_experts: int,
    horizon: int,
    switches: int,
    eta: float | None = None,
    alpha: float | None = None,
    scale: float = 1.0,
) -> float:
    """C / eta + eta T scale^2 / 8, which bounds Fixed Share's regret to any sequence with so many switches.

    A rate that is left out is the tuned one. With the tuned `alpha`, C is the textbook
    (m + 1) ln N + (T - 1) H(m / (T - 1)); with a given one, it is the exact cost of such a sequence.

    >>> round(fixed_share_bound(10, 1000, 5), 4)
    150.4818
    """
    n_experts, horizon = _checks.integer("n_experts", n_experts, 1), _checks.count("horizon", horizon, 1)
    switches, scale = _checks.integer("switches", switches), _checks.positive("scale", scale)
    cost = guarantees.tuned_path_cost(n_experts, horizon, switches)
    eta = guarantees.tuned_eta(cost, horizon) / scale if eta is None else _checks.positive("eta", eta)
    if alpha is not None:
        alpha = _checks.fraction("alpha", alpha)
        cost = guarantees.uniform_path_cost(n_experts, horizon, switches, alpha) if n_experts > 1 else 0.0
    return guarantees.exponential_bound(cost, horizon, eta, scale)


def ftpl_payoff_bound(n_experts: int, best_payoff: float, epsilon: float, scale: float = 1.0) -> float:
    """On payoffs in [0, scale], FTPL expects at least (1 - epsilon) OPT - (scale / epsilon) ln N.

    >>> round(ftpl_payoff_bound(10, 1000, 0.05), 2)
    903.95
    """
    n_experts, best_payoff = (
        _checks.integer("n_experts", n_experts, 1),
        _checks.real("best_payoff", best_payoff),
    )
    if best_payoff < 0:
        raise ValueError(f"best_payoff must not be negative, not {best_payoff}")
    epsilon, scale = _checks.fraction("epsilon", epsilon, zero=False), _checks.positive("scale", scale)
    return best_payoff - guarantees.perturbed_leader_bound(n_experts, best_payoff, epsilon, scale)


def expected_max_geometric(k: int, epsilon: float) -> float:
    """The mean of the largest of `k` independent G with P(G = n) = epsilon (1 - epsilon)^n, n = 0, 1, ...

    >>> round(expected_max_geometric(2, 0.5), 12) == round(5 / 3, 12)
    True
    """
    k, epsilon = _checks.count("k", k, 1), _checks.fraction("epsilon", epsilon, zero=False)
    if k == 1 or epsilon == 1:
        return (1 - epsilon) / epsilon
    rate = -math.log1p(-epsilon)
    if rate < 1e-4:
        from scipy.special import digamma

        # Euler and Maclaurin's formula for the sum below. Its next term is of order rate^3.
        return (float(digamma(k + 1)) + np.euler_gamma) / rate - 0.5
    levels = np.arange(1, math.ceil((math.log(k) + _TAIL) / rate) + 1)
    return float(-np.expm1(k * np.log1p(-np.exp(-rate * levels))).sum())


def ftpl_probabilities(
    cumulative_payoffs: Any, epsilon: float, scale: float = 1.0, noise: str = "geometric"
) -> Floats:
    """The exact probability that FTPL plays each expert, over its noise and its priority.

    Geometric noise takes time in proportion to N / epsilon.

    >>> ftpl_probabilities([0, 1], epsilon=0.5).round(12)
    array([0.25, 0.75])
    """
    payoffs = _data.as_vector(cumulative_payoffs, "cumulative_payoffs")
    epsilon, scale = _checks.fraction("epsilon", epsilon, zero=False), _checks.positive("scale", scale)
    _checks.choice("noise", noise, NOISES)
    if not len(payoffs):
        raise ValueError("cumulative_payoffs is empty")
    for expert in np.flatnonzero(~np.isfinite(payoffs)):
        raise ValueError(f"expert {expert}: cumulative_payoffs holds {payoffs[expert]}")
    with np.errstate(over="ignore", under="ignore"):
        gaps = np.minimum((payoffs.max() - payoffs) / scale, 1e300)
        if noise == "gumbel":
            return softmax(-epsilon * gaps)
        if noise == "exponential":
            return _exponential_probabilities(np.exp(-epsilon * gaps))
        return _geometric_probabilities(gaps, epsilon)


def _quadrature(degree: int) -> list[tuple[float, float]]:
    """Gauss and Legendre's nodes on [0, 1] with their weights, exact for polynomials below this degree."""
    nodes, weights = np.polynomial.legendre.leggauss(min(math.ceil(degree / 2), _MOST_NODES))
    return list(zip((nodes + 1) / 2, weights / 2, strict=True))


def _exponential_probabilities(odds: Floats) -> Floats:
    """P(j) = r_j times the integral over [0, 1] of the product of 1 - r_i x over all i but j."""
    # Past this point the product is negligible.
    end = _TAIL / max(float(odds.sum()) - 1, _TAIL)
    integrals = np.zeros(len(odds))
    for node, weight in _quadrature(len(odds)):
        logs = np.log1p(-odds * end * node)
        integrals += weight * end * np.exp(logs.sum() - logs)
    return odds * integrals


def _geometric_probabilities(gaps: Floats, epsilon: float) -> Floats:
    """Sums over the level that the winner reaches, in whole units above the unperturbed leader.

    An expert at that level beats those with a larger fraction of a unit in their gap, loses to those
    with a smaller one, and among equal fractions wins by priority, which the integral averages over.
    """
    if epsilon == 1:
        leaders: Floats = (gaps == 0) / np.count_nonzero(gaps == 0)
        return leaders
    rate, n = -math.log1p(-epsilon), len(gaps)
    levels = (math.log(n) + _TAIL) / rate
    # Experts with equal gaps are worked out once.
    distinct, expert_kind, counts = np.unique(gaps, return_inverse=True, return_counts=True)
    order = np.argsort(distinct % 1, kind="stable")
    (fractions, wholes), counts = np.modf(distinct[order]), counts[order]
    _, starts, group = np.unique(fractions, return_index=True, return_inverse=True)
    quadrature = _quadrature(int(np.add.reduceat(counts, starts).max()))
    if levels * len(distinct) * len(quadrature) > _MOST_TERMS:
        raise ValueError(
            f"epsilon={epsilon} is too small to sum geometric noise over {n} experts; "
            'noise="exponential" is within a factor of about 1 - epsilon of it'
        )

    def by_group(chances: Floats) -> Floats:
        return np.multiply.reduceat(chances if len(distinct) == n else chances**counts, starts, axis=1)

    def before(factors: Floats) -> Floats:
        return np.cumprod(np.hstack([np.ones((len(factors), 1)), factors[:, :-1]]), axis=1)

    totals, step = np.zeros(len(distinct)), max(1, _BLOCK // len(distinct))
    for first in range(0, math.ceil(levels), step):
        exponents = -rate * (np.arange(first, min(first + step, math.ceil(levels)))[:, None] + wholes)
        under, level = -np.expm1(exponents), epsilon * np.exp(exponents)
        others = before(by_group(under)) * before(by_group(under + level)[:, ::-1])[:, ::-1]
        for node, weight in quadrature:
            beaten = under + node * level
            totals += weight * ((others * by_group(beaten))[:, group] * level / beaten).sum(axis=0)
    probabilities: Floats = totals[np.argsort(order)][expert_kind]
    return probabilities


def compound_hedge(losses: Any, eta: float, alpha: float) -> Floats:
    """Each round's weights under Hedge over all N**T sequences of experts, with Fixed Share's prior on them.

    They equal Fixed Share's. It refuses more than 2**24 sequences.

    >>> compound_hedge([[0, 1], [1, 0]], eta=np.log(2), alpha=0.5) * 12
    array([[6., 6.],
           [7., 5.]])
    """
    matrix = _data.as_matrix(losses, "losses")
    eta, alpha = _checks.positive("eta", eta), _checks.fraction("alpha", alpha)
    rounds, n = matrix.rounds, matrix.width
    if rounds * math.log2(n) > math.log2(_MOST_PATHS):
        raise ValueError(
            f"losses has {n}**{rounds} sequences of experts, too many to enumerate; the limit is 2**24"
        )
    values = np.vstack(list(matrix.blocks()), dtype=np.float64)
    for t, expert in np.argwhere(~(np.abs(values) <= 1e304)):
        raise ValueError(f"round {t}, expert {expert}: the loss is {values[t, expert]}")

    # A sequence's later experts have not yet lost anything and their prior sums to 1, so round t
    # needs only the sequences' first t + 1 experts. The last of them runs fastest.
    weights, log_priors, totals = np.empty((rounds, n)), np.zeros(n), np.zeros(n)
    with np.errstate(over="ignore", under="ignore"):
        for t, row in enumerate(values):
            if t:
                log_priors = (log_priors.reshape(-1, n, 1) + log(alpha / n + (1 - alpha) * np.eye(n))).ravel()
                totals = np.where(log_priors > -np.inf, np.repeat(totals, n), np.inf)
            by_last = softmax(log_priors - eta * (totals - totals.min())).reshape(-1, n)
            weights[t] = np.ascontiguousarray(by_last.T).sum(axis=1)
            totals = (totals.reshape(-1, n) + (row - row.min())).ravel()
    return weights
