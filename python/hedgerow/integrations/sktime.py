"""An `ensemble_algorithm` for sktime's `OnlineEnsembleForecaster`."""

from typing import Any

import numpy as np

from hedgerow._data import Floats
from hedgerow._learner import Learner
from hedgerow.combiner import Combiner
from hedgerow.rules.mlpol import MLpol


class CombinerEnsemble:
    """Weighs `n_estimators` forecasters. The other arguments are `Combiner`'s.

    >>> ensemble = CombinerEnsemble(2)
    >>> ensemble.update(y_pred=[[1.0], [3.0]], y_true=[1.0])
    >>> ensemble.weights
    array([1., 0.])
    """

    def __init__(
        self,
        n_estimators: int,
        learner: Learner | None = None,
        loss: str = "square",
        gradient: bool = True,
        quantile: float | None = None,
    ) -> None:
        if isinstance(learner, Learner) and learner.n_experts != n_estimators:
            raise ValueError(f"learner has {learner.n_experts} experts, but n_estimators is {n_estimators}")
        self.combiner = Combiner(learner or MLpol(n_estimators, seed=0), loss, gradient, quantile=quantile)

    @property
    def weights(self) -> Floats:
        weights = self.combiner.weights
        assert weights is not None
        return weights

    def update(self, y_pred: Any, y_true: Any) -> None:
        """Learns h rounds from (n_estimators, h) forecasts and (h,) outcomes."""
        self.combiner.run(np.transpose(y_pred), y_true)
