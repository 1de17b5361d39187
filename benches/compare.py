"""Time hedgerow beside its fastest peer in one process, and hold each ratio to its target.

    python compare.py [SECTION ...] [--sizes N ...] [--seed S]

Needs a release build of hedgerow, numba, jax and GCC. Exits 1 if a row falls short or an answer differs.
Peers are compiled before timing, and JAX gets its input already on the device.
"""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import native
import numpy as np
import pandas as pd
import peers
import scipy.sparse

import hedgerow as hr

ALPHA = 1e-3
TUNED, STEEP = 0.01, 2.0  # a rate for a long horizon, and one that needs the full exp
SIZES = (2, 10, 100, 1000, 10**4, 10**5, 10**6)
READING = 1.5
CORES = os.cpu_count()
READERS = ThreadPoolExecutor(CORES)


def rounds_for(n):
    return max(40, (4 * 10**6 if n < 50 else 2 * 10**7) // n)


def race(label, ours, rivals, target, agree, repeats=3, matrix=None):
    """Run the contenders in turn, print the ratio of best times, and say whether the row holds.

    With `matrix`, a row that is not behind also holds within READING times the time to read it.
    """
    contenders = {
        "hedgerow": ours,
        **rivals,
        **({} if matrix is None else {"reading": partial(read, matrix)}),
    }
    answers = {name: run() for name, run in contenders.items()}
    best = dict.fromkeys(contenders, np.inf)
    for _ in range(repeats):
        for name, run in contenders.items():
            time.sleep(0.02)  # the last contender's threads stop spinning
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    rival = min(rivals, key=best.get)
    ratio = best[rival] / best["hedgerow"]
    if matrix is not None:
        target = min(target, max(1, best[rival] / (READING * best["reading"])))
    right = all(agree(answers["hedgerow"], answers[name]) for name in rivals)
    verdict = "WRONG ANSWER" if not right else "ok" if ratio >= target else "short"
    figures = f"{best['hedgerow'] * 1e3:9.2f} ms {ratio:6.2f}x {rival:9} target {target:.2g}x"
    print(f"{label:46} {figures} {verdict}", flush=True)
    return verdict == "ok", label, ratio, target


def read(matrix):
    return max(READERS.map(np.max, np.array_split(matrix.reshape(-1), CORES)))


def within(rtol, atol=0.0):
    return partial(np.allclose, rtol=rtol, atol=atol)


def run_rivals(algorithm, losses, *parameters):
    def total(peer, data):
        return np.asarray(peer(data, *parameters)).sum()

    return {
        name: partial(total, peer, jax.device_put(losses) if name == "jax" else losses)
        for name, peer in peers.RUN[algorithm].items()
        if name != "numpy" or losses.shape[1] >= 1000  # far behind Numba below this, and slow to time
    }


def weighted(algorithm, eta, targets, rng, sizes):
    make, parameters = (
        (hr.Hedge, {"eta": eta}) if algorithm == "hedge" else (hr.FixedShare, {"eta": eta, "alpha": ALPHA})
    )
    for n in sizes or SIZES:
        losses = rng.random((rounds_for(n), n))
        yield race(
            f"{algorithm} run, eta={eta}, N={n}",
            lambda: make(n, **parameters).run(losses).total_loss,
            run_rivals(algorithm, losses, *parameters.values()),
            targets[(n >= 8) + (n >= 64)],
            within(1e-8),
        )


def ftpl(rng, sizes):
    """The noise is drawn before the clock starts, for everyone. A tie may split round 1."""
    for n in sizes or SIZES:
        losses = rng.random((rounds_for(n), n))
        fresh = [hr.FTPL(n, epsilon=0.05, seed=1) for _ in range(4)]
        rivals = run_rivals("ftpl", losses, np.array(fresh[0].perturbation, dtype=float))
        yield race(
            f"ftpl run, N={n}",
            lambda: fresh.pop().run(losses).total_loss,
            rivals,
            2 if n >= 5000 else 1.3,
            within(1e-9, 1),
        )


def dtypes(rng, sizes):
    """Narrow and Fortran-order input, against Numba compiled for that input."""
    for n in sizes or (100, 10**4):
        clean = rng.random((rounds_for(n), n))
        for name, losses, target in (
            ("float32", clean.astype(np.float32), 5),
            ("uint8", (clean < 0.5).astype(np.uint8), 8),
            ("Fortran", np.asfortranarray(clean), 3),
        ):
            yield race(
                f"fixed_share run, {name}, N={n}",
                lambda: hr.FixedShare(n, eta=TUNED, alpha=ALPHA).run(losses).total_loss,
                {"numba": lambda: peers.fixed_share_numba(losses, TUNED, ALPHA).sum()},
                target,
                within(1e-8),
            )


def step(rng, sizes):
    """One call from Python for each round."""
    for n in sizes or (10, 100, 1000, 10**5):
        rows = list(rng.random((min(20_000, 10**7 // n), n)))

        def by_method():
            update, paid = hr.FixedShare(n, eta=TUNED, alpha=ALPHA).update, 0.0
            for row in rows:
                paid += update(row)
            return paid

        def by_kernel(kernel):
            weights, paid = np.full(n, 1 / n), 0.0
            for row in rows:
                paid += kernel(weights, row, TUNED, ALPHA)
            return paid

        rivals = {
            "numpy": partial(by_kernel, peers.step_numpy),
            "numba": partial(by_kernel, peers.step_numba),
        }
        target = (1.5, 2.5, 4)[(n >= 64) + (n >= 500)]
        yield race(f"FixedShare.update, N={n}", by_method, rivals, target, within(1e-8))
        yield race(
            f"kernels.fixed_share_update, N={n}",
            partial(by_kernel, hr.kernels.fixed_share_update),
            rivals,
            min(target, 3),
            within(1e-8),
        )


def hindsight(rng, sizes):
    for n in sizes or (10, 1000, 10**5):
        losses = rng.random((max(50, 4 * 10**6 // n), n))
        yield race(
            f"best_sequence, 20 switches, N={n}",
            lambda: hr.best_sequence(losses, 20, path=False).loss,
            {"numba": partial(peers.best_sequence_numba, losses, 20)},
            2,
            within(1e-9),
        )


def bandit(rng, sizes):
    for n in sizes or (10, 10**4):
        losses = rng.random((min(10**6, 10**8 // n), n), dtype=np.float32)
        losses *= np.linspace(0.2, 1, n, dtype=np.float32)
        eta = np.sqrt(2 * np.log(n) / losses.size)
        yield race(
            f"Exp3 run, N={n}",
            lambda: hr.Exp3(n, eta=eta, seed=1).run(losses).total_loss,
            {"numba": partial(peers.exp3_numba, losses, eta)},
            2.5 if n >= 5000 else 1.3,  # regret needs the whole matrix read, which the peer skips
            within(0.03),
        )


def simulate(rng, sizes):
    for n in sizes or (10, 1000, 10**5):
        means, rounds = rng.uniform(0.3, 0.7, n), min(10**4, 2 * 10**7 // n)
        replications = max(2, 4 * 10**7 // (n * rounds))
        learners = {"share": hr.FixedShare(n, eta=TUNED, alpha=ALPHA)}
        study = partial(
            hr.simulate,
            learners,
            hr.environments.Bernoulli(means),
            rounds=rounds,
            replications=replications,
            seed=1,
        )
        yield race(
            f"simulate, {replications} replications, N={n}",
            lambda: np.mean(study().total_loss["share"]),
            {"numba": lambda: peers.simulate_numba(means, rounds, replications, TUNED, ALPHA).mean()},
            10,
            within(0.02),
        )


def combine(rng, sizes):
    for n in sizes or (10, 1000):
        outcomes = rng.normal(size=rounds_for(n))
        forecasts = outcomes[:, None] + rng.normal(size=(len(outcomes), n)) * rng.uniform(0.5, 2, n)
        yield race(
            f"Combiner run, MLpol, N={n}",
            lambda: hr.Combiner(robust=False).run(forecasts, outcomes).mean_loss,
            {"numba": lambda: np.mean((peers.mlpol_numba(forecasts, outcomes) - outcomes) ** 2)},
            2 if n >= 64 else 1.3,
            within(1e-8),
        )


def against_c(label, name, make, parameters, targets, rng, sizes):
    for n in sizes or SIZES:
        losses = rng.random((rounds_for(n) // (1 if parameters else 2), n))
        fresh = [make(n) for _ in range(4)]
        given = [np.array(fresh[0].perturbation, dtype=float)] if name == "ftpl" else parameters
        builds = {"C": False, "C, OpenMP": True} if n >= 3000 else {"C": False}
        yield race(
            f"{label} against C, N={n}",
            lambda: fresh.pop().run(losses).total_loss,
            {
                build: partial(native.call, name, threaded, losses, *given)
                for build, threaded in builds.items()
            },
            targets[(n >= 8) + (n >= 64)],
            within(1e-8, 1 if name == "ftpl" else 0),
            matrix=losses,
        )


def c_given(rng, sizes):
    """Given rates, against vectorised C. Construction is not timed."""
    for label, name, make, parameters, targets in (
        ("Hedge", "hedge", partial(hr.Hedge, eta=TUNED), [TUNED], (3, 3, 3)),
        (
            "FixedShare",
            "fixed_share",
            partial(hr.FixedShare, eta=TUNED, alpha=ALPHA),
            [TUNED, ALPHA],
            (2, 2, 2),
        ),
        (
            "FixedShare, eta=2",
            "fixed_share",
            partial(hr.FixedShare, eta=STEEP, alpha=ALPHA),
            [STEEP, ALPHA],
            (1.5, 1.5, 1.5),
        ),
        ("FTPL", "ftpl", partial(hr.FTPL, epsilon=0.05, seed=1), [0], (2, 2, 2)),
    ):
        yield from against_c(label, name, make, parameters, targets, rng, sizes)


def c_default(rng, sizes):
    """No parameters, as in the README's first example."""
    yield from against_c("Hedge(n)", "ada_hedge", hr.Hedge, [], (1.2, 1.6, 2), rng, sizes)
    yield from against_c("FixedShare(n)", "ada_share", hr.FixedShare, [], (1.2, 1.7, 2.5), rng, sizes)


def forms(rng, sizes):
    """One round in each form that users hold it, against the same learner on float64 losses."""
    for n in sizes or (3, 100):
        rows = rng.integers(0, 9, (20_000, n)) / 8

        def loop(rows, payoffs=False):
            update = hr.Hedge(n, eta=TUNED).update
            return -sum(update(payoffs=row) for row in rows) if payoffs else sum(update(row) for row in rows)

        for name, ours, target in (
            ("payoffs", partial(loop, list(-rows), True), 0.7),
            ("float32", partial(loop, list(rows.astype(np.float32))), 0.7),
            ("strided", partial(loop, list(np.asfortranarray(rows))), 0.5),
            ("list", partial(loop, rows.tolist()), 0.5 if n < 20 else 0.25),
        ):
            yield race(
                f"update, {name}, N={n}", ours, {"float64": partial(loop, list(rows))}, target, within(1e-9)
            )


def batch(rng, sizes):
    """Many learners at once: each on its own losses, a grid of rates on one matrix, and a call a round."""
    for n in sizes or (2, 5, 10, 32, 200):
        size = 1000
        losses, same, rates = (
            rng.random((10**7 // (size * n), size, n)),
            np.full(size, 0.1),
            np.geomspace(1e-3, 0.3, size),
        )
        alike = partial(hr.Batch, hr.FixedShare(n, eta=0.1, alpha=ALPHA), size)
        members = [hr.FixedShare(n, eta=eta, alpha=ALPHA) for eta in rates]
        grids, shared = [hr.Batch(members) for _ in range(4)], np.ascontiguousarray(losses[:, :1])

        def rivals(losses, eta):
            on_device = jax.device_put(losses)
            return {
                "numpy": partial(peers.batch_numpy, losses, eta, ALPHA),
                "numba": partial(peers.batch_numba, losses, eta, ALPHA),
                "jax": lambda: np.asarray(peers.batch_jax(on_device, eta, ALPHA)),
            }

        def by_round():
            update = alike().update
            return sum(update(rows) for rows in losses)

        own, close = rivals(losses, same), within(1e-8)
        yield race(f"Batch.run, N={n}", lambda: alike().run(losses).total_loss, own, 5, close, matrix=losses)
        yield race(
            f"Batch.run, grid, N={n}",
            lambda: grids.pop().run(shared[:, 0]).total_loss,
            rivals(shared, rates),
            6 if n < 8 else 8,
            close,
        )
        yield race(f"Batch.update, N={n}", by_round, {"numpy": own["numpy"]}, 4, close)


def sweep(rng, sizes):
    """The usual course project: 20 rates, 2,000 replications of 100 rounds."""
    for n in sizes or (2, 10):
        means, rates = rng.uniform(0.3, 0.7, n), np.geomspace(0.01, 3, 20)
        learners = {eta: hr.Hedge(n, eta=eta) for eta in rates}

        def study(environment):
            return [
                regret.mean()
                for regret in hr.simulate(learners, environment, 100, 2000, seed=1).regret.values()
            ]

        rivals = {
            name: partial(peer, means, 100, 2000, rates)
            for name, peer in (("numpy", peers.sweep_numpy), ("numba", peers.sweep_numba))
        }
        yield race(
            f"rate sweep, N={n}", partial(study, hr.environments.Bernoulli(means)), rivals, 2, within(0, 0.6)
        )
        own = partial(study, lambda rng, rounds: rng.random((rounds, n)) < means)
        yield race(
            f"rate sweep, own function, N={n}",
            own,
            {"numpy": rivals["numpy"]},
            0.3 if n < 8 else 1,
            within(0, 0.6),
        )
        yield race(
            f"rate sweep, own array, N={n}",
            lambda: study(rng.random((2000, 100, n)) < means),
            {"numpy": rivals["numpy"]},
            2,
            within(0, 0.6),
        )


def sparse(rng, sizes):
    """Ten losses a round that are not zero."""
    for n in sizes or (10**4, 10**6):
        rounds = 300_000
        experts = (rng.integers(0, n // 10, (rounds, 10)) + np.arange(10) * (n // 10)).ravel()
        losses = scipy.sparse.csr_array(
            (rng.random(len(experts)), experts, np.arange(rounds + 1) * 10), (rounds, n)
        )
        yield race(
            f"Hedge, sparse, N={n}",
            lambda: hr.Hedge(n, eta=TUNED).run(losses).total_loss,
            {"numba": partial(peers.sparse_numba, losses.indptr, losses.indices, losses.data, n, TUNED)},
            1,
            within(1e-7),
        )


def panel(rng, sizes):
    """From a long pandas frame to predictions: 20,000 series of 50 rounds."""
    for n in sizes or (6,):
        series, days = np.array([f"item {i}" for i in range(20_000)]), pd.date_range("2026-01-01", periods=50)
        frame = pd.DataFrame(
            {"series": np.tile(series, 50), "time": days.repeat(20_000), "y": rng.normal(size=10**6)}
        )
        models = [f"model {i}" for i in range(n)]
        frame[models] = frame[["y"]].to_numpy() + rng.normal(size=(10**6, n)) * rng.uniform(0.5, 2, n)
        make = partial(hr.Panel, hr.Combiner(robust=False), by="series", time="time", outcome="y")
        yield race(
            f"Panel.run, N={n}",
            lambda: np.asarray(make().run(frame).predictions),
            {"numba": partial(peers.panel_numba, frame, models)},
            1,
            lambda ours, theirs: np.isclose(ours, theirs, 0, 1e-6).mean() > 0.999,
        )


def games(rng, sizes):
    for n in sizes or (2, 10):
        first, second = rng.random((2, n, n))
        play = partial(
            hr.play, hr.Hedge(n, eta=0.1), hr.Hedge(n, eta=0.1), first, second, sampled=True, seed=1
        )
        yield race(
            f"play, 1,000 replications, N={n}",
            lambda: play(rounds=1000, replications=1000).total_payoff[0].mean(),
            {"numba": lambda: peers.game_numba(first, second, 1000, 1000, 0.1).mean()},
            3,
            within(0.03),
        )
    for n, target in ((100, 3), (1000, 1)):
        payoffs, player = rng.normal(size=(n, n)), hr.RegretMatching(n)
        yield race(
            f"play, zero sum, N={n}",
            lambda: hr.play(player, player, payoffs, rounds=300, alternate=True).final_strategies[0][0],
            {"numpy": partial(peers.solve_numpy, payoffs, 300)},
            target,
            within(0, 1e-6),
        )


SECTIONS = {
    "hedge": partial(weighted, "hedge", TUNED, (2.5, 4, 5)),
    "fixed_share": partial(weighted, "fixed_share", TUNED, (2.5, 4, 5)),
    "hedge_steep": partial(weighted, "hedge", STEEP, (2, 2, 2)),
    "fixed_share_steep": partial(weighted, "fixed_share", STEEP, (2, 2, 2)),
    **{section.__name__: section for section in (ftpl, dtypes, step, hindsight, bandit, simulate, combine)},
    **{section.__name__: section for section in (c_given, c_default, forms, sparse)},
    **{section.__name__: section for section in (batch, sweep, games, panel)},
}


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; all by default")
    parser.add_argument(
        "--sizes", nargs="+", type=int, help="numbers of experts, in place of each section's own"
    )
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    rows = [row for name in options.sections or SECTIONS for row in SECTIONS[name](rng, options.sizes)]
    held = sum(ok for ok, *_ in rows)
    _, label, ratio, target = min(rows, key=lambda row: (row[0], row[2] / row[3]))
    print(f"{held} of {len(rows)} rows hold; weakest: {label} at {ratio:.2f}x, target {target:.2g}x")
    return held < len(rows)


if __name__ == "__main__":
    sys.exit(main())
