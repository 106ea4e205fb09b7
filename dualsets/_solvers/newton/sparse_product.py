"""The compiled product of a sparse Hessian with a vector."""

import numpy as np

from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array


@compiled(fastmath={"contract", "reassoc"})
def add_product(
    indptr: np.ndarray, indices: np.ndarray, data: Array, weights: Array, change: Array, s: Array, out: Array
) -> None:
    """Set change to weights·(X @ s + change), and add Xᵀ @ change to `out`, reading each row of X once."""
    for row in range(len(weights)):
        total = change[row]
        for k in range(indptr[row], indptr[row + 1]):
            total += data[k] * s[indices[k]]
        total *= weights[row]
        change[row] = total
        for k in range(indptr[row], indptr[row + 1]):
            out[indices[k]] += total * data[k]
