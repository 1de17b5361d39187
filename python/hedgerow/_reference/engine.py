"""The reference's books and its loop over rounds."""

import copy
from collections.abc import Iterator
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Block, Floats
from hedgerow._engine import Spec
from hedgerow._reference.random import Purpose, uniforms
from hedgerow._reference.recurrence import Recurrence
from hedgerow._reference.shared import MOMENT, Shared

_SLACK = 1 + 1e-6
_CURVE_POINTS = 256


def is_plain(row: object) -> TypeGuard[Floats]:
    return type(row) is np.ndarray and row.dtype == np.float64 and row.ndim == 1


def draw(weights: Floats, seed: int, t: int) -> int:
    """The first expert at whom the weights add up to more than round t's uniform number."""
    running = np.cumsum(weights)
    target = uniforms(seed, Purpose.ACTIONS, t, 1)[0] * running[-1]
    return int(min(np.searchsorted(running, target, side="right"), np.flatnonzero(weights)[-1]))


class ReferenceEngine(Shared):
    _STATE = (
        "t",
        "paid",
        "totals",
        "low",
        "high",
        "blind",
        "action",
        "stride",
        "points",
        "common",
        "usual_spread",
    )

    def __init__(self, spec: Spec, seed: int, rule: Recurrence) -> None:
        super().__init__()
        self.limits, self.seed, self.rule = spec.limits, seed, rule
        self.t, self.paid, self.totals = 0, 0.0, np.zeros(spec.n_experts)
        #: What has been taken out of the rounds, as `paid` and `totals` leave it out.
        self.common, self.usual_spread = 0.0, 0.0
        self.low, self.high = np.inf, -np.inf
        self.blind, self.action = False, -1
        self.stride, self.points = 1, np.empty(0)

    def copy(self) -> Self:
        twin = super().copy()
        twin.rule = copy.copy(twin.rule)
        return twin

    def rounds(self) -> int:
        return self.t

    def total_loss(self) -> float:
        return self.paid + self.common

    def regret(self) -> float:
        return np.nan if self.blind else self.paid - float(self.totals.min())

    def offset(self) -> float:
        return self.common

    def spread(self) -> float:
        return max(self.high - self.low, 0.0)

    def gap_sum(self) -> float:
        return self.rule.gap_sum

    def curve(self) -> tuple[int, Floats]:
        return self.stride, self.points.copy()

    def weights(self, out: Floats) -> None:
        with np.errstate(over="ignore", under="ignore"):
            out[:] = self.rule.weights(self.t)

    def expert_losses(self, out: Floats) -> None:
        out[:] = self.totals

    def act(self) -> int:
        with self.lock:
            self.weights(weights := np.empty(self.rule.n))
            self.action = draw(weights, self.seed, self.t)
            return self.action

    def check(self, losses: Floats, t: int, payoffs: bool = False, first_expert: int = 0) -> None:
        good = np.abs(losses) <= self.rule.LARGEST_LOSS / (t + 1)
        good |= (losses == np.inf) & self.limits.infinite
        reason = ""
        if self.limits.ceiling is not None:
            good &= (losses >= 0) & (losses <= self.limits.ceiling * _SLACK)
            reason = f"; a bandit's losses must lie between 0 and scale={self.limits.ceiling}"
        if not good.all():
            expert = int(good.argmin())
            shown = f"payoff is {-losses[expert]}" if payoffs else f"loss is {losses[expert]}"
            raise ValueError(
                f"round {t}, expert {first_expert + expert}: the {shown.replace('nan', 'NaN')}{reason}"
            )
        if self.limits.spread < np.inf and np.ptp(losses) > self.limits.spread * _SLACK:
            raise ValueError(
                f"round {t}: expert {losses.argmax()} and expert {losses.argmin()} are {np.ptp(losses)} "
                f"apart, but the rate is tuned for scale={self.limits.spread}; pass a larger scale"
            )

    def take_offset(self, losses: Floats) -> float:
        """A large common loss, which would drown the differences. See rust/core/src/offset.rs."""

        def is_far() -> bool:
            return bool(abs(losses[0]) > min(256 * self.usual_spread, 1e12))

        spread = float(losses[:64].max()) - float(losses[:64].min())
        if is_far() and self.usual_spread < spread < np.inf:
            self.usual_spread = min(spread, 2 * self.usual_spread) or spread
        offset = float(np.clip(0, losses.min(), losses.max())) if is_far() else 0.0
        self.common += offset
        return offset

    def book(self, paid: float, losses: Floats) -> None:
        self.t, self.paid, self.totals, self.action = self.t + 1, self.paid + paid, self.totals + losses, -1
        self.low, self.high = min(self.low, float(losses.min())), max(self.high, float(losses.max()))
        if self.t % self.stride == 0:
            self.points = np.append(self.points, [self.total_loss(), self.regret()])
        if self.t // self.stride > _CURVE_POINTS:
            self.stride, self.points = 2 * self.stride, self.points.reshape(-1, 2)[1::2].ravel()

    def update(self, row: object, payoffs: bool, /) -> float | None:
        if not is_plain(row):
            return None
        if len(row) != self.rule.n:
            raise ValueError(
                f"round {self.t}: expected one value for each of {self.rule.n} experts, not {len(row)}"
            )
        losses = -row if payoffs else row
        with self.changing() as draft:
            self.check(losses, self.t, payoffs)
            if losses.max() == np.inf and losses[self.rule.live(self.t)].min() == np.inf:
                raise ValueError(
                    f"round {self.t}: every expert that has weight is ruled out by an infinite loss"
                )
            offset = draft.take_offset(losses) if self.limits.ceiling is None else 0.0
            paid = draft.rule.play(losses - offset, self.t)
            draft.book(paid, losses - offset)
        return paid + offset

    def observe(self, loss: float, payoff: bool, /) -> None:
        with self.changing() as draft:
            if self.action < 0:
                raise ValueError(
                    f"round {self.t}: call act() before update(), which takes that action's loss"
                )
            self.check(np.array([loss]), self.t, payoff, self.action)
            # A bandit's recurrence looks only at the entry that it draws.
            losses, draft.blind = np.full(self.rule.n, loss), True
            draft.book(draft.rule.play(losses, self.t), losses)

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
        yield from ((self, name) for name in self._STATE)
        yield from ((self.rule, name) for name in self.rule.STATE)

    def export(self) -> dict[str, Floats]:
        fields = self.copy()._fields()
        return {name: np.array(getattr(owner, name), np.float64, ndmin=1) for owner, name in fields}

    def restore(self, state: dict[str, Floats]) -> None:
        for owner, name in self._fields():
            blank, saved = getattr(owner, name), state[name]
            if name != "points" and len(saved) != np.size(blank):
                raise ValueError(f"the saved state is damaged: {name!r} does not fit this learner")
            setattr(owner, name, saved.copy() if isinstance(blank, np.ndarray) else type(blank)(saved[0]))
