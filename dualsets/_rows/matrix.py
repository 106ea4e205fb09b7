"""The few operations that differ between dense and sparse rows."""

import numpy as np
from scipy import sparse
from scipy.spatial.distance import cdist

from _dualsets.dense import deviations, scale_into, single_scores, sums_of_rows
from _dualsets.sparse import chosen_gram, column_powers, distance_terms, sums_of_sparse_rows
from dualsets._rows.columns import narrowed
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import is_single

# The starts, the indices and the values of a compressed matrix.
Compressed = tuple[np.ndarray, np.ndarray, Array]
# A difference below this share of its terms has lost too many digits.
_CANCELLATION = 0.01
# A Hessian is formed up to this many columns. Beyond, products with it need the rows in memory, in float64.
MAX_HESSIAN_COLUMNS = 8192
# Weighted rows are multiplied so many entries at a time, which stay in the processor's cache.
_TILE = 2**16


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def sparsified(X: Matrix) -> Matrix:
    """X as a CSR array. SciPy takes five times as long over dense rows."""
    if sparse.issparse(X):
        return sparse.csr_array(X)
    places = np.flatnonzero(X != 0)
    starts = places.searchsorted(np.arange(len(X) + 1) * X.shape[1])
    return sparse.csr_array((X.take(places), places % X.shape[1], starts), X.shape)


def compressed(X: Matrix) -> Compressed:
    """A CSR or CSC matrix as the compiled loops take it."""
    return (
        np.ascontiguousarray(X.indptr),
        np.ascontiguousarray(X.indices, X.indptr.dtype),
        np.ascontiguousarray(X.data, float),
    )


def by_rows(X: Matrix) -> bool:
    """Whether X is dense, with its rows end to end in memory."""
    return isinstance(X, np.ndarray) and X.flags.c_contiguous and X.flags.aligned


def rows_at(X: Matrix, index: Index) -> Matrix:
    """X[index]. `take` is several times faster, but first copies all of an array of any other layout."""
    return X.take(index, axis=0) if by_rows(X) else X[index]


def squared_norms(X: Matrix) -> Array:
    """‖xᵢ‖² for each row."""
    return squared(X).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def squared_distances(X: Matrix, center: Array) -> Array:
    """‖xᵢ − center‖² for each row. Sparse rows get it to the rounding of their squared norms."""
    if not sparse.issparse(X):
        return cdist(center[None], X, "sqeuclidean")[0]
    terms = distance_terms(*compressed(X), center)
    return np.maximum(terms + center @ center, 0)


def scores_of(X: Matrix, w: Array) -> Array:
    """X @ w, without widening rows in float32 first."""
    return single_scores(X, np.ascontiguousarray(w)) if is_single(X) else X @ w


def weighted_sums(weights: Array, X: Matrix) -> Array:
    """weights @ X, for a few lines of weights. Rows whose weight is 0 cost little."""
    if sparse.issparse(X):
        return sums_of_sparse_rows(*compressed(X.tocsr()), weights, X.shape[1])
    return sums_of_rows(weights, X) if by_rows(X) else weights @ X


def inner_products(A: Matrix, B: Matrix) -> Array:
    """A·Bᵀ, dense."""
    A, B = narrowed(A, B)
    return dense(A @ B.T)


def column_deviations(X: Matrix, p: Array, center: Array) -> tuple[Array, Array]:
    """Σ pᵢ(xᵢ − center) and Σ pᵢ(xᵢ − center)², for each column."""
    if not sparse.issparse(X):
        return deviations_both_ways(X, p, center)[:2]
    # Sums about 0 are three times as quick, and keep their digits unless a centre dwarfs its column's spread.
    first, second = column_powers(*compressed(X), p, X.shape[1]).T
    about_center = second - center * (2 * first - p.sum() * center)
    if np.all(about_center >= _CANCELLATION * second):
        return first - p.sum() * center, about_center
    weights, offsets = np.repeat(p, np.diff(X.indptr)), X.data - center[X.indices]

    def by_column(values: Array | None) -> Array:
        return np.bincount(X.indices, values, X.shape[1]).astype(float, copy=False)

    absent = np.where(by_column(None) == len(p), 0.0, p.sum() - by_column(weights))
    return (
        by_column(weights * offsets) - absent * center,
        by_column(weights * offsets**2) + absent * center**2,
    )


def deviations_both_ways(X: Matrix, p: Array, center: Array) -> tuple[Array, Array, Array]:
    """`column_deviations` and `squared_distances`, which on dense rows share their squares."""
    if sparse.issparse(X):
        return *column_deviations(X, p, center), squared_distances(X, center)
    return deviations(X, p, np.ascontiguousarray(center))


def subtract_row(X: Matrix, row: Array) -> Matrix:
    """X − row. A sparse X fills in only the columns where `row` is not 0."""
    if not sparse.issparse(X):
        return X - row
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(row[None])


def bordered_gram(X: Matrix, index: Index, weights: Array, last: Array) -> Array:
    """Σ weightsᵢ·uᵢuᵢᵀ over the rows at `index`, with uᵢ = (xᵢ, 1, lastᵢ)."""
    return gram_with_border(X, index, weights, np.array([np.ones(len(index)), last]))


def gram_with_border(X: Matrix, index: Index, weights: Array, border: Array) -> Array:
    """Σ weightsᵢ·uᵢuᵢᵀ over the rows at a rising `index`, where uᵢ is xᵢ followed by a column of `border`."""
    d = X.shape[1]
    if not sparse.issparse(X):
        roots = np.sqrt(weights)
        gram, length = np.zeros((size := d + len(border), size)), max(_TILE // size, 4 * size)
        tile = np.empty((min(length, len(index)), size))
        for span in (slice(start, start + length) for start in range(0, len(index), length)):
            scale_into(X, index[span], roots[span], border[:, span], lines := tile[: len(index[span])])
            gram += lines.T @ lines
        return gram
    by_row, spread = np.zeros(X.shape[0]), np.zeros((len(border), X.shape[0]))
    by_row[index], spread[:, index] = weights, weights * border
    gram = chosen_gram(*compressed(X), by_row, np.arange(d), d + len(border))
    gram[d:] = np.hstack([weighted_sums(spread, X), spread[:, index] @ border.T])
    gram[:, d:] = gram[d:].T
    return gram


def squared(X: Matrix) -> Matrix:
    """Each entry's square. A CSR result shares X's indices."""
    if not sparse.issparse(X):
        return X * X
    X = X.tocsr()
    return sparse.csr_array((np.square(X.data), X.indices, X.indptr), shape=X.shape)


def scale_rows(X: Matrix, factors: Array) -> Matrix:
    return sparse.diags_array(factors, format="csr") @ X if sparse.issparse(X) else X * factors[:, None]


def scale_columns(X: Matrix, factors: Array) -> Matrix:
    return X @ sparse.diags_array(factors) if sparse.issparse(X) else X * factors
