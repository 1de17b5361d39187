"""What a rule's NumPy recurrence provides, and the arithmetic that several of them share."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import Books

LARGEST = float(np.finfo(float).max)


class Recurrence(ABC):
    """Methods replace the arrays that they change, so a shallow copy is a snapshot.

    The `books` that they are given hold the rounds before the coming one.
    """

    #: The attributes that change from round to round. The core saves the same ones, under the same names.
    STATE: ClassVar[tuple[str, ...]] = ()
    LARGEST_LOSS: ClassVar[float] = 1e304
    gap_sum = 0.0

    def __init__(self, spec: Spec) -> None:
        self.n = spec.n_experts
        self.parameters = spec.parameters
        self.prior = np.full(self.n, 1 / self.n) if spec.per_expert is None else spec.per_expert

    @abstractmethod
    def log_weights(self, books: Books) -> Floats:
        """The logarithms of the coming round's weights, up to a constant."""

    @abstractmethod
    def learn(self, losses: Floats, books: Books) -> None:
        """Takes in a round. A bandit is given estimates of the losses."""

    def eta(self) -> float:
        """The rate that was given, or else the one that adapts to `gap_sum`."""
        if "eta" in self.parameters:
            return min(float(self.parameters["eta"]), LARGEST)
        return min(float(self.parameters["complexity"]) / self.gap_sum, LARGEST) if self.gap_sum else np.inf

    def live(self, books: Books) -> NDArray[np.bool_]:
        """The experts whose weight is positive in real arithmetic."""
        return self.log_weights(books) > -np.inf

    def distribution(self, books: Books) -> Floats:
        return softmax(self.log_weights(books))

    def play(self, losses: Floats, books: Books) -> float:
        """Takes in a round, and returns the loss paid."""
        live = self.live(books)
        paid = mean(self.distribution(books)[live], losses[live])
        self.learn(losses, books)
        return paid

    def charge(self, charges: Floats, books: Books) -> float:
        """Takes in a combiner's charges, which are negated regrets."""
        return self.play(charges, books)


def log(values: Floats | float) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(values))


def softmax(scores: Floats) -> Floats:
    """Weights proportional to exp(scores), or equal ones if every score is -inf."""
    weights = np.exp(scores - scores.max()) if scores.max() > -np.inf else np.ones(len(scores))
    normalised: Floats = weights / weights.sum()
    return normalised


def log_sum_exp(scores: Floats) -> float:
    return float(scores.max() + np.log(np.exp(scores - scores.max()).sum()))


def mean(weights: Floats, values: Floats) -> float:
    """The weighted mean. Equal values average to themselves, and any infinite one makes it infinite."""
    return np.inf if values.max() == np.inf else float(np.clip(weights @ values, values.min(), values.max()))


def excess(losses: Floats, live: NDArray[np.bool_]) -> Floats:
    """Each live expert's loss beyond the lowest of them, and 0 for the others."""
    return np.where(live, losses - losses[live].min(), 0.0)


def mixability_gap(log_weights: Floats, losses: Floats, eta: float) -> float:
    """The expected loss minus the mix loss, -(1 / eta) ln E exp(-eta loss)."""
    losses = excess(losses, log_weights > -np.inf)
    mix_loss = (
        0.0 if eta == np.inf else (log_sum_exp(log_weights) - log_sum_exp(log_weights - eta * losses)) / eta
    )
    return max(0.0, float(softmax(log_weights) @ losses) - mix_loss)
