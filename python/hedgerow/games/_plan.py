"""What a task needs to play some replications of a game, and the arrays that it fills."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core, _data
from hedgerow._data import Floats
from hedgerow.games._seat import Seat
from hedgerow.learner.base import Learner

#: The replications whose curves are kept. Any other is played again for its curves.
KEPT = 8
_POINTS = 64
#: Each player's total payoff, and then each one's regret.
FIGURES = 4


class Design(NamedTuple):
    """All that the core must know of the whole match, to play any part of it to the same bits."""

    rounds: int
    seed: int
    #: So many replications play at once, each in a vector lane.
    share: int
    sampled: bool
    alternate: bool
    #: Whether round t = 1, 2, ... counts t times in the mean strategies.
    linear: bool
    joint: bool
    checkpoints: list[int]


class Measures(NamedTuple):
    """In each pair of strategies, the row player's comes first."""

    #: For each replication: the figures, the mean strategies, the last ones, and perhaps the joint shares.
    finals: Floats
    #: For the first few, the mean strategies at each checkpoint.
    curves: Floats

    def finished(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.finals[:, 0])

    def part(self, start: int, stop: int) -> "Measures":
        return Measures(self.finals[start:stop], self.curves[start:stop])


class Plan(NamedTuple):
    seats: tuple[Seat, Seat]
    design: Design

    @classmethod
    def of(cls, seats: tuple[Seat, Seat], rounds: int, replications: int, seed: int, **flags: bool) -> Self:
        share = _core.game_lanes(replications, max(seats[0].matrix.shape), any(s.is_bandit for s in seats))
        # Evenly spaced on a logarithmic axis, where a gap that falls as a power of the rounds is a line.
        checkpoints = sorted({*(round(rounds ** (point / _POINTS)) for point in range(_POINTS)), rounds})
        return cls(seats, Design(rounds, seed, share, checkpoints=checkpoints, **flags))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.seats[0].matrix.shape

    def learner(self, player: int, replication: int) -> Learner:
        return self.seats[player].template.start(
            _core.learner_seed(self.design.seed, 2 * replication + player)
        )

    def allocate(self, replications: range, kept: int = KEPT) -> Measures:
        """With curves for those of the replications whose numbers are below `kept`."""
        actions, pairs = sum(self.shape), self.seats[0].matrix.size if self.design.joint else 0
        finals = _data.allocate((len(replications), FIGURES + 2 * actions + pairs))
        finals[:, 0] = np.nan
        curves = len(range(replications.start, min(replications.stop, kept)))
        return Measures(finals, _data.allocate((curves, len(self.design.checkpoints), actions)))
