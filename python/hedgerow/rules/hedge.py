"""Hedge: exponential weights."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow._engine import Limits, Spec
from hedgerow._reference.books import Books
from hedgerow._reference.recurrence import Recurrence, log, mixability_gap
from hedgerow.learner.base import Learner
from hedgerow.rules._prior import Prior
from hedgerow.theory import guarantees
from hedgerow.theory.guarantees import Evidence

_ANY_LOSS = Limits(infinite=True)


class ExponentialWeights(Learner):
    """What Hedge and Fixed Share have in common: how they choose eta, and the form of their bounds."""

    _own = Learner._own | {"_prior"}
    _prior: Prior

    def _hedge_spec(self, parameters: dict[str, Any], switches: int) -> Spec:
        """Hedge at a rate that is given, tuned or adaptive."""
        eta, horizon, scale = parameters["eta"], parameters["horizon"], parameters["scale"]
        n_experts, prior = self._prior.n_experts, self._prior.probabilities
        if eta is not None:
            return Spec("hedge", n_experts, {"eta": eta}, prior, _ANY_LOSS)
        if horizon is None:
            return Spec("ada_hedge", n_experts, {"complexity": (switches + 1) * math.log(n_experts)}, prior)
        tuned = guarantees.tuned_eta(guarantees.tuned_path_cost(n_experts, horizon, switches), horizon)
        return Spec(
            "hedge", n_experts, {"eta": _checks.rate("eta", tuned, scale)}, prior, Limits(spread=scale)
        )

    def _bound_for(self, cost: float, evidence: Evidence) -> float | None:
        """The bound against a comparator whose prior is exp(-cost)."""
        rates = self._spec.parameters
        if "eta" in rates:
            return guarantees.exponential_bound(cost, evidence.rounds, rates["eta"], self._spread(evidence))
        gap_sum = evidence.gap_sum
        if gap_sum is None:
            gap_sum = guarantees.largest_gap_sum(rates["complexity"], evidence.rounds, evidence.spread)
        return guarantees.adaptive_bound(cost, rates["complexity"], gap_sum) if cost < math.inf else None


class Hedge(ExponentialWeights):
    """Exponential weights: each expert's weight is proportional to prior * exp(-eta * their total loss).

    With neither `eta` nor `horizon` it is AdaHedge, which sets its own rate in any units.

    Args:
        n_experts: The number of experts.
        eta: The learning rate, used as it is on any losses. A loss of +inf then rules an expert out for good.
        horizon: The number of rounds to tune the rate for, as sqrt(8 ln N / T) / scale.
        scale: The widest spread of losses within a round, when the rate is tuned.
        prior: Each expert's starting weight, up to a common factor. Uniform by default.

    >>> learner = Hedge(2, eta=math.log(2))
    >>> learner.update([0, 1])
    0.5
    >>> learner.weights.round(3)
    array([0.667, 0.333])

    Freund and Schapire (1997); de Rooij, van Erven, Grünwald and Koolen (2014) for AdaHedge.
    """

    def __init__(
        self,
        n_experts: int,
        *,
        eta: float | None = None,
        horizon: int | None = None,
        scale: float = 1.0,
        prior: Any = None,
        seed: _checks.Seed = None,
        backend: str = "rust",
    ) -> None:
        n_experts = _checks.size("n_experts", n_experts)
        self._prior = Prior.checked(prior, n_experts)
        parameters = {**_checks.tuning(eta, horizon, scale), "prior": self._prior.given}
        self._start(self._hedge_spec(parameters, switches=0), parameters, seed, backend, self._prior.labels)

    def _recurrence(self, seed: int) -> Recurrence:
        return hedge_recurrence(self._spec)

    def _bound(self, evidence: Evidence) -> float | None:
        return None if evidence.switches else self._bound_for(self._prior.cost(evidence.expert), evidence)


class HedgeRecurrence(Recurrence):
    def live(self, books: Books) -> NDArray[np.bool_]:
        return (self.prior > 0) & (books.totals < np.inf)

    def log_weights(self, books: Books) -> Floats:
        # While the adaptive rate is infinite, all the experts are tied.
        return log(self.prior) - (self.eta() * books.gaps(self.live(books)) if self.eta() < np.inf else 0.0)

    def learn(self, losses: Floats, books: Books) -> None:
        """The totals in the books are all that it needs."""


class AdaHedgeRecurrence(HedgeRecurrence):
    STATE = ("gap_sum",)

    def learn(self, losses: Floats, books: Books) -> None:
        self.gap_sum += mixability_gap(self.log_weights(books), losses, self.eta())


def hedge_recurrence(spec: Spec) -> Recurrence:
    return HedgeRecurrence(spec) if spec.rule == "hedge" else AdaHedgeRecurrence(spec)
