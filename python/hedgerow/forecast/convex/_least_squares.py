"""The best mix under the square loss, by Lawson and Hanson's method for non-negative least squares."""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack, qr_delete, solve_triangular

from hedgerow._data import Floats
from hedgerow.forecast.convex._products import times

# Ctrl-C waits for a call to LAPACK, so each reflects only this many columns.
_PANEL = 32
# OpenBLAS shares a larger panel among threads, which is many times slower on a busy machine.
_PANEL_VALUES = 1 << 13
_ROUNDING = 4 * np.finfo(float).eps


def triangular_factor(blocks: Iterable[Floats], width: int) -> Floats:
    """The square R of E = QR, for the E that the blocks stack up to. Mixes have the same norm in both."""
    factor, rows = np.zeros((width, width)), _PANEL_VALUES // min(width, _PANEL)
    for block in blocks:
        for start in range(0, len(block), rows):
            _absorb(factor, np.array(block[start : start + rows], order="F"))
    return factor


def _absorb(factor: Floats, rows: Floats) -> None:
    """Reflects more rows into a triangular factor, in place."""
    for start in range(0, len(factor), _PANEL):
        panel, rest = slice(start, start + _PANEL), slice(start + _PANEL, None)
        corner = factor[panel, panel]
        corner[:], reflectors, scales, _ = lapack.dtpqrt(0, len(corner), corner, rows[:, panel])
        if start + _PANEL < len(factor):
            factor[panel, rest], rows[:, rest], _ = lapack.dtpmqrt(
                0, reflectors, scales, factor[panel, rest], rows[:, rest], trans="T"
            )


def least_squares(errors: Floats, shares: Floats) -> Floats:
    """A multiple of the x >= 0 with `shares @ x == 1` that has the least |errors @ x|.

    That multiple minimises |errors @ x|^2 + (1 - shares @ x)^2. Experts join the mix one at a time,
    and leave it when their amount falls to 0.
    """
    mix, amounts = _Mix(len(errors) + 1), np.zeros(len(shares))
    residual = mix.residual()
    while True:
        pulls = residual[0] * shares + times(errors.T, residual[1:])
        pulls[mix.experts] = 0
        expert = int(pulls.argmax())
        if pulls[expert] <= 0 or not mix.add(expert, np.append(shares[expert], errors[:, expert])):
            return amounts
        kept = _settle(mix, amounts[mix.experts])
        before, residual = residual, mix.residual()
        if residual @ residual >= before @ before:
            return amounts
        amounts = np.zeros(len(shares))
        amounts[mix.experts] = kept


def _settle(mix: "_Mix", amounts: Floats) -> Floats:
    """Moves towards the mix's best amounts, dropping each expert who would fall below 0."""
    while ((best := mix.best_amounts()) < 0).any():
        falling = np.flatnonzero(best < 0)
        steps = amounts[falling] / (amounts[falling] - best[falling])
        position = int(falling[steps.argmin()])
        amounts = np.delete(np.maximum(amounts + steps.min() * (best - amounts), 0), position)
        mix.drop(position)
    return best


class _Mix:
    """Some experts' columns as QR, to be fitted to the target (1, 0, 0, ...)."""

    def __init__(self, height: int) -> None:
        self.experts: list[int] = []
        self._q, self._r = np.empty((height, 0)), np.empty((0, 0))

    def _split(self, vector: Floats) -> tuple[Floats, Floats]:
        """Its coordinates in Q, and the rest. The second pass keeps a rest that is tiny accurate."""
        first = times(self._q.T, vector)
        rest = vector - times(self._q, first)
        second = times(self._q.T, rest)
        return first + second, rest - times(self._q, second)

    def add(self, expert: int, column: Floats) -> bool:
        """Refuses a column that differs only by rounding from a combination of the others."""
        coordinates, rest = self._split(column)
        length = np.linalg.norm(rest)
        if length <= _ROUNDING * np.linalg.norm(column):
            return False
        self.experts.append(expert)
        self._q, self._r = np.column_stack([self._q, rest / length]), np.pad(self._r, (0, 1))
        self._r[:, -1] = np.append(coordinates, length)
        return True

    def drop(self, position: int) -> None:
        del self.experts[position]
        q, r = qr_delete(self._q, self._r, position, which="col", check_finite=False)
        self._q, self._r = q[:, : len(self.experts)], r[: len(self.experts)]

    def best_amounts(self) -> Floats:
        amounts: Floats = solve_triangular(self._r, self._q[0], check_finite=False)
        return amounts

    def residual(self) -> Floats:
        return self._split(np.eye(1, len(self._q))[0])[1]
