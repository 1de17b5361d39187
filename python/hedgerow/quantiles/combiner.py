"""The combiner that `Combiner(quantile=[...])` makes."""

from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from hedgerow import _data
from hedgerow._data import Floats, Labels
from hedgerow._data.stacks import is_stacked
from hedgerow.forecast.combiner import Combiner
from hedgerow.learner.base import Learner
from hedgerow.quantiles.axis import along_levels, checked_levels
from hedgerow.quantiles.levels import Levels
from hedgerow.quantiles.scores import uncrossed
from hedgerow.roster.changeable import Request
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder, revive


class QuantileCombiner(Combiner):
    """Combines N experts' forecasts of Q quantiles, with weights for each level.

    A round's forecasts are (Q, N), and its Q predictions are sorted, so that they never cross. Each level
    learns from its own prediction before the sorting. The arguments are those of `Combiner`.

    >>> combiner = Combiner(quantile=[0.1, 0.9])
    >>> combiner.predict([[6.0, 8.0], [5.0, 7.0]])
    array([6., 7.])
    """

    _own = Combiner._own | {"_levels", "_quantiles"}

    def __init__(
        self,
        learner: Learner | None = None,
        loss: str = "pinball",
        gradient: bool = True,
        quantile: Sequence[float] | Floats = (),
        robust: bool | None = None,
    ) -> None:
        members = [
            Combiner(learner, loss, gradient, quantile=level, robust=robust)
            for level in checked_levels(quantile)
        ]
        self._hold(Levels(members, len(members), None))

    def _hold(self, levels: Levels) -> None:
        first = levels._pattern(0)
        self._levels, self._loss, self._robust = levels, first._loss, first._robust
        self._quantiles = levels.quantiles

    def _snapshot(self) -> NoReturn:
        raise TypeError(
            "a batch or a panel cannot copy a combiner of several quantiles; give each member one"
        )

    def _change_experts(self, request: Request) -> None:
        with self._levels.naming_the_level():
            self._levels.change_experts(request)

    @property
    def quantiles(self) -> tuple[float, ...]:
        """The levels, in rising order."""
        return self._quantiles

    @property
    def learner(self) -> Any:
        """A list with a copy of each level's learner; None until the default one has been sized."""
        levels = self._levels.snapshot()
        return levels.n_experts and [levels.member(at).learner for at in range(levels.size)]

    @property
    def weights(self) -> Floats | None:
        """The (Q, N) weights for the coming round if everyone is awake; None while `learner` is."""
        return None if self._levels.n_experts is None else self._levels.weights()

    @property
    def labels(self) -> Labels | None:
        return self._levels.labels

    @property
    def rounds(self) -> int:
        """The rounds played, whether or not they were learnt from."""
        return int(self._levels.rounds()[0])

    def predict(self, forecasts: Any, awake: Any = None) -> Floats:
        """The (Q,) predictions from (Q, N) forecasts, or (T, Q) from (T, Q, N). It learns nothing."""
        if not is_stacked(forecasts):
            return self._step(forecasts, None, awake)
        with self._levels.naming_the_level():
            return uncrossed(
                self._levels.predict_rounds(along_levels(forecasts, self.quantiles, True), awake)
            )

    def update(self, forecasts: Any, outcome: Any, awake: Any = None) -> Any:
        """Learns one round's (Q, N) forecasts, and returns the (Q,) predictions that were made for it."""
        return self._step(forecasts, _data.as_number(outcome, "outcome"), awake)

    def _step(self, forecasts: Any, outcome: float | None, awake: Any) -> Floats:
        rows, levels = along_levels(forecasts, self.quantiles, False), self._levels
        with levels.naming_the_level():
            return uncrossed(
                levels.predict(rows, awake) if outcome is None else levels.update(rows, outcome, awake)
            )

    def run(
        self,
        forecasts: Any,
        outcomes: Any,
        awake: Any = None,
        delay: int = 0,
        record: str | Iterable[str] = (),
        *,
        progress: bool | None = None,
        threads: int | None = None,
    ) -> Any:
        """As `Combiner.run`, for (T, Q, N) forecasts. Returns a `QuantileCombination`.

        `awake` is (T, Q, N), or (T, N) for all the levels.
        """
        with self._levels.naming_the_level():
            forecasts = along_levels(forecasts, self.quantiles, True)
            return self._levels.run(
                forecasts, outcomes, awake, delay, record, progress=progress, threads=threads
            )

    def _record(self, inner: Recorder) -> Record:
        return {"levels": inner(self._levels), "state": None}

    def _restore(self, record: Record) -> None:
        self._hold(revive(record["levels"], record.get("backend")))

    def __repr__(self) -> str:
        return self._levels._pattern(0)._described(list(self.quantiles))
