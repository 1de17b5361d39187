"""A user's array as an environment."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hedgerow import _data
from hedgerow._data import Labels, Matrix
from hedgerow._data.arrays import is_readable, readable, real_array, refuse_hidden
from hedgerow._data.stacks import as_stack, is_stacked
from hedgerow._data.xarrays import as_data_array, is_xarray, time_first

# Up to this many values of a type that the core cannot read are converted at once.
_MOST_CONVERTED = 1 << 22
# Bools are looked over this many at a time, with a chance for Ctrl-C in between.
_BOOL_VALUES = 1 << 24


@dataclass(frozen=True)
class Given:
    #: (rounds, experts) for every replication, or (replications, rounds, experts).
    values: NDArray[Any]
    labels: Labels | None = None
    #: Whether the core reads them where they lie. Settled once, since a worker's copy may lie otherwise.
    in_place: bool = True
    #: The replication that they start with.
    first: int = 0

    @classmethod
    def read(cls, data: Any, name: str) -> Self:
        values, labels = _open(data, name)
        if values.ndim not in (2, 3):
            raise ValueError(
                f"{name} must be (rounds, experts) or (replications, rounds, experts), "
                f"not of shape {values.shape}"
            )
        if not values.size:
            raise ValueError(f"{name} is empty: it has shape {values.shape}")
        if values.size <= _MOST_CONVERTED:
            values = readable(real_array(values, name))
        elif values.dtype == np.bool_ and _is_zero_or_one(octets := values.view(np.uint8)):
            values = octets
        return cls(values, labels, is_readable(values))

    @property
    def is_shared(self) -> bool:
        return self.values.ndim == 2

    @property
    def rounds(self) -> int:
        return int(self.values.shape[-2])

    @property
    def n_experts(self) -> int:
        return int(self.values.shape[-1])

    def part(self, replications: range) -> Self:
        if self.is_shared:
            return self
        values = self.values[replications.start - self.first : replications.stop - self.first]
        return replace(self, values=values, first=replications.start)

    def matrix(self, replication: int) -> NDArray[Any]:
        return self.values if self.is_shared else self.values[replication - self.first]

    def for_the_core(self) -> NDArray[Any]:
        """With the rounds first. Only what Dask has left unaligned is copied."""
        return readable(self.values if self.is_shared else self.values.swapaxes(0, 1))


def is_array(data: Any) -> bool:
    return isinstance(data, list | tuple) or hasattr(data, "shape") or _data.is_block(data)


def _is_zero_or_one(octets: NDArray[Any]) -> bool:
    """Any byte but 0 is true."""
    parts = np.array_split(octets, octets.size // _BOOL_VALUES + 1, int(np.argmax(octets.strides)))
    return all(part.max(initial=0) <= 1 for part in parts)


def _whole(matrix: Matrix) -> NDArray[Any]:
    return matrix.rows(0, matrix.rounds)


def _open(data: Any, name: str) -> tuple[NDArray[Any], Labels | None]:
    """A NumPy array as it is, and anything else read into one."""
    if isinstance(data, np.ndarray):
        refuse_hidden(data, name)
        return np.asarray(data), None
    if not is_stacked(data):
        if not _data.is_block(data) and not _data.is_stream(data):
            return real_array(data, name), None
        matrix = _data.as_matrix(data, name)
        return _whole(matrix), matrix.labels
    if is_xarray(data):
        # The second dimension has the rounds, unless another one is known to.
        array = as_data_array(data)
        array = time_first(array.transpose(array.dims[1], ...))
        stack = as_stack(array, name, None, array.shape[1])
        return _whole(stack).swapaxes(0, 1), stack.labels
    return _listed(data, name) if isinstance(data, list | tuple) else (real_array(data, name), None)


def _listed(items: Any, name: str) -> tuple[NDArray[Any], Labels | None]:
    """A matrix for each replication, each matched by name to the first that has labels."""
    matrices: list[NDArray[Any]] = []
    labels = None
    for replication, item in enumerate(items):
        matrix = _data.as_matrix(item, part := f"replication {replication} of {name}", labels)
        if matrices and matrix.shape != matrices[0].shape:
            raise ValueError(f"{part} has shape {matrix.shape}, but the first has {matrices[0].shape}")
        matrices.append(_whole(matrix))
        labels = matrix.labels or labels
    return np.stack(matrices), labels
