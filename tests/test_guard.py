"""One wild number does not ruin a combiner, and large errors that recur still count."""

import numpy as np
import pytest
from learners import assert_close, both_backends

import hedgerow as hr

self_tuning = pytest.mark.parametrize("rule", [hr.MLpol, hr.BOA, hr.Hedge, hr.FixedShare])


def problem():
    rng = np.random.default_rng(0)
    outcomes = rng.normal(100, 10, 2000)
    return outcomes[:, None] + rng.normal(size=(2000, 3)) * [1, 5, 5], outcomes


def rmse(combiner, forecasts, outcomes, start):
    return np.sqrt(np.mean((combiner.run(forecasts, outcomes).predictions - outcomes)[start:] ** 2))


@both_backends
@pytest.mark.parametrize(
    ("wild", "start", "plain", "guarded"),
    [([], 101, 0.973, 0.973), (100, 101, 3.52, 0.98), (0, 1000, 3.55, 0.981)],
)
def test_worked_figures(backend, wild, start, plain, guarded):
    forecasts, outcomes = problem()
    forecasts[wild, 0] *= 10
    found = [
        rmse(hr.Combiner(hr.MLpol(3, backend=backend), robust=robust), forecasts, outcomes, start)
        for robust in (False, None)
    ]
    assert_close(found, [plain, guarded], 0, 6e-4)


@self_tuning
@pytest.mark.parametrize(("wild", "start", "factor"), [(100, 101, 10), (0, 1000, 10), (100, 101, 1e90)])
def test_one_wild_forecast_is_forgiven(rule, wild, start, factor):
    forecasts, outcomes = problem()
    forecasts[wild, 0] *= factor
    # The best expert is muted until their recent error has halved often enough.
    assert rmse(hr.Combiner(rule(3)), forecasts, outcomes, start + 350 * (factor > 10)) < 1.15


@self_tuning
@pytest.mark.parametrize("factor", [1000, 0, -1])
def test_one_wild_outcome_is_forgiven(rule, factor):
    forecasts, outcomes = problem()
    outcomes[30] *= factor
    assert rmse(hr.Combiner(rule(3)), forecasts, outcomes, 200) < 1.15


@self_tuning
def test_a_diverging_expert_is_muted(rule):
    forecasts, outcomes = problem()
    forecasts[:, 2] *= 1.02 ** np.arange(2000)
    assert rmse(hr.Combiner(rule(3)), forecasts, outcomes, 200) < 1.15


def test_large_errors_that_recur_still_count():
    rng = np.random.default_rng(2)
    outcomes, storm = rng.normal(100, 10, 5000), rng.random(5000) < 0.02
    outcomes += storm * rng.normal(0, 300, 5000)
    fair_weather = np.where(storm, 100, outcomes) + rng.normal(0, 1, 5000)
    forecasts = np.column_stack([fair_weather, outcomes + rng.normal(0, 3, 5000)])
    assert_close(rmse(hr.Combiner(), forecasts, outcomes, 1000), 3.38, 0, 0.005)


@both_backends
def test_the_weights_are_those_of_the_next_prediction(backend):
    (forecasts, outcomes), combiner = problem(), hr.Combiner(hr.BOA(3, backend=backend))
    forecasts[49, 0] *= 10
    result = combiner.run(forecasts[:50], outcomes[:50])
    assert combiner.weights[0] < combiner.learner.weights[0] / 10
    assert_close(
        [combiner.weights @ forecasts[50], result.final_weights @ forecasts[50]],
        combiner.predict(forecasts[50]),
    )


@self_tuning
def test_the_guard_ignores_units_offsets_and_column_order(rule):
    forecasts, outcomes = (values[:200] for values in problem())
    forecasts[50, 0], outcomes[90] = 5000, 0
    expected = hr.Combiner(rule(3)).run(forecasts, outcomes).final_weights
    moved = hr.Combiner(rule(3)).run((forecasts[:, ::-1] - 100) * 1e-30, (outcomes - 100) * 1e-30)
    assert_close(moved.final_weights[::-1], expected, 1e-7)


def test_it_is_on_unless_the_learner_has_a_rate():
    learners = [None, hr.BOA(2), hr.FixedShare(2, alpha=0.1), hr.Hedge(2, eta=1), hr.FixedShare(2, horizon=9)]
    assert [hr.Combiner(learner).robust for learner in learners] == [True, True, True, False, False]
    assert repr(hr.Combiner(hr.Hedge(2, eta=1), robust=True)).endswith("robust=True)")
    with pytest.raises(TypeError, match="robust"):
        hr.Combiner(robust="yes")
