"""The one door through which every entry point takes its data."""

from hedgerow._data.arrays import NUMBERS, Block, Floats, allocate, as_number, small_block_rows
from hedgerow._data.labels import Labels
from hedgerow._data.matrix import Matrix, as_matrix, losses_or_payoffs
from hedgerow._data.outcome_column import as_outcome
from hedgerow._data.rows import as_row, as_row_beside, as_rows, as_vector, read_row
from hedgerow._data.saved_labels import decode_labels, encode_labels
from hedgerow._data.streams import StreamReader, is_block, is_stream

__all__ = [
    "NUMBERS",
    "Block",
    "Floats",
    "Labels",
    "Matrix",
    "StreamReader",
    "allocate",
    "as_matrix",
    "as_number",
    "as_outcome",
    "as_row",
    "as_row_beside",
    "as_rows",
    "as_vector",
    "decode_labels",
    "encode_labels",
    "is_block",
    "is_stream",
    "losses_or_payoffs",
    "read_row",
    "small_block_rows",
]
