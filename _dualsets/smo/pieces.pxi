# Moving rows along the pieces of a conjugate. A hinge has one piece, and never gets here but to be set.

# A row's way from a, in the direction `way` of a, through the `count` pieces that begin with its own.
cdef struct Ray:
    const Piece* own
    Int way, count
    double a, cap, slope


cdef inline double slope_at(const Piece* piece, double a) noexcept nogil:
    return piece.z + piece.bend * (a - piece.anchor)


cdef inline double value_at(const Piece* piece, double a) noexcept nogil:
    return piece.value + (a - piece.anchor) * (piece.z + piece.bend * (a - piece.anchor) / 2)


cdef inline double slope_of(const Conjugate* conjugate, const Rows* rows, Int k) noexcept nogil:
    """The row's a, which is the loss's slope there. It is exact at the edges."""
    cdef const Piece* piece = conjugate.pieces + rows.piece[k]
    if rows.u[k] == rows.low[k] or rows.u[k] == rows.high[k]:
        return piece.high if (rows.u[k] == rows.high[k]) == (rows.scale[k] > 0) else piece.low
    return min(max(rows.u[k] / rows.scale[k], piece.low), piece.high)


cdef inline void set_piece(const Conjugate* conjugate, Rows* rows, Int k, Int number, double a) noexcept nogil:
    """Put row k at a, in this piece. The caller accounts for the change in Ku."""
    cdef const Piece* piece = conjugate.pieces + number
    cdef double scale = rows.scale[k], slope = slope_at(piece, a) if scale > 0 else -slope_at(piece, a)
    rows.low[k], rows.high[k] = min(scale * piece.low, scale * piece.high), max(scale * piece.low, scale * piece.high)
    rows.g[k] += rows.slope[k] - slope
    rows.u[k], rows.slope[k], rows.piece[k] = scale * a, slope, number
    rows.bend[k] = piece.bend / abs(scale) if piece.bend else 0.0


cdef inline void set_row(const Conjugate* conjugate, Rows* rows, Int k, double scale, double a) noexcept nogil:
    """Start row k at an a in the domain, as if Ku were 0."""
    cdef Int low = 0, high = conjugate.count, middle
    while high - low > 1:
        middle = (low + high) >> 1
        if conjugate.pieces[middle].low < a:
            low = middle
        else:
            high = middle
    rows.scale[k], rows.g[k], rows.slope[k] = scale, 0.0, 0.0
    set_piece(conjugate, rows, k, low, a)


cdef inline double jump(const Conjugate* conjugate, Int number, Int way) noexcept nogil:
    """How much steeper ℓ* gets on leaving a piece."""
    if not 0 <= number + way < conjugate.count:
        return FAR
    cdef const Piece* left = conjugate.pieces + min(number, number + way)
    return max(slope_at(left + 1, left.high) - slope_at(left, left.high), 0.0)


cdef inline void mark(const Conjugate* conjugate, Rows* rows, Int k) noexcept nogil:
    """Set `up` and `down`."""
    cdef Int way = 1 if rows.scale[k] > 0 else -1
    rows.up[k] = 0.0 if rows.u[k] < rows.high[k] else -jump(conjugate, rows.piece[k], way)
    rows.down[k] = 0.0 if rows.u[k] > rows.low[k] else jump(conjugate, rows.piece[k], -way)


cdef void mark_all(const Conjugate* conjugate, Rows* rows, Int n) noexcept nogil:
    cdef Int k
    if conjugate.count == 1:
        mark_box(rows.up, rows.down, rows.u, rows.low, rows.high, n)
    else:
        for k in range(n):
            mark(conjugate, rows, k)


cdef inline bint is_free(const Rows* rows, Int k) noexcept nogil:
    return (rows.u[k] > rows.low[k]) & (rows.u[k] < rows.high[k])


cdef inline void enter(const Conjugate* conjugate, Rows* rows, Int k, bint rising) noexcept nogil:
    """If the row is at the edge that it is to move through, give it the piece beyond."""
    cdef Int number = rows.piece[k] + (1 if rising == (rows.scale[k] > 0) else -1)
    if rows.u[k] == (rows.high[k] if rising else rows.low[k]) and 0 <= number < conjugate.count:
        set_piece(conjugate, rows, k, number, slope_of(conjugate, rows, k))


