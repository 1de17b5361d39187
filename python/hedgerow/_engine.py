"""What stands between a public learner and either backend."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from hedgerow._data import Block, Floats

NOISES = ("geometric", "exponential", "gumbel")


class Limits(NamedTuple):
    """Which losses a learner takes, beyond being numbers that its sums can hold."""

    #: Whether a loss may be +inf.
    infinite: bool = False
    #: The widest spread within a round.
    spread: float = math.inf
    #: For a bandit, whose losses lie between 0 and this.
    ceiling: float | None = None


class Spec(NamedTuple):
    """A rule's name and its checked and tuned parameters. The core refuses any that it does not know."""

    rule: str
    n_experts: int
    parameters: dict[str, Any]
    #: The prior, or a leader rule's given head starts, or with `tickets` their positions in the noise.
    per_expert: Floats | None = None
    limits: Limits = Limits()


class Engine(Protocol):
    """A learner's state and arithmetic: `_core.Engine`, or the NumPy reference.

    `play` belongs inside `with engine`, which keeps other writers out and undoes itself after an error.
    """

    def copy(self) -> Self: ...
    def rounds(self) -> int: ...
    def total_loss(self) -> float: ...
    def regret(self) -> float: ...
    def offset(self) -> float: ...
    def spread(self) -> float: ...
    def gap_sum(self) -> float: ...
    def curve(self) -> tuple[int, Floats]: ...
    def weights(self, out: Floats) -> None: ...
    def expert_losses(self, out: Floats) -> None: ...
    def act(self) -> int: ...
    def update(self, row: object, payoffs: bool, /) -> float | None: ...
    def update_sparse(self, values: object, experts: object, payoffs: bool, /) -> float | None: ...
    def play_sparse(
        self, block: Sequence[Block], payoffs: bool, history: dict[str, NDArray[Any]], first: int
    ) -> int: ...
    def run_briefly(self, block: object, payoffs: bool, /) -> Self | None: ...
    def observe(self, loss: float, payoff: bool, draw: tuple[int, float] | None = None, /) -> None: ...
    def probability(self, action: int, /) -> float: ...
    def __enter__(self) -> None: ...
    def __exit__(self, kind: object, raised: BaseException | None, traceback: object, /) -> None: ...
    def play(
        self, block: Block, payoffs: bool, history: dict[str, NDArray[Any]], first: int, threads: int | None
    ) -> int: ...
    def export(self) -> dict[str, Floats]: ...
    def restore(self, state: dict[str, Floats]) -> None: ...


def feed(
    blocks: Iterable[Sequence[Any]], play: Callable[..., int], progress: Callable[[int], None] | None = None
) -> None:
    """Calls `play(rows_done, *block)` until it has taken every row of every block.

    An engine plays for a moment and says how far it got. Signal handlers run in between.
    """
    done = 0
    for block in blocks:
        while len(block[0]):
            played = play(done, *block)
            block, done = [None if part is None else part[played:] for part in block], done + played
            if progress is not None:
                progress(played)
