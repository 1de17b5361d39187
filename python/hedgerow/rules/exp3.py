"""Exp3 and Exp3.S: Hedge and Fixed Share for a learner who sees only the loss of the action played."""

from typing import Any

import numpy as np

from hedgerow import _checks, _data
from hedgerow._data import Floats
from hedgerow._engine import Limits, Spec
from hedgerow._reference.books import Books
from hedgerow._reference.recurrence import LARGEST, Recurrence, log
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.state import State
from hedgerow.theory import guarantees
from hedgerow.theory.guarantees import Evidence

# The tree holds linear weights, which a smaller share could not keep from underflowing.
_SMALLEST_ALPHA = 1e-100
_FLOATS = (float, np.float32)


class Bandit(Learner):
    """A learner that sees one loss a round. `act` and `update` take O(log N) time."""

    _combines = False

    def _start_bandit(
        self,
        n_experts: int,
        parameters: dict[str, Any],
        switches: int,
        alpha: float | None,
        seed: _checks.Seed,
        backend: str,
    ) -> None:
        n_experts = _checks.size("n_experts", n_experts)
        eta, horizon, scale = parameters["eta"], parameters["horizon"], parameters["scale"]
        if eta is not None:
            eta = parameters["eta"] = _checks.positive("eta", eta)
        else:
            if horizon is None:
                raise ValueError(f"{type(self).__name__} needs eta=, or horizon= to tune it for")
            cost = guarantees.tuned_path_cost(n_experts, horizon, switches)
            eta = _checks.rate("eta", guarantees.tuned_bandit_eta(cost, n_experts, horizon), scale)
        self._share = alpha
        rule, rates = (
            ("exp3s", {"eta": eta, "alpha": alpha}) if alpha and n_experts > 1 else ("exp3", {"eta": eta})
        )
        self._start(Spec(rule, n_experts, rates, limits=Limits(ceiling=scale)), parameters, seed, backend)

    def update(  # type: ignore[override]
        self,
        loss: Any = None,
        action: Any = None,
        probability: Any = None,
        payoff: Any = None,
        payoffs: Any = None,
    ) -> float:
        """Takes the loss of the action that `act` returned, from 0 to `scale`, and returns it.

        `payoff`, which like other learners' may be spelt `payoffs`, is a reward from 0 to `scale`. The bandit
        learns from scale - payoff, and like other learners books the negated payoff as its loss.

        Feedback that is late or logged names its `action`, and the `probability` with which that was drawn.
        """
        if action is probability is payoffs is None:
            if payoff is None and isinstance(loss, _FLOATS):
                self._engine.observe(value := float(loss), False)
                return value
            if loss is None and isinstance(payoff, _FLOATS):
                self._engine.observe(-(value := float(payoff)), True)
                return value
        if (action is None) != (probability is None):
            raise TypeError(
                "pass action= and probability= together: the probability is that of the action's draw"
            )
        if payoff is not None and payoffs is not None:
            raise TypeError("pass either payoff= or payoffs=, and not both")
        data, name = _data.losses_or_payoffs(loss, payoffs if payoff is None else payoff)
        value, draw = _data.as_number(data, "a bandit's loss"), None
        if action is not None:
            draw = self._arm(action), _checks.fraction("probability", probability, zero=False)
        self._engine.observe(value if name == "losses" else -value, name == "payoffs", draw)
        return value

    def probability(self, action: Any) -> float:
        """`weights[action]`, in constant time. Keep it with an action whose feedback will be late."""
        return self._engine.probability(self._arm(action))

    def _arm(self, action: Any) -> int:
        if (arm := _checks.integer("action", action)) >= self._spec.n_experts:
            raise ValueError(f"there is no action {arm} among {self.n_experts}")
        return arm

    def _recurrence(self, seed: int) -> Recurrence:
        return (Exp3Recurrence if self._spec.rule == "exp3" else Exp3SRecurrence)(self._spec)

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        # With one arm, Exp3.S keeps the state of Exp3.
        equal, ones = np.ones_like(state["totals"]), np.ones_like(state["rounds"])
        if after.rule == "exp3s":
            weights = state["gain"] * state["base"] + state["floor"] if "base" in state else equal
            return {"base": np.exp(change.log_shares(np.log(weights))), "gain": ones, "floor": 0 * ones}
        estimates, eta = change.stayers(state.get("estimates", equal)), after.parameters["eta"]
        estimates = estimates - estimates.min(axis=1, keepdims=True)
        # A rate that is tuned again takes other estimates for the same weights.
        estimates = np.minimum(estimates * (self._spec.parameters["eta"] / eta if eta else 0.0), LARGEST)
        weights = np.exp(-eta * estimates)
        mean = weights.mean(axis=1, keepdims=True)
        return {
            "estimates": change.with_newcomer(estimates, np.minimum(-np.log(mean) / eta, LARGEST)),
            "weights": change.with_newcomer(weights, mean),
        }

    def _bound(self, evidence: Evidence) -> float | None:
        n_experts, rounds, switches = self.n_experts, evidence.rounds, evidence.switches
        if evidence.reactive:
            return None
        if (alpha := self._parameters.get("alpha")) is None:
            cost = guarantees.path_cost(float(np.log(n_experts)), rounds, switches, self._share or 0)
        else:
            cost = guarantees.uniform_path_cost(n_experts, rounds, switches, alpha)
        eta, scale = self._spec.parameters["eta"], self._parameters["scale"]
        return guarantees.bandit_bound(cost, n_experts, rounds, eta, scale)


