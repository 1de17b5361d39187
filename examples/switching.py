"""Draws the README's picture: three learners when the best expert switches. Takes a file name to save to."""

import sys

from matplotlib import pyplot

import hedgerow as hr

N, ROUNDS, SWITCHES = 100, 20_000, 4

study = hr.simulate(
    {
        "Hedge": hr.Hedge(N, horizon=ROUNDS),
        "Fixed Share": hr.FixedShare(N, horizon=ROUNDS, switches=SWITCHES),
        "FTPL": hr.FTPL(N, horizon=ROUNDS),
    },
    hr.environments.Switching(N, switches=SWITCHES, gap=0.2),
    rounds=ROUNDS,
    replications=30,
    seed=0,
)
print(study)

ax = study.plot(pyplot.subplots(figsize=(8, 3.2), layout="constrained")[1])
ax.set_title(f"{N} experts; the best one changes {SWITCHES} times")
if len(sys.argv) > 1:
    ax.figure.savefig(sys.argv[1], dpi=110)
else:
    pyplot.show()
