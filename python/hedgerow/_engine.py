"""What stands between a public learner and either backend."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, Protocol, Self

from numpy.typing import NDArray

from hedgerow._data import Block, Floats


class Recipe(NamedTuple):
    """A rule's name in the core's registry, and its checked and tuned parameters.

    An option that is on has the value 1, and one that is off is left out. Three entries of `numbers`
    say which losses any rule takes: `allow_infinite`, `widest_spread` and `ceiling`.
    """

    rule: str
    n_experts: int
    numbers: dict[str, float]
    per_expert: Floats | None = None


def present(**numbers: float | None) -> dict[str, float]:
    """The entries for `Recipe.numbers`, leaving out None and False."""
    return {name: float(value) for name, value in numbers.items() if value is not None and value is not False}


class Engine(Protocol):
    """A learner's state and arithmetic: `_core.Engine`, or the NumPy reference."""

    def copy(self) -> Self: ...
    def rounds(self) -> int: ...
    def total_loss(self) -> float: ...
    def best_loss(self) -> float: ...
    def spread(self) -> float: ...
    def gap_sum(self) -> float: ...
    def curve(self) -> tuple[int, Floats]: ...
    def weights(self, out: Floats) -> None: ...
    def expert_losses(self, out: Floats) -> None: ...
    def act(self) -> int: ...
    def update(self, row: object, payoffs: bool, /) -> float | None: ...
    def observe(self, loss: float, payoff: bool, /) -> None: ...
    def run(
        self,
        blocks: Iterable[Block],
        rounds: int,
        payoffs: bool,
        history: dict[str, NDArray[Any]],
        threads: int | None,
        progress: Callable[[int], None] | None,
    ) -> None: ...
    def export(self) -> dict[str, Floats]: ...
    def restore(self, state: dict[str, Floats]) -> None: ...
