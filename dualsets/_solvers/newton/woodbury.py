"""The inverse of a wide Hessian that few rows add to, by Woodbury's identity."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve

from dualsets._rows.matrix import dense, scale_columns, squared
from dualsets._utils.types import Array, Matrix

# The identity loses as many digits as the diagonal is below the rows' part of it, so it is raised to this.
_FLOOR = 1e-9


def woodbury(factors: list[Matrix], diagonal: Array, free: Array) -> Callable[[Array], Array]:
    """Nearly the inverse of diag(diagonal) + FᵀF, where F is the factors on the columns that are `free`."""
    F = sparse.vstack(factors, format="csr") if sparse.issparse(factors[0]) else np.vstack(factors)
    roots = 1 / np.sqrt(diagonal + _FLOOR * free * squared(F).sum(axis=0))
    F = scale_columns(F, free * roots)
    inner = dense(F @ F.T)
    inner.flat[:: len(inner) + 1] += 1
    factor, transposed = cho_factor(inner, overwrite_a=True, check_finite=False), F.T

    def inverse(residual: Array) -> Array:
        scaled = roots * residual
        return roots * (scaled - transposed @ cho_solve(factor, F @ scaled, check_finite=False))

    return inverse
