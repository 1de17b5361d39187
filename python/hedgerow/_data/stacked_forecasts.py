"""The forecasts and outcomes of a batch of combiners."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow._data import time_index
from hedgerow._data.arrays import Block, Floats, as_plain, small_block_rows
from hedgerow._data.labels import Labels, Match
from hedgerow._data.matrix import Matrix, as_matrix
from hedgerow._data.member_axis import MemberAxis
from hedgerow._data.outcome_column import refuse_outcome_column
from hedgerow._data.series import as_floats, series_index
from hedgerow._data.stacks import Stack, as_stack, one_for_each, stacked
from hedgerow._data.streams import is_block

# Outcomes are made contiguous this many small blocks at a time, which is long enough for threads.
_SMALL_BLOCKS = 16


def _read_outcomes(outcomes: Any, members: int, axis: MemberAxis) -> Matrix:
    """A column for each member, or one for all."""
    if not is_block(outcomes):
        column = as_floats(outcomes, "outcomes")[:, None]
        return Matrix(column, "outcomes", len(column), 1, len(column), index=series_index(outcomes))
    names = None
    if axis.names is not None and members > 1 and np.shape(outcomes)[1:] == (members,):
        axis.check(MemberAxis.of_rounds(outcomes, "outcomes"), "outcomes")
        # Names that are numbers must not reorder the columns.
        names = tuple(axis.names)
    matrix = as_matrix(outcomes, "outcomes", names)
    if matrix.width not in (1, members):
        raise ValueError(
            f"outcomes has shape {matrix.shape}, but needs a column for each of {members} members"
        )
    return matrix


def check_round(
    forecasts: Any, rows: Floats, matched: Match, outcomes: Any, awake: Any, are_new: bool
) -> Any:
    """Checks what came with a row of forecasts for each member. Returns `awake`, turned as they are."""
    axis = MemberAxis.of_round(forecasts)
    if is_block(awake := axis.orient(awake)):
        axis.check(MemberAxis.of_round(awake), "awake")
    if outcomes is not None:
        axis.check(MemberAxis((), series_index(outcomes)), "outcomes")
        matrix = Matrix(rows, "forecasts", len(rows), rows.shape[1], len(rows), matched.labels, [matched])
        refuse_outcome_column(matrix, one_for_each(outcomes, "outcomes", len(rows)), outcomes, are_new)
    return awake


class StackedForecasts:
    """Forecasts, outcomes and confidences that cover the same rounds. The members may share any of them."""

    def __init__(self, forecasts: Any, outcomes: Any, awake: Any, known: Labels | None, members: int) -> None:
        stack = as_stack(forecasts, "forecasts", known, members)
        axis = MemberAxis.of_rounds(forecasts, "forecasts") if isinstance(stack, Stack) else MemberAxis()
        outcomes, awake = axis.orient(outcomes), axis.orient(awake)
        mask = None if awake is None else as_stack(awake, "awake", stack.labels or known, members)
        if isinstance(mask, Stack):
            axis.check(MemberAxis.of_rounds(awake, "awake"), "awake")
        self._members, self._outcomes = members, _read_outcomes(outcomes, members, axis)
        for other in filter(None, [self._outcomes, mask]):
            if other.rounds != stack.rounds:
                raise ValueError(f"forecasts has {stack.rounds} rounds, but {other.name} has {other.rounds}")
            if stack.index is not None and other.index is not None:
                time_index.check_aligned(stack.index, stack.name, other.index, other.name)
        time_index.check_order(self._outcomes.index, "outcomes")
        if mask is not None:
            mask.check_width(stack.width)
        if stack.labels is not None and (isinstance(stack, Stack) or self._outcomes.width == 1):
            observed = np.vstack(list(self._outcomes.blocks()), dtype=np.float64)
            shape = stack.rounds, members if isinstance(stack, Stack) else 1
            refuse_outcome_column(stack, np.broadcast_to(observed, shape), outcomes, are_new=known is None)
        if mask is not None and isinstance(stack, Stack) and any(match.order for match in stack.matches):
            # Each member's forecasts may have come in an order of their own, for the mask to follow.
            mask = stacked(mask, members)
        self.forecasts, self._awake = stack, mask and mask.beside(stack)
        self.labels = stack.labels or (mask.labels if mask else None)

    def blocks(self) -> Iterator[tuple[Block, Floats, Block | None]]:
        """Forecasts and confidences of (rounds, members, experts), and outcomes of (rounds, members)."""
        parts = filter(None, [self._outcomes, self._awake])
        most_rows = min(_SMALL_BLOCKS * small_block_rows(self._members), *(part.block_rows for part in parts))
        forecasts = stacked(self.forecasts, self._members)
        awake = self._awake and stacked(self._awake, self._members)
        for start, stop in forecasts.spans(most_rows):
            yield (
                forecasts.rows(start, stop),
                as_plain(np.broadcast_to(self._outcomes.rows(start, stop), (stop - start, self._members))),
                None if awake is None else awake.rows(start, stop),
            )
