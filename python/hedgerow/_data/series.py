"""One series or column of any library, as an array."""

from typing import Any

import numpy as np

from hedgerow._data.arrays import PLAIN, Floats, as_plain, real_array
from hedgerow._data.libraries import is_a, is_pandas_like, is_series
from hedgerow._data.tensors import is_tensor


def is_beyond_numpy(dtype: Any) -> bool:
    """Whether a narwhals type holds numbers for which NumPy has no type."""
    import narwhals as nw

    return isinstance(dtype, nw.Decimal | nw.Int128 | nw.UInt128)


def series_values(series: Any) -> Any:
    """The values in order, with NaN or None for nulls. Anything but a series is returned as it is."""
    if is_a(series, "pyarrow", "ChunkedArray"):
        # Arrow's own conversion gives the nulls of an encoded column the value of some other row.
        is_encoded = is_a(series.type, "pyarrow", "DictionaryType")
        return np.asarray(series.cast(series.type.value_type) if is_encoded else series)
    if not is_series(series):
        return series
    if is_pandas_like(series):
        is_extended = not isinstance(series.dtype, np.dtype) and series.dtype.kind in "biuf"
        return series.to_numpy(np.float64, na_value=np.nan) if is_extended else series.to_numpy()

    import narwhals as nw

    column = nw.from_native(series, series_only=True)
    return (column.cast(nw.Float64) if is_beyond_numpy(column.dtype) else column).to_numpy()


def series_index(series: Any) -> Any:
    """The pandas index of a series or of a DataArray with one dimension; None if it has none."""
    if is_a(series, "xarray", "DataArray"):
        return series.indexes.get(series.dims[0]) if series.ndim == 1 else None
    return series.index if is_pandas_like(series) else None


def as_floats(data: Any, name: str) -> Floats:
    """A contiguous float64 vector in the order given, which may be `data` itself."""
    array = real_array(data if isinstance(data, PLAIN) or is_tensor(data) else series_values(data), name)
    if array.ndim != 1:
        raise ValueError(f"{name} must be a vector, not an array of shape {array.shape}")
    return as_plain(array)
