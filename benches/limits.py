"""The three main rules beside the fastest peer, the reference, and the time it takes just to read the matrix.

python benches/limits.py [CHART.png]
"""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from compare import ALPHA, SIZES, TUNED, rounds_for, run_rivals
from interfaces import best_time
from matplotlib import pyplot

import hedgerow as hr

CORES = os.cpu_count()
RULES = {
    "Hedge": ("hedge", partial(hr.Hedge, eta=TUNED), lambda n: [TUNED]),
    "Fixed Share": ("fixed_share", partial(hr.FixedShare, eta=TUNED, alpha=ALPHA), lambda n: [TUNED, ALPHA]),
    "FTPL": (
        "ftpl",
        partial(hr.FTPL, epsilon=0.05, seed=1),
        lambda n: [hr.FTPL(n, epsilon=0.05, seed=1).perturbation],
    ),
}


def nanoseconds(call, losses, repeats=7):
    call()
    return best_time(call, repeats) / losses.size * 1e9


def measure(name, losses):
    """Nanoseconds for each expert and round. A learner's construction is included."""
    (peer, make, parameters), n, start = RULES[name], losses.shape[1], losses[:200]
    with ThreadPoolExecutor(CORES) as pool:
        shared_read = nanoseconds(lambda: list(pool.map(np.max, np.array_split(losses, CORES))), losses)
    return {
        "hedgerow": nanoseconds(lambda: make(n).run(losses), losses),
        "one thread": nanoseconds(lambda: make(n).run(losses, threads=1), losses),
        "fastest peer": min(
            nanoseconds(rival, losses, 3) for rival in run_rivals(peer, losses, *parameters(n)).values()
        ),
        "reference": nanoseconds(lambda: make(n, backend="numpy").run(start), start, 1),
        "reading, one thread": nanoseconds(losses.max, losses),
        "reading, all threads": shared_read,
    }


def draw(times, path):
    figure, axes = pyplot.subplots(1, len(RULES), figsize=(9, 3.4), sharey=True, layout="constrained")
    styles = {
        "fastest peer": "C1o-",
        "hedgerow": "C0o-",
        "reading, one thread": "k--",
        "reading, all threads": "k:",
    }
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
    ratios = ["over fastest peer", "over reference", "over one thread", "time over reading, one thread"]
    print("| rule | N | ns |", " | ".join(ratios), "|")
    print("|---|--:|--:|--:|--:|--:|--:|")
    times = {}
    for name in RULES:
        for n in SIZES:
            row = times[name, n] = measure(name, np.random.default_rng(0).random((rounds_for(n), n)))
            peer, reference, single = (
                row[key] / row["hedgerow"] for key in ("fastest peer", "reference", "one thread")
            )
            reading = row["one thread"] / row["reading, one thread"]
            cells = (
                f"{row['hedgerow']:.2f} | {peer:.1f}x | {reference:,.0f}x | {single:.1f}x | {reading:.1f}x"
            )
            print(f"| {name} | {n:,} | {cells} |", flush=True)
    if len(sys.argv) > 1:
        draw(times, sys.argv[1])


if __name__ == "__main__":
    main()
