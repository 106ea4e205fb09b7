"""The span of a few rows with many columns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from dualsets._rows.matrix import dense
from dualsets._solvers.mpm.moments import ROUNDING
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Matrix

# The most entries that a basis may have.
MAX_ENTRIES = 2**26


@dataclass(frozen=True, eq=False)
class Span:
    """X = origin + features·basisᵀ, where the basis is orthonormal. `variance` is that of X's columns."""

    origin: Array
    basis: Array
    features: Array
    variance: Array

    @classmethod
    def of(cls, X: Matrix, p: Array) -> "Span":
        """By a pivoted QR factorization with the largest columns first, so that each keeps its digits."""
        origin = p @ X
        centered = dense(X) - origin
        centered -= (shift := p @ centered)
        origin, variance = origin + shift, np.einsum("i,ij,ij->j", p, centered, centered)
        variance[variance <= (EPS * origin) ** 2] = 0
        order = np.argsort(-variance, kind="stable")[: np.count_nonzero(variance)]
        Q, R, pivots = qr(centered[:, order].T, overwrite_a=True, mode="economic", pivoting=True)
        features = R.T[np.argsort(pivots)]
        real = p @ np.square(features) > ROUNDING * np.einsum("i,ij,ij->j", variance[order], Q, Q)
        # Rows that are all alike keep one coordinate, which is 0.
        basis = np.zeros((len(origin), max(real.sum(), 1)))
        basis[order, : real.sum()] = Q[:, real]
        return cls(origin, basis, features[:, real], variance)
