"""Sums over CSR rows. SciPy would copy the entries, and take several times as long."""

import numpy as np

from _dualsets.vector cimport Int, count_lines, index_t, require


cdef inline void add_half_products(
    double* out, Int width, const Int* places, const double* entries, Int count, double weight
) noexcept nogil:
    """Add an H with H + Hᵀ = weight·xxᵀ, for x's entries at these places. Two lines at a time halve the loops."""
    cdef double* one
    cdef double* two
    cdef double first, second, entry
    cdef Int i, j, place
    if count & 1:
        out[places[0] * width + places[0]] += weight * entries[0] * entries[0] / 2
    for i in range(count & 1, count, 2):
        one, two = out + places[i] * width, out + places[i + 1] * width
        first, second = weight * entries[i], weight * entries[i + 1]
        for j in range(i):
            place, entry = places[j], entries[j]
            one[place] += first * entry
            two[place] += second * entry
        one[places[i]] += first * entries[i] / 2
        two[places[i]] += second * entries[i]
        two[places[i + 1]] += second * entries[i + 1] / 2


def chosen_gram(
    const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data,
    const double[:] weights, const Int[::1] places, Int size,
):
    """Xᵀ·diag(weights)·X, with each column at its place in a matrix of this size. A place of −1 leaves it out."""
    cdef Int longest = 1, row, first, count, i, k
    require(weights.shape[0] == count_lines(indptr, indices, data) and size > 0)
    for k in range(places.shape[0]):
        require(places[k] < size)
    for row in range(weights.shape[0]):
        longest = max(longest, indptr[row + 1] - indptr[row])
    result = np.zeros((size, size))
    cdef double[:, ::1] out = result
    cdef Int[::1] kept = np.empty(longest, np.intp)
    cdef double[::1] entries = np.empty(longest)
    with nogil:
        for row in range(weights.shape[0]):
            count = 0
            for k in range(indptr[row], indptr[row + 1] if weights[row] else 0):
                kept[count], entries[count] = places[indices[k]], data[k]
                count += places[indices[k]] >= 0
            add_half_products(&out[0, 0], size, &kept[0], &entries[0], count, weights[row])
        # Eight columns at a time use the whole of each line of the processor's cache.
        for first in range(0, size, 8):
            for i in range(first, size):
                for k in range(first, min(first + 8, i + 1)):
                    out[i, k] = out[k, i] = out[i, k] + out[k, i]
    return result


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


def sums_of_sparse_rows(
    const index_t[::1] indptr, const index_t[::1] indices, const double[::1] data,
    const double[:, :] weights, Int n_columns,
):
    """weights @ X. A row is read only where it has a weight."""
    result = np.zeros((weights.shape[0], n_columns))
    cdef double[:, ::1] sums = result
    cdef Int line, row, k
    cdef double weight
    require(weights.shape[1] == count_lines(indptr, indices, data))
    with nogil:
        for line in range(weights.shape[0]):
            for row in range(weights.shape[1]):
                weight = weights[line, row]
                for k in range(indptr[row], indptr[row + 1] if weight else 0):
                    sums[line, indices[k]] += weight * data[k]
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
