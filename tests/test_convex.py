import threading

import numpy as np
import pytest
from learners import assert_close
from scipy import optimize

import hedgerow as hr
from hedgerow.forecast.convex._interior import guess_vertex
from hedgerow.forecast.convex._simplex import least_deviations

every_loss = pytest.mark.parametrize(
    "loss",
    [{"loss": "square"}, {"loss": "absolute"}, {"loss": "percentage"}, {"loss": "pinball", "quantile": 0.9}],
    ids=lambda loss: loss["loss"],
)

AWKWARD = {
    "plain": lambda rng: rng.normal(size=(300, 8)) + rng.normal(size=(300, 1)),
    "more experts than rounds": lambda rng: rng.normal(size=(6, 40)) + 1,
    "several panels": lambda rng: rng.normal(size=(90, 70)) + 0.3,
    "a large mix": lambda rng: rng.normal(size=(200, 140)),
    "a large mix with twins": lambda rng: rng.normal(size=(150, 60))[:, np.arange(80) % 60],
    "a large mix with ties": lambda rng: rng.integers(-2, 3, (150, 60)) / 4,
    "one round": lambda rng: rng.normal(size=(1, 3)),
    "one expert": lambda rng: rng.normal(size=(9, 1)),
    "yes or no": lambda rng: rng.integers(0, 2, (300, 12)) - rng.integers(0, 2, (300, 1)),
    "tenths": lambda rng: rng.integers(-2, 3, (300, 12)) / 10,
    "duplicates": lambda rng: rng.normal(size=(20, 4))[rng.integers(0, 20, 200)][:, rng.integers(0, 4, 12)],
    "low rank": lambda rng: rng.normal(size=(100, 2)) @ rng.normal(size=(2, 9)) + rng.normal(size=(100, 1)),
    "a perfect mix": lambda rng: (errors := rng.normal(size=(100, 6))) - errors.mean(axis=1, keepdims=True),
}


def mean_loss(mix, outcomes, loss):
    return hr.Combiner(**loss).run(mix[:, None], outcomes).mean_loss


def scipys_weights(errors, outcomes, loss, quantile=0.5):
    rounds, width = errors.shape
    if loss == "square":
        weights = optimize.nnls(np.vstack([errors, np.ones(width)]), np.append(np.zeros(rounds), 1))[0]
        return weights / weights.sum()
    # The variables are the weights, and each round's error above and below the outcome.
    costs = 1 / np.abs(outcomes) if loss == "percentage" else np.ones(rounds)
    return optimize.linprog(
        np.r_[np.zeros(width), (1 - quantile) * costs, quantile * costs],
        A_eq=np.vstack(
            [np.c_[errors, -np.eye(rounds), np.eye(rounds)], np.arange(width + 2 * rounds) < width]
        ),
        b_eq=np.append(np.zeros(rounds), 1),
    ).x[:width]


@every_loss
@pytest.mark.parametrize("kind", AWKWARD)
def test_the_best_mix_is_as_good_as_scipys(kind, loss):
    for rng in map(np.random.default_rng, range(3)):
        errors = AWKWARD[kind](rng)
        outcomes = rng.integers(1, 9, len(errors))
        forecasts = errors + outcomes[:, None]
        best = hr.best_convex(forecasts, outcomes, **loss)
        assert best.weights.min() >= 0
        assert_close(best.weights.sum(), 1)
        assert_close(best.mean_loss, mean_loss(forecasts @ best.weights, outcomes, loss))
        scipys = mean_loss(forecasts @ scipys_weights(errors, outcomes, **loss), outcomes, loss)
        # With that many in the mix, its linear program stops a little short.
        short = 1e-7 if kind == "a large mix" else 0
        assert_close(best.mean_loss, np.clip(best.mean_loss, scipys * (1 - short), scipys))


@pytest.mark.parametrize("quantile", [0.05, 0.5])
def test_the_guess_is_the_best_vertex(quantile):
    errors = np.random.default_rng(0).uniform(-1, 1, (120, 50))
    weights = scipys_weights(errors, np.ones(120), "pinball", quantile)
    experts, rounds = guess_vertex(errors, np.ones(50), -quantile, 1 - quantile)
    assert sorted(experts) == np.flatnonzero(weights > 1e-9).tolist()
    assert sorted(rounds) == np.flatnonzero(np.abs(errors @ weights) < 1e-9).tolist()


@pytest.mark.parametrize("quantile", [0.01, 0.5])
@pytest.mark.parametrize("kind", ["normal", "heavy tails", "ties", "rare misses"])
def test_folding_many_rounds_loses_nothing(kind, quantile):
    rng = np.random.default_rng(0)
    errors = {
        "normal": rng.normal(size=(30_000, 4)),
        "heavy tails": rng.standard_cauchy((30_000, 4)),
        "ties": rng.integers(-2, 3, (30_000, 4)),
        "rare misses": rng.normal(size=(30_000, 4)) * (rng.random((30_000, 4)) < [1e-4, 1e-4, 0.01, 0.5]),
    }[kind]
    errors = errors / np.abs(errors).max()
    best = hr.best_convex(errors, np.zeros(30_000), "pinball", quantile)
    residuals = errors @ least_deviations(errors, np.ones(4), -quantile, 1 - quantile)
    assert_close(best.mean_loss, np.mean(residuals * ((residuals > 0) - quantile)), atol=0)


def test_the_best_mix_is_no_worse_than_the_mean():
    forecasts = np.random.default_rng(0).normal(size=(200, 4)) + 1e8 * np.array([1, -1, 1, -1])
    assert (
        hr.best_convex(forecasts, np.zeros(200), "absolute").mean_loss < np.abs(forecasts.mean(axis=1)).mean()
    )


@every_loss
@pytest.mark.parametrize("offset", [1e6, 1e8, 1e11])
def test_offsets_that_cancel_cost_only_their_rounding(offset, loss):
    errors, outcomes = np.random.default_rng(0).normal(size=(200, 4)) * [1, 1, 3, 3], np.ones(200)
    forecasts = 1 + errors + offset * np.array([1, -1, 1, -1])
    pairs = np.column_stack([forecasts[:, [high, low]].mean(axis=1) for high in (0, 2) for low in (1, 3)])
    without_offsets = hr.best_convex(pairs, outcomes, **loss).mean_loss
    assert hr.best_convex(forecasts, outcomes, **loss).mean_loss <= without_offsets * (1 + 1e-15 * offset)


@every_loss
def test_offsets_that_cancel_to_the_last_digit(loss):
    assert hr.best_convex([[1e30, -1e30, 3, 1]] * 5, np.ones(5) / 2, **loss).mean_loss < 0.26


@every_loss
def test_experts_of_wildly_different_sizes_do_no_harm(loss):
    errors, outcomes = np.random.default_rng(0).normal(size=(200, 7)), np.ones(200)
    forecasts = 1 + errors * [1e90, 1e30, 1e9, 1, 2, 3, 1e-3]
    sane = hr.best_convex(forecasts[:, 3:], outcomes, **loss).mean_loss
    assert 0.9 * sane < hr.best_convex(forecasts, outcomes, **loss).mean_loss <= sane


@pytest.mark.parametrize("loss", ["square", "absolute"])
def test_ctrl_c_leaves_no_solver_running(ctrl_c, loss):
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt):
        hr.best_convex(np.random.default_rng(0).normal(size=(2500, 2000)), np.zeros(2500), loss)
    assert set(threading.enumerate()) <= before
