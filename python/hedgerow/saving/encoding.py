"""A record as the bytes of a file. docs/saving.md has the layout."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from hedgerow.saving.migrations import Record

MAGIC = b"hedgerow"
_DIGEST_BYTES = 32
_LENGTH_BYTES = 8
_FLOAT = np.dtype("<f8")


def encode(record: Record) -> Iterator[bytes | memoryview]:
    import hashlib

    arrays = []

    def set_aside(array: Any) -> Record:
        if not isinstance(array, np.ndarray):
            raise TypeError(
                f"cannot save a label that holds {array!r}; name the experts by text, or use pickle"
            )
        arrays.append(np.ascontiguousarray(array, _FLOAT))
        return {"floats": len(array)}

    header = json.dumps(record, default=set_aside).encode()
    parts: list[bytes | memoryview] = [MAGIC, len(header).to_bytes(_LENGTH_BYTES, "little"), header]
    digest = hashlib.sha256()
    for part in [*parts, *(array.data for array in arrays)]:
        digest.update(part)
        yield part
    yield digest.digest()


def decode(content: memoryview) -> Record:
    import hashlib

    body = content[:-_DIGEST_BYTES]
    if hashlib.sha256(body).digest() != content[-_DIGEST_BYTES:]:
        raise ValueError("it is damaged or cut short, for its checksum is wrong")
    start = len(MAGIC) + _LENGTH_BYTES
    position = start + int.from_bytes(body[len(MAGIC) : start], "little")

    def take_up(entry: Record) -> Any:
        nonlocal position
        if entry.keys() != {"floats"}:
            return entry
        array = np.frombuffer(body, _FLOAT, entry["floats"], position)
        position += array.nbytes
        return array.astype(np.float64)

    record: Record = json.loads(bytes(body[start:position]), object_hook=take_up)
    return record
