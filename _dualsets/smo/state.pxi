# What the solver knows of the problem that it is on.

cdef enum:
    # The active-set method takes at most this many free rows.
    MAX_FREE = 2040

# Weights u between `low` and `high`, and their gradient g.
cdef struct Box:
    double* u
    double* g
    double* low
    double* high

# `up` is 0 where u may rise and −FAR elsewhere, and `down` is 0 or FAR for falling.
cdef struct WorkingSet:
    double* u
    double* g
    double* low
    double* high
    double* diagonal
    double* up
    double* down

# RᵀR is the free rows' matrix, with a slot for each row. `rows` is −1 where a row has left its slot, and
# `inverse`, which is 1/diag(R), is 0 there. `sides` holds R⁻ᵀ times the gradient and each group's indicator.
cdef struct Factor:
    double* R
    Int capacity, n_slots, n_empty
    double shift
    double* inverse
    double* sides[3]
    Int* rows

cdef struct State:
    Cache cache
    Box box
    WorkingSet part
    Factor factor
    # The problem, and the rounds taken on it, which is −1 before its start.
    Int pair, rounds
    # The squared distance at which the hulls count as meeting, and the work at which the problem is given up.
    double near, deadline
    double best_gap, best_value, relative_gap
    Int stalls
    # The work of pair updates that active-set steps might have spared, or −1 at the start.
    double smo_work
    # Scratch.
    double* numbers[3]
    Int* indices[3]

# As in `dualsets/_solvers/hinge/machines.py`.
cdef struct Batch:
    bint fit_margin, resume
    Int n_pairs, n_rows, n_coef, max_iter
    const Int* pairs
    const Int* order
    const Int* bounds
    const double* weights
    const double* units
    double tol, patience, near, near_share
    double* dual
    double* coef
    Figures* figures

# As in `dualsets/_certificate/figures.py`.
cdef struct Figures:
    double intercept, margin, primal, dual, relative_gap, distance, n_iter, settled
