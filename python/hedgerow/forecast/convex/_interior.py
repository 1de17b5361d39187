"""Guesses the best vertex for the simplex method, by Mehrotra's interior-point method.

The simplex method takes several steps for each expert. This takes about twenty in all, each one product
of matrices. It need not be accurate, since the simplex method checks the guess and goes on from it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import LinAlgError, blas, cho_factor, cho_solve

from hedgerow._data import Floats, small_block_rows
from hedgerow.forecast.convex._products import times

_MOST_STEPS = 60
# The gap to the best loss, as a part of it, at which the values that tend to 0 stand out.
_GAP = 1e-10
# How much of the way to the boundary a step goes.
_REACH = 0.995
# A product of fewer rows than this spends its time adding up the result.
_LEAST_ROWS = 512


class _Point(NamedTuple):
    #: The experts' amounts, and then each round's error above 0 and below it.
    sizes: Floats
    #: What a unit more of each would cost. At the best point, one of each pair is 0.
    costs: Floats
    #: The price of the constraint on the shares.
    price: float

    def moved(self, move: "_Point", reach: float = 1) -> "_Point":
        """As far as keeps the sizes, and apart from them the costs, above 0."""
        forth, back = (
            reach / max(reach, -(change / now).min())
            for now, change in [(self.sizes, move.sizes), (self.costs, move.costs)]
        )
        return _Point(
            self.sizes + forth * move.sizes, self.costs + back * move.costs, self.price + back * move.price
        )


class _Newton:
    """The linear equations for a move from one point."""

    def __init__(self, errors: Floats, shares: Floats, over: float, point: _Point) -> None:
        self._errors, self._shares, self._point = errors, shares, point
        ease, above, below = self._parts(point.sizes / point.costs)
        costs, costs_above, _ = self._parts(point.costs)
        self._stiffness = 1 / (above + below)
        self._misfit = times(errors.T, over - costs_above) - point.price * shares - costs
        matrix, rows = np.diag(1 / ease).T, max(small_block_rows(len(shares)), _LEAST_ROWS)
        for start in range(0, len(errors), rows):
            block = errors[start : start + rows] * np.sqrt(self._stiffness[start : start + rows, None])
            # NumPy has a BLAS of its own, whose threads would be in the way of SciPy's.
            matrix = blas.dsyrk(1, block, 1, matrix, trans=1, overwrite_c=True)
        self._factor = cho_factor(matrix, check_finite=False)
        self._with_price = cho_solve(self._factor, shares, check_finite=False)

    def _parts(self, values: Floats) -> list[Floats]:
        rounds, width = self._errors.shape
        return np.split(values, [width, width + rounds])

    def move(self, wanted: Floats) -> _Point:
        """The move that changes each product of a size and its cost by this much, to first order."""
        errors, (sizes, costs, _) = self._errors, self._point
        own, above, below = self._parts(wanted / costs)
        width = len(own)
        pull = (
            wanted[:width] / sizes[:width] - self._misfit + times(errors.T, self._stiffness * (above - below))
        )
        amounts = cho_solve(self._factor, pull, check_finite=False)
        price = -(self._shares @ amounts) / (self._shares @ self._with_price)
        amounts += price * self._with_price
        slopes = self._stiffness * (times(errors, amounts) - (above - below))
        changes = np.concatenate(
            [(wanted[:width] - costs[:width] * amounts) / sizes[:width], -slopes, slopes]
        )
        return _Point((wanted - sizes * changes) / costs, changes, price)


def guess_vertex(
    errors: Floats, shares: Floats, under: float, over: float
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The experts who are likely to be in the best mix, and the rounds in which it has no error."""
    rounds, width = errors.shape
    amounts = np.full(width, 1 / shares.sum())
    residuals = times(errors, amounts)
    margin, middle = np.abs(residuals).mean() + np.finfo(float).eps, (over - under) / 2
    sizes = np.concatenate([amounts, np.maximum(residuals, 0) + margin, np.maximum(-residuals, 0) + margin])
    costs = np.concatenate([np.sqrt(rounds) * middle * margin / amounts, np.full(2 * rounds, middle)])
    before = point = _Point(sizes, costs, 0.0)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            products = point.sizes * point.costs
            if not products.sum() > _GAP * middle * point.sizes[width:].sum():
                break
            try:
                newton = _Newton(errors, shares, over, point)
            except LinAlgError:
                break
            trial = point.moved(move := newton.move(-products))
            aim = products.mean() * (np.sum(trial.sizes * trial.costs) / products.sum()) ** 3
            before, point = point, point.moved(newton.move(aim - products - move.sizes * move.costs), _REACH)

        def values(point: _Point) -> Floats:
            return np.append(point.sizes[:width], point.sizes[width:].reshape(2, -1).sum(axis=0))

        # At a vertex, N - 1 amounts and errors are 0. They are the ones that are still shrinking.
        zeros = np.argpartition(values(point) / values(before), width - 1)[: width - 1]
    return np.setdiff1d(np.arange(width), zeros), zeros[zeros >= width] - width
