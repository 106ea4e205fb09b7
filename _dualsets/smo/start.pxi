# Feasible points to start from.

# A first guess at which rows lie nearest the other class comes from this many rows of each.
cdef Int SAMPLE = 8
# A slope this close to the top of the domain, as a share, is at it.
cdef double AT_CAP = 1 - 1e-12
# The limits on work and on pair updates are those of this many rows more than a problem has.
cdef Int SET_UP_ROWS = 1000


cdef inline double sign_of(const State* state, Int i) noexcept nogil:
    """That of the row's u."""
    return -1.0 if state.n_positive <= i < state.cache.turned else 1.0


cdef int add_guess(State* state) except -1 nogil:
    """Add to g the gradient at equal weights on a few rows of each class."""
    cdef Int count = 0, side, first, length, taken, k
    for side in range(2):
        first, length = side * state.n_positive, state.cache.size - state.n_positive if side else state.n_positive
        taken = min(SAMPLE, length)
        for k in range(taken):
            state.indices[0][count] = first + k * length // taken
            state.numbers[0][count] = -sign_of(state, first) / taken / state.multiplier
            count += 1
    return add_product(&state.cache, state.indices[0], state.numbers[0], count, state.rows.g)


cdef void rebalance(State* state, Int first, Int end, double target) noexcept nogil:
    """Bring a group's sum to its target, by moving to their bounds the rows that gain most or lose least."""
    cdef double* u = state.rows.u
    cdef double* wishes = state.numbers[0]
    cdef double* room = state.numbers[1]
    cdef double missing = target, mass = 0.0, floor
    cdef Int i, k
    for i in range(first, end):
        missing -= u[i]
        mass += abs(u[i])
    if abs(missing) <= 1e-14 * mass:
        return
    cdef double sign = 1.0 if missing > 0 else -1.0
    cdef const double* bound = state.rows.high if missing > 0 else state.rows.low
    missing = abs(missing)
    for i in range(first, end):
        wishes[i], room[i] = sign * state.rows.g[i], abs(bound[i] - u[i])
    cdef Cutoff cut = cutoff(wishes + first, room + first, end - first, missing, missing / 16)
    for k in range(3):
        floor = cut.high if k == 0 else cut.low if k == 1 else -INFINITY
        for i in range(first, end):
            if missing > 0 and wishes[i] > floor:
                room[i] = abs(bound[i] - u[i])
                u[i] = bound[i] if room[i] <= missing else u[i] + sign * missing
                missing -= room[i]


cdef int catch_up(State* state, double* before) except -1 nogil:
    """Make g, which is the gradient at `before`, that at u. `before` becomes u."""
    cdef const double* u = state.rows.u
    cdef Int count = 0, i
    for i in range(state.cache.size):
        state.indices[0][count], state.numbers[0][count] = i, before[i] - u[i]
        count += abs(before[i] - u[i]) > 1e-14 * abs(u[i])
        before[i] = u[i]
    return add_product(&state.cache, state.indices[0], state.numbers[0], count, state.rows.g)


cdef double squared_spread(State* state, const double* p) except -1 nogil:
    """A bound on the rows' variance: their mean squared distance from the shortest one."""
    cdef Cache* cache = &state.cache
    cdef double* distances = state.numbers[0]
    cdef double weight = -2.0
    cdef Int shortest = 0, i
    for i in range(cache.size):
        distances[i] = cache.diagonal[i]
        if distances[i] < distances[shortest]:
            shortest = i
    if state.batch.fit_intercept:
        add_product(cache, &shortest, &weight, 1, distances)
    return abs(dot(p, distances, cache.size) / total_of(p, cache.size) + cache.diagonal[shortest] * state.batch.fit_intercept)


