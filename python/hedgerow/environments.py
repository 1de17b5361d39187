"""Generated losses for `simulate`. Each depends only on its seed, replication, round and expert."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hedgerow import _checks, _core, _data
from hedgerow._data import Floats, Labels

__all__ = ["Adversary", "Alternating", "Bernoulli", "Environment", "Gaussian", "Switching"]

# Values generated between two chances for Ctrl-C.
_BLOCK = 1 << 20


class Environment(ABC):
    """A source of losses that is generated as it is played, so that no matrix is stored.

    A subclass may set the parameters. `simulate` refuses one that overrides `sample` or `path`.

    Attributes:
        n_experts: The number of experts.
        labels: The experts' names, in the order of the columns of `sample`, if the parameters had any.
        switches: How often the planted path changes expert; None if there is no such path.
    """

    n_experts: int
    labels: Labels | None = None
    switches: int | None = None
    #: At least the spread of any round's losses.
    _spread: ClassVar[float] = 1.0
    _reactive: ClassVar[bool] = False

    @abstractmethod
    def _rebuilt(self) -> "Environment":
        """The built-in class, called with the parameters as they now stand."""

    @abstractmethod
    def _generator(self) -> _core.Generator:
        """The core's twin of an environment that `_checked` returned."""

    def _checked(self) -> "Environment":
        """A copy that the core can trust: attributes may have changed, and Dask leaves arrays unaligned."""
        rebuilt = self._rebuilt()
        for name in ("n_experts", "switches"):
            if getattr(self, name) != getattr(rebuilt, name):
                raise TypeError(
                    f"{type(self).__name__} has {name}={getattr(self, name)}, but its parameters give "
                    f"{getattr(rebuilt, name)}; make a new environment"
                )
        return rebuilt

    def _named(self, values: Any) -> Any:
        """One value for each expert, under the labels that were split from it."""
        row, labels = _data.as_row(values, "means", self.labels)
        return dict(zip(labels, row, strict=True)) if labels and len(labels) == len(row) else row

    def _blocks(
        self, rounds: int, seed: int, replication: int, out: Floats | None = None
    ) -> Iterator[Floats]:
        generator, step = self._checked()._generator(), max(1, _BLOCK // self.n_experts)
        for start in range(0, rounds, step):
            stop = min(start + step, rounds)
            block = np.empty((stop - start, self.n_experts)) if out is None else out[start:stop]
            generator.fill(rounds, seed, replication, start, block.reshape(-1))
            yield block

    @staticmethod
    def _address(rounds: int, seed: _checks.Seed, replication: int) -> tuple[int, int, int]:
        return (
            _checks.count("rounds", rounds, 1),
            _checks.seed(seed),
            _checks.count("replication", replication),
        )

    def sample(self, rounds: int, seed: _checks.Seed, replication: int = 0) -> Floats:
        """The (rounds, experts) losses that a simulation with these `rounds` and this `seed` meets."""
        if self._reactive:
            raise ValueError(f"{self!r} reacts to the learner, so it has no matrix; use simulate()")
        address = self._address(rounds, seed, replication)
        losses = _data.allocate((address[0], self.n_experts))
        for _ in self._blocks(*address, losses):
            pass
        return losses

    def path(self, rounds: int, seed: _checks.Seed, replication: int = 0) -> NDArray[np.int64]:
        """The planted path: the expert with the lowest mean loss in each round of `sample`."""
        if self.switches is None:
            raise ValueError(f"{self!r} has no planted path")
        address = self._address(rounds, seed, replication)
        starts, experts = zip(*self._checked()._generator().segments(*address), strict=True)
        return np.repeat(experts, np.diff([*starts, address[0]]))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_experts} experts)"


