"""Bernstein Online Aggregation."""

from typing import Any

import numpy as np

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import Books
from hedgerow._reference.recurrence import Recurrence, log, log_sum_exp
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.state import State, log_sums, prior_of, sums
from hedgerow.rules._prior import Prior
from hedgerow.rules.mlpol import RegretRecurrence


class BOA(Learner):
    """Exponential weights with a second-order correction and a rate for each expert, with nothing to tune.

    With r the learner's regret to an expert and V the sum of r^2, their rate is 1 / sqrt(2.2 V), and
    their weight is proportional to prior * rate * exp(rate * sum(r - rate * r^2)). Experts whose V is
    still 0 keep their prior.

    >>> BOA(3).run([[0.3, 0.2, 0.1]]).final_weights.round(3)
    array([0.137, 0.333, 0.529])

    Wintenberger (2017), as R's opera 1.2.2 defines it.
    """

    def __init__(
        self, n_experts: int, *, prior: Any = None, seed: _checks.Seed = None, backend: str = "rust"
    ) -> None:
        checked = Prior.checked(prior, _checks.size("n_experts", n_experts))
        spec = Spec("boa", checked.n_experts, {}, checked.probabilities)
        self._start(spec, {"prior": checked.given}, seed, backend, checked.labels)

    def _recurrence(self, seed: int) -> Recurrence:
        return BOARecurrence(self._spec)

    def _carried_rule(self, change: Change, state: State, after: Spec) -> State:
        """A newcomer has the others' mean V under the weights, and the score that earns them their prior."""
        scores, squares, prior = state["scores"], state["squares"], prior_of(self._spec)
        started, rates = (squares > 0) & (prior > 0), _rates(squares)
        logs = np.where(started, np.log(prior) + np.log(rates) + rates * scores, -np.inf)
        log_mass = log_sums(logs)
        usual = sums(np.where(started, np.exp(logs - log_mass) * squares, 0.0))
        level, rate = log_mass - np.log(sums(prior * started)), _rates(usual)
        score = np.where(usual > 0, (level - np.log(rate)) / rate, 0.0)
        if change.leaver is not None:
            # Those who still keep their prior must start, or their share would not follow the others'.
            starts = started[:, [change.leaver]] & ~started
            scores, squares = np.where(starts, score, scores), np.where(starts, usual, squares)
        return {"scores": change.applied(scores, score), "squares": change.applied(squares, usual)}


def _rates(squares: Floats) -> Floats:
    return 1 / np.sqrt(2.2 * np.where(squares > 0, squares, np.inf))


class BOARecurrence(RegretRecurrence):
    STATE = ("scores", "squares")

    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        self.scores, self.squares = np.zeros(self.n), np.zeros(self.n)

    def rates(self) -> Floats:
        return _rates(self.squares)

    def log_weights(self, books: Books) -> Floats:
        log_weights, started = log(self.prior), (self.squares > 0) & (self.prior > 0)
        if started.any():
            scores = (log_weights + log(self.rates()) + self.rates() * self.scores)[started]
            log_weights[started] = scores - log_sum_exp(scores) + log(self.prior[started].sum())
        return log_weights

    def charge(self, charges: Floats, books: Books) -> float:
        # The weights jump as V leaves 0, so regrets that are only rounding count as none.
        regrets = np.where(np.abs(charges) > 1e-12 * np.abs(charges[self.live(books)]).max(), -charges, 0.0)
        self.squares = self.squares + regrets**2
        self.scores = self.scores + regrets - self.rates() * regrets**2
        return 0.0
