"""The compiled loop."""

from typing import Any

import numpy as np

from dualsets._solvers.sgd.records import DENSE, EXPONENTIAL, KERNEL, LOGISTIC, SPARSE
from dualsets._utils.compiled import compiled
from dualsets._utils.types import Array, Index


@compiled
def take_steps(
    layout: int,
    values: Array,
    places: Index,
    starts: Index,
    order: Index,
    plan: Array,
    rules: Any,
    knots: Array,
    states: Any,
    direction: Array,
    base: Array,
    scores: Array,
    slopes: Array,
) -> bool:
    """One step on each of the rows `order`; False if they diverge. The last five arguments are changed.

    Row r is values[starts[r] : starts[r + 1]]. If sparse, `places` has those entries' columns. With a
    kernel it is k(x_r, ·) on the tile's rows, places[r] is where its weight is in `direction`, and `scores`
    is `direction` on the tile's rows. A row of `plan` holds a step's y, weight, η (NaN for the default)
    and averaging share. `slopes` receives the ℓ′ that each step used.
    """
    rule, state = rules[0], states[0]
    for i in range(len(order)):
        r = order[i]
        row = values[starts[r] : starts[r + 1]]
        if layout == DENSE:
            product, square = _dense_products(row, direction)
        elif layout == SPARSE:
            product, square = _sparse_products(row, places[starts[r] : starts[r + 1]], direction)
        else:
            product, square = scores[r], abs(row[r])

        y, weight, step, share = plan[i, 0], plan[i, 1], plan[i, 2], plan[i, 3]
        shrink, gain, slopes[i] = _step(rule, knots, state, state.scale * product, square, y, weight, step)
        if not np.isfinite(state.squared_norm + state.intercept + state.margin + slopes[i]):
            return False

        state.scale *= shrink
        if not 1e-3 < abs(state.scale) < 1e3 or (state.keep < 1e-100 and share < 1):
            _fold(state, direction, base, scores)
        if gain != 0:
            # `base` moves against `direction`, which leaves the average as it was.
            forward = gain / state.scale
            back = -forward * state.mix / state.keep if share < 1 else 0.0
            if layout == DENSE:
                for j in range(len(row)):
                    direction[j] += forward * row[j]
                    base[j] += back * row[j]
            elif layout == KERNEL:
                direction[places[r]] += forward
                base[places[r]] += back
                for j in range(len(row)):
                    scores[j] += forward * row[j]
            else:
                for j in range(starts[r], starts[r + 1]):
                    direction[places[j]] += forward * values[j]
                    base[places[j]] += back * values[j]

        state.keep *= 1 - share
        state.mix += share * (state.scale - state.mix)
        state.mean_intercept += share * (state.intercept - state.mean_intercept)
        state.mean_margin += share * (state.margin - state.mean_margin)
    return True


@compiled(inline="always")
def _step(
    rule: Any, knots: Array, state: Any, score: float, square: float, y: float, weight: float, step: float
) -> tuple[float, float, float]:
    """Move b and ρ, and return (shrink, gain, ℓ′) such that the next w is shrink·w + gain·x."""
    state.t += 1
    state.row_squares += square
    step, offset_step = _default_steps(rule, state) if np.isnan(step) else (step, step)
    intercept_step, margin_step = offset_step * rule.fit_intercept, offset_step * rule.fit_margin
    shrink = 1 - step * rule.penalty

    # A slope of a moves this row's z by −a·length.
    length = weight * (step * square + intercept_step + margin_step)
    proximal, slope = rule.stable < 0, 0.0
    if not proximal:
        slope, curvature = _derivative(rule, knots, state.margin - y * (score + state.intercept))
        proximal = length * curvature > rule.stable
    if proximal:
        z = state.margin + 2 * margin_step - y * (shrink * score + state.intercept)
        slope = _meet(knots, z, length)[0]
    elif abs(slope) > rule.runaway:
        return 1.0, 0.0, np.nan

    force = weight * slope
    gain = step * force * y
    state.intercept += intercept_step * force * y
    state.margin += margin_step * (2 - force)
    # On rows of size k the gain is of size 1/k², so its own square can leave the range of a float.
    own_square = gain * (gain * square)
    state.squared_norm = abs(shrink * (shrink * state.squared_norm + 2 * gain * score) + own_square)
    if np.inf > state.squared_norm > rule.radius**2:
        inwards = rule.radius / np.sqrt(state.squared_norm)
        shrink, gain, state.squared_norm = inwards * shrink, inwards * gain, rule.radius**2
        state.pull += (1 - inwards) / step if step > 0 else 0.0
    state.pull += rule.penalty
    state.gradient_squares += force * force * square
    state.offset_squares += (force - 2 * rule.fit_margin) ** 2
    return shrink, gain, slope


