"""The RBF kernel, a tile of rows at a time. Each entry is used while it is in the processor's cache.

A tile's rows are transposed, which makes every inner loop a run over adjacent numbers.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy

from _dualsets.kernel cimport (
    SQUARED_DISTANCES, Source, add_entries, add_powers, combine, decay, expand, exponentiate, make_entries,
    tile_length, transpose,
)
from _dualsets.vector cimport Int, add_multiple, aligned, require

cdef enum:
    LENGTH = 256
    # Lines that are a power of two apart would collide in the processor's cache.
    STRIDE = LENGTH + 8

TILE = LENGTH


def decayed(const double[:, ::1] distances, double gamma):
    """The entries for a matrix of squared distances."""
    result = np.array(distances)
    cdef double[::1] entries = result.reshape(-1)
    if entries.shape[0]:
        with nogil:
            decay(&entries[0], gamma, entries.shape[0])
    return result


def from_products(products, const double[::1] left, const double[::1] right, double gamma):
    """Turn a matrix of inner products into the entries, in place, given the two sides' squared norms."""
    cdef double[:, ::1] out = products
    cdef Int i
    require(out.shape[0] == left.shape[0] and out.shape[1] == right.shape[0])
    with nogil:
        for i in range(out.shape[0] if out.shape[1] else 0):
            expand(&out[i, 0], left[i], &right[0], out.shape[1])
            decay(&out[i, 0], gamma, out.shape[1])
    return products


def dense_product(
    double gamma, const double[:, ::1] A, const Int[::1] rows, const double[:, ::1] B,
    const double[:, ::1] weights, double[:, ::1] out, Int offset,
):
    """The entries between B and A[rows].

    They are multiplied by `weights` and added to out[:, offset:], or stored there if `weights` is empty.
    """
    cdef Int width = A.shape[1], n_sums = weights.shape[1], length = tile_length(width), first, n, count, i, j, k
    cdef Int stride = length + 8
    require(B.shape[1] == width > 0 and A.shape[0] > 0 and 0 <= offset <= out.shape[1] - rows.shape[0])
    require(out.shape[0] == (n_sums or B.shape[0]) and weights.shape[0] == (n_sums and B.shape[0]))
    for k in range(rows.shape[0]):
        require(0 <= rows[k] < A.shape[0])
    cdef Source source = Source(SQUARED_DISTANCES, &A[0, 0], width, 0, gamma, 0.0)
    cdef double[::1] store = np.zeros((width + 4 + n_sums) * stride + 8)
    cdef double* tile = aligned(&store[0])
    cdef double* sums = tile + (width + 4) * stride
    cdef const double* x[4]
    cdef double* lines[4]
    with nogil:
        first = 0
        while first < rows.shape[0]:
            n = min(length, rows.shape[0] - first)
            transpose(&source, &rows[first], n, tile, stride)
            for j in range(0, B.shape[0], 4):
                count = min(4, B.shape[0] - j)
                for i in range(count):
                    x[i], lines[i] = &B[j + i, 0], tile + (width + i) * stride if n_sums else &out[j + i, offset + first]
                if n_sums == 1:
                    add_entries(&source, x, count, tile, stride, &weights[j, 0], sums, n, lines)
                    continue
                make_entries(&source, x, count, tile, stride, lines, n)
                for k in range(n_sums):
                    for i in range(count):
                        add_multiple(sums + k * stride, lines[i], weights[j + i, k], n)
            for k in range(n_sums):
                for j in range(n):
                    out[k, offset + first + j] += sums[k * stride + j]
                    sums[k * stride + j] = 0.0
            first += length


def sparse_product(
    left, const double[::1] left_shift, const Int[:] rows, right, const double[::1] right_shift,
    Int n_columns, const double[:, ::1] weights, double[:, ::1] out, Int offset,
):
    """For up to TILE `rows`, the entries 2^(aᵢ·bⱼ + the two shifts), which go to `out` as above.

    Both sides are CSR triples (indptr, indices, data).
    """
    cdef const int64_t[::1] indptr
    cdef const int32_t[::1] indices
    cdef const double[::1] data
    cdef Int n = rows.shape[0], n_sums = weights.shape[1], n_lines = 1, padded = (n + 31) // 32 * 32, i, j, k, count
    cdef Int[::1] starts = np.zeros(n_columns, np.intp)
    require(n <= LENGTH and 0 <= offset <= out.shape[1] - n and len(right[0]) == right_shift.shape[0] + 1)
    require(out.shape[0] == (n_sums or right_shift.shape[0]) and weights.shape[0] == (n_sums and len(right_shift)))

    # The columns that the rows use get a line each, from line 1 on.
    indptr, indices, data = left
    for i in range(n):
        require(0 <= rows[i] < left_shift.shape[0])
        for k in range(indptr[rows[i]], indptr[rows[i] + 1]):
            if starts[indices[k]] == 0:
                starts[indices[k]] = n_lines * STRIDE
                n_lines += 1
    cdef double[::1] store = np.zeros((n_lines + 2 + n_sums) * STRIDE + 8)
    cdef double* tile = aligned(&store[0])
    cdef double* shifts = tile + n_lines * STRIDE
    cdef double* entries = shifts + STRIDE
    cdef double* sums = entries + STRIDE
    with nogil:
        for i in range(n):
            shifts[i] = left_shift[rows[i]]
            for k in range(indptr[rows[i]], indptr[rows[i] + 1]):
                tile[starts[indices[k]] + i] += data[k]

    indptr, indices, data = right
    count = 0
    for j in range(right_shift.shape[0]):
        count = max(count, indptr[j + 1] - indptr[j])
    cdef Int[::1] used = np.zeros(count + 1, np.intp)
    cdef double[::1] values = np.zeros(count + 1)
    with nogil:
        for j in range(right_shift.shape[0]):
            count = 0
            for k in range(indptr[j], indptr[j + 1]):
                used[count], values[count] = starts[indices[k]], data[k]
                count += used[count] != 0
            combine(entries, padded, shifts, right_shift[j], tile, &used[0], &values[0], count)
            if n_sums == 1:
                add_powers(sums, entries, 1.0, weights[j, 0], padded)
                continue
            exponentiate(entries, 1.0, padded)
            if n_sums == 0 and n:
                memcpy(&out[j, offset], entries, n * sizeof(double))
            for k in range(n_sums):
                add_multiple(sums + k * STRIDE, entries, weights[j, k], padded)
        for k in range(n_sums):
            for i in range(n):
                out[k, offset + i] += sums[k * STRIDE + i]
