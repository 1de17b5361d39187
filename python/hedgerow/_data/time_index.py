"""The index down an input's rounds: whether it runs forwards, and lines up with another."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.instants import instant
from hedgerow._data.libraries import is_a, is_pandas_like

# What `read_csv` leaves unless it is told to parse dates. Any other order of the fields is ambiguous.
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d([-/]\d\d|$)")


class _Times(NamedTuple):
    #: NumPy compares these across units. Those with a zone are in UTC.
    values: NDArray[Any]
    zoned: bool


@dataclass(frozen=True)
class DateColumn:
    """The index of a Polars or Arrow frame. Unlike any other, it needs no pandas."""

    column: Any
    times: _Times
    nlevels = 1

    @classmethod
    def of(cls, series: Any) -> "DateColumn":
        """From a narwhals series of dates or times."""
        zoned = getattr(series.dtype, "time_zone", None) is not None
        return cls(series.to_native(), _Times(series.to_numpy(), zoned))

    def __getitem__(self, row: int) -> Any:
        return self.column[row]

    def local_times(self) -> NDArray[Any]:
        import narwhals as nw

        if not self.times.zoned:
            return self.times.values
        return np.asarray(nw.from_native(self.column, series_only=True).dt.replace_time_zone(None).to_numpy())


def _is_iso_text(value: Any) -> bool:
    return isinstance(value, str) and _ISO_DATE.match(value) is not None


def _levels(index: Any) -> list[Any]:
    if isinstance(index, DateColumn):
        return [index]
    return [index.get_level_values(level) for level in range(index.nlevels)]


def _times(level: Any) -> _Times | None:
    """None unless the level holds dates, times or periods."""
    if isinstance(level, DateColumn):
        return level.times
    import pandas as pd

    if level.empty or level.dtype.kind in "biufm":
        return None
    if isinstance(level, pd.CategoricalIndex):
        return _times(pd.Index(np.asarray(level)))
    first = level[level.notna().argmax()]
    if isinstance(first, pd.Period):
        return _times(pd.PeriodIndex(level).to_timestamp())
    if not (_is_iso_text(first) or instant(first)):
        return None
    zoned = getattr(pd.to_datetime(first, errors="coerce"), "tzinfo", None) is not None
    if not isinstance(level, pd.DatetimeIndex):
        level = pd.to_datetime(level, errors="coerce", utc=True, format="ISO8601")
    return _Times(level.to_numpy() if level.tz is None else level.tz_convert(None).to_numpy(), zoned)


def holds_times(index: Any) -> bool:
    return index is not None and any(map(_times, _levels(index)))


def _clock(index: Any) -> tuple[Any, NDArray[Any]] | None:
    """The level that tells the time, and its values."""
    if index is None:
        return None
    if not isinstance(index, DateColumn) and index.dtype.kind == "m":
        return index, np.asarray(index)
    return next(((level, times.values) for level in _levels(index) if (times := _times(level))), None)


def dates_for_axis(index: Any, rounds: int) -> NDArray[Any] | None:
    """The local times of the first rounds, if they all have one."""
    if (clock := _clock(index)) is not None and clock[1].dtype.kind == "M":
        level, times = clock
        if isinstance(level, DateColumn):
            times = level.local_times()
        elif (zone := getattr(level[0], "tzinfo", None)) is not None:
            import pandas as pd

            times = np.asarray(pd.DatetimeIndex(times, tz="UTC").tz_convert(zone).tz_localize(None))
        times = times[:rounds]
        if len(times) == rounds and not np.isnat(times).any() and times[0] < times[-1]:
            return times
    return None


def for_axis(index: Any, rounds: int) -> NDArray[Any]:
    """Where to plot the first rounds: at their dates, or else at their numbers."""
    return np.arange(1, rounds + 1) if (dates := dates_for_axis(index, rounds)) is None else dates


def _backwards(name: str, earlier: Any, later: Any) -> ValueError:
    return ValueError(
        f"time runs backwards in {name}: {later} is followed by {earlier}; "
        "sort it by time, and if it stacks several series, give each a learner of its own"
    )


def check_order(index: Any, name: str) -> None:
    """Times may repeat or be missing, but not go back."""
    if (clock := _clock(index)) is None:
        return
    level, times = clock
    timed = ~np.isnat(times)
    times = times if timed.all() else times[timed]
    for place in np.flatnonzero(times[1:] < times[:-1]):
        first, second = np.flatnonzero(timed)[place : place + 2].tolist()
        raise _backwards(name, level[second], level[first])


def _row_name(row: Any) -> Any:
    """A pandas row's entry in its frame's index. The row may still be a frame."""
    return row.name if row.ndim == 1 else row.index[0]


def row_time(row: Any) -> Any:
    """The time of a row that was cut from a frame or from a DataArray; None if it has none."""
    if is_pandas_like(row):
        marks = name if isinstance(name := _row_name(row), tuple) else (name,)
    elif is_a(row, "xarray", "DataArray", "Dataset"):
        marks = tuple(mark.values[()] for mark in row.coords.variables.values() if not mark.ndim)
    else:
        return None
    return next((mark for mark in marks if _is_iso_text(mark) or instant(mark)), None)


def index_of_rows(rows: Any) -> Any:
    """The index that a list of rows was cut from; None unless each row has a time."""
    times = list(map(row_time, rows))
    if any(time is None for time in times):
        return None
    import pandas as pd

    return pd.Index(
        [_row_name(row) if is_pandas_like(row) else time for row, time in zip(rows, times, strict=True)]
    )


def _parsed(text: str) -> Any:
    import pandas as pd

    return pd.to_datetime(text, errors="coerce")


class Timeline:
    """Checks that the items of a stream follow one another in time."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._latest: tuple[int, Any] | None = None

    def add_row(self, row: Any) -> None:
        if (time := row_time(row)) is not None:
            self._advance(time)

    def add_block(self, index: Any) -> None:
        """The block's own order has been checked."""
        if (clock := _clock(index)) is not None and len(timed := np.flatnonzero(~np.isnat(clock[1]))):
            level = clock[1] if isinstance(index, DateColumn) else clock[0]
            self._advance(level[timed[0]])
            self._advance(level[timed[-1]])

    def _advance(self, time: Any) -> None:
        now = instant(_parsed(time) if isinstance(time, str) else time)
        if now is None:
            return
        if self._latest is not None and now.nanoseconds < self._latest[0]:
            raise _backwards(self._name, time, self._latest[1])
        self._latest = now.nanoseconds, time


