"""An sktime forecaster that combines other forecasters."""

from typing import Any, ClassVar, Self

import numpy as np

from hedgerow._extras import needs
from hedgerow.integrations._combiner import new_combiner
from hedgerow.learner.base import Learner
from hedgerow.rules.fixed_share import FixedShare

with needs("sktime", "sktime"):
    import pandas as pd
    from sktime.base import _HeterogenousMetaEstimator  # type: ignore[import-untyped]
    from sktime.forecasting.base import BaseForecaster, ForecastingHorizon  # type: ignore[import-untyped]
    from sktime.forecasting.naive import NaiveForecaster  # type: ignore[import-untyped]


class CombinerForecaster(_HeterogenousMetaEstimator, BaseForecaster):  # type: ignore[misc]
    """Fits several sktime forecasters, and predicts their mix.

    `fit` starts the weights afresh. `update` takes the outcomes that are new one at a time: the members
    forecast it, the weights learn from it, and only then do the members see it.

    Args:
        forecasters: The members, as (name, forecaster) pairs. They are cloned.
        learner: As for `Combiner`, like the other arguments. Only its parameters are used.

    Attributes:
        forecasters_: The fitted members, as (name, forecaster) pairs.
        combiner_: The `Combiner` that weighs them.

    Examples
    --------
    >>> import pandas as pd
    >>> from sktime.forecasting.naive import NaiveForecaster
    >>> from hedgerow.integrations.sktime import CombinerForecaster
    >>> y = pd.Series(range(30), dtype=float)
    >>> members = [(strategy, NaiveForecaster(strategy)) for strategy in ("drift", "mean")]
    >>> CombinerForecaster(members).fit(y[:20]).update(y[20:]).predict(fh=[1, 2]).round(6).tolist()
    [30.0, 31.0]
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "hedgerow developers",
        "maintainers": "hedgerow developers",
        "capability:update": True,
    }
    # Where sktime finds the members, for parameters such as `name__strategy`.
    _steps_attr = "forecasters"
    _steps_fitted_attr = "forecasters_"

    def __init__(
        self,
        forecasters: list[tuple[str, BaseForecaster]],
        learner: Learner | None = None,
        loss: str = "square",
        gradient: bool = True,
        quantile: float | None = None,
        robust: bool | None = None,
    ) -> None:
        self.forecasters = forecasters
        self.learner, self.loss, self.gradient = learner, loss, gradient
        self.quantile, self.robust = quantile, robust
        super().__init__()
        members = [member for _, member in self._named_members()]
        for tag in ("requires-fh-in-fit", "capability:exogenous"):
            self.set_tags(**{tag: any(member.get_tag(tag) for member in members)})
        for tag in ("capability:insample", "capability:missing_values"):
            self.set_tags(**{tag: all(member.get_tag(tag) for member in members)})

    def _named_members(self) -> Any:
        return self._check_estimators(self.forecasters, "forecasters", BaseForecaster, clone_ests=False)

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: ForecastingHorizon | None) -> Self:
        members = self._named_members()
        self.combiner_ = new_combiner(
            self.learner, loss=self.loss, gradient=self.gradient, quantile=self.quantile, robust=self.robust
        )
        if self.learner is not None and self.learner.n_experts != len(members):
            raise ValueError(
                f"learner has {self.learner.n_experts} experts, but there are {len(members)} forecasters"
            )
        # Some members can only forecast the steps that they were fitted for.
        self._fixed_steps = fh.to_relative(self.cutoff) if fh and self.get_tag("requires-fh-in-fit") else None
        self.forecasters_ = [
            (name, member.clone().fit(y, X, self._fixed_steps or fh)) for name, member in members
        ]
        self._name, self._last_seen = y.name, y.index[-1]
        self._frequency = self.cutoff.freq if isinstance(y.index, pd.DatetimeIndex) else None
        #: The members' latest forecasts, by the time of an outcome that is still to come.
        self._awaiting: dict[Any, dict[str, float]] = {}
        return self

    def _predict(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.Series:
        forecasts = self._forecasts(fh.to_relative(self.cutoff) if self._fixed_steps else fh, X)
        mixes = [self.combiner_.predict(row) for row in forecasts.to_dict("records")]
        return pd.Series(mixes, forecasts.index, name=self._name)

    def _update(self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True) -> Self:
        seen = int((y.index <= self._last_seen).sum())
        if seen:
            # Old outcomes teach nothing. As everywhere in sktime, they may move the cutoff back.
            self._show_members(y.iloc[:seen], X, update_params=False)
        if not update_params and seen < len(y):
            self._last_seen = y.index[-1]
            self._show_members(y.iloc[seen:], X, update_params=False)
            return self
        for position in range(seen, len(y)):
            outcome = y.iloc[position : position + 1]
            self._learn(outcome, X)
            self._show_members(outcome, X, update_params=True)
        return self

    def _learn(self, outcome: pd.Series, X: pd.DataFrame | None) -> None:
        """Learns the weights from one outcome, which the members have not seen."""
        time, cutoff = outcome.index[0], self.forecasters_[0][1].cutoff
        steps = self._fixed_steps or ForecastingHorizon(outcome.index, is_relative=False).to_relative(cutoff)
        if X is not None:
            # Fixed steps may reach beyond what is known yet.
            every_step = ForecastingHorizon(np.arange(1, max(steps) + 1), freq=cutoff)
            X = X.reindex(every_step.to_absolute_index(cutoff), method="ffill")
        self._awaiting |= self._forecasts(steps, X).to_dict("index")
        if time in self._awaiting:
            self.combiner_.update(self._awaiting[time], outcome.iloc[0])
        self._awaiting = {later: row for later, row in self._awaiting.items() if later > time}
        self._last_seen = time

    def _forecasts(self, fh: ForecastingHorizon, X: pd.DataFrame | None) -> pd.DataFrame:
        return pd.DataFrame({name: member.predict(fh, X) for name, member in self.forecasters_})

    def _show_members(self, y: pd.Series, X: pd.DataFrame | None, update_params: bool) -> None:
        # A few dates do not show their frequency, and a member cannot forecast without it.
        if self._frequency is not None and (regular := y.asfreq(self._frequency)).index.equals(y.index):
            y = regular
        for _, member in self.forecasters_:
            if member.cutoff[0] != y.index[-1]:
                member.update(y, None if X is None else X.loc[y.index], update_params=update_params)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """The arguments that sktime's estimator checks build it with."""
        members = [(strategy, NaiveForecaster(strategy)) for strategy in ("last", "mean")]
        return [
            {"forecasters": members},
            {"forecasters": members, "learner": FixedShare(2, seed=0), "loss": "absolute"},
        ]
