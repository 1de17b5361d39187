"""What the `run` of a batch of combiners returns."""

import numpy as np

from hedgerow._data import Floats, Labels
from hedgerow.report.summary import Summary, over_members


class BatchCombination:
    """The predictions of one `run`. Unlike a `Combination`, it keeps no copy of the data.

    Attributes:
        rounds: The number T of this call's rounds.
        predictions: (T, B).
        mean_loss: Each member's mean over the rounds that had a prediction and an outcome.
        scored_rounds: How many those were.
        history: `history["weights"]`, if recorded, holds the (T, B, N) weights used.
        final_weights: The (B, N) weights for the round after the last, if everyone is awake.
        labels: The experts' names, in the order of the weights.
    """

    def __init__(
        self,
        title: str,
        predictions: Floats,
        history: dict[str, Floats],
        final_weights: Floats,
        labels: Labels | None,
        total_loss: Floats,
        scored_rounds: Floats,
    ) -> None:
        self._title, self.rounds, self.predictions, self.history = (
            title,
            len(predictions),
            predictions,
            history,
        )
        self.final_weights, self.labels = final_weights, labels
        self.scored_rounds = scored_rounds.astype(np.int64)
        self.mean_loss = total_loss / np.where(scored_rounds, scored_rounds, np.nan)

    def _summary(self) -> Summary:
        return over_members({"scored rounds": self.scored_rounds, "mean loss": self.mean_loss}, self._title)

    def __repr__(self) -> str:
        return repr(self._summary())

    def _repr_html_(self) -> str:
        return self._summary()._repr_html_()
