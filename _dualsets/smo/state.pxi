# What the solver knows of the problem that it is on.

cdef enum:
    # The active-set method takes at most this many free rows.
    MAX_FREE = 2040

# From `low` to `high`, ℓ*(a) has the slope z + bend·(a − anchor). `value` is ℓ*(anchor).
cdef struct Piece:
    double low, high, anchor, z, bend, value

# A `box` is a conjugate of one straight piece through 0, as a hinge's is. Pieces are `fine` if they are many.
cdef struct Conjugate:
    const Piece* pieces
    Int count
    bint box, fine

# A row's weight is u = scale·a, and costs φ(u) = |scale|·ℓ*(a). It lies in a `piece`, from `low` to `high`, where
# φ has this `slope` and `bend`. g = −Ku − slope is the gain from raising u. `up` and `down` are what leaving the
# piece adds to g: 0 away from its edges, and ∓FAR at the ends of the domain.
cdef struct Rows:
    double* u
    double* g
    double* low
    double* high
    double* up
    double* down
    double* scale
    double* slope
    double* bend
    Int* piece

# RᵀR is the free rows' matrix, with a slot for each row. `rows` is −1 where a row has left its slot, and
# `inverse`, which is 1/diag(R), is 0 there. `sides` holds R⁻ᵀ times the gradient and each group's indicator.
cdef struct Factor:
    double* R
    Int capacity, n_slots, n_empty
    double shift
    double* inverse
    double* sides[3]
    Int* rows

# As in `dualsets/_certificate/batch.py`.
cdef struct Measures:
    double positive_shift, negative_shift, multiplier, square, near, trivial, trivial_size, n_iter, spent

# As in `dualsets/_solvers/dual/workers.py`.
cdef struct Batch:
    Conjugate conjugate
    bint fit_margin, fit_intercept, ball, definite, started, scored, resume
    Int count, n_coef, max_iter
    double tol, floor, clear, near, near_share, max_work, max_steps
    const Int* starts
    const Int* n_positive
    const Int* rows
    const double* p
    const double* strengths
    double* slopes
    double* scores
    double* coef
    Measures* measures

cdef struct State:
    Batch batch
    Cache cache
    Rows rows
    # The working set, with K's diagonal plus the bends.
    Rows part
    double* curvature
    Factor factor
    # The problem, with its members' place in the batch, and the rounds taken on it, which is −1 before its start.
    Int problem, first, n_positive, rounds
    # The second group of rows starts at `split`. Each group's sum is `held`, unless b and ρ both are.
    Int split
    bint held
    # λ. The weights are u = y·α/λ, which are those of w.
    double multiplier
    # The optimum at w = 0, the size of its terms, and the squared distance at which the sets count as meeting.
    double trivial, trivial_size, near
    # The work and the pair updates at which the problem is given up.
    double deadline, steps_left
    double best_gap, best_value, relative_gap
    Int stalls
    # The work of pair updates that active-set steps might have spared, or −1 at the start.
    double smo_work
    uint64_t random
    # Each row's share of the gap, and how far it has moved of late.
    double* gaps
    double* moved
    double* zeros
    # Scratch.
    double* numbers[3]
    Int* indices[3]
