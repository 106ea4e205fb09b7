"""Pair updates on the working set: raise one weight and lower another of its group by as much."""

from dualsets._kernels.cached import FOCUS_SIZE, WORK, Cache, focus_line
from dualsets._kernels.source import Source
from dualsets._solvers.hinge.state import Part
from dualsets._utils.compiled import bits_of
from dualsets._utils.loops import HIGHEST, HUGE, inner, ordinal, tag_of, tagged, value_of, vectorized
from dualsets._utils.types import Array

# The curvature that is assumed between equal rows, as a share of the first one's squared norm.
_FLAT = 1e-15
# The work of one pair update, for each row of the working set and besides.
STEP_WORK, STEP_OVERHEAD = 6, 600


@vectorized
def extremes(
    g: Array, a: Array, b: Array, step: float, up: Array, down: Array
) -> tuple[float, float, int, int]:
    """Take step·(a − b) from g. Find its greatest where u may rise, and its least where u may fall.

    Returns the two values, and their places.
    """
    top, bottom = tagged(ordinal(-HUGE), 0), tagged(ordinal(HUGE), 0)
    for k in range(len(g)):
        value = g[k] - step * (a[k] - b[k])
        g[k] = value
        top = max(top, tagged(ordinal(value + up[k]), k))
        bottom = min(bottom, tagged(ordinal(value + down[k]), k))
    return value_of(top), value_of(bottom), tag_of(top), tag_of(bottom)


@vectorized
def _partner(g: Array, down: Array, line: Array, diagonal: Array, top: float, own: float) -> int:
    """The row whose fall gains most, with the rise of a row of gradient `top` and squared norm `own`."""
    best, least = tagged(-HIGHEST, 0), bits_of(_FLAT * own + 1e-200)
    for k in range(len(g)):
        slope, curvature = top - g[k] - down[k], own + diagonal[k] - 2 * line[k]
        # A float's bits go nearly as its logarithm, so this ranks slope/√curvature without a division.
        gain = bits_of(slope) - (max(bits_of(curvature), least) >> 1)
        best = max(best, tagged(gain if slope > 0 else -HIGHEST, k))
    return tag_of(best)


@inner
def mark(part: Part, k: int) -> None:
    """Note which ways row k may move."""
    part.up[k] = 0.0 if part.u[k] < part.high[k] else -HUGE
    part.down[k] = 0.0 if part.u[k] > part.low[k] else HUGE


@inner
def pair_updates(source: Source, cache: Cache, part: Part, split: int, goal: float, limit: int) -> int:
    """Step until no two rows of a group differ by `goal` the wrong way. The second group starts at `split`.

    Returns the number of steps, which is at most `limit`.
    """
    n = cache.counts[FOCUS_SIZE]
    u, g, low, high, diagonal, up, down = part
    a, b, step, steps = diagonal, diagonal, 0.0, 0
    for steps in range(limit + 1):
        top, bottom, i, _ = extremes(g[:split], a, b, step, up, down)
        first, end = 0, split
        if split < n:
            other = extremes(g[split:n], a[split:], b[split:], step, up[split:], down[split:])
            if other[0] - other[1] > top - bottom:
                (top, bottom, i, _), first, end = other, split, n
        if top - bottom <= goal or steps == limit:
            break
        i += first
        start = cache.focus_starts[i]
        a = cache.store[start if start >= 0 else focus_line(source, cache, i) :]
        j = first + _partner(g[first:end], down[first:], a[first:], diagonal[first:], g[i], diagonal[i])
        if g[i] - g[j] - down[j] <= 0:
            break
        start = cache.focus_starts[j]
        b = cache.store[start if start >= 0 else focus_line(source, cache, j) :]
        curvature = max(diagonal[i] + diagonal[j] - 2 * a[j], _FLAT * diagonal[i] + 1e-200)
        rise, fall = high[i] - u[i], u[j] - low[j]
        step = min((g[i] - g[j]) / curvature, min(rise, fall))
        u[i] = high[i] if step == rise else u[i] + step
        u[j] = low[j] if step == fall else u[j] - step
        mark(part, i)
        mark(part, j)
    cache.counts[WORK] += steps * (STEP_WORK * n + STEP_OVERHEAD)
    return steps
