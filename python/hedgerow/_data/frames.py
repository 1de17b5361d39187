"""Data frames: pandas directly, and Polars, Arrow and others through narwhals."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.arrays import check_real
from hedgerow._data.labels import Labels, Match, match
from hedgerow._data.libraries import is_a, one_of_each_type
from hedgerow._data.row_numbers import refuse_row_numbers
from hedgerow._data.series import as_floats, is_beyond_numpy, series_values
from hedgerow._data.time_index import DateColumn

# Slicing a frame in memory costs microseconds for each column, which this many rounds repay.
_ROWS_OF_A_SLICE = 256
# As Polars and Arrow spell them.
_FLOATS = frozenset({"Float64", "Float32", "double", "float"})


class Frame(ABC):
    """A table with a row for each round and a column for each expert."""

    shape: tuple[int, int]
    #: The pandas index or the `DateColumn` down the rounds, if there is one.
    index: Any = None
    #: For a lazy table, the lengths of the stretches of rounds that are computed together.
    chunks: Sequence[int] = ()
    #: The fewest rounds to read at once, however wide they are.
    least_rows = 1

    def _admit(
        self, names: list[Any] | None, doubtful: Iterable[int], name: str, known: Labels | None
    ) -> None:
        """Ends a constructor. The columns at the `doubtful` positions have no numeric type."""
        self._names, self._name, self.match = names or [], name, Match(known)
        if names is not None:
            refuse_row_numbers(names, self._column, known, name)
            for position in doubtful:
                check_real(self._column(position), self._describe(position))
            self.match = match(names, known, name)

    def _describe(self, position: int) -> str:
        return f"column {self._names[position]!r} of {self._name}"

    def _stack(self, columns: Iterable[Any]) -> NDArray[Any]:
        """Reads column by column, which any mix of types allows."""
        return np.array([as_floats(column, self._describe(at)) for at, column in enumerate(columns)]).T

    def _names_in_order(self) -> list[Any]:
        return self._names if self.match.order is None else [self._names[at] for at in self.match.order]

    @abstractmethod
    def _column(self, position: int) -> NDArray[Any]: ...

    @abstractmethod
    def _values(self, span: slice) -> Any:
        """These rounds, with the columns in the table's own order."""

    def __getitem__(self, span: slice) -> NDArray[Any]:
        return self.match.arrange(np.asanyarray(self._values(span)))

    def orient(self, mask: Any) -> Any:
        """A mask that is laid out as this table was given, with its rounds down its rows."""
        return mask

    @abstractmethod
    def like(self, values: NDArray[Any], name: str = "") -> Any:
        """A vector as a series or a matrix as a frame, of this frame's kind and with its index."""


class PandasFrame(Frame):
    least_rows = _ROWS_OF_A_SLICE

    def __init__(self, frame: Any, name: str, known: Labels | None) -> None:
        self._frame, self.shape, self.index = frame, frame.shape, frame.index
        dtypes = frame.dtypes.tolist()
        kinds = {*dtypes}
        is_plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds)
        # Bools and numbers together would come out as objects.
        self._common_type = np.result_type(*kinds) if kinds and is_plain else None
        doubtful = () if is_plain else (at for at, kind in enumerate(dtypes) if kind.kind not in "biuf")
        self._admit(frame.columns.tolist(), doubtful, name, known)

    def _column(self, position: int) -> NDArray[Any]:
        return np.asarray(self._frame.iloc[:, position])

    def _values(self, span: slice) -> Any:
        part = self._frame.iloc[span]
        if self._common_type is not None:
            return part.to_numpy(self._common_type)
        return self._stack(column for _, column in part.items())

    def like(self, values: NDArray[Any], name: str = "") -> Any:
        import narwhals as nw

        library = nw.get_native_namespace(self._frame)
        if values.ndim == 1:
            return library.Series(values, self.index, name=name, copy=False)
        columns = self._frame.columns[self.match.order or slice(None)]
        return library.DataFrame(values, self.index, columns, copy=False)


class ColumnarFrame(Frame):
    """A frame whose column names are text, such as Polars' or Arrow's."""

    least_rows = _ROWS_OF_A_SLICE

    def __init__(self, frame: Any, name: str, known: Labels | None) -> None:
        import narwhals as nw

        if is_arrow := is_a(frame, "pyarrow", "Table"):
            frame, self.index = _without_index(frame)
        # Narwhals takes long over a wide frame's types, so it is asked only about those that are not floats.
        types = [*map(str, frame.schema.types if is_arrow else frame.dtypes)]
        others = [at for at, kind in enumerate(types) if kind not in _FLOATS]
        self._frame = nw.from_native(_without_date64(frame, types) if is_arrow else frame, eager_only=True)
        names, schema = self._frame.columns, self._frame[:, others].schema if others else {}
        if self.index is None and (dates := _date_column(schema)) is not None:
            self.index = DateColumn.of(self._frame.get_column(dates))
            self._frame = self._frame.drop(dates)
            names.remove(dates)
            del schema[dates]
        self.shape, self._is_arrow_floats = self._frame.shape, is_arrow and not schema
        self._is_plain = all(
            kind.is_numeric() and not is_beyond_numpy(kind) for kind in one_of_each_type([*schema.values()])
        )
        doubtful = (at for at, name in enumerate(names) if name in schema and not schema[name].is_numeric())
        self._admit(names, () if self._is_plain else doubtful, name, known)

    def _column(self, position: int) -> NDArray[Any]:
        return np.asarray(series_values(self._frame.get_column(self._names[position]).to_native()))

    def _values(self, span: slice) -> Any:
        import narwhals as nw

        part = self._frame if span == slice(0, self.shape[0]) else self._frame[span]
        if self._is_arrow_floats:
            batches = part.to_native().to_batches()
            tensors = [batch.to_tensor(null_to_nan=True, row_major=False).to_numpy() for batch in batches]
            return tensors[0] if len(tensors) == 1 else np.concatenate(tensors)
        if self._is_plain and (values := part.to_numpy()).dtype.kind != "O":
            return values
        return self._stack(
            (column if column.dtype == nw.Object else column.cast(nw.Float64)).to_native()
            for column in part.iter_columns()
        )

    def like(self, values: NDArray[Any], name: str = "") -> Any:
        import narwhals as nw

        backend = self._frame.implementation
        if values.ndim == 1:
            return nw.new_series(name, values, backend=backend).to_native()
        return nw.from_dict(
            dict(zip(self._names_in_order(), values.T, strict=True)), backend=backend
        ).to_native()


def _date_column(schema: Any) -> str | None:
    """The name of the column of dates or times, if there is just one."""
    import narwhals as nw

    if {nw.Date, nw.Datetime}.isdisjoint(map(type, schema.values())):
        return None
    names = [name for name, kind in schema.items() if isinstance(kind, nw.Date | nw.Datetime)]
    return names[0] if len(names) == 1 else None


def _without_date64(table: Any, types: list[str]) -> Any:
    """Narwhals does not know that type, which is laid out as times in milliseconds are."""
    import pyarrow as pa

    for at, kind in enumerate(types):
        if kind == "date64[ms]":
            table = table.set_column(at, table.field(at).name, table[at].cast(pa.timestamp("ms")))
    return table


def _without_index(table: Any) -> tuple[Any, Any]:
    """Splits off the index that pandas stores among an Arrow table's columns."""
    stored = (table.schema.pandas_metadata or {}).get("index_columns", ())
    names = [name for name in stored if isinstance(name, str) and name in table.column_names]
    if not names:
        return table, None
    return table.drop_columns(names), table.select(names).to_pandas().index
