"""What batches of learners and of combiners share: who the members are, who plays, and saving."""

import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Generic, Self, TypeAlias, TypeVar, cast

import numpy as np

from hedgerow import _data
from hedgerow._data import Floats, Labels
from hedgerow.batch.engines import Engines, Indices, as_member, numbered_as
from hedgerow.batch.sections import groups
from hedgerow.forecast.combiner import Combiner
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.changeable import Request
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder, Saveable, revive

M = TypeVar("M", bound=Learner | Combiner)
E = TypeVar("E", bound=Engines)
#: The rows of a call's input that belong to an engine's members.
Rows: TypeAlias = slice | Indices


def checked_members(members: Any, size: int) -> Indices | None:
    """The numbers of the members who play, from those numbers or from a mask. None is everyone."""
    if members is None:
        return None
    numbers = np.asarray(members)
    if numbers.size and numbers.dtype.kind not in "biu":
        raise TypeError(f"members must hold integers, not {numbers.dtype}")
    if numbers.ndim != 1:
        raise ValueError(f"members must be a vector, not an array of shape {numbers.shape}")
    if numbers.dtype == np.bool_:
        if len(numbers) != size:
            raise ValueError(f"members is a mask of {len(numbers)} values, but there are {size} members")
        return np.flatnonzero(numbers)
    for number in numbers[(numbers < 0) | (numbers >= size)][:1]:
        raise ValueError(f"members holds {number}, but they are numbered from 0 to {size - 1}")
    return numbers.astype(np.int64)


def _waves(members: Indices) -> list[Indices]:
    """The positions at which members are named for the first time, for the second time, and so on."""
    order = np.argsort(members, kind="stable")
    in_order = members[order]
    earlier_mentions = np.arange(len(members)) - np.searchsorted(in_order, in_order)
    return [order[wave] for wave in groups(earlier_mentions)]


def check_alike(what: str, values: Sequence[Any]) -> None:
    """Refuses members who differ in something, leaving out those for whom it is None."""
    known = [(member, value) for member, value in enumerate(values) if value is not None]
    for member, value in known:
        if value != known[0][1]:
            raise ValueError(
                f"the members of a batch must have the same {what}, "
                f"but member {known[0][0]} has {known[0][1]} and member {member} has {value}"
            )


