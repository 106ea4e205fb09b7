from libc.stdint cimport int32_t, int64_t

ctypedef Py_ssize_t Int

# SciPy's two kinds of sparse index.
ctypedef fused index_t:
    int32_t
    int64_t


cdef extern from "vector.h" nogil:
    const double FAR
    double dot(const double* a, const double* b, Int n)
    void add_multiple(double* out, const double* line, double weight, Int n)
    void add_lines(double* out, Int n, const double* store, const Int* starts, const double* weights, Int count)


cdef inline double* aligned(double* store) noexcept nogil:
    """The first of its next eight places that begins a line of the processor's cache."""
    return store + (8 - <size_t> store // 8 % 8) % 8


cdef inline int require(bint fitting) except -1:
    """The loops do not check their indices, so each entry point first checks its arrays' shapes."""
    if not fitting:
        raise ValueError("The arrays given to a compiled loop do not fit together.")
    return 0


cdef inline Int count_lines(const index_t[::1] starts, const index_t[::1] indices, const double[::1] data) except -1:
    """The number of rows of a CSR matrix, or of columns of a CSC one."""
    cdef Int count = starts.shape[0] - 1
    require(count >= 0 and starts[0] >= 0 and starts[count] <= min(indices.shape[0], data.shape[0]))
    return count
