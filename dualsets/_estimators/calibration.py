"""Calibrated probabilities: a sigmoid of f, with no second fit.

Its slope and offset are fitted to the scores that the training rows would have had if each had been left
out. Those come from one Newton step. Unless the rows' own leverages come cheaply, each is given their mean,
as in generalized cross-validation.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError
from scipy.special import expit

from dualsets._certificate.solution import Solution
from dualsets._estimators.pilot import inverse_cholesky
from dualsets._estimators.radius import flat_point
from dualsets._kernels.functions import Linear
from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._model.spaces import KernelSpace, Space
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._rows.distinct import MOST_DISTINCT, count_distinct, distinct_places, row_keys
from dualsets._rows.matrix import bordered_gram
from dualsets._utils.numerics import scalar_root
from dualsets._utils.threads import serial_blas
from dualsets._utils.types import Array, Index

# Scores are in units of the margin, ρ less the z at which ℓ′ is 0. In those, the truncated quadratic's true
# slope is 2 for Gaussian classes that coincide and 4 for distant ones, and shrinking w raises it.
_PRIOR_SLOPE = 4.0
# The prior's standard deviation of the f at which the sigmoid is ½, in those units. Its mean is 0.
_PRIOR_SHIFT = 0.3
# m rows cannot show odds much beyond m to 1. This is the logarithm of how much.
_VOUCHED = 2.0
# The unit for a loss whose slope is never 0. The prior is then the slope that the exponential loss implies.
_PLAIN_UNIT = 2.0
# Scores are tallied on these knots, which are dense near 0. The first one bounds the say of a far row.
_FINEST, _SPACING, _FIRST_KNOT = 1e-4, 0.04, -275
_KNOTS = _FINEST * np.sinh(_SPACING * np.arange(_FIRST_KNOT, 300))
# The step of the difference that gives ℓ″, in units of the margin.
_STEP = 1e-4
# Rows in memory with more columns than this go by their inner products.
_WIDE = 1024
# The most rows that each get their own leverage, and the sample from which that of more is estimated.
_OWN, _SAMPLE = 600, 320
# A row whose bend is below this share of a typical one has no say in the others' leverages.
_SLIGHT = 0.02
# The least ridge, as a share of the Hessian's trace. A radius that does not bind has none.
_LEAST_RIDGE = 1e-12
# The leverage is 1 where the rows are interpolated, and the step is then 0/0.
_MOST_LEVERAGE = 0.999


class Sigmoid(NamedTuple):
    """Log odds of slope·f + offset, with a positive slope. The rows can vouch for them up to `tail`."""

    slope: float
    offset: float
    tail: float


def margin_unit(loss: Loss, margin: Array | float) -> Array:
    """The size of f: ρ less the z at which ℓ′ is 0."""
    return np.asarray(margin - flat if np.isfinite(flat := flat_point(loss)) else _PLAIN_UNIT + 0 * margin)


def fit_sigmoid(spec: Spec, solution: Solution) -> Sigmoid:
    """For one two-class problem."""
    unit = float(margin_unit(spec.loss, solution.margin))
    if (tally := left_out_tally(spec, solution, unit)) is None:
        # A constant f should give the classes' shares.
        log_odds, intercept = np.log(np.divide(*spec.data.masses)), solution.intercept
        return Sigmoid(float(log_odds / intercept) if log_odds * intercept > 0 else 1.0, 0.0, np.inf)
    slope, offset, tail = most_probable_sigmoid(tally)
    return Sigmoid(slope / unit, offset, tail)


def left_out_tally(spec: Spec, solution: Solution, unit: float) -> Array | None:
    """Each class's distinct rows at each knot of the left-out y·f, in a `unit`. None if f is constant."""
    spec = spec.narrow
    space, loss, margin = spec.space, spec.loss, solution.margin
    located = space.locate(solution._function)
    assert located is not None
    coef, intercept = located
    w, product = space.weigh(coef, space.last_product)
    if not w.length or unit <= 0:
        return None

    rows = space.rows
    at = {"loss": loss, "margin": margin}
    alpha = None if spec.worst_mean is None else rows.scatter(solution.alpha)
    scores, (pull,) = rows.sweep(_scores, space.scores(product), alpha, coef=coef, intercept=intercept, **at)
    bends, (bend, mass, count) = rows.sweep(_bends, scores, reads_rows=False, step=_STEP * unit, **at)
    # At the optimum v = ridge·w, so that w·v gives the penalty to which a ball amounts.
    with serial_blas(count if isinstance(space, KernelSpace) else rows.n_columns):
        own, common = _shifts(space, bends, bend, mass, count, ridge=pull / w.length**2)
    _, (tally,) = rows.sweep(_tally, scores, own, reads_rows=False, common=common, unit=unit, **at)
    return count_distinct(rows) * tally


