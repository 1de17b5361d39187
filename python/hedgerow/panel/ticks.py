"""A column of times as integers that compare as the times do, whatever their zone, unit or type."""

import datetime
from collections.abc import Hashable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.instants import instant
from hedgerow.panel.frames import LongFrame

#: A missing time. It is also what NumPy keeps for NaT.
NEVER = np.iinfo(np.int64).min
# The kinds of time, which do not compare with one another. Dates and times tick in microseconds.
COUNTED, NAIVE, ZONED = "whole numbers", "times without a zone", "times with a zone"


class Ticks(NamedTuple):
    values: NDArray[np.int64]
    #: None if every time is missing.
    clock: str | None


def is_null(value: Any) -> bool:
    return value is None or bool(value != value)


def _tick(value: Any, name: Hashable) -> tuple[int, str | None]:
    if is_null(value):
        return NEVER, None
    if isinstance(value, str):
        with suppress(ValueError):
            value = datetime.datetime.fromisoformat(value)
    if (found := instant(value)) is not None:
        return found.nanoseconds // 1000, ZONED if found.zoned else NAIVE
    if isinstance(value, int | float) and value % 1 == 0 and NEVER < value < -NEVER:
        return int(value), COUNTED
    raise TypeError(
        f"column {name!r} must hold dates, times or whole numbers, not {value!r:.60}; convert it first"
    )


def read_ticks(frame: LongFrame, name: Hashable) -> Ticks:
    if (times := frame.times(name)) is not None:
        values = times[0].astype("M8[us]", copy=False).view(np.int64)
        return Ticks(np.require(values, np.int64, ["C", "A"]), ZONED if times[1] else NAIVE)
    if frame.holds_integers(name):
        return Ticks(np.require(frame.values(name), np.int64, ["C", "A"]), COUNTED)
    coded = frame.coded(name)
    ticks, clocks = zip(*(_tick(value, name) for value in coded.values), strict=True)
    if len(kinds := sorted({*clocks} - {None})) > 1:
        raise TypeError(f"column {name!r} mixes {' and '.join(kinds)}")
    return Ticks(np.array(ticks, np.int64)[coded.codes], next(iter(kinds), None))


def zone_of(frame: LongFrame, name: Hashable) -> datetime.tzinfo | None:
    """That of the first row, if Python can tell it."""
    with suppress(ValueError, KeyError):
        first = frame.cell(name, 0)
        return (datetime.datetime.fromisoformat(first) if isinstance(first, str) else first).tzinfo
    return None


def in_zone(times: NDArray[Any], zone: datetime.tzinfo) -> NDArray[Any]:
    """What the clocks there showed at some times in UTC."""
    local = (time.replace(tzinfo=datetime.UTC).astimezone(zone) for time in times.tolist())
    return np.array([time.replace(tzinfo=None) for time in local], times.dtype)


def as_times(ticks: NDArray[np.int64], clock: str | None) -> NDArray[Any]:
    """Times with a zone come back in UTC."""
    return ticks if clock == COUNTED else ticks.view("M8[us]")
