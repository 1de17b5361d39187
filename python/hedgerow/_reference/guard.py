"""The reference's guard against wild numbers. docs/combining.md has the rule."""

from typing import NamedTuple

import numpy as np

from hedgerow._data import Floats

ROUNDING = 1e-13
#: An error is wild from this many times the usual one.
WILD = 10


class Guard(NamedTuple):
    recent_errors: Floats
    usual_error: float = 0.0
    recent_regret: float = 0.0
    peak_regret: float = 0.0
    counted_rounds: float = 0.0

    def mute(self, confidences: Floats) -> Floats:
        """Lowers the confidence in experts whose last errors were wild. Someone must be awake."""
        awake = confidences > 0
        tolerance = WILD * max(self.usual_error, self.recent_errors[awake].min())
        if not tolerance:
            return confidences
        muted = confidences * (tolerance / np.maximum(self.recent_errors, tolerance)) ** 2
        return np.where(awake, np.maximum(muted, np.finfo(float).tiny), 0.0)

    def remember(self, errors: Floats) -> "Guard":
        """After a round with these errors, which are NaN for sleepers."""
        means = (self.recent_errors + np.abs(errors)) / 2
        return self._replace(recent_errors=np.where(np.isnan(errors), self.recent_errors, means))

    def clip(self, regret: float, error: float) -> tuple["Guard", float]:
        """After a round with this largest regret and this error, and the factor for its regrets."""
        _, usual, recent, peak, rounds = self
        rounds += 1
        usual = usual + (min(error, WILD * usual) - usual) / min(rounds, 100) if usual else error
        clipped = min(regret, 2 * recent) if recent else regret
        recent = max(clipped, recent * rounds / (rounds + 2))
        peak = max(peak, recent)
        return Guard(self.recent_errors, usual, recent, peak, rounds), clipped / regret * max(
            1, peak / (3 * recent)
        )
