"""What `Combiner.run` returns."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from hedgerow import _plots
from hedgerow._data import Floats
from hedgerow._data.forecasts import Forecasts
from hedgerow._forecast_loss import ForecastLoss
from hedgerow._learner import Learner
from hedgerow.convex import fit_complete_rounds
from hedgerow.summary import Summary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED_ROUNDS = 1000


class Combination:
    """The predictions of one `Combiner.run`.

    `summary` and `plot` read the forecasts again, which are not copied: call them before changing those.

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
        learner: Learner,
        final_weights: Floats,
        predictions: Floats,
        weights: Floats | None,
        total_loss: float,
        scored_rounds: int,
    ) -> None:
        self._data, self._loss, self._learner, frame = data, loss, learner, data.matrix.frame
        self.predictions: Any = predictions if frame is None else frame.like(predictions, "prediction")
        self.history: dict[str, Any] = {}
        if weights is not None:
            self.history["weights"] = weights if frame is None else frame.like(weights)
        self.final_weights = final_weights
        self.mean_loss = total_loss / scored_rounds if scored_rounds else np.nan
        self.rounds, self.scored_rounds, self.labels = len(predictions), scored_rounds, learner.labels

    def _names(self) -> list[Any]:
        return list(self.labels or (f"expert {expert}" for expert in range(self._learner.n_experts)))

    def _losses(self) -> Iterator[tuple[int, Floats]]:
        """Blocks of losses: the combination's, the plain mean's and each expert's, NaN where asleep."""
        predictions = np.asarray(self.predictions)
        for start, forecasts, outcomes in self._data.scored(self._loss):
            with np.errstate(invalid="ignore"):
                plain = np.nansum(forecasts, axis=1) / np.sum(~np.isnan(forecasts), axis=1)
            columns = np.column_stack([predictions[start : start + len(plain)], plain, forecasts])
            yield start, self._loss(columns, outcomes[:, None])

    def summary(self) -> Summary:
        """The mean loss of the combination, the best fixed mix, the plain mean and each expert, best first.

        An expert is scored on the rounds when they were awake, and the fixed mix on those when all were.
        """
        totals = counts = np.zeros(self._learner.n_experts + 2)
        for _, losses in self._losses():
            totals, counts = totals + np.nansum(losses, axis=0), counts + np.sum(~np.isnan(losses), axis=0)
        with np.errstate(invalid="ignore"):
            means = totals / counts
        convex, complete_rounds = fit_complete_rounds(self._data, self._loss)

        def row(mean_loss: float, rounds: float, weight: float | None = None) -> dict[str, Any]:
            root = {"rmse": float(mean_loss) ** 0.5} if self._loss.name == "square" else {}
            return {"mean loss": float(mean_loss), **root, "rounds": int(rounds), "final weight": weight}

        rows = {
            "combination": row(self.mean_loss, self.scored_rounds),
            "best convex mix": row(convex.mean_loss, complete_rounds),
            "plain mean": row(means[1], counts[1]),
        }
        names = self._names()
        for expert in np.argsort(means[2:], kind="stable"):
            name = names[expert]
            while name in rows:
                name = f"{name} (expert)"
            rows[name] = row(means[expert + 2], counts[expert + 2], float(self.final_weights[expert]))
        return Summary(rows, title=f"{self._learner!r} under {self._loss.name} loss")

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draws the cumulative losses, and below them the weights if they were recorded.

        A sleeping expert is charged the combination's loss. Returns the losses' axes.
        """
        shown = np.unique(np.linspace(0, self.rounds - 1, _PLOTTED_ROUNDS).astype(int))
        parts, total = [], np.zeros(self._learner.n_experts + 2)
        for start, losses in self._losses():
            totals = total + np.cumsum(
                np.nan_to_num(np.where(np.isnan(losses), losses[:, :1], losses)), axis=0
            )
            parts.append(totals[shown[(shown >= start) & (shown < start + len(losses))] - start])
            total = totals[-1]
        return _plots.plot_combination(
            shown + 1, np.vstack(parts), self._names(), self._loss.name, self.history.get("weights"), ax
        )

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
