"""What a batch asks of an engine that holds many members. Arrays to be filled are flat."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Block, Floats

Indices: TypeAlias = NDArray[np.int64]
#: Forecasts, outcomes and confidences.
ForecastBlock: TypeAlias = tuple[Block, Floats, Block | None]


class Engines(Protocol):
    """A call that fails changes nothing. `play` belongs inside `with engine`, as for a lone engine."""

    def copy(self) -> Self: ...
    def member(self, index: int, /) -> Any: ...
    def take(self, members: Indices) -> Any: ...
    def put(self, members: Indices, other: Any) -> None: ...
    def figure(self, name: str, out: Floats) -> None: ...
    def weights(self, out: Floats) -> None: ...
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, raised: BaseException | None, traceback: object, /) -> None: ...


class LearnerEngines(Engines, Protocol):
    def expert_losses(self, out: Floats) -> None: ...
    def act(self, out: Indices) -> None: ...
    def update(self, rows: Any, payoffs: bool, out: Floats, /) -> bool: ...
    def observe(self, losses: Floats, payoff: bool, /) -> None: ...
    def play(
        self, block: Block, payoffs: bool, history: dict[str, NDArray[Any]], first: int, threads: int | None
    ) -> int: ...


class CombinerEngines(Engines, Protocol):
    def step(self, forecasts: Floats, outcomes: Floats | None, awake: Floats | None, out: Floats) -> None: ...
    def play(
        self,
        block: ForecastBlock,
        predictions: Floats,
        weights: Floats | None,
        first: int,
        threads: int | None,
    ) -> int: ...


def rows_of(values: Floats | None, rows: slice | Indices) -> Floats | None:
    return None if values is None else values[rows]


def _blame(error: ValueError, member: int) -> None:
    """Makes an error name this member, in place of any that it named."""
    message = str(error).removeprefix(f"member {getattr(error, 'member', None)}, ")
    error.args, vars(error)["member"] = (f"member {member}, {message}",), member


@contextmanager
def as_member(member: int) -> Iterator[None]:
    """For a call to something that plays alone, on behalf of this member."""
    try:
        yield
    except ValueError as error:
        _blame(error, member)
        raise


@contextmanager
def numbered_as(members: Indices) -> Iterator[None]:
    """For a call to an engine that holds these members, and counts them from 0 in its errors."""
    try:
        yield
    except ValueError as error:
        if "member" in vars(error):
            _blame(error, int(members[vars(error)["member"]]))
        raise
