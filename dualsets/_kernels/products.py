"""Blocks of a kernel matrix and products with it, made a tile at a time on all the cores."""

from typing import Any

import numpy as np
from scipy import sparse

from _dualsets.rbf import TILE, tile_product
from dualsets._kernels.functions import EXPANSION_LIMIT, RBF, Custom, Kernel, Linear
from dualsets._rows.columns import Columns, narrowed
from dualsets._rows.matrix import dense, squared_norms
from dualsets._utils.threads import run_spans
from dualsets._utils.types import Array, Index, Matrix

# Dense rows with more entries than this go to BLAS, which is then faster than the compiled tiles.
_FUSED_COLUMNS = 48
# Work on fewer entries than this is not worth preparing the tiles, or waking the threads.
_SMALL = 2**18


class KernelRows:
    """The rows A of a kernel matrix, ready to meet any columns B."""

    def __init__(self, kernel: Kernel, A: Matrix) -> None:
        self.kernel, self.A = kernel, A

    def block(self, B: Matrix, rows: Index) -> Array:
        """k(B, A[rows]), whole."""
        return np.ascontiguousarray(self.kernel._matrix(self.A[rows], B).T)

    def dot(self, B: Matrix, weights: Array, rows: Index | None = None) -> Array:
        """k(A[rows], B) @ weights, for a vector or a matrix of weights."""
        result = np.zeros((self.A.shape[0] if rows is None else len(rows), *weights.shape[1:]))
        tiles = [(B[j : j + 2 * TILE], weights[j : j + 2 * TILE]) for j in range(0, B.shape[0], 2 * TILE)]

        def fill(span: slice) -> None:
            A = self.A[span if rows is None else rows[span]]
            for columns, part in tiles:
                result[span] += self.kernel._matrix(A, columns) @ part

        # A user's function may not be safe to call from several threads.
        threaded = len(result) * len(weights) > _SMALL and not isinstance(self.kernel, Custom)
        run_spans(fill, len(result) if tiles else 0, TILE, threaded=threaded)
        return result


class _LinearRows(KernelRows):
    """A·Bᵀ·weights, taken from the right."""

    def dot(self, B: Matrix, weights: Array, rows: Index | None = None) -> Array:
        A, B = narrowed(self.A if rows is None else self.A[rows], B)
        return A @ (B.T @ weights)


class _FusedRows(KernelRows):
    """The RBF kernel as 2^(a·b − ‖a‖²/2 − ‖b‖²/2) on rescaled rows, in compiled tiles."""

    def __init__(self, kernel: RBF, A: Matrix, center: Array | None) -> None:
        super().__init__(kernel, A)
        self._center, self._columns = center, Columns.of(A) if center is None else Columns(A.shape[1])
        self._scale = np.sqrt(2 * kernel.gamma / np.log(2))
        self._left = self._prepare(A)

    def _prepare(self, X: Matrix) -> tuple[Any, Array] | None:
        """A CSR triple and each row's shift, or None if the rows are too far out for the expansion."""
        if self._center is not None:
            X = (dense(X) - self._center) * self._scale
            n, d = X.shape
            triple = (
                np.arange(0, n * d + 1, d, dtype=np.int64),
                np.tile(np.arange(d, dtype=np.int32), n),
                X.ravel(),
            )
        else:
            X = sparse.csr_array(X) * self._scale
            # The columns that A does not use add to a row's norm, and to none of its inner products.
            part = self._columns.select(X)
            triple = part.indptr.astype(np.int64), part.indices.astype(np.int32), part.data
        shifts = -squared_norms(X) / 2
        return (triple, shifts) if shifts.min(initial=0) > -EXPANSION_LIMIT else None

    def _run(self, right: tuple[Any, Array], rows: Index, weights: Array, out: Array) -> Array:
        left, n_columns = self._left, len(self._columns)
        assert left is not None

        def fill(span: slice) -> None:
            for start in range(span.start, span.stop, TILE):
                tile = rows[start : start + TILE]
                tile_product(*left, tile, *right, n_columns, weights, out, start)

        # A span is worth a task's overhead, and short enough to share out evenly.
        length = TILE * int(np.clip(2**22 // (TILE * len(right[1])), 1, max(1, len(rows) // (4 * TILE))))
        run_spans(fill, len(rows), length, threaded=len(rows) * len(right[1]) > _SMALL)
        return out

    def block(self, B: Matrix, rows: Index) -> Array:
        if self._left is None or (right := self._prepare(B)) is None:
            return super().block(B, rows)
        return self._run(right, rows, np.empty((0, 0)), np.empty((B.shape[0], len(rows))))

    def dot(self, B: Matrix, weights: Array, rows: Index | None = None) -> Array:
        if self._left is None or not len(weights) or (right := self._prepare(B)) is None:
            return super().dot(B, weights, rows)
        rows = np.arange(self.A.shape[0]) if rows is None else rows
        columns = np.array(weights.reshape(len(weights), -1), order="C")
        out = self._run(right, rows, columns, np.zeros((columns.shape[1], len(rows))))
        return out.T.reshape(len(rows), *weights.shape[1:])


def kernel_rows(kernel: Kernel, A: Matrix, B: Matrix = None) -> KernelRows:
    """The fastest form of the rows A, for meeting columns like B, or like A itself."""
    B = A if B is None else B
    if isinstance(kernel, Linear):
        return _LinearRows(kernel, A)
    if not isinstance(kernel, RBF) or A.shape[0] * B.shape[0] <= _SMALL:
        return KernelRows(kernel, A)
    if sparse.issparse(B) or np.count_nonzero(B) < B.size / 4:
        return _FusedRows(kernel, A, None)
    if B.shape[1] <= _FUSED_COLUMNS:
        return _FusedRows(kernel, A, B.mean(axis=0))
    return KernelRows(kernel, A)


def lines_dot(matrix: Array, lines: Index, weights: Array) -> Array:
    """matrix[lines].T @ weights, for distinct lines. Copying them out pays only if they are few."""
    if len(lines) < len(matrix) / 4:
        return matrix[lines].T @ weights
    spread = np.zeros((len(matrix), *weights.shape[1:]))
    spread[lines] = weights
    return matrix.T @ spread
