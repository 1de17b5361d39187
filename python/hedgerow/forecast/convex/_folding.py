"""Shortens a long problem for the simplex method, after Portnoy and Koenker.

A sample gives a rough mix. Rounds whose error is then far from 0 will keep its sign, so their loss is
linear, and all those of one sign can be added up into one round.
"""

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats
from hedgerow.forecast.convex._products import times
from hedgerow.forecast.convex._simplex import least_deviations

_TINY = 1e-300
_SAMPLED = 1 / 16
# Such a sample leaves the signs of about this many times sqrt(TN) rounds in doubt.
_DOUBTFUL = 12


def least_deviations_of_many(errors: Floats, shares: Floats, under: float, over: float) -> Floats:
    """As `least_deviations`, and as exact."""
    rounds, doubtful = len(errors), int(_DOUBTFUL * np.sqrt(errors.size))
    if 3 * doubtful > rounds:
        return least_deviations(errors, shares, under, over)
    # A round matters, and its error moves, in proportion to its size.
    sizes = np.sqrt(np.einsum("ij,ij->i", errors, errors)) + _TINY
    chances = np.minimum(sizes * (_SAMPLED / sizes.mean()), 1)
    sampled = np.random.default_rng(0).random(rounds) < chances
    sample = _rows(errors, sampled) * (_SAMPLED / chances[sampled, None])
    residuals = times(errors, least_deviations_of_many(sample, shares, under, over))
    signs = np.sign(residuals)
    signs[np.argpartition(np.abs(residuals) / sizes, doubtful)[:doubtful]] = 0
    while True:
        folded = (times(errors.T, (signs == sign).astype(float)) for sign in (-1, 1))
        shortened = np.asfortranarray(np.vstack([_rows(errors, signs == 0), *folded]))
        amounts = least_deviations(shortened, shares, under, over)
        if not (crossed := signs * times(errors, amounts) < 0).any():
            return amounts
        signs[crossed] = 0


def _rows(errors: Floats, mask: NDArray[np.bool_]) -> Floats:
    """With each expert's column in one piece."""
    return errors.T.compress(mask, axis=1).T
