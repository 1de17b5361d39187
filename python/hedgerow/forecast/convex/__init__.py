"""The best fixed mix of forecasts, in hindsight.

The solvers are made of short NumPy calls, since SciPy's own cannot be stopped by Ctrl-C.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from hedgerow import _data
from hedgerow._data import Floats, Labels
from hedgerow._data.forecast_loss import ForecastLoss, likelihood
from hedgerow._data.forecasts import Forecasts

# Beyond this many experts, reducing their errors to a square matrix takes longer than finding a small mix.
_FEW_EXPERTS = 128
# But more errors than this, which is 512 MB, are reduced all the same.
_MOST_HELD = 1 << 26


class BestConvex(NamedTuple):
    mean_loss: float
    weights: Floats
    #: A frame's column names, in the order of `weights`.
    labels: Labels | None = None


def best_convex(
    forecasts: Any, outcomes: Any, loss: str = "square", quantile: float | None = None
) -> BestConvex:
    """The fixed weights, not negative and summing to 1, whose mix has the least mean loss.

    The result has `mean_loss`, `weights` and `labels`. The losses are those of `Combiner`.
    Rounds without an outcome or without any forecast are skipped. The others need every forecast.

    >>> best_convex([[0, 4], [2, 6]], [1, 3]).weights.round(6)
    array([0.75, 0.25])
    """
    data, scoring = Forecasts(forecasts, outcomes), ForecastLoss.checked(loss, quantile)
    for start, block, known in data.scored(scoring):
        if not (missing := np.isnan(block)).any():
            continue
        for row, expert in np.argwhere(missing & ~(missing.all(axis=1) | np.isnan(known))[:, None]):
            raise ValueError(
                f"round {start + row}, expert {expert}: the forecast is missing; a fixed mix needs them all"
            )
    best, rounds = fit_complete_rounds(data, scoring)
    if not rounds:
        raise ValueError("no round has both an outcome and forecasts")
    return best


def fit_complete_rounds(data: Forecasts, loss: ForecastLoss) -> tuple[BestConvex, int]:
    """The best mix over the rounds that have an outcome and every forecast, and how many those are."""

    def blocks() -> Iterator[tuple[Floats, Floats]]:
        for _, forecasts, outcomes in data.scored(loss):
            # As the weights sum to 1, the mix's error is the mix of the errors.
            errors = forecasts - outcomes[:, None]
            missing = np.isnan(errors)
            complete = ~missing.any(axis=1) if missing.any() else slice(None)
            yield errors[complete], outcomes[complete]

    rounds, width = sum(len(errors) for errors, _ in blocks()), data.matrix.width
    if not rounds:
        return BestConvex(np.nan, np.full(width, np.nan), data.matrix.labels), 0
    if loss.name == "log":
        weights = _likeliest(_stacked((likelihood(errors) for errors, _ in blocks()), rounds, width))
    else:
        relative = loss.name == "percentage"
        parts = (errors / np.abs(outcomes)[:, None] if relative else errors for errors, outcomes in blocks())
        weights = _solve(parts, rounds, width, loss)
    # Where errors cancel down to their last digits, rounding may leave the plainest mixes ahead.
    mean, totals = np.full(width, 1 / width), np.zeros(width + 2)
    for errors, outcomes in blocks():
        mixes = np.column_stack([errors @ weights, errors.mean(axis=1), errors])
        totals += loss.of_error(mixes, outcomes[:, None]).sum(axis=0)
    best = int(totals.argmin())
    weights = (weights, mean)[best] if best < 2 else np.eye(1, width, best - 2)[0]
    return BestConvex(float(totals[best]) / rounds, weights, data.matrix.labels), rounds


def _likeliest(chances: Floats) -> Floats:
    from hedgerow.forecast.convex._likelihood import most_likely

    square = ForecastLoss.checked("square", None)
    return most_likely(chances, lambda errors: _solve(errors, len(chances), chances.shape[1], square))


def _solve(parts: Iterator[Floats], rounds: int, width: int, loss: ForecastLoss) -> Floats:
    from hedgerow.forecast.convex._folding import least_deviations_of_many
    from hedgerow.forecast.convex._least_squares import least_squares, triangular_factor

    if loss.name == "square" and rounds > width and (width <= _FEW_EXPERTS or rounds * width > _MOST_HELD):
        errors = triangular_factor(parts, width)
    else:
        errors = _stacked(parts, rounds, width)

    # Columns are brought to one size, so that neither the units nor one wild expert matter.
    sizes = np.maximum(errors.max(axis=0), -errors.min(axis=0))
    if not sizes.all():
        return np.asarray((sizes == 0) / np.sum(sizes == 0))
    errors /= sizes
    shares = sizes.min() / sizes
    if loss.name == "square":
        amounts = least_squares(errors, shares)
    else:
        amounts = least_deviations_of_many(errors, shares, *loss.slopes(1.0))
    weights: Floats = shares * amounts / (shares @ amounts)
    return weights


def _stacked(blocks: Iterator[Floats], rounds: int, width: int) -> Floats:
    """One matrix, with each expert's column in one piece."""
    matrix, start = _data.allocate((width, rounds)).T, 0
    for block in blocks:
        matrix[start : start + len(block)] = block
        start += len(block)
    return matrix
