"""Errors of compiled code, which Numba makes only once they have left it uncaught."""

import sys
import warnings


class BadInput(ValueError):
    def __init__(self, message: str) -> None:
        super().__init__(message)
        # A thread of `prange` has no Python caller, and Numba drops what it raises.
        if sys._getframe().f_back is None:
            warnings.warn(f"a kernel's error was lost in prange: {message}", RuntimeWarning, stacklevel=1)
