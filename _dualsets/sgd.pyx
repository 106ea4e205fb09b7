"""Steps of averaged stochastic gradient descent. `dualsets/_solvers/sgd/records.py` explains the records."""

from cython cimport floating
from libc.math cimport INFINITY, NAN, exp, isfinite, isnan, sqrt
from libc.stdint cimport int64_t

from _dualsets.vector cimport Int, add_multiple, require


cdef extern from "sgd.h" nogil:
    double single_products(const float* row, const double* direction, Int n, double* square)
    double double_products(const double* row, const double* direction, Int n, double* square)
    void single_move(const float* row, Int n, double* direction, double forward, double* base, double back)
    void double_move(const double* row, Int n, double* direction, double forward, double* base, double back)


cdef enum:
    DENSE, SPARSE, KERNEL

cdef enum:
    POLYLINE, LOGISTIC, EXPONENTIAL

cdef struct Rule:
    int64_t formula
    double factor, slope, score, runaway, stable, penalty, radius, fit_margin, fit_intercept

cdef struct State:
    double t, scale, keep, mix, squared_norm, intercept, margin, mean_intercept, mean_margin
    double row_squares, gradient_squares, offset_squares, pull

# The loss's derivative as a polyline.
cdef struct Knot:
    double z, a

cdef struct Knots:
    const Knot* at
    Int count

# The next w is shrink·w + gain·x, and `slope` is the ℓ′ that the step used.
cdef struct Step:
    double shrink, gain, slope


def take_steps(
    int layout, const floating[::1] values, const Int[::1] places, const Int[::1] starts, const Int[:] order,
    const double[:, :] plan, const Rule[::1] rules, const double[:, ::1] polyline, State[::1] states,
    double[::1] direction, double[::1] base, double[::1] scores, double[:] slopes,
):
    """One step on each of the rows `order`; False if they diverge. The last five arguments are changed.

    Row r is values[starts[r] : starts[r + 1]]. If sparse, `places` has those entries' columns. With a
    kernel it is k(x_r, ·) on the tile's rows, places[r] is where its weight is in `direction`, and `scores`
    is `direction` on the tile's rows. A row of `plan` holds a step's y, weight, η (NaN for the default)
    and averaging share. `slopes` receives the ℓ′ that each step used.
    """
    cdef Int i, j, r, n, n_rows = starts.shape[0] - 1
    require(rules.shape[0] == states.shape[0] == 1 and polyline.shape[0] > 0 and polyline.shape[1] == 2)
    require(order.shape[0] == plan.shape[0] == slopes.shape[0] and plan.shape[1] == 4)
    require(n_rows >= 0 and starts[n_rows] <= values.shape[0] and base.shape[0] == direction.shape[0])
    require(layout != KERNEL or floating is double and places.shape[0] == scores.shape[0] == n_rows)
    for i in range(order.shape[0]):
        require(0 <= order[i] < n_rows)
        n = starts[order[i] + 1] - starts[order[i]]
        require(layout == SPARSE or n == (direction.shape[0] if layout == DENSE else n_rows) > 0)

    cdef const Rule* rule = &rules[0]
    cdef State* state = &states[0]
    cdef Knots knots = Knots(<const Knot*> &polyline[0, 0], polyline.shape[0])
    cdef double product, square, dense_square, share, forward, back
    cdef bint finite = True
    cdef Step step
    with nogil:
        for i in range(order.shape[0]):
            r, share = order[i], plan[i, 3]
            n = starts[r + 1] - starts[r]
            if layout == DENSE:
                if floating is float:
                    product = single_products(&values[starts[r]], &direction[0], n, &dense_square)
                else:
                    product = double_products(&values[starts[r]], &direction[0], n, &dense_square)
                square = dense_square
            elif layout == SPARSE:
                product = square = 0.0
                for j in range(starts[r], starts[r + 1]):
                    product += values[j] * direction[places[j]]
                    square += values[j] * values[j]
            else:
                product, square = scores[r], abs(values[starts[r] + r])

            step = take_step(rule, knots, state, state.scale * product, square, plan[i, 0], plan[i, 1], plan[i, 2])
            slopes[i] = step.slope
            finite = isfinite(state.squared_norm + state.intercept + state.margin + step.slope)
            if not finite:
                break

            state.scale *= step.shrink
            if not 1e-3 < abs(state.scale) < 1e3 or (state.keep < 1e-100 and share < 1):
                fold(state, direction, base, scores)
            if step.gain != 0:
                # `base` moves against `direction`, which leaves the average as it was.
                forward = step.gain / state.scale
                back = -forward * state.mix / state.keep if share < 1 else 0.0
                if layout == SPARSE:
                    for j in range(starts[r], starts[r + 1]):
                        direction[places[j]] += forward * values[j]
                        base[places[j]] += back * values[j]
                elif floating is float:
                    single_move(&values[starts[r]], n, &direction[0], forward, &base[0], back)
                elif layout == DENSE:
                    double_move(&values[starts[r]], n, &direction[0], forward, &base[0], back)
                else:
                    direction[places[r]] += forward
                    base[places[r]] += back
                    add_multiple(&scores[0], &values[starts[r]], forward, n)

            state.keep *= 1 - share
            state.mix += share * (state.scale - state.mix)
            state.mean_intercept += share * (state.intercept - state.mean_intercept)
            state.mean_margin += share * (state.margin - state.mean_margin)
    return finite