def _scores(
    block: Block,
    known: Array | None,
    alpha: Array | None,
    coef: Array,
    intercept: float,
    loss: Loss,
    margin: float,
) -> tuple[Array, Summary]:
    """y·f, and w·v. Unless α is given, it is p times the loss's slope."""
    inner = block.y * (block.load() @ coef if known is None else known)
    scores = inner + block.y * intercept
    return scores, (inner @ (block.p * loss.derivative(margin - scores) if alpha is None else alpha),)


def _bends(block: Block, scores: Array, loss: Loss, margin: float, step: float) -> tuple[Array, Summary]:
    """pᵢ·ℓ″(zᵢ); with its sum, and the weight and the number of the rows where it is not 0."""
    slopes = loss.derivative(margin - scores)
    bends = block.p * np.maximum(loss.derivative(margin - scores + step) - slopes, 0) * (slopes != 0) / step
    return bends, (bends.sum(), block.p @ (bends > 0), np.count_nonzero(bends))


def _positive(block: Block, values: Array) -> tuple[np.ndarray, Summary]:
    return values > 0, ()


def _tally(
    block: Block, scores: Array, own: Array | None, loss: Loss, margin: float, common: float, unit: float
) -> tuple[None, Summary]:
    """Each class's weight at each knot, of the left-out scores. Each is shared between two knots."""
    left_out = (scores - (common if own is None else own) * loss.derivative(margin - scores)) / unit
    places = np.clip(np.arcsinh(left_out / _FINEST) / _SPACING - _FIRST_KNOT, 0, len(_KNOTS) - 2)
    below = places.astype(np.intp)
    upper = block.p * (places - below)
    below += len(_KNOTS) * (block.y < 0)
    weights = np.bincount(below, block.p - upper, 2 * len(_KNOTS)) + np.bincount(
        below + 1, upper, 2 * len(_KNOTS)
    )
    return None, (weights.reshape(2, -1),)


def most_probable_sigmoid(tally: Array) -> Sigmoid:
    """Logistic regression by Fisher scoring, with normal priors on the slope's logarithm and on the shift."""
    sides, places = np.nonzero(tally)
    counts, knots, y = tally[sides, places], _KNOTS[places], 1.0 - 2 * sides
    precisions = np.array([1.0, _PRIOR_SHIFT**-2])

    def logits_at(theta: Array) -> Array:
        return _PRIOR_SLOPE * np.exp(theta[0]) * (knots + theta[1] * y)

    def cost(theta: Array) -> float:
        return counts @ np.logaddexp(0, -logits_at(theta)) + precisions @ theta**2 / 2

    least = cost(theta := np.zeros(2))
    for _ in range(100):
        wrong = expit(-(logits := logits_at(theta)))
        jacobian = np.array([logits, _PRIOR_SLOPE * np.exp(theta[0]) * y])
        gradient = precisions * theta - jacobian @ (counts * wrong)
        information = jacobian * (counts * wrong * (1 - wrong)) @ jacobian.T + np.diag(precisions)
        information[0, 0] += max(gradient[0] - theta[0], 0)
        step = np.linalg.solve(information, -gradient)
        step /= max(np.abs(step).max(), 1.0)
        while (value := cost(theta + step)) > least and np.abs(step).max() > 1e-6:
            step /= 2
        theta, least = theta + step, value
        if np.abs(step).max() <= 1e-6:
            break
    slope = _PRIOR_SLOPE * float(np.exp(theta[0]))
    return Sigmoid(slope, slope * float(theta[1]), float(np.log(counts.sum())) + _VOUCHED)


