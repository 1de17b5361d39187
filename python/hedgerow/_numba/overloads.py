"""What each kernel compiles to, on one row and on several."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import overload

from hedgerow import kernels
from hedgerow._numba.arguments import check_output, dimensions, fitted, plain, rate, rates, write_back
from hedgerow._numba.calls import c_function, fail

_hedge = c_function("hedge_weights")
_hedge_rows = c_function("hedge_weights_rows")
_share = c_function("fixed_share_update", types.float64)
_share_rows = c_function("fixed_share_update_rows")
_argmax = c_function("perturbed_argmax", types.intp)
_argmax_rows = c_function("perturbed_argmax_rows")

_ETA_MISFIT = "eta must be one rate, or one for each row"
_ALPHA_MISFIT = "alpha must be one rate, or one for each row"


def _hedge_weights_anew(cumulative_losses: Any, eta: Any, out: Any = None) -> Any:
    losses = plain(cumulative_losses)
    return kernels.hedge_weights(losses, eta, np.empty(losses.shape))


def _hedge_weights(cumulative_losses: Any, eta: Any, out: Any = None) -> Any:
    written = plain(out)
    status = _hedge((plain(cumulative_losses), rate(eta), written))
    write_back(out, written)
    if status:
        fail(status)
    return out


def _hedge_weights_of_rows(cumulative_losses: Any, eta: Any, out: Any = None) -> Any:
    losses = fitted(cumulative_losses, out.shape, "out must have the shape of cumulative_losses")
    written = plain(out)
    status = _hedge_rows((losses, rates(eta, len(out), _ETA_MISFIT), written))
    write_back(out, written)
    if status:
        fail(status)
    return out


@overload(kernels.hedge_weights, strict=False)
def _choose_hedge_weights(cumulative_losses: Any, eta: Any, out: Any = None) -> Any:
    count = dimensions(cumulative_losses, "cumulative_losses", (1, 2))
    dimensions(eta, "eta", tuple(range(count)))
    if out is None or isinstance(out, types.NoneType | types.Omitted):
        return _hedge_weights_anew
    check_output(out, "out", (count,))
    return _hedge_weights if count == 1 else _hedge_weights_of_rows


def _fixed_share_update(weights: Any, losses: Any, eta: Any, alpha: Any) -> Any:
    written = plain(weights)
    status, paid = _share((written, plain(losses), rate(eta), rate(alpha)))
    write_back(weights, written)
    if status:
        fail(status)
    return paid


def _fixed_share_update_of_rows(weights: Any, losses: Any, eta: Any, alpha: Any) -> Any:
    rows = fitted(losses, weights.shape, "losses must have the shape of weights, or of one of its rows")
    etas, alphas = rates(eta, len(rows), _ETA_MISFIT), rates(alpha, len(rows), _ALPHA_MISFIT)
    written, paid = plain(weights), np.empty(len(rows))
    status = _share_rows((written, rows, etas, alphas, paid))
    write_back(weights, written)
    if status:
        fail(status)
    return paid


@overload(kernels.fixed_share_update, strict=False)
def _choose_fixed_share_update(weights: Any, losses: Any, eta: Any, alpha: Any) -> Any:
    count = check_output(weights, "weights", (1, 2))
    dimensions(losses, "losses", (1, 2)[:count])
    dimensions(eta, "eta", tuple(range(count)))
    dimensions(alpha, "alpha", tuple(range(count)))
    return _fixed_share_update if count == 1 else _fixed_share_update_of_rows


def _perturbed_argmax(cumulative_payoffs: Any, perturbation: Any) -> Any:
    status, leader = _argmax((plain(cumulative_payoffs), plain(perturbation)))
    if status:
        fail(status)
    return leader


def _perturbed_argmax_of_rows(cumulative_payoffs: Any, perturbation: Any) -> Any:
    payoffs = plain(cumulative_payoffs)
    misfit = "perturbation must have the shape of cumulative_payoffs, or of one of its rows"
    leaders = np.empty(len(payoffs), np.int64)
    status = _argmax_rows((payoffs, fitted(perturbation, payoffs.shape, misfit), leaders))
    if status:
        fail(status)
    return leaders


@overload(kernels.perturbed_argmax, strict=False)
def _choose_perturbed_argmax(cumulative_payoffs: Any, perturbation: Any) -> Any:
    count = dimensions(cumulative_payoffs, "cumulative_payoffs", (1, 2))
    dimensions(perturbation, "perturbation", (1, 2)[:count])
    return _perturbed_argmax if count == 1 else _perturbed_argmax_of_rows
