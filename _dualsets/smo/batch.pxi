# The loop over many problems: start, improve, and hand in.

# A call returns after about this much work, a tenth of a second or so.
cdef double CALL_WORK = 5e8
# How many rounds in a row may fail to improve on both the gap and the objective.
cdef Int PATIENCE = 6
# A point is handed in once its gap is this share of what the certificate would accept.
cdef double SAFETY = 0.9
# Up to this many rows, the scores that are handed in are made afresh, free of the updates' rounding.
cdef Int REFRESHED_ROWS = 512


cdef inline bint is_scale_free(const Batch* batch) noexcept nogil:
    """Whether ℓ* is 0 on its domain, so that λ has no effect on α."""
    return batch.conjugate.box and batch.conjugate.pieces.z == 0


cdef double multiplier_for(const State* state, double distance) noexcept nogil:
    """The λ at which w = v/λ lies on the ball. It has a floor, since v is 0 if the ball does not bind."""
    cdef double strength = state.batch.strengths[state.problem]
    if not state.batch.ball:
        return strength
    return max(distance, 0.01 * sqrt(state.near)) / strength if 0 < distance < INFINITY else state.multiplier


cdef void set_multiplier(State* state, double multiplier) noexcept nogil:
    """Change λ and keep α."""
    cdef Rows rows = state.rows
    cdef double ratio = state.multiplier / multiplier
    cdef Int i
    for i in range(state.cache.size):
        rows.u[i], rows.low[i], rows.high[i] = ratio * rows.u[i], ratio * rows.low[i], ratio * rows.high[i]
        rows.scale[i], rows.bend[i] = ratio * rows.scale[i], rows.bend[i] / ratio
        rows.g[i] = ratio * (rows.g[i] + rows.slope[i]) - rows.slope[i]
    state.multiplier = multiplier
    for i in range(state.factor.n_slots):
        if state.factor.rows[i] >= 0 and rows.bend[state.factor.rows[i]]:
            state.factor.n_slots = state.factor.n_empty = 0
            break


cdef void fit_ball(State* state) noexcept nogil:
    cdef Rows rows = state.rows
    cdef double square = -dot(rows.u, rows.g, state.cache.size) - dot(rows.u, rows.slope, state.cache.size)
    set_multiplier(state, multiplier_for(state, sqrt(abs(square)) * state.multiplier))


cdef void widen_far_margins(State* state) noexcept nogil:
    """Aim the far rows of a box beyond its kink, by the rounding of their scores.

    On the wrong side that rounding costs a row's whole cap times itself, and on the right side its tiny weight.
    """
    cdef Rows rows = state.rows
    cdef const double* squares = state.cache.diagonal
    cdef double terms = 0.0, near = FAR_ROW * typical(squares, state.cache.size), slope
    cdef Int i
    for i in range(state.cache.size):
        terms += abs(rows.u[i]) * sqrt(abs(squares[i]))
    for i in range(state.cache.size):
        if squares[i] > near:
            slope = sign_of(state, i) * (state.batch.conjugate.pieces.z - 2 * DBL_EPSILON * terms * sqrt(squares[i]))
            rows.g[i], rows.slope[i] = rows.g[i] + (rows.slope[i] - slope), slope


cdef double near_level(State* state, Int first, Int end, double level) noexcept nogil:
    """A group's level without its far rows."""
    cdef double near = FAR_ROW * typical(state.cache.diagonal, state.cache.size), total = 0.0
    cdef Int count = 0, i
    for i in range(first, end):
        if is_free(&state.rows, i) and state.cache.diagonal[i] <= near:
            total, count = total + state.rows.g[i], count + 1
    return total / count if count else level


cdef (double, bint) assess(State* state, Survey one, Survey two) noexcept nogil:
    """The gap that the certificate would accept, and whether the sets have met or the numbers overflowed."""
    cdef const Batch* batch = &state.batch
    cdef double unit = state.multiplier, gap = unit * (one.gap + two.gap), square = one.square + two.square
    cdef double dual = -unit * (one.conjugate + two.conjugate + (abs(square) if batch.ball else square / 2))
    cdef double gain = abs(state.trivial - dual), size = max(abs(dual), batch.floor * state.trivial_size)
    cdef bint met = batch.definite and unit * square * unit <= state.near
    met &= is_scale_free(batch) or gain <= 1e-12 * state.trivial_size
    cdef bint better = gap < 0.9 * state.best_gap or -dual < state.best_value - 1e-11 * abs(dual)
    state.stalls, state.relative_gap = 0 if better else state.stalls + 1, gap / size
    state.best_gap, state.best_value = min(gap, state.best_gap), min(-dual, state.best_value)
    return min(batch.tol * size, batch.clear * gain) / unit, met or not gap < INFINITY


