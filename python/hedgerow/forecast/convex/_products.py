"""The product that the solvers repeat."""

import numpy as np

from hedgerow._data import Floats


def times(matrix: Floats, vector: Floats) -> Floats:
    """`matrix @ vector` on one thread. On a busy machine, waking BLAS's threads takes ten times as long."""
    product: Floats = np.einsum("ij,j->i", matrix, vector)
    return product
