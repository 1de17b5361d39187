"""Forecasts and outcomes that belong together."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from hedgerow._data import time_index
from hedgerow._data.arrays import Block, Floats, small_block_rows
from hedgerow._data.forecast_loss import ForecastLoss, check_forecasts
from hedgerow._data.labels import Labels
from hedgerow._data.matrix import Matrix, as_matrix
from hedgerow._data.outcome_column import refuse_outcome_column
from hedgerow._data.series import as_floats, series_index
from hedgerow._data.streams import is_block


def _read_outcomes(outcomes: Any) -> tuple[Floats, Any]:
    """The values and the index of a vector, or of a matrix with one column."""
    if is_block(outcomes) and (column := as_matrix(outcomes, "outcomes", any_order=True)).width == 1:
        return np.vstack(list(column.blocks()), dtype=np.float64).ravel(), column.index
    return as_floats(outcomes, "outcomes"), series_index(outcomes)


def read_forecasts(forecasts: Any, awake: Any, known: Labels | None) -> tuple[Matrix, Matrix | None]:
    """A forecast matrix and its confidences, checked to cover the same rounds and experts."""
    matrix = as_matrix(forecasts, "forecasts", known, any_order=True)
    if awake is None:
        return matrix, None
    awake = awake if matrix.frame is None else matrix.frame.orient(awake)
    mask = as_matrix(awake, "awake", matrix.labels or known, any_order=True)
    if mask.shape != matrix.shape:
        raise ValueError(f"awake has shape {mask.shape}, but forecasts has shape {matrix.shape}")
    if matrix.index is not None and mask.index is not None:
        time_index.check_aligned(matrix.index, "forecasts", mask.index, "awake")
    return replace(matrix, labels=matrix.labels or mask.labels), mask.beside(matrix)


def blocks_of_both(
    forecasts: Matrix, awake: Matrix | None, most_rows: int | None = None
) -> Iterator[tuple[slice, tuple[Block, Block | None]]]:
    """Some rounds at a time, with their forecasts and confidences."""
    for start, stop in forecasts.spans(min(most_rows or forecasts.rounds, (awake or forecasts).block_rows)):
        confidences = None if awake is None else awake.rows(start, stop)
        yield slice(start, stop), (forecasts.rows(start, stop), confidences)


class Forecasts:
    """A forecast matrix with its outcomes and confidences, checked to cover the same rounds and experts."""

    def __init__(self, forecasts: Any, outcomes: Any, awake: Any = None, known: Labels | None = None) -> None:
        self.matrix, self.awake = matrix, mask = read_forecasts(forecasts, awake, known)
        self.outcomes, outcomes_index = _read_outcomes(outcomes)
        if len(self.outcomes) != matrix.rounds:
            hint = "; forecasts looks transposed" if len(self.outcomes) == matrix.width else ""
            raise ValueError(
                f"forecasts has {matrix.rounds} rounds, but outcomes has {len(self.outcomes)}{hint}"
            )
        indexes = {"forecasts": matrix.index, "outcomes": outcomes_index, "awake": mask and mask.index}
        self._indexes = [(index, name) for name, index in indexes.items() if index is not None]
        if matrix.index is not None and outcomes_index is not None:
            time_index.check_aligned(matrix.index, "forecasts", outcomes_index, "outcomes")
        refuse_outcome_column(matrix, self.outcomes, outcomes, are_new=known is None)

    @property
    def index(self) -> Any:
        """The index of the first argument that has one."""
        return self._indexes[0][0] if self._indexes else None

    def check_time_order(self) -> None:
        """For those who learn from the rounds in turn."""
        for index, name in self._indexes:
            time_index.check_order(index, name)

    def _with(self, matrix: Matrix, outcomes: Floats, awake: Matrix | None) -> "Forecasts":
        twin = object.__new__(Forecasts)
        twin.matrix, twin.outcomes, twin.awake, twin._indexes = matrix, outcomes, awake, []
        return twin

    def copied(self) -> "Forecasts":
        return self._with(self.matrix.copied(), self.outcomes.copy(), self.awake and self.awake.copied())

    def head(self, rounds: int) -> "Forecasts":
        awake = self.awake and replace(self.awake, rounds=rounds)
        return self._with(replace(self.matrix, rounds=rounds), self.outcomes[:rounds], awake)

    def blocks(self, most_rows: int | None = None) -> Iterator[tuple[Block, Floats, Block | None]]:
        for span, (forecasts, awake) in blocks_of_both(self.matrix, self.awake, most_rows):
            yield forecasts, self.outcomes[span], awake

    def scored(self, loss: ForecastLoss) -> Iterator[tuple[int, Floats, Floats]]:
        """Small float64 blocks, each with its first round and its outcomes. Sleepers' forecasts are NaN."""
        start = 0
        for block, outcomes, awake in self.blocks(small_block_rows(self.matrix.width)):
            forecasts = np.asarray(block if awake is None else np.where(awake > 0, block, np.nan), np.float64)
            check_forecasts(forecasts, outcomes, loss, start)
            yield start, forecasts, outcomes
            start += len(block)