@compiled(inline="always")
def _default_steps(rule: Any, state: Any) -> tuple[float, float]:
    """The steps of w and of the offsets b and ρ. No change of units in X or in the loss alters their effect.

    1/η adds two classical choices: penalty·(t + 1)/2 for a strongly convex objective, and the root of the
    summed squared gradients over the distance to travel, for which ‖w‖ stands, for any convex one.
    """
    square = state.row_squares / state.t if state.row_squares > 0 else 1.0
    distance = min(np.sqrt(max(state.squared_norm, rule.score**2 / square)), rule.radius)
    gradients = np.sqrt(state.gradient_squares + rule.slope**2 * square)
    step = 1 / (state.pull / 2 + rule.penalty + gradients / (0.75 * distance))
    # The offsets are not regularized, so they may have to go far while w stays small.
    own = max(abs(state.intercept), abs(state.margin)) / np.sqrt(state.offset_squares + rule.slope**2)
    return step, max(0.1 * step * square, 0.2 * own)


@compiled(inline="always")
def _derivative(rule: Any, knots: Array, z: float) -> tuple[float, float]:
    """ℓ′(z) and ℓ″(z)."""
    if rule.formula == LOGISTIC:
        chance = 1 / (1 + np.exp(-z))
        return rule.factor * chance, rule.factor * chance * (1 - chance)
    if rule.formula == EXPONENTIAL:
        slope = rule.factor * np.exp(z)
        return slope, slope
    return _meet(knots, z, 0.0)


@compiled(inline="always")
def _meet(knots: Array, z: float, length: float) -> tuple[float, float]:
    """The a ∈ ∂ℓ(z − length·a) on the polyline of knots (z, a), and the polyline's slope there."""
    low, high = 0, len(knots) - 1
    while high - low > 1:
        middle = (low + high) // 2
        if knots[middle, 0] + length * knots[middle, 1] < z:
            low = middle
        else:
            high = middle
    run, rise = knots[high, 0] - knots[low, 0], knots[high, 1] - knots[low, 1]
    if rise == 0:
        return knots[low, 1], 0.0
    beyond = z - knots[low, 0] - length * knots[low, 1]
    return knots[low, 1] + rise * (beyond / (run + length * rise)), rise / run


@compiled
def _fold(state: Any, direction: Array, base: Array, scores: Array) -> None:
    """Multiply the three factors into the vectors, before they cost digits."""
    scale, keep, mix = state.scale, state.keep, state.mix
    for j in range(len(direction)):
        base[j] = keep * base[j] + mix * direction[j]
        direction[j] *= scale
    for j in range(len(scores)):
        scores[j] *= scale
    state.scale, state.keep, state.mix = 1.0, 1.0, 0.0


@compiled(fastmath={"reassoc", "contract"})
def _dense_products(row: Array, direction: Array) -> tuple[float, float]:
    product = square = 0.0
    for j in range(len(row)):
        entry = np.float64(row[j])
        product += entry * direction[j]
        square += entry * entry
    return product, square


@compiled
def _sparse_products(row: Array, columns: Index, direction: Array) -> tuple[float, float]:
    product = square = 0.0
    for j in range(len(row)):
        product += row[j] * direction[columns[j]]
        square += row[j] * row[j]
    return product, square
