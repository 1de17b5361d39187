"""What is left of work that ends early."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def keeping_partial(
    result_of: Callable[[int], Any], finished: Callable[[], int], total: int, unit: str = "rounds"
) -> Iterator[None]:
    """Gives whatever ends the work early a `partial`: the result of what was finished, or None."""
    try:
        yield
    except BaseException as error:
        vars(error)["partial"] = None
        # Whatever ended the work may spoil this too, and a second error would hide the first.
        with suppress(Exception):
            if done := finished():
                vars(error)["partial"] = result_of(done)
                error.add_note(f"{done} of {total} {unit} finished; see this exception's `partial`")
        raise
