"""The compiled loop over many problems: start, improve, and have the certificate judge."""

import numpy as np

from dualsets._certificate.figures import DISTANCE, INTERCEPT, MARGIN, N_ITER, SETTLED
from dualsets._certificate.hinge import certify_hinge
from dualsets._kernels.cached import SIZE, WORK, Cache
from dualsets._kernels.source import Source
from dualsets._solvers.hinge.rounds import improve, survey
from dualsets._solvers.hinge.start import begin
from dualsets._solvers.hinge.state import (
    BEST_GAP,
    BEST_VALUE,
    DEADLINE,
    NEAR,
    PAIR,
    RATIO,
    ROUNDS,
    STALLS,
    Batch,
    State,
)
from dualsets._utils.compiled import compiled
from dualsets._utils.loops import BARE, inner
from dualsets._utils.types import Index

# A call returns after about this much work, a tenth of a second or so.
_CALL_WORK = 5 * 10**8
# How many rounds in a row may fail to improve on both the gap and the objective.
_PATIENCE = 6
# The certificate is asked once the estimated gap is this share of what it would accept.
_SAFETY = 0.9


@inner
def _assess(batch: Batch, state: State, size: int, gap: float) -> tuple[float, bool]:
    """The gap that the certificate would accept, and whether more rounds are pointless."""
    (u, g, low, high), notes = state.box, state.notes
    mass = square = positive = total = 0.0
    for i in range(size):
        mass += abs(u[i])
        square -= u[i] * g[i]
        positive += high[i]
        total += high[i] - low[i]
    if batch.fit_margin:
        objective, gain, scale, met = square / 2, square, square, square <= notes[NEAR]
    else:
        square, trivial = square + mass, 2 * min(positive, total - positive)
        objective = square / 2 - mass
        gain, scale = trivial + objective, max(-objective, 1e-6 * trivial)
        met = square <= notes[NEAR] * total**2 and gain <= 1e-12 * trivial
    better = (gap < 0.9 * notes[BEST_GAP]) | (objective < notes[BEST_VALUE] - 1e-11 * abs(objective))
    notes[STALLS], notes[RATIO] = 0.0 if better else notes[STALLS] + 1, gap / scale
    notes[BEST_GAP], notes[BEST_VALUE] = min(gap, notes[BEST_GAP]), min(objective, notes[BEST_VALUE])
    return min(batch.tol * scale, 0.01 * gain), met | (notes[STALLS] >= _PATIENCE) | (not gap < np.inf)


@inner
def _submit(source: Source, batch: Batch, cache: Cache, state: State, pair: int, split: int) -> bool:
    """Have the point certified, and hand in what the certificate made of it. Says whether it is settled."""
    (u, g, low, high), size = state.box, cache.counts[SIZE]
    figures, caps, point, scores = batch.figures[pair], state.part.high, state.part.u, state.part.g
    for i in range(size):
        caps[i], point[i] = high[i] - low[i], u[i]
    scratch, rows = state.numbers, state.indices[0]
    settled = certify_hinge(
        source, cache, batch.fit_margin, caps, split, point, batch.tol, figures, scores, scratch, rows
    )
    for i in range(size):
        batch.dual[batch.pairs[pair, int(i >= split)] - (i >= split), cache.members[i]] = point[i]
        # This product is free of the rounding that the updates have gathered.
        g[i] = (not batch.fit_margin) * (1.0 - 2 * (i >= split)) - scores[i]
    for j in range(batch.coef.shape[1]):
        batch.coef[pair, j] = cache.weights[j]
    return settled


@compiled(**BARE)
def advance(source: Source, batch: Batch, cache: Cache, state: State, cursor: Index, stride: int) -> bool:
    """Work for a moment on every `stride`th pair from the cursor's on. Returns whether all are done.

    It stops only between rounds, and all that it knows is in its arguments, so stopping changes no result.
    """
    end = cache.counts[WORK] + _CALL_WORK
    while cursor[PAIR] < len(batch.pairs) and cache.counts[WORK] < end:
        pair = cursor[PAIR]
        positive, figures = batch.pairs[pair, 1], batch.figures[pair]
        n_positive = batch.bounds[positive + 1] - batch.bounds[positive]
        if cursor[ROUNDS] < 0:
            begin(source, batch, cache, state, pair)
            cursor[ROUNDS] = 0
        size = cache.counts[SIZE]
        split = n_positive if batch.fit_margin else size
        one, two = survey(state.box, 0, split), survey(state.box, split, size)
        gap = one.gap + two.gap
        goal, last = _assess(batch, state, size, gap)
        last |= (cursor[ROUNDS] >= batch.max_iter) | (cache.counts[WORK] > state.notes[DEADLINE])
        if last or gap <= _SAFETY * goal:
            figures[INTERCEPT] = (one.level + two.level) / 2 if batch.fit_margin else one.level
            figures[MARGIN], figures[N_ITER] = (two.level - one.level) / 2, cursor[ROUNDS]
            settled = _submit(source, batch, cache, state, pair, n_positive)
            figures[SETTLED] = settled & (not batch.fit_margin or figures[DISTANCE] ** 2 > state.notes[NEAR])
            if settled or last:
                cursor[PAIR], cursor[ROUNDS] = pair + stride, -1
                continue
            one, two = survey(state.box, 0, split), survey(state.box, split, size)
        improve(source, cache, state, split, one, two, goal / max(gap, 1e-300))
        cursor[ROUNDS] += 1
    return cursor[PAIR] >= len(batch.pairs)
