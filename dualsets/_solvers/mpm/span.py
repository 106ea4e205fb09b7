"""The span of a few rows with many columns."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import qr

from dualsets._rows.matrix import dense
from dualsets._solvers.mpm.moments import ROUNDING
from dualsets._solvers.mpm.ridge import column_units
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Matrix

# The most entries that a basis may have.
MAX_ENTRIES = 2**26


@dataclass(frozen=True, eq=False)
class Span:
    """features = (X − origin)·basis, where the basis is orthonormal. `variance` is that of X's columns."""

    origin: Array
    basis: Array
    features: Array
    variance: Array

    @classmethod
    def of(cls, X: Matrix, p: Array, slope: float, offset: float) -> "Span":
        """That of the centred rows, with each column divided by slope·its unit + offset.

        It is a pivoted QR factorization with the largest columns first, so that each keeps its digits.
        """
        origin = p @ X
        centered = dense(X) - origin
        centered -= (shift := p @ centered)
        origin, variance = origin + shift, np.einsum("i,ij,ij->j", p, centered, centered)
        variance[variance <= (EPS * origin) ** 2] = 0
        order = np.flatnonzero(variance)
        divisors = np.where(variance > 0, slope * column_units(variance) + offset, 1.0)
        order = order[np.argsort(-np.sqrt(variance[order]) / divisors[order], kind="stable")]
        centered = centered[:, order]
        Q = qr((centered / divisors[order]).T, overwrite_a=True, mode="economic", pivoting=True)[0]
        features = centered @ Q
        real = p @ np.square(features) > ROUNDING * np.einsum("i,ij,ij->j", variance[order], Q, Q)
        # Rows that are all alike keep one coordinate, which is 0.
        basis = np.zeros((len(origin), max(real.sum(), 1)))
        basis[order, : real.sum()] = Q[:, real]
        return cls(origin, basis, features[:, real], variance)
