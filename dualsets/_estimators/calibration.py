"""Calibrated probabilities: a sigmoid of f, with no second fit.

Its slope and offset are fitted to the scores that the training rows would have had if each had been left
out. Those come from one Newton step, in which every row has the same leverage, as in generalized
cross-validation.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit

from dualsets._certificate.solution import Solution
from dualsets._estimators.radius import flat_point
from dualsets._kernels.functions import Linear
from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._model.spaces import KernelSpace, Space
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._rows.distinct import MOST_DISTINCT, count_distinct
from dualsets._rows.matrix import bordered_gram
from dualsets._utils.types import Array

# Scores are in units of the margin, ρ less the z at which ℓ′ is 0. In those, the truncated quadratic's true
# slope is 2 for Gaussian classes that coincide and 4 for distant ones, and shrinking w raises it.
_PRIOR_SLOPE = 4.0
# The prior's standard deviation of the f at which the sigmoid is ½, in those units. Its mean is 0.
_PRIOR_SHIFT = 0.3
# The unit for a loss whose slope is never 0. The prior is then the slope that the exponential loss implies.
_PLAIN_UNIT = 2.0
# Scores are tallied on these knots, which are dense near 0. The first one bounds the say of a far row.
_FINEST, _SPACING, _FIRST_KNOT = 1e-4, 0.04, -275
_KNOTS = _FINEST * np.sinh(_SPACING * np.arange(_FIRST_KNOT, 300))
# The step of the difference that gives ℓ″, in units of the margin.
_STEP = 1e-4
# The largest order of a matrix that is factored for rows in memory.
_ORDER = 1024
# The least ridge, as a share of the Hessian's trace. A radius that does not bind has none.
_LEAST_RIDGE = 1e-12
# The leverage is 1 where the rows are interpolated, and the step is then 0/0.
_MOST_LEVERAGE = 0.999


class Sigmoid(NamedTuple):
    """Log odds of slope·f + offset, with a positive slope."""

    slope: float
    offset: float = 0.0


def margin_unit(loss: Loss, margin: Array | float) -> Array:
    """The size of f: ρ less the z at which ℓ′ is 0."""
    return np.asarray(margin - flat if np.isfinite(flat := flat_point(loss)) else _PLAIN_UNIT + 0 * margin)


def fit_sigmoid(spec: Spec, solution: Solution) -> Sigmoid:
    """For one two-class problem."""
    if (tally := left_out_tally(spec, solution)) is None:
        # A constant f should give the classes' shares.
        log_odds, intercept = np.log(np.divide(*spec.data.masses)), solution.intercept
        return Sigmoid(float(log_odds / intercept) if log_odds * intercept > 0 else 1.0)
    slope, offset = most_probable_sigmoid(tally)
    return Sigmoid(slope / float(margin_unit(spec.loss, solution.margin)), offset)


def left_out_tally(spec: Spec, solution: Solution) -> Array | None:
    """Each class's distinct rows at each knot of the left-out y·f, in its unit. None if f is constant."""
    spec = spec.narrow
    space, loss, margin = spec.space, spec.loss, solution.margin
    unit = float(margin_unit(loss, margin))
    located = space.locate(solution._function)
    assert located is not None
    coef, intercept = located
    w, product = space.weigh(coef)
    if not w.length or unit <= 0:
        return None

    rows = space.rows
    at = {"loss": loss, "margin": margin}
    alpha = None if spec.worst_mean is None else rows.scatter(solution.alpha)
    scores, (pull,) = rows.sweep(_scores, space.scores(product), alpha, coef=coef, intercept=intercept, **at)
    bends, (bend, mass, count) = rows.sweep(_bends, scores, reads_rows=False, step=_STEP * unit, **at)
    shift = 0.0
    if count:
        distinct = count_distinct(rows, rows.sweep(_positive, bends, reads_rows=False)[0])
        # At the optimum v = ridge·w, so that w·v gives the penalty to which a ball amounts.
        freedom = _degrees_of_freedom(space, bends, count, pull / w.length**2)
        leverage = min(freedom / (distinct if distinct < MOST_DISTINCT else count), _MOST_LEVERAGE)
        shift = leverage / (1 - leverage) * mass / bend
    _, (tally,) = rows.sweep(_tally, scores, reads_rows=False, shift=shift, unit=unit, **at)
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
    block: Block, scores: Array, loss: Loss, margin: float, shift: float, unit: float
) -> tuple[None, Summary]:
    """Each class's weight at each knot, of the left-out scores. Each is shared between two knots."""
    left_out = (scores - shift * loss.derivative(margin - scores)) / unit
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
    return Sigmoid(slope, slope * float(theta[1]))


def _degrees_of_freedom(space: Space, bends: PerBlock, count: int, ridge: float) -> float:
    """tr H(H + ridge)⁻¹ for the Hessian H = Σ bendsᵢ·xᵢxᵢᵀ, and 1 for an intercept. `count` rows bend."""
    rows = space.rows
    if isinstance(space, KernelSpace):
        return space.centred + _freedom_by_rows(space, space.gram, bends, ridge)
    if rows.in_memory and rows.n_columns > min(count, _ORDER):
        freedom = _freedom_by_rows(space, Gram.of(Linear(), rows), bends, ridge)
        return space.centred + min(freedom, rows.n_columns)
    _, (bordered,) = rows.sweep(_hessian, bends)
    hessian, sums, total = bordered[:-2, :-2], bordered[-2, :-2], bordered[-2, -2]
    return space.centred + _shares(hessian - space.centred * np.outer(sums, sums) / total, ridge).sum()


def _hessian(block: Block, bends: Array) -> tuple[None, Summary]:
    used = np.flatnonzero(bends)
    return None, (bordered_gram(block.load(), used, bends[used], block.y[used]),)


def _freedom_by_rows(space: Space, gram: Gram, per_block: PerBlock, ridge: float) -> float:
    """From the kernel matrix of the rows that bend.

    If they are many, it is found for an even sample and for half of that, and continued as a power law.
    """
    bends = space.rows.gather(per_block)[gram.numbers]
    used = np.flatnonzero(bends)
    sample = used[np.linspace(0, len(used) - 1, min(len(used), _ORDER)).round().astype(np.intp)]
    sample = np.r_[sample[::2], sample[1::2]]
    matrix, bends = gram.block(sample, sample), bends[sample]
    if space.centred:
        means = matrix @ bends / bends.sum()
        matrix = matrix - means - (means - means @ bends / bends.sum())[:, None]
    roots = np.sqrt(bends)
    shares = _shares(roots[:, None] * matrix * roots, ridge)
    whole, half = shares.sum(), shares[: len(sample) // 2].sum()
    return whole * (len(used) / len(sample)) ** np.log2(np.clip(whole / half, 1, 2)) if half > 0 else whole


def _shares(matrix: Array, ridge: float) -> Array:
    """Terms whose first k add up to tr M(M + ridge)⁻¹ for the leading k × k block M. 0 if indefinite."""
    ridge, order = max(ridge, _LEAST_RIDGE * np.trace(matrix)), len(matrix)
    if ridge <= 0:
        return np.zeros(order)
    factor, failed = lapack.dpotrf(matrix / ridge + np.eye(order), lower=True)
    if failed:
        return np.zeros(order)
    inverse = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
    return 1 - np.einsum("ij,ij->i", inverse, inverse)
