"""Runs learners against an environment over many replications, here or on an executor."""

import itertools
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from hedgerow import _checks, _core
from hedgerow import _data as _inputs
from hedgerow._data import Floats
from hedgerow._learner import Learner, Template
from hedgerow._progress import Progress
from hedgerow.environments import Environment
from hedgerow.result import Result
from hedgerow.study import Study

LossFunction: TypeAlias = "Callable[[np.random.Generator, int], Any]"

# Enough tasks to keep a cluster busy and lose little with a worker, and few enough to schedule cheaply.
_MOST_TASKS = 256


def simulate(
    learners: Mapping[Any, Learner] | Learner,
    environment: "Environment | LossFunction",
    rounds: int,
    replications: int = 1,
    seed: _checks.Seed = None,
    executor: Any = None,
    *,
    progress: bool | None = None,
    threads: int | None = None,
) -> Study:
    """Plays each learner from its first round on the same generated losses, `replications` times.

    Args:
        learners: Templates by name. They stay unchanged; only their parameters are used.
        environment: One of `hedgerow.environments`, or a function from a NumPy `Generator` and a
            number of rounds to a loss matrix or an iterable of blocks.
        rounds: The length of each replication.
        replications: How many independent replications to run.
        seed: Fixes the losses and replaces the learners' seeds.
        executor: A `concurrent.futures.Executor` or a Dask `Client`. It changes no bit of the result.
        progress: Whether to draw a bar. By default one appears on long work in a terminal or notebook.
        threads: The most threads to use: by default all cores, or with an executor one for each task.

    >>> import hedgerow as hr
    >>> study = simulate({"hedge": hr.Hedge(2)}, hr.environments.Bernoulli([0.4, 0.6]), 1000, 20, seed=0)
    >>> study.regret["hedge"].shape
    (20,)
    """
    plan = _Plan(
        _templates(learners, environment), environment, _checks.count("rounds", rounds, 1), _checks.seed(seed)
    )
    replications, threads = _checks.size("replications", replications), _checks.threads(threads)
    with Progress(progress, plan.rounds * replications) as bar:
        if executor is None:
            measures = plan.run(0, replications, threads, bar)
        else:
            measures = _distribute(plan, replications, executor, threads or 1, bar)
    known = environment if isinstance(environment, Environment) else None
    return Study(plan.templates, known, plan.seed, plan.checkpoints(), measures)


def _templates(learners: Any, environment: Any) -> dict[Hashable, Template]:
    if not isinstance(environment, Environment) and (
        not callable(environment) or isinstance(environment, type)
    ):
        raise TypeError(
            f"environment must be one of hedgerow.environments or a function, not {environment!r:.60}"
        )
    named = {type(learners).__name__: learners} if isinstance(learners, Learner) else learners
    if not isinstance(named, Mapping) or not all(isinstance(learner, Learner) for learner in named.values()):
        raise TypeError("learners must be a learner, or a dict from names to learners")
    if not named:
        raise ValueError("learners is empty")
    first = next(iter(named))
    owner, sized = (
        ("the environment", environment)
        if isinstance(environment, Environment)
        else (f"learner {first!r}", named[first])
    )
    for name, learner in named.items():
        if learner.n_experts != sized.n_experts:
            raise ValueError(
                f"learner {name!r} has {learner.n_experts} experts, but {owner} has {sized.n_experts}"
            )
    return {name: Template(learner) for name, learner in named.items()}