class Exp3(Bandit):
    """Hedge on estimates: loss / probability for the action drawn, and 0 for the others.

    Args:
        n_experts: The number of arms.
        eta: The learning rate.
        horizon: The number of rounds to tune `eta` for, as sqrt(2 ln N / (N T)) / scale.
            One of the two is needed.
        scale: Losses or payoffs must lie between 0 and this.

    >>> learner = Exp3(2, horizon=1000, seed=0)
    >>> for _ in range(1000):
    ...     _ = learner.update([0.9, 0.1][learner.act()])
    >>> int(learner.weights.argmax())
    1

    Auer, Cesa-Bianchi, Freund and Schapire (2002), in the form for losses.
    """

    def __init__(
        self,
        n_experts: int,
        *,
        eta: float | None = None,
        horizon: int | None = None,
        scale: float = 1.0,
        seed: _checks.Seed = None,
        backend: str = "rust",
    ) -> None:
        self._start_bandit(n_experts, _checks.tuning(eta, horizon, scale), 0, None, seed, backend)


class Exp3S(Bandit):
    """Fixed Share on Exp3's estimates, for a best arm that changes.

    Args:
        n_experts: The number of arms.
        eta: The learning rate.
        alpha: The share of weight spread evenly after each round: 0, or from 1e-100 to 1.
        horizon: The number of rounds to tune for. It is needed unless both rates are given.
        switches: How often the best arm is expected to change.
        scale: Losses or payoffs must lie between 0 and this.

    >>> losses = [[0, 1]] * 500 + [[1, 0]] * 500
    >>> Exp3S(2, horizon=1000, seed=0).run(losses).total_loss < 200
    True
    """

    def __init__(
        self,
        n_experts: int,
        *,
        eta: float | None = None,
        alpha: float | None = None,
        horizon: int | None = None,
        switches: int | None = None,
        scale: float = 1.0,
        seed: _checks.Seed = None,
        backend: str = "rust",
    ) -> None:
        parameters = {**_checks.tuning(eta, horizon, scale), **_checks.sharing(alpha, switches)}
        switches, alpha = guarantees.sharing(
            parameters["horizon"], parameters["switches"], parameters["alpha"]
        )
        if alpha is None:
            raise ValueError("Exp3S needs eta= and alpha=, or horizon= to tune them for")
        if 0 < alpha < _SMALLEST_ALPHA:
            raise ValueError(f"alpha must be 0 or at least {_SMALLEST_ALPHA}, not {alpha}")
        self._start_bandit(n_experts, parameters, switches, alpha, seed, backend)


class Exp3Recurrence(Recurrence):
    STATE = ("estimates", "weights")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        #: Each arm's estimated total loss, up to a constant, and exp(-eta * that), up to a factor.
        self.estimates, self.weights = np.zeros(self.n), np.ones(self.n)

    def log_weights(self, books: Books) -> Floats:
        return log(self.weights)

    def learn(self, losses: Floats, books: Books) -> None:
        estimates = np.minimum(self.estimates + losses, LARGEST)
        self.estimates = estimates - estimates.min()
        self.weights = np.exp(-self.eta() * self.estimates)


class Exp3SRecurrence(Recurrence):
    STATE = ("base", "gain", "floor")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        #: The weights are gain * base + floor. Only the core, to save time, moves the last two.
        self.base, self.gain, self.floor = self.prior, 1.0, 0.0

    def log_weights(self, books: Books) -> Floats:
        return log(self.gain * self.base + self.floor)

    def learn(self, losses: Floats, books: Books) -> None:
        posterior, alpha = self.distribution(books) * np.exp(-self.eta() * losses), self.parameters["alpha"]
        self.base, self.gain, self.floor = (
            (1 - alpha) * posterior / posterior.sum() + alpha / self.n,
            1.0,
            0.0,
        )
