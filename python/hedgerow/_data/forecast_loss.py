"""How forecasts are scored, in NumPy: for the reference, the summaries and the convex oracle."""

from typing import Any, NamedTuple

import numpy as np

from hedgerow import _checks
from hedgerow._data.arrays import Floats

_LARGEST = 1e100


class ForecastLoss(NamedTuple):
    name: str
    quantile: float

    @classmethod
    def checked(cls, loss: str, quantile: float | None) -> "ForecastLoss":
        _checks.choice("loss", loss, ("square", "absolute", "percentage", "pinball"))
        if loss == "pinball" and quantile is None:
            raise ValueError('loss="pinball" needs quantile=, such as 0.9')
        if loss != "pinball" and quantile is not None:
            raise ValueError(f'quantile= goes with loss="pinball", not with loss="{loss}"')
        return cls(
            loss, 0.5 if quantile is None else _checks.fraction("quantile", quantile, zero=False, one=False)
        )

    def slopes(self, outcomes: Any) -> tuple[Any, Any]:
        """The slopes below and above the outcome, for every loss but the square."""
        if self.name == "pinball":
            return -self.quantile, 1 - self.quantile
        size = 1 / np.abs(outcomes) if self.name == "percentage" else 1.0
        return -size, size

    def __call__(self, forecasts: Any, outcomes: Any) -> Any:
        return self.of_error(forecasts - outcomes, outcomes)

    def of_error(self, errors: Any, outcomes: Any) -> Any:
        if self.name == "square":
            return errors**2
        under, over = self.slopes(outcomes)
        return np.maximum(under * errors, over * errors)

    def slope(self, forecast: float, outcome: float) -> float:
        if self.name == "square":
            return 2 * (forecast - outcome)
        if forecast == outcome and self.name != "pinball":
            return 0.0
        return float(self.slopes(outcome)[bool(forecast > outcome)])


def check_forecasts(forecasts: Floats, outcomes: Floats, loss: ForecastLoss, first_round: int) -> None:
    """Refuses values that cannot be scored. NaN, which marks a missing one, passes."""
    too_large = "it must be finite and at most 1e100 in size, or NaN if missing"
    for row, expert in np.argwhere(np.abs(forecasts) > _LARGEST):
        problem = f"the forecast is {forecasts[row, expert]}; {too_large}"
        raise ValueError(f"round {first_round + row}, expert {expert}: {problem}")
    zero = (np.abs(outcomes) < 1 / _LARGEST) & (loss.name == "percentage")
    for row in np.flatnonzero(zero | (np.abs(outcomes) > _LARGEST)):
        reason = "percentage loss cannot divide by zero" if zero[row] else too_large
        raise ValueError(f"round {first_round + row}: the outcome is {outcomes[row]}; {reason}")
