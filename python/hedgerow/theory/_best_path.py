"""Searches for the best sequence of experts, and finds its path in memory that does not grow with the rounds.

A search that keeps the path's trail may need room for each round and each number of switches. So a long
one is halved, after Hirschberg (1975): searches from both ends meet at the middle round, and settle its
expert and how the switches are split.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core, _data
from hedgerow._data import Block, Floats, Matrix
from hedgerow._engine import feed

# The most rounds times levels for which a trail is kept: 50 MB at the very worst.
_LONGEST_TRAIL = 1 << 21


class _Stretch(NamedTuple):
    rounds: range
    switches: int
    #: The experts of the rounds on either side, where those are settled. Moving from or to them is a switch.
    before: int | None = None
    after: int | None = None

    @property
    def has_room_for_a_trail(self) -> bool:
        return not self.switches or len(self.rounds) < 3 or len(self.rounds) * self.switches <= _LONGEST_TRAIL


class Searcher(NamedTuple):
    matrix: Matrix
    payoffs: bool

    def best(self, switches: int, path: NDArray[np.int64] | None) -> Floats:
        """The least loss with at most 0, 1, ... switches, as far as there are rounds. It fills `path`."""
        whole = _Stretch(range(self.matrix.rounds), min(switches, self.matrix.rounds - 1))
        traced = path is not None and whole.has_room_for_a_trail
        search = self._search(self.matrix.blocks(), whole.switches, traced)
        if path is not None and traced:
            search.path(path)
        elif path is not None and search.losses()[-1] == np.inf:
            path[:] = 0
        elif path is not None:
            self._settle(whole, path)
        return search.losses()

    def _search(self, blocks: Iterable[Block], switches: int, traced: bool) -> _core.SequenceSearch:
        search = _core.SequenceSearch(self.matrix.width, switches, traced)
        feed(zip(blocks), lambda _, block: search.play(block, self.payoffs))
        return search

    def _pin(self, expert: int | None) -> Iterator[Block]:
        """A round that only this expert can play."""
        if expert is not None:
            row = np.full((1, self.matrix.width), -np.inf if self.payoffs else np.inf)
            row[0, expert] = 0
            yield row

    def _blocks(self, rounds: range, backwards: bool = False) -> Iterator[Block]:
        step = _data.small_block_rows(self.matrix.width)
        for start in rounds[::step][:: -1 if backwards else 1]:
            block = self.matrix.rows(start, min(start + step, rounds.stop))
            yield block[::-1].copy() if backwards else block

    def _costs(self, switches: int, *parts: Iterable[Block]) -> Floats:
        costs = _data.allocate((switches + 1, self.matrix.width))
        self._search(itertools.chain(*parts), switches, traced=False).costs(costs)
        return costs

    def _settle(self, stretch: _Stretch, path: NDArray[np.int64]) -> None:
        rounds, switches, before, after = stretch
        if stretch.has_room_for_a_trail:
            blocks = itertools.chain(self._pin(before), self._blocks(rounds), self._pin(after))
            pinned = np.empty(len(rounds) + (before is not None) + (after is not None), np.int64)
            self._search(blocks, min(switches, len(pinned) - 1), traced=True).path(pinned)
            path[rounds.start : rounds.stop] = pinned[before is not None :][: len(rounds)]
            return
        middle = rounds[len(rounds) // 2]
        early, late = range(rounds.start, middle), range(middle + 1, rounds.stop)
        early_switches, expert = self._meet(stretch, middle)
        path[middle] = expert
        self._settle(_Stretch(early, early_switches, before, expert), path)
        self._settle(_Stretch(late, switches - early_switches, expert, after), path)

    def _meet(self, stretch: _Stretch, middle: int) -> tuple[int, int]:
        """How many switches the best path makes up to the middle round, and its expert there."""
        rounds, switches, before, after = stretch
        early, late = range(rounds.start, middle + 1), range(middle + 1, rounds.stop)
        # Neither side can use more switches than it has rounds.
        most_early, most_late = min(switches, len(early)), min(switches, len(late) + 1)
        costs = self._costs(most_early, self._pin(before), self._blocks(early))
        # The middle round's losses are counted once, on the early side.
        free_round = [np.zeros((1, self.matrix.width))]
        later = self._costs(most_late, self._pin(after), self._blocks(late, backwards=True), free_round)
        costs += later[np.minimum(switches - np.arange(most_early + 1), most_late)]
        return divmod(int(costs.argmin()), self.matrix.width)