class Members(Saveable, Generic[M, E]):
    """The members of a batch, of type M, whose states an engine of type E holds."""

    _own = frozenset({"size", "_patterns", "_seed", "_labels", "_engine", "_lock", "_is_running"})
    _engine: E

    def __init__(self, models: Sequence[M], size: int, seed: int | None) -> None:
        """Either a model for each member and no seed, or one model to copy and the seed of the copies."""
        self.size, self._seed = size, seed
        #: The members' parameters: one for all, or one for each.
        self._patterns = models
        check_alike("labels", [model.labels for model in models])
        self._labels = next(filter(None, (model.labels for model in models)), None)
        self._lock, self._is_running = threading.RLock(), False

    @property
    @abstractmethod
    def n_experts(self) -> int | None: ...

    @property
    def labels(self) -> Labels | None:
        return self._labels

    @abstractmethod
    def member(self, index: int) -> M:
        """A copy that plays alone."""

    def _pattern(self, index: int) -> M:
        return self._patterns[index if self._seed is None else 0]

    def figure(self, name: str) -> Floats:
        self._engine.figure(name, values := np.empty(self.size))
        return values

    def rounds(self) -> Indices:
        return self.figure("rounds").astype(np.int64)

    def weights(self) -> Floats:
        weights = _data.allocate((self.size, self.n_experts or 0))
        self._engine.weights(weights.reshape(-1))
        return weights

    def snapshot(self) -> Self:
        twin = self._twin()
        twin._engine, twin._lock, twin._is_running = twin._engine.copy(), threading.RLock(), False
        return twin

    def _check_idle(self) -> None:
        """For a writer, who holds the lock. A long call gives the lock back, so that others fail at once."""
        if self._is_running:
            raise RuntimeError(
                "this batch is in use by another call; give each thread its own, or use a lock"
            )

    @contextmanager
    def _running(self) -> Iterator[None]:
        is_ours = False
        try:
            with self._lock:
                self._check_idle()
                self._is_running = is_ours = True
            yield
        finally:
            if is_ours:
                self._is_running = False

    def _take(self, engine: E, members: Indices) -> E:
        taken: E = engine.take(members)
        return taken

    def _play_round(self, members: Indices | None, play: Callable[[E, Rows], None]) -> None:
        """Calls `play` with engines that hold these members, until each has played as often as named."""
        if members is None:
            play(self._engine, slice(None))
        elif len(members):
            self._play_some(self._engine, members, play, slice(None))

    def _play_some(self, engine: E, members: Indices, play: Callable[[E, Rows], None], rows: Rows) -> None:
        """Plays on copies, and writes them back only once all has gone well."""
        in_order = np.sort(members)
        repeats = (in_order[1:] == in_order[:-1]).any()
        distinct = np.unique(in_order) if repeats else members
        taken = self._take(engine, distinct)
        with numbered_as(distinct):
            if repeats:
                for wave in _waves(members):
                    self._play_some(taken, np.searchsorted(distinct, members[wave]), play, wave)
            else:
                play(taken, rows)
        engine.put(distinct, taken)

    def change_experts(self, request: Request) -> None:
        with self._lock:
            self._check_idle()
            vars(self).update(vars(self.changed(request(self.n_experts, self._labels))))

    def changed(self, change: Change) -> Self:
        """These members after a change of experts. They themselves stay as they are."""
        twin = self._twin()
        twin._labels = change.labels
        if self._seed is None or (state := self._export()) is None:
            models = [self._changed_member(index, change) for index in range(self.size)]
            # Whether a bound still applies is part of the copies' one pattern, so the oldest speaks for all.
            twin._hold(models, models if self._seed is None else [models[self.rounds().argmax()]])
        else:
            twin._change_copies(change, state)
        return twin

    def _changed_member(self, index: int, change: Change) -> M:
        with as_member(index):
            return cast(M, self.member(index)._changed(change))

    @abstractmethod
    def _hold(self, models: Sequence[M], patterns: Sequence[M]) -> None:
        """Takes on a state from each model, and the parameters of the patterns."""

    @abstractmethod
    def _change_copies(self, change: Change, state: dict[str, Floats]) -> None:
        """Changes all the copies of one model at once, from what `_export` gave, onto a new engine."""

    @abstractmethod
    def _export(self) -> dict[str, Floats] | None:
        """The state of all the copies of one model; None unless one engine of the core holds them."""

    @abstractmethod
    def _import(self, state: dict[str, Floats]) -> None: ...

    def _record(self, inner: Recorder) -> Record:
        # One snapshot serves throughout, since another thread may be playing on.
        snapshot = self.snapshot()
        state = None if self._seed is None else snapshot._export()
        models = [inner(snapshot.member(index)) for index in range(self.size if state is None else 1)]
        return {
            "size": self.size,
            "seed": None if state is None else self._seed,
            "models": models,
            "state": state,
        }

    def _restore(self, record: Record) -> None:
        size, state, backend = record["size"], record["state"], record.get("backend")
        # Checked first, so that a false size allocates nothing.
        if size != len(record["models"] if state is None else state.get("rounds", range(size))):
            raise ValueError(f"the saved state is damaged: it does not hold {size} members")
        saved = record["models"]
        if state is not None:
            type(self).__init__(self, [revive(saved[0])], size, record["seed"])
            self._import(state)
            if backend != "numpy" or self.n_experts is None:
                return
            saved = [self.member(index).__getstate__() for index in range(size)]
        type(self).__init__(self, [revive(model, backend) for model in saved], size, None)

    def __repr__(self) -> str:
        first, last, count = repr(self._patterns[0]), repr(self._patterns[-1]), len(self._patterns)
        if all(repr(pattern) == first for pattern in self._patterns):
            return f"Batch({first}, {self.size})"
        between = map(repr, self._patterns[1:-1]) if count <= 3 else [f"... {count - 2} more"]
        return f"Batch([{', '.join([first, *between, last])}])"
