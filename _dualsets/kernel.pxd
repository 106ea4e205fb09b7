from _dualsets.vector cimport Int, add_multiple


cdef extern from "kernel.h" nogil:
    const double LOG2_E
    void exponentiate(double* values, double factor, Int n)
    void expand(double* products, double own, const double* others, Int n)
    double squared_distance(const double* a, const double* b, Int n)
    void add_powers(double* out, const double* exponents, double factor, double weight, Int n)
    void combine(
        double* out, Int n, const double* first, double shift,
        const double* store, const Int* starts, const double* weights, Int count,
    )
    void meet_rows(double* out, Int n, const double* x, Int width, const double* columns, Int stride, bint distances)
    void meet_four(
        double** out, Int n, const double** x, Int width, const double* columns, Int stride, bint distances
    )
    void raise_to(double* values, Int n, double gamma, double coef0, Int degree)


cdef enum:
    TABLE, LINEAR, SQUARED_DISTANCES, POLYNOMIAL, OUTSIDE

# As in `dualsets/_kernels/source.py`.
cdef struct Source:
    int kind
    const double* values
    Int width, degree
    double gamma, coef0


cdef inline Int tile_length(Int width) noexcept nogil:
    """So many rows stay in the processor's fastest cache while they meet many others."""
    return max(min(3072 // (width + 5), 512) // 32 * 32, 64)


cdef inline void transpose(const Source* source, const Int* rows, Int n, double* out, Int stride) noexcept nogil:
    """Copy n rows of the source, with their columns `stride` apart."""
    cdef Int i, j
    for i in range(n):
        for j in range(source.width):
            out[j * stride + i] = source.values[rows[i] * source.width + j]


cdef inline void decay(double* distances, double gamma, Int n) noexcept nogil:
    """Squared distances become the RBF kernel's entries."""
    exponentiate(distances, -LOG2_E * gamma, n)


cdef inline void meet(
    const Source* source, const double** x, Int count, const double* columns, Int stride, double** out, Int n
) noexcept nogil:
    """The squared distances or the inner products between up to four rows x and n transposed ones."""
    cdef Int k
    if count == 4 and n >= 8:
        meet_four(out, n, x, source.width, columns, stride, source.kind == SQUARED_DISTANCES)
        return
    for k in range(count):
        meet_rows(out[k], n, x[k], source.width, columns, stride, source.kind == SQUARED_DISTANCES)


cdef inline void make_entries(
    const Source* source, const double** x, Int count, const double* columns, Int stride, double** out, Int n
) noexcept nogil:
    """The kernel between them."""
    cdef Int k
    meet(source, x, count, columns, stride, out, n)
    for k in range(count):
        if source.kind == SQUARED_DISTANCES:
            decay(out[k], source.gamma, n)
        elif source.kind == POLYNOMIAL:
            raise_to(out[k], n, source.gamma, source.coef0, source.degree)


cdef inline void add_entries(
    const Source* source, const double** x, Int count, const double* columns, Int stride, const double* weights,
    double* out, Int n, double** scratch,
) noexcept nogil:
    """Add those lines, times their `weights`, to `out`."""
    cdef Int k
    if source.kind == SQUARED_DISTANCES:
        meet(source, x, count, columns, stride, scratch, n)
        for k in range(count):
            add_powers(out, scratch[k], -LOG2_E * source.gamma, weights[k], n)
    else:
        make_entries(source, x, count, columns, stride, scratch, n)
        for k in range(count):
            add_multiple(out, scratch[k], weights[k], n)
