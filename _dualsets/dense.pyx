"""Passes over dense rows for which NumPy would make a copy. Rows in float32 are widened as they are read."""

import numpy as np

from _dualsets.vector cimport Int, add_lines, require

ctypedef fused real_t:
    float
    double


cdef extern from "vector.h" nogil:
    double single_dot(const float* a, const double* b, Int n)
    void add_single_multiple(double* out, const float* line, double weight, Int n)
    double add_deviations(double* first, double* second, const double* x, const double* center, double weight, Int n)


def scale_into(const real_t[:, :] X, const Int[:] index, const double[:] factors, const double[:, :] border, double[:, ::1] out):
    """Set each line of `out` to its factor times a row of X[index] followed by a column of `border`."""
    cdef Int count = index.shape[0], width = X.shape[1], i, j
    cdef double factor
    cdef const real_t* row
    cdef double* line
    require(factors.shape[0] == border.shape[1] == out.shape[0] == count)
    require(out.shape[1] == width + border.shape[0] and width > 0)
    for i in range(count):
        require(0 <= index[i] < X.shape[0])
    with nogil:
        for i in range(count):
            row, line, factor = &X[index[i], 0], &out[i, 0], factors[i]
            if X.strides[1] == sizeof(real_t):
                for j in range(width):
                    line[j] = factor * row[j]
            else:
                for j in range(width):
                    line[j] = factor * X[index[i], j]
            for j in range(border.shape[0]):
                line[width + j] = factor * border[j, i]


def single_scores(const float[:, ::1] X, const double[::1] w):
    """X @ w."""
    result = np.empty(X.shape[0])
    cdef double[::1] scores = result
    cdef Int i
    require(w.shape[0] == X.shape[1] > 0)
    with nogil:
        for i in range(X.shape[0]):
            scores[i] = single_dot(&X[i, 0], &w[0], X.shape[1])
    return result


def sums_of_rows(const double[:, :] weights, const real_t[:, ::1] X):
    """weights @ X. A row is read only where it has a weight."""
    result = np.zeros((weights.shape[0], X.shape[1]))
    cdef double[:, ::1] sums = result
    cdef Int width = X.shape[1], first, count, i, k
    cdef Int starts[256]
    cdef double factors[256]
    require(weights.shape[1] == X.shape[0] and width > 0)
    with nogil:
        for first in range(0, X.shape[0], 256):
            for k in range(weights.shape[0]):
                count = 0
                for i in range(first, min(first + 256, X.shape[0])):
                    starts[count], factors[count] = i * width, weights[k, i]
                    count += weights[k, i] != 0
                if real_t is double:
                    add_lines(&sums[k, 0], width, &X[0, 0], starts, factors, count)
                else:
                    for i in range(count):
                        add_single_multiple(&sums[k, 0], &X[0, 0] + starts[i], factors[i], width)
    return result


def deviations(const real_t[:, :] X, const double[:] p, const double[::1] center):
    """Σ pᵢ(xᵢ − center) and Σ pᵢ(xᵢ − center)² for each column, and ‖xᵢ − center‖² for each row."""
    cdef Int width = X.shape[1], i, j
    require(p.shape[0] == X.shape[0] and center.shape[0] == width > 0)
    result = np.zeros(width), np.zeros(width), np.empty(X.shape[0])
    cdef double[::1] first, second, squares, copy = np.empty(width)
    cdef const double* row = &copy[0]
    first, second, squares = result
    with nogil:
        for i in range(X.shape[0]):
            if real_t is double and X.strides[1] == sizeof(double):
                row = <const double*> &X[i, 0]
            else:
                for j in range(width):
                    copy[j] = X[i, j]
            squares[i] = add_deviations(&first[0], &second[0], row, &center[0], p[i], width)
    return result
