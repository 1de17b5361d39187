"""What is kept of a study's replications. It is cut by sizes alone, so that no executor changes a bit."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core, _data
from hedgerow._data import Floats

# Enough shares to keep a cluster busy and lose little with a worker, and few enough to schedule cheaply.
MOST_SHARES = 256
# The most curves that are kept unasked, at 2 kB each.
_MOST_CURVES = 4096
# With this many losses in a share for each checkpoint, keeping its sums costs next to nothing.
_LOSSES_FOR_A_SUM = 400
_LANES = 8
# Up to this many losses over all the learners, playing again takes about as long as drawing a plot.
_MOST_REPLAYED = 1 << 27
# Enough for the threads to end together.
_BRIEF_SHARES = 64


class Design(NamedTuple):
    """All that the core must know of the whole study, to play any part of it to the same bits."""

    rounds: int
    seed: int
    #: Whether eight replications play at once, each in a vector lane.
    side_by_side: bool
    #: So many replications are played in order, by one thread.
    share: int
    #: Whether each replication's curve is kept, or only each share's sums.
    keeps_curves: bool
    #: Whether the last round is the only checkpoint. With few experts, the others take half of the time.
    ends_only: bool = False

    @classmethod
    def of(
        cls,
        learners: int,
        n_experts: int,
        rounds: int,
        replications: int,
        seed: int,
        curves: bool | None,
        repeats: bool = False,
    ) -> Self:
        """`repeats` says that the core can surely play the study again, to the same results."""
        side_by_side, share = _core.replicates_side_by_side(replications, n_experts), 1
        if curves is None:
            curves = replications <= MOST_SHARES or learners * replications <= _MOST_CURVES
        ends_only = repeats and not curves and learners * n_experts * rounds * replications <= _MOST_REPLAYED
        if ends_only:
            share = math.ceil(replications / _BRIEF_SHARES)
        elif not curves:
            points = len(_core.checkpoints(n_experts, rounds))
            share = math.ceil(
                max(replications / MOST_SHARES, _LOSSES_FOR_A_SUM * points / (rounds * n_experts))
            )
        share = math.ceil(share / _LANES) * _LANES if side_by_side else share
        return cls(rounds, seed, side_by_side, share, curves, ends_only)

    def with_curves(self) -> Self:
        """A design that gives the same figures, and each replication's curve."""
        return self._replace(share=_LANES if self.side_by_side else 1, keeps_curves=True, ends_only=False)


class Measures(NamedTuple):
    """From a share's start on. The two regrets are to the best expert and the planted path."""

    design: Design
    #: (replications, learners, 4): the total loss, the two regrets, and the spread of the losses or NaN.
    finals: Floats
    #: (replications, learners, checkpoints, 2 regrets), or in their place
    #: (shares, learners, checkpoints, 2 regrets, 2): their sum and their sum of squares.
    curves: Floats

    @classmethod
    def blank(cls, design: Design, replications: int, learners: int, points: int) -> Self:
        finals = _data.allocate((replications, learners, 4))
        finals[:, -1, 0] = np.nan
        if design.keeps_curves:
            return cls(design, finals, _data.allocate((replications, learners, points, 2)))
        return cls(design, finals, np.zeros((math.ceil(replications / design.share), learners, points, 2, 2)))

    def finished(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.finals[:, -1, 0])

    def part(self, start: int, stop: int) -> "Measures":
        """A view of some rows, which start a share or lie within one."""
        share = 1 if self.design.keeps_curves else self.design.share
        return Measures(
            self.design, self.finals[start:stop], self.curves[start // share : math.ceil(stop / share)]
        )

    def record(self, row: int, finals: Floats, regrets: Floats) -> None:
        """Takes in one replication's finals, and its (learners, checkpoints, 2) regrets."""
        if self.design.keeps_curves:
            self.curves[row] = regrets
        else:
            with np.errstate(over="ignore"):
                self.curves[row // self.design.share] += np.stack([regrets, regrets**2], axis=-1)
        self.finals[row] = finals
