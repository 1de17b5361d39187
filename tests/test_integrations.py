import pickle

import numpy as np
import pandas as pd
import pytest
from learners import assert_close
from river import checks, datasets, dummy, evaluate, linear_model, metrics, optim, preprocessing, stats
from sklearn.linear_model import LinearRegression
from sktime.datasets import load_airline
from sktime.forecasting.base import ForecastingHorizon
from sktime.forecasting.compose import YfromX, make_reduction
from sktime.forecasting.naive import NaiveForecaster
from sktime.split import ExpandingWindowSplitter, SlidingWindowSplitter
from sktime.utils import check_estimator

import hedgerow as hr
from hedgerow.integrations.river import CombinerRegressor
from hedgerow.integrations.sktime import CombinerForecaster


def averages():
    return [dummy.StatisticRegressor(statistic) for statistic in (stats.Mean(), stats.EWMean(0.5))]


def errors(model, days=30):
    return evaluate.progressive_val_score(datasets.TrumpApproval().take(days), model, metrics.MAE()).get()


def test_the_regressor_passes_rivers_checks():
    for parameters in CombinerRegressor._unit_test_params():
        for learner in (None, hr.FixedShare(2, seed=0)):
            model = CombinerRegressor(**parameters, learner=learner)
            checks.check_estimator(model)
            assert model.combiner.rounds == 0


def test_the_regressor_predicts_what_a_combiner_does():
    model, twins, combiner = CombinerRegressor(averages()), averages(), hr.Combiner()
    for x, y in datasets.TrumpApproval().take(100):
        assert model.predict_one(x) == combiner.update([twin.predict_one(x) for twin in twins], y)
        for each in (model, *twins):
            each.learn_one(x, y)
    assert model.combiner.weights[1] > 0.5


@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: model,
        lambda model: preprocessing.StandardScaler() | model,
        lambda model: preprocessing.TargetStandardScaler(preprocessing.StandardScaler() | model),
        lambda model: CombinerRegressor([model, *averages()]),
    ],
    ids=["alone", "pipeline", "wrapper", "nested"],
)
def test_a_regressors_clone_forgets(wrap):
    template = hr.FixedShare(2, seed=0)
    model = wrap(CombinerRegressor(averages(), template))
    first = errors(model)
    template.run([[0, 9]] * 50)
    assert errors(model.clone()) == first
    assert errors(model) != first


def test_a_clone_that_includes_attributes_remembers():
    errors(model := CombinerRegressor(averages()))
    assert errors(model.clone(include_attributes=True)) == errors(model)


def test_the_guard_mutes_a_regression_that_diverges():
    def error(**options):
        members = [linear_model.LinearRegression(optim.SGD(rate)) for rate in (0.001, 0.01, 0.1)]
        return errors(preprocessing.StandardScaler() | CombinerRegressor(members, **options), days=1001)

    assert error() < 2 < 30_000 < error(robust=False)


def test_a_regressor_pickled_before_the_guard_carries_on():
    errors(model := CombinerRegressor(averages(), robust=False))
    del model.robust
    old = pickle.loads(pickle.dumps(model))
    assert errors(old) == errors(model)
    assert not old.clone().combiner.robust


def naive(*strategies):
    return [(strategy, NaiveForecaster(strategy)) for strategy in strategies or ("last", "mean", "drift")]


AIRLINE = load_airline()


def test_the_forecaster_passes_sktimes_quick_checks():
    """`check_estimator(CombinerForecaster)` runs them all, in about a minute."""
    quick = [
        "test_clone",
        "test_constructor",
        "test_doctest_examples",
        "test_fit_does_not_overwrite_hyper_params",
        "test_fit_idempotent",
        "test_get_params",
        "test_non_state_changing_method_contract",
        "test_persistence_via_pickle",
        "test_set_params",
        "test_update_with_exogenous_variables",
    ]
    results = check_estimator(CombinerForecaster, raise_exceptions=True, tests_to_run=quick, verbose=False)
    assert {name.split("[")[0] for name in results} == set(quick)


def test_the_forecaster_predicts_what_a_combiner_does():
    y = AIRLINE[:40]
    members = [("last", NaiveForecaster()), ("mean", NaiveForecaster("mean", window_length=20))]
    past = [y.to_numpy()[t - 20 : t] for t in range(20, 41)]
    expected = hr.Combiner().run([[seen[-1], seen.mean()] for seen in past], [*y[20:], np.nan]).predictions
    forecaster = CombinerForecaster(members).fit(y[:20], fh=1)
    assert_close(forecaster.update_predict(y[20:]), expected[1:-1])
    assert_close(forecaster.update(y[20:]).predict(), expected[-1:])


