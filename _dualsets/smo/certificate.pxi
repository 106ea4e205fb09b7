# The part of a batch's certificate that needs the kernel. `dualsets/_certificate/batch.py` is the rest.
#
# It takes a solver's slopes aᵢ = αᵢ/pᵢ, with its claim to their scores K(yα), and trusts neither.

# A weight below this share of its cap and of the largest weight is left over from rounding.
cdef double DUST = 1e-13
# As in `dualsets/_utils/numerics.py`, and a share of a sum that is not worth moving rows off their bounds for.
cdef double MASS_ROUNDING = 1e-12, SUM_ROUNDING = 1e-14
# As in `Gram.confirms`.
cdef Int CHECKED_ROWS = 128
cdef double AGREEMENT = 3e-11


cdef inline double inside(const Conjugate* conjugate, double a) noexcept nogil:
    return min(max(a, conjugate.pieces[0].low), conjugate.pieces[conjugate.count - 1].high)


cdef bint repair(const Conjugate* conjugate, double* a, const double* p, Int n, double target) noexcept nogil:
    """Bring Σ pᵢaᵢ to the target as `Repair` does, and say whether the domain allows it."""
    cdef double low = conjugate.pieces[0].low, high = conjugate.pieces[conjugate.count - 1].high
    cdef double missing = target - dot(p, a, n), room = 0.0, mass = 0.0
    cdef bint unbounded = low == -INFINITY and high == INFINITY
    cdef Int i
    if abs(missing) <= 1e-15 * abs(target):
        return True
    for i in range(n):
        room += p[i] * (1.0 if unbounded else min(a[i] - low, high - a[i]))
        mass += p[i]
    if room < abs(missing) <= (MASS_ROUNDING if missing > 0 else SUM_ROUNDING) * abs(target):
        return True
    cdef double end = high if missing > 0 else low, way = end * mass - (target - missing)
    for i in range(n):
        if abs(missing) <= room and not unbounded:
            a[i] += missing / room * min(a[i] - low, high - a[i])
        else:
            a[i] += missing / mass if isinf(end) else min(missing / way, 1.0) * (end - a[i])
        a[i] = min(max(a[i], low), high)
    return abs(missing) <= abs(way) + MASS_ROUNDING * abs(target)


cdef bint meet_sums(const Batch* batch, double* a, const double* p, Int n_positive, Int size) noexcept nogil:
    """Repair the slopes so that they meet the sums which b and ρ ask for, and say whether they can."""
    if not batch.fit_intercept:
        return not batch.fit_margin or repair(&batch.conjugate, a, p, size, 2.0)
    cdef Int n_negative = size - n_positive
    cdef double one = dot(p, a, n_positive), two = dot(p + n_positive, a + n_positive, n_negative)
    cdef double target = 1.0 if batch.fit_margin else one if abs(one) < abs(two) else two
    return repair(&batch.conjugate, a, p, n_positive, target) & repair(
        &batch.conjugate, a + n_positive, p + n_positive, n_negative, target
    )


cdef void drop_dust(double* a, const double* p, Int n, double top) noexcept nogil:
    cdef double largest = 0.0
    cdef Int i
    for i in range(n):
        largest = max(largest, p[i] * abs(a[i]))
    for i in range(n):
        a[i] *= p[i] * abs(a[i]) > DUST * min(p[i] * top, largest)


cdef int confirm(State* state, const double* signed_alpha, double* scores, bint afresh) except -1 nogil:
    """Compute a sample of the scores again from the source, and all of them if those differ.

    The sample is drawn from the scores' own bits, so that no fault can keep missing it. If they were just
    made `afresh` from the cache, a few suffice.
    """
    cdef Cache* cache = &state.cache
    cdef Int size = cache.size, n = min(1 + size // 256 if afresh else size // 16, CHECKED_ROWS), count = 0, i, k
    cdef Int* support = state.indices[0]
    cdef Int* sample = state.indices[1]
    cdef Int* targets = state.indices[2]
    cdef double* weights = state.numbers[0]
    cdef double* again = state.numbers[1]
    cdef double largest = 0.0, terms = 0.0
    cdef bint agree = True
    sample[0] = 0
    for i in range(size):
        support[count], weights[count] = cache.members[i], signed_alpha[i]
        count += signed_alpha[i] != 0
        terms += abs(signed_alpha[i]) * sqrt(abs(cache.diagonal[i]))
        if abs(scores[i]) > largest:
            sample[0], largest = i, abs(scores[i])
    state.random ^= <uint64_t> bits_of(largest)
    for k in range(n):
        if k:
            sample[k] = min(<Int> (uniform(state) * size), size - 1)
        targets[k], again[k] = cache.members[sample[k]], -scores[sample[k]]
    add_fresh_product(cache, targets, n, support, weights, count, again)
    for k in range(n):
        agree &= abs(again[k]) <= AGREEMENT * largest + 8 * DBL_EPSILON * terms * sqrt(abs(cache.diagonal[sample[k]]))
    if not agree:
        memset(scores, 0, size * sizeof(double))
        add_fresh_product(cache, cache.members, size, support, weights, count, scores)
    return 0


cdef double level_among_ties(State* state, Int first, Int end, double total, double level, bint least) noexcept nogil:
    """Where a whole interval of levels is optimal for a box, its middle, as in `repair.break_ties`.

    That is so if the rows, each at its nearer bound, meet the group's sum. With `least`, take the least ρ.
    """
    cdef Rows* rows = &state.rows
    cdef double low = -FAR, high = FAR, missing = total, mass = abs(total), bound
    cdef bint upper
    cdef Int i
    for i in range(first, end):
        bound = max(rows.low[i], rows.high[i] if 2 * rows.u[i] > rows.low[i] + rows.high[i] else -FAR)
        missing, mass = missing - bound, mass + abs(bound)
    if not abs(missing) <= MASS_ROUNDING * mass:
        return level
    for i in range(first, end):
        upper = 2 * rows.u[i] > rows.low[i] + rows.high[i]
        low, high = low if upper else max(low, rows.g[i]), min(high, rows.g[i]) if upper else high
    if low > high:
        return level
    return midway(-FAR if least and total > 0 else low, FAR if least and total < 0 else high)
