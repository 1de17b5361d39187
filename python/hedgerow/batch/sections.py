"""A batch engine made of several, for members who cannot all share one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from typing import Any, Generic, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Block, Floats
from hedgerow._engine import feed
from hedgerow._reference.shared import Shared
from hedgerow.batch.engines import (
    CombinerEngines,
    Engines,
    ForecastBlock,
    Indices,
    LearnerEngines,
    numbered_as,
    rows_of,
)

E = TypeVar("E", bound=Engines)

# What one call of `play` takes: 16 MB of losses, which are copied section by section.
_MOST_VALUES = 1 << 21
# The NumPy backend plays about this many rounds, over all members, in a tenth of a second.
_MOST_REFERENCE_ROUNDS = 512


class Section(NamedTuple, Generic[E]):
    #: The numbers that this engine's members have in the whole.
    members: Indices
    engine: E


def groups(keys: NDArray[Any]) -> list[Indices]:
    """Where each distinct key occurs, in rising order of key and of position."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(keys[order])) + 1)


def by_kind(engines: dict[int, Any], join: Callable[[list[Any]], E]) -> list[Section[E]]:
    """A section for each kind among the core's lone engines, which are given by their members' numbers."""
    kinds: dict[str, list[int]] = {}
    for member, engine in engines.items():
        kinds.setdefault(engine.kind(), []).append(member)
    return [
        Section(np.array(members, np.int64), join([engines[member] for member in members]))
        for members in kinds.values()
    ]


