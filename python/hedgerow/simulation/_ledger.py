"""Running sums in NumPy, read off at a study's checkpoints."""

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats

# From this width on, `sum` on each stretch is quicker than `reduceat`, which goes column by column.
_WIDE = 64


class Ledger:
    """Follows the regret of someone who pays something in each round.

    It sums differences, since totals could be too large to show them.
    """

    def __init__(self, n_experts: int, points: NDArray[np.int64]) -> None:
        self._points, self._beyond, self.rounds = points, np.zeros(n_experts), 0
        #: At each of the points.
        self.regrets = np.full(len(points), np.nan)

    def add(self, beyond: Floats) -> None:
        """Takes what was paid beyond each expert's loss, in each of the next rounds."""
        before, self.rounds = self.rounds, self.rounds + len(beyond)
        first, last = self._points.searchsorted((before, self.rounds), side="right")
        ends = self._points[first:last] - before
        cuts = ends[ends < len(beyond)]
        if beyond.shape[1] < _WIDE:
            sums = np.add.reduceat(beyond, np.concatenate(([0], cuts)))
            sums[0] += self._beyond
            sums = sums.cumsum(axis=0)
            self.regrets[first:last], self._beyond = sums[: len(ends)].max(axis=1), sums[-1]
            return
        for point, stretch in enumerate(np.split(beyond, cuts), first):
            self._beyond += stretch.sum(axis=0)
            if point < last:
                self.regrets[point] = self._beyond.max()