cdef bint hand_in(State* state) except -1 nogil:
    """Write the repaired point and its confirmed scores to the batch, and take them over. Says if it is feasible."""
    cdef const Batch* batch = &state.batch
    cdef const Conjugate* conjugate = &batch.conjugate
    cdef Cache* cache = &state.cache
    cdef Rows* rows = &state.rows
    cdef const double* p = batch.p + state.first
    cdef double* slopes = batch.slopes + state.first
    cdef double* scores = batch.scores + state.first
    cdef double* signed_alpha = state.numbers[2]
    cdef Int size = cache.size, count = 0, i
    cdef bint afresh = size <= REFRESHED_ROWS or cache.source.kind == LINEAR
    cdef double change, unit = state.multiplier
    for i in range(size):
        slopes[i] = slope_of(conjugate, rows, i)
    if conjugate.box:
        drop_dust(slopes, p, size, conjugate.pieces.high)
    cdef bint feasible = meet_sums(batch, slopes, p, state.n_positive, size)
    for i in range(size):
        signed_alpha[i] = sign_of(state, i) * p[i] * slopes[i]
        change, scores[i] = signed_alpha[i], 0.0
        if not afresh:
            change, scores[i] = signed_alpha[i] - unit * rows.u[i], -unit * (rows.g[i] + rows.slope[i])
        state.indices[0][count], state.numbers[0][count] = i, change
        count += abs(change) > 1e-13 * abs(signed_alpha[i])
    add_product(cache, state.indices[0], state.numbers[0], count, scores)
    for i in range(batch.n_coef):
        batch.coef[state.problem * batch.n_coef + i] = cache.coef[i]
    negate(scores, cache.turned, size)
    negate(signed_alpha, cache.turned, size)
    confirm(state, signed_alpha, scores, afresh)
    for i in range(size):
        rows.g[i] = (scores[i] if i >= cache.turned else -scores[i]) / unit - rows.slope[i]
    return feasible


cdef void write_measures(State* state, Survey one, Survey two, bint feasible, bint spent) noexcept nogil:
    """What goes with the point that was just handed in."""
    cdef const Batch* batch = &state.batch
    cdef Cache* cache = &state.cache
    cdef Int size = cache.size, split = state.split, i
    cdef double total = (1.0 if batch.fit_intercept else 2.0) * batch.fit_margin / state.multiplier
    cdef double square = 0.0, rounding = 0.0, signed_alpha
    cdef bint least
    for i in range(size):
        signed_alpha = batch.p[state.first + i] * batch.slopes[state.first + i] * (1 if i < state.n_positive else -1)
        square += signed_alpha * batch.scores[state.first + i]
        rounding += 4 * DBL_EPSILON * signed_alpha * signed_alpha * abs(cache.diagonal[i])
    # As in `KernelSpace`, what rounding in K's entries may hide counts against the solution.
    square = abs(square) + (0.0 if cache.source.kind == LINEAR else rounding)
    if batch.conjugate.box and state.held:
        if state.stalls:
            one.level, two.level = near_level(state, 0, split, one.level), near_level(state, split, size, two.level)
        # At the greatest ν there is, ρ has no upper limit.
        least = split < size and total * (1 + MASS_ROUNDING) >= min(
            total_of(state.rows.high, split), -total_of(state.rows.low + split, size - split)
        )
        one.level = level_among_ties(state, 0, split, total, one.level, least)
        two.level = level_among_ties(state, split, size, -total, two.level, least)
    cdef double multiplier = multiplier_for(state, sqrt(square))
    cdef double ratio = state.multiplier / multiplier if is_scale_free(batch) else 1.0
    cdef double negative = two.level if split < size else one.level if batch.fit_intercept else -one.level
    batch.measures[state.problem] = Measures(
        -ratio * one.level, ratio * negative, multiplier, square if feasible else NAN, state.near,
        state.trivial, state.trivial_size, state.rounds, spent,
    )


cdef bint advance(State* state, Int stride) except -1 nogil:
    """Work for a moment on every `stride`th problem from the state's on. Returns whether all are done.

    It stops only between rounds, and all that it knows is in the state, so stopping changes no result.
    """
    cdef const Batch* batch = &state.batch
    cdef double end = state.cache.work + CALL_WORK, goal
    cdef bint last, feasible, reached, spent
    cdef Survey one, two
    while state.problem < batch.count and state.cache.work < end:
        if state.rounds < 0:
            begin(state)
        if batch.ball and not is_scale_free(batch):
            fit_ball(state)
        if state.stalls == 2 and batch.conjugate.box:
            widen_far_margins(state)
        one, two = survey(state, 0, state.split), survey(state, state.split, state.cache.size)
        goal, spent = assess(state, one, two)
        spent |= state.rounds >= batch.max_iter or state.cache.work > state.deadline or state.steps_left < 0
        last = spent or state.stalls >= PATIENCE
        if last or one.gap + two.gap <= SAFETY * goal:
            feasible = hand_in(state)
            one, two = survey(state, 0, state.split), survey(state, state.split, state.cache.size)
            reached = one.gap + two.gap <= (1 + SAFETY) / 2 * goal
            if reached or last or not feasible:
                write_measures(state, one, two, feasible, spent and not reached)
                state.problem, state.rounds = state.problem + stride, -1
                continue
        improve(state, one, two, goal / max(one.gap + two.gap, 1e-300))
        state.rounds += 1
    return state.problem >= batch.count
