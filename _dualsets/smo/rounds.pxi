# The solver's rounds. Each picks a working set, improves it, and brings all the gradients up to date.

# A working set has the free rows, and from the bounds this many rows and this share of the free ones more.
cdef double QUOTA = 128, QUOTA_SHARE = 0.3
# It takes no row that is held at its bound by more than this share of the worst violation.
cdef double SLACK = 0.1
# With this share of the rows in it, it takes them all.
cdef double MOST = 0.7
# This few rows are solved in one round: a pair update for each, and then active-set steps.
cdef Int FEW = 48
# A round shrinks the worst violation to this share: if violating rows were left out, and if none were.
cdef double CROWDED_GOAL = 0.2, GOAL = 0.03
# A round's pair updates for each row, at most.
cdef Int STEPS_A_ROW = 3
# Active-set steps begin once pair updates have done this much work for each multiplication of a factor.
cdef double FACTOR_WORK = 0.5


cdef inline Survey survey_rows(Box box, Int first, Int end) noexcept nogil:
    return survey(box.u + first, box.g + first, box.low + first, box.high + first, end - first)


cdef Int choose(State* state, Int first, Int end, Int count, Survey seen, Int quota, bint* crowded) noexcept nogil:
    """Add a group's free rows to the `count` in focus, and up to `quota` from each bound that may soon move.

    Returns the new count, and notes whether any such row was left out.
    """
    cdef Box box = state.box
    cdef double* wishes = state.numbers[0]
    cdef double* eligible = state.numbers[1]
    cdef Int* chosen = state.indices[0]
    cdef Int* rows = state.indices[1]
    cdef const double* bound
    cdef double slack = SLACK * max(seen.top - seen.bottom, 0.0), sign
    cdef Int side, total, left, k
    cdef Cutoff cut
    for k in range(first, end):
        chosen[k] = (box.u[k] > box.low[k]) & (box.u[k] < box.high[k])
    for side in range(2):
        sign, bound, total = 1 - 2 * side, box.high if side else box.low, 0
        for k in range(first, end):
            rows[total], wishes[total], eligible[total] = k, sign * (box.g[k] - seen.level), 1.0
            total += (box.u[k] == bound[k]) & (sign * (box.g[k] - seen.level) >= -slack)
        cut = cutoff(wishes, eligible, total, quota, quota / 4.0)
        crowded[0] |= total > quota
        left = quota
        for k in range(total):
            chosen[rows[k]] |= wishes[k] > cut.high
            left -= wishes[k] > cut.high
        # Rows between the two are tied, or few. Some of them fill the quota.
        for k in range(total):
            if left > 0 and cut.low < wishes[k] <= cut.high:
                chosen[rows[k]], left = 1, left - 1
    for k in range(first, end):
        state.cache.focus[count] = k
        count += chosen[k]
    return count


cdef void improve(State* state, Int split, Survey one, Survey two, double share) noexcept nogil:
    """One round, from the groups' surveys. The gap has yet to fall to this `share` of what it is."""
    cdef Cache* cache = &state.cache
    cdef Box box = state.box
    cdef WorkingSet* part = &state.part
    cdef Factor* factor = &state.factor
    cdef Int size = cache.size, n = size, middle = split, limit, steps, n_free = 0, count = 0, slot, i, k
    cdef Int quota = <Int> (QUOTA + QUOTA_SHARE * (one.n_free + two.n_free)) // (2 if split == size else 4)
    cdef bint crowded = False, few = size <= FEW, exact = factor.n_slots > 0
    if not few:
        middle = choose(state, 0, split, 0, one, quota, &crowded)
        n = choose(state, split, size, middle, two, quota, &crowded)
    if n > MOST * size:
        n, middle, crowded = size, split, False
        for k in range(size):
            cache.focus[k] = k
    focus(cache, n)
    cdef Int* places = state.indices[0]
    for i in range(size):
        places[i] = -1
    for k in range(n):
        i = cache.focus[k]
        part.u[k], part.low[k], part.high[k], places[i] = box.u[i], box.low[i], box.high[i], k
        part.g[k], part.diagonal[k] = box.g[i] - (one.level if k < middle else two.level), cache.diagonal[i]
    mark_bounds(part.up, part.down, part.u, part.low, part.high, n)
    cdef double violation = max(one.top - one.bottom, two.top - two.bottom)
    cdef double goal = violation * min(max(share / 2, CROWDED_GOAL if crowded else GOAL * (not few)), 0.5)

    if not exact:
        limit = n if few else STEPS_A_ROW * n + 20
        steps = pair_updates(cache, part, middle, goal, limit)
        for k in range(n):
            n_free += part.up[k] == part.down[k]
        if steps == limit or not crowded:
            state.smo_work = max(state.smo_work, 0.0) + steps * (STEP_WORK * n + STEP_OVERHEAD)
            exact = n_free < MAX_FREE and (few or state.smo_work > FACTOR_WORK * n_free * n_free * (n_free + 100.0))
    if exact:
        for slot in range(factor.n_slots - 1, -1, -1):
            if factor.rows[slot] >= 0 and places[factor.rows[slot]] < 0:
                remove_row(factor, slot)
            elif factor.rows[slot] >= 0:
                factor.rows[slot] = places[factor.rows[slot]]
        if not active_set_steps(state, middle, goal):
            factor.n_slots = factor.n_empty = 0
        state.smo_work = 0.0
        for slot in range(factor.n_slots):
            if factor.rows[slot] >= 0:
                factor.rows[slot] = cache.focus[factor.rows[slot]]

    cdef Int* rows = state.indices[0]
    cdef double* changes = state.numbers[0]
    for k in range(n):
        i = cache.focus[k]
        rows[count], changes[count] = i, box.u[i] - part.u[k]
        box.u[i] = part.u[k]
        count += changes[count] != 0
    if n == size and not exact:
        for k in range(n):
            box.g[k] = part.g[k] + (one.level if k < middle else two.level)
    else:
        add_product(cache, rows, changes, count, box.g)
    cache.work += 100 * size
