"""Chooses the reader for a frame."""

from typing import Any

from hedgerow._data.frames import ColumnarFrame, Frame, PandasFrame
from hedgerow._data.labels import Labels
from hedgerow._data.libraries import is_a, is_pandas_like
from hedgerow._data.xarrays import DataArrayFrame, DatasetFrame


def open_frame(data: Any, name: str, known: Labels | None) -> Frame:
    if is_a(data, "xarray", "DataArray"):
        return DataArrayFrame(data, name, known)
    if is_a(data, "xarray", "Dataset"):
        return DatasetFrame(data, name, known)
    if is_a(data, "pyarrow", "RecordBatch", "RecordBatchReader"):
        import pyarrow as pa

        data = pa.table(data)
    # Narwhals would go through all the columns to say the same.
    if is_a(data, "pandas", "DataFrame"):
        return PandasFrame(data, name, known)
    if is_a(data, "pyarrow", "Table"):
        return ColumnarFrame(data, name, known)

    import narwhals as nw

    if not isinstance(nw.from_native(data), nw.DataFrame):
        raise TypeError(f"{name} is a lazy frame; collect or compute it first")
    return (PandasFrame if is_pandas_like(data) else ColumnarFrame)(data, name, known)
