"""The main rules beside C, the fastest of NumPy, Numba and JAX, and the time just to read the matrix.

python benches/limits.py [CHART.png]
"""

import sys
import time
from functools import partial

import native
import numpy as np
from compare import ALPHA, SIZES, TUNED, read, rounds_for, run_rivals
from interfaces import best_time
from matplotlib import pyplot

import hedgerow as hr

FTPL = partial(hr.FTPL, epsilon=0.05, seed=1)
# The peers' name for each rule, our learner, and the peers' parameters.
RULES = {
    "Hedge, default": ("ada_hedge", hr.Hedge, lambda n: []),
    "Fixed Share, default": ("ada_share", hr.FixedShare, lambda n: []),
    "Hedge, given rate": ("hedge", partial(hr.Hedge, eta=TUNED), lambda n: [TUNED]),
    "Fixed Share, given rate": (
        "fixed_share",
        partial(hr.FixedShare, eta=TUNED, alpha=ALPHA),
        lambda n: [TUNED, ALPHA],
    ),
    "FTPL": ("ftpl", FTPL, lambda n: [np.array(FTPL(n).perturbation)]),
}
PEER = "fastest of NumPy, Numba and JAX"


def rested(call):
    time.sleep(0.02)  # the last contender's threads stop spinning
    return best_time(call, 1)


def nanoseconds(calls, losses, repeats):
    """The least of the calls' times for each expert and round. Each is called once first, to compile it."""
    answers = [call() for call in calls]
    return min(rested(call) for call in calls for _ in range(repeats)) / losses.size * 1e9, answers


def measure(name, losses):
    """Building a learner is not timed."""
    (peer, make, parameters), n = RULES[name], losses.shape[1]
    given, fresh = parameters(n), [make(n) for _ in range(6)]
    builds = [False, True] if n >= 3000 else [False]
    contenders = {
        "hedgerow": ([lambda: fresh.pop().run(losses).total_loss], 5),
        "C": ([partial(native.call, peer, threaded, losses, *given) for threaded in builds], 5),
        PEER: (run_rivals(peer, losses, *given).values(), 2),
    }
    times, totals = {"reading": nanoseconds([partial(read, losses)], losses, 5)[0]}, []
    for label, (calls, repeats) in contenders.items():
        times[label], answers = nanoseconds(calls, losses, repeats)
        totals += answers
    # A tie may split FTPL's first round.
    np.testing.assert_allclose(totals, totals[0], rtol=1e-8, atol=float(peer == "ftpl"))
    return times


def draw(times, path):
    figure, axes = pyplot.subplots(1, len(RULES), figsize=(11, 3.4), sharey=True, layout="constrained")
    styles = {PEER: "C1o-", "C": "C2o-", "hedgerow": "C0o-", "reading": "k:"}
    for ax, name in zip(axes, RULES, strict=True):
        for label, style in styles.items():
            ax.loglog(
                SIZES, [times[name, n][label] for n in SIZES], style, label=label, markersize=3, linewidth=1.2
            )
        ax.set(title=name, xlabel="experts")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel("ns for each expert and round")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)


def main():
    print("| experts | |", " | ".join(f"{n:,}" for n in SIZES), "|\n|---|---|" + "--:|" * len(SIZES))
    times = {}
    for name in RULES:
        for n in SIZES:
            rounds = rounds_for(n) // (2 if "default" in name else 1)
            times[name, n] = measure(name, np.random.default_rng(0).random((rounds, n)))
        rows = [times[name, n] for n in SIZES]
        print(f"| {name} | ns |", " | ".join(f"{row['hedgerow']:.2f}" for row in rows), "|")
        for label, rival in [("over C", "C"), ("over Python's best", PEER)]:
            cells = " | ".join(f"{row[rival] / row['hedgerow']:.1f}x" for row in rows)
            print(f"| | {label} | {cells} |", flush=True)
    if len(sys.argv) > 1:
        draw(times, sys.argv[1])


if __name__ == "__main__":
    main()
