"""State that threads and signal handlers may reach, and that changes whole or not at all."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self

import numpy as np

#: The rounds that one call of `play` takes.
MOMENT = 64


class Shared:
    """Methods replace the arrays that they change, so a shallow copy is a snapshot."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.before: list[Shared] = []

    def copy(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        Shared.__init__(twin)
        return twin

    def become(self, other: "Shared") -> None:
        vars(self).update(vars(other) | {"lock": self.lock, "before": self.before})

    @contextmanager
    def changing(self) -> Iterator[Self]:
        """Yields a copy to work on, which replaces the state in one step unless the work fails."""
        with self.lock, np.errstate(over="ignore", under="ignore"):
            draft = self.copy()
            yield draft
            self.become(draft)

    def __enter__(self) -> None:
        self.lock.acquire()
        self.before.append(self.copy())

    def __exit__(self, kind: object, raised: BaseException | None, traceback: object, /) -> None:
        """Restores the state after an error, though not after Ctrl-C."""
        before = self.before.pop()
        if isinstance(raised, Exception):
            self.become(before)
        self.lock.release()
