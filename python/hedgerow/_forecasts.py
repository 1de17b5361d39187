"""Forecasts and outcomes that belong together."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow import _frames, _inputs
from hedgerow._forecast_loss import ForecastLoss, check_forecasts
from hedgerow._inputs import Block, Floats, Matrix


class Forecasts:
    """A forecast matrix with its outcomes and confidences, checked to cover the same rounds and experts."""

    def __init__(self, matrix: Matrix, outcomes: Floats, awake: Matrix | None) -> None:
        self.matrix, self.outcomes, self.awake = matrix, outcomes, awake
        if len(outcomes) != matrix.rounds:
            hint = "; forecasts looks transposed" if len(outcomes) == matrix.width else ""
            raise ValueError(f"forecasts has {matrix.rounds} rounds, but outcomes has {len(outcomes)}{hint}")
        if awake is not None and (awake.rounds, awake.width) != (matrix.rounds, matrix.width):
            shapes = [(each.rounds, each.width) for each in (awake, matrix)]
            raise ValueError(f"awake has shape {shapes[0]}, but forecasts has shape {shapes[1]}")

    @classmethod
    def many(
        cls, forecasts: Any, outcomes: Any, awake: Any = None, known: _frames.Labels | None = None
    ) -> "Forecasts":
        matrix = _inputs.as_matrix(forecasts, "forecasts", known)
        confidences = None if awake is None else _inputs.as_matrix(awake, "awake", matrix.labels or known)
        if len(shape := getattr(outcomes, "shape", ())) == 2 and shape[1] == 1:
            values = np.vstack(
                list(_inputs.as_matrix(outcomes, "outcomes").blocks()), dtype=np.float64
            ).ravel()
        else:
            values = _inputs.as_vector(outcomes, "outcomes")
        data = cls(matrix, values, confidences)
        if matrix.frame is not None:
            matrix.frame.check_index(outcomes, "outcomes")
            matrix.frame.check_index(awake, "awake")
        return data

    @classmethod
    def one(cls, forecasts: Any, outcome: Any, awake: Any, known: _frames.Labels | None) -> "Forecasts":
        matrix = _inputs.row_matrix(forecasts, "forecasts", known)
        confidences = None if awake is None else _inputs.row_matrix(awake, "awake", matrix.labels)
        return cls(matrix, np.array([_inputs.as_number(outcome, "outcome")]), confidences)

    def blocks(self, most_rows: int | None = None) -> Iterator[tuple[Block, Floats, Block | None]]:
        awake = self.awake
        most_rows = min(most_rows or self.matrix.rounds, (awake or self.matrix).block_rows)
        for start, stop in self.matrix.spans(most_rows):
            yield self.matrix.rows(start, stop), self.outcomes[start:stop], awake and awake.rows(start, stop)

    def scored(self, loss: ForecastLoss) -> Iterator[tuple[int, Floats, Floats]]:
        """Small float64 blocks, each with its first round and its outcomes. Sleepers' forecasts are NaN."""
        start = 0
        for block, outcomes, awake in self.blocks(_inputs.small_block_rows(self.matrix.width)):
            forecasts = np.asarray(block, np.float64)
            check_forecasts(forecasts, outcomes, loss, start)
            yield start, (forecasts if awake is None else np.where(awake > 0, forecasts, np.nan)), outcomes
            start += len(block)
