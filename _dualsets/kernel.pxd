from _dualsets.vector cimport Int


cdef extern from "kernel.h" nogil:
    void exponentiate(double* values, double factor, Int n)
    void add_powers(double* out, const double* exponents, double weight, Int n)
    void combine(
        double* out, Int n, const double* first, double shift,
        const double* store, const Int* starts, const double* weights, Int count,
    )
    void meet_rows(double* out, Int n, const double* x, Int width, const double* columns, Int stride, bint distances)
    void raise_to(double* values, Int n, double gamma, double coef0, Int degree)
