# An active-set method on the working set, for where pair updates converge slowly (Scheinberg, JMLR 2006).
#
# The free rows go by Newton steps to their joint optimum, and any that meets a bound on the way stays there.
# Then the rows that most want to leave their bounds are freed. Within a call, `factor.rows` are places in the
# working set.

# A call ends after about this much work, so that it can be interrupted.
cdef double ACTIVE_SET_WORK = 1e9
# Rows are freed this many at a time from each bound, and this share of the free rows more.
cdef double JOINING = 2, JOINING_SHARE = 0.03
# A row is freed only if its violation is this share of the worst.
cdef double EAGER = 0.3
# A row is far if its squared norm is so many times a typical one.
cdef double FAR_ROW = 100


cdef void free_row(Cache* cache, Factor* factor, Int k, Int split, double bend, double* column) noexcept nogil:
    """Put row k of the working set into the factor."""
    cdef const double* line = cache.store + focus_start(cache, k)
    cdef Int n = factor.n_slots, slot, row
    for slot in range(n):
        row = max(factor.rows[slot], 0)
        column[slot] = line[row] + factor.shift * ((row >= split) == (k >= split))
    append_row(factor, k, k >= split, column, line[k] + bend + factor.shift)
    cache.work += n * (n // 2 + 50)


cdef void project(Factor* factor, bint first, bint second) noexcept nogil:
    """Take from the gradient what the multipliers of the groups that have free rows account for."""
    cdef Int n = factor.n_slots
    cdef double* q = factor.sides[0]
    cdef double* a = factor.sides[1]
    cdef double* b = factor.sides[2]
    cdef double aa = dot(a, a, n) if first else 1.0, bb = dot(b, b, n) if second else 1.0
    cdef double aq = dot(a, q, n) if first else 0.0, bq = dot(b, q, n) if second else 0.0
    cdef double slant = dot(a, b, n) / aa if first and second else 0.0
    cdef double along_b = (bq - slant * aq) / max(bb - slant * slant * aa, 1e-16 * bb)
    add_multiple(q, a, slant * along_b - aq / aa, n)
    add_multiple(q, b, -along_b, n)


cdef Int step_to_bound(State* state, Int split, double* move) noexcept nogil:
    """Take as much of the `move` as the bounds allow. Returns the slot that stopped it, or −1."""
    cdef Factor* factor = &state.factor
    cdef Rows* part = &state.part
    cdef Int n = factor.n_slots, blocked = -1, slot, k
    cdef const Int* rows = factor.rows
    cdef double first = 0.0, second = 0.0, n_first = 0.0, n_second = 0.0, length = 1.0, room
    cdef double near = FAR_ROW * factor.shift
    # Rounding must not move the groups' sums. Far rows, whose gradients would feel it, take none of it up.
    for slot in range(n):
        k = rows[slot]
        first, second = first + move[slot] * (k < split), second + move[slot] * (k >= split)
        if k >= 0:
            room = 1.0 if state.curvature[k] <= near else near / state.curvature[k]
            n_first, n_second = n_first + room * (k < split), n_second + room * (k >= split)
    first, second = first / (n_first or 1.0), second / (n_second or 1.0)
    for slot in range(n):
        k = rows[slot]
        if k >= 0:
            room = 1.0 if state.curvature[k] <= near else near / state.curvature[k]
            move[slot] -= room * (first if k < split else second)
            room = part.high[k] - part.u[k] if move[slot] > 0 else part.u[k] - part.low[k]
            if room < length * abs(move[slot]):
                length, blocked = room / abs(move[slot]), slot
    for slot in range(n):
        k = rows[slot]
        if k >= 0:
            part.u[k] = min(max(part.u[k] + length * move[slot], part.low[k]), part.high[k])
            factor.sides[0][slot] *= 1 - length
    if blocked >= 0:
        part.u[rows[blocked]] = part.high[rows[blocked]] if move[blocked] > 0 else part.low[rows[blocked]]
    return blocked


cdef double descend(State* state, Int split, Int fresh, double* move) noexcept nogil:
    """Go to the optimum of the factor's rows, of which those from slot `fresh` on have just been freed.

    Returns the work done.
    """
    cdef Factor* factor = &state.factor
    cdef Rows* part = &state.part
    cdef const Int* rows = factor.rows
    cdef double* q = factor.sides[0]
    cdef double work = 0.0
    cdef Int[2] counts = [0, 0]
    cdef Int slot, n, k, blocked, _
    for slot in range(factor.n_slots):
        q[slot] = part.g[max(rows[slot], 0)]
        counts[rows[slot] >= split] += rows[slot] >= 0
    solve_forward(factor.R, factor.capacity, factor.inverse, q, factor.n_slots)
    for _ in range(factor.n_slots):
        n, blocked = factor.n_slots, -1
        fresh = min(fresh, n)
        project(factor, counts[0] > 0, counts[1] > 0)
        memcpy(move, q, n * sizeof(double))
        # A row just freed may be pushed back into its bound. That shows at the start of the solve.
        solve_backward(factor.R, factor.capacity, factor.inverse, move, n, fresh, n)
        for slot in range(fresh, n):
            k = rows[slot]
            if k >= 0 and counts[k >= split] > 1 and part.u[k] == (part.high[k] if move[slot] > 0 else part.low[k]):
                blocked = slot
        if blocked < 0:
            solve_backward(factor.R, factor.capacity, factor.inverse, move, n, 0, fresh)
            work += n * (n + 100)
            blocked = step_to_bound(state, split, move)
            if blocked < 0:
                break
        counts[rows[blocked] >= split] -= 1
        remove_row(factor, blocked)
        if work > ACTIVE_SET_WORK:
            break
    return work


cdef Int list_newly_free(Factor* factor, Rows* part, Int n, Int* loose, Int* joining) noexcept nogil:
    """Drop from the factor the rows that are at a bound. List the free rows that it lacks, and count them."""
    cdef Int count = 0, slot, k
    for k in range(n):
        loose[k] = is_free(part, k)
    for slot in range(factor.n_slots - 1, -1, -1):
        k = factor.rows[slot]
        if k >= 0:
            if not loose[k]:
                remove_row(factor, slot)
            loose[k] = 0
    for k in range(n):
        joining[count] = k
        count += loose[k]
    return count


cdef double list_violators(
    State* state, Int first, Int end, Int quota, Int* joining, Int* count
) noexcept nogil:
    """Add to `joining` up to `quota` of a group's rows from each bound. Returns its KKT violation.

    It spoils `up` and `down`.
    """
    cdef Factor* factor = &state.factor
    cdef Rows* part = &state.part
    cdef double* g = part.g + first
    cdef double* up = part.up + first
    cdef double* down = part.down + first
    cdef Extremes worst = extremes(g, part.u, part.u, 0.0, up, down, end - first)
    cdef double worst_violation = worst.top - worst.bottom, level = 0.0
    cdef Int n_free = 0, slot, k, _
    if worst_violation <= 0:
        return worst_violation
    for slot in range(factor.n_slots):
        k = factor.rows[slot] - first
        if 0 <= k < end - first:
            level, n_free = level + g[k], n_free + 1
            up[k], down[k] = -FAR, FAR
    level = level / n_free if n_free else (worst.top + worst.bottom) / 2
    for k in range(end - first):
        g[k] -= level
    cdef double least = EAGER * max(worst.top - level, level - worst.bottom)
    for _ in range(quota):
        worst = extremes(g, part.u, part.u, 0.0, up, down, end - first)
        if max(worst.top, -worst.bottom) <= least:
            break
        for slot in range(2):
            k = worst.lowest if slot else worst.highest
            if (-worst.bottom if slot else worst.top) > least and up[k] - down[k] > -2 * FAR:
                enter(&state.batch.conjugate, part, first + k, slot == 0)
                joining[count[0]], up[k], down[k] = first + k, -FAR, FAR
                count[0] += 1
    return worst_violation


cdef bint active_set_steps(State* state, Int split, double goal) noexcept nogil:
    """Step until no two rows of a group differ by `goal` the wrong way, or the call's work is done.

    Returns False if the free rows are too many for the factor.
    """
    cdef Cache* cache = &state.cache
    cdef Rows* part = &state.part
    cdef Factor* factor = &state.factor
    cdef double* column = state.numbers[0]
    cdef double* before = state.numbers[1]
    cdef Int* touched = state.indices[1]
    cdef Int* starts = state.indices[2]
    cdef double end = min(cache.work + ACTIVE_SET_WORK, state.deadline), worst_violation
    cdef Int n = cache.n_focus, sweep, joining, quota, fresh, count, j, k
    cdef bint settled, full, moved
    if not factor.n_slots:
        factor.shift = typical(state.curvature, n)
    for sweep in range(2 * n):
        joining = list_newly_free(factor, part, n, state.indices[0], touched)
        settled = joining == 0 and (sweep > 0 or state.smo_work >= 0)
        quota = <Int> (JOINING + JOINING_SHARE * factor.n_slots) if settled else 0
        worst_violation = list_violators(state, 0, split, quota, touched, &joining)
        worst_violation = max(worst_violation, list_violators(state, split, n, quota, touched, &joining))
        if factor.n_empty > 4 + factor.n_slots // 8 or factor.n_slots + joining > factor.capacity:
            compact(factor, starts)
        fresh = factor.n_slots
        full = fresh + joining > factor.capacity
        if full or worst_violation <= goal or cache.work > end:
            mark_all(&state.batch.conjugate, part, n)
            return not full
        for j in range(joining):
            free_row(cache, factor, touched[j], split, part.bend[touched[j]], column)
        count = 0
        for j in range(factor.n_slots):
            k = factor.rows[j]
            if k >= 0:
                touched[count], before[count] = k, part.u[k]
                count += 1
        cache.work += descend(state, split, fresh, column) + (count + 30) * n
        mark_all(&state.batch.conjugate, part, n)
        moved = False
        for j in range(count):
            k = touched[j]
            before[j] -= part.u[k]
            part.g[k] += part.bend[k] * before[j]
            part.slope[k] -= part.bend[k] * before[j]
            moved |= before[j] != 0
            starts[j] = focus_start(cache, touched[j])
        add_lines(part.g, n, cache.store, starts, before, count)
        if settled and not moved:
            break
    return True


cdef double typical(const double* squares, Int n) noexcept nogil:
    """A squared norm that no far row decides: the mean of those that are not above the mean."""
    cdef double mean = FAR, total
    cdef Int count, k, _
    for _ in range(2):
        total, count = 0.0, 0
        for k in range(n):
            if 0 < squares[k] <= mean:
                total, count = total + squares[k], count + 1
        mean = total / count if count else min(mean, 1.0)
    return mean
