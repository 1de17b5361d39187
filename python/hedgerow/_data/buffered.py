"""Reads a source that is slow to slice in large pieces, and keeps the last one."""

import bisect
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

# Slicing a frame or a lazy array is slow, above all a wide one, so a piece is 16 MB if it is a copy.
_PIECE_VALUES = 1 << 21


def piece_rows(width: int, least: int = 1) -> int:
    return max(least, _PIECE_VALUES // max(width, 1))


class Buffered:
    """No piece cuts one of the `chunks`, since a lazy array computes a whole chunk for any part of it."""

    def __init__(self, source: Any, chunks: Sequence[int] = (), least_rows: int = 1) -> None:
        rounds, width = source.shape
        self._source, self._edges, least = source, [0], piece_rows(width, least_rows)
        for edge in itertools.accumulate(chunks) if chunks else range(least, rounds, least):
            if self._edges[-1] + least <= edge < rounds:
                self._edges.append(edge)
        self._edges.append(rounds)
        self._kept: tuple[int, NDArray[Any]] | None = None

    def _piece(self, number: int) -> NDArray[Any]:
        if (kept := self._kept) is None or kept[0] != number:
            start, stop = self._edges[number : number + 2]
            kept = self._kept = number, np.asanyarray(self._source[start:stop])
        return kept[1]

    def __getitem__(self, span: slice) -> NDArray[Any]:
        edges = self._edges
        parts = [
            self._piece(number)[max(span.start - edges[number], 0) : span.stop - edges[number]]
            for number in range(
                bisect.bisect_right(edges, span.start) - 1, bisect.bisect_left(edges, span.stop)
            )
        ]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
