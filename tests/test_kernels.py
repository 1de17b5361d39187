import numpy as np
import pandas as pd
import pytest
from learners import assert_close, random_losses

import hedgerow as hr
from hedgerow.kernels import fixed_share_update, hedge_weights, perturbed_argmax


@pytest.mark.parametrize("n", [1, 2, 7, 8, 9, 100, 4101])
@pytest.mark.parametrize("eta", [0.01, 0.5, 900.0])
def test_kernels_match_the_reference(n, eta, simd_level):
    losses = random_losses(20, n)
    # The guard entries show that nothing is written past an array's end.
    guarded, out = np.full(n + 8, 1 / n), np.full(n + 8, -1.0)
    paid = [fixed_share_update(guarded[:n], row, eta, 0.01) for row in losses]
    expected = hr.FixedShare(n, eta=eta, alpha=0.01, backend="numpy").run(losses, record="loss")
    assert_close(paid, expected.history["loss"])
    assert_close(guarded, [*expected.final_weights, *[1 / n] * 8])
    hedge_weights(losses.sum(axis=0), eta, out[:n])
    assert_close(out, [*hr.Hedge(n, eta=eta, backend="numpy").run(losses).final_weights, *[-1] * 8])
    assert perturbed_argmax(losses[0], losses[1]) == np.argmax(losses[0] + losses[1])


def test_extreme_values():
    assert hedge_weights([1e300, np.inf, 1e300], 1e300).tolist() == [0.5, 0, 0.5]
    weights = np.array([0.5, 0.5, 0.0])
    assert fixed_share_update(weights, [np.inf, 1e9, -1e300], 1, 0.3) == np.inf
    assert_close(weights, [0.1, 0.8, 0.1])
    assert perturbed_argmax([0, 1e-5, -1e13], [1e12, 1e12, 2e12]) == 1
    assert perturbed_argmax([1, 2, 2], [1, 0, 0]) == 0


def test_strided_and_swapped_outputs_are_written():
    for out in (np.zeros(4)[::2], np.zeros(2, ">f8")):
        assert hedge_weights(np.array([0, np.log(3)]), 1, out) is out
        assert_close(out, [0.75, 0.25])
        assert fixed_share_update(out, np.array([1, 0]), np.log(3), 0.5) == pytest.approx(0.75)
        assert_close(out, [0.5, 0.5])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w: fixed_share_update(w, w, 1, 0.1), ValueError, "overlaps"),
        (lambda w: fixed_share_update(w[1:], w[:-1], 1, 0.1), ValueError, "overlaps"),
        (lambda w: fixed_share_update(w, w[::-1], 1, 0.1), ValueError, "overlaps"),
        (lambda w: hedge_weights(w, 1, out=w), ValueError, "overlaps"),
        (lambda w: hedge_weights([0, 0, 0], 1, out=np.broadcast_to(w, 3)), ValueError, "read-only"),
        (lambda w: fixed_share_update(np.broadcast_to(w, 3), np.ones(3), 1, 0.1), ValueError, "read-only"),
        (
            lambda w: fixed_share_update(list(w), np.ones(3), 1, 0.1),
            TypeError,
            "float64 array or tensor, not list",
        ),
        (lambda w: fixed_share_update(w.astype("f4"), np.ones(3), 1, 0.1), TypeError, "float32"),
        (lambda w: fixed_share_update(w, [0, np.nan, 0], 1, 0.1), ValueError, "expert 1"),
        (lambda w: fixed_share_update(w, [np.inf] * 3, 1, 0.1), ValueError, "every expert"),
        (lambda w: fixed_share_update(w, [0, 0], 1, 0.1), ValueError, "3 experts, but losses has 2"),
        (lambda w: fixed_share_update(w, np.ones(3), 1, 0), ValueError, "alpha=0.0 is too small"),
        (lambda w: fixed_share_update(w, np.ones(3), 1, np.nan), ValueError, "alpha"),
        (lambda w: fixed_share_update(w, np.ones(3), -1, 0.1), ValueError, "eta"),
        (lambda w: fixed_share_update(w, np.ones(3), "1", 0.1), TypeError, "eta"),
        (lambda w: fixed_share_update(-w, np.ones(3), 1, 0.1), ValueError, "expert 0: weights"),
        (lambda w: fixed_share_update(0 * w, np.ones(3), 1, 0.1), ValueError, "weights"),
        (lambda w: hedge_weights([0, 0, -np.inf], 1, out=w), ValueError, "expert 2"),
        (lambda w: hedge_weights([], 1), ValueError, "empty"),
        (lambda w: hedge_weights(np.ones((2, 2, 2)), 1), ValueError, "vector"),
        (lambda w: perturbed_argmax(w, [0, np.nan, 0]), ValueError, "expert 1: perturbation"),
    ],
)
def test_bad_input_is_named_and_writes_nothing(call, error, message):
    weights = np.array([0.2, 0.3, 0.5])
    with pytest.raises(error, match=message):
        call(weights)
    assert weights.tolist() == [0.2, 0.3, 0.5]


