"""The reference's combiner."""

from typing import Any, NamedTuple, Self

import numpy as np

from hedgerow._data import Block, Floats
from hedgerow._data.forecast_loss import ForecastLoss, check_forecasts
from hedgerow._reference.engine import ReferenceEngine, is_plain
from hedgerow._reference.guard import ROUNDING, Guard
from hedgerow._reference.recurrence import log, mean, softmax
from hedgerow._reference.shared import MOMENT, Shared


class Lesson(NamedTuple):
    """A round to learn from once round `due` has been predicted."""

    t: float
    due: float
    #: NaN says that `forecasts` holds ready-made charges, which is all that format 1 kept.
    outcome: float
    forecasts: Floats
    confidences: Floats


class ReferenceCombiner(Shared):
    def __init__(
        self, learner: ReferenceEngine, loss: str, quantile: float, gradient: bool, robust: bool
    ) -> None:
        super().__init__()
        self.engine, self.loss, self.gradient = learner.copy(), ForecastLoss(loss, quantile), gradient
        self.n, self.t, self.total, self.scored = learner.rule.n, 0, 0.0, 0
        self.guard = Guard(np.zeros(self.n)) if robust else None
        self.waiting: list[Lesson] = []

    def copy(self) -> Self:
        twin = super().copy()
        twin.engine = twin.engine.copy()
        return twin

    def learner(self) -> ReferenceEngine:
        return self.engine.copy()

    def rounds(self) -> int:
        return self.t

    def check(self, forecasts: Floats, outcome: float, confidences: Floats) -> None:
        for name, values in (("forecasts", forecasts), ("awake", confidences)):
            if len(values) != self.n:
                raise ValueError(f"{name} has {len(values)} values, but there are {self.n} experts")
        check_forecasts(
            np.where(confidences == 0, np.nan, forecasts)[None], np.array([outcome]), self.loss, self.t
        )
        for expert in np.flatnonzero(~((confidences >= 0) & (confidences <= 1))):
            problem = f"awake is {confidences[expert]}; it must lie between 0 and 1"
            raise ValueError(f"round {self.t}, expert {expert}: {problem}")

    def mix(self, forecasts: Floats, confidences: Floats) -> tuple[float, Floats, Floats]:
        """The prediction, and the weights and confidences behind it."""
        confidences = np.where(np.isnan(forecasts), 0.0, confidences)
        awake, weights = confidences > 0, np.zeros(self.n)
        if not awake.any():
            return np.nan, weights, confidences
        if self.guard is not None:
            confidences = self.guard.mute(confidences)
        scores = self.engine.rule.log_weights(self.engine.books)[awake]
        weights[awake] = softmax(log(softmax(scores)) + log(confidences[awake]))
        return mean(weights[awake], forecasts[awake]), weights, confidences

    def weights(self, out: Floats) -> None:
        with self.changing():
            out[:] = self.mix(np.zeros(self.n), np.ones(self.n))[1]

    def charges(self, lesson: Lesson) -> Floats | None:
        """Each expert's negated regret under the present weights, or None if the round teaches nothing."""
        prediction, _, confidences = self.mix(lesson.forecasts, lesson.confidences)
        if np.isnan(prediction):
            return None
        forecasts, outcome = np.where(confidences > 0, lesson.forecasts, np.nan), lesson.outcome
        if self.gradient:
            charges = self.loss.slope(prediction, outcome, forecasts) * (forecasts - prediction)
        else:
            charges = self.loss(forecasts, outcome) - self.loss(prediction, outcome)
        charges = np.where(confidences > 0, confidences * charges, 0.0)
        if self.guard is None:
            return charges
        charges[np.abs(forecasts - prediction) <= ROUNDING * abs(prediction)] = 0
        self.guard = self.guard.remember(forecasts - outcome)
        if not charges.any():
            return None
        self.guard, factor = self.guard.clip(float(np.abs(charges).max()), abs(prediction - outcome))
        return charges * factor

    def learn(self, lesson: Lesson) -> None:
        charges = lesson.forecasts if np.isnan(lesson.outcome) else self.charges(lesson)
        if charges is not None:
            self.engine.check(charges, int(lesson.t))
            self.engine.books.enter(self.engine.rule.charge(charges, self.engine.books), charges)

    def round(
        self, forecasts: Floats, outcome: float, confidences: Floats, delay: int
    ) -> tuple[float, Floats]:
        self.check(forecasts, outcome, confidences)
        prediction, weights, _ = self.mix(forecasts, confidences)
        if not np.isnan(outcome):
            due = self.t + delay
            if self.waiting and self.waiting[-1].due > due:
                # Earlier rounds are never learnt after this one.
                self.waiting = [lesson._replace(due=min(lesson.due, due)) for lesson in self.waiting]
            self.waiting = [*self.waiting, Lesson(self.t, due, outcome, forecasts, confidences)]
        while self.waiting and self.waiting[0].due <= self.t:
            self.learn(self.waiting[0])
            self.waiting = self.waiting[1:]
        self.t += 1
        return self.loss.prediction(prediction), weights

    def check_backlog(self) -> None:
        with self.copy().changing() as trial:
            for lesson in self.waiting:
                trial.learn(lesson)

    def step(self, forecasts: Any, outcome: float | None, awake: Any, /) -> float | None:
        confidences = np.ones(self.n) if awake is None else awake
        if not (is_plain(forecasts) and is_plain(confidences)):
            return None
        with self.changing() as draft:
            if outcome is not None:
                return float(draft.round(forecasts, outcome, confidences, 0)[0])
            self.check(forecasts, np.nan, confidences)
            return self.loss.prediction(self.mix(forecasts, confidences)[0])

    def predict_rows(self, forecasts: Block, awake: Block | None, predictions: Floats, first: int) -> int:
        ahead = self.copy()
        for row, values in enumerate(forecasts[:MOMENT]):
            ahead.t = self.t + first + row
            confidences = None if awake is None else awake[row].astype(float)
            predictions[first + row] = ahead.step(values.astype(float), None, confidences)
        return min(len(forecasts), MOMENT)

    def score(self) -> tuple[float, int]:
        return self.total, self.scored

    def __enter__(self) -> None:
        super().__enter__()
        self.total, self.scored = 0.0, 0

    def play(
        self,
        block: tuple[Block, Floats, Block | None],
        delay: int,
        predictions: Floats,
        weights: Floats | None,
        first: int,
        threads: int | None,
    ) -> int:
        forecasts, outcomes, awake = block
        awake = np.broadcast_to(1.0 if awake is None else awake, forecasts.shape)
        for row, outcome in enumerate(outcomes[:MOMENT]):
            with self.changing() as draft:
                prediction, used = draft.round(
                    forecasts[row].astype(float), outcome, awake[row].astype(float), delay
                )
                predictions[first + row] = prediction
                if weights is not None:
                    weights.reshape(len(predictions), -1)[first + row] = used
                if not np.isnan(loss := float(self.loss(prediction, outcome))):
                    draft.total, draft.scored = self.total + loss, self.scored + 1
        return min(len(outcomes), MOMENT)

    def export(self) -> dict[str, Floats]:
        state = {"rounds": self.t, "waiting": [np.hstack(lesson) for lesson in self.waiting]}
        guard = {} if self.guard is None else self.guard._asdict()
        return {name: np.array(values, np.float64).ravel() for name, values in (state | guard).items()}

    def restore(self, state: dict[str, Floats]) -> None:
        self.t, rows = int(state["rounds"][0]), state["waiting"].reshape(-1, 3 + 2 * self.n).copy()
        self.waiting = [Lesson(row[0], row[1], row[2], row[3 : -self.n], row[-self.n :]) for row in rows]
        if self.guard is not None:
            numbers = (float(state[name][0]) for name in Guard._fields[1:])
            self.guard = Guard(state["recent_errors"].reshape(self.n).copy(), *numbers)
