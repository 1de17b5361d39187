"""MLpol: polynomial weights with one rate for each expert."""

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import Books
from hedgerow._reference.recurrence import Recurrence, log, mean
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.state import State, sums


class MLpol(Learner):
    """Weights proportional to max(R, 0) / (B + V), with nothing to tune.

    R and V are the sums of the learner's regrets to an expert and of their squares, and B is the
    largest squared regret so far. The weights are equal while no R is positive.

    >>> MLpol(3).run([[0.3, 0.2, 0.1]]).final_weights.round(3)
    array([0., 0., 1.])

    Gaillard, Stoltz and van Erven (2014), as R's opera 1.2.2 defines it.
    """

    def __init__(self, n_experts: int, *, seed: _checks.Seed = None, backend: str = "rust") -> None:
        self._start(Spec("mlpol", _checks.size("n_experts", n_experts), {}), {}, seed, backend)

    def _recurrence(self, seed: int) -> Recurrence:
        return MLpolRecurrence(self._spec)

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        """A newcomer has the others' mean V under the weights, and so moves as fast as those who count."""
        regrets, squares, largest = state["regrets"], state["squares"], state["largest_square"]
        weights = np.maximum(regrets, 0) / (largest + squares)
        mass = sums(weights)
        usual = sums(np.where(mass > 0, weights / mass, 1 / self.n_experts) * squares)
        return {
            "regrets": change.applied(regrets, mass / self.n_experts * (largest + usual)),
            "squares": change.applied(squares, usual),
            "largest_square": largest,
        }


class RegretRecurrence(Recurrence):
    """A rule whose `charge` takes negated regrets as they are."""

    LARGEST_LOSS = 1e120

    def live(self, books: Books) -> NDArray[np.bool_]:
        return self.prior > 0

    def learn(self, losses: Floats, books: Books) -> None:
        live = self.live(books)
        self.charge(losses - mean(self.distribution(books)[live], losses[live]), books)


class MLpolRecurrence(RegretRecurrence):
    STATE = ("regrets", "squares", "largest_square")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.regrets, self.squares = np.zeros(self.n), np.zeros(self.n)
        self.largest_square = float(np.finfo(float).tiny)

    def log_weights(self, books: Books) -> Floats:
        weights = np.maximum(self.regrets, 0) / (self.largest_square + self.squares)
        return log(weights / (weights.max() or 1))

    def charge(self, charges: Floats, books: Books) -> float:
        self.regrets, self.squares = self.regrets - charges, self.squares + charges**2
        self.largest_square = max(self.largest_square, float(np.max(charges**2)))
        return 0.0
