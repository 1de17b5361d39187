"""The levels, and the axis of the forecasts that runs over them."""

from typing import Any

import numpy as np

from hedgerow import _checks, _data
from hedgerow._data.member_axis import MemberAxis
from hedgerow._data.stacks import is_stacked
from hedgerow._data.xarrays import as_data_array, is_xarray, time_first

# What xarray's `quantile` calls the dimension that it makes.
_DIMENSION = "quantile"


def checked_levels(quantile: Any) -> list[float]:
    if np.ndim(quantile) != 1:
        raise TypeError(f"quantile must be a list of levels, not {quantile!r:.60}")
    levels = [_checks.fraction("quantile", level, zero=False, one=False) for level in quantile]
    if not levels or (np.diff(levels) <= 0).any():
        raise ValueError(f"quantile must list at least one level, in rising order, not {levels}")
    return levels


def _levels_before_experts(array: Any) -> Any:
    if _DIMENSION not in array.dims:
        return array
    time = time_first(array.transpose(..., _DIMENSION)).dims[:1] if array.ndim == 3 else ()
    return array.transpose(*time, _DIMENSION, ...)


def along_levels(forecasts: Any, levels: tuple[float, ...], many: bool) -> Any:
    """The forecasts of one round or of `many`, with their axes in order. Labelled levels must be these."""
    if type(forecasts) is not np.ndarray and is_xarray(forecasts):
        forecasts = _levels_before_experts(as_data_array(forecasts))
        forecasts = time_first(forecasts) if many else forecasts
    if not (is_stacked(forecasts) if many else _data.is_block(forecasts)):
        rounds = "rounds, " if many else ""
        raise ValueError(f"forecasts must be ({rounds}quantiles, experts), with {len(levels)} quantiles")
    if isinstance(forecasts, np.ndarray):
        return forecasts
    names = (MemberAxis.of_rounds(forecasts, "forecasts") if many else MemberAxis.of_round(forecasts)).names
    are_levels = names is not None and names.dtype.kind == "f"
    if are_levels and not (len(names) == len(levels) and np.allclose(names, levels, atol=0)):
        raise ValueError(f"forecasts has the quantiles {names.tolist()}, but the combiner has {list(levels)}")
    return forecasts
