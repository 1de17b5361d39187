"""Fixed Share: exponential weights that can follow a best expert who changes."""

from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks, _core
from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import Books
from hedgerow._reference.recurrence import Recurrence, excess, log, log_sum_exp, mixability_gap, softmax
from hedgerow.roster.change import Change
from hedgerow.roster.fixed_share import carried_sharing
from hedgerow.roster.state import State
from hedgerow.rules._prior import Prior
from hedgerow.rules.hedge import ExponentialWeights, hedge_recurrence
from hedgerow.theory import guarantees
from hedgerow.theory.guarantees import Evidence

# The schedule 1 / (t + 1) stays above this for as many rounds as can be counted.
_LOWEST_SCHEDULED_ALPHA = 2.0**-53
# Linear weights can hold a memory while each of its fractions, times any prior, is at least this.
_LEAST_FRACTION = 1e-50


class FixedShare(ExponentialWeights):
    """Hedge that after each round spreads a share `alpha` of the weight back over the prior.

    With neither `eta` nor `horizon` it sets its own rate in any units, and with neither `alpha` nor
    `horizon` it shares 1 / (t + 1) after round t = 1, 2, ...

    Args:
        n_experts: The number of experts.
        eta: The learning rate, used as it is on any losses. Unless it is 0, a loss of +inf then
            rules an expert out for a round.
        alpha: The share, from 0 (Hedge) to 1 (always the prior).
        memory: From 0 to 1. The share goes to a running mean of the learner's own past weights, which
            moves by this fraction each round, so that an expert who was good before comes back quickly.
        horizon: The number of rounds to tune the rates for.
        switches: How often the best expert is expected to change.
        scale: The widest spread of losses within a round, when `eta` is tuned.
        prior: Each expert's starting weight, up to a common factor. Uniform by default.

    >>> learner = FixedShare(2, eta=np.log(2), alpha=0.5)
    >>> learner.update([0, 1])
    0.5
    >>> learner.weights * 12
    array([7., 5.])

    Herbster and Warmuth (1998); Bousquet and Warmuth (2002), and Robinson and Herbster (2021), for `memory`.
    """

    def __init__(
        self,
        n_experts: int,
        *,
        eta: float | None = None,
        alpha: float | None = None,
        memory: float | None = None,
        horizon: int | None = None,
        switches: int | None = None,
        scale: float = 1.0,
        prior: Any = None,
        seed: _checks.Seed = None,
        backend: str = "rust",
    ) -> None:
        n_experts = _checks.size("n_experts", n_experts)
        self._prior = Prior.checked(prior, n_experts)
        eta = None if eta is None else _checks.not_negative("eta", eta)
        parameters = {
            **_checks.tuning(eta, horizon, scale),
            **_checks.sharing(alpha, switches),
            "prior": self._prior.given,
        }
        switches, self._share = guarantees.sharing(
            parameters["horizon"], parameters["switches"], parameters["alpha"]
        )
        spec = self._with_sharing(self._hedge_spec(parameters, switches))
        if memory is not None:
            parameters["memory"] = _checks.fraction("memory", memory)
            spec = self._with_memory(spec, parameters["memory"])
        self._start(spec, parameters, seed, backend, self._prior.labels)

    def _with_sharing(self, hedge: Spec) -> Spec:
        if (alpha := self._share) == 0:
            return hedge
        floor = (_LOWEST_SCHEDULED_ALPHA if alpha is None else alpha) * self._prior.smallest_positive()
        linear = "fixed_share" if hedge.rule == "hedge" else "ada_share"
        rule = linear if floor >= _core.LOWEST_FLOOR else "log_share"
        parameters = hedge.parameters if alpha is None else {**hedge.parameters, "alpha": alpha}
        return Spec(rule, hedge.n_experts, parameters, hedge.per_expert, hedge.limits)

    def _with_memory(self, sharing: Spec, theta: float) -> Spec:
        if theta == 0 or (alpha := self._share) == 0:
            return sharing
        shares = [_LOWEST_SCHEDULED_ALPHA] if alpha is None else [alpha, 1 - alpha]
        least = min(theta, 1 - theta, *shares) * self._prior.smallest_positive()
        is_linear = sharing.rule == "fixed_share" and least >= _LEAST_FRACTION
        return sharing._replace(
            rule="memory_share" if is_linear else "log_share",
            parameters={**sharing.parameters, "memory": theta},
            # A memory that keeps nothing could not bring back an expert who was ruled out.
            limits=sharing.limits._replace(infinite=False) if theta == 1 else sharing.limits,
        )

    @property
    def alpha(self) -> float:
        return 1 / (self.rounds + 2) if self._share is None else self._share

    def _recurrence(self, seed: int) -> Recurrence:
        sharing = {
            "fixed_share": FixedShareRecurrence,
            "ada_share": AdaShareRecurrence,
            "memory_share": MemoryShareRecurrence,
            "log_share": LogShareRecurrence,
        }
        return sharing.get(self._spec.rule, hedge_recurrence)(self._spec)

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        if self._share == 0:
            return super()._carried_rule(change, state, after)
        return carried_sharing(change, state, self._spec, after)

    def _bound(self, evidence: Evidence) -> float | None:
        alpha, rounds, switches = self._parameters["alpha"], evidence.rounds, evidence.switches
        if (theta := self._spec.parameters.get("memory")) is not None:
            cost = guarantees.memory_path_cost(
                self._prior.cost(evidence.expert), rounds, switches, self._share, theta
            )
            return self._bound_for(cost, evidence) if "eta" in self._spec.parameters else None
        if alpha is not None and self._prior.given is None and "eta" in self._spec.parameters:
            cost = guarantees.uniform_path_cost(self.n_experts, rounds, switches, alpha)
        else:
            cost = guarantees.path_cost(self._prior.cost(evidence.expert), rounds, switches, self._share)
        return self._bound_for(cost, evidence)

    def _caveat(self, evidence: Evidence) -> str | None:
        if {"memory", "complexity"} <= self._spec.parameters.keys():
            return "none is proved for a memory with a rate that adapts; pass eta= or horizon="
        if self._share == 1:
            return "with alpha=1 it shares all that it learns"
        return super()._caveat(evidence)


