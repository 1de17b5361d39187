"""Data frames and labels, through narwhals, which is imported only when a frame turns up."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Labels: TypeAlias = tuple[str | int, ...]


def is_frame(data: Any) -> bool:
    return not isinstance(data, np.ndarray) and hasattr(type(data), "columns")


def is_series(data: Any) -> bool:
    return not isinstance(data, np.ndarray) and hasattr(data, "to_list") and hasattr(data, "name")


def _index(data: Any) -> Any:
    import narwhals as nw

    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    return nw.maybe_get_index(wrapped) if isinstance(wrapped, nw.DataFrame | nw.Series) else None


def _check_type(series: Any, what: str) -> None:
    import narwhals as nw

    # The values in Object columns are checked as they are read. A column of nulls may pass for text.
    dtype = series.dtype
    if not (dtype.is_numeric() or dtype in (nw.Boolean, nw.Object) or series.is_null().all()):
        raise TypeError(f"{what} has type {dtype}, not numbers; drop it, or make it the index")


def series_values(series: Any, name: str) -> NDArray[Any]:
    import narwhals as nw

    wrapped = nw.from_native(series, series_only=True)
    _check_type(wrapped, name)
    return np.asarray((wrapped if wrapped.dtype == nw.Object else wrapped.cast(nw.Float64)).to_numpy())


def series_labels(data: Any, known: Labels | None) -> list[Any] | None:
    """A series' index. One that only counts from 0 gives positions, unless those are the `known` labels."""
    index = _index(data) if is_series(data) else None
    if index is None or (list(index) == list(range(len(index))) and set(index) != set(known or ())):
        return None
    return list(index)


def match(names: Sequence[Any], known: Labels | None, name: str) -> tuple[Labels, list[int] | None]:
    """The labels to go by, and where each is among `names`; None if they are in that order."""
    labels = tuple(int(label) if isinstance(label, int | np.integer) else str(label) for label in names)
    positions = {label: position for position, label in enumerate(labels)}
    if len(positions) < len(labels):
        raise ValueError(f"{name} has the label {Counter(labels).most_common(1)[0][0]!r} more than once")
    if known is None or known == labels:
        return labels, None
    expected = set(known)
    missing = [label for label in known if label not in positions]
    unknown = [label for label in labels if label not in expected]
    if missing or unknown:
        raise ValueError(
            f"{name} does not name the same experts as before: missing {missing[:5]}, new {unknown[:5]}"
        )
    return known, [positions[label] for label in known]


class Frame:
    """A pandas, Polars or other eager frame whose columns are experts."""

    def __init__(self, data: Any, name: str, known: Labels | None) -> None:
        import narwhals as nw

        frame = nw.from_native(data)
        if not isinstance(frame, nw.DataFrame):
            raise TypeError(f"{name} is a lazy frame; collect or compute it first")
        self._frame = frame
        self._name = name
        schema = self._frame.schema
        self.labels, self._order = match(schema.names(), known, name)
        self.shape = self._frame.shape
        for column, dtype in schema.items():
            if not dtype.is_numeric():
                _check_type(self._frame.get_column(column), f"column {column!r} of {name}")

    def values(self, start: int, stop: int, as_vector: Callable[[Any, str], NDArray[Any]]) -> NDArray[Any]:
        part = self._frame if stop - start == self.shape[0] else self._frame[start:stop]
        values: NDArray[Any] = part.to_numpy()
        if values.dtype.kind == "O":
            # Mixed and nullable types come out as objects, so go column by column.
            columns = [
                (column.to_native(), f"column {column.name!r} of {self._name}")
                for column in part.iter_columns()
            ]
            values = np.column_stack([as_vector(*column) for column in columns])
        return values if self._order is None else values[:, self._order]

    def check_index(self, other: Any, name: str) -> None:
        ours, theirs = _index(self._frame), _index(other)
        if ours is not None and theirs is not None and not ours.equals(theirs):
            raise ValueError(
                f"the index of {name} does not line up with the index of {self._name}; "
                f"align them, or pass {name} as an array"
            )

    def like(self, values: NDArray[Any], name: str = "") -> Any:
        """A vector as a series or a matrix as a frame, of this frame's kind and with its index."""
        import narwhals as nw

        backend, index = self._frame.implementation, _index(self._frame)
        if values.ndim == 1:
            native = nw.new_series(name, values, backend=backend).to_native()
        else:
            native = nw.from_numpy(values, [str(label) for label in self.labels], backend=backend).to_native()
        if index is not None:
            native.index = index
            if values.ndim == 2:
                native.columns = self._frame.to_native().columns[self._order or slice(None)]
        return native
