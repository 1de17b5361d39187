"""Points in time, in a form that does not depend on their zone, unit or type."""

import datetime
from typing import Any, NamedTuple

import numpy as np

from hedgerow._data.libraries import is_a


class Instant(NamedTuple):
    #: A time without a zone could be anywhere, so it equals no time that has one.
    zoned: bool
    nanoseconds: int


def instant(value: Any) -> Instant | None:
    """When a date, time or period begins; None for anything else."""
    if is_a(value, "pandas", "Period"):
        value = value.start_time
    if not isinstance(value, datetime.date | np.datetime64) or value != value:
        return None
    zoned = getattr(value, "tzinfo", None) is not None
    if hasattr(value, "to_datetime64"):
        value = value.to_datetime64()
    elif zoned and isinstance(value, datetime.datetime):
        value = value.astimezone(datetime.UTC).replace(tzinfo=None)
    # In two parts, because 64 bits of nanoseconds end in the year 2262.
    exact = np.datetime64(value)
    microseconds = exact.astype("M8[us]")
    rest = (exact - microseconds).astype("m8[ns]")
    return Instant(zoned, 1000 * int(microseconds.astype(np.int64)) + int(rest.astype(np.int64)))
