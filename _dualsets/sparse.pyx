"""Sums over CSR rows. SciPy would copy the entries, and take several times as long."""

import numpy as np

from _dualsets.vector cimport Int, count_lines, index_t, require


def add_half_gram(
    const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data,
    const Int[:] index, const double[:] weights, double[:, ::1] out,
):
    """Add to `out` a matrix H such that H + Hᵀ = Σ weightsᵢ·xᵢxᵢᵀ over the rows at `index`."""
    cdef Int n_rows = count_lines(indptr, indices, data), place, start, k, other
    cdef double scaled
    cdef double* line
    require(weights.shape[0] == index.shape[0])
    for place in range(index.shape[0]):
        require(0 <= index[place] < n_rows)
    with nogil:
        for place in range(index.shape[0]):
            start = indptr[index[place]]
            for k in range(start, indptr[index[place] + 1]):
                line, scaled = &out[indices[k], 0], weights[place] * data[k]
                line[indices[k]] += scaled * data[k] / 2
                for other in range(start, k):
                    line[indices[other]] += scaled * data[other]


def column_powers(
    const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data, const double[:] p, Int n_columns
):
    """Σ pᵢxᵢ and Σ pᵢxᵢ², with a line for each column."""
    result = np.zeros((n_columns, 2))
    cdef double[::1] sums = result.reshape(-1)
    cdef Int row, k
    cdef double weight, weighted
    require(p.shape[0] == count_lines(indptr, indices, data))
    with nogil:
        for row in range(p.shape[0]):
            weight = p[row]
            for k in range(indptr[row], indptr[row + 1]):
                weighted = weight * data[k]
                sums[2 * <Int> indices[k]] += weighted
                sums[2 * <Int> indices[k] + 1] += weighted * data[k]
    return result


def distance_terms(const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data, const double[:] center):
    """‖xᵢ‖² − 2·xᵢ·center for each row."""
    result = np.empty(count_lines(indptr, indices, data))
    cdef double[::1] terms = result
    cdef Int row, k
    cdef double total
    with nogil:
        for row in range(terms.shape[0]):
            total = 0.0
            for k in range(indptr[row], indptr[row + 1]):
                total += data[k] * (data[k] - 2 * center[indices[k]])
            terms[row] = total
    return result


def add_hessian_product(
    const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data,
    const double[:] weights, double[::1] change, const double[::1] s, double[::1] out,
):
    """Set change to weights·(X @ s + change), and add Xᵀ @ change to `out`, reading each row of X once."""
    cdef Int row, k
    cdef double total
    require(weights.shape[0] == change.shape[0] == count_lines(indptr, indices, data))
    with nogil:
        for row in range(weights.shape[0]):
            total = change[row]
            for k in range(indptr[row], indptr[row + 1]):
                total += data[k] * s[indices[k]]
            total *= weights[row]
            change[row] = total
            for k in range(indptr[row], indptr[row + 1]):
                out[indices[k]] += total * data[k]


def add_row_products(
    const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data,
    const double[::1] weights, double[:, ::1] out,
):
    """Add the lower triangle of X·diag(weights)·Xᵀ to `out`. Entries of a row may share a column."""
    cdef Int n_rows = count_lines(indptr, indices, data), n_columns = weights.shape[0], row, k, j, other
    cdef double scaled
    cdef double* line
    require(out.shape[0] == out.shape[1] == n_rows)
    # Each column's entries in the rows so far lie from its start to its end.
    cdef Int[::1] starts = np.zeros(n_columns + 1, np.intp)
    for k in range(indptr[0], indptr[n_rows]):
        require(0 <= indices[k] < n_columns)
        starts[indices[k] + 1] += 1
    cdef Int[::1] ends = np.cumsum(starts, out=np.asarray(starts)).copy()
    cdef Int[::1] rows = np.empty(starts[n_columns], np.intp)
    cdef double[::1] values = np.empty(starts[n_columns])
    with nogil:
        for row in range(n_rows):
            for k in range(indptr[row], indptr[row + 1]):
                j = indices[k]
                if weights[j] != 0:
                    rows[ends[j]], values[ends[j]] = row, data[k]
                    ends[j] += 1
            line = &out[row, 0]
            for k in range(indptr[row], indptr[row + 1]):
                j = indices[k]
                scaled = weights[j] * data[k]
                for other in range(starts[j], ends[j]):
                    line[rows[other]] += scaled * values[other]
