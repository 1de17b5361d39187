"""The reference's combiner."""

from typing import Any, Self

import numpy as np

from hedgerow._data import Block, Floats
from hedgerow._forecast_loss import ForecastLoss, check_forecasts
from hedgerow._reference.engine import ReferenceEngine, is_plain
from hedgerow._reference.recurrence import log, mean, softmax
from hedgerow._reference.shared import MOMENT, Shared


class ReferenceCombiner(Shared):
    def __init__(self, learner: ReferenceEngine, loss: str, quantile: float, gradient: bool) -> None:
        super().__init__()
        self.engine, self.loss, self.gradient = learner.copy(), ForecastLoss(loss, quantile), gradient
        self.t, self.total, self.scored = 0, 0.0, 0
        #: Charges, each with the round after whose prediction they are learnt.
        self.pending: list[tuple[int, Floats]] = []

    def copy(self) -> Self:
        twin = super().copy()
        twin.engine, twin.pending = twin.engine.copy(), list(twin.pending)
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

    def round(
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
        with self.changing() as draft:
            if outcome is None:
                return self.mix(forecasts, np.nan, confidences)[0]
            return float(draft.round(forecasts, outcome, confidences, 0)[0])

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
