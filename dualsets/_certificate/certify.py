"""The one certificate: both objectives, recomputed at feasible points."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._certificate.repair import Repair, break_ties, survey
from dualsets._certificate.solution import Solution
from dualsets._kernels.gram import Product
from dualsets._losses.base import Loss
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._rows.moments import class_weights
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only

# Two sets count as meeting when they are this close, as a share of the rows' spread.
MEETING = 1e-7
# The least size of the objective, as a share of its terms at w = 0: with ρ held, and with ρ fitted.
_FLOORS = (1e-6, 1e-3)


@dataclass(frozen=True)
class Candidate:
    """What a solver returns: a primal and a dual point, neither of which need be feasible.

    `coef` and `intercept` are as the spec's space takes them, and `slopes` holds aᵢ = αᵢ/pᵢ for the blocks of
    its rows. `product` may pass on a product with the kernel matrix that is at hand, to be checked and used.
    """

    coef: Array
    intercept: float
    margin: float
    slopes: PerBlock
    n_iter: int
    product: Product | None = None


def objective_size(spec: Spec, *values: float) -> float:
    """What the gap is divided by, so that no change of units alters the ratio: the largest |value|.

    So that an optimum near 0 can be certified, it has a floor, which is higher where ρ is fitted and the
    objective's terms can cancel.
    """
    return max(*map(abs, values), _FLOORS[spec.offsets.fit_margin] * spec.trivial.size, 1e-300)


def relative_gap(spec: Spec, primal: float, dual: float) -> float:
    if not np.isfinite(primal - dual):
        return np.inf
    return abs(primal - dual) / objective_size(spec, primal, dual)


def certify(spec: Spec, candidate: Candidate, tol: float, *, changed: bool = False) -> Solution:
    """Repair the candidate, and bound the optimum from both sides.

    `changed` says that the candidate solves some other problem, such as one with a user's constraints.
    Its classifier is then kept as it is, and the status is "uncertified".
    """
    space, rows, offsets, masses = spec.space, spec.space.rows, spec.offsets, spec.data.masses
    if not np.isfinite([np.abs(candidate.coef).max(initial=0), candidate.intercept, candidate.margin]).all():
        raise FloatingPointError("The solver diverged. Rescale the features, or regularize more strongly.")

    # The primal point.
    w, product = space.weigh(candidate.coef, candidate.product)
    shrink, domain = spec.regularizer.inward(w), spec.loss.conjugate_domain
    coef, w, scores = shrink * candidate.coef, w.scaled(shrink), space.scores(product, shrink)
    state, (sums, room, full, edges) = rows.sweep(survey, candidate.slopes, scores, coef=coef, domain=domain)
    intercept, margin = offsets.held(candidate.intercept, candidate.margin)
    if not changed:
        intercept, margin = break_ties(spec, full, edges.value, intercept, margin)

    # The dual point, and both objectives.
    alpha, (loss, levels, class_sums) = rows.sweep(
        _measure,
        state,
        loss=spec.loss,
        repair=Repair.plan(offsets, domain, masses, sums, room),
        intercept=intercept,
        margin=margin,
        class_sums=space.class_sums,
    )
    alpha = rows.gather(alpha)
    v, separation, points = space.difference(alpha, class_sums, product)
    primal, dual = spec.primal_value(loss, margin, w), spec.dual_value(levels.sum(), v)

    # w = 0 is optimal if a dual point with v = 0 attains its value, or if the rows are all one point.
    trivial, certifiable = spec.trivial, not (changed or space.indefinite)
    attained = trivial.value + levels.sum() <= MEETING * trivial.size + 1e-20 or not space.spread
    overlap = bool(separation <= MEETING and attained and not changed)
    if overlap:
        coef, intercept, margin = np.zeros_like(coef), trivial.intercept, trivial.margin
        primal = trivial.value
    # A loss with no scale of its own has the optimum 0 there, and only the sets' distance can be measured.
    ratio = separation if overlap and not trivial.size else relative_gap(spec, primal, dual)
    if certifiable and dual > primal and ratio <= tol:
        dual = primal

    return Solution(
        status="uncertified" if not certifiable else "optimal" if ratio <= tol else "inaccurate",
        primal_value=primal,
        dual_value=dual,
        relative_gap=float(ratio),
        margin=float(margin),
        _alpha=_compact(alpha),
        closest_points=tuple(read_only(points)) if offsets.geometric and points is not None else None,
        levels=(float(levels[0]), float(levels[1])) if offsets.geometric else None,
        distance=v.length if offsets.geometric else None,
        overlap=overlap,
        n_iter=candidate.n_iter,
        _function=space.function(coef, intercept),
        _spec=spec if spec.has_sets else None,
    )


def _measure(
    block: Block,
    state: tuple[Array, Array],
    loss: Loss,
    repair: Repair,
    intercept: float,
    margin: float,
    class_sums: Callable[[Block, Array], Array | float],
) -> tuple[Array, Summary]:
    """α, with the sums Σ pᵢ ℓ(zᵢ), c± = Σ pᵢ ℓ*(aᵢ) and z± = Σ αᵢxᵢ."""
    slopes, signed_scores = state
    slopes = repair(slopes, block.y)
    # The last factor keeps αᵢ/pᵢ inside the domain when a user divides again.
    alpha = block.p * slopes * (1 - 16 * EPS)
    total = block.p @ loss(margin - block.y * intercept - signed_scores)
    levels = class_weights(block, block.p * loss.conjugate(slopes)).sum(axis=1)
    return alpha, (total, levels, class_sums(block, alpha))


def _compact(alpha: Any) -> Any:
    thin = isinstance(alpha, np.ndarray) and len(alpha) > 1000 and np.count_nonzero(alpha) < len(alpha) / 8
    return sparse.csr_array(alpha[None]) if thin else alpha