@dataclass(frozen=True)
class _Plan:
    """All that a task needs. It holds seeds and parameters, and no losses or state."""

    templates: dict[Hashable, Template]
    environment: "Environment | LossFunction"
    rounds: int
    seed: int

    def checkpoints(self) -> list[int]:
        return _core.checkpoints(next(iter(self.templates.values())).learner.n_experts, self.rounds)

    def allocate(self, replications: int) -> Floats:
        """Room for the learner's, the best expert's and the planted path's loss at each checkpoint."""
        return _inputs.allocate((replications, len(self.templates), len(self.checkpoints()), 3))

    def run(self, start: int, stop: int, threads: int | None, bar: Progress | None = None) -> Floats:
        measures, learners = (
            self.allocate(stop - start),
            {name: t.learner for name, t in self.templates.items()},
        )
        if isinstance(self.environment, Environment) and all(t.backend == "rust" for t in learners.values()):
            recipes = [(repr(name), learner._recipe) for name, learner in learners.items()]
            flat = measures.reshape(-1)
            self.environment._generator().simulate(
                recipes, self.rounds, self.seed, (start, stop), flat, threads, bar
            )
        else:
            for replication, out in zip(range(start, stop), measures, strict=True):
                self._replicate(replication, out, threads, bar or (lambda rounds: None))
        return measures

    def _replicate(
        self, replication: int, out: Floats, threads: int | None, bar: Callable[[int], None]
    ) -> None:
        """One replication through `run`, for a user's environment or the NumPy backend."""
        seed, points = _core.learner_seed(self.seed, replication), np.array(self.checkpoints())
        learners = {name: template.start(seed) for name, template in self.templates.items()}
        known = self.environment if isinstance(self.environment, Environment) else None
        path = (
            None
            if known is None or known.switches is None
            else known.path(self.rounds, self.seed, replication)
        )
        out[..., 2], played, planted = np.nan, 0, 0.0

        def play(name: Hashable, losses: Any) -> None:
            try:
                learners[name].run(losses, progress=False, threads=threads)
            except (TypeError, ValueError) as error:
                raise type(error)(f"replication {replication}, learner {name!r}, {error}") from error

        if known is not None and known._reactive:
            for name, learner in learners.items():
                play(name, _adversary(learner, self.rounds))
            bar(played := self.rounds)
        else:
            for block in self._blocks(replication):
                for name in learners:
                    play(name, block)
                before, played = played, next(iter(learners.values())).rounds
                if played > self.rounds:
                    break
                if path is not None:
                    totals = planted + np.cumsum(block[np.arange(len(block)), path[before:played]])
                    inside = (points > before) & (points <= played)
                    out[:, inside, 2], planted = totals[points[inside] - before - 1], totals[-1]
                bar(played - before)
        if played != self.rounds:
            gave = played if played < self.rounds else "more"
            raise ValueError(
                f"replication {replication}: asked for {self.rounds} rounds, the environment gave {gave}"
            )
        for learner, measures in zip(learners.values(), out, strict=True):
            curve = Result(learner, {}).curve
            kept = np.isin(curve.rounds, points)
            measures[:, 0], measures[:, 1] = curve.loss[kept], curve.loss[kept] - curve.regret[kept]

    def _blocks(self, replication: int) -> Iterable[Any]:
        if isinstance(self.environment, Environment):
            yield from self.environment._blocks(self.rounds, self.seed, replication)
            return
        generator = np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=(replication,)))
        try:
            losses = self.environment(generator, self.rounds)
            # An item of a stream may be a row, which `run` takes only from a stream.
            yield from ([item] for item in losses) if _inputs.is_stream(losses) else [losses]
        except Exception as error:
            raise RuntimeError(f"replication {replication}: the environment raised {error!r}") from error


def _adversary(learner: Learner, rounds: int) -> Iterable[Floats]:
    """The losses of `environments.Adversary`."""
    losses = np.zeros(learner.n_experts)
    for _ in range(rounds):
        action = learner.act()
        yield losses
        losses = (np.arange(learner.n_experts) == action).astype(float)


def _distribute(plan: _Plan, replications: int, executor: Any, threads: int, bar: Progress) -> Floats:
    from concurrent.futures import as_completed

    if hasattr(executor, "get_executor"):
        executor = executor.get_executor(pure=False)
    if not hasattr(executor, "submit"):
        raise TypeError(
            f"executor must be a concurrent.futures.Executor or a Dask Client, not {type(executor).__name__}"
        )
    measures, tasks = plan.allocate(replications), min(replications, _MOST_TASKS)
    edges = [replications * task // tasks for task in range(tasks + 1)]
    futures = {}
    try:
        for start, stop in itertools.pairwise(edges):
            futures[executor.submit(plan.run, start, stop, threads)] = slice(start, stop)
        for future in as_completed(list(futures)):
            done = futures.pop(future)
            measures[done] = future.result()
            bar((done.stop - done.start) * plan.rounds)
    finally:
        for future in futures:
            future.cancel()
    return measures
