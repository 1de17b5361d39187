"""One call of `Combiner.run`, and what can be had of it if it ends early."""

from functools import partial
from typing import Any, TypeAlias

import numpy as np

from hedgerow import _core, _data
from hedgerow._data import Floats, Labels, Matrix
from hedgerow._data.forecast_loss import ForecastLoss
from hedgerow._data.forecasts import Forecasts, blocks_of_both
from hedgerow._engine import feed
from hedgerow._reference.combiner import ReferenceCombiner
from hedgerow.forecast._keeping import keep
from hedgerow.forecast.combination import Combination, Outcome
from hedgerow.learner.base import Learner
from hedgerow.report.partial import keeping_partial
from hedgerow.report.progress import Progress

CombinerEngine: TypeAlias = _core.CombinerEngine | ReferenceCombiner


def learner_in(template: Learner, engine: CombinerEngine, labels: Labels | None) -> Learner:
    """A copy of the engine's learner."""
    learner = template._with(engine.learner())
    learner._labels = labels
    return learner


def predict_rows(engine: CombinerEngine, forecasts: Matrix, awake: Matrix | None) -> Floats:
    # One snapshot serves all the rows, since another thread may be playing on.
    snapshot, predictions = engine.copy(), _data.allocate((forecasts.rounds,))
    feed(
        (block for _, block in blocks_of_both(forecasts, awake)),
        lambda first, rows, confidences: snapshot.predict_rows(rows, confidences, predictions, first),
    )
    return predictions


class Run:
    """Use it inside `with engine`."""

    def __init__(
        self,
        template: Learner,
        engine: CombinerEngine,
        labels: Labels | None,
        loss: ForecastLoss,
        delay: int,
        threads: int | None,
    ) -> None:
        self._template, self._engine, self._start, self._labels = template, engine, engine.copy(), labels
        self._loss, self._delay, self._threads = loss, delay, threads

    def combination(self, data: Forecasts, recording: bool, progress: bool | None) -> Combination:
        (rounds, width), engine = data.matrix.shape, self._engine
        predictions = _data.allocate((rounds,))
        weights = _data.allocate((rounds, width)) if recording else None
        keeping = None

        def of_the_first(done: int) -> Combination:
            assert keeping is not None
            engine.weights(final_weights := np.empty(width))
            learner = learner_in(self._template, engine, self._labels)
            outcome = Outcome(learner, final_weights, predictions, weights, *engine.score())
            kept = data if keeping.copy is None else keeping.copy()
            check = partial(self._ends_as, engine.copy()) if keeping.copy is None else None
            return Combination(kept.head(done), self._loss, outcome, data.matrix.frame, data.index, check)

        with keeping_partial(of_the_first, lambda: engine.rounds() - self._start.rounds(), rounds):
            keeping = keep(data, self._threads)
            with Progress(progress, rounds) as bar:
                self._play(engine, keeping.data, predictions, weights, bar)
            engine.check_backlog()
            return of_the_first(rounds)

    def _play(
        self,
        engine: CombinerEngine,
        data: Forecasts,
        predictions: Floats,
        weights: Floats | None,
        bar: Progress | None,
    ) -> None:
        flat = None if weights is None else weights.reshape(-1)

        def play(first: int, *block: Any) -> int:
            return engine.play(block, self._delay, predictions, flat, first, self._threads)

        feed(data.blocks(), play, bar)

    def _ends_as(self, end: CombinerEngine, data: Forecasts, predictions: Floats) -> bool:
        """Whether the run, repeated on these data, gives these predictions and that state."""
        engine, again = self._start.copy(), _data.allocate(predictions.shape)
        with engine:
            self._play(engine, data, again, None, None)
        totals = np.empty((2, self._template.n_experts))
        engine.learner().expert_losses(totals[0])
        end.learner().expert_losses(totals[1])
        pairs = (again, predictions), totals, (engine.export()["waiting"], end.export()["waiting"])
        return all(now.shape == then.shape and np.allclose(now, then, 1e-9, 0, True) for now, then in pairs)