@pytest.mark.parametrize("n", [1, 2, 7, 9, 33, 1031])
@pytest.mark.parametrize("size", [1, 3, 8, 13])
@pytest.mark.parametrize("eta", [0.5, [0.01, 900.0, 0.5]], ids=["one rate", "a rate each"])
def test_rows_are_independent(size, n, eta, simd_level):
    losses, noise = random_losses(size, n), random_losses(size, n, seed=1)
    losses[1::4] *= 1e200
    losses[2::4, 1:2] = np.inf
    etas, alphas = np.resize(eta, size), np.linspace(0.01, 1, size)
    rates = eta if np.isscalar(eta) else etas
    weights = hedge_weights(noise, rates)
    assert_close(hedge_weights(losses, rates), list(map(hedge_weights, losses, etas)))
    alone = weights.copy()
    paid = list(map(fixed_share_update, alone, losses, etas, alphas))
    assert_close(fixed_share_update(weights, losses, rates, alphas), paid)
    assert_close(weights, alone)
    payoffs = np.round(noise * 3)
    assert perturbed_argmax(payoffs, 0 * noise).tolist() == payoffs.argmax(axis=1).tolist()
    assert perturbed_argmax(payoffs, noise).tolist() == list(map(perturbed_argmax, payoffs, noise))


def test_rows_come_in_any_form():
    for out in (np.zeros((2, 2), order="F"), np.zeros((2, 4))[:, ::2], np.zeros((2, 2), ">f8")):
        assert hedge_weights([[0, 1], [0, 0]], [np.log(3), 1], out) is out
        assert_close(out, [[0.75, 0.25], [0.5, 0.5]])
        assert_close(fixed_share_update(out, [1, 0], np.log(3), 0.5), [0.75, 0.5])
        assert_close(out, [[0.5, 0.5], [0.375, 0.625]])
    payoffs = pd.DataFrame({"a": [1, 9], "b": [0, 0]})
    assert perturbed_argmax(payoffs, {"b": 5, "a": 0}).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda w: fixed_share_update(w, [[0, 0, 0], [0, np.nan, 0]], 1, 0.1), ValueError, "row 1, expert 1"),
        (lambda w: fixed_share_update(w, np.ones(3), [1, -1], 0.1), ValueError, "row 1, .*eta"),
        (lambda w: fixed_share_update(w, np.ones(3), 1, [0.1] * 3), ValueError, "alpha has shape"),
        (lambda w: fixed_share_update(w, np.ones(3), "1", 0.1), TypeError, "eta"),
        (lambda w: fixed_share_update(w, np.ones((3, 2)), 1, 0.1), ValueError, "losses has shape"),
        (lambda w: fixed_share_update(w, w[0], 1, 0.1), ValueError, "overlaps"),
        (lambda w: hedge_weights([[0, 0, 0], [0, 0, -np.inf]], 1, w), ValueError, "row 1, expert 2"),
        (lambda w: hedge_weights(np.ones((3, 2)), 1, w), ValueError, "out has shape"),
        (lambda w: hedge_weights(np.ones((2, 0)), 1), ValueError, "empty"),
        (lambda w: perturbed_argmax(w, [[0, 0, 0], [np.nan, 0, 0]]), ValueError, "row 1, expert 0"),
    ],
)
def test_a_bad_row_is_named_and_no_row_is_written(call, error, message):
    weights = np.array([[0.2, 0.3, 0.5]] * 2)
    with pytest.raises(error, match=message):
        call(weights)
    assert weights.tolist() == [[0.2, 0.3, 0.5]] * 2


WIDTHS = [*range(1, 34), 127, 128, 129, 512, 513, 700, 16_385]


@pytest.mark.parametrize("eta", [0.02, 0.15, 0.6, 5.0, 50.0, 500.0])
def test_one_row_of_any_width_at_any_pace_follows_the_formula(eta, simd_level):
    for n in WIDTHS:
        losses, weights = random_losses(2, n) + np.array([[1e6], [0]])
        weights /= weights.sum()
        factors = np.exp(-eta * (losses - losses.min()))
        assert_close(hedge_weights(losses, eta), factors / factors.sum(), 1e-12, 0)
        paid, expected = weights @ losses, 0.9 * weights * factors / (weights @ factors) + 0.1 / n
        assert_close(fixed_share_update(weights, losses, eta, 0.1), paid, 1e-12)
        assert_close(weights, expected, 1e-12, 0)


@pytest.mark.usefixtures("many_cores")
@pytest.mark.parametrize("base", [0.0, 3.0, -3.0, 1e17, -1e17, 1e200])
def test_the_leader_is_exact_and_the_first_of_equals(base, simd_level):
    rng = np.random.default_rng(0)
    for n in [*WIDTHS, 30_000]:
        payoffs = np.full(n, base)
        for noise in (rng.random(n), rng.integers(0, n, n) // 2 * 1e-16, rng.choice([-0.0, 0.0], n)):
            assert perturbed_argmax(payoffs, noise) == perturbed_argmax(noise, payoffs) == noise.argmax()
    assert perturbed_argmax([-0.0, 0.0], [-0.0, 0.0]) == 0


@pytest.mark.parametrize("bad", [np.nan, -np.inf, 1e305])
def test_a_bad_value_is_found_wherever_it_is(bad, simd_level):
    for n in (3, 10, 37, 600):
        for expert in {0, n // 2, n - 2, n - 1}:
            row, weights = np.zeros(n), np.full(n, 1 / n)
            row[expert] = bad
            for kernel, arguments in [
                (hedge_weights, (row, 1e-306, weights)),
                (fixed_share_update, (weights, row, 1e-306, 0.1)),
                (fixed_share_update, (weights + row, np.zeros(n), 1, 0.1)),
                (perturbed_argmax, (row, np.zeros(n))),
                (perturbed_argmax, (weights, row)),
            ]:
                with pytest.raises(ValueError, match=f"expert {expert}:"):
                    kernel(*arguments)
            assert (weights == 1 / n).all()
