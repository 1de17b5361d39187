"""Plays replications in this process: in the core if it can, or else through each learner's `run`."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core, _data
from hedgerow._data import Floats
from hedgerow.environments import Environment
from hedgerow.learner.base import Learner
from hedgerow.simulation.template import Template

LossFunction: TypeAlias = "Callable[[np.random.Generator, int], Any]"
#: Hears often of the rounds done since it last heard, and may raise to stop the work.
Report: TypeAlias = Callable[[int], None]

# What `run` is given between two reports: a few tenths of a second's work at most.
_MOST_VALUES = 1 << 22
_MOST_NUMPY_ROUNDS = 1 << 10


def finished(measures: Floats) -> NDArray[np.bool_]:
    """Which replications have been written since `Plan.allocate`."""
    return ~np.isnan(measures[:, -1, -1, 0])


@dataclass(frozen=True)
class Plan:
    """All that a task needs. It holds seeds and parameters, and no losses or state."""

    templates: dict[Hashable, Template]
    environment: "Environment | LossFunction"
    rounds: int
    seed: int

    @property
    def built_in(self) -> Environment | None:
        return self.environment if isinstance(self.environment, Environment) else None

    @property
    def _n_experts(self) -> int:
        return next(iter(self.templates.values())).learner.n_experts

    @property
    def _all_in_rust(self) -> bool:
        return all(template.learner.backend == "rust" for template in self.templates.values())

    @property
    def _piece_rounds(self) -> int:
        rounds = max(1, _MOST_VALUES // self._n_experts)
        return rounds if self._all_in_rust else min(rounds, _MOST_NUMPY_ROUNDS)

    def checkpoints(self) -> list[int]:
        return _core.checkpoints(self._n_experts, self.rounds)

    def allocate(self, replications: int) -> Floats:
        """Room for the learner's loss, regret and regret to the planted path at each checkpoint."""
        measures = _data.allocate((replications, len(self.templates), len(self.checkpoints()), 3))
        measures[:, -1, -1, 0] = np.nan
        return measures

    def run(self, replications: range, out: Floats, threads: int | None, report: Report) -> None:
        """Writes each replication's measures as it ends. Of several that fail, the lowest one raises."""
        if self.built_in is not None and self._all_in_rust:
            self._run_in_core(self.built_in._checked()._generator(), replications, out, threads, report)
        else:
            for row, replication in enumerate(replications):
                out[row] = self._replicate(replication, threads, report)

    def _run_in_core(
        self,
        generator: _core.Generator,
        replications: range,
        out: Floats,
        threads: int | None,
        report: Report,
    ) -> None:
        specs = [(repr(name), template.learner._spec) for name, template in self.templates.items()]

        def play(rows: slice) -> None:
            span = replications[rows].start, replications[rows].stop
            generator.simulate(specs, self.rounds, self.seed, span, out[rows].reshape(-1), threads, report)

        try:
            return play(slice(None))
        except ValueError as error:
            if threads == 1 or len(replications) == 1:
                raise
            first_to_fail = error
        # Threads race to fail. In order, the replications that were cut short always give the same error.
        for row in np.flatnonzero(~finished(out)):
            play(slice(row, row + 1))
        raise first_to_fail

    def _replicate(self, replication: int, threads: int | None, report: Report) -> Floats:
        """One replication through `run`, for a user's environment or the NumPy backend."""
        seed, points = _core.learner_seed(self.seed, replication), np.array(self.checkpoints())
        learners = {name: template.start(seed) for name, template in self.templates.items()}
        known, path = self.built_in, None
        if known is not None and known.switches is not None:
            path = known.path(self.rounds, self.seed, replication)
        measures, played = np.full((len(learners), len(points), 3), np.nan), 0
        # Each expert's loss beyond the planted path's. Totals could be too large to show the difference.
        behind = np.zeros((1, self._n_experts))

        # Each learner reads for itself, since each may have its labels in another order.
        readers = {name: _data.StreamReader("losses") for name in learners}
        *_, last = learners.values()

        if known is not None and known._reactive:
            for name, learner in learners.items():
                with _blaming(replication, name):
                    learner.run(_adversary(learner, self.rounds, report), progress=False, threads=threads)
            report(played := self.rounds)
        else:
            for item in self._items(replication):
                for name, learner in learners.items():
                    with _blaming(replication, name):
                        matrix = readers[name].read(item, learner.labels)
                        for piece in () if matrix is None else matrix.pieces(self._piece_rounds):
                            learner.run(piece, progress=False, threads=threads)
                            report(piece.rounds if learner is last else 0)
                report(0)
                before, played = played, last.rounds
                if played > self.rounds:
                    break
                if path is not None:
                    planted = item[np.arange(len(item)), path[before:played]]
                    behind = behind[-1] + np.cumsum(item - planted[:, None], axis=0)
                    inside = (points > before) & (points <= played)
                    measures[:, inside, 2] = behind[points[inside] - before - 1].min(axis=1)
        if played != self.rounds:
            gave = played if played < self.rounds else "more"
            raise ValueError(
                f"replication {replication}: asked for {self.rounds} rounds, the environment gave {gave}"
            )
        measures[..., :2] = [_totals_at(points, learner) for learner in learners.values()]
        measures[..., 2] += measures[..., 1]
        return measures

    def _items(self, replication: int) -> Iterator[Any]:
        """A replication's losses, as rows or blocks."""
        if isinstance(self.environment, Environment):
            yield from self.environment._blocks(self.rounds, self.seed, replication)
            return
        generator = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(replication,)))
        try:
            losses = self.environment(generator, self.rounds)
            if _data.is_stream(losses):
                yield from losses
                return
        except Exception as error:
            raise RuntimeError(f"replication {replication}: the environment raised {error!r}") from error
        if not _data.is_block(losses):
            raise ValueError(
                f"replication {replication}: the environment must give a (rounds, experts) matrix "
                f"or an iterator of blocks, not {losses!r:.60}"
            )
        yield losses


@contextmanager
def _blaming(replication: int, name: Hashable) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError) as error:
        raise type(error)(f"replication {replication}, learner {name!r}, {error}") from error


def _adversary(learner: Learner, rounds: int, report: Report) -> Iterator[Floats]:
    """The losses of `environments.Adversary`."""
    losses = np.zeros(learner.n_experts)
    for _ in range(rounds):
        report(0)
        action = learner.act()
        yield losses
        losses = (np.arange(learner.n_experts) == action).astype(float)


def _totals_at(points: NDArray[np.int64], learner: Learner) -> Floats:
    """The learner's total loss and regret after each of these rounds, the last among them."""
    stride, curve = learner._engine.curve()
    last = [learner.total_loss, learner._engine.regret()]
    return np.vstack([curve.reshape(-1, 2)[points[:-1] // stride - 1], last])
