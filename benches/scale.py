"""Time, peak memory and accuracy at the largest sizes. It takes a few minutes, on Linux.

python benches/scale.py [SECTION ...]
"""

import argparse
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from decimal import Decimal, getcontext
from functools import partial
from importlib import import_module
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import hedgerow as hr

LEARNERS = {
    "Hedge": partial(hr.Hedge, eta=0.01),
    "FixedShare": partial(hr.FixedShare, eta=0.01, alpha=0.001),
    "FTPL": partial(hr.FTPL, epsilon=0.05),
}


def peak_bytes():
    status = dict(line.split(":") for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def alone(function, *arguments):
    """Calls a function in a new process, whose peak memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def simulate_all(n, rounds):
    learners = {name: make(n) for name, make in LEARNERS.items()}
    return timed(
        lambda: hr.simulate(learners, hr.environments.Switching(n, 10), rounds, seed=0)
    ), peak_bytes()


def simulations():
    """Hedge, Fixed Share and FTPL together, on one replication of Switching."""
    print("| N | T | seconds | ns a loss | peak MB |\n|--:|--:|--:|--:|--:|")
    for n, rounds in [(10, 10**8), (10, 10**9), (10**5, 10**4), (10**6, 10**3), (10**6, 10**4)]:
        seconds, peak = alone(simulate_all, n, rounds)
        print(
            f"| {n:,} | {rounds:,} | {seconds:.2f} | {seconds / n / rounds * 1e9:.2f} | {peak / 1e6:.0f} |",
            flush=True,
        )


def grid():
    """100 rates of Hedge together against each alone, with N=100, T=10,000 and 8 replications."""
    learners = {eta: hr.Hedge(100, eta=eta) for eta in np.geomspace(1e-4, 0.05, 100)}
    for environment in (hr.environments.Switching(100), hr.environments.Gaussian(np.zeros(100), 0.2)):
        study = partial(hr.simulate, environment=environment, rounds=10_000, replications=8, seed=0)
        together = min(timed(partial(study, learners)) for _ in range(3))
        apart = sum(min(timed(partial(study, learner)) for _ in range(3)) for learner in learners.values())
        print(f"{environment!r}: the grid costs {100 * together / apart:.0f} separate simulations")


def run_twice(name, n, rounds, dtype):
    losses = np.empty((rounds, n), dtype)
    losses[:], losses[:, 0] = 1, 0
    before, learner = peak_bytes(), LEARNERS[name](n)
    learner.run(losses)
    learner.run(losses)
    return peak_bytes() - before


def run_mapped(path):
    # Pages of a mapped file belong to the system's cache, so this limit leaves them out.
    resource.setrlimit(resource.RLIMIT_DATA, (500 << 20, 500 << 20))
    return hr.FixedShare(1000, eta=0.01).run(np.load(path, mmap_mode="r")).rounds


def memory():
    """Peak memory beyond the input, over two calls of run."""
    print("| | N=10, T=10^7 | N=4,000,000, float64 | N=4,000,000, float32 |\n|---|--:|--:|--:|")
    for name in LEARNERS:
        wide = [alone(run_twice, name, 4 * 10**6, 20, dtype) / 4e6 for dtype in ("f8", "f4")]
        narrow = alone(run_twice, name, 10, 10**7, "f8") / 1e6
        print(f"| {name} | {narrow:.1f} MB | {wide[0]:.0f} bytes an expert | {wide[1]:.0f} bytes an expert |")
    size = int(1.25 * os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    with TemporaryDirectory() as folder:
        np.lib.format.open_memmap(f"{folder}/sparse.npy", "w+", float, (size // 8000, 1000))
        rounds = alone(run_mapped, f"{folder}/sparse.npy")
    print(f"Played a mapped file of {rounds * 8e-6:.0f} GB, more than the machine's memory, within 500 MB.")


def forecasts_of(rounds, n, shared=0):
    """With independent errors nearly everyone is in the best mix, and with `shared` ones only a few."""
    rng = np.random.default_rng(0)
    errors = rng.normal(size=(rounds, n))
    errors += rng.normal(size=(rounds, shared)) @ (2 * rng.random((shared, n)))
    return errors, np.zeros(rounds)


def best_path(rounds, switches):
    return partial(hr.best_sequence, np.random.default_rng(0).random((rounds, 10)), switches)


def best_mix(loss, rounds, n, shared=0):
    return partial(hr.best_convex, *forecasts_of(rounds, n, shared), loss)


def plot(rounds, n):
    return hr.Combiner().run(*forecasts_of(rounds, n)).plot


def predictions(waiting):
    (combiner := hr.Combiner()).run(*forecasts_of(waiting, 5), delay=waiting)
    return lambda: [combiner.predict([1, 2, 3, 4, 5]) for _ in range(1000)]


def stream(rounds):
    return partial(hr.Hedge(5).run, repeat(np.arange(5.0), rounds), record="loss")


def wide_frame(library, n):
    columns = dict(zip(map(str, range(n)), np.random.default_rng(0).random((n, 100)), strict=True))
    module = import_module(library)
    frame = module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
    return partial(LEARNERS["FixedShare"](n).run, frame)


# A call, with a size that is ten times as large in its second form.
GROWING = {
    "`best_sequence` with the path, N = 10, T = 10,000; 1,000 switches": lambda by: best_path(
        10**4, 1000 * by
    ),
    "`best_convex`, square loss, T = 10,000, a small mix; 100 experts": lambda by: best_mix(
        "square", 10**4, 100 * by, 5
    ),
    "the same with nearly everyone in the mix": lambda by: best_mix("square", 10**4, 100 * by),
    "`best_convex`, absolute loss, T = 10,000, a small mix; 30 experts": lambda by: best_mix(
        "absolute", 10**4, 30 * by, 5
    ),
    "the same loss with nearly everyone in the mix": lambda by: best_mix("absolute", 10**4, 30 * by),
    "`best_convex`, absolute loss, N = 10; 100,000 rounds": lambda by: best_mix("absolute", 10**5 * by, 10),
    "`Combination.plot`, T = 1,000; 10,000 experts": lambda by: plot(1000, 10**4 * by),
    "1,000 calls of `predict`; 100,000 outcomes waiting": lambda by: predictions(10**5 * by),
    '`run` on an iterator with `record="loss"`; 20,000 rounds': lambda by: stream(20_000 * by),
    "`run` on 100 rounds in pandas; 10,000 columns": lambda by: wide_frame("pandas", 10**4 * by),
    "the same in Polars": lambda by: wide_frame("polars", 10**4 * by),
    "the same in Arrow": lambda by: wide_frame("pyarrow", 10**4 * by),
}


def grown(name, by):
    """The time and the peak memory beyond the input. A first call loads the libraries."""
    GROWING[name](1)()
    call = GROWING[name](by)
    Path("/proc/self/clear_refs").write_text("5")
    before = peak_bytes()
    return timed(call), peak_bytes() - before


def growth():
    """Each call at the size after its semicolon, and at ten times that."""
    print("| | ms | MB | ten times the size: ms | MB |\n|---|--:|--:|--:|--:|")
    for name in GROWING:
        cells = (
            f"{seconds * 1e3:,.0f} | {peak / 1e6:.0f}"
            for seconds, peak in (alone(grown, name, by) for by in (1, 10))
        )
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


def worst_error(found, exact):
    return max(
        abs(float(Decimal(float(value)) / truth - 1)) for value, truth in zip(found, exact, strict=True)
    )


def exact_fixed_share(rows, counts, eta, alpha, repeats):
    """The weights after the rows have been played `repeats` times, by powers of the linear map.

    Entry i of a row stands for `counts[i]` equal experts.
    """
    prior = np.array([Decimal(count) / sum(counts) for count in counts])
    step = np.diag([Decimal(1)] * len(counts))
    for row in rows:
        factors = np.array([(-Decimal(eta) * Decimal(loss)).exp() for loss in row])
        step = ((1 - Decimal(alpha)) * np.diag(factors) + Decimal(alpha) * np.outer(prior, factors)) @ step
    weights = np.linalg.matrix_power(step, repeats) @ prior
    return weights / weights.sum() / counts


def accuracy():
    """The worst relative error against 60-digit arithmetic."""
    getcontext().prec, getcontext().Emin = 60, -(10**15)
    rows = np.array([[0.1, 0.3, 0.7], [0.7, 0.4, 0.1]])
    print("| | weights | expert losses |\n|---|--:|--:|")
    for counts, rounds, eta in [([1, 1, 1], 10**9, 1e-7), ([3 * 10**6, 3 * 10**6, 4 * 10**6], 200, 0.3)]:
        n, repeats = sum(counts), max(2, rounds // 10**4)
        block, firsts = np.tile(np.repeat(rows, counts, axis=1), (repeats, 1)), np.cumsum([0, *counts[:-1]])
        totals = [sum(map(Decimal, column)) * (rounds // 2) for column in rows.T]
        for name, alpha in [("Hedge", 0), ("FixedShare", 1 / rounds)]:
            learner = hr.FixedShare(n, eta=eta, alpha=alpha) if alpha else hr.Hedge(n, eta=eta)
            result = learner.run(block for _ in range(rounds // len(block)))
            exact = exact_fixed_share(rows, counts, eta, alpha, rounds // 2)
            errors = (
                worst_error(result.final_weights[firsts], exact),
                worst_error(result.expert_losses[firsts], totals),
            )
            print(f"| {name}, N={n:,}, T={rounds:,} | {errors[0]:.0e} | {errors[1]:.0e} |", flush=True)


if __name__ == "__main__":
    sections = {section.__name__: section for section in (simulations, grid, memory, growth, accuracy)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(sections)}; all by default")
    for name in parser.parse_args().sections or sections:
        print(f"\n{sections[name].__doc__}\n")
        sections[name]()