@pytest.mark.parametrize(
    "cv",
    [
        ExpandingWindowSplitter([1, 2], 1),
        SlidingWindowSplitter([1, 2], 4, 2),
        SlidingWindowSplitter([1, 2], 5, 5),
    ],
    ids=["expanding", "overlapping", "apart"],
)
def test_each_outcome_is_learnt_once(cv):
    forecaster, once = (CombinerForecaster(naive()).fit(AIRLINE[:20], fh=[1, 2]) for _ in range(2))
    once.update(AIRLINE[20:26])
    for _ in range(2):
        forecaster.update_predict(AIRLINE[16:28], cv, reset_forecaster=False)
        assert forecaster.combiner_.rounds == 6
        assert_close(forecaster.combiner_.weights, once.combiner_.weights)
    assert_close(forecaster.update(AIRLINE[10:30]).predict(), once.update(AIRLINE[26:30]).predict())


def test_weights_stand_still_without_update_params():
    forecaster = CombinerForecaster(naive("last", "mean")).fit(AIRLINE[:20], fh=1)
    forecaster.update(AIRLINE[20:25], update_params=False).update(AIRLINE[20:26])
    assert forecaster.combiner_.rounds == 1


def test_a_member_that_gives_nan_is_asleep():
    class Silent(NaiveForecaster):
        def _predict(self, fh, X):
            return super()._predict(fh, X) * np.nan

    forecaster = CombinerForecaster([*naive("last"), ("silent", Silent())]).fit(AIRLINE[:20], fh=[1, 2])
    assert forecaster.predict().tolist() == [AIRLINE.iloc[19]] * 2
    assert forecaster.update(AIRLINE[20:25]).predict().tolist() == [AIRLINE.iloc[24]] * 2


def test_weights_do_not_survive_clone_or_fit():
    template = hr.FixedShare(3)
    forecaster = CombinerForecaster(naive(), template).fit(AIRLINE[:20], fh=1)
    first = forecaster.predict()
    template.run([[0, 9, 9]] * 50)
    forecaster.update(AIRLINE[20:25])
    assert pickle.loads(pickle.dumps(forecaster)).predict().equals(forecaster.predict())
    for fresh in (forecaster.clone(), forecaster):
        assert fresh.fit(AIRLINE[:20], fh=1).predict().equals(first)


@pytest.mark.parametrize(
    "index",
    [
        pd.RangeIndex(5, 35),
        pd.period_range("2026-01", periods=30, freq="M"),
        pd.date_range("2026-03-28", periods=30, freq="h", tz="Europe/Berlin"),
        pd.DatetimeIndex(list(pd.date_range("2026-01-01", periods=30))),
    ],
    ids=["integers", "months", "hours", "dates without a frequency"],
)
def test_exogenous_data_and_several_horizons(index):
    X = pd.DataFrame({"x": np.random.default_rng(0).normal(size=30)}, index)
    y = (3 * X["x"] + 1).rename("y")
    forecaster = CombinerForecaster([*naive("last"), ("x", YfromX(LinearRegression()))])
    forecaster.fit(y.iloc[:20], X.iloc[:20]).update(y.iloc[20:27], X.iloc[20:27])
    predictions = forecaster.predict([1, 2, 3], X.iloc[27:])
    assert (predictions.name, list(predictions.index)) == ("y", list(index[27:]))
    assert_close(predictions, y.iloc[27:], atol=0.3)


def test_members_with_a_fixed_horizon_are_judged_at_its_shortest_step():
    y = pd.Series(np.arange(30.0))
    direct = make_reduction(LinearRegression(), strategy="direct", window_length=2)
    forecaster = CombinerForecaster([*naive("last"), ("direct", direct)])
    forecaster.fit(y[:20], fh=ForecastingHorizon([2, 3])).update(y[20:])
    assert forecaster.combiner_.rounds == 9
    assert_close(forecaster.predict(), [31, 32])


@pytest.mark.parametrize("robust", [False, True])
def test_the_forecaster_passes_on_robust(robust):
    assert CombinerForecaster(naive(), robust=robust).fit(AIRLINE).combiner_.robust is robust


def test_a_learner_of_the_wrong_size_is_named():
    with pytest.raises(ValueError, match="learner has 2 experts, but there are 3 forecasters"):
        CombinerForecaster(naive(), hr.Hedge(2)).fit(AIRLINE)


def test_a_learners_earlier_labels_are_not_used():
    (learner := hr.Hedge(2)).update({"x": 0, "y": 1})
    forecaster = CombinerForecaster(naive("last", "mean"), learner).fit(AIRLINE[:20], fh=1)
    assert_close(forecaster.predict(), [(AIRLINE.iloc[19] + AIRLINE[:20].mean()) / 2])
    assert learner.labels == ("x", "y")
