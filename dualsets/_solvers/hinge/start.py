"""Feasible points to start from."""

import numpy as np

from dualsets._kernels.cached import SIZE, WORK, Cache, add_product, load
from dualsets._kernels.source import Source
from dualsets._solvers.hinge.factor import EMPTY, SLOTS
from dualsets._solvers.hinge.state import BEST_GAP, BEST_VALUE, CRAWL, DEADLINE, NEAR, STALLS, Batch, State
from dualsets._utils.loops import cutoff, inner
from dualsets._utils.types import Array

# A first guess at which rows lie nearest the other class comes from this many rows of each.
_SAMPLE = 8
# When the caps rise, all weights rise with them if there are this many rows at their caps for each free one.
_HELD_BACK = 0.3
# A weight this close to its cap, as a share, is at it.
_AT_CAP = 1 - 1e-12
# A problem's patience is that of this many rows more than it has.
_SET_UP_ROWS = 1000


@inner
def _guess_gradient(source: Source, cache: Cache, state: State, n_positive: int) -> None:
    """Set g to the gradient at equal weights on a few rows of each class."""
    size, rows, weights, count = cache.counts[SIZE], state.indices[0], state.numbers[0], 0
    for first, end in ((0, n_positive), (n_positive, size)):
        taken = min(_SAMPLE, end - first)
        for k in range(taken):
            rows[count] = first + k * (end - first) // taken
            weights[count], count = (2 * (first > 0) - 1) / taken, count + 1
    for i in range(size):
        state.box.g[i] = 0.0
    add_product(source, cache, rows[:count], weights, state.box.g[:size])


@inner
def _rebalance(state: State, first: int, end: int, target: float) -> None:
    """Bring a group's sum to its target, by moving to their bounds the rows that gain most or lose least."""
    u, g, low, high = state.box
    missing, mass = target, 0.0
    for i in range(first, end):
        missing -= u[i]
        mass += abs(u[i])
    if abs(missing) <= 1e-14 * mass:
        return
    sign, bound = (1.0, high) if missing > 0 else (-1.0, low)
    wishes, room, missing = state.numbers[0, : end - first], state.numbers[1], abs(missing)
    for i in range(first, end):
        wishes[i - first], room[i - first] = sign * g[i], abs(bound[i] - u[i])
    least, sure = cutoff(wishes, room, missing, missing / 16)
    for floor in (sure, least, -np.inf):
        for i in range(first, end):
            if missing > 0 and wishes[i - first] > floor:
                step = abs(bound[i] - u[i])
                u[i] = bound[i] if step <= missing else u[i] + sign * missing
                missing -= step


@inner
def _load_pair(source: Source, batch: Batch, cache: Cache, state: State, pair: int) -> None:
    """Turn to a pair's rows, the positive ones first, and take their weights from `batch.dual`."""
    u, g, size, total = state.box.u, state.box.g, 0, 0.0
    for side in range(2):
        own, other = batch.pairs[pair, 1 - side], batch.pairs[pair, side]
        for k in range(batch.bounds[own], batch.bounds[own + 1]):
            row = cache.members[size] = batch.order[k]
            u[size], total, size = batch.dual[other - side, row], total + batch.weights[row], size + 1
    load(source, cache, size)
    state.factor.counts[SLOTS] = state.factor.counts[EMPTY] = 0

    # The mean squared distance from any one row is at least that from the mean.
    rows, weights = state.indices[0], state.numbers[0]
    rows[0], weights[0] = 0, -2.0
    for i in range(size):
        g[i] = cache.diagonal[i]
        if g[i] < g[rows[0]]:
            rows[0] = i
    square = g[rows[0]]
    add_product(source, cache, rows[:1], weights, g[:size])
    for i in range(size):
        square += batch.weights[cache.members[i]] / total * g[i]
    state.notes[NEAR] = max(batch.near * batch.near, batch.near_share * batch.near_share * square)


@inner
def _catch_up(source: Source, cache: Cache, state: State, before: Array) -> None:
    """Make g, which is the gradient at `before`, that at u. `before` becomes u."""
    u, rows, changes, size, count = state.box.u, state.indices[0], state.numbers[0], cache.counts[SIZE], 0
    for i in range(size):
        rows[count], changes[count] = i, before[i] - u[i]
        count += abs(before[i] - u[i]) > 1e-14 * abs(u[i])
        before[i] = u[i]
    add_product(source, cache, rows[:count], changes, state.box.g[:size])


@inner
def begin(source: Source, batch: Batch, cache: Cache, state: State, pair: int) -> None:
    """Set the box, and a feasible point in it with its gradient."""
    if not batch.resume:
        _load_pair(source, batch, cache, state, pair)
    (u, g, low, high), before, notes = state.box, state.numbers[2], state.notes
    size, positive = cache.counts[SIZE], batch.pairs[pair, 1]
    n_positive = batch.bounds[positive + 1] - batch.bounds[positive]
    unit, earlier = batch.units[0, pair], batch.units[1, pair]
    notes[DEADLINE] = cache.counts[WORK] + batch.patience * (size + _SET_UP_ROWS)
    notes[BEST_GAP] = notes[BEST_VALUE] = np.inf
    notes[STALLS], notes[CRAWL] = 0.0, -1.0

    # Along a path, each weight keeps its place in the box, unless few are held back by it.
    held = used = 0
    for i in range(size):
        used += u[i] != 0
        held += abs(u[i]) >= _AT_CAP * earlier * batch.weights[cache.members[i]]
    ratio = unit / earlier if earlier > 0 else 0.0
    if ratio > 1 and held <= _HELD_BACK * (used - held):
        ratio = 1.0
    for i in range(size):
        sign, cap = 1.0 - 2 * (i >= n_positive), unit * batch.weights[cache.members[i]]
        target, wanted = sign * (not batch.fit_margin), ratio * abs(u[i])
        before[i], g[i] = 0.0, target + (ratio * (g[i] - target) if batch.resume else 0.0)
        if batch.resume:
            before[i] = ratio * u[i]
        u[i] = sign * (cap if wanted >= _AT_CAP * cap else wanted)
        low[i], high[i] = min(sign * cap, 0.0), max(sign * cap, 0.0)
    _catch_up(source, cache, state, before)

    guessing = batch.fit_margin and earlier == 0
    if guessing:
        _guess_gradient(source, cache, state, n_positive)
    split, total = (n_positive, 1.0) if batch.fit_margin else (size, 0.0)
    _rebalance(state, 0, split, total)
    _rebalance(state, split, size, -total)
    for i in range(size * guessing):
        g[i] = 0.0
    _catch_up(source, cache, state, before)
