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
    return max(min(3072 // max(width, 1), 512) // 32 * 32, 64)


cdef inline void transpose(const Source* source, const Int* rows, Int n, double* out, Int stride) noexcept nogil:
    """Copy n rows of the source, with their columns `stride` apart."""
    cdef Int i, j
    for i in range(n):
        for j in range(source.width):
            out[j * stride + i] = source.values[rows[i] * source.width + j]


cdef inline void decay(double* distances, double gamma, Int n) noexcept nogil:
    """Squared distances become the RBF kernel's entries."""
    exponentiate(distances, -LOG2_E * gamma, n)


cdef inline void make_entries(
    const Source* source, const double* x, const double* columns, Int stride, double* out, Int n
) noexcept nogil:
    """The kernel between x and n transposed rows."""
    meet_rows(out, n, x, source.width, columns, stride, source.kind == SQUARED_DISTANCES)
    if source.kind == SQUARED_DISTANCES:
        decay(out, source.gamma, n)
    elif source.kind == POLYNOMIAL:
        raise_to(out, n, source.gamma, source.coef0, source.degree)


cdef inline void add_entries(
    const Source* source, const double* x, const double* columns, Int stride, double weight,
    double* out, Int n, double* scratch,
) noexcept nogil:
    """Add `weight` times those entries to `out`."""
    if source.kind == SQUARED_DISTANCES:
        meet_rows(scratch, n, x, source.width, columns, stride, True)
        add_powers(out, scratch, -LOG2_E * source.gamma, weight, n)
    else:
        make_entries(source, x, columns, stride, scratch, n)
        add_multiple(out, scratch, weight, n)