def _per_expert(name: str, values: Floats, low: float, high: float) -> Floats:
    vector = values.copy()
    if not len(vector):
        raise ValueError(f"{name} is empty")
    for expert in np.flatnonzero(~((vector >= low) & (vector <= high))):
        raise ValueError(
            f"{name} must lie between {low} and {high}, but expert {expert} has {vector[expert]}"
        )
    vector.flags.writeable = False
    return vector


class Bernoulli(Environment):
    """Expert i loses 1 with probability `means[i]`, and otherwise 0.

    >>> Bernoulli([0, 1]).sample(2, seed=0)
    array([[0., 1.],
           [0., 1.]])
    """

    switches = 0

    def __init__(self, means: Any) -> None:
        means, self.labels = _data.as_row(means, "means", None)
        self.means = _per_expert("means", means, 0, 1)
        self.n_experts = len(self.means)

    def _rebuilt(self) -> Environment:
        return Bernoulli(self._named(self.means))

    def _generator(self) -> _core.Generator:
        return _core.Generator.bernoulli(self.means)


class Gaussian(Environment):
    """Expert i's loss is normal with the mean `means[i]`. `std` is one number, or one for each expert."""

    switches = 0
    _spread = np.inf

    def __init__(self, means: Any, std: Any = 1.0) -> None:
        means, matched = _data.read_row(means, "means", None)
        if not isinstance(std, Mapping) and np.ndim(std) == 0:
            std = np.full(len(means), _data.as_number(std, "std"))
        std, self.labels = _data.as_row_beside(matched, std, "std")
        self.means = _per_expert("means", means, -1e100, 1e100)
        self.std = _per_expert("std", std, 0, 1e100)
        self.n_experts = len(self.means)
        if len(self.std) != self.n_experts:
            raise ValueError(f"std has {len(self.std)} values, but means has {self.n_experts}")

    def _rebuilt(self) -> Environment:
        return Gaussian(self._named(self.means), self.std)

    def _generator(self) -> _core.Generator:
        return _core.Generator.gaussian(self.means, self.std)


class Switching(Environment):
    """Losses of 0 or 1, with a best expert who changes `switches` times, after equal stretches.

    The best expert's mean is (1 - gap) / 2 and everyone else's is (1 + gap) / 2. Each replication
    draws its own best experts.
    """

    switches: int

    def __init__(self, n_experts: int, switches: int = 1, gap: float = 0.1) -> None:
        self.switches = _checks.size("switches", switches, 0)
        self.n_experts = _checks.size("n_experts", n_experts, 2 if self.switches else 1)
        self.gap = _checks.fraction("gap", gap)

    def _rebuilt(self) -> Environment:
        return Switching(self.n_experts, self.switches, self.gap)

    def _generator(self) -> _core.Generator:
        return _core.Generator.switching(self.n_experts, self.switches, self.gap)

    def __repr__(self) -> str:
        return f"Switching({self.n_experts}, switches={self.switches}, gap={self.gap})"


class Alternating(Environment):
    """Even and odd experts take turns to lose 1, so that whoever leads loses next.

    >>> Alternating(2).sample(3, seed=0)
    array([[0.5, 0. ],
           [0. , 1. ],
           [1. , 0. ]])
    """

    def __init__(self, n_experts: int = 2) -> None:
        self.n_experts = _checks.size("n_experts", n_experts)

    def _rebuilt(self) -> Environment:
        return Alternating(self.n_experts)

    def _generator(self) -> _core.Generator:
        return _core.Generator.alternating(self.n_experts)


class Adversary(Environment):
    """Charges 1 to the action that the learner played in the round before, and 0 to the others.

    Each learner meets its own losses. This defeats FTPL unless it redraws its noise.
    """

    _reactive = True

    def __init__(self, n_experts: int = 2) -> None:
        self.n_experts = _checks.size("n_experts", n_experts)

    def _rebuilt(self) -> Environment:
        return Adversary(self.n_experts)

    def _generator(self) -> _core.Generator:
        return _core.Generator.adversary(self.n_experts)
