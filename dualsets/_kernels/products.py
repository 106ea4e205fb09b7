"""Blocks of a kernel matrix and products with it, made a tile at a time on all the cores."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from scipy import sparse

from _dualsets.rbf import TILE, dense_product, sparse_product
from dualsets._kernels.functions import EXPANSION_LIMIT, RBF, Custom, Kernel, Linear, offset_columns
from dualsets._rows.columns import Columns, narrowed
from dualsets._rows.matrix import Compressed, dense, sparsified, squared_norms
from dualsets._utils.threads import run_spans
from dualsets._utils.types import Array, Index, Matrix

# Dense rows with more entries than this go to BLAS, which is then faster than the compiled tiles.
_FUSED_COLUMNS = 64
# Work on fewer entries than this is not worth preparing the tiles, or waking the threads.
_SMALL = 2**18
# Fewer rows than this do not fill the compiled tiles' vectors.
_FEW_ROWS = 16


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


# Fills in its columns of the result from the numbers of some rows, the weights, the result and an offset.
_Fill = Callable[[Index, Array, Array, int], None]


class _CompiledRows(KernelRows, ABC):
    """The RBF kernel in compiled tiles."""

    kernel: RBF

    @abstractmethod
    def _meet(self, B: Matrix) -> _Fill | None:
        """None if the tiles cannot take these columns."""

    def _run(self, fill: _Fill, n_columns: int, rows: Index, weights: Array, out: Array) -> Array:
        # A span is worth a task's overhead, and short enough to share out evenly.
        length = TILE * min(max(2**22 // (TILE * n_columns), 1), max(len(rows) // (4 * TILE), 1))
        rows, threaded = np.ascontiguousarray(rows), len(rows) * n_columns > _SMALL
        run_spans(
            lambda span: fill(rows[span], weights, out, span.start), len(rows), length, threaded=threaded
        )
        return out

    def block(self, B: Matrix, rows: Index) -> Array:
        if not B.shape[0] or (fill := self._meet(B)) is None:
            return super().block(B, rows)
        return self._run(fill, B.shape[0], rows, np.empty((0, 0)), np.empty((B.shape[0], len(rows))))

    def dot(self, B: Matrix, weights: Array, rows: Index | None = None) -> Array:
        if not weights.size or (fill := self._meet(B)) is None:
            return super().dot(B, weights, rows)
        rows = np.arange(self.A.shape[0]) if rows is None else rows
        columns = np.ascontiguousarray(weights.reshape(len(weights), -1), float)
        out = self._run(fill, B.shape[0], rows, columns, np.zeros((columns.shape[1], len(rows))))
        return out.T.reshape(len(rows), *weights.shape[1:])


class _DenseRows(_CompiledRows):
    """From the rows' differences, as the dual solver makes its lines."""

    def __init__(self, kernel: RBF, A: Matrix) -> None:
        super().__init__(kernel, np.ascontiguousarray(dense(A), float))

    def _meet(self, B: Matrix) -> _Fill:
        B = np.ascontiguousarray(dense(B), float)
        return lambda rows, *rest: dense_product(self.kernel.gamma, self.A, rows, B, *rest)


class _SparseRows(_CompiledRows):
    """As 2^(a·b − ‖a‖²/2 − ‖b‖²/2) on rescaled rows, where zeros cost nothing."""

    def __init__(self, kernel: RBF, A: Matrix) -> None:
        super().__init__(kernel, sparsified(A))
        self._columns = Columns.of(A)
        self._left = self._prepare(self.A)

    def _prepare(self, X: Matrix) -> tuple[Compressed, Array] | None:
        """A CSR triple and each row's shift, or None if the rows are too far out for the expansion."""
        X = sparsified(X) * np.sqrt(2 * self.kernel.gamma / np.log(2))
        # The columns that A does not use add to a row's norm, and to none of its inner products.
        part, shifts = self._columns.select(X), -squared_norms(X) / 2
        triple = part.indptr.astype(np.int64), part.indices.astype(np.int32), part.data
        return (triple, shifts) if shifts.min(initial=0) > -EXPANSION_LIMIT else None

    def _meet(self, B: Matrix) -> _Fill | None:
        if (left := self._left) is None or (right := self._prepare(B)) is None:
            return None

        def fill(rows: Index, weights: Array, out: Array, offset: int) -> None:
            for start in range(0, len(rows), TILE):
                tile = rows[start : start + TILE]
                sparse_product(*left, tile, *right, len(self._columns), weights, out, offset + start)

        return fill


def is_narrow(X: Matrix) -> bool:
    """Whether the rows are dense, and short enough for the compiled tiles to beat BLAS."""
    return X.shape[1] <= _FUSED_COLUMNS and not (X.shape[1] > _FUSED_COLUMNS // 3 and is_thin(X))


def is_thin(X: Matrix) -> bool:
    return sparse.issparse(X) or np.count_nonzero(X != 0) < X.size / 4


def kernel_rows(kernel: Kernel, A: Matrix, B: Matrix = None) -> KernelRows:
    """The fastest form of the rows A, for meeting columns like B, or like A itself."""
    B = A if B is None else B
    if isinstance(kernel, Linear):
        return _LinearRows(kernel, A)
    if not isinstance(kernel, RBF):
        return KernelRows(kernel, A)
    if A.shape[0] >= _FEW_ROWS and is_narrow(B):
        return _DenseRows(kernel, A)
    if A.shape[0] * B.shape[0] <= _SMALL or not is_thin(B):
        return KernelRows(kernel, A)
    # The compiled tiles take sparse rows as they are, and cannot centre them.
    centred = kernel._near_origin(B) or not offset_columns(*narrowed(B)).any()
    return _SparseRows(kernel, A) if centred else KernelRows(kernel, A)


def lines_dot(matrix: Array, lines: Index, weights: Array) -> Array:
    """matrix[lines].T @ weights, for distinct lines. Copying them out pays only if they are few."""
    if len(lines) < len(matrix) / 4:
        return matrix[lines].T @ weights
    spread = np.zeros((len(matrix), *weights.shape[1:]))
    spread[lines] = weights
    return matrix.T @ spread
