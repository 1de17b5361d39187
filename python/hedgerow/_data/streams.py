"""Rounds that come an item at a time, each item being a row or a block."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hedgerow._data.arrays import PLAIN
from hedgerow._data.labels import Labels
from hedgerow._data.libraries import is_a, is_frame
from hedgerow._data.matrix import Matrix, as_matrix, may_have_labels, row_matrix
from hedgerow._data.sparse import is_sparse
from hedgerow._data.time_index import Timeline


def _is_labelled_row(item: Any) -> bool:
    """A DataArray without dimensions is only a number."""
    return may_have_labels(item) and getattr(item, "ndim", 1) > 0


def is_stream(data: Any) -> bool:
    if isinstance(data, list | tuple):
        return bool(data) and (is_block(data[0]) or _is_labelled_row(data[0]) or is_sparse(data[0]))
    if isinstance(data, np.ndarray | str | bytes | Mapping) or hasattr(data, "shape"):
        return False
    return is_a(data, "pyarrow", "RecordBatchReader") or (isinstance(data, Iterable) and not is_frame(data))


def is_block(item: Any) -> bool:
    if isinstance(item, list | tuple):
        if not item or isinstance(item[0], float | int):
            return False
        return isinstance(item[0], list | tuple | np.ndarray) or _is_labelled_row(item[0])
    if hasattr(item, "shape"):
        return len(item.shape) == 2
    return not isinstance(item, dict) and is_frame(item)


def _is_empty(block: Any) -> bool:
    if is_sparse(block):
        return not block.shape[0]
    return 0 in block.sizes.values() if is_a(block, "xarray", "DataArray", "Dataset") else not len(block)


class StreamReader:
    """Reads the items of one stream."""

    def __init__(self, name: str) -> None:
        self._name, self._timeline = name, Timeline(name)

    def read(self, item: Any, known: Labels | None) -> Matrix | None:
        """None for a block without rounds."""
        if not is_block(item):
            matrix = row_matrix(item, self._name, known)
            if not isinstance(item, PLAIN):
                self._timeline.add_row(item)
        elif _is_empty(item):
            return None
        else:
            matrix = as_matrix(item, self._name, known)
            self._timeline.add_block(matrix.index)
        return matrix
