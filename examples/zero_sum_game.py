"""Solves a zero-sum game by self-play.

When both players have low regret, their average strategies are close to an equilibrium: together
they can gain at most the sum of their average regrets by deviating.

    python zero_sum_game.py [PLOT.png]
"""

import sys

import numpy as np

import hedgerow as hr

# Rock, paper, scissors, where a win with rock counts double. The row player gets these payoffs.
GAME = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
ROUNDS = 50_000

match = hr.play(hr.Hedge(3), hr.Hedge(3), GAME, rounds=ROUNDS)
(row_mix,), (column_mix,) = match.strategies
print(f"average strategies: {row_mix.round(3)} and {column_mix.round(3)} (exactly, [0.25 0.5 0.25])")
print(f"gain from deviating: {match.gap[0]:.5f}")
print(f"sum of average regrets: {match.regret.sum() / ROUNDS:.5f}")

large = np.random.default_rng(0).normal(size=(100, 100))
print(f"\n{'gap in a 100 x 100 game':24} {'at once':>9} {'in turns':>9} {'and with a linear average':>26}")
for learner in hr.Hedge(100), hr.RegretMatching(100):
    at_once, in_turns, linear = (
        hr.play(learner, learner, large, rounds=10_000, **options).gap[0]
        for options in ({}, {"alternate": True}, {"alternate": True, "average": "linear"})
    )
    print(f"{learner!r:24} {at_once:9.1e} {in_turns:9.1e} {linear:26.1e}")

if len(sys.argv) > 1:
    match.plot().figure.savefig(sys.argv[1], dpi=120)
