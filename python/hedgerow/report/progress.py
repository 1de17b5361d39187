"""A progress bar that appears by itself once work has lasted a while, if someone is there to see it."""

import sys
import time
from contextlib import suppress
from typing import Any, Self

from hedgerow import _checks

_PATIENCE = 1.0


def _is_watched() -> bool:
    # A program may have closed stderr, or put a logger or nothing in its place.
    with suppress(AttributeError, ValueError):
        return "ipykernel" in sys.modules or sys.stderr.isatty()
    return False


class Progress:
    """Call it with each number of rounds done. tqdm is imported only if a bar is drawn."""

    def __init__(self, wanted: bool | None, total: int | None) -> None:
        self._wanted = None if wanted is None else _checks.flag("progress", wanted)
        self._due = 0.0 if wanted else time.monotonic() + _PATIENCE
        self._total = total
        self.done = 0
        self._bar: Any = None

    def __call__(self, rounds: int) -> None:
        self.done += rounds
        if self._bar is not None:
            self._bar.update(rounds)
        elif self._wanted is not False and time.monotonic() >= self._due:
            self._wanted = self._wanted or _is_watched()
            if self._wanted:
                from tqdm.auto import tqdm

                self._bar = tqdm(total=self._total, initial=self.done, unit=" rounds", unit_scale=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()