class Sections(Shared, Generic[E]):
    """Each call works on copies of the sections, so that all of them change or none does."""

    def __init__(self, sections: Sequence[Section[E]], n_experts: int, backend: str) -> None:
        super().__init__()
        self.sections, self.n_experts, self.backend = sections, n_experts, backend
        self.size = sum(len(members) for members, _ in sections)
        #: Each member's section, and their number within it.
        self._homes, self._places = np.empty((2, self.size), np.int64)
        for home, (members, _) in enumerate(sections):
            self._homes[members], self._places[members] = home, np.arange(len(members))

    def copy(self) -> Self:
        twin = super().copy()
        twin.sections = [Section(members, engine.copy()) for members, engine in twin.sections]
        return twin

    def member(self, index: int, /) -> Any:
        return self.sections[self._homes[index]].engine.member(int(self._places[index]))

    def _find(self, members: Indices) -> Iterator[tuple[Indices, E, Indices]]:
        """For each section with any of them: where they are in `members`, its engine, and where in that."""
        homes = self._homes[members]
        for found in groups(homes):
            yield found, self.sections[homes[found[0]]].engine, self._places[members[found]]

    def take(self, members: Indices) -> Any:
        parts = [Section(found, engine.take(places)) for found, engine, places in self._find(members)]
        return parts[0].engine if len(parts) == 1 else type(self)(parts, self.n_experts, self.backend)

    def put(self, members: Indices, other: Any) -> None:
        parts = [(engine, places, other.take(found)) for found, engine, places in self._find(members)]

        def write() -> None:
            for engine, places, part in parts:
                engine.put(places, part)

        try:
            write()
        except KeyboardInterrupt:
            # It must not leave some sections a round ahead.
            write()
            raise

    def _gather(self, out: NDArray[Any], fill: Callable[[E, Indices, Any], object]) -> None:
        """Lets each section fill an array of its own, and puts the values in their places."""
        rows = out.reshape(self.size, -1)
        for members, engine in self.sections:
            own = np.empty((len(members), rows.shape[1]), out.dtype)
            with numbered_as(members):
                fill(engine, members, own.reshape(-1))
            rows[members] = own

    def figure(self, name: str, out: Floats) -> None:
        self._gather(out, lambda engine, _, own: engine.figure(name, own))

    def weights(self, out: Floats) -> None:
        self._gather(out, lambda engine, _, own: engine.weights(own))

    def _rounds_at_once(self, block: Block) -> int:
        most = _MOST_VALUES // (self.size * self.n_experts)
        if self.backend == "numpy":
            most = min(most, _MOST_REFERENCE_ROUNDS // self.size)
        return min(len(block), max(most, 1))

    def _play_each(
        self,
        rounds: int,
        records: dict[str, NDArray[Any]],
        first: int,
        play: Callable[[E, Indices, dict[str, NDArray[Any]]], None],
    ) -> None:
        """Lets each section play into records of its own, and puts the values in their places."""
        wholes = {
            name: flat.reshape(-1, self.size, self.n_experts if name == "weights" else 1)[first:][:rounds]
            for name, flat in records.items()
        }
        for members, engine in self.sections:
            own = {
                name: np.empty(whole.size // self.size * len(members), whole.dtype)
                for name, whole in wholes.items()
            }
            with numbered_as(members), engine:
                play(engine, members, own)
            for name, whole in wholes.items():
                whole[:, members] = own[name].reshape(rounds, len(members), -1)


class LearnerSections(Sections[LearnerEngines]):
    def expert_losses(self, out: Floats) -> None:
        self._gather(out, lambda engine, _, own: engine.expert_losses(own))

    def act(self, out: Indices) -> None:
        with self.changing() as draft:
            draft._gather(out, lambda engine, _, own: engine.act(own))

    def update(self, rows: Any, payoffs: bool, out: Floats, /) -> bool:
        is_plain = type(rows) is np.ndarray and rows.dtype == np.float64
        if not is_plain or rows.shape not in [(self.size, self.n_experts), (self.n_experts,)]:
            return False

        def update(engine: LearnerEngines, members: Indices, own: Floats) -> None:
            played = engine.update(
                np.array(rows if rows.ndim == 1 else rows[members], order="C"), payoffs, own
            )
            assert played

        with self.changing() as draft:
            draft._gather(out, update)
        return True

    def observe(self, losses: Floats, payoff: bool, /) -> None:
        with self.changing() as draft:
            for members, engine in draft.sections:
                with numbered_as(members):
                    engine.observe(losses[members], payoff)

    def play(
        self, block: Block, payoffs: bool, history: dict[str, NDArray[Any]], first: int, threads: int | None
    ) -> int:
        block = block[: self._rounds_at_once(block)]

        def play(engine: LearnerEngines, members: Indices, own: dict[str, NDArray[Any]]) -> None:
            losses = block if block.ndim == 2 else block[:, members]
            feed([[losses]], lambda done, rest: engine.play(rest, payoffs, own, done, threads))

        with self.changing() as draft:
            draft._play_each(len(block), history, first, play)
        return len(block)


class CombinerSections(Sections[CombinerEngines]):
    #: Each member's figures since `with` began.
    _score: dict[str, Floats]

    def __enter__(self) -> None:
        super().__enter__()
        self._score = {name: np.zeros(self.size) for name in ("total_loss", "scored_rounds")}

    def figure(self, name: str, out: Floats) -> None:
        if name == "rounds":
            super().figure(name, out)
        else:
            out[:] = self._score[name]

    def step(self, forecasts: Floats, outcomes: Floats | None, awake: Floats | None, out: Floats) -> None:
        def step(engine: CombinerEngines, members: Indices, own: Floats) -> None:
            engine.step(forecasts[members], rows_of(outcomes, members), rows_of(awake, members), own)

        with nullcontext(self) if outcomes is None else self.changing() as sections:
            sections._gather(out, step)

    def play(
        self,
        block: ForecastBlock,
        predictions: Floats,
        weights: Floats | None,
        first: int,
        threads: int | None,
    ) -> int:
        rounds = self._rounds_at_once(block[0])
        records = {"predictions": predictions} | ({} if weights is None else {"weights": weights})
        score = {name: values.copy() for name, values in self._score.items()}

        def play(engine: CombinerEngines, members: Indices, own: dict[str, NDArray[Any]]) -> None:
            def play_on(done: int, *rest: Any) -> int:
                return engine.play(rest, own["predictions"], own.get("weights"), done, threads)

            parts = [None if part is None else np.ascontiguousarray(part[:rounds, members]) for part in block]
            feed([parts], play_on)
            for name, values in score.items():
                engine.figure(name, gained := np.empty(len(members)))
                values[members] += gained

        with self.changing() as draft:
            draft._play_each(rounds, records, first, play)
            draft._score = score
        return rounds
