"""What small calls cost, and what recording adds to a run.

python benches/overheads.py
"""

from functools import partial

import numpy as np
from interfaces import best_time

import hedgerow as hr

N, CALLS = 10, 2000
RULES = {
    "Hedge, default": hr.Hedge,
    "Fixed Share, default": hr.FixedShare,
    "Hedge, given rate": partial(hr.Hedge, eta=0.01),
    "Fixed Share, given rate": partial(hr.FixedShare, eta=0.01, alpha=0.001),
    "FTPL": partial(hr.FTPL, epsilon=0.05),
    "MLpol": hr.MLpol,
}
RECORDS = ("regret", "actions", "weights")


def microseconds(call):
    def repeatedly():
        for _ in range(CALLS):
            call()

    return best_time(repeatedly, 7) / CALLS * 1e6


def measure(make, losses):
    short, update = losses[:10], partial(make(N).update, losses[0])
    calls = [microseconds(update), microseconds(lambda: make(N).run(short))]
    plain, writing = best_time(lambda: make(N).run(losses), 7), best_time(losses.copy, 7)
    ratios = [
        (best_time(lambda name=name: make(N).run(losses, record=name), 7) - writing * (name == "weights"))
        / plain
        for name in RECORDS
    ]
    return [f"{calls[0]:.2f}", f"{calls[1]:.1f}", *(f"{ratio:.1f}x" for ratio in ratios)]


def main():
    headings = ["`update`, µs", "build, and run 10 rounds, µs", *(f"record {name}" for name in RECORDS)]
    print("| |", " | ".join(headings), "|\n|---|" + "--:|" * len(headings))
    losses = np.random.default_rng(0).random((200_000, N))
    for name, make in RULES.items():
        print(f"| {name} |", " | ".join(measure(make, losses)), "|", flush=True)


if __name__ == "__main__":
    main()
