"""Times what the other scripts leave out: more options, and more kinds of data.

    python benches/interfaces.py [--sizes N ...] [--only TEXT]

Each cell is nanoseconds for each expert and round, and how many times faster that is than the
NumPy reference on the first rounds of the same input. Exits 1 if the reference wins anywhere.
"""

import argparse
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import polars as pl

import hedgerow as hr

HEDGE = partial(hr.Hedge, eta=0.01)
SHARE = partial(hr.FixedShare, eta=0.01, alpha=0.001)
FTPL = partial(hr.FTPL, epsilon=0.05)


def best_time(call, repeats=3):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def run(make, data=lambda losses: losses, keyword="losses", **options):
    def prepare(losses, backend):
        given = {keyword: data(losses)}
        return lambda: make(losses.shape[1], backend=backend).run(**given, **options).total_loss

    return prepare


def loop(make, play):
    def prepare(losses, backend):
        rows = list(losses)
        return lambda: play(make(losses.shape[1], backend=backend), rows)

    return prepare


def combine(make, data=lambda forecasts: forecasts, **options):
    def prepare(losses, backend):
        forecasts, outcomes = data(losses), losses.mean(axis=1) ** 2
        return lambda: hr.Combiner(make(losses.shape[1], backend=backend)).run(forecasts, outcomes, **options)

    return prepare


def new_leader_every_round(losses):
    rounds, n = losses.shape
    return 1e4 * np.where(
        (np.arange(rounds)[:, None] + np.arange(n)) % 2, 0, np.minimum(np.arange(rounds) + 1, 2)[:, None]
    )


CASES = {
    "Hedge, horizon": run(partial(hr.Hedge, horizon=10_000)),
    "Hedge, prior": run(lambda n, **more: HEDGE(n, prior=np.arange(n), **more)),
    "Hedge, decay": run(partial(hr.Hedge, eta=1, decay=0.5)),
    "Hedge, optimistic": run(partial(HEDGE, optimistic=True)),
    "Hedge, eta=inf": run(partial(hr.Hedge, eta=np.inf)),
    "Hedge, offset of 1e9": run(HEDGE, lambda losses: losses + 1e9),
    "Hedge, horizon, moving offset": run(
        partial(hr.Hedge, horizon=10_000), lambda losses: losses + 9 * losses[:, :1]
    ),
    "Hedge, weights in underflow": run(
        partial(hr.Hedge, eta=0.5), lambda losses: (np.arange(losses.shape[1]) > 0) + 0 * losses
    ),
    "FixedShare, alpha=1e-200": run(partial(SHARE, alpha=1e-200)),
    "FixedShare, memory": run(partial(SHARE, memory=0.001)),
    "FixedShare, memory and no rate": run(partial(hr.FixedShare, memory=0.001)),
    "FixedShare, prior": run(lambda n, **more: SHARE(n, prior=np.arange(n), **more)),
    "FixedShare, payoffs": run(SHARE, keyword="payoffs"),
    "FixedShare, int64": run(SHARE, lambda losses: losses.round().astype(int)),
    "FixedShare, Fortran order": run(SHARE, np.asfortranarray),
    "FixedShare, pandas": run(SHARE, pd.DataFrame),
    "FixedShare, iterable of rows": loop(SHARE, lambda learner, rows: learner.run(iter(rows))),
    "FixedShare, act and update": loop(
        SHARE, lambda learner, rows: [(learner.act(), learner.update(row)) for row in rows]
    ),
    "FTPL, redrawn noise": run(partial(FTPL, redraw=True)),
    "FTPL, new leader every round": run(FTPL, new_leader_every_round),
    "FollowTheLeader, all tied": run(hr.FollowTheLeader, lambda losses: losses[:, :1] + 0 * losses),
    "MLpol": run(hr.MLpol),
    "BOA": run(hr.BOA),
    "RegretMatching": run(hr.RegretMatching),
    "Exp3S": run(partial(hr.Exp3S, horizon=10_000)),
    "Exp3, act and update": loop(
        partial(hr.Exp3, horizon=10_000),
        lambda learner, rows: [learner.update(row[learner.act()]) for row in rows],
    ),
    "Combiner": combine(hr.MLpol),
    "Combiner, Hedge with a rate": combine(HEDGE),
    "Combiner, BOA": combine(hr.BOA),
    "Combiner, sleepers": combine(hr.MLpol, lambda forecasts: np.where(forecasts < 0.1, np.nan, forecasts)),
    "Combiner, delay": combine(hr.MLpol, delay=5),
    "Combiner, record weights": combine(hr.MLpol, record="weights"),
    "Combiner, pandas": combine(hr.MLpol, pd.DataFrame),
    "Combiner, Polars": combine(hr.MLpol, partial(pl.DataFrame, orient="row")),
    "Combiner, update": loop(
        lambda n, **more: hr.Combiner(hr.MLpol(n, **more)),
        lambda combiner, rows: [combiner.update(row, 0.5) for row in rows],
    ),
}

# These have no reference. Each gives a call and the number of values that it handles.
ALONE = {
    "best_sequence, 20 switches": lambda losses: (
        partial(hr.best_sequence, losses, 20, path=False),
        losses.size,
    ),
    "best_sequence, with the path": lambda losses: (partial(hr.best_sequence, losses, 20), losses.size),
    "ftpl_probabilities, epsilon=0.1": lambda losses: (
        partial(hr.theory.ftpl_probabilities, 9 * losses[0], 0.1),
        losses.shape[1],
    ),
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sizes", nargs="+", type=int, default=[10, 1000, 100_000])
    parser.add_argument("--only", default="", help="run the cases whose name holds this text")
    options = parser.parse_args()
    inputs = [np.random.default_rng(0).random((max(64, min(100_000, 10**7 // n)), n)) for n in options.sizes]
    print("| |", " | ".join(f"N={n:,}" for n in options.sizes), "|\n|---|" + "--:|" * len(inputs))
    ratios = []
    for name, prepare in {**CASES, **ALONE}.items():
        if options.only not in name:
            continue
        cells = []
        for losses in inputs:
            if name in ALONE:
                call, size = prepare(losses)
                cells.append(f"{best_time(call) / size * 1e9:.3g}")
                continue
            ours, theirs = (
                best_time(prepare(part, backend)) / part.size
                for part, backend in [(losses, "rust"), (losses[:64], "numpy")]
            )
            ratios.append(theirs / ours)
            cells.append(f"{ours * 1e9:.3g} ({ratios[-1]:,.{int(ratios[-1] < 10)}f}x)")
        print(f"| {name} |", " | ".join(cells), "|", flush=True)
    return min(ratios, default=1) < 1


if __name__ == "__main__":
    sys.exit(main())
