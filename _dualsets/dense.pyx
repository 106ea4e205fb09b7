"""Copies of dense rows. NumPy would take two passes, and loops slowly along short rows."""

from _dualsets.vector cimport Int, require


def scale_into(const double[:, :] X, const Int[:] index, const double[:] factors, const double[:, :] border, double[:, ::1] out):
    """Set each line of `out` to its factor times a row of X[index] followed by a column of `border`."""
    cdef Int count = index.shape[0], width = X.shape[1], i, j
    cdef double factor
    cdef const double* row
    cdef double* line
    require(factors.shape[0] == border.shape[1] == out.shape[0] == count)
    require(out.shape[1] == width + border.shape[0] and width > 0)
    for i in range(count):
        require(0 <= index[i] < X.shape[0])
    with nogil:
        for i in range(count):
            row, line, factor = &X[index[i], 0], &out[i, 0], factors[i]
            if X.strides[1] == sizeof(double):
                for j in range(width):
                    line[j] = factor * row[j]
            else:
                for j in range(width):
                    line[j] = factor * X[index[i], j]
            for j in range(border.shape[0]):
                line[width + j] = factor * border[j, i]
