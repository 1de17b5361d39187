"""What the `run` of a combiner of several quantiles returns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow import _checks
from hedgerow._data import Floats, time_index
from hedgerow._data.forecast_loss import ForecastLoss
from hedgerow._data.forecasts import Forecasts
from hedgerow.forecast._standings import Standings, cumulative_gains, expert_names, gains_of, losses_of
from hedgerow.forecast.convex import fit_complete_rounds
from hedgerow.quantiles.scores import PinballScore, uncrossed
from hedgerow.report import plots
from hedgerow.report.batch_combination import BatchCombination
from hedgerow.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class QuantileCombination:
    """The predictions of one `run` over T rounds, Q levels and N experts.

    Attributes:
        quantiles: The levels.
        predictions: (T, Q). No row falls from one level to the next.
        mean_loss: Their mean pinball loss, over the rounds and levels with a prediction and an outcome.
        scored_rounds: How many rounds those were, for each level.
        history: `history["weights"]`, if recorded, holds the (T, Q, N) weights used before the sorting.
        final_weights: The (Q, N) weights for the round after the last, if everyone is awake.
        labels: The experts' names, in the order of the weights.
    """

    def __init__(
        self,
        learner: str,
        quantiles: tuple[float, ...],
        unsorted: BatchCombination,
        forecasts: Floats | None,
        outcomes: Floats,
        index: Any,
    ) -> None:
        """`forecasts` is a copy with NaN for sleepers, or None if they were too large to copy."""
        self.quantiles, self.rounds, self.labels = quantiles, unsorted.rounds, unsorted.labels
        self._predictions, self._weights = uncrossed(unsorted.predictions), unsorted.final_weights
        self.predictions, self.final_weights = self._predictions.copy(), self._weights.copy()
        self._learner, self._forecasts, self._outcomes = learner, forecasts, outcomes[: self.rounds]
        self._score = PinballScore.of(self._predictions, self._outcomes, quantiles)
        self.mean_loss, self.scored_rounds = self._score.mean_loss, unsorted.scored_rounds
        self.history, self._index = unsorted.history, index

    def _levels(self) -> Iterator[tuple[Forecasts, ForecastLoss, Floats]]:
        if self._forecasts is None:
            raise ValueError('the forecasts were too large to copy; use summary(by="quantile"), or run fewer')
        for at, level in enumerate(self.quantiles):
            data = Forecasts(self._forecasts[: self.rounds, at], self._outcomes)
            yield data, ForecastLoss("pinball", level), self._predictions[:, at]

    def _mean_gains(self) -> Iterator[Floats]:
        for blocks in zip(*(losses_of(*level) for level in self._levels()), strict=True):
            yield np.mean([*map(gains_of, blocks)], axis=0)

    def summary(self, by: str | None = None) -> Summary:
        """The mean pinball loss of the combination, the best fixed mixes, the plain mean and each expert.

        It pools the levels. `by="quantile"` lists the combination's loss at each, and its coverage:
        the share of outcomes at or below the prediction.
        """
        title = f"{self._learner} under pinball loss, at {len(self.quantiles)} quantiles"
        if by is not None:
            _checks.choice("by", by, ["quantile"])
            return Summary(dict(zip(self.quantiles, map(_row_of_level, *self._score), strict=True)), title)
        standings = Standings.of(block for level in self._levels() for block in losses_of(*level))
        fits = [fit_complete_rounds(data, loss) for data, loss, _ in self._levels()]
        complete = sum(rounds for _, rounds in fits)
        convex = sum(best.mean_loss * rounds for best, rounds in fits if rounds) / (complete or np.nan)
        names = expert_names(self.labels, self._weights.shape[1])
        return standings.summary(
            title, (convex, complete), names, self._weights.mean(axis=0), unit="forecasts"
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the cumulative gain over the plain mean, and below it the weights if they were recorded.

        Both are means over the levels. Returns the gain's axes.
        """
        shown, times = plots.plotted_rounds(self.rounds), time_index.for_axis(self._index, self.rounds)
        gains = cumulative_gains(self._mean_gains, shown)
        weights = (times, self.history["weights"].mean(axis=1)) if self.history else None
        names = expert_names(self.labels, self._weights.shape[1])
        return plots.plot_gain(times[shown], *gains, names, "mean pinball", weights, ax)

    def _figures(self) -> Summary:
        figures = {
            "rounds": self.rounds,
            "quantiles": len(self.quantiles),
            "mean pinball loss": self.mean_loss,
        }
        return Summary(
            {name: {"": value} for name, value in figures.items()}, f"Combination by {self._learner}"
        )

    def __repr__(self) -> str:
        return repr(self._figures())

    def _repr_html_(self) -> str:
        return self._figures()._repr_html_()


def _row_of_level(total_loss: float, rounds: float, covered: float) -> dict[str, Any]:
    mean_loss, coverage = (float(figure / rounds) if rounds else None for figure in (total_loss, covered))
    return {"mean loss": mean_loss, "coverage": coverage, "rounds": int(rounds)}
