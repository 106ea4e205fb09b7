"""The solver's rounds. Each picks a working set, improves it, and brings all the gradients up to date."""

from typing import NamedTuple

from dualsets._kernels.cached import SIZE, WORK, Cache, add_product, focus
from dualsets._kernels.source import Source
from dualsets._solvers.hinge.active_set import exact_steps
from dualsets._solvers.hinge.factor import EMPTY, SLOTS, remove
from dualsets._solvers.hinge.state import CRAWL, MAX_FREE, Box, State
from dualsets._solvers.hinge.updates import STEP_OVERHEAD, STEP_WORK, mark, pair_updates
from dualsets._utils.loops import HUGE, cutoff, inner, ordinal, value_of, vectorized

# A working set has the free rows, and from the bounds this many rows and this share of the free ones more.
_QUOTA, _QUOTA_SHARE = 128, 0.3
# It takes no row that is held at its bound by more than this share of the worst violation.
_REACH = 0.1
# With this share of the rows in it, it takes them all.
_MOST = 0.7
# This few rows are solved in one round: a pair update for each, and then exact steps.
_FEW = 48
# A round shrinks the worst violation to this share: if violating rows were left out, and if none were.
_CROWDED_GOAL, _GOAL = 0.2, 0.03
# A round's pair updates for each row, at most.
_STEPS_A_ROW = 3
# Exact steps begin once pair updates have done this much work for each multiplication that a factor takes.
_FACTOR_WORK = 0.5


class Survey(NamedTuple):
    """A group's level, its share of the gap there, and its extreme gradients as in `updates.extremes`."""

    level: float
    gap: float
    top: float
    bottom: float
    n_free: float


@vectorized
def survey(box: Box, first: int, end: int) -> Survey:
    u, g, low, high = box.u[first:end], box.g[first:end], box.low[first:end], box.high[first:end]
    highest, lowest, total, count = ordinal(-HUGE), ordinal(HUGE), 0.0, 0.0
    for k in range(len(u)):
        value, rises, falls = g[k], u[k] < high[k], u[k] > low[k]
        highest = max(highest, ordinal(value if rises else -HUGE))
        lowest = min(lowest, ordinal(value if falls else HUGE))
        total += value if rises & falls else 0.0
        count += 1.0 if rises & falls else 0.0
    top, bottom = value_of(highest), value_of(lowest)
    if count:
        level = total / count
    else:
        level = bottom if top == -HUGE else top if bottom == HUGE else (top + bottom) / 2
    gap = 0.0
    for k in range(len(u)):
        excess, above, below = g[k] - level, high[k] - u[k], low[k] - u[k]
        gap += excess * (above if excess > 0 else below)
    return Survey(level, gap, top, bottom, count)


@inner
def _choose(
    cache: Cache, state: State, first: int, end: int, count: int, seen: Survey, quota: int
) -> tuple[int, bool]:
    """Add a group's free rows to the `count` in focus, and up to `quota` from each bound that may soon move.

    Returns the new count, and whether any such row was left out.
    """
    u, g, low, high = state.box
    wishes, eligible, chosen = state.numbers[0, first:end], state.numbers[1, first:], state.indices[0, first:]
    u, g, low, high = u[first:], g[first:], low[first:], high[first:]
    reach, crowded = _REACH * max(seen.top - seen.bottom, 0.0), False
    for k in range(len(wishes)):
        chosen[k] = (u[k] > low[k]) & (u[k] < high[k])
    for sign in (1.0, -1.0):
        bound, total = high if sign > 0 else low, 0.0
        for k in range(len(wishes)):
            wishes[k] = sign * (g[k] - seen.level)
            eligible[k] = (u[k] != bound[k]) & (chosen[k] == 0) & (wishes[k] >= -reach)
            total += eligible[k]
        least, sure = cutoff(wishes, eligible, float(quota), quota / 4)
        # Rows between the two are tied, or few. Some of them fill the quota.
        crowded, left = crowded | (total > quota), quota
        for k in range(len(wishes)):
            taken = (eligible[k] > 0) & (wishes[k] > sure)
            chosen[k] |= taken
            left -= taken
        for k in range(len(wishes)):
            taken = (eligible[k] > 0) & (wishes[k] > least) & (wishes[k] <= sure) & (left > 0)
            chosen[k] |= taken
            left -= taken
    for k in range(len(wishes)):
        cache.focus[count] = first + k
        count += chosen[k]
    return count, crowded


@inner
def improve(
    source: Source, cache: Cache, state: State, split: int, one: Survey, two: Survey, share: float
) -> None:
    """One round, from the groups' surveys. The gap has yet to fall to this `share` of what it is."""
    box, part, factor, size = state.box, state.part, state.factor, cache.counts[SIZE]
    quota = int(_QUOTA + _QUOTA_SHARE * (one.n_free + two.n_free)) // (2 if split == size else 4)
    n, middle, crowded, few = size, split, False, size <= _FEW
    if not few:
        middle, crowded = _choose(cache, state, 0, split, 0, one, quota)
        n, also = _choose(cache, state, split, size, middle, two, quota)
        crowded |= also
    if n > _MOST * size:
        n, middle, crowded = size, split, False
        for k in range(size):
            cache.focus[k] = k
    focus(cache, n)
    places = state.indices[0]
    for i in range(size):
        places[i] = -1
    for k in range(n):
        i = cache.focus[k]
        part.u[k], part.low[k], part.high[k], places[i] = box.u[i], box.low[i], box.high[i], k
        part.g[k], part.diagonal[k] = box.g[i] - (one.level if k < middle else two.level), cache.diagonal[i]
        mark(part, k)
    violation = max(one.top - one.bottom, two.top - two.bottom)
    goal = violation * min(max(share / 2, _CROWDED_GOAL if crowded else _GOAL * (not few)), 0.5)

    exact = factor.counts[SLOTS] > 0
    if not exact:
        limit = n if few else int(_STEPS_A_ROW * n) + 20
        steps = pair_updates(source, cache, part, middle, goal, limit)
        n_free = 0
        for k in range(n):
            n_free += part.up[k] == part.down[k]
        if (steps == limit) | (not crowded):
            crawl = max(state.notes[CRAWL], 0.0) + steps * (STEP_WORK * n + STEP_OVERHEAD)
            exact = (n_free < MAX_FREE) & (few | (crawl > _FACTOR_WORK * n_free * n_free * (n_free + 100.0)))
            state.notes[CRAWL] = crawl
    if exact:
        for slot in range(factor.counts[SLOTS] - 1, -1, -1):
            if factor.rows[slot] >= 0 and places[factor.rows[slot]] < 0:
                remove(factor, slot)
            elif factor.rows[slot] >= 0:
                factor.rows[slot] = places[factor.rows[slot]]
        if not exact_steps(source, cache, state, middle, goal):
            factor.counts[SLOTS] = factor.counts[EMPTY] = 0
        state.notes[CRAWL] = 0.0
        for slot in range(factor.counts[SLOTS]):
            if factor.rows[slot] >= 0:
                factor.rows[slot] = cache.focus[factor.rows[slot]]

    rows, changes, count = state.indices[0], state.numbers[0], 0
    for k in range(n):
        i = cache.focus[k]
        rows[count], changes[count], box.u[i] = i, box.u[i] - part.u[k], part.u[k]
        count += changes[count] != 0
    if n == size and not exact:
        for k in range(n):
            box.g[k] = part.g[k] + (one.level if k < middle else two.level)
    else:
        add_product(source, cache, rows[:count], changes, box.g[:size])
    cache.counts[WORK] += 100 * size
