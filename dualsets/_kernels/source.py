"""What compiled code makes a kernel matrix's entries from: the rows, a table of them all, or a `Gram`."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from scipy import sparse

from dualsets._kernels.functions import RBF, Kernel, Linear, Polynomial, Precomputed
from dualsets._kernels.gram import LARGEST_BLOCK, Gram, check_kernel_rows
from dualsets._kernels.held import HELD_ROWS, HeldGram, held_matrix, squared_distances, whole_matrix
from dualsets._kernels.products import is_narrow, is_thin
from dualsets._kernels.untested import SCREENED_ROWS, Untested, is_definite
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense, rows_at, squared_norms
from dualsets._utils.reuse import remembering, reused, trying_kernels
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import LARGEST

TABLE, LINEAR, SQUARED_DISTANCES, POLYNOMIAL, OUTSIDE = range(5)
# Up to this many columns, making only the entries that are needed beats making them all by BLAS.
_NARROW = 64
# So it does with this many rows for each column, since the support vectors may then be few.
_FEW_SUPPORT = 4
# Above this many columns, a search gains by sharing the distances among widths.
_SHARED = 16
# Beyond this many rows, a lone fit on thin ones leaves their entries to the `Gram`.
_THIN_ROWS = 1500
# Sparse rows are made dense if they are narrow, or if this share of their entries is not 0.
_FULL = 0.1


@dataclass(frozen=True, eq=False)
class Source:
    """`values` holds the whole matrix if the `kind` is TABLE, nothing if it is OUTSIDE, and else dense rows.

    A table with a `gamma` holds the squared distances of an RBF kernel. The `gram` makes the entries of an
    OUTSIDE source, and large products for any other that has one. No entry is greater than `largest`. Of the
    linear kernel, `X` has the rows less their `origin`. An `untested` table is only thought to be definite.
    """

    kind: int
    values: Array
    largest: float
    gamma: float = 0.0
    coef0: float = 0.0
    degree: int = 0
    gram: Gram | None = None
    definite: bool = True
    X: Matrix = field(default=None, repr=False)
    origin: Array | None = None
    untested: Untested | None = None

    def __len__(self) -> int:
        return len(self.values if self.gram is None else self.gram)

    @property
    def linear(self) -> bool:
        return self.X is not None

    @classmethod
    def table(cls, matrix: Array, definite: bool = True) -> "Source":
        return cls(TABLE, np.ascontiguousarray(matrix), float(matrix.diagonal().max()), definite=definite)

    @classmethod
    def outside(cls, gram: Gram) -> "Source":
        return cls(
            OUTSIDE, np.empty((0, 0)), float(gram.diagonal.max()), gram=gram, definite=not gram.indefinite
        )

    @classmethod
    def of_gram(cls, gram: Gram) -> "Source":
        """A user's kernel is never asked for more than a block at a time."""
        if isinstance(gram, HeldGram):
            return cls.table(gram.matrix, not gram.indefinite)
        if type(gram) is Gram and gram.kernel._definite:
            return cls._of_definite(gram.kernel, gram.X, len(gram), gram)
        if len(gram) > (HELD_ROWS if gram.kernel._definite else LARGEST_BLOCK):
            return cls.outside(gram)
        return cls.table(gram.block(slice(None), slice(None)), not gram.indefinite)

    @classmethod
    def of(cls, kernel: Kernel, X: Matrix, size: int | None = None) -> "Source | None":
        """Of the kernel on these rows, for problems of up to `size` of them. None if it may be indefinite."""
        check_kernel_rows(kernel, X, size or X.shape[0])
        if not kernel._definite:
            return cls._tested(kernel, X)
        return cls._of_definite(kernel, X, size or X.shape[0], None)

    @classmethod
    def of_rows(cls, X: Matrix, kept: np.ndarray | None) -> "Source":
        """Of the linear kernel. If b is fitted, pass the rows `kept`, and the origin moves among them."""
        X, origin = reused("dense rows", partial(densified, X), X), None
        if kept is not None and not sparse.issparse(X):
            # The median of a sample, which no far row moves.
            sample = np.sort(rows_at(X, kept[:: len(kept) // 16 + 1]), axis=0)
            origin = sample[len(sample) // 2]
            X = X - origin
        return replace(cls._of_definite(Linear(), X, min(X.shape[0], HELD_ROWS), None), X=X, origin=origin)

    @classmethod
    def _of_definite(cls, kernel: Kernel, X: Matrix, size: int, gram: Gram | None) -> "Source":
        given, X, (n_rows, width) = X, reused("dense rows", partial(densified, X), X), X.shape
        direct = width <= _NARROW or n_rows > HELD_ROWS or _FEW_SUPPORT * width < n_rows
        direct = (direct or (isinstance(kernel, Linear) and width < n_rows)) and not sparse.issparse(X)
        direct &= isinstance(kernel, Linear | RBF | Polynomial) and (size <= HELD_ROWS or is_narrow(X))
        # Tiles that skip zeros are several times as quick on wide, thin rows.
        thin = direct and isinstance(kernel, RBF) and size > _THIN_ROWS and width > _NARROW
        thin = thin and not remembering() and is_thin(X)
        direct &= not thin
        if n_rows <= HELD_ROWS and not thin:
            shared = trying_kernels() and width > _SHARED
            if isinstance(kernel, RBF) and kernel.gamma and (shared or not direct):
                distances = squared_distances(kernel, X)
                if distances is not None:
                    return cls(TABLE, distances, 1.0, kernel.gamma)
            if not direct:
                return cls.table(_matrix(kernel, X))
        if direct and isinstance(kernel, Linear):
            return cls(LINEAR, np.ascontiguousarray(X), float(squared_norms(X).max()))
        # Only the RBF kernel has tiles that gain from zeros.
        X = given if isinstance(kernel, RBF) and not direct else X
        gram = gram or Gram(kernel, X, np.full(n_rows, 1 / n_rows), np.arange(n_rows))
        if not direct:
            return cls.outside(gram)
        rows = np.ascontiguousarray(X)
        if isinstance(kernel, RBF):
            return cls(SQUARED_DISTANCES, rows, 1.0, kernel.gamma, gram=gram)
        assert isinstance(kernel, Polynomial)
        largest = squared_norms(rows).max()
        with np.errstate(over="ignore"):
            largest = (kernel.gamma * largest + kernel.coef0) ** kernel.degree
        if size > HELD_ROWS or not largest <= LARGEST**2:
            # Its own code also explains entries that overflow.
            return cls.outside(gram)
        return cls(POLYNOMIAL, rows, float(largest), kernel.gamma, kernel.coef0, kernel.degree)

    @classmethod
    def _tested(cls, kernel: Kernel, X: Matrix) -> "Source | None":
        """A user's matrix, if it is one block, and is symmetric and positive semidefinite as it stands."""
        if X.shape[0] > LARGEST_BLOCK:
            return None
        return cls.table(matrix) if is_definite(matrix := _matrix(kernel, X)) else None

    @classmethod
    def screened(cls, kernel: Kernel, X: Matrix, size: int) -> "Source | None":
        """As `of`, for a caller that finishes a precomputed matrix's test before it certifies anything."""
        if not isinstance(kernel, Precomputed) or sparse.issparse(X) or len(X) <= SCREENED_ROWS:
            return cls.of(kernel, X, size)
        check_kernel_rows(kernel, X, size)
        return replace(cls.table(X), untested=untested) if (untested := Untested(X)).screened else None


def used_columns(X: Matrix, kernel: Kernel | None) -> tuple[Matrix, Columns]:
    """The rows without their empty columns, and the columns left. A user's kernel gets them all."""
    columns = Columns.of(X) if kernel is None or kernel._definite else Columns(X.shape[1])
    return reused("used columns", lambda: columns.select(X), X), columns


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
