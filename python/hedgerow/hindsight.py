"""Comparators that see the losses in advance."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks, _data
from hedgerow._data import Floats, Labels
from hedgerow.report.result import Result
from hedgerow.rules.ftpl import LeaderRule, leader_spec
from hedgerow.theory._best_path import Searcher
from hedgerow.theory.guarantees import Evidence


class BestSequence(NamedTuple):
    loss: float
    #: The expert of each round; None unless it was asked for.
    path: NDArray[np.int64] | None
    #: The least loss with at most 0, 1, ... switches.
    loss_by_switches: Floats
    #: The experts' names, which `path` indexes.
    labels: Labels | None = None

    @property
    def payoff(self) -> float:
        return 0.0 - self.loss

    @property
    def payoff_by_switches(self) -> Floats:
        return 0.0 - self.loss_by_switches


class _BestInPayoffs(BestSequence):
    def __repr__(self) -> str:
        names = ("payoff", "path", "payoff_by_switches", "labels")
        return f"BestSequence({', '.join(f'{name}={getattr(self, name)!r}' for name in names)})"


def best_sequence(
    losses: Any = None, switches: int | None = None, path: bool = True, *, payoffs: Any = None
) -> BestSequence:
    """The sequence of experts with the least total loss among those with at most `switches` switches.

    It takes O(T N switches) time for (T, N) losses. A loss of +inf bars an expert from that round.
    With `payoffs` in their place, it finds the greatest total payoff. The result has `loss`, `path`,
    `loss_by_switches` and `labels`, and likewise `payoff` and `payoff_by_switches`.

    >>> best = best_sequence([[0, 1], [1, 0], [1, 0]], switches=1)
    >>> best.loss, best.path, best.loss_by_switches
    (0.0, array([0, 1, 1]), array([1., 0.]))
    """
    data, name = _data.losses_or_payoffs(losses, payoffs)
    switches, matrix = _checks.size("switches", switches, 0), _data.as_matrix(data, name)
    by_switches = _data.allocate((switches + 1,))
    experts = _data.allocate((matrix.rounds,), np.int64) if _checks.flag("path", path) else None
    least = Searcher(matrix, name == "payoffs").best(switches, experts)
    by_switches[: len(least)], by_switches[len(least) :] = least, least[-1]
    kind = BestSequence if name == "losses" else _BestInPayoffs
    return kind(float(least[-1]), experts, by_switches, matrix.labels)


class BeTheLeader(LeaderRule):
    """Follows the leader after the round in question. Nobody could play it, so only its Result is public."""

    def __init__(
        self, n_experts: int, *, perturbation: Floats | None, seed: int = 0, backend: str = "rust"
    ) -> None:
        spec = leader_spec(n_experts, perturbation, foresight=True)
        self._start(spec, {"perturbation": perturbation}, seed, backend)

    def _bound(self, evidence: Evidence) -> float | None:
        head_starts = self._spec.per_expert
        return None if evidence.switches else 0.0 if head_starts is None else float(np.ptp(head_starts))


def be_the_leader(losses: Any = None, *, payoffs: Any = None, perturbation: Any = None) -> Result:
    """Plays in each round the expert who leads once that round is counted.

    Without a `perturbation`, which gives each expert a head start in payoff units, its regret is
    never positive. `history["loss"]` holds the loss of each round, and with `payoffs`,
    `history["payoff"]` its payoff.

    >>> be_the_leader([[0, 1], [2, 0], [0, 2]]).regret
    -2.0
    """
    data, name = _data.losses_or_payoffs(losses, payoffs)
    matrix = _data.as_matrix(data, name)
    if perturbation is not None:
        perturbation = _data.as_row_beside(matrix.match(0), perturbation, "perturbation")[0].copy()
        if len(perturbation) != matrix.width:
            raise ValueError(
                f"perturbation has {len(perturbation)} values, but there are {matrix.width} experts"
            )
        for expert in np.flatnonzero(~(np.abs(perturbation) <= 1e304)):
            raise ValueError(f"expert {expert}: perturbation holds {perturbation[expert]}")
    learner = BeTheLeader(matrix.width, perturbation=perturbation)
    return (
        learner.run(matrix, record="loss")
        if name == "losses"
        else learner.run(payoffs=matrix, record=["loss", "payoff"])
    )
