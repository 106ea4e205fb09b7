"""Compiled sums over CSR rows. SciPy would copy the entries, and take several times as long."""

import numpy as np

from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array, Index


@compiled(fastmath={"contract"})
def add_half_gram(
    indptr: np.ndarray, indices: np.ndarray, data: Array, index: Index, weights: Array, out: Array
) -> None:
    """Add to `out` a matrix H such that H + Hᵀ = Σ weightsᵢ·xᵢxᵢᵀ over the rows at `index`."""
    for place in range(len(index)):
        start, end = np.uint64(indptr[index[place]]), np.uint64(indptr[index[place] + 1])
        for k in range(start, end):
            line, scaled = out[np.uint64(indices[k])], weights[place] * data[k]
            line[np.uint64(indices[k])] += scaled * data[k] / 2
            for other in range(start, k):
                line[np.uint64(indices[other])] += scaled * data[other]


@compiled(fastmath={"contract"})
def column_powers(indptr: np.ndarray, indices: np.ndarray, data: Array, p: Array, n_columns: int) -> Array:
    """Σ pᵢxᵢ and Σ pᵢxᵢ², with a line for each column."""
    sums = np.zeros((n_columns, 2))
    for row in range(len(p)):
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            column, weighted = np.uint64(indices[k]), p[row] * data[k]
            sums[column, 0] += weighted
            sums[column, 1] += weighted * data[k]
    return sums


@compiled(fastmath={"contract"})
def distance_terms(indptr: np.ndarray, indices: np.ndarray, data: Array, center: Array) -> Array:
    """‖xᵢ‖² − 2·xᵢ·center for each row."""
    terms = np.empty(len(indptr) - 1)
    for row in range(len(terms)):
        total = 0.0
        for k in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            total += data[k] * (data[k] - 2 * center[np.uint64(indices[k])])
        terms[row] = total
    return terms
