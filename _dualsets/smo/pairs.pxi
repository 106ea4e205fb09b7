# Sequential minimal optimization on the working set: raise one weight, and lower another of its group by as
# much. The pair is chosen by its second-order gain (Fan, Chen and Lin, JMLR 2005).

# The curvature that is assumed between equal rows, as a share of the first one's squared norm.
cdef double FLAT = 1e-15
# The violation of a falling row stands out if it is this many times that of any rising one.
cdef double LOPSIDED = 10

cdef enum:
    # The work of one pair update, for each row of the working set and besides.
    STEP_WORK = 6
    STEP_OVERHEAD = 600


cdef inline double move_pair(const Conjugate* conjugate, Rows* rows, Int i, Int j, double curvature) noexcept nogil:
    """As `walk`, and marks the rows."""
    cdef double rise, fall, step
    if conjugate.box and i >= 0 and j >= 0:
        rise, fall = rows.high[i] - rows.u[i], rows.u[j] - rows.low[j]
        step = min((rows.g[i] - rows.g[j]) / curvature, min(rise, fall))
        rows.u[i] = rows.high[i] if step == rise else rows.u[i] + step
        rows.u[j] = rows.low[j] if step == fall else rows.u[j] - step
    else:
        step = walk(conjugate, rows, i, j, curvature)
    if i >= 0:
        mark(conjugate, rows, i)
    if j >= 0:
        mark(conjugate, rows, j)
    return step


cdef Int pair_updates(State* state, Int split, double goal, Int limit) noexcept nogil:
    """Step until no two rows of a group differ by `goal` the wrong way. The second group starts at `split`.

    If no sum is held, rows move alone. Returns the number of steps, which is at most `limit`.
    """
    cdef Cache* cache = &state.cache
    cdef Rows* part = &state.part
    cdef Int n = cache.n_focus, steps = 0, first, end, i, j, k
    cdef double* g = part.g
    cdef double* curvature = state.curvature
    cdef const double* a = state.zeros
    cdef const double* b = state.zeros
    cdef double step = 0.0, flat, between, bar
    cdef Extremes worst, other
    cdef bint fine = state.batch.conjugate.fine
    for steps in range(limit + 1):
        worst, first, end = extremes(g, a, b, step, part.up, part.down, split), 0, split
        if split < n:
            other = extremes(g + split, a + split, b + split, step, part.up + split, part.down + split, n - split)
            # Among fine pieces the larger violation need not hide the larger gain, so the groups take turns.
            bar = worst.top - worst.bottom
            if fine and bar > goal:
                bar = goal if steps & 1 else INFINITY
            if other.top - other.bottom > bar:
                worst, first, end = other, split, n
        if not violation(worst.top, worst.bottom, state.held) > goal or steps == limit:
            break
        k = first + (worst.highest if state.held or worst.top > -worst.bottom else worst.lowest)
        a = cache.store + focus_start(cache, k)
        flat = FLAT * abs(a[k]) + 1e-280
        if state.held:
            i = k
            j = first + partner(
                g + first, part.down + first, a + first, curvature + first, g[i] + part.up[i], curvature[i], flat,
                end - first,
            )
            # A row of tiny weight gains too little to be anyone's partner, and its violation would never end.
            if fine and steps & 2 and -worst.bottom > LOPSIDED * worst.top:
                j = first + worst.lowest
            if not g[i] + part.up[i] > g[j] + part.down[j]:
                break
            b = cache.store + focus_start(cache, j)
            between = a[i] + b[j] - 2 * a[j]
        elif worst.top > -worst.bottom:
            i, j, between, b = k, -1, a[k], state.zeros
        else:
            i, j, between, a, b = -1, k, a[k], state.zeros, a
        step = move_pair(&state.batch.conjugate, part, i, j, max(between, flat))
        if i >= 0:
            curvature[i] = a[i] + part.bend[i]
        if j >= 0:
            curvature[j] = b[j] + part.bend[j]
    cache.work += steps * (STEP_WORK * n + STEP_OVERHEAD)
    state.steps_left -= steps
    return steps


cdef inline double violation(double top, double bottom, bint held) noexcept nogil:
    """Of the KKT conditions in a group, from its extreme gradients."""
    return top - bottom if held else max(top, -bottom)
