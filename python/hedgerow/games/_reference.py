"""A replication of a game in plain NumPy, through the learners' public methods."""

import numpy as np

from hedgerow._data import Floats
from hedgerow.games._plan import Plan
from hedgerow.games._seat import Seat
from hedgerow.learner.base import Learner
from hedgerow.simulation._plan import Report


class _Player:
    def __init__(self, seat: Seat, learner: Learner, sampled: bool) -> None:
        self.seat, self.learner, self.sampled, self.payoffs = seat, learner, sampled, seat.payoffs()
        self.earned, self.regrets, self.strategies = 0.0, *np.zeros((2, learner.n_experts))

    def move(self) -> Floats:
        """The weights, or all the weight on the action drawn."""
        if not self.sampled:
            return self.learner.weights
        move = np.zeros(self.learner.n_experts)
        move[self.learner.act()] = 1.0
        return move

    def learn(self, other_move: Floats, emphasis: int) -> None:
        payoffs, move = self.payoffs @ other_move, self.move()
        self.earned += float(move @ payoffs)
        self.regrets += payoffs - move @ payoffs
        self.strategies += emphasis * self.learner.weights
        if self.seat.is_bandit:
            self.learner.update(max(self.seat.top - move @ payoffs, 0.0))
        else:
            self.learner.update(payoffs=payoffs)


def replicate(plan: Plan, replication: int, report: Report) -> tuple[list[Floats], Floats]:
    """The parts of its row of the finals, and its curve."""
    design, joint, curve, total = plan.design, np.zeros(plan.shape), [], 0
    row, column = (_Player(s, plan.learner(s.player, replication), design.sampled) for s in plan.seats)
    for played in range(1, design.rounds + 1):
        row_move, column_move = row.move(), column.move()
        if design.joint:
            joint += np.outer(row_move, column_move)
        emphasis = played if design.linear else 1
        total += emphasis
        row.learn(column_move, emphasis)
        column.learn(row.move() if design.alternate else row_move, emphasis)
        if played in design.checkpoints:
            curve.append(np.append(row.strategies, column.strategies) / total)
        report(1)
    figures = np.array([row.earned, column.earned, row.regrets.max(), column.regrets.max()])
    finals = [figures, curve[-1], row.learner.weights, column.learner.weights]
    return [*finals, joint / design.rounds] if design.joint else finals, np.array(curve)