def _line_up(ours: Any, theirs: Any) -> bool:
    """Whether two levels are equal, or hold equal instants."""
    are_pandas = not isinstance(ours, DateColumn) and not isinstance(theirs, DateColumn)
    if are_pandas and ours.dtype == theirs.dtype and ours.dtype.kind != "O":
        return bool(ours.equals(theirs))
    first, second = _times(ours), _times(theirs)
    if first is None or second is None:
        return first is second and bool(ours.equals(theirs))
    same_times = first.zoned == second.zoned and np.array_equal(first.values, second.values, equal_nan=True)
    if not (same_times and are_pandas):
        return same_times
    # Text such as the season "2019-20" only looks like a date, so it is compared as it stands.
    untimed = np.isnat(first.values)
    return bool(ours[untimed].dropna().tolist() == theirs[untimed].dropna().tolist())


def check_aligned(ours: Any, our_name: str, theirs: Any, their_name: str) -> None:
    if ours is theirs or (not isinstance(ours, DateColumn) and ours.is_(theirs)):
        return
    if ours.nlevels != theirs.nlevels or not all(map(_line_up, _levels(ours), _levels(theirs))):
        raise ValueError(
            f"the index of {their_name} does not line up with the index of {our_name}: they run from "
            f"{theirs[0]} to {theirs[-1]} and from {ours[0]} to {ours[-1]}; "
            f"align them, or pass {their_name} as an array"
        )
