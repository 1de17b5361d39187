"""Single steps of the three rules, for a loop that you already have.

Each takes vectors, or (B, N) arrays as B independent rows. With rows, a rate may be B rates, and the
second array may be one row for all. All of them may be called inside `numba.njit`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks, _core, _data
from hedgerow._data import Floats, stacks
from hedgerow._data.arrays import as_plain
from hedgerow._data.libraries import is_frame
from hedgerow._data.tensors import is_tensor, shape_of, to_be_written, viewed

__all__ = ["fixed_share_update", "hedge_weights", "perturbed_argmax"]


def _check_output(out: Any, name: str, losses: Any) -> None:
    if not isinstance(out, np.ndarray) or out.dtype.newbyteorder("=") != np.float64:
        found = f"an array of {out.dtype}" if hasattr(out, "dtype") else type(out).__name__
        raise TypeError(f"{name} is written in place, so it must be a float64 array or tensor, not {found}")
    if not out.flags.writeable:
        raise ValueError(f"{name} is read-only")
    if isinstance(losses := viewed(losses, "losses"), np.ndarray) and np.shares_memory(out, losses):
        raise ValueError(f"{name} overlaps the losses in memory")
    if out.size and any(
        length > 1 and not stride for length, stride in zip(out.shape, out.strides, strict=True)
    ):
        raise ValueError(f"{name} overlaps itself in memory")


def _stand_in(out: Any, name: str, losses: Any) -> Floats:
    """An output vector, or a plain copy if the core cannot write to it directly."""
    _check_output(out, name, losses)
    return _data.as_vector(out, name)


def _has_rows(data: Any) -> bool:
    """A frame with one row is a vector, as it is for `update`."""
    return _data.is_block(data) and not (getattr(data, "shape", (1,))[0] == 1 and is_frame(data))


def _rates(name: str, rates: Any, count: int) -> Floats:
    if isinstance(rates, list | tuple) or (type(rates) is not float and shape_of(rates)):
        return stacks.one_for_each(rates, name, count)
    return np.full(count, _checks.real(name, rates))


def _hedge_weights_of_rows(cumulative_losses: Any, eta: Any, out: Floats | None) -> Floats:
    losses, _ = stacks.read_rows(cumulative_losses, "cumulative_losses", None)
    if out is None:
        _core.hedge_weights_rows(losses, _rates("eta", eta, len(losses)), weights := np.empty(losses.shape))
        return weights
    _check_output(out, "out", cumulative_losses)
    if out.shape != losses.shape:
        raise ValueError(f"out has shape {out.shape}, but cumulative_losses has shape {losses.shape}")
    _core.hedge_weights_rows(losses, _rates("eta", eta, len(losses)), plain := as_plain(out))
    out[:] = plain
    return out


def _hedge_weights(cumulative_losses: Any, eta: Any, out: Floats | None) -> Floats:
    if _has_rows(cumulative_losses):
        return _hedge_weights_of_rows(cumulative_losses, eta, out)
    losses = _data.as_vector(cumulative_losses, "cumulative_losses")
    weights = np.empty(len(losses)) if out is None else _stand_in(out, "out", cumulative_losses)
    _core.hedge_weights(losses, _checks.real("eta", eta), weights)
    if out is None:
        return weights
    out[:] = weights
    return out


def _fixed_share_update_of_rows(weights: Floats, losses: Any, eta: Any, alpha: Any) -> Floats:
    _check_output(weights, "weights", losses)
    rows = stacks.broadcast(stacks.read_rows(losses, "losses", None)[0], "losses", weights.shape)
    plain, paid = stacks.read_rows(weights, "weights", None)[0], np.empty(len(rows))
    _core.fixed_share_update_rows(
        plain, rows, _rates("eta", eta, len(rows)), _rates("alpha", alpha, len(rows)), paid
    )
    weights[:] = plain
    return paid


def _perturbed_argmax_of_rows(cumulative_payoffs: Any, perturbation: Any) -> NDArray[np.int64]:
    payoffs, matched = stacks.read_rows(cumulative_payoffs, "cumulative_payoffs", None)
    head_starts, _ = stacks.read_rows_beside(matched, perturbation, "perturbation")
    leaders = np.empty(len(payoffs), np.int64)
    _core.perturbed_argmax_rows(
        payoffs, stacks.broadcast(head_starts, "perturbation", payoffs.shape), leaders
    )
    return leaders


def hedge_weights(cumulative_losses: Any, eta: Any, out: Any = None) -> Any:
    """Weights proportional to exp(-eta * cumulative_losses), in `out` if it is given.

    >>> hedge_weights([0, 1], eta=np.log(3))
    array([0.75, 0.25])
    """
    kind = type(cumulative_losses)
    if kind is list or (kind is np.ndarray and cumulative_losses.ndim == 1):
        weights = np.empty(len(cumulative_losses)) if out is None else out
        if _core.hedge_weights(cumulative_losses, eta, weights):
            return weights
    if is_tensor(out):
        _hedge_weights(cumulative_losses, eta, to_be_written(out, "out"))
        return out
    return _hedge_weights(cumulative_losses, eta, out)


def fixed_share_update(weights: Any, losses: Any, eta: Any, alpha: Any) -> Any:
    """One round of Fixed Share with a uniform prior, in place. Returns the expected loss, or each row's.

    It refuses an `alpha` below 1e-140 N, at which linear weights would underflow. `FixedShare` takes any.

    >>> weights = np.array([0.5, 0.5])
    >>> fixed_share_update(weights, [0, 1], eta=np.log(2), alpha=0.5)
    0.5
    >>> weights * 12
    array([7., 5.])
    """
    if (paid := _core.fixed_share_update(weights, losses, eta, alpha)) is not None:
        return paid
    if is_tensor(weights):
        weights = to_be_written(weights, "weights")
    if isinstance(weights, np.ndarray) and weights.ndim == 2:
        return _fixed_share_update_of_rows(weights, losses, eta, alpha)
    rates, updated = (
        (_checks.real("eta", eta), _checks.real("alpha", alpha)),
        _stand_in(weights, "weights", losses),
    )
    paid = _core.fixed_share_update(updated, _data.as_vector(losses, "losses"), *rates)
    assert paid is not None
    weights[:] = updated
    return paid


def perturbed_argmax(cumulative_payoffs: Any, perturbation: Any) -> Any:
    """The first index at which the sum of the two is highest. Neither drowns the other, however large.

    >>> perturbed_argmax([1e17, 1e17], [0, 1])
    1
    """
    if (index := _core.perturbed_argmax(cumulative_payoffs, perturbation)) is not None:
        return index
    if _has_rows(cumulative_payoffs):
        return _perturbed_argmax_of_rows(cumulative_payoffs, perturbation)
    payoffs, matched = _data.read_row(cumulative_payoffs, "cumulative_payoffs", None)
    return perturbed_argmax(payoffs, _data.as_row_beside(matched, perturbation, "perturbation")[0])
