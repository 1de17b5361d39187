"""Single steps of the three rules, for a loop that you already have."""

from typing import Any

import numpy as np

from hedgerow import _checks, _core, _data
from hedgerow._data import Floats

__all__ = ["fixed_share_update", "hedge_weights", "perturbed_argmax"]


def _stand_in(out: Any, name: str, losses: Any) -> Floats:
    """A plain copy of an output array that the core cannot write to directly."""
    if not isinstance(out, np.ndarray) or out.dtype.newbyteorder("=") != np.float64:
        found = f"an array of {out.dtype}" if isinstance(out, np.ndarray) else type(out).__name__
        raise TypeError(f"{name} is written in place, so it must be a float64 NumPy array, not {found}")
    if not out.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if isinstance(losses, np.ndarray) and np.shares_memory(out, losses):
        raise ValueError(f"{name} overlaps the losses in memory")
    if out.size > 1 and 0 in out.strides:
        raise ValueError(f"{name} overlaps itself in memory")
    return _data.as_vector(out, name).copy()


def hedge_weights(cumulative_losses: Any, eta: float, out: Floats | None = None) -> Floats:
    """Weights proportional to exp(-eta * cumulative_losses), in `out` if it is given.

    >>> hedge_weights([0, 1], eta=np.log(3))
    array([0.75, 0.25])
    """
    eta = eta if type(eta) is float else _checks.real("eta", eta)
    if out is None and type(cumulative_losses) is np.ndarray:
        out = np.empty(cumulative_losses.size)
    if out is not None and _core.hedge_weights(cumulative_losses, eta, out):
        return out
    losses = _data.as_vector(cumulative_losses, "cumulative_losses")
    weights = np.empty(len(losses)) if out is None else _stand_in(out, "out", cumulative_losses)
    _core.hedge_weights(losses, eta, weights)
    if out is None:
        return weights
    out[:] = weights
    return out


def fixed_share_update(weights: Floats, losses: Any, eta: float, alpha: float) -> float:
    """One round of Fixed Share with a uniform prior, in place. Returns the expected loss.

    It refuses an `alpha` below 1e-140 N, at which linear weights would underflow. `FixedShare` takes any.

    >>> weights = np.array([0.5, 0.5])
    >>> fixed_share_update(weights, [0, 1], eta=np.log(2), alpha=0.5)
    0.5
    >>> weights * 12
    array([7., 5.])
    """
    if (paid := _core.fixed_share_update(weights, losses, eta, alpha)) is not None:
        return paid
    rates, updated = (
        (_checks.real("eta", eta), _checks.real("alpha", alpha)),
        _stand_in(weights, "weights", losses),
    )
    paid = _core.fixed_share_update(updated, _data.as_vector(losses, "losses"), *rates)
    assert paid is not None
    weights[:] = updated
    return paid


def perturbed_argmax(cumulative_payoffs: Any, perturbation: Any) -> int:
    """The first index at which the sum of the two is highest. Neither drowns the other, however large.

    >>> perturbed_argmax([1e17, 1e17], [0, 1])
    1
    """
    if (index := _core.perturbed_argmax(cumulative_payoffs, perturbation)) is not None:
        return index
    payoffs, matched = _data.read_row(cumulative_payoffs, "cumulative_payoffs", None)
    return perturbed_argmax(payoffs, _data.as_row_beside(matched, perturbation, "perturbation")[0])
