"""The public calls that learners, combiners, batches and panels share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from typing import TypeAlias

from hedgerow._data import Labels
from hedgerow.roster.change import Change, arrival, departure

#: Checks a call against the present number of experts and their labels.
Request: TypeAlias = Callable[[int | None, Labels | None], Change]


class Changeable(ABC):
    def add_expert(self, label: Hashable = None) -> None:
        """Adds an expert after the others, with 1 / (N + 1) of the weight. They keep their proportions.

        The newcomer is booked with the learner's own loss so far. In a leader rule they start level with
        the best expert. `label` is needed if the others have labels.
        """
        self._change_experts(partial(arrival, label))

    def remove_expert(self, label_or_index: Hashable) -> None:
        """Removes an expert. The others keep their proportions and their order.

        An integer is a position, unless some of the labels are integers.
        """
        self._change_experts(partial(departure, label_or_index))

    @abstractmethod
    def _change_experts(self, request: Request) -> None:
        """Makes the whole change, or none of it."""
