# The loop over many problems: start, improve, and have the certificate judge.

# A call returns after about this much work, a tenth of a second or so.
cdef double CALL_WORK = 5e8
# How many rounds in a row may fail to improve on both the gap and the objective.
cdef Int PATIENCE = 6
# The certificate is asked once the estimated gap is this share of what it would accept.
cdef double SAFETY = 0.9


cdef (double, bint) assess(State* state, const Batch* batch, double gap) noexcept nogil:
    """The gap that the certificate would accept, and whether more rounds are pointless."""
    cdef Box box = state.box
    cdef double mass = 0.0, square = 0.0, positive = 0.0, total = 0.0, objective, gain, scale, trivial
    cdef bint met
    cdef Int i
    for i in range(state.cache.size):
        mass += abs(box.u[i])
        square -= box.u[i] * box.g[i]
        positive += box.high[i]
        total += box.high[i] - box.low[i]
    if batch.fit_margin:
        objective, gain, scale, met = square / 2, square, square, square <= state.near
    else:
        square, trivial = square + mass, 2 * min(positive, total - positive)
        objective = square / 2 - mass
        gain, scale = trivial + objective, max(-objective, 1e-6 * trivial)
        met = square <= state.near * total**2 and gain <= 1e-12 * trivial
    cdef bint better = gap < 0.9 * state.best_gap or objective < state.best_value - 1e-11 * abs(objective)
    state.stalls, state.relative_gap = 0 if better else state.stalls + 1, gap / scale
    state.best_gap, state.best_value = min(gap, state.best_gap), min(objective, state.best_value)
    return min(batch.tol * scale, 0.01 * gain), met or state.stalls >= PATIENCE or not gap < INFINITY


cdef bint submit(State* state, const Batch* batch, Int split) noexcept nogil:
    """Have the point certified, and hand in what the certificate made of it. Says whether it is settled."""
    cdef Box box = state.box
    cdef Cache* cache = &state.cache
    cdef double* caps = state.part.high
    cdef double* point = state.part.u
    cdef double* scores = state.part.g
    cdef Int i, side
    for i in range(cache.size):
        caps[i], point[i] = box.high[i] - box.low[i], box.u[i]
    cdef bint settled = certify_hinge(
        cache, batch.fit_margin, caps, split, point, batch.tol,
        batch.figures + state.pair, scores, state.numbers[0], state.numbers[1], state.indices[0],
    )
    for i in range(cache.size):
        side = i >= split
        batch.dual[(batch.pairs[2 * state.pair + side] - side) * batch.n_rows + cache.members[i]] = point[i]
        # This product is free of the rounding that the updates have gathered.
        box.g[i] = (not batch.fit_margin) * (1.0 - 2 * side) - scores[i]
    for i in range(batch.n_coef):
        batch.coef[state.pair * batch.n_coef + i] = cache.coef[i]
    return settled


cdef bint advance(State* state, const Batch* batch, Int stride) noexcept nogil:
    """Work for a moment on every `stride`th pair from the state's on. Returns whether all are done.

    It stops only between rounds, and all that it knows is in its arguments, so stopping changes no result.
    """
    cdef double end = state.cache.work + CALL_WORK, gap, goal
    cdef Int size, n_positive, split
    cdef bint last, settled
    cdef Survey one, two
    cdef Figures* figures
    while state.pair < batch.n_pairs and state.cache.work < end:
        if state.rounds < 0:
            begin(state, batch)
        size, n_positive, figures = state.cache.size, count_positive(batch, state.pair), batch.figures + state.pair
        split = n_positive if batch.fit_margin else size
        one, two = survey_rows(state.box, 0, split), survey_rows(state.box, split, size)
        gap = one.gap + two.gap
        goal, last = assess(state, batch, gap)
        last |= state.rounds >= batch.max_iter or state.cache.work > state.deadline
        if last or gap <= SAFETY * goal:
            figures.intercept = (one.level + two.level) / 2 if batch.fit_margin else one.level
            figures.margin, figures.n_iter = (two.level - one.level) / 2, state.rounds
            settled = submit(state, batch, n_positive)
            figures.settled = settled and (not batch.fit_margin or figures.distance**2 > state.near)
            if settled or last:
                state.pair, state.rounds = state.pair + stride, -1
                continue
            one, two = survey_rows(state.box, 0, split), survey_rows(state.box, split, size)
        improve(state, split, one, two, goal / max(gap, 1e-300))
        state.rounds += 1
    return state.pair >= batch.n_pairs
