"""Whole kernel matrices, kept while many fits run on the same rows."""

import numpy as np
from scipy import sparse

from _dualsets.rbf import decayed
from dualsets._kernels.functions import EXPANSION_LIMIT, RBF, Kernel, centred
from dualsets._kernels.gram import Gram, Product
from dualsets._kernels.products import kernel_rows, lines_dot
from dualsets._rows.matrix import dense, squared_norms
from dualsets._utils.reuse import remembering, reused
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import read_only

# The matrix of this many rows takes 256 MB.
HELD_ROWS = 5792
_TILE = 128


def held_matrix(kernel: Kernel, X: Matrix) -> Array | None:
    """k(X, X), read-only. None if it is too large, or no later fit would use it."""
    if not remembering() or X.shape[0] > HELD_ROWS:
        return None
    return reused(
        "kernel matrix", lambda: read_only(whole_matrix(kernel, X)), X, type(kernel), *vars(kernel).values()
    )


def held_entries(kernel: Kernel, rows: Matrix, X: Array) -> Array | None:
    """k(rows, X), between the training rows and some to be scored. None if it is too large."""

    def make() -> Array:
        if isinstance(kernel, RBF) and not sparse.issparse(rows):
            distances, largest = reused("distances to score", lambda: _squared_distances(rows, X), rows, X)
            if kernel.gamma * largest <= EXPANSION_LIMIT:
                return decayed(distances, kernel.gamma)
        points = kernel._points(rows, np.arange(rows.shape[0]))
        return kernel_rows(kernel, X, points).block(points, np.arange(len(X)))

    if rows.shape[0] * len(X) > HELD_ROWS**2 / 4:
        return None
    return reused("entries to score", make, rows, X, type(kernel), *vars(kernel).values())


class HeldGram(Gram):
    """Reads its entries from the whole matrix."""

    def __init__(self, gram: Gram, whole: Array) -> None:
        vars(self).update(vars(gram))
        self.matrix = whole if len(whole) == len(gram) else whole[np.ix_(gram.numbers, gram.numbers)]

    def block(self, rows: Index | slice, columns: Index | slice) -> Array:
        return np.take(self.matrix[rows], np.arange(len(self))[columns], axis=1)

    def columns_dot(self, columns: Index, weights: Array, rows: Index | None = None) -> Array:
        product = lines_dot(self.matrix, columns, weights)
        return product if rows is None else product[rows]

    def confirms(self, claim: Product) -> bool:
        """No claim is needed, since the whole product costs less than checking one."""
        return False


def held(gram: Gram, X: Matrix) -> Gram:
    """The matrix of some of the rows X, held whole if `held_matrix` will."""
    if isinstance(gram, HeldGram) or (whole := held_matrix(gram.kernel, X)) is None:
        return gram
    return reused("held gram", lambda: HeldGram(gram, whole), gram, whole)


def whole_matrix(kernel: Kernel, X: Matrix) -> Array:
    """k(X, X)."""
    everyone = np.arange(X.shape[0])
    if isinstance(kernel, RBF) and (distances := squared_distances(kernel, X)) is not None:
        return decayed(distances, kernel.gamma)
    rows, matrix = kernel_rows(kernel, X), np.empty((len(everyone), len(everyone)))
    for start in range(0, len(everyone), _TILE):
        matrix[start : start + _TILE] = rows.block(
            kernel._points(X, everyone[start : start + _TILE]), everyone
        )
    return matrix


def squared_distances(kernel: RBF, X: Matrix) -> Array | None:
    """‖xᵢ − xⱼ‖², shared among widths. None if their rounding would show at this one."""
    distances, largest = reused("squared distances", lambda: _squared_distances(X, X), X)
    return read_only(distances) if kernel.gamma * largest <= EXPANSION_LIMIT else None


def _squared_distances(A: Matrix, B: Matrix) -> tuple[Array, float]:
    """‖aᵢ − bⱼ‖², from inner products, and the largest squared norm, which sets their rounding."""
    same = A is B
    B, A = centred(B, A)
    left, right, columns = squared_norms(A), squared_norms(B), -2 * B.T
    distances = np.empty((len(left), len(right)))
    for start in range(0, len(left), _TILE):
        tile = distances[span := slice(start, start + _TILE)]
        np.add(left[span, None], right, out=tile)
        tile += dense(A[span] @ columns)
        np.maximum(tile, 0, out=tile)
    if same:
        np.fill_diagonal(distances, 0)
    return distances, float(max(left.max(), right.max()))
