"""One expert's arrival or departure: who it is, and what it does to an array with a value for each."""

import operator
from collections.abc import Hashable
from typing import Any, NamedTuple, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from hedgerow._data import Floats, Labels
from hedgerow._data.labels import is_numbering, plain_label, position_of
from hedgerow.roster.state import log_sums


class Change(NamedTuple):
    #: The number of experts, and their labels, afterwards.
    n_experts: int
    labels: Labels | None
    #: The number of the expert who leaves. None says that one joins, as the last.
    leaver: int | None = None

    def stayers(self, values: Floats) -> Floats:
        """The values, along the last axis, of those who were there before and stay."""
        return values if self.leaver is None else np.delete(values, self.leaver, axis=-1)

    def with_newcomer(self, values: Floats, newcomer: Floats | float) -> Floats:
        """The stayers' values, and then the newcomer's if there is one."""
        if self.leaver is not None:
            return values
        return np.concatenate([values, np.broadcast_to(newcomer, (*values.shape[:-1], 1))], axis=-1)

    def applied(self, values: Floats, newcomer: Floats | float) -> Floats:
        return self.with_newcomer(self.stayers(values), newcomer)

    def log_shares(self, log_weights: Floats) -> Floats:
        """Normalised log weights, in which a newcomer has an equal share and the others their proportions."""
        kept = self.stayers(log_weights)
        self.check_survivors(kept > -np.inf)
        # The largest goes first, since beside a huge one the logarithm of the sum would be lost.
        kept = kept - kept.max(axis=-1, keepdims=True)
        part = np.log(kept.shape[-1] / self.n_experts)
        return self.with_newcomer(kept - log_sums(kept) + part, -np.log(self.n_experts))

    def prior(self, given: Floats) -> Floats:
        """A prior that need not add up to 1, in which a newcomer has the others' mean."""
        self.check_survivors(self.stayers(given)[None] > 0)
        return self.applied(given, (given / given.max()).mean() * given.max())

    def check_survivors(self, live: NDArray[np.bool_]) -> None:
        """`live` has a row for each member, which says who of the stayers can have weight."""
        for member in np.flatnonzero(~live.any(axis=-1))[:1]:
            raise ValueError(
                f"{f'member {member}, ' if len(live) > 1 else ''}expert {self.leaver} cannot be removed: "
                "every other has a prior of 0, or is ruled out by an infinite loss"
            )


def _counted(n_experts: int | None) -> int:
    if n_experts is None:
        raise ValueError("there are no experts yet; the first forecasts will say who they are")
    return n_experts


def _checked_label(label: Any) -> Hashable:
    try:
        hash(label)
    except TypeError:
        raise TypeError(f"a label must be hashable, such as text, not {label!r:.60}") from None
    return plain_label(label)


def _is_integer(value: Any) -> bool:
    return isinstance(value, SupportsIndex) and not isinstance(value, bool | np.bool_)


def arrival(label: Any, n_experts: int | None, labels: Labels | None) -> Change:
    count = _counted(n_experts)
    if label is None:
        if labels is not None and not is_numbering(labels):
            raise ValueError(f"the new expert needs a label, as the others have: {list(labels[:5])!r:.200}")
        return Change(count + 1, labels and (*labels, count))
    label, known = _checked_label(label), labels or tuple(range(count))
    if position_of(label, known) is not None:
        raise ValueError(f"there is already an expert {label!r}")
    return Change(count + 1, (*known, label))


def _leaver(expert: Hashable, count: int, labels: Labels) -> int:
    if (position := position_of(expert, labels)) is not None:
        return position
    # Among labels that are integers, a number that was taken for a position would remove the wrong expert.
    if _is_integer(expert) and not any(map(_is_integer, labels)):
        if not -count <= (index := operator.index(expert)) < count:  # type: ignore[arg-type]
            raise ValueError(f"there is no expert {index} among {count}")
        return index % count
    known = f"the labels are {list(labels[:20])!r:.300}" if labels else "the experts have no labels"
    raise ValueError(f"there is no expert with the label {expert!r:.60}: {known}")


def departure(expert: Any, n_experts: int | None, labels: Labels | None) -> Change:
    count = _counted(n_experts)
    leaver = _leaver(_checked_label(expert), count, labels or ())
    if count == 1:
        raise ValueError("the last expert cannot be removed; add another first")
    return Change(count - 1, labels and labels[:leaver] + labels[leaver + 1 :], leaver)
