"""The one certificate: both objectives, recomputed at feasible points."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._certificate.repair import Repair, break_ties, survey
from dualsets._certificate.solution import Solution
from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._model.functions import KernelFunction, LinearFunction
from dualsets._model.problem import Problem
from dualsets._rows.base import Block, PerBlock
from dualsets._rows.moments import class_weights
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only

# Two sets count as meeting when they are this close, as a share of the rows' spread.
MEETING = 1e-7


@dataclass(frozen=True)
class Candidate:
    """What a solver returns: a primal and a dual point, neither of which need be feasible.

    In a linear problem, `coef` and `intercept` are in the coordinates of `problem._frame`. With a kernel,
    `coef` holds a weight βᵢ for each row of the Gram matrix, and w = Σ βᵢ k(xᵢ, ·). `slopes` holds
    aᵢ = αᵢ/pᵢ for the blocks of `problem._rows`. `product` may pass on a pair (c, K @ c) that is at hand.
    """

    coef: Array
    intercept: float
    margin: float
    slopes: PerBlock
    n_iter: int
    product: tuple[Array, Array] | None = None


def objective_size(problem: Problem, *values: float) -> float:
    """What the gap is divided by, so that no change of units alters the ratio: the largest |value|.

    So that an optimum near 0 can be certified, it has a floor, which is a share of the objective's terms
    at w = 0. The share is 1e-3 if ρ is fitted, when the terms can cancel, and 1e-6 if not.
    """
    return max(*map(abs, values), (1e-3 if problem.fit_margin else 1e-6) * problem._trivial.size, 1e-300)


def relative_gap(problem: Problem, primal: float, dual: float) -> float:
    if not np.isfinite(primal - dual):
        return np.inf
    return abs(primal - dual) / objective_size(problem, primal, dual)


def certify(problem: Problem, candidate: Candidate, tol: float, *, changed: bool = False) -> Solution:
    """Repair the candidate, and bound the optimum from both sides.

    `changed` says that the candidate solves some other problem, such as one with a user's constraints.
    Its classifier is then kept as it is, and the status is "uncertified".
    """
    rows, gram, offsets, masses = problem._rows, problem._gram, problem._offsets, problem._data.masses
    coef, product = candidate.coef, candidate.product
    if not np.isfinite([np.abs(coef).max(initial=0), candidate.intercept, candidate.margin]).all():
        raise FloatingPointError("The solver diverged. Rescale the features, or regularize more strongly.")

    # The primal point.
    image = coef if gram is None else gram.dot(coef, product)
    squared_norm, shrink = abs(float(coef @ image)) + _rounding(gram, coef), 1.0
    if problem.radius is not None and squared_norm > problem.radius**2:
        shrink = problem.radius / np.sqrt(squared_norm)
    coef, image, squared_norm = shrink * coef, shrink * image, shrink**2 * squared_norm
    scores = None if gram is None else problem._split(image)
    state, (sums, room, full, edges) = rows.sweep(
        survey, candidate.slopes, scores, coef=coef, domain=problem.loss.conjugate_domain
    )
    intercept = candidate.intercept if problem.fit_intercept else 0.0
    margin = candidate.margin if problem.fit_margin else 0.0
    if not changed:
        intercept, margin = break_ties(offsets, masses, full, edges.value, intercept, margin)

    # The dual point, and both objectives.
    alpha, (loss, levels, points) = rows.sweep(
        _measure,
        state,
        loss=problem.loss,
        repair=Repair.plan(offsets, masses, sums, room),
        intercept=intercept,
        margin=margin,
        linear=gram is None,
    )
    alpha = rows.gather(alpha)
    if gram is None:
        distance, origin = float(np.linalg.norm(points[0] - points[1])), problem._frame[2]
        scales = problem._column_scales
        separation = float(np.max(np.abs(points[0] - points[1]) / np.where(scales > 0, scales, np.inf)))
    else:
        signed = alpha[gram.numbers] * rows.whole("A kernel").y
        square, rounding = abs(signed @ gram.dot(signed, product or (coef, image))), _rounding(gram, signed)
        distance = float(np.sqrt(square + rounding))
        separation = np.sqrt(max(square - rounding, 0)) / problem._spread if problem._spread else 0.0
    primal = problem._primal_value(loss, margin, squared_norm)
    dual = problem._dual_value(levels.sum(), distance)

    # w = 0 is optimal if a dual point with v = 0 attains its value.
    trivial, certifiable = problem._trivial, not (changed or (gram is not None and gram.indefinite))
    attained = trivial.value + levels.sum() <= MEETING * trivial.size + 1e-20
    overlap = bool(separation <= MEETING and attained and not changed)
    if overlap:
        coef, intercept, margin = np.zeros_like(coef), trivial.intercept, trivial.margin
        primal = trivial.value
    # A loss with no scale of its own has the optimum 0 there, and only the sets' distance can be measured.
    ratio = separation if overlap and not trivial.size else relative_gap(problem, primal, dual)
    if certifiable and dual > primal and ratio <= tol:
        dual = primal

    function: LinearFunction | KernelFunction
    if gram is None:
        function = LinearFunction(coef, float(intercept - coef @ origin))
    else:
        used = np.flatnonzero(coef)
        function = KernelFunction(
            gram.kernel,
            gram.points[used],
            gram.numbers[used],
            coef[used],
            float(intercept),
            problem.X.shape[1],
        )
    geometric = problem._geometric
    return Solution(
        status="uncertified" if not certifiable else "optimal" if ratio <= tol else "inaccurate",
        primal_value=primal,
        dual_value=dual,
        relative_gap=float(ratio),
        margin=float(margin),
        _alpha=_compact(alpha),
        closest_points=tuple(read_only(points + origin)) if geometric and gram is None else None,
        levels=(float(levels[0]), float(levels[1])) if geometric else None,
        distance=distance if geometric else None,
        overlap=overlap,
        n_iter=candidate.n_iter,
        _function=function,
        _problem=problem if geometric and gram is None and rows.in_memory else None,
    )


def _measure(
    block: Block,
    state: tuple[Array, Array],
    loss: Loss,
    repair: Repair,
    intercept: float,
    margin: float,
    linear: bool,
) -> tuple[Array, tuple[Any, ...]]:
    """α, with the sums Σ pᵢ ℓ(zᵢ), c± = Σ pᵢ ℓ*(aᵢ) and z± = Σ αᵢxᵢ."""
    slopes, margins = state
    slopes = repair(slopes, block.y)
    # The last factor keeps αᵢ/pᵢ inside the domain when a user divides again.
    alpha = block.p * slopes * (1 - 16 * EPS)
    total = block.p @ loss(margin - block.y * intercept - margins)
    levels = class_weights(block, block.p * loss.conjugate(slopes)).sum(axis=1)
    return alpha, (total, levels, class_weights(block, alpha) @ block.load() if linear else 0.0)


def _compact(alpha: Any) -> Any:
    thin = isinstance(alpha, np.ndarray) and len(alpha) > 1000 and np.count_nonzero(alpha) < len(alpha) / 8
    return sparse.csr_array(alpha[None]) if thin else alpha


def _rounding(gram: Gram | None, weights: Array) -> float:
    """What rounding in K's entries may hide of a squared norm. It is counted against the solution."""
    return 0.0 if gram is None else 4 * EPS * float(weights**2 @ np.abs(gram.diagonal))
