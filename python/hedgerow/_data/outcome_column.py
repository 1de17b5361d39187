"""Refuses forecasts that still hold the column of outcomes, which would win every round."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.arrays import PLAIN, Floats, as_number, small_block_rows
from hedgerow._data.labels import Labels
from hedgerow._data.libraries import is_frame
from hedgerow._data.matrix import Matrix
from hedgerow._data.open_frame import open_frame
from hedgerow._data.rows import as_row

# An honest forecaster of yes or no may be right about each answer fewer times than this.
_LEAST_OF_EACH = 10
_AS_AN_ARRAY = "pass the forecasts as an array"


def _equal(forecasts: NDArray[Any], outcomes: NDArray[Any]) -> NDArray[np.bool_]:
    """Either of the two may have been rounded to float32."""
    with np.errstate(over="ignore", under="ignore"):
        rounded = (forecasts == outcomes.astype(np.float32)) | (forecasts.astype(np.float32) == outcomes)
    return np.asarray(rounded | (forecasts == outcomes))


def _name(outcomes: Any) -> Any:
    """None for unnamed outcomes, which a frame calls by a number."""
    if is_frame(outcomes):
        name = (open_frame(outcomes, "outcomes", None).match.labels or [None])[0]
    else:
        name = getattr(outcomes, "name", None)
    return None if isinstance(name, int | np.integer) else name


def _position(name: Any, labels: Labels) -> int | None:
    return None if name is None else dict(zip(labels, range(len(labels)), strict=True)).get(name)


def _refusal(label: Any, advice: str = _AS_AN_ARRAY) -> ValueError:
    return ValueError(
        f"column {label!r} of forecasts is the outcome itself; drop it, "
        f"or if it really is a forecast, {advice}"
    )


def _are_hard_to_guess(outcomes: Floats) -> bool:
    """Whether they take three values or more, or else two values that are both common."""
    if not len(outcomes):
        return False
    lowest, highest = np.sum(outcomes == outcomes.min()), np.sum(outcomes == outcomes.max())
    others = len(outcomes) - lowest - highest
    return bool(others > 0 or (others == 0 and min(lowest, highest) >= _LEAST_OF_EACH))


def refuse_outcome_column(
    forecasts: Matrix, outcomes: Floats, given: Any, are_new: bool, advice: str = _AS_AN_ARRAY
) -> None:
    """Looks for a column that equals the outcomes, which were read from `given`.

    A name alone proves nothing, as `frame["price"].shift(-1)` shows. It makes any evidence enough.
    Without it, only experts who `are_new` are suspected: one who is known may have a perfect week.
    """
    if forecasts.labels is None or not any(match.by_name for match in forecasts.matches):
        return
    known, namesake = ~np.isnan(outcomes), _position(_name(given), forecasts.labels)
    telling = are_new and _are_hard_to_guess(outcomes[known])
    suspects = (
        np.arange(forecasts.width) if telling else np.array([] if namesake is None else [namesake], int)
    )
    seen_equal = np.zeros(forecasts.width, bool)
    for start, stop in forecasts.spans(small_block_rows(forecasts.width)):
        if not len(suspects):
            return
        block = forecasts.rows(start, stop)[..., suspects].reshape(-1, len(suspects))
        observed = outcomes[start:stop].reshape(-1, 1)
        equal = _equal(block, observed)
        # The outcomes may be that column with its gaps filled.
        excused = np.isnan(observed) | (np.isnan(block) & (suspects == namesake))
        seen_equal[suspects] |= equal.any(axis=0)
        suspects = suspects[(equal | excused).all(axis=0)]
    for expert in suspects[seen_equal[suspects]]:
        raise _refusal(forecasts.labels[expert], advice)


def as_outcome(given: Any, forecasts: Any, known: Labels | None) -> float:
    """One round's outcome. Only if it comes with its name can it be recognised among the forecasts."""
    outcome = as_number(given, "outcome")
    if not isinstance(forecasts, PLAIN) and (name := _name(given)) is not None:
        row, labels = as_row(forecasts, "forecasts", known)
        expert = _position(name, labels or ())
        if expert is not None and _equal(row[[expert]], np.array([outcome])).all():
            raise _refusal(name)
    return outcome