cdef (double, double) solve_trivial(State* state, const double* p) noexcept nogil:
    """Note the optimum at w = 0, where each class is one row and K = 0. Returns the classes' slopes."""
    cdef const Batch* batch = &state.batch
    cdef const Conjugate* conjugate = &batch.conjugate
    cdef Rows* two = &state.part
    cdef double[2] masses
    cdef double a, margin
    cdef Int i
    masses[0], masses[1] = total_of(p, state.n_positive), total_of(p + state.n_positive, state.cache.size - state.n_positive)
    for i in range(2):
        a = 0.0 if not batch.fit_margin else 1 / masses[i] if batch.fit_intercept else 2 / (masses[0] + masses[1])
        set_row(conjugate, two, i, (1 - 2 * i) * max(masses[i], 1e-300), inside(conjugate, a))
        mark(conjugate, two, i)
    for i in range(0 if batch.fit_margin else 2):
        if batch.fit_intercept:
            if two.g[i] + two.up[i] > two.g[1 - i] + two.down[1 - i]:
                move_pair(conjugate, two, i, 1 - i, 0.0)
        elif two.g[i] + two.up[i] > 0:
            move_pair(conjugate, two, i, -1, 0.0)
        elif two.g[i] + two.down[i] < 0:
            move_pair(conjugate, two, -1, i, 0.0)
    state.trivial, margin = 0.0, (two.slope[0] - two.slope[1]) / 2 if batch.fit_margin else 0.0
    for i in range(2):
        state.trivial -= masses[i] * value_at(conjugate.pieces + two.piece[i], slope_of(conjugate, two, i))
    state.trivial_size = abs(state.trivial + 2 * margin) + 2 * abs(margin)
    return slope_of(conjugate, two, 0), slope_of(conjugate, two, 1)


cdef int begin(State* state) except -1 nogil:
    """Turn to the state's problem, and set a feasible point with its gradient."""
    cdef const Batch* batch = &state.batch
    cdef const Conjugate* conjugate = &batch.conjugate
    cdef Cache* cache = &state.cache
    cdef Rows* rows = &state.rows
    cdef Int first = batch.starts[state.problem], size = batch.starts[state.problem + 1] - first, i
    cdef const double* p = batch.p + first
    cdef double* slopes = batch.slopes + first
    cdef double* before = state.numbers[2]
    cdef double top = conjugate.pieces[conjugate.count - 1].high, strength = batch.strengths[state.problem]
    cdef double positive, negative, a
    state.first, state.n_positive = first, batch.n_positive[state.problem]
    state.split = state.n_positive if batch.fit_margin and batch.fit_intercept else size
    state.held = batch.fit_margin or batch.fit_intercept
    # With ρ alone the sum is of α, so the negative rows are mirrored through the origin.
    cache.members, cache.turned = batch.rows + first, state.n_positive if batch.fit_margin > batch.fit_intercept else size
    if not batch.resume:
        load(cache, batch.rows + first, size)
        state.factor.n_slots = state.factor.n_empty = 0
    state.near = batch.near**2
    if batch.near_share:
        state.near = max(state.near, batch.near_share**2 * squared_spread(state, p))
    state.deadline = cache.work + batch.max_work * (size + SET_UP_ROWS)
    state.steps_left = batch.max_steps * max(size, SET_UP_ROWS)
    state.best_gap = state.best_value = INFINITY
    state.rounds, state.stalls, state.smo_work, state.random = 0, 0, -1.0, 0

    positive, negative = solve_trivial(state, p)
    state.multiplier = strength
    if batch.ball and is_scale_free(batch):
        state.multiplier = 1.0
    elif batch.ball:
        # Only a guess, until there is a v to set it by.
        state.multiplier = 0.1 * sqrt(typical(cache.diagonal, size)) * (max(positive, negative) or 1.0) / strength
    for i in range(size):
        before[i] = sign_of(state, i) * p[i] * slopes[i] / state.multiplier if batch.scored else 0.0
        a = slopes[i]
        if not batch.started:
            # Rows that must all move anyway start at their optimum for w = 0.
            a = 0.0 if conjugate.box or not batch.fit_margin else positive if i < state.n_positive else negative
        slopes[i], state.moved[i] = top if a >= AT_CAP * top else inside(conjugate, a), 0.0
    if not conjugate.box:
        meet_sums(batch, slopes, p, state.n_positive, size)
    for i in range(size):
        set_row(conjugate, rows, i, sign_of(state, i) * p[i] / state.multiplier, slopes[i])
        if batch.scored:
            rows.g[i] -= (-1.0 if i >= cache.turned else 1.0) * batch.scores[first + i] / state.multiplier
    catch_up(state, before)
    if not (conjugate.box and state.held):
        return 0

    cdef bint guessing = batch.fit_margin and not batch.started
    cdef double total = (1.0 if batch.fit_intercept else 2.0) * batch.fit_margin / state.multiplier
    if guessing:
        memset(rows.g, 0, size * sizeof(double))
        add_guess(state)
    rebalance(state, 0, state.split, total)
    rebalance(state, state.split, size, -total * (state.split < size))
    for i in range(size * guessing):
        rows.g[i] = -rows.slope[i]
    return catch_up(state, before)