cdef inline Step take_step(
    const Rule* rule, Knots knots, State* state, double score, double square, double y, double weight, double step
) noexcept nogil:
    """Move b and ρ, and say how w moves."""
    cdef double offset_step = step, slope = 0.0, curvature, z, inwards
    state.t += 1
    state.row_squares += square
    if isnan(step):
        step, offset_step = default_steps(rule, state)
    cdef double intercept_step = offset_step * rule.fit_intercept, margin_step = offset_step * rule.fit_margin
    cdef double shrink = 1 - step * rule.penalty

    # A slope of a moves this row's z by −a·length.
    cdef double length = weight * (step * square + intercept_step + margin_step)
    cdef bint proximal = rule.stable < 0
    if not proximal:
        slope, curvature = derivatives(rule, knots, state.margin - y * (score + state.intercept))
        proximal = length * curvature > rule.stable
    if proximal:
        z = state.margin + 2 * margin_step - y * (shrink * score + state.intercept)
        slope, curvature = meet(knots, z, length)
    elif abs(slope) > rule.runaway:
        return Step(1.0, 0.0, NAN)

    cdef double force = weight * slope
    cdef double gain = step * force * y
    state.intercept += intercept_step * force * y
    state.margin += margin_step * (2 - force)
    # On rows of size k the gain is of size 1/k², so its own square can leave the range of a float.
    state.squared_norm = abs(shrink * (shrink * state.squared_norm + 2 * gain * score) + gain * (gain * square))
    if INFINITY > state.squared_norm > rule.radius**2:
        inwards = rule.radius / sqrt(state.squared_norm)
        shrink, gain, state.squared_norm = inwards * shrink, inwards * gain, rule.radius**2
        state.pull += (1 - inwards) / step if step > 0 else 0.0
    state.pull += rule.penalty
    state.gradient_squares += force * force * square
    state.offset_squares += (force - 2 * rule.fit_margin) ** 2
    return Step(shrink, gain, slope)


cdef inline (double, double) default_steps(const Rule* rule, const State* state) noexcept nogil:
    """The steps of w and of the offsets b and ρ. No change of units in X or in the loss alters their effect.

    1/η adds two classical choices: penalty·(t + 1)/2 for a strongly convex objective, and the root of the
    summed squared gradients over the distance to travel, for which ‖w‖ stands, for any convex one.
    """
    cdef double square = state.row_squares / state.t if state.row_squares > 0 else 1.0
    cdef double distance = min(sqrt(max(state.squared_norm, rule.score**2 / square)), rule.radius)
    cdef double gradients = sqrt(state.gradient_squares + rule.slope**2 * square)
    cdef double step = 1 / (state.pull / 2 + rule.penalty + gradients / (0.75 * distance))
    # The offsets are not regularized, so they may have to go far while w stays small.
    cdef double own = max(abs(state.intercept), abs(state.margin)) / sqrt(state.offset_squares + rule.slope**2)
    return step, max(0.1 * step * square, 0.2 * own)


cdef inline (double, double) derivatives(const Rule* rule, Knots knots, double z) noexcept nogil:
    """ℓ′(z) and ℓ″(z)."""
    cdef double chance, slope
    if rule.formula == LOGISTIC:
        chance = 1 / (1 + exp(-z))
        return rule.factor * chance, rule.factor * chance * (1 - chance)
    if rule.formula == EXPONENTIAL:
        slope = rule.factor * exp(z)
        return slope, slope
    return meet(knots, z, 0.0)


cdef inline (double, double) meet(Knots knots, double z, double length) noexcept nogil:
    """The a ∈ ∂ℓ(z − length·a) on the polyline, and the polyline's slope there."""
    cdef Int low = 0, high = knots.count - 1, middle
    while high - low > 1:
        middle = (low + high) >> 1
        if knots.at[middle].z + length * knots.at[middle].a < z:
            low = middle
        else:
            high = middle
    cdef Knot start = knots.at[low]
    cdef double run = knots.at[high].z - start.z, rise = knots.at[high].a - start.a
    if rise == 0:
        return start.a, 0.0
    return start.a + rise * ((z - start.z - length * start.a) / (run + length * rise)), rise / run


cdef void fold(State* state, double[::1] direction, double[::1] base, double[::1] scores) noexcept nogil:
    """Multiply the three factors into the vectors, before they cost digits."""
    cdef double scale = state.scale, keep = state.keep, mix = state.mix
    cdef Int j
    for j in range(direction.shape[0]):
        base[j] = keep * base[j] + mix * direction[j]
        direction[j] *= scale
    for j in range(scores.shape[0]):
        scores[j] *= scale
    state.scale, state.keep, state.mix = 1.0, 1.0, 0.0