cdef inline Ray ray_of(const Conjugate* conjugate, const Rows* rows, Int k, bint rising) noexcept nogil:
    cdef Ray ray
    ray.own, ray.way = conjugate.pieces + rows.piece[k], 1 if rising == (rows.scale[k] > 0) else -1
    ray.count = conjugate.count - rows.piece[k] if ray.way > 0 else rows.piece[k] + 1
    ray.a, ray.cap = slope_of(conjugate, rows, k), abs(rows.scale[k])
    ray.slope = slope_at(ray.own, ray.a)
    return ray


cdef inline double length_to(const Ray* ray, Int m) noexcept nogil:
    """How far u moves to get to the ray's piece m."""
    if m == 0:
        return 0.0
    return ray.cap * (ray.own[m - 1].high - ray.a if ray.way > 0 else ray.a - ray.own[1 - m].low)


cdef inline double cost_at(const Ray* ray, Int m, double length) noexcept nogil:
    """How much steeper φ is there than at the start, by the formula of piece m."""
    return ray.way * (slope_at(ray.own + ray.way * m, ray.a + ray.way * length / ray.cap) - ray.slope)


cdef double search(const Ray* rays, double gain, double curvature, Int* found) noexcept nogil:
    """The length t at which gain = curvature·t + the two rays' costs, and the pieces that it lies in.

    Each probe of a piece of each ray either advances one or bounds the other, with strides that double at first.
    """
    cdef Int[2] ends = [rays[0].count, rays[1].count]
    cdef Int[2] strides = [1, 1]
    cdef Int[2] probes
    cdef double[2] lengths
    cdef double length, costs
    cdef Int side, other
    cdef bint further
    found[0] = found[1] = 0
    while ends[0] - found[0] > 1 or ends[1] - found[1] > 1:
        for side in range(2):
            probes[side] = min(found[side] + strides[side], (found[side] + ends[side]) >> 1)
            lengths[side] = length_to(rays + side, probes[side])
        if probes[0] > found[0] and probes[1] > found[1]:
            side = lengths[1] < lengths[0]
            costs = cost_at(rays, probes[0], lengths[0]) + cost_at(rays + 1, probes[1], lengths[1])
            further = curvature * lengths[side] + costs < gain
            side = side if further else 1 - side
        else:
            side = probes[1] > found[1]
            other, length = 1 - side, lengths[side]
            costs = cost_at(rays + side, probes[side], length) + cost_at(rays + other, found[other], length)
            further = length < lengths[other] or (
                length < length_to(rays + other, ends[other]) and curvature * length + costs < gain
            )
        if further:
            found[side], strides[side] = probes[side], min(2 * strides[side], ends[side])
        else:
            ends[side] = probes[side]
    length = max(length_to(rays, found[0]), length_to(rays + 1, found[1]))
    gain -= curvature * length
    for side in range(2):
        gain -= cost_at(rays + side, found[side], length)
        curvature += rays[side].own[rays[side].way * found[side]].bend / rays[side].cap
    length += gain / curvature if gain > 0 else 0.0
    return min(length, length_to(rays, ends[0]), length_to(rays + 1, ends[1]))


cdef Piece NO_COST = Piece(-INFINITY, INFINITY, 0.0, 0.0, 0.0, 0.0)


