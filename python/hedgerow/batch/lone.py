"""A lone engine as a batch engine of one member: for the NumPy backend, and for combiners with a delay."""

from typing import Any, Generic, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Block, Floats
from hedgerow._engine import Engine
from hedgerow.batch.engines import ForecastBlock, Indices, as_member
from hedgerow.forecast._run import CombinerEngine

E = TypeVar("E", bound=Engine | CombinerEngine)


class Lone(Generic[E]):
    def __init__(self, engine: E) -> None:
        self.engine = engine

    def copy(self) -> Self:
        return type(self)(self.member(0))

    def member(self, index: int, /) -> Any:
        return self.engine.copy()

    def take(self, members: Indices) -> Self:
        return self.copy()

    def put(self, members: Indices, other: Any) -> None:
        self.engine = other.member(0)

    def figure(self, name: str, out: Floats) -> None:
        out[0] = getattr(self.engine, name)()

    def weights(self, out: Floats) -> None:
        self.engine.weights(out)

    def __enter__(self) -> None:
        self.engine.__enter__()

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object, /) -> None:
        self.engine.__exit__(kind, raised, traceback)


class LoneLearner(Lone[Engine]):
    def expert_losses(self, out: Floats) -> None:
        self.engine.expert_losses(out)

    def act(self, out: Indices) -> None:
        out[0] = self.engine.act()

    def update(self, rows: Any, payoffs: bool, out: Floats, /) -> bool:
        with as_member(0):
            out[0] = self.engine.update(rows.ravel(), payoffs)
        return True

    def observe(self, losses: Floats, payoff: bool, /) -> None:
        with as_member(0):
            self.engine.observe(float(losses[0]), payoff)

    def play(
        self, block: Block, payoffs: bool, history: dict[str, NDArray[Any]], first: int, threads: int | None
    ) -> int:
        with as_member(0):
            return self.engine.play(block.reshape(len(block), -1), payoffs, history, first, threads)


class LoneCombiner(Lone[CombinerEngine]):
    def __init__(self, engine: CombinerEngine, delay: int = 0) -> None:
        super().__init__(engine)
        self.delay = delay

    def copy(self) -> Self:
        return type(self)(self.engine.copy(), self.delay)

    def figure(self, name: str, out: Floats) -> None:
        total_loss, scored_rounds = self.engine.score()
        out[0] = {"rounds": self.engine.rounds(), "total_loss": total_loss, "scored_rounds": scored_rounds}[
            name
        ]

    def step(self, forecasts: Floats, outcomes: Floats | None, awake: Floats | None, out: Floats) -> None:
        outcome = None if outcomes is None else float(outcomes[0])
        with as_member(0):
            out[0] = self.engine.step(forecasts[0], outcome, None if awake is None else awake[0])

    def play(
        self,
        block: ForecastBlock,
        predictions: Floats,
        weights: Floats | None,
        first: int,
        threads: int | None,
    ) -> int:
        forecasts, outcomes, awake = block
        own = forecasts[:, 0], np.ravel(outcomes), None if awake is None else awake[:, 0]
        with as_member(0):
            return self.engine.play(own, self.delay, predictions, weights, first, threads)

    def check_backlog(self) -> None:
        with as_member(0):
            self.engine.check_backlog()
