"""What a task needs to play some replications: seeds, parameters and any given losses, but no state."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np

from hedgerow import _core, _data
from hedgerow.environments import Environment
from hedgerow.simulation._given import Given
from hedgerow.simulation._measures import MOST_SHARES, Design, Measures
from hedgerow.simulation._own_rule import OwnRule
from hedgerow.simulation.template import Template

LossFunction: TypeAlias = "Callable[[np.random.Generator, int], Any]"
#: Hears often of the rounds done since it last heard, and may raise to stop the work.
Report: TypeAlias = Callable[[int], None]

#: What is played between two reports: a few tenths of a second's work at most.
MOST_VALUES = 1 << 22
# Each task carries a matrix that all replications meet. Beyond this many bytes in all, there are fewer tasks.
_MOST_SENT = 1 << 27
_FEWEST_TASKS = 16


@dataclass(frozen=True)
class Plan:
    templates: dict[Hashable, Template | OwnRule]
    environment: "Environment | Given | LossFunction"
    design: Design
    #: Whether the environment gives payoffs.
    payoffs: bool = False

    @property
    def given(self) -> Given | None:
        return self.environment if isinstance(self.environment, Given) else None

    @property
    def noun(self) -> str:
        return "payoffs" if self.payoffs else "losses"

    @property
    def ours(self) -> dict[Hashable, Template]:
        return {name: entry for name, entry in self.templates.items() if isinstance(entry, Template)}

    @property
    def built_in(self) -> Environment | None:
        return self.environment if isinstance(self.environment, Environment) else None

    @property
    def n_experts(self) -> int:
        return next(iter(self.templates.values())).n_experts

    @property
    def is_all_in_rust(self) -> bool:
        """Whether the core can play all the learners but a user's own."""
        return all(template.learner.backend == "rust" for template in self.ours.values())

    @property
    def most_tasks(self) -> int:
        if self.given is None or not self.given.is_shared:
            return MOST_SHARES
        return max(_FEWEST_TASKS, _MOST_SENT // self.given.values.nbytes)

    def narrowed(self, replications: range) -> Self:
        """Without the losses of any other replications."""
        return self if self.given is None else replace(self, environment=self.given.part(replications))

    def checkpoints(self) -> list[int]:
        return _core.checkpoints(self.n_experts, self.design.rounds)

    def allocate(self, replications: int) -> Measures:
        points = 1 if self.design.ends_only else len(self.checkpoints())
        return Measures.blank(self.design, replications, len(self.templates), points)

    def items(self, replication: int) -> Iterator[Any]:
        """A replication's losses, as rows or blocks."""
        rounds, seed = self.design.rounds, self.design.seed
        if isinstance(self.environment, Environment):
            yield from self.environment._blocks(rounds, seed, replication)
            return
        if isinstance(self.environment, Given):
            yield self.environment.matrix(replication)
            return
        generator = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(replication,)))
        try:
            losses = self.environment(generator, rounds)
            if _data.is_stream(losses):
                yield from losses
                return
        except Exception as error:
            raise RuntimeError(f"replication {replication}: the environment raised {error!r}") from error
        if not _data.is_block(losses):
            raise ValueError(
                f"replication {replication}: the environment must give a (rounds, experts) matrix "
                f"or an iterator of blocks, not {losses!r:.60}"
            )
        yield losses

    def check_rounds(self, replication: int, given: int) -> None:
        if given != (rounds := self.design.rounds):
            gave = given if given < rounds else "more"
            raise ValueError(
                f"replication {replication}: asked for {rounds} rounds, the environment gave {gave}"
            )


@contextmanager
def blaming(replication: int, name: Hashable) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, RuntimeError) as error:
        raise type(error)(f"replication {replication}, learner {name!r}, {error}") from error
