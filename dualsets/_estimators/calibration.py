"""Calibrated probabilities: a sigmoid of f, with no second fit.

Its slope is fitted to the scores that the training rows would have had if each had been left out. Those
come from one Newton step, in which every row has the same leverage, as in generalized cross-validation.
"""

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import brentq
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


def sigmoid_slope(spec: Spec, solution: Solution) -> float:
    """The a > 0 of P(+1|x) = 1 / (1 + exp(−a·f(x)))."""
    spec = spec.narrow
    space, loss, margin = spec.space, spec.loss, solution.margin
    unit = margin - flat if np.isfinite(flat := flat_point(loss)) else _PLAIN_UNIT
    located = space.locate(solution._function)
    assert located is not None
    coef, intercept = located
    w, product = space.weigh(coef)
    if not w.length or unit <= 0:
        # A constant f should give the classes' shares.
        log_odds = np.log(np.divide(*spec.data.masses))
        return float(log_odds / intercept) if log_odds * intercept > 0 else 1.0

    rows = space.rows
    at = {"loss": loss, "margin": margin}
    scores, (pull,) = rows.sweep(_scores, space.scores(product), coef=coef, intercept=intercept, **at)
    bends, (bend, mass, count) = rows.sweep(_bends, scores, reads_rows=False, step=_STEP * unit, **at)
    shift = 0.0
    if count:
        distinct = count_distinct(rows, rows.sweep(_positive, bends, reads_rows=False)[0])
        # At the optimum v = ridge·w, so that w·v gives the penalty to which a ball amounts.
        freedom = _degrees_of_freedom(space, bends, count, pull / w.length**2)
        leverage = min(freedom / (distinct if distinct < MOST_DISTINCT else count), _MOST_LEVERAGE)
        shift = leverage / (1 - leverage) * mass / bend
    _, (tally,) = rows.sweep(_tally, scores, reads_rows=False, shift=shift, unit=unit, **at)
    return _most_probable_slope(count_distinct(rows) * tally) / unit


def _scores(
    block: Block, known: Array | None, coef: Array, intercept: float, loss: Loss, margin: float
) -> tuple[Array, Summary]:
    """y·f, and w·v."""
    inner = block.y * (block.load() @ coef if known is None else known)
    scores = inner + block.y * intercept
    return scores, ((block.p * inner) @ loss.derivative(margin - scores),)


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
    """The weight at each knot, of the left-out scores. Each is shared between its two nearest knots."""
    left_out = (scores - shift * loss.derivative(margin - scores)) / unit
    places = np.clip(np.arcsinh(left_out / _FINEST) / _SPACING - _FIRST_KNOT, 0, len(_KNOTS) - 2)
    below = places.astype(np.intp)
    upper = block.p * (places - below)
    return None, (np.bincount(np.r_[below, below + 1], np.r_[block.p - upper, upper], len(_KNOTS)),)


def _most_probable_slope(counts: Array) -> float:
    """Logistic regression through 0, with a standard normal prior on log(slope / `_PRIOR_SLOPE`)."""
    knots, counts = _PRIOR_SLOPE * _KNOTS[counts > 0], counts[counts > 0]

    def derivative(log_ratio: float) -> float:
        logits = np.exp(log_ratio) * knots
        return log_ratio - counts @ (logits * expit(-logits))

    return _PRIOR_SLOPE * float(np.exp(brentq(derivative, -20, 20)))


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
