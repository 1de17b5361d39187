import numpy as np
import pandas as pd
from learners import assert_close

import hedgerow as hr
from hedgerow.integrations.river import CombinerRegressor
from hedgerow.integrations.sktime import CombinerEnsemble


def test_the_regressor_passes_rivers_checks():
    from river.checks import check_estimator

    for parameters in CombinerRegressor._unit_test_params():
        for learner in (None, hr.FixedShare(2, seed=0)):
            model = CombinerRegressor(**parameters, learner=learner)
            check_estimator(model)
            assert model.combiner.rounds == 0


def test_the_regressor_predicts_what_a_combiner_does():
    from river import datasets, dummy, stats

    def members():
        return [dummy.StatisticRegressor(statistic) for statistic in (stats.Mean(), stats.EWMean(0.5))]

    model, twins, combiner = CombinerRegressor(members()), members(), hr.Combiner()
    for x, y in datasets.TrumpApproval().take(100):
        assert model.predict_one(x) == combiner.update([twin.predict_one(x) for twin in twins], y)
        for each in (model, *twins):
            each.learn_one(x, y)
    assert model.combiner.weights[1] > 0.5


def test_sktime_weighs_its_forecasters_with_ours():
    from sktime.forecasting.naive import NaiveForecaster
    from sktime.forecasting.online_learning import OnlineEnsembleForecaster

    y = pd.Series(np.arange(40.0))
    members = [("drift", NaiveForecaster(strategy="drift")), ("mean", NaiveForecaster(strategy="mean"))]
    forecaster = OnlineEnsembleForecaster(members, ensemble_algorithm=CombinerEnsemble(2)).fit(y[:20], fh=[1])
    assert_close(forecaster.predict(), [(20 + 9.5) / 2])
    forecaster.update(y[20:30])
    assert_close(forecaster.predict(), [30])
