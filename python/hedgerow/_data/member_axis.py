"""Makes sure that the arguments of one call to a batch mean the same members, in the same order."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from hedgerow._data.libraries import is_pandas_like
from hedgerow._data.xarrays import as_data_array, is_xarray, time_first


class MemberAxis(NamedTuple):
    """What an argument says of its axis of members."""

    #: An xarray's dimensions, up to that of the members.
    leading: tuple[Hashable, ...] = ()
    #: A pandas index.
    names: Any = None

    @classmethod
    def of_round(cls, data: Any) -> "MemberAxis":
        """For one round's data, whose first axis is the members'."""
        if is_xarray(data):
            return cls(leading := as_data_array(data).dims[:1], data.indexes.get(*leading))
        return cls((), data.index if is_pandas_like(data) else None)

    @classmethod
    def of_rounds(cls, data: Any, name: str) -> "MemberAxis":
        """For data whose members come after time."""
        if isinstance(data, list | tuple):
            first = cls.of_round(data[0])
            for number, item in enumerate(data if first.names is not None else ()):
                first.check(cls.of_round(item), f"round {number} of {name}", "its first round")
            return cls((), first.names)
        if is_xarray(data):
            array = time_first(as_data_array(data))
            return cls(leading := array.dims[:2], array.indexes.get(leading[-1]))
        return cls((), data.columns if is_pandas_like(data) else None)

    def orient(self, data: Any) -> Any:
        """An xarray with the dimensions that it shares with this argument in the same order."""
        return data.transpose(*self.leading, ..., missing_dims="ignore") if is_xarray(data) else data

    def check(self, other: "MemberAxis", name: str, our_name: str = "forecasts") -> None:
        if self.names is not None and other.names is not None and not self.names.equals(other.names):
            raise ValueError(
                f"{name} does not have the members of {our_name} in the same order: they begin "
                f"{other.names[:5].tolist()} and {self.names[:5].tolist()}; align them, or pass arrays"
            )
