"""Saved state: one versioned record, for files, pickles and copies alike. docs/saving.md has the format."""

import json
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from hedgerow._files import Path, write_whole
from hedgerow._migrations import FORMAT, Record, upgraded

_MAGIC = b"hedgerow"
_DIGEST_BYTES = 32
_LENGTH_BYTES = 8
_FLOAT = np.dtype("<f8")


class Saveable(ABC):
    """Gets `save`, pickling and copying from `_record` and `_restore`."""

    kinds: ClassVar[dict[str, type["Saveable"]]] = {}
    _kind: ClassVar[str]

    def __init_subclass__(cls) -> None:
        # A user's subclass is saved as the class of ours that it extends.
        if cls.__module__.startswith("hedgerow."):
            cls._kind = cls.__name__
            Saveable.kinds[cls._kind] = cls

    @abstractmethod
    def _record(self) -> Record:
        """The whole state, as plain values and float64 vectors."""

    @abstractmethod
    def _restore(self, record: Record) -> None:
        """Initialises a blank object from `_record`'s result."""

    def _versioned(self) -> Record:
        return {"format": FORMAT, "kind": self._kind, **self._record()}

    def __getstate__(self) -> Record:
        # Ours all start with an underscore. These were set by a user, or by their subclass.
        theirs = {name: value for name, value in vars(self).items() if not name.startswith("_")}
        return {**self._versioned(), "attributes": theirs}

    def __setstate__(self, record: Record) -> None:
        self._restore(upgraded(record))
        vars(self).update(record.get("attributes", {}))

    def save(self, path: Path) -> None:
        """Writes the whole state for `hedgerow.load`. If that fails, an earlier file stays as it was."""
        write_whole(path, _encode(self._versioned()))


def revive(record: Record) -> Any:
    record = upgraded(record)
    kind = Saveable.kinds[record["kind"]]
    revived = kind.__new__(kind)
    revived._restore(record)
    return revived


def _encode(record: Record) -> Iterator[bytes | memoryview]:
    import hashlib

    arrays = []

    def set_aside(array: Any) -> Record:
        arrays.append(np.ascontiguousarray(array, _FLOAT))
        return {"floats": len(array)}

    header = json.dumps(record, default=set_aside).encode()
    parts: list[bytes | memoryview] = [_MAGIC, len(header).to_bytes(_LENGTH_BYTES, "little"), header]
    digest = hashlib.sha256()
    for part in [*parts, *(array.data for array in arrays)]:
        digest.update(part)
        yield part
    yield digest.digest()


def _decode(content: memoryview) -> Record:
    import hashlib

    body = content[:-_DIGEST_BYTES]
    if hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise ValueError("it is damaged or cut short, for its checksum is wrong")
    start = len(_MAGIC) + _LENGTH_BYTES
    position = start + int.from_bytes(body[len(_MAGIC) : start], "little")

    def take_up(entry: Record) -> Any:
        nonlocal position
        if entry.keys() != {"floats"}:
            return entry
        array = np.frombuffer(body, _FLOAT, entry["floats"], position)
        position += array.nbytes
        return array.astype(np.float64)

    record: Record = json.loads(bytes(body[start:position]), object_hook=take_up)
    return record


def load(path: Path) -> Any:
    """Reads a learner or a combiner that `save` wrote. It runs no code from the file."""
    with open(os.fspath(path), "rb") as file:
        if file.peek(len(_MAGIC))[: len(_MAGIC)] != _MAGIC:
            raise ValueError(f"cannot load {os.fspath(path)!r}: it is damaged, or was not saved by hedgerow")
        content = memoryview(file.read())
    try:
        return revive(_decode(content))
    except ValueError as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: {error}") from error
    except (KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise ValueError(f"cannot load {os.fspath(path)!r}: it is damaged ({error!r})") from error
