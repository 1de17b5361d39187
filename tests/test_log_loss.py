"""Combining probabilities of an outcome of 0 or 1."""

import numpy as np
import pytest
from learners import assert_close, both_backends, state
from scipy import optimize

import hedgerow as hr


def data(rounds=80, n=4, seed=0, digits=None):
    """With `digits`, the probabilities are rounded, and many are 0 or 1."""
    rng = np.random.default_rng(seed)
    odds = rng.normal(size=rounds) * 1.5
    forecasts = 1 / (1 + np.exp(-odds[:, None] - rng.normal(size=(rounds, n)) * rng.uniform(0.2, 1.5, n)))
    outcomes = (rng.random(rounds) < 1 / (1 + np.exp(-odds))) * 1.0
    return np.clip(forecasts, 0.02, 0.98) if digits is None else forecasts.round(digits), outcomes


def log_loss(chances, outcomes):
    return -np.log(np.where(outcomes, chances, 1 - chances))


@both_backends
@pytest.mark.parametrize("gradient", [True, False])
def test_the_regrets_follow_the_formula(backend, gradient):
    (forecasts, outcomes), learner, expected = data(), hr.Hedge(4, eta=0.3), []
    for row, outcome in zip(forecasts, outcomes, strict=True):
        expected.append(mix := learner.weights @ row)
        learner.update((mix - outcome) / (mix * (1 - mix)) * row if gradient else log_loss(row, outcome))
    result = hr.Combiner(hr.Hedge(4, eta=0.3, backend=backend), "log", gradient).run(forecasts, outcomes)
    assert_close(result.predictions, expected)
    assert_close(result.mean_loss, log_loss(np.array(expected), outcomes).mean())


@pytest.mark.parametrize("rule", [hr.MLpol, hr.Hedge, hr.FixedShare])
@pytest.mark.parametrize("gradient", [True, False])
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("n", [3, 40])
def test_the_core_agrees_with_the_reference(rule, gradient, robust, n, simd_level):
    forecasts, outcomes = data(40, n, digits=1)
    forecasts[::5, 1], forecasts[9], outcomes[7] = np.nan, np.nan, np.nan
    ours, theirs = (
        hr.Combiner(rule(n, backend=backend), "log", gradient, robust=robust).run(
            forecasts, outcomes, delay=2
        )
        for backend in ("rust", "numpy")
    )
    assert_close(ours.predictions, theirs.predictions)
    assert_close(ours.mean_loss, theirs.mean_loss)


@pytest.mark.parametrize("gradient", [True, False])
def test_a_batch_gives_what_its_members_give_alone(gradient, simd_level):
    forecasts, outcomes = zip(*(data(seed=seed, digits=1) for seed in range(11)), strict=True)
    result = hr.Batch(hr.Combiner(None, "log", gradient), 11).run(
        np.stack(forecasts, 1), np.stack(outcomes, 1)
    )
    for member, own in enumerate(zip(forecasts, outcomes, strict=True)):
        alone = hr.Combiner(None, "log", gradient).run(*own)
        assert_close(result.predictions[:, member], alone.predictions)
        assert_close(result.mean_loss[member], alone.mean_loss)


@both_backends
def test_no_prediction_is_sure_and_the_loss_is_that_of_the_predictions(backend):
    combiner, outcomes = hr.Combiner(hr.MLpol(2, backend=backend), "log"), np.array([1, 0, 0, 1])
    result = combiner.run([[0, 0], [1, 1], [0, 0], [1, 1]], outcomes)
    assert result.predictions.tolist() == [1e-6, 1 - 1e-6] * 2
    assert_close(result.mean_loss, log_loss(result.predictions, outcomes).mean())
    assert combiner.predict([0, 0]) == 1e-6
    assert combiner.predict(np.ones((9, 2))).tolist() == [1 - 1e-6] * 9


@both_backends
def test_a_sure_mix_that_fails_charges_at_most_a_hundred(backend):
    combiner = hr.Combiner(hr.Hedge(2, eta=0.01, prior=[1, 1e-30], backend=backend), "log")
    combiner.update([0, 0.4], 1)
    assert_close(np.diff(np.log(combiner.weights)), np.log(1e-30) + 0.01 * 100)


@pytest.mark.parametrize("shape", [(0.5, 250), (2, 2), (0.1, 0.1)], ids=["rare", "even", "clear"])
@pytest.mark.parametrize("seed", range(3))
def test_experts_who_say_0_or_1_do_not_lead_the_default_astray(shape, seed):
    rng = np.random.default_rng(seed)
    truth = rng.beta(*shape, 20_000)
    forecasts = np.column_stack([truth, truth.round(1), truth.round(), rng.binomial(10, truth) / 10])
    outcomes = rng.random(20_000) < truth
    combiner = hr.Combiner(loss="log")
    assert not combiner.robust
    assert combiner.run(forecasts, outcomes).mean_loss < 1.1 * log_loss(truth, outcomes).mean()


@both_backends
@pytest.mark.parametrize(
    ("row", "outcome", "message"),
    [
        ([0.5, 1.2], 1, "round 1, expert 1: the forecast is 1.2; log loss needs a probability"),
        ([-0.1, np.nan], 1, "round 1, expert 0: the forecast is -0.1"),
        ([0.5, 0.5], -1, "round 1: the outcome is -1.0; log loss needs 0 or 1"),
        ([0.5, 0.5], 0.5, "the outcome is 0.5"),
        ([0.5, 0.5], np.inf, "the outcome is inf; log loss needs 0 or 1"),
    ],
)
def test_what_is_no_probability_is_refused(backend, row, outcome, message):
    combiner = hr.Combiner(hr.MLpol(2, backend=backend), "log")
    before = state(combiner)
    for call in (combiner.run, hr.Batch(combiner, 9).run, lambda *given: hr.best_convex(*given, "log")):
        with pytest.raises(ValueError, match=message):
            call([[0.1, 0.9], row], [1, outcome])
    assert state(combiner) == before


@pytest.mark.parametrize(("rounds", "n", "digits"), [(500, 5, None), (500, 8, 0), (6, 30, 1), (1, 1, None)])
def test_the_best_convex_mix_is_as_good_as_scipys(rounds, n, digits):
    forecasts, outcomes = data(rounds, n, digits=digits)

    def mean_loss(weights):
        return log_loss(np.clip(forecasts @ weights, 1e-6, 1 - 1e-6), outcomes).mean()

    whole = {"type": "eq", "fun": lambda weights: weights.sum() - 1}
    theirs = optimize.minimize(mean_loss, np.ones(n) / n, bounds=[(0, 1)] * n, constraints=whole, tol=1e-13)
    best = hr.best_convex(forecasts, outcomes, "log")
    assert best.weights.min() >= 0
    assert_close([best.weights.sum(), best.mean_loss], [1, mean_loss(best.weights)])
    assert best.mean_loss <= theirs.fun + 1e-10


def test_the_summary_and_the_saved_state_know_the_loss(tmp_path):
    (forecasts, outcomes), combiner = data(), hr.Combiner(loss="log")
    summary = combiner.run(forecasts, outcomes).summary()
    assert_close(summary["plain mean"]["mean loss"], log_loss(forecasts.mean(axis=1), outcomes).mean())
    assert summary["best convex mix"]["mean loss"] == hr.best_convex(forecasts, outcomes, "log").mean_loss
    combiner.save(tmp_path / "saved")
    assert state(hr.load(tmp_path / "saved")) == state(combiner)