class SharingRecurrence(Recurrence):
    def share_before(self, t: int) -> float:
        """The part of round t's weights that comes from the prior. Rounds count from 0."""
        return self.parameters.get("alpha", 1 / (t + 1)) if t else 1.0

    def live(self, books: Books) -> NDArray[np.bool_]:
        return self.prior > 0

    def tilted(self, tilts: Floats, losses: Floats, books: Books) -> Floats:
        """Takes ln(weight / prior) past a round's losses, up to a constant, and lets the rate adapt."""
        shrink = 1.0
        if "eta" not in self.parameters:
            old_eta = self.eta()
            self.gap_sum += mixability_gap(self.log_weights(books), losses, old_eta)
            if not self.gap_sum:
                return np.zeros(self.n)
            shrink = self.eta() / old_eta
        return shrink * tilts - self.eta() * excess(losses, self.live(books))


class FixedShareRecurrence(SharingRecurrence):
    """For a fixed rate, and a share that keeps the weights from underflowing."""

    STATE: ClassVar[tuple[str, ...]] = ("posterior", "posterior_sum", "posterior_floor")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        #: The weights after the last round's losses and before its sharing, up to a factor.
        self.posterior, self.posterior_sum = self.prior, 1.0
        #: The core's sparse rounds leave this many times the prior out of `posterior`.
        self.posterior_floor = 0.0

    def distribution(self, books: Books) -> Floats:
        alpha = self.share_before(books.rounds)
        posterior = self.posterior + self.posterior_floor * self.prior
        return (1 - alpha) * (posterior / self.posterior_sum) + alpha * self.prior

    def log_weights(self, books: Books) -> Floats:
        return log(self.distribution(books))

    def learn(self, losses: Floats, books: Books) -> None:
        self.posterior = self.distribution(books) * np.exp(-self.eta() * excess(losses, self.live(books)))
        self.posterior_sum, self.posterior_floor = float(self.posterior.sum()), 0.0


class AdaShareRecurrence(FixedShareRecurrence):
    """For a rate that adapts, and such a share."""

    STATE = ("posterior", "posterior_sum", "gap_sum")

    def learn(self, losses: Floats, books: Books) -> None:
        live = self.live(books)
        tilts = log(np.divide(self.distribution(books), self.prior, out=np.ones(self.n), where=live))
        self.posterior, self.posterior_sum = softmax(log(self.prior) + self.tilted(tilts, losses, books)), 1.0


class LogShareRecurrence(SharingRecurrence):
    """For a share too small for linear weights, and for any memory."""

    STATE: ClassVar[tuple[str, ...]] = ("tilts", "memory_tilts", "gap_sum")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        #: ln(weight / prior) for each expert, and the same for what the share goes to.
        self.tilts, self.memory_tilts = np.zeros(self.n), np.zeros(self.n)

    def log_weights(self, books: Books) -> Floats:
        return log(self.prior) + self.tilts

    def learn(self, losses: Floats, books: Books) -> None:
        posterior = self.tilted(self.tilts, losses, books)
        posterior -= log_sum_exp(log(self.prior) + posterior)
        self.tilts = _mixed(posterior, self.memory_tilts, self.share_before(books.rounds + 1))
        self.memory_tilts = _mixed(self.memory_tilts, posterior, self.parameters.get("memory", 0.0))


class MemoryShareRecurrence(SharingRecurrence):
    """For a fixed rate, and a memory that stays near the weights. Both are held relative to exp(depths)."""

    STATE = ("weights", "memory", "depths")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.weights, self.memory, self.depths = self.prior, self.prior, np.zeros(self.n)

    def log_weights(self, books: Books) -> Floats:
        return log(self.weights) + self.depths

    def learn(self, losses: Floats, books: Books) -> None:
        posterior = self.log_weights(books) - self.eta() * excess(losses, self.live(books))
        posterior, memory = posterior - log_sum_exp(posterior), log(self.memory) + self.depths
        weights = _mixed(posterior, memory, self.share_before(books.rounds + 1))
        self.depths = np.where((weights < -350) & self.live(books), weights + 175, 0.0)
        self.weights = np.exp(weights - self.depths)
        self.memory = np.exp(_mixed(memory, posterior, self.parameters["memory"]) - self.depths)


def _mixed(first: Floats, second: Floats, fraction: float) -> Floats:
    """ln((1 - fraction) exp(first) + fraction exp(second))."""
    mixed: Floats = np.logaddexp(log(1 - fraction) + first, log(fraction) + second)
    return mixed
