"""Finds the best learning rate on two kinds of payoffs. Takes a file name to save the plot to.

On independent coins, the higher the rate the better. On payoffs that punish whoever leads, the lower the
better. Rates near the one that theory gives, the grey line, are good on both.
"""

import math
import sys

import numpy as np
from matplotlib import pyplot

import hedgerow as hr

N, ROUNDS, REPLICATIONS = 5, 500, 400
THEORY = hr.Hedge(N, horizon=ROUNDS).eta


def against_the_leader(rng):
    """In each round only the action with the lowest total pays, a uniform amount."""
    payoffs, totals = np.zeros((REPLICATIONS, ROUNDS, N)), np.zeros((REPLICATIONS, N))
    for round_ in range(ROUNDS):
        payoffs[np.arange(REPLICATIONS), round_, totals.argmin(axis=1)] = rng.random(REPLICATIONS)
        totals += payoffs[:, round_]
    return payoffs


rng = np.random.default_rng(0)
arrays = {
    "independent coins": rng.random((REPLICATIONS, ROUNDS, N)) < np.linspace(0.3, 0.7, N),
    "against the leader": against_the_leader(rng),
}
rates = [0, *np.geomspace(0.003, 30, 18), math.inf]
learners = {eta: hr.Hedge(N, eta=eta) for eta in rates} | {"AdaHedge": hr.Hedge(N)}

figure, axes = pyplot.subplots(1, 2, figsize=(11, 3.8), layout="constrained")
regrets = []
for ax, (title, payoffs) in zip(axes, arrays.items(), strict=True):
    study = hr.simulate(learners, payoffs, payoffs=True)
    means = {name: regret.mean() for name, regret in study.regret.items()}
    regrets.append([means[eta] for eta in rates])
    print(f"{title}: regret {means[0]:.1f} at rate 0, {means[math.inf]:.1f} at infinity, ", end="")
    print(f"and {means['AdaHedge']:.1f} for AdaHedge")
    study.plot_sweep(ax).set(title=title, xlabel="learning rate")
    ax.axvline(THEORY, color="0.6", linewidth=1)

worst = np.max(regrets, axis=0)
print(
    f"best on both: rate {rates[worst.argmin()]:.3g}, with regret {worst.min():.1f}; theory says {THEORY:.3g}"
)
if len(sys.argv) > 1:
    figure.savefig(sys.argv[1], dpi=110)
else:
    pyplot.show()
