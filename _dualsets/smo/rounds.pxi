# The solver's rounds. Each picks a working set, improves it, and brings all the gradients up to date.

# A working set has the coupled rows, and of the others this many and this share of the coupled ones more.
cdef double QUOTA = 128, QUOTA_SHARE = 0.3
# Where lines are not kept, a round costs more, and takes this share of all the rows more: of a box, and else.
cdef double LARGE_BOX_SHARE = 0.08, LARGE_SHARE = 0.025
# Unless the conjugate is a box, it also keeps this share of its quota from the rows that moved most of late.
cdef double MOVED_SHARE = 0.5, FADING = 0.2
# If the coupled rows would fill more than this share of the room, it keeps those that moved most instead.
cdef double KEPT_SHARE = 0.5
# It takes no row that is held at its bound by more than this share of the worst violation.
cdef double SLACK = 0.1
# With this share of the rows in it, it takes them all.
cdef double MOST = 0.7
# This few rows are solved in one round: a pair update for each, and then active-set steps.
cdef Int FEW = 48
# A round shrinks the worst violation to this share: if violating rows were left out, and if none were.
cdef double CROWDED_BOX_GOAL = 0.2, CROWDED_GOAL = 0.1, GOAL = 0.03
# And with fine pieces at least to this. Near the domain's end, a large violation may stand for a tiny gap.
cdef double FINE_GOAL = 0.2
# A round's pair updates for each row, at most.
cdef Int STEPS_A_ROW = 3
# Active-set steps begin once pair updates have done this much work for each multiplication of a factor.
cdef double FACTOR_WORK = 0.5


cdef inline double uniform(State* state) noexcept nogil:
    """A number in (0, 1], from Knuth's linear congruential generator."""
    state.random = state.random * 6364136223846793005ULL + 1442695040888963407ULL
    return (<int64_t> (state.random >> 33) + 1) / 2147483648.0


cdef inline double log_ratio(double a, double b) noexcept nogil:
    """A positive number that goes nearly as log(a/b), for b ≤ 1."""
    return <double> (bits_of(a) - bits_of(b)) / bits_of(1.0) + 1


cdef void take_best(State* state, const Int* rows, const double* keys, Int n, Int quota, Int* chosen) noexcept nogil:
    """Mark as chosen the `quota` of these rows that have the greatest keys, or nearly."""
    cdef double* ones = state.numbers[1]
    cdef Int left = quota, k
    for k in range(n):
        ones[k] = 1.0
    cdef Cutoff cut = cutoff(keys, ones, n, quota, quota / 4.0)
    for k in range(n):
        chosen[rows[k]] |= keys[k] > cut.high
        left -= keys[k] > cut.high
    # Rows between the two are tied, or few. Some of them fill the quota.
    for k in range(n):
        if left > 0 and cut.low < keys[k] <= cut.high:
            chosen[rows[k]], left = 1, left - 1


cdef bint choose_violators(State* state, Int first, Int end, Survey seen, Int quota, Int* chosen) noexcept nogil:
    """Choose up to `quota` of a group's rows that may soon rise, and as many to fall. Says if more would."""
    cdef Rows rows = state.rows
    cdef double* keys = state.numbers[0]
    cdef Int* listed = state.indices[1]
    cdef double slack = SLACK * max(seen.top - seen.bottom, 0.0)
    cdef bint box = state.batch.conjugate.box, crowded = False
    cdef Int side, total, k
    for side in range(2):
        total = list_wishes(
            listed, keys, first, end, rows.g, rows.u, rows.low if side else rows.high,
            NULL if box else rows.down if side else rows.up, chosen, 1 - 2 * side, seen.level, slack,
        )
        # The worst violators all lie in one region, where moving one would do for all. So they are drawn in
        # proportion to their gains or gaps, by priority sampling (Duffield, Lund and Thorup, JACM 2007).
        for k in range(total if total > quota else 0):
            if keys[k] > 0:
                keys[k] = log_ratio(keys[k] if box else state.gaps[listed[k]], uniform(state))
        take_best(state, listed, keys, total, quota, chosen)
        crowded |= total > quota
    return crowded


