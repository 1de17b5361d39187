"""Recognises other libraries' objects without importing them."""

import sys
from collections.abc import Sequence
from typing import Any


def is_a(data: Any, library: str, *kinds: str) -> bool:
    """Nothing can be an object of a library that was never imported."""
    module = sys.modules.get(library)
    return any(isinstance(data, getattr(module, kind, ())) for kind in kinds)


def one_of_each_type(items: Sequence[Any]) -> list[Any]:
    """Spares asking the same question of each of many items."""
    return list(dict(zip(map(type, items), items, strict=True)).values())


def is_sparse(data: Any) -> bool:
    return is_a(data, "scipy.sparse", "sparray", "spmatrix")


def is_pandas_like(data: Any) -> bool:
    return hasattr(type(data), "iloc")


def is_named_tuple(data: Any) -> bool:
    return isinstance(data, tuple) and hasattr(data, "_fields")


def is_frame(data: Any) -> bool:
    """Whether `data` has rounds down its rows and named columns."""
    if is_a(data, "xarray", "DataArray"):
        return bool(data.ndim == 2)
    if is_a(data, "xarray", "Dataset"):
        return bool(data.sizes)
    return hasattr(type(data), "columns") or is_a(data, "pyarrow", "RecordBatchReader")


def is_series(data: Any) -> bool:
    """Whether `data` is a pandas or Polars series, or the like. An index is only an array."""
    return hasattr(type(data), "to_list") and hasattr(data, "name") and not is_a(data, "pandas", "Index")
