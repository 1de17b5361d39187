"""The reference's checks and its loop over rounds."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Block, Floats
from hedgerow._engine import Spec
from hedgerow._reference.books import Books
from hedgerow._reference.random import Purpose, uniforms
from hedgerow._reference.recurrence import Recurrence
from hedgerow._reference.shared import MOMENT, Shared

_SLACK = 1 + 1e-6


def is_plain(row: object) -> TypeGuard[Floats]:
    return type(row) is np.ndarray and row.dtype == np.float64 and row.ndim == 1


def draw(weights: Floats, seed: int, t: int) -> int:
    """The first expert at whom the weights add up to more than round t's uniform number."""
    running = np.cumsum(weights)
    target = uniforms(seed, Purpose.ACTIONS, t, 1)[0] * running[-1]
    return int(min(np.searchsorted(running, target, side="right"), np.flatnonzero(weights)[-1]))


class ReferenceEngine(Shared):
    def __init__(self, spec: Spec, seed: int, rule: Recurrence) -> None:
        super().__init__()
        self.limits, self.seed, self.rule = spec.limits, seed, rule
        self.books = Books(np.zeros(rule.n), np.zeros(rule.n))

    def copy(self) -> Self:
        twin = super().copy()
        twin.rule, twin.books = copy.copy(twin.rule), copy.copy(twin.books)
        return twin

    def rounds(self) -> int:
        return self.books.rounds

    def total_loss(self) -> float:
        return self.books.total_loss()

    def regret(self) -> float:
        return self.books.regret()

    def offset(self) -> float:
        return self.books.total_offset()

    def spread(self) -> float:
        return max(self.books.highest_loss - self.books.lowest_loss, 0.0)

    def gap_sum(self) -> float:
        return self.rule.gap_sum

    def curve(self) -> tuple[int, Floats]:
        return self.books.curve_stride, self.books.curve.copy()

    def weights(self, out: Floats) -> None:
        snapshot = self.copy()
        with np.errstate(over="ignore", under="ignore"):
            out[:] = snapshot.rule.distribution(snapshot.books)

    def expert_losses(self, out: Floats) -> None:
        out[:] = self.books.expert_losses()

    def act(self) -> int:
        with self.changing() as draft:
            draft.books.acted = True
            return draw(self.rule.distribution(self.books), self.seed, self.rounds())

    def check(self, losses: Floats, t: int, payoffs: bool = False, first_expert: int = 0) -> None:
        good = np.abs(losses) <= self.rule.LARGEST_LOSS / (t + 1)
        good |= (losses == np.inf) & self.limits.infinite
        reason, (noun, given) = "", ("payoff", -losses) if payoffs else ("loss", losses)
        if self.limits.ceiling is not None:
            good &= (given >= 0) & (given <= self.limits.ceiling * _SLACK)
            reason = f"; a bandit's {noun} must lie between 0 and scale={self.limits.ceiling}"
        if not good.all():
            expert = int(good.argmin())
            shown = str(given[expert]).replace("nan", "NaN")
            raise ValueError(f"round {t}, expert {first_expert + expert}: the {noun} is {shown}{reason}")
        if self.limits.spread < np.inf and np.ptp(losses) > self.limits.spread * _SLACK:
            raise ValueError(
                f"round {t}: expert {losses.argmax()} and expert {losses.argmin()} are {np.ptp(losses)} "
                f"apart, but the rate is tuned for scale={self.limits.spread}; pass a larger scale"
            )

    def update_sparse(self, values: object, experts: object, payoffs: bool, /) -> None:
        """Every round is dense here."""

    def play_sparse(
        self, block: Sequence[Block], payoffs: bool, history: dict[str, NDArray[Any]], first: int
    ) -> int:
        return 0

    def run_briefly(self, block: object, payoffs: bool, /) -> None:
        """No run is brief here."""

    def update(self, row: object, payoffs: bool, /) -> float | None:
        if not is_plain(row):
            return None
        if len(row) != self.rule.n:
            raise ValueError(
                f"round {self.rounds()}: expected one value for each of {self.rule.n} experts, not {len(row)}"
            )
        losses = -row if payoffs else row
        with self.changing() as draft:
            self.check(losses, self.rounds(), payoffs)
            if losses.max() == np.inf and losses[self.rule.live(self.books)].min() == np.inf:
                raise ValueError(
                    f"round {self.rounds()}: every expert that has weight is ruled out by an infinite loss"
                )
            offset = draft.books.take_offset(losses) if self.limits.ceiling is None else 0.0
            paid = draft._pay(losses - offset, payoffs, self.books)
            draft.books.enter(paid, losses - offset)
        return paid + offset

    def _pay(
        self, losses: Floats, payoffs: bool, books: Books, drawn: tuple[int, float] | None = None
    ) -> float:
        if self.limits.ceiling is None:
            return self.rule.play(losses, books)
        weights, estimates = self.rule.distribution(books), np.zeros(self.rule.n)
        action = draw(weights, self.seed, books.rounds) if drawn is None else drawn[0]
        # A bandit learns from what its payoff fell short of the ceiling.
        loss = max(losses[action] + self.limits.ceiling, 0) if payoffs else losses[action]
        estimates[action] = loss / (weights[action] if drawn is None else drawn[1])
        self.rule.learn(estimates, books)
        return float(losses[action])

    def observe(self, loss: float, payoff: bool, drawn: tuple[int, float] | None = None, /) -> None:
        with self.changing() as draft:
            if drawn is None and not self.books.acted:
                raise ValueError(
                    f"round {self.rounds()}: call act() before update(), which takes that action's loss"
                )
            self.check(np.array([loss]), self.rounds(), payoff, draft.act() if drawn is None else drawn[0])
            # Only the entry that was drawn is looked at.
            losses, draft.books.blind = np.full(self.rule.n, loss), True
            draft.books.enter(draft._pay(losses, payoff, self.books, drawn), losses)

    def probability(self, action: int, /) -> float:
        self.weights(weights := np.empty(self.rule.n))
        return float(weights[action])

    def play(
        self, block: Block, payoffs: bool, history: dict[str, NDArray[Any]], first: int, threads: int | None
    ) -> int:
        for index, row in enumerate(block[:MOMENT], first):
            if "weights" in history:
                self.weights(history["weights"].reshape(-1, self.rule.n)[index])
            if "actions" in history:
                history["actions"][index] = self.act()
            paid = self.update(np.asarray(row, np.float64), payoffs)
            if "loss" in history:
                history["loss"][index] = paid
            if "regret" in history:
                history["regret"][index] = self.regret()
        return min(len(block), MOMENT)

    def _fields(self) -> Iterator[tuple[object, str]]:
        yield from ((self.books, name) for name, value in vars(self.books).items() if value is not None)
        yield from ((self.rule, name) for name in self.rule.STATE)

    def export(self) -> dict[str, Floats]:
        fields = self.copy()._fields()
        return {name: np.array(getattr(owner, name), np.float64, ndmin=1) for owner, name in fields}

    def restore(self, state: dict[str, Floats]) -> None:
        self.books.handicaps = np.zeros(self.rule.n) if "handicaps" in state else None
        for owner, name in self._fields():
            blank, saved = getattr(owner, name), state[name]
            if name != "curve" and len(saved) != np.size(blank):
                raise ValueError(f"the saved state is damaged: {name!r} does not fit this learner")
            setattr(owner, name, saved.copy() if isinstance(blank, np.ndarray) else type(blank)(saved[0]))
