"""What each column of a long frame is for."""

from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from hedgerow._data import Labels
from hedgerow._data.row_numbers import refuse_row_numbers
from hedgerow.panel.frames import LongFrame

# Columns of these names may hold numbers, and so would pass for experts.
_NO_EXPERTS = {"cutoff": "issued", "h": "by", "horizon": "by", "quantile": "quantile"}


def column_names(argument: str, given: Any) -> Labels:
    """One name, or several."""
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    names = (given,) if is_one else tuple(given)
    for name in names:
        if name is None or not isinstance(name, Hashable):
            raise TypeError(f"{argument} must name columns, so it cannot hold {name!r:.60}")
    return names


def _one_name(argument: str, given: Any) -> Hashable:
    if len(names := column_names(argument, given)) != 1:
        raise TypeError(f"{argument} must name one column, not {given!r:.60}")
    return names[0]


class Roles(NamedTuple):
    by: Labels
    time: Hashable
    outcome: Hashable
    issued: Hashable | None
    quantile: Hashable | None
    #: None leaves every other column to be one.
    experts: Labels | None

    @classmethod
    def checked(cls, by: Any, time: Any, outcome: Any, issued: Any, quantile: Any, experts: Any) -> "Roles":
        if isinstance(quantile, float):
            raise TypeError(
                "quantile names a column of levels; for one level, pass "
                f'Combiner(loss="pinball", quantile={quantile})'
            )
        roles = cls(
            () if by is None else column_names("by", by),
            _one_name("time", time),
            _one_name("outcome", outcome),
            None if issued is None else _one_name("issued", issued),
            None if quantile is None else _one_name("quantile", quantile),
            None if experts is None else column_names("experts", experts),
        )
        if roles.experts == ():
            raise ValueError("experts is empty")
        seen: dict[Hashable, str] = {}
        for role, name in roles._named():
            if name in seen:
                raise ValueError(f"column {name!r} is named twice: in {seen[name]} and in {role}")
            seen[name] = role
        return roles

    @property
    def keys(self) -> Labels:
        """The columns that tell a row's group."""
        return self.by if self.quantile is None else (*self.by, self.quantile)

    @property
    def times(self) -> Labels:
        return (self.time,) if self.issued is None else (self.time, self.issued)

    def _named(self) -> list[tuple[str, Hashable]]:
        several = {"by": self.by, "experts": self.experts or ()}
        pairs = ((role, several.get(role, [name])) for role, name in self._asdict().items())
        return [(role, name) for role, names in pairs for name in names if name is not None]

    def find_experts(self, frame: LongFrame, known: Labels | None, needs_outcome: bool) -> Labels:
        """Checks that the frame has every column that it needs."""
        named = self._named()
        for role, name in named:
            if name not in frame.names and (role != "outcome" or needs_outcome):
                if role == "experts":
                    raise _missing_expert(name)
                raise ValueError(
                    f"the frame has no column {name!r} for {role}=; its columns are {frame.names!r:.300}"
                )
        if self.experts is not None:
            return known or self.experts
        taken = {*frame.index_names, *(name for _, name in named)}
        others = tuple(name for name in frame.names if name not in taken)
        if known is None:
            _check_first_experts(frame, others)
            return others
        for name in (name for name in known if name not in others):
            raise _missing_expert(name)
        for name in (name for name in others if name not in known):
            raise ValueError(
                f"the frame has the column {name!r}, which has no role and is not among the experts "
                f"{list(known)!r:.300}; call add_expert({name!r}), drop it, or make the panel with "
                "experts= to ignore other columns"
            )
        return known


def _missing_expert(name: Hashable) -> ValueError:
    return ValueError(
        f"the frame has no column for the expert {name!r}; add it, with nulls if that expert has no "
        f"forecast, or call remove_expert({name!r})"
    )


def _check_first_experts(frame: LongFrame, names: Labels) -> None:
    if not names:
        raise ValueError("the frame has no columns left for the experts' forecasts")
    for name in names:
        if role := _NO_EXPERTS.get(str(name)):
            raise ValueError(
                f"column {name!r} would be taken for an expert; name it in {role}=, drop it, "
                "or list the experts in experts="
            )
    refuse_row_numbers(names, lambda position: frame.values(names[position]), None, "the frame")
