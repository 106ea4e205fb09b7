"""Feasible dual points to start from."""

import numpy as np

from dualsets._certificate.solution import Solution
from dualsets._kernels.gram import Gram
from dualsets._model.problem import Problem
from dualsets._solvers.settings import Settings
from dualsets._solvers.trail import predict
from dualsets._solvers.working_set.dual import Dual
from dualsets._solvers.working_set.pieces import Pieces
from dualsets._solvers.working_set.solver import working_set
from dualsets._utils.types import Array, Index


def cold_start(problem: Problem, gram: Gram) -> Dual:
    """A start from nothing. Many rows start from a rough solution on a random quarter of them."""
    y = problem._rows.whole("A kernel fit").y
    return _from_sample(problem, gram, Pieces.of(problem.loss), np.arange(len(y)), y, gram.p)


def warm_start(problem: Problem, gram: Gram, start: Solution) -> Dual:
    """A start from an earlier solution on as many rows, whose multipliers need not be feasible here."""
    y, p = problem._rows.whole("A kernel fit").y, gram.p
    signed: Array = y * np.asarray(start.alpha)[gram.numbers]
    scores = None
    if guess := predict(problem, start, (2, len(y))):
        signed, scores = guess[0][0], guess[0][1] if guess[1] else None
    if scores is not None and _has_drifted(gram, signed, scores):
        scores = None
    low, high = problem.loss.conjugate_domain
    a: Array = y * signed / p
    a = np.where(a >= high * (1 - 1e-14), high, np.maximum(a, low))
    a = _balance(problem, a, y, p, a if scores is None else -y * scores)
    scores = gram.dot(y * p * a, None if scores is None else (signed, scores))
    return Dual(problem, gram, Pieces.of(problem.loss), np.arange(len(y)), y, p, a, scores)


def _has_drifted(gram: Gram, signed: Array, scores: Array) -> bool:
    """Extrapolation compounds the scores' rounding, and the certificate relies on them. So test a sample."""
    rows, used = np.linspace(0, len(gram) - 1, 128).astype(np.intp), np.flatnonzero(signed)
    errors = gram.columns_dot(used, signed[used], rows) - scores[rows]
    return bool(np.abs(errors).max() > 3e-11 * np.abs(scores).max())


def _from_sample(problem: Problem, gram: Gram, pieces: Pieces, rows: Index, y: Array, p: Array) -> Dual:
    generator, z = np.random.default_rng(len(rows)), None
    if len(rows) > 3000:
        z = _rough_violations(problem, gram, pieces, rows, y, p, generator)
    if z is not None:
        a = _balance(problem, problem.loss.derivative(z), y, p, z)
    elif problem.fit_margin and problem.loss._smooth:
        a = np.where(y > 0, problem._trivial.slopes[0], problem._trivial.slopes[1])
    else:
        a = _balance(problem, np.zeros(len(y)), y, p, generator.random(len(y)))
    used = np.flatnonzero(a)
    dual = Dual(problem, gram, pieces, rows, y, p, a, gram.columns_dot(rows[used], (y * p * a)[used], rows))
    if z is not None:
        # These scores are noisier than the sample's, which know better which rows are near an edge.
        dual.slack_hint = np.minimum(dual.right - z, z - dual.left)
    return dual


def _rough_violations(
    problem: Problem,
    gram: Gram,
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
    sample = _from_sample(problem, gram, pieces, rows[picked], y[picked], np.concatenate(weights))
    # Its first point is all that is wanted, and is left in `sample`.
    next(working_set(sample, Settings(tol=0.03), budget=10 * len(picked)))
    if not sample.gap(sample.violations()) <= sample.size():
        return None
    used = np.flatnonzero(sample.a)
    signed = (sample.y * sample.p * sample.a)[used]
    margins = y * gram.columns_dot(sample.rows[used], signed, rows) / sample.multiplier
    intercept, margin = problem._offsets.best(margins, y, p)
    z = margin - y * intercept - margins
    # A steep loss would give a few rows, which the sample did not see, almost all the weight.
    return np.minimum(z, max(sample.violations().max(), np.median(z))) if problem.loss._smooth else z


def _balance(problem: Problem, a: Array, y: Array, p: Array, priority: Array) -> Array:
    """Meet the constraints on Σ α by changing few rows, since each costs a column of K.

    Rows of high priority are raised first, and rows of low priority lowered first.
    """
    classes, a = (np.flatnonzero(y > 0), np.flatnonzero(y < 0)), a.copy()
    targets: list[tuple[Index, float]] = []
    if problem.fit_intercept:
        total = 1.0 if problem.fit_margin else min(float(p[members] @ a[members]) for members in classes)
        targets = [(members, total) for members in classes]
    elif problem.fit_margin:
        targets = [(np.arange(len(y)), 2.0)]
    low, high = problem.loss.conjugate_domain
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
