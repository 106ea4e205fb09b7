"""Feasible dual points to start from."""

import numpy as np

from dualsets._kernels.gram import Product
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._solvers.working_set.dual import Dual
from dualsets._solvers.working_set.pieces import Pieces
from dualsets._solvers.working_set.solver import working_set
from dualsets._utils.types import Array, Index


def cold_start(spec: Spec[KernelSpace]) -> Dual:
    """A start from nothing. Many rows start from a rough solution on a random quarter of them."""
    y, p = spec.space.block.y, spec.space.block.p
    return _from_sample(spec, Pieces.of(spec.loss), np.arange(len(y)), y, p)


def warm_start(spec: Spec[KernelSpace], warm: WarmStart) -> Dual:
    """A start from an earlier solution on as many rows, whose multipliers need not be feasible here."""
    gram, y, p = spec.space.gram, spec.space.block.y, spec.space.block.p
    assert warm.solution is not None
    signed: Array = y * np.asarray(warm.solution.alpha)[gram.numbers]
    scores = None
    if guess := warm.predict(spec, (2, len(y))):
        signed, scores = guess[0][0], guess[0][1] if guess[1] else None
    # Extrapolation compounds the scores' rounding.
    if scores is not None and not gram.confirms(Product(gram, signed, scores)):
        scores = None
    low, high = spec.loss.conjugate_domain
    a: Array = y * signed / p
    a = np.where(a >= high * (1 - 1e-14), high, np.maximum(a, low))
    a = _balance(spec, a, y, p, a if scores is None else -y * scores)
    scores = gram.dot(y * p * a, None if scores is None else Product(gram, signed, scores))
    return Dual(spec, Pieces.of(spec.loss), np.arange(len(y)), y, p, a, scores)


def _from_sample(spec: Spec[KernelSpace], pieces: Pieces, rows: Index, y: Array, p: Array) -> Dual:
    generator, z = np.random.default_rng(len(rows)), None
    if len(rows) > 3000:
        z = _rough_violations(spec, pieces, rows, y, p, generator)
    if z is not None:
        a = _balance(spec, spec.loss.derivative(z), y, p, z)
    elif spec.offsets.fit_margin and spec.loss._smooth:
        a = np.where(y > 0, spec.trivial.slopes[0], spec.trivial.slopes[1])
    else:
        a = _balance(spec, np.zeros(len(y)), y, p, generator.random(len(y)))
    used = np.flatnonzero(a)
    scores = spec.space.gram.columns_dot(rows[used], (y * p * a)[used], rows)
    dual = Dual(spec, pieces, rows, y, p, a, scores)
    if z is not None:
        # These scores are noisier than the sample's, which know better which rows are near an edge.
        dual.clearance_hint = np.minimum(dual.right - z, z - dual.left)
    return dual


def _rough_violations(
    spec: Spec[KernelSpace],
    pieces: Pieces,
    rows: Index,
    y: Array,
    p: Array,
    generator: np.random.Generator,
) -> Array | None:
    """z for all the rows, under a rough solution on a sample that keeps each class's weight."""
    picks, weights = [], []
    for members in (np.flatnonzero(y > 0), np.flatnonzero(y < 0)):
        picks.append(generator.choice(members, max(len(members) // 4, min(len(members), 100)), replace=False))
        weights.append(p[picks[-1]] * (p[members].sum() / p[picks[-1]].sum()))
    picked = np.concatenate(picks)
    sample = _from_sample(spec, pieces, rows[picked], y[picked], np.concatenate(weights))
    # Its first point is all that is wanted, and is left in `sample`.
    next(working_set(sample, Settings(tol=0.03), budget=10 * len(picked)))
    if not sample.gap(sample.violations()) <= sample.size():
        return None
    used = np.flatnonzero(sample.a)
    signed = (sample.y * sample.p * sample.a)[used]
    signed_scores = y * sample.gram.columns_dot(sample.rows[used], signed, rows) / sample.multiplier
    intercept, margin = spec.offsets.best(spec.loss, signed_scores, y, p)
    z = margin - y * intercept - signed_scores
    # A steep loss would give a few rows, which the sample did not see, almost all the weight.
    return np.minimum(z, max(sample.violations().max(), np.median(z))) if spec.loss._smooth else z


def _balance(spec: Spec, a: Array, y: Array, p: Array, priority: Array) -> Array:
    """Meet the constraints on Σ α by changing few rows, since each costs a column of K.

    Rows of high priority are raised first, and rows of low priority lowered first.
    """
    a, targets = a.copy(), []
    for each in spec.offsets.sums:
        signs = each.on(y)
        sides = [np.flatnonzero(signs == sign) for sign in (1, -1) if sign in each.signs]
        total = each.total or min(float(p[members] @ a[members]) for members in sides)
        targets += [(members, total) for members in sides]
    low, high = spec.loss.conjugate_domain
    for members, total in targets:
        missing = total - p[members] @ a[members]
        if abs(missing) <= 1e-15 * abs(total):
            continue
        way = np.sign(missing)
        members = members[np.argsort(-way * priority[members], kind="stable")]
        end = high if way > 0 else low
        step = 8 * (abs(total) + abs(missing)) / p[members].sum()
        ends = (
            (a[members] + way * step).clip(low, high)
            if np.isinf(end) or way > 0
            else np.full(len(members), end)
        )
        room = np.abs(ends - a[members]) * p[members]
        left = abs(missing) - (np.cumsum(room) - room)
        a[members] = np.where(left >= room, ends, a[members] + way * np.maximum(left, 0) / p[members])
    return a
