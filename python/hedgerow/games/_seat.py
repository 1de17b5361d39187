"""One player of a game: a learner's parameters, and payoffs that suit them."""

import math
from typing import NamedTuple, Self

import numpy as np

from hedgerow._data import Floats
from hedgerow._reference.engine import _SLACK
from hedgerow.learner.base import Learner
from hedgerow.simulation.template import Template

PLAYERS = ("row", "column")


class Seat(NamedTuple):
    #: 0 for the row player and 1 for the column player.
    player: int
    template: Template
    #: Times `sign`, the payoffs. A zero-sum game has one matrix for both players.
    matrix: Floats
    sign: float
    #: The payoff that the learner takes for a loss of 0.
    top: float = 0.0

    @classmethod
    def checked(cls, player: int, learner: Learner, matrix: Floats, sign: float, sampled: bool) -> Self:
        seat, limits = cls(player, Template(learner), matrix, sign), learner._spec.limits
        whose = f"the {PLAYERS[player]} player's"
        if (scale := limits.ceiling) is not None:
            if not sampled:
                raise ValueError(
                    f"{whose} {type(learner).__name__} is a bandit, which learns only from the action that "
                    "it drew; pass sampled=True"
                )
            low, high = sorted([sign * float(matrix.min()), sign * float(matrix.max())])
            if high - low > scale * _SLACK:
                raise ValueError(
                    f"{whose} payoffs run from {low} to {high}, but a bandit's must fit between 0 and "
                    f"scale={scale}; pass scale={high - low}"
                )
            # A constant changes no game, so payoffs are moved by as little as brings them within 0 and scale.
            return seat._replace(top=min(max(scale, high), low + scale))
        if limits.spread < math.inf and (spread := seat.spread()) > limits.spread * _SLACK:
            raise ValueError(
                f"{whose} payoffs against one action are up to {spread} apart, but the rate is tuned for "
                f"scale={limits.spread}; pass scale={spread}"
            )
        return seat

    @property
    def is_bandit(self) -> bool:
        return self.template.learner._spec.limits.ceiling is not None

    def payoffs(self) -> Floats:
        """With a row for each of this player's own actions."""
        return self.sign * (self.matrix.T if self.player else self.matrix)

    def spread(self) -> float:
        """The widest that a round's payoffs can be."""
        with np.errstate(over="ignore"):
            return float(np.ptp(self.matrix, axis=self.player).max())

    def gain(self, own: Floats, other: Floats) -> Floats:
        """What a best reply to each of the other's strategies would gain over this player's own."""
        payoffs = self.payoffs()
        # Only differences count, which a large constant would drown.
        payoffs -= payoffs.max(axis=0)
        expected = payoffs @ other.T
        gains: Floats = np.einsum("ri,ir->r", own, expected.max(axis=0) - expected)
        return gains
