"""The reference's combiner."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from hedgerow._data import Block, Floats
from hedgerow._forecast_loss import ForecastLoss, check_forecasts
from hedgerow._reference.engine import ReferenceEngine, changing, is_plain, undone_on_error
from hedgerow._reference.recurrence import log, mean, softmax


class ReferenceCombiner:
    def __init__(self, learner: ReferenceEngine, loss: str, quantile: float, gradient: bool) -> None:
        self.engine, self.loss, self.gradient = learner.copy(), ForecastLoss(loss, quantile), gradient
        self.t, self.lock = 0, learner.lock
        #: Charges, each with the round after whose prediction they are learnt.
        self.pending: list[tuple[int, Floats]] = []

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), engine=self.engine.copy(), pending=list(self.pending))
        return twin

    def learner(self) -> ReferenceEngine:
        return self.engine.copy()

    def rounds(self) -> int:
        return self.t

    def mix(self, forecasts: Floats, outcome: float, confidences: Floats) -> tuple[float, Floats]:
        """The prediction, and the weights behind it."""
        check_forecasts(forecasts[None], np.array([outcome]), self.loss, self.t)
        for expert in np.flatnonzero(~((confidences >= 0) & (confidences <= 1))):
            problem = f"awake is {confidences[expert]}; it must lie between 0 and 1"
            raise ValueError(f"round {self.t}, expert {expert}: {problem}")
        awake, weights = (confidences > 0) & ~np.isnan(forecasts), np.zeros(len(forecasts))
        if not awake.any():
            return np.nan, weights
        scores = self.engine.rule.log_weights(self.engine.t)[awake]
        weights[awake] = softmax(log(softmax(scores)) + log(confidences[awake]))
        return mean(weights[awake], forecasts[awake]), weights

    def play(
        self, forecasts: Floats, outcome: float, confidences: Floats, delay: int
    ) -> tuple[float, Floats]:
        prediction, weights = self.mix(forecasts, outcome, confidences)
        if not np.isnan(prediction - outcome):
            if self.gradient:
                charges = self.loss.slope(prediction, outcome) * (forecasts - prediction)
            else:
                charges = self.loss(forecasts, outcome) - self.loss(prediction, outcome)
            charges = np.where(np.isnan(forecasts), 0.0, confidences * charges)
            self.engine.check(charges, self.t)
            self.pending = [(min(due, self.t + delay), earlier) for due, earlier in self.pending]
            self.pending.append((self.t + delay, charges))
        while self.pending and self.pending[0][0] <= self.t:
            _, charges = self.pending.pop(0)
            self.engine.book(self.engine.rule.charge(charges, self.engine.t), charges)
        self.t += 1
        return prediction, weights

    def step(self, forecasts: Any, outcome: float | None, awake: Any, /) -> float | None:
        confidences = np.ones(self.engine.rule.n) if awake is None else awake
        if not all(is_plain(row) and len(row) == self.engine.rule.n for row in (forecasts, confidences)):
            return None
        with changing(self) as draft:
            if outcome is None:
                return self.mix(forecasts, np.nan, confidences)[0]
            return float(draft.play(forecasts, outcome, confidences, 0)[0])

    def run(
        self,
        blocks: Iterable[tuple[Block, Floats, Block | None]],
        delay: int,
        predictions: Floats,
        weights: Floats | None,
        threads: int | None,
        progress: Callable[[int], None] | None,
    ) -> tuple[float, int]:
        rows = (
            row
            for forecasts, outcomes, awake in blocks
            for row in zip(
                forecasts,
                outcomes,
                np.broadcast_to(1.0 if awake is None else awake, forecasts.shape),
                strict=True,
            )
        )
        total, scored = 0.0, 0
        with undone_on_error(self):
            for index, (forecasts, outcome, confidences) in enumerate(rows):
                with changing(self) as draft:
                    predictions[index], used = draft.play(
                        forecasts.astype(float), outcome, confidences.astype(float), delay
                    )
                if weights is not None:
                    weights.reshape(len(predictions), -1)[index] = used
                if not np.isnan(loss := float(self.loss(predictions[index], outcome))):
                    total, scored = total + loss, scored + 1
                if progress is not None:
                    progress(1)
        return total, scored

    def export(self) -> dict[str, Floats]:
        return {
            "rounds": np.array([float(self.t)]),
            "due": np.array([float(due) for due, _ in self.pending]),
            "charges": np.ravel([charges for _, charges in self.pending]),
        }

    def restore(self, state: dict[str, Floats]) -> None:
        charges = state["charges"].reshape(len(state["due"]), self.engine.rule.n)
        self.t, self.pending = (
            int(state["rounds"][0]),
            list(zip(map(int, state["due"]), charges, strict=True)),
        )