def _shifts(
    space: Space, bends: PerBlock, bend: float, mass: float, count: int, ridge: float
) -> tuple[PerBlock, float]:
    """How far leaving a row out moves its score, for a slope of 1: h/(1 − h)/ℓ″, where h is its leverage.

    It is each row's own if those come cheaply, and else None and one for all, from their mean leverage.
    """
    rows = space.rows
    if not count:
        return None, 0.0
    if isinstance(space, KernelSpace) or (rows.in_memory and rows.n_columns > min(count, _WIDE)):
        return rows.split(_shifts_by_rows(space, np.concatenate(bends), ridge)), 0.0
    distinct = count_distinct(rows, rows.sweep(_positive, bends, reads_rows=False)[0])
    distinct = distinct if distinct < MOST_DISTINCT else count
    _, (bordered,) = rows.sweep(_hessian, bends)
    hessian, sums, total = bordered[:-2, :-2], bordered[-2, :-2], bordered[-2, -2]
    inverse = _inverse_factor(hessian - space.centred * np.outer(sums, sums) / total, ridge)
    freedom = space.centred + len(inverse) - np.einsum("ij,ij", inverse, inverse)
    leverage = min(freedom / distinct, _MOST_LEVERAGE)
    return None, leverage / (1 - leverage) * mass / bend


def _shifts_by_rows(space: Space, bends: Array, ridge: float) -> Array:
    """From the rows' inner products. h/(1 − h) is a row's bend times the variance of its left-out score.

    If too many rows bend for each to get its own, all get the variance that gives them the right sum of h.
    """
    gram = space.gram if isinstance(space, KernelSpace) else Gram.of(Linear(), space.rows)
    used = np.flatnonzero(bends)
    # Copies of a row are left out together.
    firsts, copies = distinct_places(row_keys(gram.X)[used], space.block.y[used])
    merged, places = np.bincount(copies, bends[used]).astype(float), used[firsts]
    heavy = merged >= _SLIGHT * (merged @ merged) / merged.sum()
    if len(merged) <= _OWN or np.count_nonzero(heavy) > _OWN:
        heavy[:] = True
    if len(stiff := merged[heavy]) <= _OWN:
        leverages = _leverages(gram, places[heavy], stiff, ridge, space.centred)[0].clip(0, 1 - 1e-8)
        variances = np.full(len(merged), np.median(own := leverages / (1 - leverages) / stiff))
        variances[heavy] = own
    else:
        freedom = _extrapolated_freedom(gram, places, merged, ridge, space.centred)
        freedom = min(freedom, _MOST_LEVERAGE * len(merged))
        if not isinstance(space, KernelSpace):
            freedom = min(freedom, space.rows.n_columns + space.centred)
        logs = np.log(merged)
        start = np.log(max(freedom, 1e-12) / merged.sum())
        variances = np.full(
            len(merged), np.exp(scalar_root(lambda x: expit(logs + x).sum() - freedom, start, 1.0))
        )
    shifts = np.zeros(len(bends))
    shifts[used] = (variances * np.bincount(copies, space.block.p[used]))[copies]
    return shifts


def _hessian(block: Block, bends: Array) -> tuple[None, Summary]:
    used = np.flatnonzero(bends)
    return None, (bordered_gram(block.load(), used, bends[used], block.y[used]),)


def _leverages(gram: Gram, places: Index, bends: Array, ridge: float, centred: bool) -> tuple[Array, Array]:
    """Those of some rows, if no others bent; and terms whose first k add up to the first k rows' freedom."""
    matrix, roots, shares = gram.block(places, places), np.sqrt(bends), centred * bends / bends.sum()
    means = matrix @ shares
    matrix = matrix - means - (means - means @ shares)[:, None]
    squares = _inverse_factor(roots[:, None] * matrix * roots, ridge) ** 2
    return 1 - squares.sum(axis=0) + shares, 1 - squares.sum(axis=1)


def _extrapolated_freedom(gram: Gram, places: Index, bends: Array, ridge: float, centred: bool) -> float:
    """The sum of many rows' leverages: that of an even sample and of half of it, continued as a power law."""
    sample = np.linspace(0, len(places) - 1, _SAMPLE).round().astype(np.intp)
    sample = np.r_[sample[::2], sample[1::2]]
    terms = _leverages(gram, places[sample], bends[sample], ridge, centred)[1]
    whole, half = terms.sum(), terms[: _SAMPLE // 2].sum()
    power = np.log2(np.clip(whole / half, 1, 2)) if half > 0 else 0.0
    return centred + whole * (len(places) / _SAMPLE) ** power


def _inverse_factor(matrix: Array, ridge: float) -> Array:
    """L⁻¹, where LLᵀ = I + matrix/ridge. It is I if the matrix is 0 or indefinite."""
    ridge, identity = max(ridge, _LEAST_RIDGE * np.trace(matrix)), np.eye(len(matrix))
    try:
        return inverse_cholesky(matrix / ridge + identity) if ridge > 0 else identity
    except LinAlgError:
        return identity
