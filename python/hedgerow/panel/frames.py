"""A long frame of any library, read by the names of its columns."""

import datetime
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core
from hedgerow._data.arrays import Floats
from hedgerow._data.instants import instant
from hedgerow._data.libraries import is_a
from hedgerow._data.series import as_floats, series_values


class Coded(NamedTuple):
    """A column as its distinct values, and each row's place among them."""

    #: They may include None or NaN.
    values: list[Any]
    codes: NDArray[np.integer[Any]]


def _number_texts(offsets: NDArray[np.int64], data: Any) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each distinct text's first row, and each row's code. Arrow and Polars take several times as long."""
    codes = np.empty(len(offsets) - 1, np.int64)
    return _core.number_texts(np.require(offsets, None, "A"), np.frombuffer(data, np.uint8), codes), codes


def _coded_by_pandas(column: Any) -> Coded:
    codes, values = column.factorize()
    # The code of a null is -1.
    return Coded(values.tolist() + [None] * bool(codes.min() < 0), codes)


def _coded_by_arrow(column: Any) -> Coded:
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        # Its own dictionary may hold values that no row has.
        column = (
            pa.chunked_array([part.dictionary_decode() for part in column.chunks])
            if isinstance(column.type.value_type, pa.BaseExtensionType)
            else column.cast(column.type.value_type)
        )
    if isinstance(kind := column.type, pa.BaseExtensionType) and kind.extension_name.startswith("pandas."):
        # Periods and intervals, which only pandas can tell from numbers.
        return _coded_by_pandas(column.to_pandas())
    if isinstance(kind, pa.BaseExtensionType):
        coded = column.combine_chunks().storage.dictionary_encode(null_encoding="encode")
        return Coded(kind.wrap_array(coded.dictionary).to_pylist(), coded.indices.to_numpy())
    if column.null_count or column.type not in (pa.string(), pa.large_string(), pa.string_view()):
        coded = column.dictionary_encode(null_encoding="encode").combine_chunks()
        return Coded(coded.dictionary.to_pylist(), coded.indices.to_numpy())
    column = column.cast(pa.large_string())
    texts = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    _, offsets, data = texts.buffers()
    firsts, codes = _number_texts(np.frombuffer(offsets, np.int64, len(texts) + 1, 8 * texts.offset), data)
    return Coded(texts.take(firsts).to_numpy(zero_copy_only=False).tolist(), codes)


class LongFrame(ABC):
    #: The name by which narwhals knows the library.
    library: str
    rows: int
    names: list[Hashable]
    #: Those of the names that belong to a pandas index. They can be keys, but are no experts.
    index_names: list[Hashable]

    @abstractmethod
    def column(self, name: Hashable) -> Any:
        """In the library's own type."""

    @abstractmethod
    def coded(self, name: Hashable) -> Coded: ...

    @abstractmethod
    def cell(self, name: Hashable, row: int) -> Any: ...

    @abstractmethod
    def times(self, name: Hashable) -> tuple[NDArray[np.datetime64], bool] | None:
        """If the column's type is a date or a time: the values, and whether they are UTC for a zone."""

    @abstractmethod
    def holds_integers(self, name: Hashable) -> bool:
        """Whether the column has an integer type and no nulls."""

    @abstractmethod
    def series(self, values: Floats, name: str) -> Any:
        """A column that lines up with this frame."""

    def values(self, name: Hashable) -> NDArray[Any]:
        return np.asarray(series_values(self.column(name)))

    def floats(self, name: Hashable) -> Floats:
        return as_floats(self.column(name), f"column {name!r}")


class _Pandas(LongFrame):
    library = "pandas"

    def __init__(self, frame: Any) -> None:
        self._frame, self.rows = frame, len(frame)
        self.index_names = [name for name in frame.index.names if name is not None and name not in frame]
        self.names = [*self.index_names, *frame.columns]

    def column(self, name: Hashable) -> Any:
        if name in self.index_names:
            return self._frame.index.get_level_values(name).to_series()
        return self._frame[name]

    def coded(self, name: Hashable) -> Coded:
        column = self.column(name)
        if getattr(column.dtype, "storage", None) == "pyarrow":
            import pyarrow as pa

            return _coded_by_arrow(pa.chunked_array(pa.array(column)))
        return _coded_by_pandas(column)

    def cell(self, name: Hashable, row: int) -> Any:
        return self.column(name).iloc[row : row + 1].tolist()[0]

    def times(self, name: Hashable) -> tuple[NDArray[np.datetime64], bool] | None:
        import pandas as pd

        if (column := self.column(name)).dtype.kind != "M":
            return None
        index = pd.DatetimeIndex(column)
        return (index if index.tz is None else index.tz_convert(None)).to_numpy(), index.tz is not None

    def holds_integers(self, name: Hashable) -> bool:
        return (column := self.column(name)).dtype.kind in "iu" and not column.hasnans

    def values(self, name: Hashable) -> NDArray[Any]:
        return np.asarray(self.column(name))

    def series(self, values: Floats, name: str) -> Any:
        import pandas as pd

        return pd.Series(values, self._frame.index, name=name, copy=False)


