"""Hedge: exponential weights."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow._engine import Recipe, present
from hedgerow._reference.recurrence import Recurrence, adaptive_eta, excess, log, mixability_gap
from hedgerow.learner.base import Learner
from hedgerow.rules._prior import Prior
from hedgerow.theory import guarantees
from hedgerow.theory.guarantees import Evidence


class ExponentialWeights(Learner):
    """What Hedge and Fixed Share have in common: how they choose eta, and the form of their bounds."""

    _own = Learner._own | {"_prior"}
    _prior: Prior

    def _rate(self, parameters: dict[str, Any], switches: int) -> dict[str, float]:
        """The entries of the recipe for a rate that is given, tuned or adaptive."""
        eta, horizon, scale = parameters["eta"], parameters["horizon"], parameters["scale"]
        n_experts = self._prior.n_experts
        complexity = (switches + 1) * math.log(n_experts)
        if eta is not None:
            return present(eta=eta, allow_infinite=True, complexity=complexity)
        if horizon is None:
            return present(complexity=complexity)
        tuned = guarantees.tuned_eta(guarantees.tuned_path_cost(n_experts, horizon, switches), horizon)
        return present(eta=_checks.rate("eta", tuned, scale), widest_spread=scale, complexity=complexity)

    def _bound_for(self, cost: float, evidence: Evidence) -> float | None:
        """The bound against a comparator whose prior is exp(-cost)."""
        numbers = self._recipe.numbers
        spread = numbers.get("widest_spread", max(self._parameters["scale"], evidence.spread))
        if "eta" in numbers:
            return guarantees.exponential_bound(cost, evidence.rounds, numbers["eta"], spread)
        gap_sum = evidence.gap_sum
        if gap_sum is None:
            gap_sum = guarantees.largest_gap_sum(numbers["complexity"], evidence.rounds, evidence.spread)
        return guarantees.adaptive_bound(cost, numbers["complexity"], gap_sum) if cost < math.inf else None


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
        rate = self._rate(parameters, switches=0)
        recipe = Recipe("hedge" if "eta" in rate else "ada_hedge", n_experts, rate, self._prior.probabilities)
        self._start(recipe, parameters, seed, backend, self._prior.labels)

    def _recurrence(self, seed: int) -> Recurrence:
        return HedgeRecurrence(self._recipe)

    def _bound(self, evidence: Evidence) -> float | None:
        return None if evidence.switches else self._bound_for(self._prior.cost(evidence.expert), evidence)


class HedgeRecurrence(Recurrence):
    STATE = ("gaps", "gap_sum")

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        #: Each expert's total loss beyond the leader's; infinite for those who are out.
        self.gaps = np.where(self.prior > 0, 0.0, np.inf)

    def eta(self) -> float:
        return self.numbers.get("eta", adaptive_eta(self.numbers["complexity"], self.gap_sum))

    def live(self, t: int) -> NDArray[np.bool_]:
        return self.gaps < np.inf

    def log_weights(self, t: int) -> Floats:
        # While the adaptive rate is infinite, all the experts are tied.
        return log(self.prior) - (self.eta() * self.gaps if self.eta() < np.inf else 0.0)

    def learn(self, losses: Floats, t: int) -> None:
        if "eta" not in self.numbers:
            self.gap_sum += mixability_gap(self.log_weights(t), losses, self.eta())
        gaps = self.gaps + excess(losses, self.live(t))
        self.gaps = gaps - gaps.min()