cdef (Int, Int, bint) choose(State* state, Survey one, Survey two) noexcept nogil:
    """List a working set in `cache.focus`. Returns its size, that of its first group, and if it is crowded.

    A crowded one lacks rows that may soon move.
    """
    cdef Cache* cache = &state.cache
    cdef Int* chosen = state.indices[0]
    cdef Int size = cache.size, split = state.split, n_coupled = 0, n = 0, middle = 0, quota, n_moved, k
    cdef Rows rows = state.rows
    cdef Int* listed = state.indices[1]
    cdef bint crowded = False, box = state.batch.conjugate.box
    cdef double share = LARGE_BOX_SHARE if box else LARGE_SHARE
    if size > FEW:
        n_coupled = mark_coupled(chosen, rows.u, rows.low, rows.high, rows.bend, cache.diagonal, size)
        quota = <Int> (QUOTA + QUOTA_SHARE * n_coupled + (0 if keeps_all(cache) else size) * share)
        n_moved = 0 if box else <Int> (MOVED_SHARE * quota)
        if cache.max_focus < size and n_coupled + n_moved > KEPT_SHARE * cache.max_focus:
            memset(chosen, 0, size * sizeof(Int))
            n_coupled, n_moved, crowded = 0, <Int> (KEPT_SHARE * cache.max_focus), True
        # Without the rows that moved most of late, two sets of rows would take turns in pulling b to and fro.
        for k in range(size if n_moved else 0):
            listed[n], state.numbers[0][n] = k, state.moved[k]
            n, state.moved[k] = n + ((state.moved[k] > 0) & (chosen[k] == 0)), FADING * state.moved[k]
        take_best(state, listed, state.numbers[0], n, n_moved, chosen)
        if cache.max_focus < size:
            quota = min(quota, cache.max_focus - n_coupled - n_moved)
        quota //= 2 if split == size else 4
        crowded |= choose_violators(state, 0, split, one, quota, chosen)
        crowded |= choose_violators(state, split, size, two, quota, chosen)
        n = 0
        for k in range(size):
            cache.focus[n] = k
            n += chosen[k]
        for k in range(n):
            middle += cache.focus[k] < split
    if size <= FEW or MOST * size < n <= size <= cache.max_focus:
        for k in range(size):
            cache.focus[k] = k
        return size, split, False
    return min(n, cache.max_focus), min(middle, cache.max_focus), crowded


cdef inline void copy_row(Rows* to, Int k, const Rows* source, Int i) noexcept nogil:
    to.u[k], to.low[k], to.high[k], to.scale[k] = source.u[i], source.low[i], source.high[i], source.scale[i]
    to.slope[k], to.bend[k], to.piece[k] = source.slope[i], source.bend[i], source.piece[i]


cdef void take_exact_steps(State* state, Int middle, double goal) noexcept nogil:
    """Between rounds, the factor knows its rows as members. The active-set method wants their places."""
    cdef Cache* cache = &state.cache
    cdef Factor* factor = &state.factor
    cdef Int* places = state.indices[0]
    cdef Int slot, k
    for k in range(cache.size):
        places[k] = -1
    for k in range(cache.n_focus):
        places[cache.focus[k]] = k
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


cdef int improve(State* state, Survey one, Survey two, double share) except -1 nogil:
    """One round, from the groups' surveys. The gap has yet to fall to this `share` of what it is."""
    cdef const Conjugate* conjugate = &state.batch.conjugate
    cdef Cache* cache = &state.cache
    cdef Rows* rows = &state.rows
    cdef Rows* part = &state.part
    cdef Int size = cache.size, n, middle, limit, steps, n_free = 0, count = 0, i, k
    cdef bint crowded, exact = state.factor.n_slots > 0
    cdef bint factorable = state.held and state.batch.definite and not conjugate.fine
    cdef bint few = size <= FEW and factorable and conjugate.box
    n, middle, crowded = choose(state, one, two)
    focus(cache, n)
    for k in range(n):
        i = cache.focus[k]
        copy_row(part, k, rows, i)
        part.g[k] = rows.g[i] - (one.level if k < middle else two.level)
        state.curvature[k] = cache.diagonal[i] + rows.bend[i]
    mark_all(conjugate, part, n)
    # The worst violation of all may be that of a row with next to no gap, which was not drawn.
    cdef Extremes first = extremes(part.g, part.u, part.u, 0.0, part.up, part.down, middle)
    cdef Extremes second = extremes(part.g + middle, part.u, part.u, 0.0, part.up + middle, part.down + middle, n - middle)
    cdef double worst = max(violation(first.top, first.bottom, state.held), second.top - second.bottom)
    cdef double goal = (CROWDED_BOX_GOAL if conjugate.box else CROWDED_GOAL) if crowded else GOAL * (not few)
    goal = worst * min(max(share / 2, goal), 0.5)
    if conjugate.fine:
        goal = min(goal, FINE_GOAL)
    if state.stalls >= 2 and not crowded:
        # A far row's violation can be so large that it hides all the others.
        goal = 0.0

    if not exact:
        limit = n if few else STEPS_A_ROW * n + 20
        steps = pair_updates(state, middle, goal, limit)
        if factorable and (steps == limit or not crowded):
            for k in range(n):
                n_free += is_free(part, k)
            state.smo_work = max(state.smo_work, 0.0) + steps * (STEP_WORK * n + STEP_OVERHEAD)
            exact = n_free < MAX_FREE and (few or state.smo_work > FACTOR_WORK * n_free * n_free * (n_free + 100.0))
    if exact:
        take_exact_steps(state, middle, goal)

    cdef Int* changed = state.indices[0]
    cdef double* changes = state.numbers[0]
    for k in range(n):
        i = cache.focus[k]
        changed[count], changes[count] = i, rows.u[i] - part.u[k]
        state.moved[i] += abs(changes[count]) * state.multiplier
        count += changes[count] != 0
        rows.g[i] += rows.slope[i] - part.slope[k]
        copy_row(rows, i, part, k)
    cache.work += 100 * size
    if n < size or exact:
        return add_product(cache, changed, changes, count, rows.g)
    for k in range(n):
        rows.g[k] = part.g[k] + (one.level if k < middle else two.level)
    return 0
