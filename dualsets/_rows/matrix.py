"""The few operations that differ between dense and sparse rows."""

import numpy as np
from scipy import sparse

from dualsets._rows.columns import narrowed
from dualsets._utils.types import Array, Index, Matrix


def dense(X: Matrix) -> Array:
    return X.toarray() if sparse.issparse(X) else X


def squared_norms(X: Matrix) -> Array:
    """‖xᵢ‖² for each row."""
    return X.power(2).sum(axis=1) if sparse.issparse(X) else np.einsum("ij,ij->i", X, X)


def squared_distances(X: Matrix, center: Array) -> Array:
    """‖xᵢ − center‖² for each row. Sparse rows get it to the rounding of their squared norms."""
    if not sparse.issparse(X):
        return squared_norms(X - center)
    return np.maximum(squared_norms(X) - 2 * (X @ center) + center @ center, 0)


def inner_products(A: Matrix, B: Matrix) -> Array:
    """A·Bᵀ, dense."""
    A, B = narrowed(A, B)
    return dense(A @ B.T)


def column_deviations(X: Matrix, p: Array, center: Array) -> tuple[Array, Array]:
    """Σ pᵢ(xᵢ − center) and Σ pᵢ(xᵢ − center)², for each column."""
    if not sparse.issparse(X):
        deviations = X - center
        return p @ deviations, p @ np.square(deviations, out=deviations)
    weights, deviations = np.repeat(p, np.diff(X.indptr)), X.data - center[X.indices]

    def by_column(values: Array | None) -> Array:
        return np.bincount(X.indices, values, X.shape[1]).astype(float, copy=False)

    absent = np.where(by_column(None) == len(p), 0.0, p.sum() - by_column(weights))
    return (
        by_column(weights * deviations) - absent * center,
        by_column(weights * deviations**2) + absent * center**2,
    )


def subtract_row(X: Matrix, row: Array) -> Matrix:
    """X − row. A sparse X fills in only the columns where `row` is not 0."""
    if not sparse.issparse(X):
        return X - row
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(row[None])


def bordered_gram(X: Matrix, index: Index, weights: Array, last: Array) -> Array:
    """Σ weightsᵢ·uᵢuᵢᵀ over the rows at `index`, with uᵢ = (xᵢ, 1, lastᵢ)."""
    roots = np.sqrt(weights)
    d = X.shape[1]
    if not sparse.issparse(X):
        rows = np.empty((len(index), d + 2))
        np.multiply(X[index], roots[:, None], out=rows[:, :d])
        rows[:, d], rows[:, d + 1] = roots, roots * last
        return rows.T @ rows
    rows, border = X[index], np.stack([roots, roots * last], axis=1)
    rows.data *= np.repeat(roots, np.diff(rows.indptr))
    gram = np.empty((d + 2, d + 2))
    gram[:d, :d], gram[:d, d:], gram[d:, d:] = dense(rows.T @ rows), rows.T @ border, border.T @ border
    gram[d:, :d] = gram[:d, d:].T
    return gram


def scale_columns(X: Matrix, factors: Array) -> Matrix:
    return X @ sparse.diags_array(factors) if sparse.issparse(X) else X * factors
