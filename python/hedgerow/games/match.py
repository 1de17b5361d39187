"""What `play` returns."""

import math
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from hedgerow import _checks
from hedgerow._data import Floats
from hedgerow.games._local import run
from hedgerow.games._payoffs import ActionLabels
from hedgerow.games._plan import FIGURES, Measures, Plan
from hedgerow.games._seat import PLAYERS, Seat
from hedgerow.learner.base import Learner
from hedgerow.report.game_plots import plot_match
from hedgerow.report.progress import Progress
from hedgerow.report.summary import Summary
from hedgerow.rules.ftpl import LeaderRule
from hedgerow.theory.guarantees import Evidence

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pair: TypeAlias = tuple[Floats, Floats]


class Curves(NamedTuple):
    """One replication, with a row for each checkpoint."""

    #: Each player's mean strategy so far.
    strategies: Pair
    gap: Floats


class Match:
    """Both players' figures in every replication. A pair has the row player's first.

    Attributes:
        strategies: A pair of (replications, actions) arrays: the mean weights over the rounds.
        final_strategies: Likewise, the weights after the last round.
        total_payoff: (2, replications), as earned: by the drawn actions if the game was sampled.
        regret: Likewise, what the best fixed action would have earned beyond that.
        joint: (replications, rows, columns): the share of the rounds in which each pair of actions was
            played, or its mean chance if the game was not sampled. None without `record="joint"`.
        labels: A pair: the actions' names in the order of these arrays, or None.
        checkpoints: The rounds after which `curves` has a value, from the first to the last.
        replication_numbers: The replication that each value is from. In the `partial` match of an
            exception, some are missing.
        seed: The seed that repeats the match.
    """

    def __init__(self, plan: Plan, measures: Measures, labels: ActionLabels) -> None:
        """A match of the replications that have finished."""
        self._plan, self._curves, self.labels = plan, measures.curves, labels
        self.seed, self.rounds = plan.design.seed, plan.design.rounds
        self.checkpoints = np.array(plan.design.checkpoints)
        self.replication_numbers = np.flatnonzero(measures.finished())
        self.replications, finals = len(self.replication_numbers), measures.finals
        if self.replications < len(finals):
            finals = finals[self.replication_numbers]
        self.total_payoff, self.regret = finals[:, :2].T, finals[:, 2:FIGURES].T
        actions, rest = sum(plan.shape), finals[:, FIGURES:]
        self.strategies, self.final_strategies = self._pair(rest), self._pair(rest[:, actions:])
        self.joint = rest[:, 2 * actions :].reshape(-1, *plan.shape) if plan.design.joint else None

    def _pair(self, values: Floats) -> Pair:
        rows, columns = self._plan.shape
        return values[:, :rows], values[:, rows : rows + columns]

    def _gains(self, strategies: Pair) -> Floats:
        return np.array([s.gain(strategies[s.player], strategies[1 - s.player]) for s in self._plan.seats])

    @cached_property
    def _final_gains(self) -> Floats:
        return self._gains(self.strategies)

    @property
    def gap(self) -> Floats:
        """What the two players could gain, in sum, by best replies to `strategies`: 0 at an equilibrium."""
        gap: Floats = self._final_gains.sum(axis=0)
        return gap

    def learner(self, player: int, replication: int = 0) -> Learner:
        """A new learner with the parameters and the seed that player 0 or 1 had in that replication."""
        return self._plan.learner(
            _checks.position("player", player, 2), _checks.count("replication", replication)
        )

    def curves(self, replication: int | None = None) -> Curves:
        """The mean strategies and their gap at the `checkpoints`, by default of the first replication.

        Those of the first eight are kept. A later one is played again, in this process.
        """
        number = int(self.replication_numbers[0]) if replication is None else replication
        if (number := _checks.count("replication", number)) not in self.replication_numbers:
            raise IndexError(f"there is no replication {number} in this match")
        first, curves = 0, self._curves
        if number >= len(curves):
            plan = self._plan._replace(design=self._plan.design._replace(joint=False))
            first = number - number % plan.design.share
            measures = plan.allocate(replications := range(first, number + 1), kept=number + 1)
            with Progress(None, self.rounds * len(replications)) as bar:
                run(plan, replications, measures, None, bar)
            curves = measures.curves
        strategies = self._pair(curves[number - first].copy())
        return Curves(strategies, self._gains(strategies).sum(axis=0))

    def _bound(self, seat: Seat) -> tuple[float | None, str | None]:
        """What a theorem allows the mean regret to be, or else why none applies."""
        learner, design = seat.template.learner, self._plan.design
        evidence = Evidence(self.rounds, 0, seat.spread(), reactive=True)
        if design.alternate and (design.sampled or isinstance(learner, LeaderRule)):
            return None, "under alternation the other player sees a draw before it is paid for"
        if (bound := learner._bound(evidence)) is not None and math.isfinite(bound):
            return bound, None
        return None, learner._caveat(evidence) or "no theorem covers this rule against an opponent who reacts"

    def summary(self) -> Summary:
        """Each player's mean figures and the bound on their regret, and below them the gap."""
        rows: dict[str, dict[str, Any]] = {}
        notes = [f"gap: {self.gap.mean():.6g}"]
        if self.replications > 1:
            notes[0] += f", from {self.gap.min():.3g} to {self.gap.max():.3g}"
        for player, seat in enumerate(self._plan.seats):
            (bound, reason), strategy = self._bound(seat), self.strategies[player].mean(axis=0)
            rows[PLAYERS[player]] = {
                "total payoff": float(self.total_payoff[player].mean()),
                "regret": float(self.regret[player].mean()),
                "bound": bound,
                "most played": (self.labels[player] or range(len(strategy)))[int(strategy.argmax())],
                "its weight": float(strategy.max()),
            }
            notes += [f"The {PLAYERS[player]} player has no bound: {reason}."] if reason else []
        row, column = (seat.template.learner for seat in self._plan.seats)
        length = f"means over {self.replications} replications of " if self.replications > 1 else ""
        return Summary(rows, f"{row!r} against {column!r}: {length}{self.rounds} rounds", "\n".join(notes))

    def plot(self, ax: "Axes | None" = None, *, replication: int | None = None) -> "Axes":
        """Draws one replication's gap over the rounds, and below it each player's mean strategy so far."""
        strategies, gap = self.curves(replication)
        players = {name: (strategies[player], self.labels[player]) for player, name in enumerate(PLAYERS)}
        return plot_match(self.checkpoints, gap, players, ax)

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
