"""Hedge: exponential weights."""

import math
import sys
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow._engine import Limits, Spec
from hedgerow._reference.books import Books, add_exactly
from hedgerow._reference.recurrence import Recurrence, log, mixability_gap
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.hedge import carried_hedge
from hedgerow.roster.state import State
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
            return Spec("hedge", n_experts, {"eta": eta}, prior, _ANY_LOSS if eta else Limits())
        if horizon is None:
            return Spec("ada_hedge", n_experts, {"complexity": (switches + 1) * math.log(n_experts)}, prior)
        tuned = guarantees.tuned_eta(guarantees.tuned_path_cost(n_experts, horizon, switches), horizon)
        return Spec(
            "hedge", n_experts, {"eta": _checks.rate("eta", tuned, scale)}, prior, Limits(spread=scale)
        )

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        return carried_hedge(change, state, self._spec, after)

    def _bound_for(self, cost: float, evidence: Evidence) -> float | None:
        """The bound against a comparator whose prior is exp(-cost)."""
        rates = self._spec.parameters
        if self._parameters["eta"] in (0, math.inf):
            return None
        if "decay" in rates:
            # The error of a guess can spread twice as widely as a round.
            spread = self._spread(evidence) * (2 if rates["optimistic"] else 1)
            return guarantees.falling_bound(cost, evidence.rounds, rates["eta"], rates["decay"], spread)
        if "eta" in rates:
            return guarantees.exponential_bound(cost, evidence.rounds, rates["eta"], self._spread(evidence))
        gap_sum = evidence.gap_sum
        if gap_sum is None:
            gap_sum = guarantees.largest_gap_sum(rates["complexity"], evidence.rounds, evidence.spread)
        return guarantees.adaptive_bound(cost, rates["complexity"], gap_sum) if cost < math.inf else None

    def _caveat(self, evidence: Evidence) -> str | None:
        if self._parameters["eta"] == 0:
            return "at a rate of 0 it learns nothing"
        if self._parameters["eta"] == math.inf:
            return "at an infinite rate it follows the leader, who can be wrong in every round"
        if self._prior.cost(evidence.expert) == math.inf:
            return "an expert whose prior is 0 never gets weight"
        return None


class Hedge(ExponentialWeights):
    """Exponential weights: each expert's weight is proportional to prior * exp(-eta * their total loss).

    With neither `eta` nor `horizon` it is AdaHedge, which sets its own rate in any units.

    Args:
        n_experts: The number of experts.
        eta: The learning rate, used as it is on any losses. At 0 the weights are always the prior, and at
            `math.inf` the prior among the leaders. Above 0, a loss of +inf rules an expert out for good.
        decay: With `eta`, makes the rate in round t = 1, 2, ... eta / t**decay.
        optimistic: With `eta`, counts the last round twice, which pays when rounds resemble each other.
        horizon: The number of rounds to tune the rate for, as sqrt(8 ln N / T) / scale.
        scale: The widest spread of losses within a round, when the rate is tuned.
        prior: Each expert's starting weight, up to a common factor. Uniform by default.

    >>> learner = Hedge(2, eta=math.log(2))
    >>> learner.update([0, 1])
    0.5
    >>> learner.weights.round(3)
    array([0.667, 0.333])

    Freund and Schapire (1997); de Rooij, van Erven, Grünwald and Koolen (2014) for AdaHedge;
    Rakhlin and Sridharan (2013) for optimism.
    """

    def __init__(
        self,
        n_experts: int,
        *,
        eta: float | None = None,
        decay: float | None = None,
        optimistic: bool = False,
        horizon: int | None = None,
        scale: float = 1.0,
        prior: Any = None,
        seed: _checks.Seed = None,
        backend: str = "rust",
    ) -> None:
        n_experts = _checks.size("n_experts", n_experts)
        self._prior = Prior.checked(prior, n_experts)
        eta = None if eta is None else _checks.not_negative("eta", eta, infinite=True)
        parameters = _checks.tuning(eta, horizon, scale)
        parameters["prior"] = self._prior.given
        spec = self._hedge_spec(parameters, switches=0)
        if decay is not None or optimistic is not False:
            parameters["decay"] = None if decay is None else _checks.not_negative("decay", decay)
            parameters["optimistic"] = _checks.flag("optimistic", optimistic)
            spec = _generalised(spec, eta, parameters["decay"] or 0.0, parameters["optimistic"])
        self._start(spec, parameters, seed, backend, self._prior.labels)

    @property
    def eta(self) -> float | None:
        rates = self._spec.parameters
        return _falling(rates["eta"], rates["decay"], self.rounds) if "decay" in rates else super().eta

    def _recurrence(self, seed: int) -> Recurrence:
        return hedge_recurrence(self._spec)

    def _bound(self, evidence: Evidence) -> float | None:
        return None if evidence.switches else self._bound_for(self._prior.cost(evidence.expert), evidence)


def _generalised(hedge: Spec, eta: float | None, decay: float, optimistic: bool) -> Spec:
    if eta is None and (decay or optimistic):
        raise ValueError(
            f"{'decay' if decay else 'optimistic'} needs eta=, since no other rate is tuned for it"
        )
    # Neither 0 nor infinity can fall.
    decay = 0.0 if eta == math.inf else decay
    if not eta or not (decay or optimistic):
        return hedge
    return hedge._replace(
        rule="general_hedge", parameters={"eta": eta, "decay": decay, "optimistic": optimistic}
    )


def _falling(eta: float, decay: float, rounds: int) -> float:
    """The rate after this many rounds. It never reaches 0, which times an infinite loss is NaN."""
    return max(eta * math.pow(rounds + 1, -decay), sys.float_info.min)


class HedgeRecurrence(Recurrence):
    def live(self, books: Books) -> NDArray[np.bool_]:
        return (self.prior > 0) & (books.totals < np.inf)

    def log_weights(self, books: Books) -> Floats:
        # While the adaptive rate is infinite, all the experts are tied.
        counts = 0 < self.eta() < np.inf
        return log(self.prior) - (self.eta() * books.gaps(self.live(books)) if counts else 0.0)

    def learn(self, losses: Floats, books: Books) -> None:
        """The totals in the books are all that it needs."""


class AdaHedgeRecurrence(HedgeRecurrence):
    STATE = ("gap_sum",)

    def learn(self, losses: Floats, books: Books) -> None:
        self.gap_sum += mixability_gap(self.log_weights(books), losses, self.eta())


class GeneralHedgeRecurrence(HedgeRecurrence):
    STATE = ("guesses",)

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        #: The last round's losses if it is optimistic, and otherwise zeros.
        self.guesses = np.zeros(self.n)

    def log_weights(self, books: Books) -> Floats:
        totals, rest = add_exactly(books.totals, books.totals_rest, self.guesses)
        gaps = replace(books, totals=totals, totals_rest=rest).gaps(self.live(books))
        return log(self.prior) - _falling(self.eta(), self.parameters["decay"], books.rounds) * gaps

    def learn(self, losses: Floats, books: Books) -> None:
        if self.parameters["optimistic"]:
            self.guesses = losses


def hedge_recurrence(spec: Spec) -> Recurrence:
    kinds = {
        "hedge": HedgeRecurrence,
        "ada_hedge": AdaHedgeRecurrence,
        "general_hedge": GeneralHedgeRecurrence,
    }
    return kinds[spec.rule](spec)
