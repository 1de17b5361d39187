"""The best mix under a loss that is linear on each side of 0, by the simplex method with long steps.

At a vertex, k experts are in the mix, and k - 1 rounds are *pinned*: the mix has no error in them. An
edge lets one expert in or one round go. The step along it passes every round whose error changes sign
while the loss still falls, as Barrodale and Roberts do, so the number of steps hardly grows with T.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import qr, qr_delete, qr_insert, solve_triangular

from hedgerow._data import Floats
from hedgerow.forecast.convex._interior import guess_vertex
from hedgerow.forecast.convex._products import times

_ROUNDING = 4 * np.finfo(float).eps
# An exact 0 becomes a random number of this size, since ties could make the walk go in circles.
_TIE_BREAK = 1e-150
# Only the nearest changes of sign are sorted: at first this many, and then this many times more.
_NEAREST = 32
# A guess takes about as long as this many steps, and one more for every three experts.
_STEPS_OF_A_GUESS = 90
# A guessed basis whose pivots differ by more than this is singular but for rounding.
_WIDEST_PIVOTS = 1e8


def least_deviations(errors: Floats, shares: Floats, under: float, over: float) -> Floats:
    """The x >= 0 with `shares @ x == 1` whose `errors @ x` has the least loss. Errors are near 1 in size.

    `under` and `over` are the loss's slopes below and above 0.
    """
    vertex, (rounds, width), steps = _Vertex(errors, shares, under, over), errors.shape, 0
    while (edge := vertex.edge_down()) is not None:
        vertex.follow(edge)
        # A mix of a few experts is found sooner without a guess, whose time grows as the square of all.
        if (steps := steps + 1) == _STEPS_OF_A_GUESS + width // 3 and width <= 2 * rounds:
            vertex.jump(*guess_vertex(errors, shares, under, over))
    return vertex.amounts


class _Edge(NamedTuple):
    #: The expert who comes in, or else the position of the pinned round that goes.
    expert: int | None
    position: int | None
    #: The change for each unit of step: in the amounts, in each round's error, and in the loss.
    amounts: Floats
    residuals: Floats
    slope: float


class _Vertex:
    def __init__(self, errors: Floats, shares: Floats, under: float, over: float) -> None:
        self._errors, self._shares, self._under, self._over = errors, shares, under, over
        self._noise = _ROUNDING * np.array([np.abs(column).sum() for column in errors.T])
        self._random = np.random.default_rng(0)
        self.jump(shares.argmax(0, keepdims=True), np.empty(0, np.intp))

    def jump(self, experts: NDArray[np.intp], pinned: NDArray[np.intp]) -> None:
        """Goes to the vertex of these experts and rounds, if they make one. With ties they may not."""
        # The basis has a `_column` for each expert in the mix.
        q, r = qr(np.vstack([self._shares[experts], self._errors[np.ix_(pinned, experts)]]))
        pivots, amounts = np.abs(np.diag(r)), np.zeros(len(self._shares))
        if pivots.min() * _WIDEST_PIVOTS <= pivots.max():
            return
        amounts[experts] = solve_triangular(r, q[0])
        if amounts.min() >= 0:
            self._experts: list[int] = experts.tolist()
            self._pinned, self._q, self._r = pinned, q, r
            self.amounts: Floats = amounts
            self._residuals = times(self._errors, amounts)

    def _column(self, expert: int) -> Floats:
        return np.append(self._shares[expert], self._errors[self._pinned, expert])

    def _break_ties(self) -> None:
        tied = np.flatnonzero(self._residuals == 0)
        self._residuals[tied] = self._random.uniform(-_TIE_BREAK, _TIE_BREAK, len(tied))
        self._residuals[self._pinned] = 0
        empty = np.array(self._experts)[self.amounts[self._experts] <= 0]
        self.amounts[empty] = self._random.uniform(0, _TIE_BREAK, len(empty))

    def edge_down(self) -> _Edge | None:
        """The steepest edge along which the loss falls by more than rounding, if there is one."""
        self._break_ties()
        slopes = np.where(self._residuals > 0, self._over, self._under)
        slopes[self._pinned] = 0
        gradient = times(self._errors.T, slopes)
        # The pinned rounds take the slopes that leave nothing to gain among the experts in the mix.
        prices = self._q @ solve_triangular(self._r, gradient[self._experts], "T", check_finite=False)
        pinned_slopes = -prices[1:]
        gains = prices[0] * self._shares - gradient - times(self._errors[self._pinned].T, pinned_slopes)
        gains -= self._noise + 2 * np.abs(gains[self._experts]).max()
        gains = np.append(gains, np.maximum(pinned_slopes - self._over, self._under - pinned_slopes))

        promising = np.flatnonzero(gains > 0)
        for choice in promising[np.argsort(-gains[promising], kind="stable")]:
            position = int(choice) - len(self._shares)
            if position < 0:
                edge = self._edge(slopes, expert=int(choice))
            else:
                edge = self._edge(slopes, position=position, upward=pinned_slopes[position] > self._over)
            if edge.slope < 0:
                return edge
        return None

    def _edge(
        self, slopes: Floats, expert: int | None = None, position: int | None = None, upward: bool = False
    ) -> _Edge:
        amounts, target, slope = np.zeros(len(self._shares)), np.zeros(len(self._experts)), 0.0
        if expert is not None:
            amounts[expert], target = 1, -self._column(expert)
        if position is not None:
            target[position + 1], slope = (1, self._over) if upward else (-1, -self._under)
        amounts[self._experts] = solve_triangular(self._r, target @ self._q, check_finite=False)
        residuals = times(self._errors, amounts)
        # Counting rounding against the edge keeps the walk off edges that are level.
        slope += np.sum(slopes * residuals) + np.sum(self._noise * np.abs(amounts))
        return _Edge(expert, position, amounts, residuals, slope)

    def follow(self, edge: _Edge) -> None:
        """Moves until the loss stops falling, which pins a round, or until an expert's amount is 0."""
        falling = np.flatnonzero(edge.amounts < 0)
        limits = self.amounts[falling] / -edge.amounts[falling]
        step, to_pin = self._lowest_point(edge, limits.min(initial=np.inf))
        self.amounts += step * edge.amounts
        self._residuals += step * edge.residuals

        if edge.expert is not None:
            self._q, self._r = qr_insert(
                self._q, self._r, self._column(edge.expert), len(self._experts), "col"
            )
            self._experts.append(edge.expert)
        if to_pin is not None:
            row = self._errors[to_pin, self._experts]
            self._q, self._r = qr_insert(self._q, self._r, row, len(self._q), "row")
            self._pinned = np.append(self._pinned, to_pin)
        else:
            leaving = int(falling[limits.argmin()])
            self._q, self._r = qr_delete(self._q, self._r, self._experts.index(leaving), 1, "col")
            self._experts.remove(leaving)
            self.amounts[leaving] = 0
        if edge.position is not None:
            self._q, self._r = qr_delete(self._q, self._r, edge.position + 1, 1, "row")
            self._pinned = np.delete(self._pinned, edge.position)

    def _lowest_point(self, edge: _Edge, limit: float) -> tuple[float, int | None]:
        """The step at which the loss stops falling, and the round whose error is 0 there; or the limit."""
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            steps = -self._residuals / edge.residuals
        rounds = np.flatnonzero((steps > 0) & (steps < limit))
        steps, count = steps[rounds], 1
        while True:
            count *= _NEAREST
            nearest = np.argpartition(steps, count)[:count] if count < len(steps) else np.arange(len(steps))
            nearest = nearest[np.argsort(steps[nearest])]
            rises = np.cumsum(np.abs(edge.residuals[rounds[nearest]])) * (self._over - self._under)
            if (last := np.searchsorted(rises, -edge.slope)) < len(nearest):
                return steps[nearest[last]], int(rounds[nearest[last]])
            if count >= len(steps):
                return limit, None
