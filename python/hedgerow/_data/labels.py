"""Matches the labels of an input to the experts."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from hedgerow._data.instants import instant

Labels: TypeAlias = tuple[Hashable, ...]


class Match(NamedTuple):
    """How the values of one input belong to the experts."""

    #: The labels to go by from now on.
    labels: Labels | None = None
    #: Where each expert's value is; None if the values are in the experts' order.
    order: list[int] | None = None
    #: False if the input says nothing about its order.
    by_name: bool = False

    def arrange(self, values: NDArray[Any]) -> NDArray[Any]:
        """A row or a block, in the experts' order."""
        return values if self.order is None else values[..., self.order]

    def arrange_beside(self, values: NDArray[Any], theirs: "Match") -> NDArray[Any]:
        """Values that came with this input. Without names of their own, they are in its order."""
        # A wrong length is left for the caller to name.
        follows = not theirs.by_name and values.shape[-1] == len(self.order or ())
        return self.arrange(values) if follows else values


def _plain(names: Iterable[Any]) -> Labels:
    """NumPy's integers and strings become Python's. Other labels stay as they were given."""
    labels = tuple(names)
    if not any(issubclass(kind, np.integer | np.str_) for kind in {*map(type, labels)}):
        return labels
    return tuple(
        label.item() if isinstance(label, np.generic) and label.dtype.kind in "iuU" else label
        for label in labels
    )


def plain_label(name: Any) -> Hashable:
    return _plain([name])[0]


def is_numbering(labels: Sequence[Any]) -> bool:
    """Whether these are the integers from 0 to N - 1, in any order."""
    integers = all(issubclass(kind, int) and kind is not bool for kind in {*map(type, labels)})
    return integers and sorted(labels) == list(range(len(labels)))


def _by_instant(label: Any) -> Hashable:
    return tuple(map(_by_instant, label)) if isinstance(label, tuple) else instant(label) or label


def _as_text(label: Any) -> Hashable:
    """How saved state of format 1 holds a label. It also makes one NaN equal another."""
    return label if isinstance(label, int) else str(label)


_SPELLINGS: tuple[Callable[[Any], Hashable], ...] = (_by_instant, _as_text)


def _positions(wanted: Iterable[Hashable], among: Iterable[Hashable]) -> list[int] | None:
    """Where each wanted label is, if the two hold the same labels once each."""
    places = {label: place for place, label in enumerate(among)}
    order = [places.pop(label, -1) for label in wanted]
    return None if places or -1 in order else order


def _find(known: Labels, labels: Labels) -> list[int] | None:
    if len(known) != len(labels):
        return None
    order = _positions(known, labels)
    for spell in _SPELLINGS:
        order = order or _positions(map(spell, known), map(spell, labels))
    return order


def _are_the_same(known: Labels, labels: Labels) -> bool:
    """A quick look, which spares a wide frame the search. Other types may not compare plainly."""
    return {*map(type, labels), *map(type, known)} <= {str, int} and known == labels


def position_of(label: Hashable, known: Labels) -> int | None:
    """Where one label is, in any spelling that `match` would take."""
    with suppress(KeyError):
        return {name: place for place, name in enumerate(known)}[label]
    for spell in _SPELLINGS:
        with suppress(KeyError):
            return {spell(name): place for place, name in enumerate(known)}[spell(label)]
    return None


def _mismatch(known: Labels, labels: Labels, name: str) -> ValueError:
    def absent(ours: Labels, theirs: Labels) -> list[Hashable]:
        spelt = [(spell, {*map(spell, theirs)}) for spell in _SPELLINGS]
        return [label for label in ours if not any(spell(label) in found for spell, found in spelt)][:5]

    return ValueError(
        f"{name} does not name the same experts as before: "
        f"missing {absent(known, labels)}, new {absent(labels, known)}"
    )


def match(names: Iterable[Any], known: Labels | None, name: str) -> Match:
    """Matches by name. Failing that, the integers from 0 to N - 1 are the experts' numbers."""
    labels = _plain(names)
    if len({*labels}) < len(labels):
        raise ValueError(f"{name} has the label {Counter(labels).most_common(1)[0][0]!r} more than once")
    if known is None and not is_numbering(labels):
        return Match(labels, None, by_name=True)
    known = tuple(range(len(labels))) if known is None else known
    if _are_the_same(known, labels):
        return Match(known, None, by_name=True)
    in_order = list(range(len(labels)))
    if (order := _find(known, labels)) is not None:
        return Match(known, None if order == in_order else order, by_name=True)
    # If some of the numbers are names too, as among experts 1 to N, they could mean either.
    if len(known) != len(labels) or not is_numbering(labels) or not {*known}.isdisjoint(labels):
        raise _mismatch(known, labels, name)
    order = _positions(in_order, labels)
    return Match(known) if order == in_order else Match(known, order, by_name=True)
