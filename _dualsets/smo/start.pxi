# Feasible points to start from.

# A first guess at which rows lie nearest the other class comes from this many rows of each.
cdef Int SAMPLE = 8
# When the caps rise, all weights rise with them if there are this many rows at their caps for each free one.
cdef double HELD_BACK = 0.3
# A weight this close to its cap, as a share, is at it.
cdef double AT_CAP = 1 - 1e-12
# A problem's patience is that of this many rows more than it has.
cdef Int SET_UP_ROWS = 1000


cdef inline Int count_positive(const Batch* batch, Int pair) noexcept nogil:
    return batch.bounds[batch.pairs[2 * pair + 1] + 1] - batch.bounds[batch.pairs[2 * pair + 1]]


cdef void guess_gradient(State* state, Int n_positive) noexcept nogil:
    """Set g to the gradient at equal weights on a few rows of each class."""
    cdef Int size = state.cache.size, count = 0, side, first, length, taken, k
    for side in range(2):
        first, length = side * n_positive, size - n_positive if side else n_positive
        taken = min(SAMPLE, length)
        for k in range(taken):
            state.indices[0][count], state.numbers[0][count] = first + k * length // taken, (2.0 * side - 1) / taken
            count += 1
    memset(state.box.g, 0, size * sizeof(double))
    add_product(&state.cache, state.indices[0], state.numbers[0], count, state.box.g)


cdef void rebalance(State* state, Int first, Int end, double target) noexcept nogil:
    """Bring a group's sum to its target, by moving to their bounds the rows that gain most or lose least."""
    cdef double* u = state.box.u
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
    cdef const double* bound = state.box.high if missing > 0 else state.box.low
    missing = abs(missing)
    for i in range(first, end):
        wishes[i], room[i] = sign * state.box.g[i], abs(bound[i] - u[i])
    cdef Cutoff cut = cutoff(wishes + first, room + first, end - first, missing, missing / 16)
    for k in range(3):
        floor = cut.high if k == 0 else cut.low if k == 1 else -INFINITY
        for i in range(first, end):
            if missing > 0 and wishes[i] > floor:
                room[i] = abs(bound[i] - u[i])
                u[i] = bound[i] if room[i] <= missing else u[i] + sign * missing
                missing -= room[i]


cdef void load_pair(State* state, const Batch* batch) noexcept nogil:
    """Turn to a pair's rows, the positive ones first, and take their weights from `batch.dual`."""
    cdef Cache* cache = &state.cache
    cdef double* g = state.box.g
    cdef Int size = 0, shortest = 0, side, own, other, row, i
    cdef double total = 0.0, weight = -2.0
    for side in range(2):
        own, other = batch.pairs[2 * state.pair + 1 - side], batch.pairs[2 * state.pair + side]
        for i in range(batch.bounds[own], batch.bounds[own + 1]):
            row = batch.order[i]
            cache.members[size], state.box.u[size] = row, batch.dual[(other - side) * batch.n_rows + row]
            total, size = total + batch.weights[row], size + 1
    load(cache, size)
    state.factor.n_slots = state.factor.n_empty = 0

    # The mean squared distance from any one row is at least that from the mean.
    for i in range(size):
        g[i] = cache.diagonal[i]
        if g[i] < g[shortest]:
            shortest = i
    cdef double square = g[shortest]
    add_product(cache, &shortest, &weight, 1, g)
    for i in range(size):
        square += batch.weights[cache.members[i]] / total * g[i]
    state.near = max(batch.near * batch.near, batch.near_share * batch.near_share * square)


cdef void catch_up(State* state, double* before) noexcept nogil:
    """Make g, which is the gradient at `before`, that at u. `before` becomes u."""
    cdef const double* u = state.box.u
    cdef Int count = 0, i
    for i in range(state.cache.size):
        state.indices[0][count], state.numbers[0][count] = i, before[i] - u[i]
        count += abs(before[i] - u[i]) > 1e-14 * abs(u[i])
        before[i] = u[i]
    add_product(&state.cache, state.indices[0], state.numbers[0], count, state.box.g)


cdef void begin(State* state, const Batch* batch) noexcept nogil:
    """Set the box, and a feasible point in it with its gradient."""
    if not batch.resume:
        load_pair(state, batch)
    cdef Box box = state.box
    cdef double* before = state.numbers[2]
    cdef const Int* members = state.cache.members
    cdef Int size = state.cache.size, n_positive = count_positive(batch, state.pair), held = 0, used = 0, i
    cdef double unit = batch.units[state.pair], earlier = batch.units[batch.n_pairs + state.pair]
    cdef double sign, cap, target, wanted
    state.deadline = state.cache.work + batch.patience * (size + SET_UP_ROWS)
    state.best_gap = state.best_value = INFINITY
    state.rounds, state.stalls, state.smo_work = 0, 0, -1.0

    # Along a path, each weight keeps its place in the box, unless few are held back by it.
    for i in range(size):
        used += box.u[i] != 0
        held += abs(box.u[i]) >= AT_CAP * earlier * batch.weights[members[i]]
    cdef double ratio = unit / earlier if earlier > 0 else 0.0
    if ratio > 1 and held <= HELD_BACK * (used - held):
        ratio = 1.0
    for i in range(size):
        sign, cap = 1.0 - 2 * (i >= n_positive), unit * batch.weights[members[i]]
        target, wanted = sign * (not batch.fit_margin), ratio * abs(box.u[i])
        before[i] = ratio * box.u[i] if batch.resume else 0.0
        box.g[i] = target + (ratio * (box.g[i] - target) if batch.resume else 0.0)
        box.u[i] = sign * (cap if wanted >= AT_CAP * cap else wanted)
        box.low[i], box.high[i] = min(sign * cap, 0.0), max(sign * cap, 0.0)
    catch_up(state, before)

    cdef bint guessing = batch.fit_margin and earlier == 0
    if guessing:
        guess_gradient(state, n_positive)
    cdef Int split = n_positive if batch.fit_margin else size
    rebalance(state, 0, split, batch.fit_margin)
    rebalance(state, split, size, -1.0 * batch.fit_margin)
    if guessing:
        memset(box.g, 0, size * sizeof(double))
    catch_up(state, before)
