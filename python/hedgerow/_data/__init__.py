"""The one door through which every entry point takes its data."""

from hedgerow._data.frames import Labels
from hedgerow._data.matrix import (
    Block,
    Floats,
    Matrix,
    allocate,
    as_matrix,
    as_number,
    as_row,
    as_vector,
    is_block,
    is_stream,
    losses_or_payoffs,
    row_matrix,
    small_block_rows,
)

__all__ = [
    "Block",
    "Floats",
    "Labels",
    "Matrix",
    "allocate",
    "as_matrix",
    "as_number",
    "as_row",
    "as_vector",
    "is_block",
    "is_stream",
    "losses_or_payoffs",
    "row_matrix",
    "small_block_rows",
]
