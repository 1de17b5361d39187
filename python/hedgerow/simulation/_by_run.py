"""Plays one replication through each learner's `run`, for what the core cannot simulate by itself."""

from collections.abc import Hashable, Iterator

import numpy as np
from numpy.typing import NDArray

from hedgerow import _core, _data
from hedgerow._data import Floats
from hedgerow.learner.base import Learner
from hedgerow.simulation._ledger import Ledger
from hedgerow.simulation._own_rule import OwnPlayer, OwnRule
from hedgerow.simulation._plan import MOST_VALUES, Plan, Report, blaming

_MOST_NUMPY_ROUNDS = 1 << 10


def replicate(plan: Plan, replication: int, threads: int | None, report: Report) -> tuple[Floats, Floats]:
    """The learners' finals and their regrets at each checkpoint, as `Measures.record` takes them."""
    seed, points = _core.learner_seed(plan.design.seed, replication), np.array(plan.checkpoints())
    learners = {
        name: OwnPlayer(template, seed, points, report)
        if isinstance(template, OwnRule)
        else template.start(seed)
        for name, template in plan.templates.items()
    }
    finals, regrets = np.full((len(learners), 4), np.nan), np.full((len(learners), len(points), 2), np.nan)
    if plan.built_in is not None and plan.built_in._reactive:
        for name, learner in learners.items():
            with blaming(replication, name):
                if isinstance(learner, OwnPlayer):
                    learner.face_adversary(plan.design.rounds)
                else:
                    losses = _adversary(learner, plan.design.rounds, report)
                    learner.run(losses, progress=False, threads=threads)
        report(plan.design.rounds)
    else:
        regrets[..., 1] = _play(plan, replication, learners, points, threads, report)
    for place, learner in enumerate(learners.values()):
        finals[place, 0] = learner.total_loss
        if isinstance(learner, OwnPlayer):
            regrets[place, :, 0] = learner.ledger.regrets
        else:
            regrets[place, :, 0], finals[place, 3] = _regrets_at(points, learner), learner._engine.spread()
    regrets[..., 1] += regrets[..., 0]
    finals[:, 1:3] = regrets[:, -1]
    return finals, regrets


def _play(
    plan: Plan,
    replication: int,
    learners: dict[Hashable, Learner | OwnPlayer],
    points: NDArray[np.int64],
    threads: int | None,
    report: Report,
) -> Floats:
    """Returns the best expert's loss beyond the planted path's at each checkpoint, or NaN without one."""
    known, path = plan.built_in, None
    if known is not None and known.switches is not None:
        path = known.path(plan.design.rounds, plan.design.seed, replication)
    most_rounds = max(1, MOST_VALUES // plan.n_experts)
    most_rounds = most_rounds if plan.is_all_in_rust else min(most_rounds, _MOST_NUMPY_ROUNDS)
    # Each learner reads for itself, since each may have its labels in another order.
    readers, (*_, last) = {name: _data.StreamReader(plan.noun) for name in learners}, learners.values()
    planted, played = Ledger(plan.n_experts, points), 0
    for item in plan.items(replication):
        for name, learner in learners.items():
            with blaming(replication, name):
                matrix = readers[name].read(item, learner.labels)
                for piece in () if matrix is None else matrix.pieces(most_rounds):
                    if isinstance(learner, OwnPlayer):
                        learner.run(piece, plan.payoffs)
                    else:
                        losses, payoffs = (None, piece) if plan.payoffs else (piece, None)
                        learner.run(losses, payoffs=payoffs, progress=False, threads=threads)
                    report(piece.rounds if learner is last else 0)
        report(0)
        before, played = played, last.rounds
        if played > plan.design.rounds:
            break
        if path is not None:
            # The block was generated for this call, and the learners have finished with it.
            planted.add(np.subtract(item[np.arange(len(item)), path[before:played], None], item, out=item))
    plan.check_rounds(replication, played)
    return -planted.regrets


def _adversary(learner: Learner, rounds: int, report: Report) -> Iterator[Floats]:
    """The losses of `environments.Adversary`."""
    losses = np.zeros(learner.n_experts)
    for _ in range(rounds):
        report(0)
        action = learner.act()
        yield losses
        losses = (np.arange(learner.n_experts) == action).astype(float)


def _regrets_at(points: NDArray[np.int64], learner: Learner) -> Floats:
    """The learner's regret after each of these rounds, the last among them."""
    stride, curve = learner._engine.curve()
    return np.append(curve.reshape(-1, 2)[points[:-1] // stride - 1, 1], learner._engine.regret())
