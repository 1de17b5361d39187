"""Imports of optional dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def needs(extra: str, package: str) -> Iterator[None]:
    """Turns a failed import into an error that names the command to install it."""
    try:
        yield
    except ImportError as error:
        raise ImportError(
            f"this needs {package}: run `pip install {package}`, "
            f'or `pip install ".[{extra}]"` in a clone of hedgerow'
        ) from error
