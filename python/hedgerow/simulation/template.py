"""A learner as a pattern for new ones."""

from typing import Any

from hedgerow._data import Labels
from hedgerow.learner.base import Learner


class Template:
    """A learner's parameters without its state, so that it is small to keep and to send to a worker."""

    def __init__(self, learner: Learner) -> None:
        self.learner = learner._with(None)

    @property
    def n_experts(self) -> int:
        return self.learner.n_experts

    @property
    def labels(self) -> Labels | None:
        return self.learner.labels

    def __getstate__(self) -> tuple[type[Learner], dict[str, Any]]:
        return type(self.learner), vars(self.learner)

    def __setstate__(self, state: tuple[type[Learner], dict[str, Any]]) -> None:
        self.learner = object.__new__(state[0])
        vars(self.learner).update(state[1])
        # Dask unpickles arrays in place, unaligned, where the core cannot read them.
        if (per_expert := self.learner._spec.per_expert) is not None:
            self.learner._spec = self.learner._spec._replace(per_expert=per_expert.copy())

    def start(self, seed: int) -> Learner:
        """A learner at its first round."""
        return self.learner._afresh(seed)
