"""A solver's points, made feasible, and both objectives there. Each kind of adversary has its own way."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dualsets._certificate.feasible import feasible
from dualsets._certificate.repair import Repair, break_ties, survey
from dualsets._kernels.gram import Product
from dualsets._losses.base import Loss
from dualsets._model.perturbations import Perturbation
from dualsets._model.spaces import Difference
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, Largest, PerBlock, Summary
from dualsets._rows.moments import class_totals, class_weights
from dualsets._sets.error_bars import ErrorBars, Scenario
from dualsets._sets.projection import LEAST_RATIO, repaired
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Matrix

# Multiplying α by this keeps αᵢ/pᵢ inside the domain when a user divides again.
INSIDE = 1 - 16 * EPS


@dataclass(frozen=True)
class Candidate:
    """What a solver returns: a primal and a dual point, neither of which need be feasible.

    `coef` and `intercept` are as the spec's space takes them, and `slopes` holds aᵢ = αᵢ/pᵢ for the blocks of
    its rows. `product` may pass on a product with the kernel matrix that is at hand, to be checked and used.
    `scenario` says how the dual moves perturbed rows; without one they move so as to hurt w most. Under a
    reweighting, `ratios` are each unit's q/p, and the slopes are αᵢ/qᵢ. `multipliers` are those of any
    constraints on w.
    """

    coef: Array
    intercept: float
    margin: float
    slopes: PerBlock
    n_iter: int
    product: Product | None = None
    scenario: Scenario | None = None
    ratios: Array | None = None
    multipliers: Array | None = None

    def with_dual_of(self, other: "Candidate") -> "Candidate":
        """This primal point beside another's dual point."""
        return replace(
            other, coef=self.coef, intercept=self.intercept, margin=self.margin, product=self.product
        )


@dataclass(frozen=True, eq=False)
class Bounds:
    """A feasible (w, b, ρ) with the primal's value, and a feasible α with v and each class's Σ pᵢℓ*(aᵢ)."""

    coef: Array
    intercept: float
    margin: float
    primal: float
    alpha: Any
    levels: Array
    difference: Difference
    scenario: Scenario | None = None
    # The dual point's q, by the caller's rows.
    weights: Array | None = None
    # Under constraints, v is what is left of Σ αᵢyᵢxᵢ once their pull u is taken from it. This is σ(u).
    support: float = 0.0
    # The largest αᵢ, which a Dask array could tell only while its cluster lives.
    heaviest: float | None = None


def bound_rows(perturbation: Perturbation | None, spec: Spec, candidate: Candidate, ties: bool) -> Bounds:
    """Where no label changes. Among equally good b and ρ it takes the middle, if it may break `ties`.

    The dual of perturbed rows is the ordinary one on the rows as the scenario moves them, and that of
    reweighted rows is the ordinary one at the candidate's q. The primal is always at the worst that w allows.
    """
    space, rows, offsets, domain = spec.space, spec.space.rows, spec.offsets, spec.loss.conjugate_domain
    coef, support = candidate.coef, 0.0
    if (polyhedron := spec.constraints) is not None:
        coef = feasible(polyhedron, spec.regularizer, coef, space.finite_units)
    w, product = space.weigh(coef, candidate.product)
    shrink = spec.regularizer.inward(w)
    coef, w, scores = shrink * coef, w.scaled(shrink), space.scores(product, shrink)
    bars = radii = scenario = by_row = None
    if perturbation is not None:
        scenario = candidate.scenario or perturbation.bars.worst_for(coef)
        by_row = None if scenario.by_row is None else rows.scatter(scenario.by_row)
        bars, radii = perturbation.by_blocks(rows)
    masses, weights = spec.data.masses, None
    if (worst := spec.worst_mean) is not None:
        p, ties = worst.units.p, False
        ratios = repaired(worst.weights, np.ones(len(p)) if candidate.ratios is None else candidate.ratios, p)
        rows, masses = worst.reweighted(rows, ratios), worst.class_masses(ratios)
        weights = worst.units.row_weights(np.where(ratios > LEAST_RATIO, ratios, 0.0))
    state, (sums, room, full) = rows.sweep(
        survey, candidate.slopes, scores, radii, coef=coef, domain=domain, bars=bars
    )
    intercept, margin = offsets.held(candidate.intercept, candidate.margin)
    if ties:
        intercept, margin = break_ties(spec, state, full, intercept, margin)

    slopes, (losses, class_sums) = rows.sweep(
        _measure,
        state,
        radii,
        by_row,
        space.score_rounding(coef),
        loss=spec.loss,
        summary=spec.summary,
        repair=Repair.plan(offsets, domain, masses, sums, room),
        offsets=(intercept, margin),
        class_sums=space.class_sums,
        bars=bars,
        scenario=scenario and scenario._replace(by_row=None),
    )
    alpha, (levels, top) = rows.sweep(_weights, slopes, reads_rows=False, loss=spec.loss, factor=1.0)
    difference = space.difference(alpha := rows.gather(alpha), class_sums, product)
    if polyhedron is not None:
        multipliers = polyhedron.allowed(candidate.multipliers)
        difference = space.reduced(difference, polyhedron.pull(multipliers))
        support = polyhedron.support(multipliers)
    if (factor := spec.regularizer.dual_inward(difference.v)) < 1:
        alpha, (levels, top) = rows.sweep(_weights, slopes, reads_rows=False, loss=spec.loss, factor=factor)
        alpha, difference = rows.gather(alpha), difference.scaled(factor)
    primal = spec.primal_value(spec.mean(losses), margin, w)
    parts = scenario, weights, factor * support, float(top.value)
    return Bounds(coef, intercept, margin, primal, alpha, levels, difference, *parts)


def _measure(
    block: Block,
    state: tuple[Array, Array],
    radii: Matrix,
    by_row: Array | None,
    rounding: Array | None,
    loss: Loss,
    summary: Callable[[Array, Array], Array],
    repair: Repair,
    offsets: tuple[float, float],
    class_sums: Callable[[Block, Array], Array | float],
    bars: ErrorBars | None,
    scenario: Scenario,
) -> tuple[Array, Summary]:
    """The repaired slopes, with the sums Σ pᵢ ℓ(zᵢ) and z± = Σ αᵢxᵢ."""
    (slopes, signed_scores), (intercept, margin) = state, offsets
    slopes = repair(slopes, block.y)
    alpha = block.p * slopes * INSIDE
    sums = class_sums(block, alpha)
    if bars is not None:
        weights = class_weights(block, alpha * block.y)
        sums = sums - bars.displacement(radii, scenario._replace(by_row=by_row), weights)
    z = margin - block.y * intercept - signed_scores
    # Rounding of the scores averages out along a slope, but at a kink it can only add to the loss.
    losses = loss(z) if rounding is None else (loss(z - rounding) + loss(z + rounding)) / 2
    return slopes, ([summary(block.p, losses)], sums)


def _weights(block: Block, slopes: Array, loss: Loss, factor: float) -> tuple[Array, Summary]:
    """α for factor·slopes, with the sums c± = Σ pᵢ ℓ*(aᵢ) and the largest αᵢ."""
    slopes = slopes if factor == 1 else factor * slopes
    levels = class_totals(block, block.p * loss.conjugate(slopes))
    return (alpha := block.p * slopes * INSIDE), (levels, Largest(alpha.max(initial=0.0)))
