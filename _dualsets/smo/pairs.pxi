# Sequential minimal optimization on the working set: raise one weight, and lower another of its group by as
# much. The pair is chosen by its second-order gain (Fan, Chen and Lin, JMLR 2005).

# The curvature that is assumed between equal rows, as a share of the first one's squared norm.
cdef double FLAT = 1e-15

cdef enum:
    # The work of one pair update, for each row of the working set and besides.
    STEP_WORK = 6
    STEP_OVERHEAD = 600


cdef inline void mark(WorkingSet* part, Int k) noexcept nogil:
    """Note which ways row k may move."""
    part.up[k] = 0.0 if part.u[k] < part.high[k] else -FAR
    part.down[k] = 0.0 if part.u[k] > part.low[k] else FAR


cdef Int pair_updates(Cache* cache, WorkingSet* part, Int split, double goal, Int limit) noexcept nogil:
    """Step until no two rows of a group differ by `goal` the wrong way. The second group starts at `split`.

    Returns the number of steps, which is at most `limit`.
    """
    cdef Int n = cache.n_focus, steps = 0, first, end, i, j
    cdef double* u = part.u
    cdef double* g = part.g
    cdef const double* diagonal = part.diagonal
    cdef const double* a = diagonal
    cdef const double* b = diagonal
    cdef double step = 0.0, flat, rise, fall
    cdef Extremes worst, other
    for steps in range(limit + 1):
        worst, first, end = extremes(g, a, b, step, part.up, part.down, split), 0, split
        if split < n:
            other = extremes(g + split, a + split, b + split, step, part.up + split, part.down + split, n - split)
            if other.top - other.bottom > worst.top - worst.bottom:
                worst, first, end = other, split, n
        if worst.top - worst.bottom <= goal or steps == limit:
            break
        i = first + worst.highest
        a, flat = cache.store + focus_start(cache, i), FLAT * diagonal[i] + 1e-200
        j = first + partner(
            g + first, part.down + first, a + first, diagonal + first, g[i], diagonal[i], flat, end - first
        )
        if g[i] - g[j] - part.down[j] <= 0:
            break
        b = cache.store + focus_start(cache, j)
        rise, fall = part.high[i] - u[i], u[j] - part.low[j]
        step = min((g[i] - g[j]) / max(diagonal[i] + diagonal[j] - 2 * a[j], flat), min(rise, fall))
        u[i] = part.high[i] if step == rise else u[i] + step
        u[j] = part.low[j] if step == fall else u[j] - step
        mark(part, i)
        mark(part, j)
    cache.work += steps * (STEP_WORK * n + STEP_OVERHEAD)
    return steps
