"""How forecasts are scored, in NumPy: for the reference, the summaries and the convex oracle."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow import _checks
from hedgerow._data.arrays import Floats

_LARGEST = 1e100
_TOO_LARGE = "it must be finite and at most 1e100 in size, or NaN if missing"
# Log loss takes no probability to be nearer than this to 0 or 1.
_LEAST_CHANCE = 1e-6
# Its slope takes no expert to be more than this many times as right as the mix.
_LARGEST_RATIO = 100


def likelihood(errors: Any) -> Any:
    """The probability that forecasts with these errors gave to an outcome of 0 or 1."""
    return np.clip(1 - np.abs(errors), _LEAST_CHANCE, 1 - _LEAST_CHANCE)


class ForecastLoss(NamedTuple):
    name: str
    quantile: float

    @classmethod
    def checked(cls, loss: str, quantile: Any) -> "ForecastLoss":
        _checks.choice("loss", loss, ("square", "absolute", "percentage", "pinball", "log"))
        if loss == "pinball" and quantile is None:
            raise ValueError('loss="pinball" needs quantile=, such as 0.9')
        if loss != "pinball" and quantile is not None:
            raise ValueError(f'quantile= goes with loss="pinball", not with loss="{loss}"')
        return cls(
            loss, 0.5 if quantile is None else _checks.fraction("quantile", quantile, zero=False, one=False)
        )

    def slopes(self, outcomes: Any) -> tuple[Any, Any]:
        """The slopes below and above the outcome, for a loss that is straight on each side of it."""
        if self.name == "pinball":
            return -self.quantile, 1 - self.quantile
        size = 1 / np.abs(outcomes) if self.name == "percentage" else 1.0
        return -size, size

    def __call__(self, forecasts: Any, outcomes: Any) -> Any:
        return self.of_error(forecasts - outcomes, outcomes)

    def of_error(self, errors: Any, outcomes: Any) -> Any:
        if self.name == "square":
            return errors**2
        if self.name == "log":
            return -np.log(likelihood(errors))
        under, over = self.slopes(outcomes)
        return np.maximum(under * errors, over * errors)

    def slope(self, mix: float, outcome: float, forecasts: Floats) -> float:
        """At a mix of these forecasts, which are NaN for sleepers."""
        if self.name == "square":
            return 2 * (mix - outcome)
        if self.name == "log":
            least = np.nanmax(likelihood(forecasts - outcome)) / _LARGEST_RATIO
            return float((1 - 2 * outcome) / max(likelihood(mix - outcome), least))
        if mix == outcome and self.name != "pinball":
            return 0.0
        return float(self.slopes(outcome)[bool(mix > outcome)])

    def prediction(self, mix: float) -> float:
        """What is predicted from a mix of forecasts: under log loss, the probability that is scored."""
        return float(np.clip(mix, _LEAST_CHANCE, 1 - _LEAST_CHANCE)) if self.name == "log" else mix


def check_forecasts(forecasts: Floats, outcomes: Floats, loss: ForecastLoss, first_round: int) -> None:
    """Refuses values that cannot be scored. NaN, which marks a missing one, passes."""
    if loss.name == "log":
        unusable = (forecasts < 0) | (forecasts > 1)
        reason = "log loss needs a probability from 0 to 1, or NaN if missing"
    else:
        unusable, reason = np.abs(forecasts) > _LARGEST, _TOO_LARGE
    for row, expert in np.argwhere(unusable) if unusable.any() else ():
        problem = f"the forecast is {forecasts[row, expert]}; {reason}"
        raise ValueError(f"round {first_round + row}, expert {expert}: {problem}")
    zero = (np.abs(outcomes) < 1 / _LARGEST) & (loss.name == "percentage")
    if loss.name == "log":
        unusable = (outcomes != 0) & (outcomes != 1) & ~np.isnan(outcomes)
        reason = "log loss needs 0 or 1, or NaN if missing"
    else:
        unusable = zero | (np.abs(outcomes) > _LARGEST)
    for row in np.flatnonzero(unusable):
        reason = "percentage loss cannot divide by zero" if zero[row] else reason
        raise ValueError(f"round {first_round + row}: the outcome is {outcomes[row]}; {reason}")
