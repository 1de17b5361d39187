"""Sorts and scores predictions that have a row for each round and a column for each rising level."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hedgerow._data import Floats
from hedgerow._data.forecast_loss import ForecastLoss


def uncrossed(predictions: Floats) -> Floats:
    """Each row in rising order. A level without a prediction stays NaN."""
    in_order = np.sort(predictions)
    if np.count_nonzero(np.isnan(in_order[..., -1])):
        in_order, values = predictions.copy(), in_order[~np.isnan(in_order)]
        in_order[~np.isnan(predictions)] = values
    return in_order


class PinballScore(NamedTuple):
    """For each level, over the rounds that had a prediction and an outcome."""

    total_loss: Floats
    rounds: Floats
    #: The rounds whose outcome was at or below the prediction.
    covered: Floats

    @classmethod
    def of(cls, predictions: Floats, outcomes: Floats, levels: Sequence[float]) -> "PinballScore":
        def score(level: float, errors: Floats) -> tuple[float, int, int]:
            errors = errors[~np.isnan(errors)]
            losses = ForecastLoss("pinball", level).of_error(errors, None)
            return losses.sum(), len(errors), int(np.count_nonzero(errors >= 0))

        scores = [score(level, own - outcomes) for level, own in zip(levels, predictions.T, strict=True)]
        return cls(*np.array(scores).T)

    @property
    def mean_loss(self) -> float:
        """Over all the levels."""
        return float(self.total_loss.sum() / self.rounds.sum()) if self.rounds.any() else np.nan
