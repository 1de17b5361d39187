"""Rounds that come an item at a time, each item being a row or a block."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hedgerow._data.arrays import PLAIN
from hedgerow._data.labels import Labels
from hedgerow._data.libraries import is_a, is_frame, is_sparse, one_of_each_type
from hedgerow._data.matrix import Matrix, as_matrix, may_have_labels, row_matrix
from hedgerow._data.tensors import is_tensor, length_of, shape_of
from hedgerow._data.time_index import Timeline


def _is_labelled_row(item: Any) -> bool:
    """A DataArray without dimensions is only a number."""
    return may_have_labels(item) and getattr(item, "ndim", 1) > 0


def is_stream(data: Any) -> bool:
    if isinstance(data, list | tuple):
        if data and (is_block(data[0]) or _is_labelled_row(data[0])):
            return True
        return any(map(is_sparse, one_of_each_type(data)))
    if isinstance(data, np.ndarray | str | bytes | Mapping) or shape_of(data) is not None:
        return False
    return is_a(data, "pyarrow", "RecordBatchReader") or (isinstance(data, Iterable) and not is_frame(data))


def is_block(item: Any) -> bool:
    if type(item) is np.ndarray:
        return item.ndim == 2
    if isinstance(item, list | tuple):
        if not item or isinstance(item[0], float | int):
            return False
        if is_tensor(item[0]):
            return bool(shape_of(item[0]))
        return isinstance(item[0], list | tuple | np.ndarray) or _is_labelled_row(item[0])
    # SciPy's dictionary of keys is a dict too.
    if type(item) is dict or (isinstance(item, dict) and not is_sparse(item)):
        return False
    return is_frame(item) if (shape := shape_of(item)) is None else len(shape) == 2


def _is_empty(block: Any) -> bool:
    if is_a(block, "xarray", "DataArray", "Dataset"):
        return 0 in block.sizes.values()
    return length_of(block) == 0


class StreamReader:
    """Reads the items of one stream."""

    def __init__(self, name: str) -> None:
        self._name, self._timeline = name, Timeline(name)

    def read(self, item: Any, known: Labels | None) -> Matrix | None:
        """None for a block without rounds."""
        if not is_block(item):
            matrix = row_matrix(item, self._name, known)
            if not isinstance(item, PLAIN) and not is_tensor(item):
                self._timeline.add_row(item)
        elif _is_empty(item):
            return None
        else:
            matrix = as_matrix(item, self._name, known)
            self._timeline.add_block(matrix.index)
        return matrix
