"""xarray's objects as frames. They are read a stretch of rounds at a time, so they may be lazy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.frames import Frame
from hedgerow._data.labels import Labels
from hedgerow._data.libraries import is_a, is_frame
from hedgerow._data.time_index import holds_times

_TIME_NAMES = ("time", "times", "t", "round", "rounds", "date", "dates")


def _time_dimension(array: Any) -> Any:
    """The one that is named for time, or else holds times, or else comes first."""
    return max(
        array.dims, key=lambda dim: (str(dim).lower() in _TIME_NAMES, holds_times(array.indexes.get(dim)))
    )


def is_xarray(data: Any) -> bool:
    return is_a(data, "xarray", "DataArray", "Dataset")


def as_data_array(data: Any) -> Any:
    """A DataArray as it is. A Dataset is copied into one, with its variables as the last dimension."""
    return data.to_dataarray().transpose(..., "variable") if is_a(data, "xarray", "Dataset") else data


def time_first(array: Any) -> Any:
    return array.transpose(_time_dimension(array), ...)


class DataArrayFrame(Frame):
    def __init__(self, array: Any, name: str, known: Labels | None) -> None:
        self._array = time_first(array)
        self._time, self._experts = self._array.dims
        self._is_transposed = array.dims != self._array.dims
        self.shape, self.index = self._array.shape, array.indexes.get(self._time)
        self.chunks = array.variable.chunksizes.get(self._time, ())
        names = array.indexes.get(self._experts)
        self._admit(None if names is None else names.tolist(), (), name, known)

    def _column(self, position: int) -> NDArray[Any]:
        return np.asarray(self._array.variable[:, position])

    def _values(self, span: slice) -> Any:
        return self._array.variable[span].values

    def orient(self, mask: Any) -> Any:
        if is_a(mask, "xarray", "DataArray"):
            return mask.transpose(*self._array.dims) if {*mask.dims} == {*self._array.dims} else mask
        is_transposed_too = self._is_transposed and not is_frame(mask) and np.shape(mask) == self.shape[::-1]
        return np.transpose(mask) if is_transposed_too else mask

    def like(self, values: NDArray[Any], name: str = "") -> Any:
        import xarray as xr

        experts = 0 if values.ndim == 1 else self.match.order or slice(None)
        model = self._array.isel({self._experts: experts}, drop=True)
        return xr.DataArray(values, model.coords, model.dims, name or None)


class DatasetFrame(Frame):
    """Each variable is an expert."""

    def __init__(self, dataset: Any, name: str, known: Labels | None) -> None:
        columns = dict(dataset.data_vars.variables)
        self._time = next((dim for column in columns.values() for dim in column.dims), None)
        for label, column in columns.items():
            if column.dims != (self._time,):
                raise ValueError(
                    f"variable {label!r} of {name} has the dimensions {column.dims}, but each needs "
                    "just the one of time; pass a variable with two dimensions by itself"
                )
        self._dataset, self.index = dataset, dataset.indexes.get(self._time)
        self.shape = dataset.sizes.get(self._time, 0), len(columns)
        self.chunks = next((column.chunks[0] for column in columns.values() if column.chunks), ())
        doubtful = (at for at, column in enumerate(columns.values()) if column.dtype.kind not in "biuf")
        self._admit(list(columns), doubtful, name, known)

    def _column(self, position: int) -> NDArray[Any]:
        return np.asarray(self._dataset[self._names[position]])

    def _values(self, span: slice) -> Any:
        return self._stack(self._dataset.isel({self._time: span}).compute().data_vars.variables.values())

    def like(self, values: NDArray[Any], name: str = "") -> Any:
        import xarray as xr

        coordinates = self._dataset[self._names[0]].coords
        if values.ndim == 1:
            return xr.DataArray(values, coordinates, [self._time], name)
        weights = xr.DataArray(values, coordinates, [self._time, "expert"])
        return weights.assign_coords(expert=np.fromiter(self._names_in_order(), object))
