"""A river regressor that combines other regressors."""

from collections.abc import Iterator
from typing import Any, Self

from hedgerow._extras import needs
from hedgerow.forecast.combiner import Combiner
from hedgerow.integrations._combiner import new_combiner
from hedgerow.learner.base import Learner

with needs("river", "river"):
    from river import base, linear_model, optim, preprocessing


class CombinerRegressor(base.Ensemble[base.Regressor], base.Regressor):
    """Trains several river regressors, and predicts their mix. The other arguments are `Combiner`'s.

    Of `learner`, only the parameters are used.

    >>> from river import dummy, stats
    >>> mean, last = dummy.StatisticRegressor(stats.Mean()), dummy.StatisticRegressor(stats.EWMean(1))
    >>> model = CombinerRegressor([mean, last])
    >>> for y in range(10):
    ...     model.learn_one({}, y)
    >>> round(model.predict_one({}), 1)
    9.0
    """

    # A model that 0.1.0 pickled lacks this attribute, and its combiner has no guard.
    robust: bool | None = False

    def __init__(
        self,
        models: list[base.Regressor],
        learner: Learner | None = None,
        loss: str = "square",
        gradient: bool = True,
        quantile: float | None = None,
        robust: bool | None = None,
    ) -> None:
        super().__init__(models)
        self.learner, self.loss, self.gradient = learner, loss, gradient
        self.quantile, self.robust = quantile, robust
        self._combiner = new_combiner(learner, loss=loss, gradient=gradient, quantile=quantile, robust=robust)

    @property
    def combiner(self) -> Combiner:
        """The combiner that holds the weights."""
        return self._combiner

    def predict_one(self, x: dict[Any, Any]) -> float:
        return float(self._combiner.predict([model.predict_one(x) for model in self.models]))

    def learn_one(self, x: dict[Any, Any], y: Any) -> None:
        self._combiner.update([model.predict_one(x) for model in self.models], y)
        for model in self.models:
            model.learn_one(x, y)

    def clone(self, new_params: dict[str, Any] | None = None, include_attributes: bool = False) -> Self:
        """A model that has learnt nothing. river's own `clone` would copy a list of trained members."""
        parameters = {"models": self.models, **(new_params or {})}
        parameters["models"] = [model.clone(None, include_attributes) for model in parameters["models"]]
        return super().clone(parameters, include_attributes)

    @classmethod
    def _unit_test_params(cls) -> Iterator[dict[str, Any]]:
        """The arguments that river's estimator checks build it with."""
        regressions = [linear_model.LinearRegression(optim.SGD(rate)) for rate in (0.01, 0.02)]
        yield {"models": [preprocessing.StandardScaler() | regression for regression in regressions]}
