"""What the reference records of every learner. The fields are saved under their own names."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats

_CURVE_POINTS = 256


def add_exactly(total: Any, rest: Any, value: Any) -> tuple[Any, Any]:
    """Adds to a sum in two floats, whose `rest` gathers what rounding leaves out (Knuth's two-sum)."""
    with np.errstate(invalid="ignore"):
        rounded = total + value
        part = rounded - total
        error = (total - (rounded - part)) + (value - part)
    return rounded, rest + np.where(np.isfinite(rounded), error, 0.0)


@dataclass
class Books:
    """Methods replace the arrays that they change, so a shallow copy is a snapshot."""

    #: Each expert's total loss, without the offset.
    totals: Floats
    totals_rest: Floats
    rounds: int = 0
    #: The learner's total loss, without the offset.
    paid: float = 0.0
    paid_rest: float = 0.0
    #: The large common losses that have been taken out of the rounds.
    offset: float = 0.0
    offset_rest: float = 0.0
    usual_spread: float = 0.0
    lowest_loss: float = np.inf
    highest_loss: float = -np.inf
    #: Whether a bandit has played a round of which it was given only one loss.
    blind: bool = False
    #: Whether the coming round's action has been drawn.
    acted: bool = False
    curve_stride: int = 1
    curve: Floats = field(default_factory=lambda: np.empty(0))
    #: What each expert is booked with beyond `totals`, unseen by the rule. A change of experts brings them.
    handicaps: Floats | None = None

    def total_offset(self) -> float:
        return self.offset + self.offset_rest

    def total_loss(self) -> float:
        return self.paid + self.paid_rest + self.total_offset()

    def expert_losses(self) -> Floats:
        return self.totals + (
            self.totals_rest if self.handicaps is None else self.totals_rest + self.handicaps
        )

    def regret(self) -> float:
        return np.nan if self.blind else self.paid + self.paid_rest - float(self.expert_losses().min())

    def gaps(self, among: NDArray[np.bool_]) -> Floats:
        """Each expert's total beyond the lowest `among` these; infinite for the others."""
        # Differences from a close guess keep the digits that the totals themselves round away.
        guess = np.argmin(np.where(among, self.totals + self.totals_rest, np.inf))
        gaps = (self.totals - self.totals[guess]) + (self.totals_rest - self.totals_rest[guess])
        beyond_the_lowest: Floats = np.where(among, gaps - gaps[among].min(), np.inf)
        return beyond_the_lowest

    def take_offset(self, losses: Floats) -> float:
        """A large common loss, which would drown the differences. docs/inputs.md has the rule."""

        def is_far() -> bool:
            return bool(abs(losses[0]) > min(256 * self.usual_spread, 1e12))

        spread = float(losses[:64].max()) - float(losses[:64].min())
        if is_far() and self.usual_spread < spread < np.inf:
            self.usual_spread = min(spread, 2 * self.usual_spread) or spread
        offset = float(np.clip(0, losses.min(), losses.max())) if is_far() else 0.0
        self.offset, self.offset_rest = map(float, add_exactly(self.offset, self.offset_rest, offset))
        return offset

    def enter(self, paid: float, losses: Floats) -> None:
        """Ends a round."""
        self.rounds, self.acted = self.rounds + 1, False
        self.paid, self.paid_rest = map(float, add_exactly(self.paid, self.paid_rest, paid))
        self.totals, self.totals_rest = add_exactly(self.totals, self.totals_rest, losses)
        self.lowest_loss = min(self.lowest_loss, float(losses.min()))
        self.highest_loss = max(self.highest_loss, float(losses.max()))
        if self.rounds % self.curve_stride == 0:
            self.curve = np.append(self.curve, [self.total_loss(), self.regret()])
        if self.rounds // self.curve_stride > _CURVE_POINTS:
            self.curve_stride, self.curve = 2 * self.curve_stride, self.curve.reshape(-1, 2)[1::2].ravel()
