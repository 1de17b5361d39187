"""The best fixed mix of forecasts, in hindsight."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from hedgerow._data import Floats, Labels
from hedgerow._data.forecasts import Forecasts
from hedgerow._forecast_loss import ForecastLoss

T = TypeVar("T")


class BestConvex(NamedTuple):
    mean_loss: float
    weights: Floats
    #: A frame's column names, in the order of `weights`.
    labels: Labels | None = None


def best_convex(
    forecasts: Any, outcomes: Any, loss: str = "square", quantile: float | None = None
) -> BestConvex:
    """The fixed weights, not negative and summing to 1, whose mix has the least mean loss.

    It is exact: non-negative least squares for the square loss, and a linear program for the others.
    Rounds without an outcome or without any forecast are skipped. The others need every forecast.

    >>> best_convex([[0, 4], [2, 6]], [1, 3]).weights.round(6)
    array([0.75, 0.25])
    """
    data, scoring = Forecasts(forecasts, outcomes), ForecastLoss.checked(loss, quantile)
    for start, block, known in data.scored(scoring):
        missing = np.isnan(block)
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
            complete = ~np.isnan(errors).any(axis=1)
            yield errors[complete], outcomes[complete]

    rounds, width = sum(len(errors) for errors, _ in blocks()), data.matrix.width
    if not rounds:
        return BestConvex(np.nan, np.full(width, np.nan), data.matrix.labels), 0
    weights = _least_squares(blocks(), width) if loss.name == "square" else _linear_program(blocks(), loss)
    weights = np.maximum(weights, 0) / np.maximum(weights, 0).sum()
    total = sum(float(loss.of_error(errors @ weights, outcomes).sum()) for errors, outcomes in blocks())
    return BestConvex(total / rounds, weights, data.matrix.labels), rounds


def _least_squares(blocks: Iterator[tuple[Floats, Floats]], width: int) -> Floats:
    """Minimises |E w|^2 + (1 - sum w)^2 over w >= 0, whose solution is a multiple of the best mix."""
    from scipy.optimize import nnls

    # The triangular factor of E has the same norms, and at most N rows.
    stack = [np.empty((0, width))]
    for errors, _ in blocks:
        stack.append(errors)
        if sum(map(len, stack)) >= 4 * width:
            stack = [np.asarray(_interruptibly(partial(np.linalg.qr, np.vstack(stack), mode="r")))]
    factor = np.vstack(stack)
    sizes = np.abs(factor).max(axis=0)
    if not sizes.all():
        return np.asarray(sizes == 0, np.float64)
    # Columns are brought to one size, so that neither the units nor one wild expert matter.
    system = np.vstack([factor / sizes, sizes.min() / sizes])
    target = np.append(np.zeros(len(factor)), 1.0)
    weights: Floats = _interruptibly(lambda: nnls(system, target, maxiter=30 * width))[0] * (
        sizes.min() / sizes
    )
    return weights


def _linear_program(blocks: Iterator[tuple[Floats, Floats]], loss: ForecastLoss) -> Floats:
    """Solves the dual, which picks a slope for each round and has one constraint for each expert."""
    from scipy.optimize import linprog

    errors, outcomes = map(np.concatenate, zip(*blocks, strict=True))
    if loss.name == "percentage":
        errors, outcomes = errors / np.abs(outcomes)[:, None], np.ones(len(outcomes))
    sizes = np.abs(errors).mean(axis=0)
    if not sizes.all():
        return np.asarray(sizes == 0, np.float64)
    # Maximise z, where z <= slopes @ errors[:, i] for each expert i. Its multipliers are the weights.
    constraints = np.column_stack([-errors.T / sizes[:, None], sizes.min() / sizes])
    bounds = np.vstack([np.tile(loss.slopes(1.0), (len(errors), 1)), [-np.inf, np.inf]])
    objective = np.append(np.zeros(len(errors)), -1.0)
    solution = _interruptibly(
        lambda: linprog(objective, constraints, np.zeros(len(sizes)), bounds=bounds, method="highs-ipm")
    )
    if not solution.success:
        raise ValueError(f"the best mix could not be found: {solution.message}")
    weights: Floats = -solution.ineqlin.marginals * (sizes.min() / sizes)
    return weights


def _interruptibly(solve: Callable[[], T]) -> T:
    """SciPy's solvers do not look for Ctrl-C, so wait for them from outside."""
    from concurrent.futures import Future
    from threading import Thread

    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(solve())
        except Exception as error:
            future.set_exception(error)

    Thread(target=work, daemon=True).start()
    return future.result()
