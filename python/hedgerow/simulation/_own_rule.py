"""A user's own rule in a study: any object with `weights` and `update(losses)`."""

import copy
import random
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import _data
from hedgerow._data import Floats, Matrix
from hedgerow._reference.engine import draw
from hedgerow.learner.base import Learner
from hedgerow.simulation._ledger import Ledger

# How far weights may be from a distribution: enough for float32.
_SLACK = 1e-5
# Rounds are booked about this many values at a time, which stay in cache.
_BLOCK = 1 << 15
# A rule may be slow, so it is stopped to report after this many rounds.
_BETWEEN_REPORTS = 64


def is_own_rule(rule: Any) -> bool:
    """`weights` is not read, since that may set off a draw that each replication should make."""
    return not isinstance(rule, type) and callable(getattr(rule, "update", None)) and "weights" in dir(rule)


class OwnRule:
    """The rule as it stood when the study began."""

    def __init__(self, rule: Any, name: Hashable) -> None:
        try:
            self._rule = copy.deepcopy(rule)
        except Exception as error:
            raise TypeError(f"learner {name!r} cannot be copied for each replication: {error}") from error
        if callable(weights := self.start(0).weights):
            raise TypeError(f"learner {name!r} has a method `weights`, but needs an attribute or a property")
        if isinstance(weights, Mapping):
            raise TypeError(f"the weights of learner {name!r} must be an array or a list, not a dict")
        row, self.labels = _data.as_row(weights, f"the weights of learner {name!r}", None)
        self.n_experts = len(row)

    def start(self, seed: int) -> Any:
        """A copy whose generators are seeded anew, or every replication would draw the same numbers."""
        copies: dict[int, Any] = {}
        rule = copy.deepcopy(self._rule, copies)
        kinds = np.random.BitGenerator, random.Random, Learner
        for number, source in enumerate(part for part in copies.values() if isinstance(part, kinds)):
            _reseed(source, np.random.SeedSequence(seed, spawn_key=(number,)))
        return rule


def _reseed(source: Any, sequence: "np.random.SeedSequence") -> None:
    seed = int(sequence.generate_state(1, np.uint64)[0])
    if isinstance(source, random.Random):
        source.seed(seed)
    elif not isinstance(source, Learner):
        source.state = type(source)(sequence).state
    elif not source.rounds:
        vars(source).update(vars(source._afresh(seed)))


class OwnPlayer:
    """Takes a user's rule through one replication, and keeps its books."""

    def __init__(
        self, template: OwnRule, seed: int, points: NDArray[np.int64], report: Callable[[int], None]
    ) -> None:
        self._rule, self._seed, self._report = template.start(seed), seed, report
        self.labels, self._n_experts, self.total_loss = template.labels, template.n_experts, 0.0
        self.ledger = Ledger(template.n_experts, points)
        self._most_rounds = max(1, _BLOCK // template.n_experts)
        self._action: int | None = None

    @property
    def rounds(self) -> int:
        return self.ledger.rounds

    def run(self, matrix: Matrix, payoffs: bool) -> None:
        matrix.check_width(self._n_experts)
        self.labels = matrix.labels or self.labels
        for start, stop in matrix.spans(self._most_rounds):
            values = np.asarray(matrix.rows(start, stop), np.float64)
            if not (finite := np.isfinite(values)).all():
                row, expert = np.argwhere(~finite)[0]
                raise ValueError(
                    f"round {self.rounds + row}, expert {expert}: the {'payoff' if payoffs else 'loss'} is "
                    f"{values[row, expert]}, but a rule of your own takes only finite numbers"
                )
            losses = 0.0 - values if payoffs else values
            # The rule may keep or change the rows that it is given.
            self._play(losses, losses.copy(), np.empty(losses.shape))

    def face_adversary(self, rounds: int) -> None:
        while self.rounds < rounds:
            losses, weights = np.zeros((2, min(self._most_rounds, rounds - self.rounds), self._n_experts))
            self._play(losses, self._punishments(losses, weights), weights)

    def _punishments(self, losses: Floats, weights: Floats) -> Iterator[Floats]:
        """Fills in the losses of `environments.Adversary`, drawing actions as our learners do."""
        for row in range(len(losses)):
            if self._action is not None:
                losses[row, self._action] = 1
            yield losses[row].copy()
            if not weights[row].sum() > 0:
                self._masses(weights[: row + 1])
            self._action = draw(weights[row], self._seed, self.rounds + row)

    def _play(self, losses: Floats, rows: Iterable[Floats], weights: Floats) -> None:
        rule, shape = self._rule, (self._n_experts,)
        for row, shown in enumerate(rows):
            try:
                if fits := (held := np.asarray(rule.weights)).shape == shape:
                    weights[row] = held
                    rule.update(shown)
            except Exception as error:
                self._masses(weights[:row])
                raise RuntimeError(f"round {self.rounds + row}: the rule raised {error!r}") from error
            if not fits:
                raise ValueError(
                    f"round {self.rounds + row}: the weights have shape {held.shape}, "
                    f"but there are {shape[0]} experts"
                )
            if not row % _BETWEEN_REPORTS:
                self._report(0)
        self._book(losses, weights)

    def _masses(self, weights: Floats) -> Floats:
        """The sum of each round's weights, if they are all distributions."""
        with np.errstate(invalid="ignore", over="ignore"):
            masses: Floats = np.einsum("ti->t", weights)
        good = np.abs(masses - 1) <= _SLACK
        if good.all() and weights.min(initial=0) >= -_SLACK:
            return masses
        row = int(np.argmin(good & (weights.min(axis=1) >= -_SLACK)))
        expert = int(weights[row].argmin())
        fault = f"they add up to {masses[row]}"
        if not weights[row, expert] >= -_SLACK:
            fault = f"expert {expert} has {weights[row, expert]}"
        raise ValueError(f"round {self.rounds + row}: the weights are not a distribution, since {fault}")

    def _book(self, losses: Floats, weights: Floats) -> None:
        masses, lowest = self._masses(weights), losses.min(axis=1)
        excess = losses - lowest[:, None]
        paid = np.einsum("ti,ti->t", weights, excess) / masses
        self.total_loss += float(paid.sum() + lowest.sum())
        self.ledger.add(np.subtract(paid[:, None], excess, out=excess))
