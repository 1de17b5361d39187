"""What `Combiner.run` returns."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hedgerow._data import Floats, time_index
from hedgerow._data.forecast_loss import ForecastLoss
from hedgerow._data.forecasts import Forecasts
from hedgerow._data.frames import Frame
from hedgerow.forecast._standings import Standings, cumulative_gains, expert_names, gains_of, losses_of
from hedgerow.forecast.convex import fit_complete_rounds
from hedgerow.learner.base import Learner
from hedgerow.report import plots
from hedgerow.report.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Outcome(NamedTuple):
    """What a combiner's run leaves behind."""

    learner: Learner
    final_weights: Floats
    predictions: Floats
    weights: Floats | None
    total_loss: float
    scored_rounds: int


class Combination:
    """The predictions of one `Combiner.run`. It keeps a copy of the data for `summary` and `plot`.

    Attributes:
        predictions: One for each round: an array, or a series if the forecasts were a frame.
        mean_loss: The mean over this call's rounds that had a prediction and an outcome.
        scored_rounds: How many those were.
        history: `history["weights"]`, if recorded, holds the weights used in each round.
        final_weights: The weights for the round after the last, if everyone is awake.
        labels: The experts' names, in the order of the weights.
    """

    def __init__(
        self,
        data: Forecasts,
        loss: ForecastLoss,
        outcome: Outcome,
        frame: Frame | None,
        index: Any,
        is_repeated: Callable[[Forecasts, Floats], bool] | None,
    ) -> None:
        """`is_repeated` says whether data that were too large to copy still give the same run."""
        self._data, self._loss, self._index, self._is_repeated = data, loss, index, is_repeated
        self._learner, self._weights, predictions, weights, total_loss, self.scored_rounds = outcome
        self.final_weights = self._weights.copy()
        self.rounds, self.labels = data.matrix.rounds, self._learner.labels
        self.mean_loss = total_loss / self.scored_rounds if self.scored_rounds else np.nan
        self._predictions = predictions[: self.rounds].copy()

        def like_the_input(values: Floats, name: str = "") -> Any:
            whole = values if frame is None else frame.like(values, name)
            return whole if len(values) == self.rounds else whole[: self.rounds]

        self.predictions: Any = like_the_input(predictions, "prediction")
        self.history: dict[str, Any] = {} if weights is None else {"weights": like_the_input(weights)}

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds the data as they are now.
        self._check_unchanged()
        return {**vars(self), "_is_repeated": None}

    def _check_unchanged(self) -> None:
        if self._is_repeated is not None and not self._is_repeated(self._data, self._predictions):
            raise ValueError("the data have changed since the run, and were too large to copy; run it again")

    def _names(self) -> list[Any]:
        return expert_names(self.labels, self._learner.n_experts)

    def _losses(self) -> Iterator[Floats]:
        return losses_of(self._data, self._loss, self._predictions)

    def summary(self) -> Summary:
        """The mean loss of the combination, the best fixed mix, the plain mean and each expert, best first.

        An expert's mean is over the rounds when they were awake. If those differ, the experts are ranked
        by their "common loss", over the rounds that they all share, or not at all if there are none.
        """
        self._check_unchanged()
        standings = Standings.of(self._losses())
        convex, complete_rounds = fit_complete_rounds(self._data, self._loss)
        return standings.summary(
            f"{self._learner!r} under {self._loss.name} loss",
            (convex.mean_loss, complete_rounds),
            self._names(),
            self._weights,
            with_rmse=self._loss.name == "square",
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the cumulative gain over the plain mean, of the combination and of the best experts.

        Below it come the weights, if they were recorded. An expert gains nothing while asleep. The axis
        shows the index's dates, if it has any. Returns the gain's axes.
        """
        self._check_unchanged()
        shown, times = plots.plotted_rounds(self.rounds), time_index.for_axis(self._index, self.rounds)
        gains = cumulative_gains(lambda: map(gains_of, self._losses()), shown)
        weights = (times, self.history["weights"]) if self.history else None
        return plots.plot_gain(times[shown], *gains, self._names(), self._loss.name, weights, ax)

    def _figures(self) -> Summary:
        figures = {
            "rounds": self.rounds,
            "scored rounds": self.scored_rounds,
            f"mean {self._loss.name} loss": self.mean_loss,
        }
        return Summary(
            {name: {"": value} for name, value in figures.items()}, title=f"Combination by {self._learner!r}"
        )

    def __repr__(self) -> str:
        return repr(self._figures())

    def _repr_html_(self) -> str:
        return self._figures()._repr_html_()
