"""The best mix under the square loss, by Lawson and Hanson's method for non-negative least squares."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack, qr, qr_delete, solve_triangular

from hedgerow._data import Floats
from hedgerow.forecast.convex._products import times

# Ctrl-C waits for a call to LAPACK, so each reflects only this many columns.
_PANEL = 32
# OpenBLAS shares a larger panel among threads, which is many times slower on a busy machine.
_PANEL_VALUES = 1 << 13
_ROUNDING = 4 * np.finfo(float).eps
# From this part of the experts on, a mix is found sooner from their triangular factor.
_LARGE_MIX = 1 / 12
# No more experts than this join at once, nor more than are in the mix.
_MOST_JOINING = 128
# Those who join together must differ from one another by this part, or the factors would lose digits.
_DISTINCT = 0.1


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

    That multiple minimises |errors @ x|^2 + (1 - shares @ x)^2. The experts who pull hardest join
    the mix, and leave it when their amount falls to 0.
    """
    mix, amounts = _Mix(len(errors) + 1), np.zeros(len(shares))
    residual = mix.residual()
    while True:
        if len(mix.experts) > len(shares) * _LARGE_MIX and len(errors) > len(shares):
            return least_squares(triangular_factor([errors], len(shares)), shares)
        pulls = residual[0] * shares + times(errors.T, residual[1:])
        pulls[mix.experts] = 0
        joining = np.argsort(-pulls, kind="stable")[: np.clip(len(mix.experts), 1, _MOST_JOINING)]
        joining = joining[pulls[joining] > 0]
        if not mix.add(joining, np.vstack([shares[joining], errors[:, joining]])):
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

    def _split(self, columns: Floats) -> tuple[Floats, Floats]:
        """Their coordinates in Q, and the rest. The second pass keeps a rest that is tiny accurate."""
        first = self._q.T @ columns
        rest = columns - self._q @ first
        second = self._q.T @ rest
        return first + second, rest - self._q @ second

    def add(self, experts: NDArray[np.intp], columns: Floats) -> bool:
        """Leaves out any column that differs only by rounding from a combination of the others."""
        coordinates, rest = self._split(columns)
        lengths = np.linalg.norm(rest, axis=0)
        new = np.flatnonzero(lengths > _ROUNDING * np.linalg.norm(columns, axis=0))
        if not len(new):
            return False
        q, r, order = qr(rest[:, new] / lengths[new], mode="economic", pivoting=True, check_finite=False)
        count = int(np.sum(np.abs(np.diag(r)) > _DISTINCT))
        new = new[order[:count]]
        self.experts += experts[new].tolist()
        self._q, self._r = np.asfortranarray(np.hstack([self._q, q[:, :count]])), np.pad(self._r, (0, count))
        self._r[:, -count:] = np.vstack([coordinates[:, new], r[:count, :count] * lengths[new]])
        return True

    def drop(self, position: int) -> None:
        del self.experts[position]
        q, r = qr_delete(self._q, self._r, position, which="col", overwrite_qr=True, check_finite=False)
        self._q, self._r = q[:, : len(self.experts)], r[: len(self.experts)]

    def best_amounts(self) -> Floats:
        amounts: Floats = solve_triangular(self._r, self._q[0], check_finite=False)
        return amounts

    def residual(self) -> Floats:
        return self._split(np.eye(1, len(self._q))[0])[1]
