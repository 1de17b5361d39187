"""Plays one replication through each learner's `run`, for what the core cannot simulate by itself."""

from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core, _data
from hedgerow._data import Floats
from hedgerow.learner.base import Learner
from hedgerow.simulation._plan import MOST_VALUES, Plan, Report, blaming

_MOST_NUMPY_ROUNDS = 1 << 10


def replicate(plan: Plan, replication: int, threads: int | None, report: Report) -> Floats:
    """Each learner's total loss, regret and regret to the planted path, at each checkpoint."""
    seed, points = _core.learner_seed(plan.design.seed, replication), np.array(plan.checkpoints())
    learners = {name: template.start(seed) for name, template in plan.templates.items()}
    measures = np.full((len(learners), len(points), 3), np.nan)
    if plan.built_in is not None and plan.built_in._reactive:
        for name, learner in learners.items():
            with blaming(replication, name):
                learner.run(_adversary(learner, plan.design.rounds, report), progress=False, threads=threads)
        report(plan.design.rounds)
    else:
        measures[..., 2] = _play(plan, replication, learners, threads, report)
    measures[..., :2] = [_totals_at(points, learner) for learner in learners.values()]
    measures[..., 2] += measures[..., 1]
    return measures


def _play(
    plan: Plan, replication: int, learners: dict[Hashable, Learner], threads: int | None, report: Report
) -> Floats:
    """Returns the best expert's loss beyond the planted path's at each checkpoint, or NaN without one."""
    known, path, points = plan.built_in, None, np.array(plan.checkpoints())
    if known is not None and known.switches is not None:
        path = known.path(plan.design.rounds, plan.design.seed, replication)
    most_rounds = max(1, MOST_VALUES // plan.n_experts)
    most_rounds = most_rounds if plan.is_all_in_rust else min(most_rounds, _MOST_NUMPY_ROUNDS)
    # Each learner reads for itself, since each may have its labels in another order.
    readers, (*_, last) = {name: _data.StreamReader("losses") for name in learners}, learners.values()
    # Differences are summed, since totals could be too large to show them.
    best, behind, played = np.full(len(points), np.nan), np.zeros((1, plan.n_experts)), 0
    for item in plan.items(replication):
        for name, learner in learners.items():
            with blaming(replication, name):
                matrix = readers[name].read(item, learner.labels)
                for piece in () if matrix is None else matrix.pieces(most_rounds):
                    learner.run(piece, progress=False, threads=threads)
                    report(piece.rounds if learner is last else 0)
        report(0)
        before, played = played, last.rounds
        if played > plan.design.rounds:
            break
        if path is not None:
            planted = item[np.arange(len(item)), path[before:played]]
            behind = behind[-1] + np.cumsum(item - planted[:, None], axis=0)
            inside = (points > before) & (points <= played)
            best[inside] = behind[points[inside] - before - 1].min(axis=1)
    plan.check_rounds(replication, played)
    return best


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
