"""The `run` that a learner and a batch of learners share: arrays, iterators, records and undoing."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np

from hedgerow import _checks, _data
from hedgerow._data import Block, Floats, Labels, Matrix
from hedgerow._data.sparse import SparseRows
from hedgerow._engine import feed
from hedgerow.report.progress import Progress

_RECORDS = ("loss", "payoff", "regret", "actions", "weights")

History: TypeAlias = dict[str, Any]
#: Reads one item of an iterator, given the labels so far. None stands for an item without rounds.
ItemReader: TypeAlias = Callable[[Any, Labels | None], Matrix | None]
R = TypeVar("R")
T = TypeVar("T")


class _Plan(NamedTuple):
    """The checked options of one `run`."""

    #: "losses" or "payoffs".
    name: str
    records: list[str]
    threads: int | None


class Player(ABC, Generic[R]):
    """Plays many rounds of losses on `_engine`, and gives a result of type R."""

    _engine: Any
    _labels: Labels | None

    @property
    @abstractmethod
    def _shape(self) -> tuple[int, ...]:
        """The shape of the weights."""

    @abstractmethod
    def _is_stream(self, data: Any) -> bool: ...

    @abstractmethod
    def _read(self, data: Any, name: str) -> Matrix: ...

    @abstractmethod
    def _item_reader(self, name: str) -> ItemReader: ...

    @abstractmethod
    def _play_if_plain(self, item: Any, payoffs: bool) -> Floats | float | None:
        """Plays an item that is one round which the engine can read as it is, and returns the loss paid."""

    @abstractmethod
    def _note_reading(self) -> None:
        """Hears that the caller has seen the weights or an action."""

    @abstractmethod
    def _result(self, history: History, payoffs: bool, index: Any) -> R: ...

    def _run(self, losses: Any, payoffs: Any, record: Any, progress: bool | None, threads: Any) -> R:
        data, name = _data.losses_or_payoffs(losses, payoffs)
        plan = _Plan(name, _checks.choices("record", record, _RECORDS), _checks.threads(threads))
        if not self._is_stream(data):
            return self._atomically(partial(self._run_whole, data, plan, progress))
        if isinstance(data, list | tuple):
            # A list of blocks can be given again, so like an array it is played whole or not at all.
            return self._atomically(partial(self._run_items, data, plan, progress, one_by_one=False))
        return self._run_items(data, plan, progress, one_by_one=True)

    def _atomically(self, work: Callable[[], T]) -> T:
        """Keeps other writers out during `work`, and undoes it if it fails, though not after Ctrl-C."""
        with self._engine:
            labels = self._labels
            try:
                return work()
            except Exception:
                self._labels = labels
                raise

    def _hand_over(self, history: History, plan: _Plan, index: Any = None) -> R:
        if "actions" in history or "weights" in history:
            self._note_reading()
        return self._result(history, plan.name == "payoffs", index)

    def _run_whole(self, data: Any, plan: _Plan, progress: bool | None) -> R:
        matrix = self._read(data, plan.name)
        with Progress(progress, matrix.rounds) as bar:
            history = self._play(matrix, plan, bar)
        if matrix.frame is not None and "weights" in history and history["weights"].ndim == 2:
            history["weights"] = matrix.frame.like(history["weights"])
        return self._hand_over(history, plan, matrix.index)

    def _run_items(self, items: Iterable[Any], plan: _Plan, progress: bool | None, one_by_one: bool) -> R:
        """Learns each item before asking for the next, so a generator may react to the learner."""
        # Bytes, which grow in place: an array for each item would take 40 times the room of a round's loss.
        kept = {name: bytearray() for name in plan.records}
        latest = self._room_for(plan, 0)
        plain_rows = one_by_one and {*kept} <= {"loss", "payoff"} and plan.threads is None
        payoffs = plan.name == "payoffs"
        read = self._item_reader(plan.name)
        with Progress(progress, None) as bar:
            for item in items:
                if plain_rows and (paid := self._play_if_plain(item, payoffs)) is not None:
                    for name, values in kept.items():
                        values += np.asarray(paid if name == "loss" else 0.0 - paid).data
                    bar(1)
                    continue
                if (matrix := read(item, self._labels)) is None:
                    continue
                if bar.done and "weights" in latest and latest["weights"].shape[1:] != self._shape:
                    raise ValueError(
                        "the number of experts has changed, so one run cannot record the weights"
                    )
                play = partial(self._play, matrix, plan, bar)
                latest = self._atomically(play) if one_by_one else play()
                for name, values in latest.items():
                    kept[name] += values.data
        if not bar.done:
            raise ValueError(f"{plan.name} is empty: it gave zero rounds")
        history = {
            name: np.frombuffer(kept[name], values.dtype).reshape(-1, *values.shape[1:])
            for name, values in latest.items()
        }
        return self._hand_over(history, plan)

    def _room_for(self, plan: _Plan, rounds: int) -> History:
        *members, _ = shape = self._shape
        return {
            record: _data.allocate(
                (rounds, *(shape if record == "weights" else members)),
                np.int64 if record == "actions" else np.float64,
            )
            for record in plan.records
        }

    def _play(self, matrix: Matrix, plan: _Plan, bar: Progress) -> History:
        matrix.check_width(self._shape[-1])
        history = self._room_for(plan, matrix.rounds)
        flat = {record: values.reshape(-1) for record, values in history.items()}
        if "payoff" in flat:
            flat.setdefault("loss", flat["payoff"])
        self._labels = matrix.labels or self._labels
        if isinstance(matrix.source, SparseRows):
            self._play_sparse(matrix, plan, flat, bar)
        else:
            self._play_blocks(matrix.blocks(), 0, plan, flat, bar)
        if "payoff" in flat:
            np.subtract(0.0, flat["loss"], out=flat["payoff"])
        return history

    def _play_blocks(
        self, blocks: Iterable[Block], first: int, plan: _Plan, flat: History, bar: Progress
    ) -> None:
        payoffs = plan.name == "payoffs"
        feed(
            zip(blocks),
            lambda done, block: self._engine.play(block, payoffs, flat, first + done, plan.threads),
            bar,
        )

    def _play_lazily(self, rows: SparseRows, first: int, payoffs: bool, flat: History) -> int:
        """Plays some rounds from `first` on in less than O(N) each, if it can, and returns their number."""
        return 0

    def _play_sparse(self, matrix: Matrix, plan: _Plan, flat: History, bar: Progress) -> None:
        """Plays densely what cannot be played lazily, for twice as long each time, to make trying cheap."""
        done, dense_blocks = 0, 1
        while done < matrix.rounds:
            if played := self._play_lazily(matrix.source, done, plan.name == "payoffs", flat):
                bar(played)
                done, dense_blocks = done + played, 1
                continue
            step = matrix.block_rows
            stop = min(done + dense_blocks * step, matrix.rounds)
            blocks = (matrix.rows(start, min(start + step, stop)) for start in range(done, stop, step))
            self._play_blocks(blocks, done, plan, flat, bar)
            done, dense_blocks = stop, 2 * dense_blocks
