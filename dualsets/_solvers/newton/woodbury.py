"""The inverse of a wide Hessian that few rows add to, by Woodbury's identity."""

import numpy as np
from scipy import sparse
from scipy.linalg import blas, lapack

from _dualsets.sparse import add_row_products
from dualsets._rows.matrix import compressed, dense
from dualsets._solvers.newton.curvature import BlockInverse, OuterProducts
from dualsets._solvers.newton.trust_region import solve_factored
from dualsets._utils.threads import threaded_blas
from dualsets._utils.types import Array


class Woodbury:
    """(D + UᵀWU)⁻¹ = D⁻¹ − D⁻¹Uᵀ(W⁻¹ + UD⁻¹Uᵀ)⁻¹UD⁻¹, for the lines U and weights W of some `pieces`."""

    def __init__(self, pieces: list[OuterProducts], inverse: BlockInverse) -> None:
        X, *others = (piece.rows for piece in pieces)
        if sparse.issparse(X) and others:
            X = sparse.vstack([X, *map(sparse.csr_array, others)], format="csr")
        elif others:
            X = np.vstack([X, *map(dense, others)])
        self._X, self._transposed, self._inverse = X, X.T, inverse
        self._border, d = np.hstack([piece.border for piece in pieces]), X.shape[1]
        # LAPACK reads the transpose, so that it finds the lower triangle as its upper one.
        inner = blas.dsyrk(1.0, self._border.T * np.sqrt(inverse.diagonal[d:])).T
        inner.flat[:: len(inner) + 1] += 1 / np.concatenate([piece.weights for piece in pieces])
        if sparse.issparse(X):
            starts, columns, values = compressed(X)
            add_row_products(starts, columns, values, inverse.diagonal[:d], inner)
            if inverse.groups is not None:
                groups, values = (
                    inverse.groups[columns].astype(starts.dtype),
                    values * inverse.radial[columns],
                )
                add_row_products(starts, groups, values, 1.0 * (np.bincount(groups, values != 0) > 0), inner)
        else:
            inner += (lines := X * np.sqrt(inverse.diagonal[:d])) @ lines.T
            if inverse.groups is not None:
                sums = sparse.csr_array((inverse.radial[:d], inverse.groups[:d], np.arange(d + 1)))
                inner += (lines := X @ sums) @ lines.T
        with threaded_blas(len(inner)):
            self._factor, self.failed = lapack.dpotrf(inner.T, overwrite_a=True, clean=False)

    def __call__(self, residual: Array) -> Array:
        scaled, d = self._inverse(residual), self._X.shape[1]
        image = solve_factored(self._factor, self._X @ scaled[:d] + scaled[d:] @ self._border)
        return scaled - self._inverse(np.concatenate([self._transposed @ image, self._border @ image]))
