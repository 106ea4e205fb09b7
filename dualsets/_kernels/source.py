"""What compiled code makes a kernel matrix's entries from: the rows themselves, or a table of them all."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dualsets._kernels.functions import RBF, Kernel, Linear, Polynomial, Precomputed
from dualsets._kernels.gram import LARGEST_BLOCK, Gram
from dualsets._kernels.held import HELD_ROWS, held_matrix, squared_distances, whole_matrix
from dualsets._rows.matrix import dense, squared_norms
from dualsets._utils.reuse import remembering, reused
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import read_only

TABLE, LINEAR, SQUARED_DISTANCES, POLYNOMIAL = range(4)
# Up to this many columns, making only the entries that are needed beats making them all by BLAS.
_NARROW = 64
# So it does with this many rows for each column, since the support vectors may then be few.
_FEW_SUPPORT = 4
# Above this many columns, a search gains by sharing the distances among widths.
_SHARED = 16
# Sparse rows are made dense if they are narrow, or if this share of their entries is not 0.
_FULL = 0.1
# Two entries that should be equal may differ by this share through rounding.
_ASYMMETRY = 1e-13


class Source(NamedTuple):
    """`values` holds the whole matrix if the `kind` is TABLE, and otherwise dense rows. It is read-only.

    A table with a `gamma` holds the squared distances of an RBF kernel. No entry of the kernel matrix is
    greater than `largest`.
    """

    kind: int
    values: Array
    largest: float
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0

    @classmethod
    def table(cls, matrix: Array) -> "Source":
        """Of a positive semidefinite matrix."""
        return cls(TABLE, read_only(np.ascontiguousarray(matrix)), float(matrix.diagonal().max()))

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix) -> "Source | None":
        """Of the kernel on these rows. None if it is indefinite, or would take a table of too many."""
        if not kernel._definite:
            return cls._tested(kernel, X)
        X, (n_rows, width) = reused("dense rows", partial(densified, X), X), X.shape
        direct = width <= _NARROW or n_rows > HELD_ROWS or _FEW_SUPPORT * width < n_rows
        direct = (direct or (isinstance(kernel, Linear) and width < n_rows)) and not sparse.issparse(X)
        shared = remembering() and width > _SHARED
        if isinstance(kernel, RBF) and (shared or not direct) and n_rows <= HELD_ROWS:
            distances = squared_distances(kernel, X)
            if distances is not None:
                return cls(TABLE, distances, 1.0, kernel.gamma)
        if not (direct and isinstance(kernel, Linear | RBF | Polynomial)):
            return cls.table(_matrix(kernel, X)) if n_rows <= HELD_ROWS else None
        rows = read_only(np.ascontiguousarray(X))
        if isinstance(kernel, RBF):
            return cls(SQUARED_DISTANCES, rows, 1.0, kernel.gamma)
        largest = squared_norms(rows).max()
        if not isinstance(kernel, Polynomial):
            return cls(LINEAR, rows, float(largest))
        with np.errstate(over="ignore"):
            largest = (kernel.gamma * largest + kernel.coef0) ** kernel.degree
        return cls(POLYNOMIAL, rows, float(largest), kernel.gamma, kernel.coef0, kernel.degree)

    @classmethod
    def _tested(cls, kernel: Kernel, X: Matrix) -> "Source | None":
        """A user's matrix, if it is one block, and is symmetric and positive semidefinite as it stands."""
        n_rows, width = X.shape
        if n_rows > LARGEST_BLOCK or (isinstance(kernel, Precomputed) and width != n_rows):
            return None
        matrix = _matrix(kernel, X)
        gram = Gram(Precomputed(), matrix, np.full(n_rows, 1 / n_rows), np.arange(n_rows))
        return None if gram.asymmetry > _ASYMMETRY or gram.indefinite else cls.table(matrix)


def densified(X: Matrix) -> Matrix:
    """Sparse rows as dense ones, where that is quicker and takes little memory."""
    if sparse.issparse(X) and (X.shape[1] <= _NARROW or X.nnz >= _FULL * X.shape[0] * X.shape[1]):
        return dense(X)
    return X


def _matrix(kernel: Kernel, X: Matrix) -> Array:
    if isinstance(kernel, Linear) and not sparse.issparse(X):
        return X @ X.T
    held = held_matrix(kernel, X)
    return whole_matrix(kernel, X) if held is None else held
