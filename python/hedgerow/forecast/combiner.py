"""Combines forecasts with a learner's weights."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import update_wrapper
from typing import Any, Self, cast

import numpy as np

from hedgerow import _checks, _core, _data
from hedgerow._data import Floats, Labels
from hedgerow._data.arrays import as_plain, is_readable, small_block_rows
from hedgerow._data.forecast_loss import ForecastLoss
from hedgerow._data.forecasts import Forecasts, read_forecasts
from hedgerow._reference.combiner import ReferenceCombiner
from hedgerow.forecast._run import CombinerEngine, Run, learner_in, predict_rows
from hedgerow.forecast.combination import Combination
from hedgerow.learner.base import Learner
from hedgerow.roster.change import Change
from hedgerow.roster.changeable import Changeable, Request
from hedgerow.roster.combiner import carried_combiners
from hedgerow.rules.mlpol import MLpol
from hedgerow.saving.migrations import Record
from hedgerow.saving.saveable import Recorder, Saveable, revive


def _needs_the_guard(learner: Learner | None, loss: ForecastLoss) -> bool:
    """No probability is wild, and the guard would discount the rare events that log loss is about."""
    sets_its_rate = not isinstance(learner, Learner) or "eta" not in learner._spec.parameters
    return sets_its_rate and loss.name != "log"


def _is_small_matrix(data: Any, width: int) -> bool:
    return (
        type(data) is np.ndarray
        and 0 < len(data) <= small_block_rows(width)
        and data.shape[1] == width
        and is_readable(data)
    )


class Combiner(Saveable, Changeable):
    """Predicts a weighted mean of several forecasts, and learns the weights from the outcomes.

    A missing forecast (NaN or null) is an expert asleep, and a missing outcome is a round that
    predicts and does not learn. Labelled forecasts are matched by name to the first ones.

    Args:
        learner: `Hedge`, `FixedShare`, `MLpol`, `BOA` or `RegretMatching`, which is copied. By default
            `MLpol`, sized by the first forecasts.
        loss: "square", "absolute", "percentage", "pinball", or "log" for probabilities of an event.
        gradient: Whether to learn from the loss's slope at the prediction, which lets the mix
            compete with the best fixed mix and not only with the best expert.
        quantile: The quantile that the pinball loss aims at. A list of them makes a `QuantileCombiner`.
        robust: Whether to guard the learner against wild forecasts and outcomes. By default that is
            done unless it has a given or tuned rate, or the loss is "log". False gives R's opera's numbers.

    >>> combiner = Combiner()
    >>> combiner.update([9.0, 13.0], outcome=10.0)
    11.0
    >>> combiner.predict([10.0, 14.0])
    10.0
    """

    _own = frozenset({"_loss", "_gradient", "_robust", "_labels", "_parts"})

    def __init__(
        self,
        learner: Learner | None = None,
        loss: str = "square",
        gradient: bool = True,
        quantile: float | Sequence[float] | Floats | None = None,
        robust: bool | None = None,
    ) -> None:
        self._loss = ForecastLoss.checked(loss, quantile)
        self._gradient = _checks.flag("gradient", gradient)
        self._robust = (
            _needs_the_guard(learner, self._loss) if robust is None else _checks.flag("robust", robust)
        )
        self._labels: Labels | None = None
        # A learner for its parameters, and the engine that holds its state.
        self._parts: tuple[Learner, CombinerEngine] | None = None
        if learner is not None:
            if not isinstance(learner, Learner):
                raise TypeError(f"learner must be a learner such as MLpol(n_experts), not {learner!r:.60}")
            if not learner._combines:
                raise ValueError(
                    f"learner must weigh all the experts, so it cannot be {type(learner).__name__}"
                )
            self._parts, self._labels = self._assemble(learner), learner.labels

    def __new__(cls, *arguments: Any, quantile: Any = None, **options: Any) -> Self:
        # The subclass is found by name, as it is built on batches, which are built on this class.
        quantile = arguments[3] if len(arguments) > 3 else quantile
        has_levels = cls is Combiner and quantile is not None and np.ndim(quantile) > 0
        return cast(Self, object.__new__(Saveable.kinds["QuantileCombiner"] if has_levels else cls))

    # So that `help` shows the constructor's arguments.
    update_wrapper(__new__, __init__, assigned=())

    def _assemble(self, learner: Learner) -> tuple[Learner, CombinerEngine]:
        kind: Any = _core.CombinerEngine if learner.backend == "rust" else ReferenceCombiner
        return learner._with(None), kind(learner._engine, *self._loss, self._gradient, self._robust)

    def _parts_for(self, n_experts: int) -> tuple[Learner, CombinerEngine]:
        # MLpol's seed only moves `act`, which a combiner never calls.
        return self._parts or self._assemble(MLpol(n_experts, seed=0))

    def _with(self, parts: tuple[Learner, CombinerEngine] | None) -> Self:
        """This combiner's options on another learner and engine."""
        twin = self._twin()
        twin._parts = parts
        return twin

    def _snapshot(self) -> Self:
        return self._with(self._parts and (self._parts[0], self._parts[1].copy()))

    def _adopt(self, parts: tuple[Learner, CombinerEngine], labels: Labels | None) -> None:
        """Takes on the size and the labels of the first forecasts."""
        if self._parts is not None and self._parts is not parts:
            raise RuntimeError(
                "this combiner is in use by another call; give each thread its own, or use a lock"
            )
        self._parts, self._labels = parts, labels or self._labels

    def _changed(self, change: Change) -> Self:
        assert self._parts is not None
        learner = learner_in(*self._parts, self._labels)
        template, engine = self._assemble(learner._changed(change))
        engine.restore(carried_combiners(change, self._parts[1].export(), learner.weights))
        twin = self._with((template, engine))
        twin._labels = change.labels
        return twin

    def _change_experts(self, request: Request) -> None:
        with nullcontext() if self._parts is None else self._parts[1]:
            change = request(None if self._parts is None else self._parts[0].n_experts, self._labels)
            vars(self).update(vars(self._changed(change)))

    @property
    def learner(self) -> Learner | None:
        """A copy of the learner as it stands; None until the default one has been sized."""
        return None if self._parts is None else learner_in(*self._parts, self._labels)

    @property
    def weights(self) -> Floats | None:
        """The weights for the coming round if everyone is awake; None while `learner` is."""
        if self._parts is None:
            return None
        self._parts[1].weights(weights := np.empty(self._parts[0].n_experts))
        return weights

    @property
    def robust(self) -> bool:
        """Whether the guard against wild numbers is on."""
        return self._robust

    @property
    def labels(self) -> Labels | None:
        """The experts' names, from the first input that had any. Later ones are matched to them."""
        return self._labels

    @property
    def rounds(self) -> int:
        """The rounds played, whether or not they were learnt from."""
        return 0 if self._parts is None else self._parts[1].rounds()

    def predict(self, forecasts: Any, awake: Any = None) -> Any:
        """The combination of one round's forecasts, or NaN if everyone is asleep. It learns nothing.

        A (rows, experts) matrix gives an array of predictions, all from the present weights, and a frame
        gives a series. A frame of one row is one round, as it is for `update`.
        """
        return self._step(forecasts, None, awake)

    def update(self, forecasts: Any, outcome: Any, awake: Any = None) -> float:
        """Learns one round, and returns the prediction that was made for it."""
        known = outcome if isinstance(outcome, float) else _data.as_outcome(outcome, forecasts, self._labels)
        prediction: float = self._step(forecasts, known, awake)
        return prediction

    def _step(self, forecasts: Any, outcome: float | None, awake: Any) -> Any:
        if self._parts and (prediction := self._parts[1].step(forecasts, outcome, awake)) is not None:
            return prediction
        if outcome is None and _data.is_block(forecasts):
            return self._predict_rows(forecasts, awake)
        return self._step_on(outcome, *_data.as_rows(forecasts, "forecasts", awake, "awake", self._labels))

    def _step_on(
        self, outcome: float | None, row: Floats, confidences: Floats | None, labels: Labels | None
    ) -> float:
        parts = self._parts_for(len(row))
        prediction = parts[1].step(row, outcome, confidences)
        assert prediction is not None
        self._adopt(parts, labels)
        return prediction

    def _predict_rows(self, forecasts: Any, awake: Any) -> Any:
        # On a small array, reading the data in general would take longer than the rows.
        if self._parts and awake is None and _is_small_matrix(forecasts, self._parts[0].n_experts):
            predictions = np.empty(len(forecasts))
            if self._parts[1].predict_rows(forecasts, None, predictions, 0) == len(forecasts):
                return predictions
        matrix = _data.as_matrix(forecasts, "forecasts", self._labels, any_order=True)
        if matrix.frame is not None and matrix.rounds == 1:
            beside = (
                (None, matrix.labels)
                if awake is None
                else _data.as_row_beside(matrix.match(0), awake, "awake")
            )
            return self._step_on(None, as_plain(matrix.rows(0, 1)[0]), *beside)
        matrix, mask = read_forecasts(matrix, awake, self._labels)
        parts = self._parts_for(matrix.width)
        matrix.check_width(parts[0].n_experts)
        predictions = predict_rows(parts[1], matrix, mask)
        self._adopt(parts, matrix.labels)
        return predictions if matrix.frame is None else matrix.frame.like(predictions, "prediction")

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
    ) -> Combination:
        """Predicts and learns many rounds, carrying on from the present state.

        Args:
            forecasts: A (rounds, experts) array, list or data frame.
            outcomes: One number for each round.
            awake: Each expert's confidence in each round, from 0 (asleep) to 1.
            delay: How late the outcomes arrive: after predicting round t, it does `update` with round
                t - delay. Rounds that are still waiting at the end are learnt during later calls.
            record: "weights" keeps the weights used in each round, in `history`.
            progress: Whether to draw a bar. By default one appears on long work in a terminal or notebook.
            threads: The most threads to use. Their number changes no bit of the result.

        An error undoes the call, and Ctrl-C keeps the rounds finished. Either way the exception's
        `partial` is the `Combination` of those rounds, or None if there were none.
        """
        delay, threads = _checks.count("delay", delay), _checks.threads(threads)
        recording = bool(_checks.choices("record", record, ["weights"]))
        data = Forecasts(forecasts, outcomes, awake, self._labels)
        data.check_time_order()
        parts = self._parts_for(data.matrix.width)
        data.matrix.check_width(parts[0].n_experts)
        with parts[1]:
            before = self._parts, self._labels
            self._adopt(parts, data.matrix.labels)
            try:
                run = Run(*parts, self._labels, self._loss, delay, threads)
                return run.combination(data, recording, progress)
            except Exception:
                self._parts, self._labels = before
                raise

    def _record(self, inner: Recorder) -> Record:
        record = {
            "loss": self._loss.name,
            "quantile": self._loss.quantile if self._loss.name == "pinball" else None,
            "gradient": self._gradient,
            "robust": self._robust,
        }
        if self._parts is None:
            return {**record, "learner": None, "state": None}
        # One snapshot serves both, since another thread may be playing on.
        template, engine = self._parts[0], self._parts[1].copy()
        return {
            **record,
            "learner": inner(learner_in(template, engine, self._labels)),
            "state": engine.export(),
        }

    def _restore(self, record: Record) -> None:
        learner = None if record["learner"] is None else revive(record["learner"], record.get("backend"))
        Combiner.__init__(
            self,
            learner,
            record["loss"],
            record["gradient"],
            quantile=record["quantile"],
            robust=record["robust"],
        )
        if self._parts is not None:
            self._parts[1].restore(record["state"])

    def __repr__(self) -> str:
        return self._described(self._loss.quantile)

    def _described(self, levels: float | list[float]) -> str:
        quantile = f", quantile={levels}" if self._loss.name == "pinball" else ""
        learner = None if self._parts is None else self._parts[0]
        robust = "" if self._robust == _needs_the_guard(learner, self._loss) else f", robust={self._robust}"
        return f"Combiner({learner!r}, loss={self._loss.name!r}, gradient={self._gradient}{quantile}{robust})"
