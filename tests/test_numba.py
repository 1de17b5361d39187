"""The kernels inside compiled code."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from learners import random_losses

import hedgerow as hr
from hedgerow.kernels import fixed_share_update, hedge_weights, perturbed_argmax


@numba.njit(nogil=True)
def share(weights, losses, eta, alpha):
    return hr.kernels.fixed_share_update(weights, losses, eta, alpha)


@numba.njit
def weigh(losses, eta, out=None):
    return hedge_weights(losses, eta=eta, out=out)


@numba.njit
def elect(payoffs, perturbation):
    return perturbed_argmax(payoffs, perturbation)


def answers(share, weigh, elect, losses, other, eta, out):
    found = [weigh(losses, eta), weigh(losses, eta, out).copy(), share(out, other, eta, 0.1), out]
    return np.concatenate([*found, elect(losses, other)], axis=None).tolist()


@pytest.mark.parametrize(
    ("losses", "other", "eta", "room"),
    [
        *((*random_losses(2, n), 0.5, np.empty(n)) for n in (1, 10, 30_000)),
        (np.arange(10, dtype="f4")[::2], (1, 0, 0, 2, 1), 2, np.empty(10)[::2]),
        (random_losses(9, 3), random_losses(1, 3)[0], np.linspace(1, 2, 9), np.empty((9, 3))),
    ],
    ids=["1", "10", "30000", "converted", "rows"],
)
def test_compiled_calls_give_the_bits_of_plain_ones(losses, other, eta, room):
    compiled = answers(share, weigh, elect, losses, other, eta, room)
    assert compiled == answers(fixed_share_update, hedge_weights, perturbed_argmax, losses, other, eta, room)


ROWS, RATES = np.full((2, 3), 1 / 3), np.ones(2)


@pytest.mark.parametrize(
    ("kernel", "arguments"),
    [
        (share, lambda w: (w, np.array([0, np.nan, 0]), 1.0, 0.1)),
        (share, lambda w: (w, np.zeros(2), 1.0, 0.1)),
        (share, lambda w: (w, np.zeros(3), -1.0, 0.1)),
        (share, lambda w: (w, np.zeros(3), 1.0, 0.0)),
        (share, lambda w: (w[1:], w[:-1], 1.0, 0.1)),
        (share, lambda w: (ROWS, w, np.array([1.0, -1]), 0.1)),
        (weigh, lambda w: (np.full(3, np.inf), 1.0, w)),
        (weigh, lambda w: (w[:0], 1.0)),
        (elect, lambda w: (w, np.array([0, 0, np.inf]))),
    ],
)
def test_bad_input_raises_what_python_does_and_writes_nothing(kernel, arguments):
    weights = np.array([0.2, 0.3, 0.5])
    with pytest.raises(ValueError, match=r"\w") as plain:
        kernel.py_func(*arguments(weights))
    with pytest.raises(ValueError, match=r"\w") as compiled:
        kernel(*arguments(weights))
    assert str(compiled.value) == str(plain.value)
    assert weights.tolist() == [0.2, 0.3, 0.5]


def test_what_only_compiled_code_refuses():
    with pytest.raises(ValueError, match="losses must have the shape of weights"):
        share(ROWS, np.zeros(2), RATES, 0.1)
    with pytest.raises(ValueError, match="eta must be one rate, or one for each row"):
        share(ROWS, np.zeros(3), np.ones(3), 0.1)
    with pytest.raises(ValueError, match="weights is not aligned"):
        share(np.ndarray(3, float, np.zeros(25, np.uint8), 1), np.zeros(3), 1.0, 0.1)


@pytest.mark.parametrize(
    ("weights", "losses", "eta", "message"),
    [
        (np.ones(1, "f4"), np.ones(1), 1.0, "must be a float64 array"),
        (np.broadcast_to(1.0, 1), np.ones(1), 1.0, "weights is read-only"),
        (np.ones(1), np.ones(1, complex), 1.0, "losses must hold real numbers"),
        (np.ones(1), np.ones(1), np.ones(1), "eta must have 0 dimensions"),
    ],
)
def test_a_wrong_type_does_not_compile(weights, losses, eta, message):
    with pytest.raises(numba.TypingError, match=message):
        share(weights, losses, eta, 0.1)


def test_each_thread_gets_its_own_message():
    def complaints(expert):
        weights, losses = np.full(4, 0.25), np.where(np.arange(4) == expert, np.nan, 0)
        for _ in range(200):
            with pytest.raises(ValueError, match=f"expert {expert}:"):
                share(weights, losses, 1.0, 0.1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(complaints, range(4)))


PROGRAM = """
import sys, warnings
__import__(sys.argv[1])
import numba, numpy as np
if sys.argv[1] == "numba":
    numba.njit(lambda: 0)()
import hedgerow as hr

@numba.njit(cache=True)
def step(weights, losses):
    return hr.kernels.fixed_share_update(weights, losses, np.log(2), 0.5)

@numba.njit(cache=True, parallel=True)
def play(weights, losses):
    for learner in numba.prange(len(weights)):
        hr.kernels.fixed_share_update(weights[learner], losses[learner], np.log(2), 0.5)

play(weights := np.full((64, 2), 0.5), losses := np.tile([0.0, 1], (64, 1)))
print(np.unique((weights * 12).round(9), axis=0))
try:
    step(weights[0], np.array([0, np.nan]))
except ValueError as error:
    print(error)
losses[-1, 0] = -np.inf
with warnings.catch_warnings(record=True) as caught:
    play(weights, losses)
print(*(warning.message for warning in caught))
print(len(play.stats.cache_hits) + len(step.stats.cache_hits))
"""


def test_parallel_code_runs_and_its_cache_serves_another_process(tmp_path):
    (program := tmp_path / "program.py").write_text(PROGRAM)
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_NUM_THREADS": "2"}
    for first, hits in [("numba", 0), ("hedgerow", 2)]:
        printed = subprocess.check_output([sys.executable, program, first], env=environment, text=True)
        assert printed.splitlines() == [
            "[[7. 5.]]",
            "expert 1: losses holds NaN",
            "a kernel's error was lost in prange: expert 0: losses holds -inf",
            str(hits),
        ]
