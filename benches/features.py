"""Each feature beside the NumPy that a user would write for it, on a small input and on a large one.

    python benches/features.py [TEXT]

With TEXT, only the cases whose name holds it. Exits 1 if NumPy wins anywhere.
"""

import sys
from functools import partial

import by_hand
import numpy as np
from interfaces import best_time
from panel import EXPERTS, long_frame

import hedgerow as hr

ETA, ALPHA = 0.1, 0.01
random = np.random.default_rng(0).random
hedge = partial(hr.Hedge, eta=ETA)

# Each case gives two calls that return the same answer, ours and NumPy's, and how many steps each takes.


def in_one_run(make, theirs):
    def case(rounds, n):
        losses = random((rounds, n))
        return lambda: make(n).run(losses).total_loss, partial(theirs, losses), 1

    return case


def step_by_step(ours, theirs, step, steps):
    """The models are built before the clock starts, and carry on from repeat to repeat."""

    def play(model):
        return [step(model, *arguments) for arguments in steps][-1]

    return partial(play, ours), partial(play, theirs), len(steps)


def rounds_of(*shape):
    return random((max(3, min(200, 10**6 // np.prod(shape))), *shape))


def simulate_array(replications, rounds, n):
    losses = random((replications, rounds, n))

    def theirs():
        return np.einsum("rti,rti->r", by_hand.softmax(-ETA * (losses.cumsum(axis=1) - losses)), losses)

    return lambda: hr.simulate({"h": hedge(n)}, losses).total_loss["h"], theirs, 1


def game(rounds, n):
    payoffs = random((n, n))
    return (
        lambda: hr.play(hedge(n), hedge(n), payoffs, rounds=rounds).total_payoff[0],
        partial(by_hand.self_play, payoffs, rounds, ETA),
        1,
    )


def batch_update(size, n, playing=None):
    models = hr.Batch(hr.FixedShare(n, eta=ETA, alpha=ALPHA), size), by_hand.Shares(size, n, ETA, ALPHA)
    some = {} if playing is None else {"members": np.arange(playing) * (size // playing)}
    steps = [*zip(rounds_of(playing or size, n))]
    return step_by_step(*models, lambda model, rows: model.update(rows, **some), steps)


def sparse_update(entries, n):
    steps = [(row, (np.arange(entries) * (n // entries) + t) % n) for t, row in enumerate(rounds_of(entries))]
    models = hedge(n), by_hand.LazyHedge(n, ETA)
    return step_by_step(*models, lambda model, row, experts: model.update(row, experts=experts), steps)


def late_feedback(n):
    def step(model, action, loss):
        model.update(loss, action=action, probability=0.5)
        return model.probability(action)

    steps = [(t % n, loss) for t, loss in enumerate(random(100))]
    return step_by_step(hr.Exp3(n, eta=ETA), by_hand.LateExp3(n, ETA), step, steps)


def replace_expert(n):
    def step(model):
        model.add_expert()
        model.remove_expert(0)
        return model.weights

    return step_by_step(hedge(n), by_hand.ChangingHedge(n, ETA), step, [()] * 3)


def kernel_rows(size, n):
    kernels = hr.kernels.hedge_weights, lambda totals, eta: by_hand.softmax(-eta * totals)
    return step_by_step(*kernels, lambda kernel, totals: kernel(totals, ETA), [*zip(rounds_of(size, n))])


def combiner_update(n, robust=None):
    steps = [(row, 0.5) for row in rounds_of(n)]
    return step_by_step(
        hr.Combiner(robust=robust), by_hand.MLpols((n,)), lambda model, *given: model.update(*given), steps
    )


def combiners_update(size, n, robust=None):
    models = hr.Batch(hr.Combiner(robust=robust), size), by_hand.MLpols((size, n))
    steps = [(rows, random(size)) for rows in rounds_of(size, n)]
    return step_by_step(*models, lambda model, *given: model.update(*given), steps)


def predict_rows(rows, n):
    (combiner := hr.Combiner()).run(random((20, n)), random(20))
    forecasts, weights = random((rows, n)), combiner.weights

    def theirs(forecasts):
        predictions = forecasts @ weights
        # Without this look, a missing forecast would spoil its row.
        assert not np.isnan(predictions).any()
        return predictions

    return step_by_step(combiner.predict, theirs, lambda predict: predict(forecasts), [()] * 10)


def log_loss(rounds, n):
    forecasts, outcomes = 0.1 + 0.8 * random((rounds, n)), random(rounds).round()

    def theirs():
        update = by_hand.MLpols((n,), lambda chance, y: (chance - y) / (chance * (1 - chance))).update
        return [*map(update, forecasts, outcomes)]

    return lambda: hr.Combiner(loss="log").run(forecasts, outcomes).predictions, theirs, 1


def levels_of(count):
    return (np.arange(count) + 0.5) / count


def pinballs(levels, n):
    return by_hand.MLpols((len(levels), n), lambda mix, outcome: (mix > outcome) - levels)


def quantiles_update(count, n, robust=None):
    ours, theirs = hr.Combiner(quantile=levels_of(count), robust=robust), pinballs(levels_of(count), n)
    updates = ours.update, lambda *given: np.sort(theirs.update(*given))
    steps = [(rows, random()) for rows in rounds_of(count, n)]
    return step_by_step(*updates, lambda update, *given: update(*given), steps)


def quantiles_run(rounds, count, n, robust=None):
    data, levels = (random((rounds, count, n)), random(rounds)), levels_of(count)
    return (
        lambda: hr.Combiner(quantile=levels, robust=robust).run(*data).predictions,
        lambda: np.sort([*map(pinballs(levels, n).update, *data)]),
        1,
    )


def panel_run(series, days, robust=None):
    frame = long_frame(series, days)
    return (
        lambda: hr.Panel(hr.Combiner(robust=robust), experts=EXPERTS).run(frame).predictions,
        lambda: by_hand.Panel(frame, EXPERTS).run(frame),
        1,
    )


def panel_day(series, robust=None):
    days = [long_frame(series, 1, first_day=day) for day in range(12)]

    def play(model, days):
        predictions = model.predict(today := next(days))
        model.update(today)
        return predictions

    models = hr.Panel(hr.Combiner(robust=robust), experts=EXPERTS), by_hand.Panel(days[0], EXPERTS)
    return *(partial(play, model, iter(days)) for model in models), 1


def general_hedge(**options):
    return in_one_run(partial(hedge, **options), partial(by_hand.hedge, eta=ETA, **options))


MEMORY = {"eta": ETA, "alpha": ALPHA, "memory": 0.1}
remembering = in_one_run(partial(hr.FixedShare, **MEMORY), partial(by_hand.memory_share, **MEMORY))

GUARDED = {combiner_update, combiners_update, quantiles_update, quantiles_run, panel_run, panel_day}
RUNS = [(100, 5), (2000, 2000)]
# What the sizes are, the case, and its small and large sizes.
CASES = {
    "Hedge with `decay`": ("T, N", general_hedge(decay=0.5), *RUNS),
    "optimistic Hedge": ("T, N", general_hedge(optimistic=True), *RUNS),
    "Fixed Share with `memory`": ("T, N", remembering, *RUNS),
    "`RegretMatching`": ("T, N", in_one_run(hr.RegretMatching, by_hand.regret_matching), *RUNS),
    "`simulate` on an array": ("R, T, N", simulate_array, (100, 100, 2), (100, 1000, 100)),
    "`play`": ("T, N", game, (100, 3), (1000, 300)),
    "`Batch.update`": ("B, N", batch_update, (10, 3), (100_000, 10)),
    "the same with `members`": ("B, N, playing", batch_update, (100, 3, 5), (10**6, 10, 10_000)),
    "a sparse `update`": ("entries, N", sparse_update, (3, 100), (1000, 10**6)),
    "late feedback": ("N", late_feedback, (5,), (100_000,)),
    "`add_expert`, `remove_expert`": ("N", replace_expert, (5,), (10**6,)),
    "a kernel on rows": ("B, N", kernel_rows, (5, 5), (10_000, 100)),
    "`Combiner.update`": ("N", combiner_update, (5,), (100_000,)),
    "`update` for a batch of combiners": ("B, N", combiners_update, (10, 5), (100_000, 10)),
    "`predict` for many rows": ("T, N", predict_rows, (100, 5), (200_000, 30)),
    "log loss": ("T, N", log_loss, *RUNS),
    "quantiles, `update`": ("Q, N", quantiles_update, (3, 5), (99, 100)),
    "quantiles, `run`": ("T, Q, N", quantiles_run, (100, 3, 5), (2000, 23, 50)),
    "`Panel.run`": ("series, T", panel_run, (10, 20), (20_000, 50)),
    "`Panel.predict`, `update`": ("series", panel_day, (10,), (100_000,)),
}


def short(size):
    return str(size) if size < 1000 else f"{size // 1000}k" if size < 10**6 else f"{size // 10**6}M"


def figure(value):
    return f"{value:,.{int(value < 10) + int(value < 0.1)}f}"


def main():
    print("| | sizes | small | µs | over NumPy | large | µs | over NumPy |\n|---|---|" + "--:|" * 6)
    ratios = []
    for name, (meaning, case, *inputs) in CASES.items():
        if not all(text in name for text in sys.argv[1:]):
            continue
        cells = [name, meaning]
        for sizes in inputs:
            # The guard moves the predictions, so they are compared without it. They are timed with it.
            ours, theirs, _ = case(*sizes, **({"robust": False} if case in GUARDED else {}))
            # A rounding error can turn the slope of the pinball loss, so a few predictions may differ.
            assert np.isclose(ours(), theirs(), rtol=1e-6).mean() > 0.9, name
            ours, theirs, steps = case(*sizes)
            time = best_time(ours, 7)
            ratios.append(best_time(theirs, 7) / time)
            cells += [", ".join(map(short, sizes)), figure(time / steps * 1e6), f"{figure(ratios[-1])}x"]
        print("|", " | ".join(cells), "|", flush=True)
    return min(ratios) < 1


if __name__ == "__main__":
    sys.exit(main())
