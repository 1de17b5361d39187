"""Refuses a column of row numbers, which would otherwise be taken for an expert."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.labels import Labels

# What pandas and Arrow call a column that has no header.
_HEADLESS = re.compile(r"Unnamed: \d+(\.\d+|_level_0)?|__index_level_\d+__")
# What Polars, Arrow, `reset_index`, R, DuckDB and Spark call row numbers. An expert may be called so too.
_SUSPECT = ("", "index", "level_0", "row_nr", "...1", "column0", "_c0")
_PREFIXES = ("Unnamed: ", "__index_level_", *_SUSPECT[1:])
# Fewer values than this may count upwards by chance.
_LEAST_COUNTED = 3


def _header(label: Any) -> Any:
    """A file with several header lines gives tuples."""
    return label[0] if isinstance(label, tuple) and label else label


def _numbers_the_rows(header: str, position: int, width: int, column: Callable[[int], NDArray[Any]]) -> bool:
    values = column(position)
    if _HEADLESS.fullmatch(header):
        # A comma at the end of each line leaves an empty column, which is only a sleeper.
        return not (values.dtype.kind == "f" and np.isnan(values).all())
    if header not in _SUSPECT or values.dtype.kind not in "iu":
        return False
    if len(values) >= _LEAST_COUNTED and (np.diff(values) == 1).all():
        return True
    # The numbers of rows that were filtered or shuffled are still distinct, and stand out among floats.
    leads_others = header == "" and position == 0 and width > 1
    return (
        leads_others
        and len(np.unique(values)) == len(values)
        and all(column(other).dtype.kind not in "iu" for other in range(1, width))
    )


def refuse_row_numbers(
    names: Sequence[Any], column: Callable[[int], NDArray[Any]], known: Labels | None, name: str
) -> None:
    """`column` gives the values at a position. An expert who is already `known` is left alone."""
    headers = map(_header, names) if names and isinstance(names[0], tuple) else names
    for position, header in enumerate(headers):
        if (
            isinstance(header, str)
            and (not header or header.startswith(_PREFIXES))
            and names[position] not in (known or ())
            and _numbers_the_rows(header, position, len(names), column)
        ):
            raise ValueError(
                f"column {names[position]!r} of {name} holds row numbers or an index, as to_csv leaves them, "
                "and is no expert; drop it, or read the file with index_col=0"
            )
