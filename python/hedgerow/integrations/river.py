"""A river regressor that combines other regressors."""

from collections.abc import Iterator
from typing import Any

from hedgerow._extras import needs
from hedgerow._learner import Learner
from hedgerow.combiner import Combiner

with needs("river", "river"):
    from river import base, linear_model, optim, preprocessing


class CombinerRegressor(base.Ensemble[base.Regressor], base.Regressor):
    """Trains several river regressors, and predicts their mix. The other arguments are `Combiner`'s.

    >>> from river import dummy, stats
    >>> mean, last = dummy.StatisticRegressor(stats.Mean()), dummy.StatisticRegressor(stats.EWMean(1))
    >>> model = CombinerRegressor([mean, last])
    >>> for y in range(10):
    ...     model.learn_one({}, y)
    >>> round(model.predict_one({}), 1)
    9.0
    """

    def __init__(
        self,
        models: list[base.Regressor],
        learner: Learner | None = None,
        loss: str = "square",
        gradient: bool = True,
        quantile: float | None = None,
    ) -> None:
        super().__init__(models)
        self.learner, self.loss, self.gradient, self.quantile = learner, loss, gradient, quantile
        self._combiner = Combiner(learner, loss, gradient, quantile=quantile)

    @property
    def combiner(self) -> Combiner:
        return self._combiner

    def predict_one(self, x: dict[Any, Any]) -> float:
        return self._combiner.predict([model.predict_one(x) for model in self.models])

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self._combiner.update([model.predict_one(x) for model in self.models], y)
        for model in self.models:
            model.learn_one(x, y)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        """The arguments that river's estimator checks build it with."""
        regressions = [linear_model.LinearRegression(optim.SGD(rate)) for rate in (0.01, 0.02)]
        yield {"models": [preprocessing.StandardScaler() | regression for regression in regressions]}
