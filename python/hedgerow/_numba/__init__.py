"""Teaches Numba to compile calls of `hedgerow.kernels`. Nothing in hedgerow imports this."""

import importlib


def init() -> None:
    """Numba's entry point, which it calls before it compiles anything or loads from a cache."""
    importlib.import_module("hedgerow._numba.overloads")
