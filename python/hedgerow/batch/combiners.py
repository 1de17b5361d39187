"""A batch of combiners."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from hedgerow import _checks, _core, _data
from hedgerow._data import Floats, Labels, stacks
from hedgerow._data.arrays import as_plain, real_array
from hedgerow._data.stacked_forecasts import StackedForecasts, check_round
from hedgerow._engine import feed
from hedgerow.batch.engines import CombinerEngines, Indices, numbered_as, rows_of
from hedgerow.batch.learners import check_learners_alike
from hedgerow.batch.lone import LoneCombiner
from hedgerow.batch.members import Members, Rows, checked_members
from hedgerow.batch.sections import CombinerSections, Section, by_kind
from hedgerow.forecast.combiner import Combiner
from hedgerow.learner.base import Learner
from hedgerow.report.batch_combination import BatchCombination
from hedgerow.report.partial import keeping_partial
from hedgerow.report.progress import Progress
from hedgerow.roster.change import Change
from hedgerow.roster.combiner import carried_combiners
from hedgerow.saving.migrations import fitted

# Marks the learners' state among the combiners' own.
_OF_LEARNERS = "learner."
# Stands for no outcomes, since None is a missing one.
_UNKNOWN = object()


def _can_share(engine: Any) -> bool:
    """The core plays together only combiners that have no round waiting."""
    return isinstance(engine, _core.CombinerEngine) and not len(engine.export()["waiting"])


def _joined_state(own: dict[str, Floats], learners: dict[str, Floats]) -> dict[str, Floats]:
    return own | {_OF_LEARNERS + name: values for name, values in learners.items()}


def _split_state(state: dict[str, Floats]) -> tuple[dict[str, Floats], dict[str, Floats]]:
    theirs = {name for name in state if name.startswith(_OF_LEARNERS)}
    own = {name: state[name] for name in state.keys() - theirs}
    return own, {name.removeprefix(_OF_LEARNERS): state[name] for name in theirs}


def _lone_sections(engine: CombinerEngines) -> list[Section[LoneCombiner]]:
    sections = engine.sections if isinstance(engine, CombinerSections) else [Section(np.array([0]), engine)]
    return [Section(members, part) for members, part in sections if isinstance(part, LoneCombiner)]


class CombinerMembers(Members[Combiner, CombinerEngines]):
    _own = Members._own | {"_learner"}

    def __init__(self, models: Sequence[Combiner], size: int, seed: int | None) -> None:
        super().__init__([model._snapshot() for model in models], size, seed)
        #: The first member's, for what they all share. None until the default one has been sized.
        self._learner: Learner | None = None
        self._engine = CombinerSections([], 0, "rust")
        if sizes := [model._parts[0].n_experts for model in models if model._parts is not None]:
            self._start(sizes[0])

    def _start(self, n_experts: int) -> None:
        """Builds the engine. Members without a learner get the default one, of this size."""
        parts = [pattern._parts_for(n_experts) for pattern in self._patterns]
        check_learners_alike([learner for learner, _ in parts])
        (learner, first), engines = parts[0], [engine for _, engine in parts]
        if self._seed is None:
            self._engine = self._joined(engines, learner)
        elif isinstance(first, _core.CombinerEngine) and _can_share(first):
            self._engine = _core.CombinerBatchEngine.copies(first, self.size)
        else:
            self._engine = self._joined(engines * self.size, learner)
        self._patterns = [pattern._with(own) for pattern, own in zip(self._patterns, parts, strict=True)]
        self._learner = learner

    @staticmethod
    def _joined(engines: list[Any], like: Learner, delay: int = 0) -> CombinerEngines:
        sharing = {at: engine for at, engine in enumerate(engines) if not delay and _can_share(engine)}
        sections: list[Section[CombinerEngines]] = by_kind(sharing, _core.CombinerBatchEngine.of)
        if len(sections) == 1 and len(sharing) == len(engines):
            return sections[0].engine
        for at, engine in enumerate(engines):
            if at not in sharing:
                sections.append(Section(np.array([at]), LoneCombiner(engine.copy(), delay)))
        return CombinerSections(sections, like.n_experts, like.backend)

    def _regrouped(self, engine: CombinerEngines, size: int, delay: int = 0) -> CombinerEngines:
        """The members as they can play now. Who plays alone depends only on the state and the delay."""
        if not delay and not _lone_sections(engine):
            return engine
        assert self._learner is not None
        return self._joined([engine.member(index) for index in range(size)], self._learner, delay)

    def _take(self, engine: CombinerEngines, members: Indices) -> CombinerEngines:
        return self._regrouped(engine.take(members), len(members))

    @contextmanager
    def _adopting(self, n_experts: int, labels: Labels | None) -> Iterator[None]:
        """Takes on the size and the labels of the first forecasts, unless the call fails."""
        before = self._learner, self._engine, self._patterns, self._labels
        try:
            if self._learner is None:
                self._start(n_experts)
            self._labels = labels or self._labels
            yield
        except Exception:
            self._learner, self._engine, self._patterns, self._labels = before
            raise

    @property
    def n_experts(self) -> int | None:
        return None if self._learner is None else self._learner.n_experts

    def member(self, index: int) -> Combiner:
        pattern = self._pattern(index)
        combiner = pattern._with(pattern._parts and (pattern._parts[0], self._engine.member(index)))
        combiner._labels = self._labels
        return combiner

    def start_with(self, others: "CombinerMembers") -> None:
        """Replaces the first members by copies of these, who are of the same kind."""
        self._engine.put(np.arange(others.size), others._engine)

    def rounds(self) -> Indices:
        return np.zeros(self.size, np.int64) if self._learner is None else super().rounds()

    def _read(
        self, forecasts: Any, awake: Any, count: int, outcomes: Any = None
    ) -> tuple[Floats, Floats | None, Labels | None]:
        """One round's forecasts and confidences, with a row for each member who plays."""
        rows, matched = stacks.read_round(forecasts, "forecasts", self._labels, count)
        if rows.ndim == 2 and not isinstance(forecasts, np.ndarray):
            awake = check_round(forecasts, rows, matched, outcomes, awake, are_new=self._labels is None)
        shape = count, self.n_experts or rows.shape[-1]
        rows = stacks.broadcast(rows, "forecasts", shape)
        if awake is None:
            return rows, None, matched.labels
        confidences, matched = stacks.read_rows_beside(matched, awake, "awake")
        return rows, stacks.broadcast(confidences, "awake", shape), matched.labels

    def predict(self, forecasts: Any, awake: Any = None, *, members: Any = None) -> Floats:
        return self._step(forecasts, _UNKNOWN, awake, members)

    def update(self, forecasts: Any, outcomes: Any, awake: Any = None, *, members: Any = None) -> Floats:
        return self._step(forecasts, outcomes, awake, members)

    def _step(self, forecasts: Any, outcomes: Any, awake: Any, members: Any) -> Floats:
        named, learns = checked_members(members, self.size), outcomes is not _UNKNOWN
        predictions = np.empty(count := self.size if named is None else len(named))
        is_plain = type(forecasts) is np.ndarray and forecasts.shape == (count, self.n_experts)
        if is_plain and named is awake is None and isinstance(self._engine, _core.CombinerBatchEngine):
            # With few members, the general way would take several times as long as the round.
            rows = as_plain(real_array(forecasts, "forecasts"))
            observed = stacks.one_for_each(outcomes, "outcomes", count) if learns else None
            with self._lock:
                if learns:
                    self._check_idle()
                self._engine.step(rows, observed, None, predictions)
            return predictions
        rows, confidences, labels = self._read(forecasts, awake, count, outcomes if learns else None)
        observed = stacks.one_for_each(outcomes, "outcomes", count) if learns else None

        def step(engine: CombinerEngines, own: Rows) -> None:
            engine.step(rows[own], rows_of(observed, own), rows_of(confidences, own), out := predictions[own])
            predictions[own] = out

        with self._lock:
            if learns or named is not None:
                self._check_idle()
            with self._adopting(rows.shape[1], labels):
                if learns and named is None:
                    self._engine = self._regrouped(self._engine, self.size)
                self._play_round(named, step)
        return predictions

    def run(
        self,
        forecasts: Any,
        outcomes: Any,
        awake: Any = None,
        delay: int = 0,
        record: str | Iterable[str] = (),
        *,
        progress: bool | None = None,
        threads: int | None = None,
    ) -> BatchCombination:
        delay, threads = _checks.count("delay", delay), _checks.threads(threads)
        recording = bool(_checks.choices("record", record, ["weights"]))
        data = StackedForecasts(forecasts, outcomes, awake, self._labels, self.size)
        width = data.forecasts.width
        data.forecasts.check_width(self.n_experts or width)
        with self._running(), self._adopting(width, data.labels):
            self._engine = self._regrouped(self._engine, self.size, delay)
            with self._engine:
                return self._play(data, recording, progress, threads)

    def _play(
        self, data: StackedForecasts, recording: bool, progress: bool | None, threads: int | None
    ) -> BatchCombination:
        (rounds, width), start = data.forecasts.shape, int(self.rounds()[0])
        predictions = _data.allocate((rounds, self.size))
        weights = _data.allocate((rounds, self.size, width)) if recording else None
        flat = predictions.reshape(-1), None if weights is None else weights.reshape(-1)

        def of_the_first(done: int) -> BatchCombination:
            history = {} if weights is None else {"weights": weights[:done]}
            score = self.figure("total_loss"), self.figure("scored_rounds")
            return BatchCombination(
                repr(self), predictions[:done], history, self.weights(), self._labels, *score
            )

        with keeping_partial(of_the_first, lambda: int(self.rounds()[0]) - start, rounds):
            with Progress(progress, rounds) as bar:
                feed(
                    data.blocks(), lambda first, *block: self._engine.play(block, *flat, first, threads), bar
                )
            for members, lone in _lone_sections(self._engine):
                with numbered_as(members):
                    lone.check_backlog()
            return of_the_first(rounds)

    def _hold(self, models: Sequence[Combiner], patterns: Sequence[Combiner]) -> None:
        parts = [model._parts for model in models if model._parts is not None]
        self._learner, self._patterns = parts[0][0], patterns
        self._engine = self._joined([engine for _, engine in parts], self._learner)

    def _change_copies(self, change: Change, state: dict[str, Floats]) -> None:
        assert isinstance(self._engine, _core.CombinerBatchEngine)
        assert self._learner is not None
        (own, learners), weights = _split_state(state), np.empty((self.size, self._learner.n_experts))
        self._engine.learners().weights(weights.reshape(-1))
        successor, learners = self._learner._carried(change, learners)
        # The engine must be of the new state's kind, which a changed member is.
        first = self._changed_member(0, change)
        self._patterns = [first._with((successor._with(None), first._parts_for(change.n_experts)[1]))]
        self._start(change.n_experts)
        self._import(_joined_state(carried_combiners(change, own, weights), learners))

    def _export(self) -> dict[str, Floats] | None:
        if not isinstance(self._engine, _core.CombinerBatchEngine):
            return {} if self._learner is None else None
        return _joined_state(self._engine.export(), self._engine.learners().export())

    def _import(self, state: dict[str, Floats]) -> None:
        if self._learner is None:
            return
        assert isinstance(self._engine, _core.CombinerBatchEngine)
        own, theirs = _split_state(state)
        (learners := self._engine.learners()).restore(fitted(theirs, self._learner._spec))
        self._engine.with_learners(learners)
        self._engine.restore(own)
