"""Solves a zero-sum game by self-play.

When both players have low regret, their average strategies are close to an equilibrium: together
they can gain at most the sum of their average regrets by deviating.
"""

import numpy as np

import hedgerow as hr

# Rock, paper, scissors, where a win with rock counts double. The row player gets these payoffs.
GAME = np.array([[0, -1, 2], [1, 0, -1], [-2, 1, 0]])
ROUNDS = 50_000

row_player, column_player = hr.Hedge(3), hr.Hedge(3)
row_mix, column_mix = np.zeros(3), np.zeros(3)
for _ in range(ROUNDS):
    row, column = row_player.weights, column_player.weights
    row_player.update(payoffs=GAME @ column)
    column_player.update(row @ GAME)
    row_mix += row / ROUNDS
    column_mix += column / ROUNDS

gain = (GAME @ column_mix).max() - (row_mix @ GAME).min()
print(f"average strategies: {row_mix.round(3)} and {column_mix.round(3)} (exactly, [0.25 0.5 0.25])")
print(f"gain from deviating: {gain:.5f}")
print(f"sum of average regrets: {(row_player.regret + column_player.regret) / ROUNDS:.5f}")
