"""Regret matching+: weights in proportion to regrets that are never let below 0."""

import numpy as np

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import Books
from hedgerow._reference.recurrence import Recurrence, log
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.state import State
from hedgerow.rules.mlpol import RegretRecurrence
from hedgerow.theory import guarantees
from hedgerow.theory.guarantees import Evidence


class RegretMatching(Learner):
    """Weights proportional to Q, where each round sets Q to max(0, Q + weights @ losses - losses).

    There is nothing to tune, and the weights are equal while Q is 0. If no round's losses spread wider
    than b, the regret is at most b sqrt(N T). In games it usually does far better than that.

    >>> RegretMatching(3).run([[0, 1, 5]]).final_weights.round(3)
    array([0.667, 0.333, 0.   ])

    Tammelin, Burch, Johanson and Bowling (2015).
    """

    def __init__(self, n_experts: int, *, seed: _checks.Seed = None, backend: str = "rust") -> None:
        self._start(Spec("regret_matching", _checks.size("n_experts", n_experts), {}), {}, seed, backend)

    def _recurrence(self, seed: int) -> Recurrence:
        return RegretMatchingRecurrence(self._spec)

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        return {"regrets": change.applied(state["regrets"], state["regrets"].mean(axis=1, keepdims=True))}

    def _bound(self, evidence: Evidence) -> float | None:
        if evidence.switches:
            return None
        return guarantees.regret_matching_bound(self.n_experts, evidence.rounds, evidence.spread)


class RegretMatchingRecurrence(RegretRecurrence):
    STATE = ("regrets",)

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.regrets = np.zeros(self.n)

    def log_weights(self, books: Books) -> Floats:
        return log(self.regrets / (self.regrets.max() or 1))

    def charge(self, charges: Floats, books: Books) -> float:
        self.regrets = np.maximum(self.regrets - charges, 0)
        return 0.0
