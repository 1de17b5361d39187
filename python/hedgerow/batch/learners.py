"""A batch of learners."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np

from hedgerow import _core, _data
from hedgerow._data import Floats, Matrix, stacks
from hedgerow._data.series import as_floats
from hedgerow.batch.engines import Indices, LearnerEngines
from hedgerow.batch.lone import LoneLearner
from hedgerow.batch.members import Members, Rows, check_alike, checked_members
from hedgerow.batch.sections import LearnerSections, Section, by_kind
from hedgerow.learner.base import Learner
from hedgerow.learner.player import History, ItemReader, Player
from hedgerow.report.batch_result import BatchResult
from hedgerow.roster.change import Change
from hedgerow.rules.exp3 import Bandit
from hedgerow.rules.ftpl import FTPL
from hedgerow.saving.migrations import fitted

T = TypeVar("T")


def check_learners_alike(learners: Sequence[Learner]) -> None:
    check_alike("class", [type(learner).__name__ for learner in learners])
    check_alike("number of experts", [learner.n_experts for learner in learners])
    check_alike("backend", [learner.backend for learner in learners])


def _joined(engines: list[Any], like: Learner) -> LearnerEngines:
    sections: list[Section[LearnerEngines]]
    if like.backend == "numpy":
        sections = [Section(np.array([at]), LoneLearner(engine.copy())) for at, engine in enumerate(engines)]
    elif len(sections := by_kind(dict(enumerate(engines)), _core.BatchEngine.of)) == 1:
        return sections[0].engine
    return LearnerSections(sections, like.n_experts, like.backend)


def _copies(learner: Learner, size: int, seed: int) -> LearnerEngines:
    if isinstance(learner._engine, _core.Engine):
        return _core.BatchEngine.copies(learner._engine, size, seed)
    state = learner._engine.export()
    engines = [learner._new_engine(_core.learner_seed(seed, member)) for member in range(size)]
    for engine in engines:
        engine.restore(state)
    return _joined(engines, learner)


class LearnerMembers(Members[Learner, LearnerEngines], Player[BatchResult]):
    _own = Members._own | {"_are_bandits", "_first_reads", "_are_all_read"}
    _engine: LearnerEngines

    def __init__(self, models: Sequence[Learner], size: int, seed: int | None) -> None:
        check_learners_alike(models)
        super().__init__([model._with(None) for model in models], size, seed)
        first = models[0]
        self._engine = (
            _joined([model._engine for model in models], first)
            if seed is None
            else _copies(first, size, seed)
        )
        self._are_bandits = isinstance(first, Bandit)
        #: For FTPL, the round whose choice was the first to be read; infinite while none was.
        self._first_reads: Floats | None = None
        if reads := [model._first_read for model in models if isinstance(model, FTPL)]:
            self._first_reads = np.full(size, [np.inf if read is None else read for read in reads], float)
        self._are_all_read = False

    @property
    def n_experts(self) -> int:
        return self._patterns[0].n_experts

    def member(self, index: int) -> Learner:
        learner = self._pattern(index)._with(self._engine.member(index))
        learner._labels = self._labels
        if self._seed is not None:
            learner._seed = _core.learner_seed(self._seed, index)
        if isinstance(learner, FTPL) and self._first_reads is not None:
            read = self._first_reads[index]
            learner._first_read = None if read == np.inf or learner._parameters["redraw"] else int(read)
        return learner

    def snapshot(self) -> Self:
        twin = super().snapshot()
        twin._first_reads = None if self._first_reads is None else self._first_reads.copy()
        return twin

    def _note_reading(self) -> None:
        if self._first_reads is not None and not self._are_all_read:
            self._first_reads, self._are_all_read = np.minimum(self._first_reads, self.figure("rounds")), True

    def weights(self) -> Floats:
        self._note_reading()
        return super().weights()

    def own_losses(self) -> Floats:
        losses = _data.allocate(self._shape)
        self._engine.expert_losses(losses.reshape(-1))
        return losses

    def act(self, *, members: Any = None) -> Indices:
        named = checked_members(members, self.size)
        actions = np.empty(self.size if named is None else len(named), np.int64)

        def act(engine: LearnerEngines, rows: Rows) -> None:
            engine.act(own := actions[rows])
            actions[rows] = own
            if named is not None and self._first_reads is not None:
                engine.figure("rounds", rounds := np.empty(len(own)))
                np.minimum.at(self._first_reads, named[rows], rounds)

        with self._lock:
            self._check_idle()
            self._play_round(named, act)
            if named is None:
                self._note_reading()
        return actions

    def update(self, losses: Any = None, payoffs: Any = None, *, members: Any = None) -> Floats:
        with self._lock:
            self._check_idle()
            if payoffs is None and (paid := self._update_if_plain(losses, members)) is not None:
                return paid
            data, name = _data.losses_or_payoffs(losses, payoffs)
            named = checked_members(members, self.size)
            play = self._observe if self._are_bandits else self._learn
            paid = play(data, name, named, self.size if named is None else len(named))
        return paid if name == "losses" else 0.0 - paid

    def _update_if_plain(self, losses: Any, members: Any) -> Floats | None:
        """With few members, reading the arguments in general would take longer than the round."""
        if self._are_bandits:
            return None
        if members is None:
            return self._update_all_if_plain(losses, False)
        return (
            self._engine.update_some(members, losses) if isinstance(self._engine, _core.BatchEngine) else None
        )

    def _update_all_if_plain(self, rows: Any, payoffs: bool) -> Floats | None:
        paid = np.empty(self.size)
        return paid if self._engine.update(rows, payoffs, paid) else None

    def _learn(self, data: Any, name: str, named: Indices | None, count: int) -> Floats:
        losses, matched = stacks.read_round(data, name, self._labels, count)
        if count and losses.shape[-1] != self.n_experts:
            raise ValueError(f"{name} has shape {losses.shape}, but there are {self.n_experts} experts")
        paid = np.empty(count)

        def learn(engine: LearnerEngines, rows: Rows) -> None:
            played = engine.update(
                losses if losses.ndim == 1 else losses[rows], name == "payoffs", own := paid[rows]
            )
            assert played
            paid[rows] = own

        self._play_round(named, learn)
        self._labels = matched.labels or self._labels
        return paid

    def _observe(self, data: Any, name: str, named: Indices | None, count: int) -> Floats:
        values = as_floats(data, f"the {name} of the bandits' actions")
        if len(values) != count:
            raise ValueError(f"{name} has {len(values)} values, but {count} bandits play this round")
        losses = values.copy() if name == "losses" else -values
        self._play_round(named, lambda engine, rows: engine.observe(losses[rows], name == "payoffs"))
        return losses

    def run(
        self,
        losses: Any = None,
        *,
        payoffs: Any = None,
        record: str | Iterable[str] = (),
        progress: bool | None = None,
        threads: int | None = None,
    ) -> BatchResult:
        return self._run(losses, payoffs, record, progress, threads)

    @property
    def _shape(self) -> tuple[int, ...]:
        return self.size, self.n_experts

    def _is_stream(self, data: Any) -> bool:
        return stacks.is_stream_of_rounds(data)

    def _read(self, data: Any, name: str) -> Matrix:
        return stacks.as_stack(data, name, self._labels, self.size)

    def _item_reader(self, name: str) -> ItemReader:
        return partial(stacks.read_item, name=name, members=self.size)

    def _play_if_plain(self, item: Any, payoffs: bool) -> Floats | None:
        with self._lock:
            self._check_idle()
            return self._update_all_if_plain(item, payoffs)

    def _atomically(self, work: Callable[[], T]) -> T:
        with self._running():
            return super()._atomically(work)

    def _result(self, history: History, payoffs: bool, index: Any) -> BatchResult:
        return BatchResult(self.snapshot(), history, self, payoffs, index)

    def _hold(self, models: Sequence[Learner], patterns: Sequence[Learner]) -> None:
        self._engine = _joined([model._engine for model in models], models[0])
        self._patterns = [pattern._with(None) for pattern in patterns]

    def _change_copies(self, change: Change, state: dict[str, Floats]) -> None:
        assert self._seed is not None
        successor, carried = self._patterns[0]._carried(change, state)
        self._engine, self._patterns = _copies(successor, self.size, self._seed), [successor._with(None)]
        self._import(carried | {name: state[name] for name in state.keys() & {"first_read"}})

    def _export(self) -> dict[str, Floats] | None:
        if not isinstance(self._engine, _core.BatchEngine):
            return None
        return self._engine.export() | (
            {} if self._first_reads is None else {"first_read": self._first_reads}
        )

    def _import(self, state: dict[str, Floats]) -> None:
        assert isinstance(self._engine, _core.BatchEngine)
        state = fitted(state, self._patterns[0]._spec)
        self._engine.restore({name: values for name, values in state.items() if name != "first_read"})
        if self._first_reads is not None:
            self._first_reads = state["first_read"].reshape(self.size).copy()
