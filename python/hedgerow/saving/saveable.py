"""Saved state: one versioned record, for files, pickles and copies alike. docs/saving.md has the format."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np

from hedgerow import _checks
from hedgerow.saving.encoding import MAGIC, decode, encode
from hedgerow.saving.files import Path, write_whole
from hedgerow.saving.migrations import FORMAT, Record, upgraded

#: Makes the record of one object inside another.
Recorder: TypeAlias = Callable[["Saveable"], Record]


class Saveable(ABC):
    """Gets `save`, pickling and copying from `_record` and `_restore`.

    A user's subclass may add to a class of ours. It may not override it, since the core plays the
    rounds and would not notice.
    """

    kinds: ClassVar[dict[str, type["Saveable"]]] = {}
    _kind: ClassVar[str]
    #: The attributes that `_restore` sets. All others are a user's.
    _own: ClassVar[frozenset[str]]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if _is_ours(cls):
            cls._kind = cls.__name__
            Saveable.kinds[cls._kind] = cls
            return
        base = next(filter(_is_ours, cls.__mro__))
        for name in {name for name in dir(base) if not name.startswith("_")} - {"save", "kinds"}:
            if not _is_ours(next(owner for owner in cls.__mro__ if name in vars(owner))):
                raise TypeError(
                    f"{cls.__name__} cannot override {base.__name__}.{name}: the rounds are played by the "
                    f"core, which would ignore it. Keep a {base.__name__} in an attribute, and call it"
                )

    @abstractmethod
    def _record(self, inner: Recorder) -> Record:
        """The whole state, as plain values and float64 vectors."""

    @abstractmethod
    def _restore(self, record: Record) -> None:
        """Initialises a blank object from `_record`'s result."""

    def _attributes(self) -> dict[str, Any]:
        """What a user or their subclass has added, in slots too."""
        state: Any = object.__getstate__(self) or {}
        members = {**(state[0] or {}), **state[1]} if isinstance(state, tuple) else state
        return {name: value for name, value in members.items() if name not in self._own}

    def _twin(self) -> Self:
        """An object that shares all that this one holds."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        if type(self).__slots__:
            twin._take_attributes(self._attributes())
        return twin

    def _versioned(self, inner: Recorder) -> Record:
        return {"format": FORMAT, "kind": self._kind, **self._record(inner), "attributes": self._attributes()}

    def _for_file(self) -> Record:
        """A file names no class of a user's, so it is loaded as the class of ours that theirs extends."""
        record = self._versioned(Saveable._for_file)
        for name, value in record["attributes"].items():
            if not _is_json(value):
                raise TypeError(
                    f"save cannot write the attribute {name!r}, as it is no plain number, text, list or "
                    "dict; pickle this object instead"
                )
        return {**record, "attributes": json.dumps(record["attributes"])}

    def __getstate__(self) -> Record:
        return self._versioned(lambda inner: {**Saveable.__getstate__(inner), "class": type(inner)})

    def __setstate__(self, record: Record) -> None:
        record = upgraded(_aligned(record))
        self._restore(record)
        attributes = record.get("attributes", {})
        self._take_attributes(json.loads(attributes) if isinstance(attributes, str) else attributes)

    def _take_attributes(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def save(self, path: Path) -> None:
        """Writes the whole state for `hedgerow.load`. If that fails, an earlier file stays as it was."""
        write_whole(path, encode(self._for_file()))


def _is_ours(kind: type) -> bool:
    return kind.__module__.startswith("hedgerow.")


def _is_json(value: Any) -> bool:
    if type(value) is dict:
        return all(type(key) is str and _is_json(item) for key, item in value.items())
    if type(value) is list:
        return all(map(_is_json, value))
    return value is None or isinstance(value, str | int | float)


def _aligned(record: Record) -> Record:
    """Dask unpickles arrays in place in its messages, at any address."""
    state = record["state"]
    return {
        **record,
        "state": state and {name: np.array(part, float) for name, part in state.items()},
    }


def revive(record: Record, backend: str | None = None) -> Any:
    """The object that a record describes, on the backend that it was saved on unless another is given."""
    record = record if backend is None else {**record, "backend": backend}
    kind = record.get("class") or Saveable.kinds[upgraded(record)["kind"]]
    revived = object.__new__(kind)
    Saveable.__setstate__(revived, record)
    return revived


def load(path: Path, backend: str | None = None) -> Any:
    """Reads a learner, a combiner, a batch or a panel that `save` wrote. It runs no code from the file.

    It comes back on the backend that saved it, unless `backend` is "rust" or "numpy".
    """
    backend = None if backend is None else _checks.backend(backend)
    with open(os.fspath(path), "rb") as file:
        if file.peek(len(MAGIC))[: len(MAGIC)] != MAGIC:
            raise ValueError(f"cannot load {os.fspath(path)!r}: it is damaged, or was not saved by hedgerow")
        content = memoryview(file.read())
    try:
        return revive(decode(content), backend)
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: it is damaged ({error!r})") from error