class _Columnar(LongFrame):
    def __init__(self, frame: Any) -> None:
        import narwhals as nw

        self._frame = nw.from_native(frame, eager_only=True)
        self.rows, self.names, self.index_names = len(self._frame), [*self._frame.columns], []

    def _series(self, name: Hashable) -> Any:
        return self._frame.get_column(str(name))

    def column(self, name: Hashable) -> Any:
        return self._series(name).to_native()

    def cell(self, name: Hashable, row: int) -> Any:
        return self._series(name)[row : row + 1].to_list()[0]

    def times(self, name: Hashable) -> tuple[NDArray[np.datetime64], bool] | None:
        import narwhals as nw

        if not isinstance(kind := self._series(name).dtype, nw.Datetime | nw.Date):
            return None
        return self.column(name).to_numpy(), getattr(kind, "time_zone", None) is not None

    def holds_integers(self, name: Hashable) -> bool:
        return bool(self._series(name).dtype.is_integer() and not self._series(name).null_count())

    def series(self, values: Floats, name: str) -> Any:
        import narwhals as nw

        return nw.new_series(name, values, backend=self._frame.implementation).to_native()


class _Polars(_Columnar):
    library = "polars"

    def coded(self, name: Hashable) -> Coded:
        import polars as pl

        column = self.column(name)
        if column.dtype == pl.String and not column.null_count():
            ends = np.append(0, column.str.len_bytes().cast(pl.Int64).cum_sum().to_numpy())
            firsts, codes = _number_texts(ends, column.str.join("").cast(pl.Binary).item())
            return Coded(column.gather(firsts).to_list(), codes)
        values, stored = column.unique(maintain_order=True), column.to_physical()
        codes = stored.replace_strict(values.to_physical(), np.arange(len(values)), return_dtype=pl.Int64)
        return Coded(values.to_list(), codes.to_numpy())


class _Arrow(_Columnar):
    library = "pyarrow"

    def __init__(self, table: Any) -> None:
        super().__init__(table)
        stored = (table.schema.pandas_metadata or {}).get("index_columns", ())
        self.index_names = [name for name in stored if name in self.names]

    def coded(self, name: Hashable) -> Coded:
        return _coded_by_arrow(self.column(name))


def open_long_frame(data: Any) -> LongFrame:
    if is_a(data, "pyarrow", "RecordBatch", "RecordBatchReader"):
        import pyarrow as pa

        data = pa.table(data)
    if is_a(data, "pyarrow", "Table"):
        _refuse_repeats(data.column_names)
        return _Arrow(data)
    if is_a(data, "polars", "DataFrame"):
        return _Polars(data)
    if is_a(data, "pandas", "DataFrame"):
        _refuse_repeats(data.columns)
        return _Pandas(data)
    if hasattr(type(data), "collect") or hasattr(type(data), "compute"):
        raise TypeError("the frame is lazy; collect or compute it first")
    raise TypeError(f"a panel takes a pandas, Polars or Arrow frame, not {type(data).__name__}")


def _refuse_repeats(names: Any) -> None:
    for name, count in Counter(names).most_common(1):
        if count > 1:
            raise ValueError(f"the frame has the column {name!r} more than once")


def key_column(library: str, coded: Coded) -> Any:
    """Keys for `new_frame`. They may come from several frames, and so differ in type."""
    values = coded.values
    if len({*map(type, values)}) > 1:
        values = _of_one_type(values) or (values if library == "pandas" else [*map(str, values)])
    if all(type(value) is int and 0 <= value < 2**64 for value in values) and max(values) >= 2**63:
        return np.array(values, np.uint64)[coded.codes]
    if library == "pyarrow" and is_a(values[0], "pandas", "Period", "Interval"):
        import pandas as pd

        return pd.Series(values).array.take(coded.codes)
    return [values[code] for code in coded.codes.tolist()]


def _of_one_type(values: list[Any]) -> list[Any] | None:
    if all(isinstance(value, Real) for value in values):
        return [*map(int if all(value % 1 == 0 for value in values) else float, values)]
    times = [*filter(None, map(instant, values))]
    if len(times) == len(values) and len({time.zoned for time in times}) == 1:
        epoch = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC if times[0].zoned else None)
        return [epoch + datetime.timedelta(microseconds=time.nanoseconds // 1000) for time in times]
    return None


def new_frame(library: str, columns: dict[Any, Any]) -> Any:
    import narwhals as nw

    return nw.from_dict(columns, backend=nw.Implementation(library)).to_native()  # type: ignore[arg-type]
