"""Passes over dense rows for which NumPy would make a copy. Rows in float32 are widened as they are read."""

import numpy as np

from _dualsets.vector cimport Int, require

ctypedef fused real_t:
    float
    double


cdef extern from "vector.h" nogil:
    double single_dot(const float* a, const double* b, Int n)
    void add_single_multiple(double* out, const float* line, double weight, Int n)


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


def single_sums(const double[:, :] weights, const float[:, ::1] X):
    """weights @ X."""
    result = np.zeros((weights.shape[0], X.shape[1]))
    cdef double[:, ::1] sums = result
    cdef Int i, k
    require(weights.shape[1] == X.shape[0] and X.shape[1] > 0)
    with nogil:
        for i in range(X.shape[0]):
            for k in range(weights.shape[0]):
                if weights[k, i] != 0:
                    add_single_multiple(&sums[k, 0], &X[i, 0], weights[k, i], X.shape[1])
    return result
