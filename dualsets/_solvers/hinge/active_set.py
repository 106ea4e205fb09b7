"""Exact steps on the working set, for where pair updates crawl.

The free rows go by Newton steps to their joint optimum, and any that meets a bound on the way stays there.
Then the rows that most want to leave their bounds are freed. Within a call, `factor.rows` are places in the
working set.
"""

from dualsets._kernels.cached import FOCUS_SIZE, WORK, Cache, focus_line
from dualsets._kernels.source import Source
from dualsets._solvers.hinge.factor import EMPTY, GRADIENT, SLOTS, append, backward, compact, forward, remove
from dualsets._solvers.hinge.state import CRAWL, DEADLINE, Factor, Part, State
from dualsets._solvers.hinge.updates import extremes, mark
from dualsets._utils.loops import HUGE, add_lines, dot, inner
from dualsets._utils.types import Array

# A call ends after about this much work, so that it can be interrupted.
_CALL_WORK = 10**9
# Rows are freed this many at a time from each bound, and this share of the free rows more.
_JOINING, _JOINING_SHARE = 2, 0.03
# A row is freed only if its violation is this share of the worst.
_EAGER = 0.3


@inner
def _free(source: Source, cache: Cache, factor: Factor, k: int, split: int, column: Array) -> None:
    """Put row k of the working set into the factor."""
    start = cache.focus_starts[k]
    line = cache.store[start if start >= 0 else focus_line(source, cache, k) :]
    n, shift = factor.counts[SLOTS], factor.shift[0]
    for slot in range(n):
        row = max(factor.rows[slot], 0)
        column[slot] = line[row] + shift * ((row >= split) == (k >= split))
    append(factor, k, int(k >= split), column[:n], line[k] + shift)
    cache.counts[WORK] += n * (n // 2 + 50)


@inner
def _project(factor: Factor, first: bool, second: bool) -> None:
    """Take from the gradient what the multipliers of the groups that have free rows account for."""
    n = factor.counts[SLOTS]
    q, a, b = factor.sides[GRADIENT, :n], factor.sides[1, :n], factor.sides[2, :n]
    aa, bb = dot(a, a) if first else 1.0, dot(b, b) if second else 1.0
    aq, bq = dot(a, q) if first else 0.0, dot(b, q) if second else 0.0
    slant = dot(a, b) / aa if first and second else 0.0
    along_b = (bq - slant * aq) / max(bb - slant * slant * aa, 1e-16 * bb)
    along_a = aq / aa - slant * along_b
    for slot in range(n):
        q[slot] -= along_a * a[slot] + along_b * b[slot]


@inner
def _descend(factor: Factor, part: Part, split: int, fresh: int, move: Array) -> int:
    """Go to the optimum of the factor's rows, of which those from slot `fresh` on have just been freed.

    Returns the work done.
    """
    u, low, high, rows, q = part.u, part.low, part.high, factor.rows, factor.sides[GRADIENT]
    work = n_first = n_second = 0
    for slot in range(factor.counts[SLOTS]):
        q[slot] = part.g[max(rows[slot], 0)]
        n_first += (rows[slot] >= 0) & (rows[slot] < split)
        n_second += rows[slot] >= split
    forward(factor.R, factor.inverse, q[: factor.counts[SLOTS]])
    for _ in range(factor.counts[SLOTS]):
        n = factor.counts[SLOTS]
        fresh = min(fresh, n)
        _project(factor, n_first > 0, n_second > 0)
        for slot in range(n):
            move[slot] = q[slot]
        # A row just freed may be pushed back into its bound. That shows at the start of the solve.
        backward(factor.R, factor.inverse, move[:n], fresh, n)
        blocked = -1
        for slot in range(fresh, n):
            k = rows[slot]
            alone = (n_first if k < split else n_second) == 1
            if k >= 0 and not alone and u[k] == (high[k] if move[slot] > 0 else low[k]):
                blocked = slot
        if blocked < 0:
            backward(factor.R, factor.inverse, move[:n], 0, fresh)
            work += n * (n + 100)
            # Rounding must not move the groups' sums.
            sum_first = sum_second = 0.0
            for slot in range(n):
                sum_first += move[slot] * (rows[slot] < split)
                sum_second += move[slot] * (rows[slot] >= split)
            sum_first, sum_second, length = sum_first / max(n_first, 1), sum_second / max(n_second, 1), 1.0
            for slot in range(n):
                k = rows[slot]
                if k >= 0:
                    move[slot] -= sum_first if k < split else sum_second
                    room = max((high[k] - u[k]) * move[slot], (low[k] - u[k]) * move[slot])
                    if room < length * move[slot] * move[slot]:
                        length, blocked = room / (move[slot] * move[slot]), slot
            for slot in range(n):
                k = rows[slot]
                if k >= 0:
                    u[k] = min(max(u[k] + length * move[slot], low[k]), high[k])
                    q[slot] *= 1 - length
            if blocked < 0:
                break
            u[rows[blocked]] = high[rows[blocked]] if move[blocked] > 0 else low[rows[blocked]]
        n_first -= rows[blocked] < split
        n_second -= rows[blocked] >= split
        remove(factor, blocked)
        if work > _CALL_WORK:
            break
    return work


@inner
def exact_steps(source: Source, cache: Cache, state: State, split: int, goal: float) -> bool:
    """Step until no two rows of a group differ by `goal` the wrong way, or the call's work is done.

    Returns False if the free rows are too many for the factor.
    """
    part, factor, n = state.part, state.factor, cache.counts[FOCUS_SIZE]
    u, g, up, down = part.u, part.g, part.up, part.down
    column, before, inside = state.numbers[0], state.numbers[1], state.indices[0]
    touched, starts = state.indices[1], state.indices[2]
    end = min(cache.counts[WORK] + _CALL_WORK, state.notes[DEADLINE])
    if not factor.counts[SLOTS]:
        factor.shift[0] = _typical(part, n)
    for sweep in range(2 * n):
        # The factor must hold exactly the rows that are strictly between their bounds.
        for k in range(n):
            inside[k] = up[k] == down[k]
        for slot in range(factor.counts[SLOTS] - 1, -1, -1):
            k = factor.rows[slot]
            if k >= 0:
                if not inside[k]:
                    remove(factor, slot)
                inside[k] = 0
        joining = 0
        for k in range(n):
            touched[joining] = k
            joining += inside[k]
        settled = joining == 0 and (sweep > 0 or state.notes[CRAWL] >= 0)
        violation, quota = 0.0, int(_JOINING + _JOINING_SHARE * factor.counts[SLOTS])
        for first, stop in ((0, split), (split, n)):
            own, rising, falling = g[first:stop], up[first:], down[first:]
            top, bottom, _, _ = extremes(own, u, u, 0.0, rising, falling)
            violation = max(violation, top - bottom)
            level, count = 0.0, 0
            for slot in range(factor.counts[SLOTS]):
                k = factor.rows[slot]
                if first <= k < stop:
                    level, count = level + g[k], count + 1
                    up[k], down[k] = -HUGE, HUGE
            if top - bottom <= 0:
                continue
            level = level / count if count else (top + bottom) / 2
            for k in range(len(own)):
                own[k] -= level
            least = _EAGER * max(top - level, level - bottom)
            for _ in range(quota if settled else 0):
                top, bottom, highest, lowest = extremes(own, u, u, 0.0, rising, falling)
                for excess, place in ((top, highest), (-bottom, lowest)):
                    if excess > least:
                        k = touched[joining] = first + place
                        up[k], down[k], joining = -HUGE, HUGE, joining + 1
                if max(top, -bottom) <= least:
                    break
        if factor.counts[EMPTY] > 4 + factor.counts[SLOTS] // 8 or factor.counts[SLOTS] + joining > len(
            factor.R
        ):
            compact(factor, starts)
        fresh = factor.counts[SLOTS]
        full = fresh + joining > len(factor.R)
        if full or violation <= goal or cache.counts[WORK] > end:
            for k in range(n):
                mark(part, k)
            return not full
        for k in touched[:joining]:
            _free(source, cache, factor, k, split, column)
        count = 0
        for k in factor.rows[: factor.counts[SLOTS]]:
            if k >= 0:
                touched[count], before[count], count = k, u[k], count + 1
        cache.counts[WORK] += _descend(factor, part, split, fresh, column) + (count + 30) * n
        for k in range(n):
            mark(part, k)
        moved = False
        for j in range(count):
            k = touched[j]
            before[j] -= u[k]
            moved |= before[j] != 0
            starts[j] = cache.focus_starts[k] if cache.focus_starts[k] >= 0 else focus_line(source, cache, k)
        add_lines(g[:n], cache.store, starts[:count], before)
        if settled and not moved:
            break
    return True


@inner
def _typical(part: Part, n: int) -> float:
    """A squared norm that no far row decides: the mean of those that are not above the mean."""
    mean = HUGE
    for _ in range(2):
        total, count = 0.0, 0
        for value in part.diagonal[:n]:
            if 0 < value <= mean:
                total, count = total + value, count + 1
        mean = total / count if count else min(mean, 1.0)
    return mean
