"""Each learner beside the NumPy reference, for pytest-benchmark."""

from functools import partial

import numpy as np
import pytest

import hedgerow as hr

LEARNERS = {
    "Hedge": partial(hr.Hedge, eta=0.01),
    "FixedShare": partial(hr.FixedShare, eta=0.01, alpha=0.001),
    "FTPL": partial(hr.FTPL, epsilon=0.05),
    "tuning-free Hedge": hr.Hedge,
    "tuning-free FixedShare": hr.FixedShare,
}


@pytest.mark.parametrize("backend", ["rust", "numpy"])
@pytest.mark.parametrize("n", [10, 1000, 100_000])
@pytest.mark.parametrize("name", LEARNERS)
def test_run(benchmark, name, n, backend):
    losses = np.random.default_rng(0).random((min(2000, 10**7 // n), n))
    benchmark.group = f"{name}, N={n}"
    total = benchmark.pedantic(lambda: LEARNERS[name](n, backend=backend).run(losses).total_loss, rounds=3)
    assert total / len(losses) == pytest.approx(0.5, abs=0.15)
