"""The best mix under the log loss, by Newton's method on the simplex."""

from collections.abc import Callable, Iterator

import numpy as np

from hedgerow._data import Floats, small_block_rows
from hedgerow.forecast.convex._products import times

# It stops once no mix can be better than this much, in mean loss.
_TOLERANCE = 1e-12
# Halvings that find the lowest point on a step's line. Chances differ by less than 2^20 times.
_HALVINGS = 24


def most_likely(chances: Floats, least_squares: Callable[[Iterator[Floats]], Floats]) -> Floats:
    """The weights with the highest mean log of `chances @ weights`. Every chance is above 0.

    `least_squares` gives the best mix of some blocks of errors, under the square loss.
    """
    (rounds, width), rows = chances.shape, small_block_rows(chances.shape[1])
    weights = np.full(width, 1 / width)
    mix = times(chances, weights)
    # By convexity, the steepest slope towards an expert bounds what is left to gain.
    while times(chances.T, 1 / mix).max() / rounds - 1 > _TOLERANCE:
        # Near a ratio of 1 to the present mix, -ln(ratio) is (ratio - 2)^2 / 2, up to a constant.
        errors = (chances[at : at + rows] / mix[at : at + rows, None] - 2 for at in range(0, rounds, rows))
        direction = least_squares(errors) - weights
        growth = times(chances, direction) / mix
        step = _best_step(growth)
        weights = weights + step * direction
        if np.log1p(step * growth).mean() < np.finfo(float).eps:
            break
        mix = times(chances, weights)
    return weights


def _best_step(growth: Floats) -> float:
    """The step from 0 to 1 with the highest sum of ln(1 + step * growth)."""

    def rises_at(step: float) -> bool:
        return bool(np.sum(growth / (1 + step * growth)) >= 0)

    if rises_at(1):
        return 1
    step = 0.0
    for stride in 0.5 ** np.arange(1, _HALVINGS + 1):
        step += stride * rises_at(step + stride)
    return step
