"""Compares forecasters who may have been awake in different rounds."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats

# The columns before the experts': the combination's and the plain mean's.
_MIXES = 2


class Standings(NamedTuple):
    #: Each column's mean loss over its own rounds, and their number.
    means: Floats
    rounds: Floats
    #: The same over the rounds in which every expert who ever woke was awake.
    common: Floats
    common_rounds: int

    @classmethod
    def of(cls, blocks: Iterable[Floats]) -> "Standings":
        """From blocks of losses, which are NaN where a column has none."""
        totals: Any = 0.0
        rounds: Any = 0
        common: Any = 0.0
        common_rounds = 0
        for losses in blocks:
            awake, woken = ~np.isnan(losses), np.count_nonzero(rounds)
            totals, rounds = totals + np.nansum(losses, axis=0), rounds + awake.sum(axis=0)
            if np.count_nonzero(rounds) > woken:
                # Someone has woken for the first time, and so shares none of the earlier blocks' rounds.
                common, common_rounds = 0.0, 0
            shared = losses[awake[:, rounds > 0].all(axis=1) & awake[:, 0]]
            common, common_rounds = common + shared.sum(axis=0), common_rounds + len(shared)
        with np.errstate(invalid="ignore"):
            return cls(totals / rounds, rounds, common / common_rounds, common_rounds)

    @property
    def are_uneven(self) -> bool:
        return bool(self.common_rounds < self.rounds[0])

    def ranking(self) -> NDArray[np.intp]:
        """The experts by their common loss, and in their own order where they have none."""
        return np.argsort(self.common[_MIXES:], kind="stable")

    def note(self) -> str:
        if not self.are_uneven:
            return ""
        if not self.common_rounds:
            return "The experts share no round, so they are not ranked."
        return f"The experts are ranked on the {self.common_rounds} rounds that they all share."


def cumulative_gains(blocks: Iterable[tuple[int, Floats]], rounds: NDArray[np.intp]) -> Floats:
    """How much less each column has lost than the plain mean, while awake, by the end of these rounds.

    Each block of losses comes with the number of its first round.
    """
    parts, so_far = [], 0.0
    for start, losses in blocks:
        gains = so_far + np.nancumsum(losses[:, 1:_MIXES] - losses, axis=0)
        parts.append(gains[rounds[(rounds >= start) & (rounds < start + len(losses))] - start])
        so_far = gains[-1]
    return np.vstack(parts)
