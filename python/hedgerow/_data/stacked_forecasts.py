"""The forecasts and outcomes of a batch of combiners."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow._data import time_index
from hedgerow._data.arrays import Block, Floats, as_plain, small_block_rows
from hedgerow._data.forecasts import Forecasts
from hedgerow._data.labels import Labels
from hedgerow._data.matrix import Matrix, as_matrix
from hedgerow._data.series import as_floats, series_index
from hedgerow._data.stacks import Stack, as_stack
from hedgerow._data.streams import is_block

# Outcomes are made contiguous this many small blocks at a time, which is long enough for threads.
_SMALL_BLOCKS = 16


def _read_outcomes(outcomes: Any, members: int) -> Matrix:
    """A column for each member, or one for all."""
    if not is_block(outcomes):
        column = as_floats(outcomes, "outcomes")[:, None]
        return Matrix(column, "outcomes", len(column), 1, len(column), index=series_index(outcomes))
    matrix = as_matrix(outcomes, "outcomes")
    if matrix.width not in (1, members):
        raise ValueError(
            f"outcomes has shape {matrix.shape}, but needs a column for each of {members} members"
        )
    return matrix


class StackedForecasts:
    """Forecasts, outcomes and confidences that cover the same rounds. The members may share any of them."""

    def __init__(self, forecasts: Any, outcomes: Any, awake: Any, known: Labels | None, members: int) -> None:
        stack = as_stack(forecasts, "forecasts", known, members)
        mask = None if awake is None else as_stack(awake, "awake", stack.labels or known, members)
        self._members, self._outcomes = members, _read_outcomes(outcomes, members)
        for other in filter(None, [self._outcomes, mask]):
            if other.rounds != stack.rounds:
                raise ValueError(f"forecasts has {stack.rounds} rounds, but {other.name} has {other.rounds}")
            if stack.index is not None and other.index is not None:
                time_index.check_aligned(stack.index, stack.name, other.index, other.name)
        time_index.check_order(self._outcomes.index, "outcomes")
        if mask is not None:
            mask.check_width(stack.width)
        if not isinstance(stack, Stack) and self._outcomes.width == 1:
            # One series for all is checked as a lone combiner's is, for the outcome among the forecasts.
            Forecasts(stack, outcomes, known=known)
        self.forecasts, self._awake = stack, mask and mask.beside(stack)
        self.labels = stack.labels or (mask.labels if mask else None)

    def blocks(self) -> Iterator[tuple[Block, Floats, Block | None]]:
        """Forecasts and confidences of (rounds, members, experts), and outcomes of (rounds, members)."""
        parts = filter(None, [self._outcomes, self._awake])
        most_rows = min(_SMALL_BLOCKS * small_block_rows(self._members), *(part.block_rows for part in parts))
        for start, stop in self.forecasts.spans(most_rows):
            yield (
                self._for_each_member(self.forecasts.rows(start, stop)),
                as_plain(np.broadcast_to(self._outcomes.rows(start, stop), (stop - start, self._members))),
                None if self._awake is None else self._for_each_member(self._awake.rows(start, stop)),
            )

    def _for_each_member(self, block: Block) -> Block:
        shape = len(block), self._members, block.shape[-1]
        return np.broadcast_to(block if block.ndim == 3 else block[:, None], shape)