cdef double walk(const Conjugate* conjugate, Rows* rows, Int i, Int j, double curvature) noexcept nogil:
    """Raise row i and lower row j, of which one may be −1, to the minimum along their line. Returns how far.

    `curvature` is that of K alone.
    """
    cdef Int[2] moving = [i, j]
    cdef Int[2] found
    cdef Ray[2] rays
    cdef double gain = 0.0, a
    cdef Int side, k
    cdef const Piece* piece
    for side in range(2):
        k, rays[side] = moving[side], Ray(&NO_COST, 1, 1, 0.0, 1.0, 0.0)
        if k >= 0:
            enter(conjugate, rows, k, side == 0)
            rays[side] = ray_of(conjugate, rows, k, side == 0)
            gain += -rows.g[k] if side else rows.g[k]
    cdef double length = search(rays, gain, curvature, found)
    if not 0 < length < INFINITY:
        return 0.0
    for side in range(2):
        if moving[side] >= 0:
            piece = rays[side].own + rays[side].way * found[side]
            a = min(max(rays[side].a + rays[side].way * length / rays[side].cap, piece.low), piece.high)
            # A row that ends within rounding of an edge is put on it.
            if length_to(rays + side, found[side] + 1) <= length * (1 + 1e-14):
                a = piece.high if rays[side].way > 0 else piece.low
            set_piece(conjugate, rows, moving[side], piece - conjugate.pieces, a)
    return length


cdef double row_gap(const Conjugate* conjugate, const Rows* rows, Int k, double excess) noexcept nogil:
    """The row's term of the duality gap, pᵢ·(ℓ(zᵢ) + ℓ*(aᵢ) − aᵢzᵢ)/λ, if its g is `excess` above the level."""
    if excess + rows.up[k] <= 0 <= excess + rows.down[k]:
        return 0.0
    cdef double size = abs(excess), move = size / rows.bend[k]
    if conjugate.fine and move < 16 * (rows.high[k] - rows.low[k]) and 16 < rows.piece[k] < conjugate.count - 17:
        return size * move / 2
    cdef Ray ray = ray_of(conjugate, rows, k, excess > 0)
    cdef Int low = 0, high = ray.count, stride = 1, probe
    cdef const Piece* piece
    while high - low > 1:
        probe = min(low + stride, (low + high) >> 1)
        piece = ray.own + ray.way * probe
        if ray.way * (slope_at(piece, piece.low if ray.way > 0 else piece.high) - ray.slope) < size:
            low, stride = probe, min(2 * stride, high)
        else:
            high = probe
    piece = ray.own + ray.way * low
    cdef double z = ray.slope + ray.way * size
    cdef double best = min(max(piece.anchor + (z - piece.z) / piece.bend if piece.bend else ray.way * FAR, piece.low), piece.high)
    if low == 0:
        return ray.cap * abs(best - ray.a) * (size - piece.bend * abs(best - ray.a) / 2)
    return ray.cap * max(value_at(ray.own, ray.a) - value_at(piece, best) + z * (best - ray.a), 0.0)


cdef Survey survey(State* state, Int first, Int end) noexcept nogil:
    """As `survey_box`, for any conjugate. Unless that is a box, it sets the rows' `gaps`."""
    cdef const Conjugate* conjugate = &state.batch.conjugate
    cdef Rows* rows = &state.rows
    if conjugate.box:
        return survey_box(
            rows.u + first, rows.g + first, rows.low + first, rows.high + first, rows.slope + first, end - first,
            state.held,
        )
    cdef Survey seen = Survey(0.0, 0.0, -FAR, FAR, 0.0, 0.0)
    cdef double total = 0.0, give
    cdef Int k
    for k in range(first, end):
        mark(conjugate, rows, k)
        seen.top, seen.bottom = max(seen.top, rows.g[k] + rows.up[k]), min(seen.bottom, rows.g[k] + rows.down[k])
        seen.square -= rows.u[k] * (rows.g[k] + rows.slope[k])
        seen.conjugate += abs(rows.scale[k]) * value_at(conjugate.pieces + rows.piece[k], rows.u[k] / rows.scale[k])
        if is_free(rows, k):
            # The level is Newton's: at it, the moves that the rows would make alone cancel.
            give = 1 / (rows.bend[k] + 1e-9 * abs(state.cache.diagonal[k]) + 1e-280)
            seen.level, total = seen.level + give * rows.g[k], total + give
    seen.level = 0.0 if not state.held else seen.level / total if total else midway(seen.top, seen.bottom)
    for k in range(first, end):
        state.gaps[k] = row_gap(conjugate, rows, k, rows.g[k] - seen.level)
        seen.gap += state.gaps[k]
    return seen
