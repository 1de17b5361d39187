"""Forecasts and outcomes that belong together."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow import _data
from hedgerow._data import Block, Floats
from hedgerow._forecast_loss import ForecastLoss, check_forecasts


class Forecasts:
    """A forecast matrix with its outcomes and confidences, checked to cover the same rounds and experts."""

    def __init__(
        self, forecasts: Any, outcomes: Any, awake: Any = None, known: _data.Labels | None = None
    ) -> None:
        matrix = self.matrix = _data.as_matrix(forecasts, "forecasts", known)
        self.awake = None if awake is None else _data.as_matrix(awake, "awake", matrix.labels or known)
        if _data.is_block(outcomes) and (column := _data.as_matrix(outcomes, "outcomes")).width == 1:
            self.outcomes = np.vstack(list(column.blocks()), dtype=np.float64).ravel()
        else:
            self.outcomes = _data.as_vector(outcomes, "outcomes")

        if len(self.outcomes) != matrix.rounds:
            hint = "; forecasts looks transposed" if len(self.outcomes) == matrix.width else ""
            raise ValueError(
                f"forecasts has {matrix.rounds} rounds, but outcomes has {len(self.outcomes)}{hint}"
            )
        if self.awake is not None and self.awake.shape != matrix.shape:
            raise ValueError(f"awake has shape {self.awake.shape}, but forecasts has shape {matrix.shape}")
        if matrix.frame is not None:
            matrix.frame.check_index(outcomes, "outcomes")
            matrix.frame.check_index(awake, "awake")

    def blocks(self, most_rows: int | None = None) -> Iterator[tuple[Block, Floats, Block | None]]:
        most_rows = min(most_rows or self.matrix.rounds, (self.awake or self.matrix).block_rows)
        for start, stop in self.matrix.spans(most_rows):
            awake = None if self.awake is None else self.awake.rows(start, stop)
            yield self.matrix.rows(start, stop), self.outcomes[start:stop], awake

    def scored(self, loss: ForecastLoss) -> Iterator[tuple[int, Floats, Floats]]:
        """Small float64 blocks, each with its first round and its outcomes. Sleepers' forecasts are NaN."""
        start = 0
        for block, outcomes, awake in self.blocks(_data.small_block_rows(self.matrix.width)):
            forecasts = np.asarray(block if awake is None else np.where(awake > 0, block, np.nan), np.float64)
            check_forecasts(forecasts, outcomes, loss, start)
            yield start, forecasts, outcomes
            start += len(block)
