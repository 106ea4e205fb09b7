"""Both sides of the duality in CVXPY. Each side's multipliers are the other side's point."""

from collections.abc import Callable
from dataclasses import replace
from functools import singledispatch
from typing import Any

import cvxpy as cp
import numpy as np

from dualsets._model.flips import LabelFlips
from dualsets._model.offsets import from_class_shifts
from dualsets._model.perturbations import Perturbation
from dualsets._rows.matrix import squared_norms
from dualsets._sets.error_bars import Scenario
from dualsets._sets.family import UncertaintySet
from dualsets._solvers.conic import flips
from dualsets._solvers.conic.constrained import dual_price, primal_price
from dualsets._solvers.conic.frame import Frame, Point
from dualsets._solvers.conic.moves import Moves
from dualsets._solvers.conic.parts import Model, Weights, linked, offset_sums
from dualsets._solvers.conic.reweighted import mean_conjugate, mean_loss
from dualsets._utils.types import Array, Expression

# A row is far if its length is this many times the spread.
_FAR = 100


@singledispatch
def primal_model(perturbation: Perturbation | None, frame: Frame) -> Model:
    """min −2ρ + Σ pᵢ ℓ(ρ − yᵢ(w·xᵢ + b) + σᵢ(w)) + R(w)."""
    unknowns, z = Weights.of(frame), cp.Variable(len(frame.p))
    price, limits, pushes = primal_price(frame, unknowns.w)
    losses = mean_loss(frame, z)
    if perturbation is None:
        units = _row_units(frame)
        excess = (unknowns.violations - z) / units
        violations = excess <= 0 if units.max() > 1 else excess == 0
    else:
        units, moves = np.ones(len(frame.p)), Moves.of(perturbation.bars, frame.numbers)
        argument = moves.argument(unknowns.w)
        copy = cp.Variable(argument.shape)
        violations, pull = unknowns.violations + moves.support(copy) <= z, argument == copy
        limits = [*limits, pull]

    def read(weight: float) -> Point:
        alpha = violations.dual_value / weight / units
        scenario = None if perturbation is None else moves.scenario(alpha, pull.dual_value / weight)
        slopes, ratios = losses.read(alpha, weight)
        return unknowns.point(slopes, scenario, ratios)._replace(multipliers=pushes(weight))

    objective = losses.value - 2 * unknowns.rho + price
    return Model(objective, [violations, *limits, *losses.constraints], read, unknowns.expressions)


def _row_units(frame: Frame) -> Array:
    """Those of the rows' constraints. If the loss never falls, a far row's z need not follow its score."""
    if frame.spec.loss.conjugate_domain[0] < 0:
        return np.ones(len(frame.p))
    return np.sqrt(np.maximum(np.sqrt(squared_norms(frame.X)) / _FAR, 1))


@singledispatch
def dual_model(perturbation: Perturbation | None, frame: Frame) -> Model:
    """The generalized minimum-distance problem, or the plain dual where ρ or b is held."""
    alpha = cp.multiply(frame.p, cp.Variable(len(frame.p)))
    return (_minimum_distance if frame.spec.offsets.geometric else _plain_dual)(frame, alpha, perturbation)


def _minimum_distance(frame: Frame, alpha: Expression, perturbation: Perturbation | None) -> Model:
    """min c₊ + c₋ + R*(z₊ − z₋), with z± ∈ U±[c±]."""
    points, levels, members, clouds, unmoved = [], [], [], [], []
    shifts, cones, scenario = _moved(frame, alpha, perturbation)
    for sign, shift in zip((1, -1), shifts, strict=True):
        family = UncertaintySet(frame.spec.loss, frame.X, frame.y, label=sign, sample_weight=frame.p)
        # A column can be all but constant in one class, and its spread there is then no unit for z.
        family._cloud = replace(family._cloud, scales=frame.scales)
        unmoved.append(cp.multiply(frame.scales, cp.Variable(len(frame.scales))))
        points.append(unmoved[-1] - sign * shift)
        levels.append(cp.Variable())
        members.append(family.constraints(unmoved[-1], levels[-1], alpha=alpha[frame.y == sign]))
        clouds.append(family._cloud)
    v, link, coef = linked(frame, points[0] - points[1])
    price, limits, pushes = dual_price(frame, v)

    def read(weight: float) -> Point:
        # ±w is also the multiplier of each z± = Σ αᵢxᵢ. A user's change to z₊ − z₋ adds to both of those,
        # and belongs to w. A change to one point adds to one, and only reshapes that set.
        own = [
            -sign * tie.dual_value / frame.scales for sign, (_, tie, *_) in zip((1, -1), members, strict=True)
        ]
        w = np.median([coef(), *own], axis=0)
        # The multipliers of Σ αᵢ = 1 are −(ρ − b) and −(ρ + b), for the class's own w and origin.
        shifts = (
            float(sign * (u @ cloud.origin + (w - u) @ z.value) - total.dual_value) / weight
            for sign, u, cloud, z, (total, *_) in zip((1, -1), own, clouds, unmoved, members, strict=True)
        )
        return Point(
            w / weight, *from_class_shifts(*shifts), alpha.value / frame.p, scenario(), None, pushes(weight)
        )

    expressions = {"alpha": alpha, "points": points, "levels": levels}
    constraints = [link, *limits, *members[0], *members[1], *cones]
    return Model(levels[0] + levels[1] + price, constraints, read, expressions)


def _plain_dual(frame: Frame, alpha: Expression, perturbation: Perturbation | None) -> Model:
    """min Σ pᵢ ℓ*(αᵢ/pᵢ) + R*(v), with v = Σ αᵢyᵢxᵢ."""
    cost, domain, weights = mean_conjugate(frame, alpha)
    shifts, cones, scenario = _moved(frame, alpha, perturbation)
    v, link, coef = linked(frame, frame.X.T @ cp.multiply(frame.y, alpha) - shifts[0] - shifts[1])
    price, limits, pushes = dual_price(frame, v)
    sums, offsets = offset_sums(frame, alpha)

    def read(weight: float) -> Point:
        slopes, ratios = weights(alpha.value, weight)
        return Point(coef() / weight, *offsets(weight), slopes, scenario(), ratios, pushes(weight))

    return Model(cost + price, [*domain, link, *limits, *sums, *cones], read, {"alpha": alpha})


def _moved(
    frame: Frame, alpha: Expression, perturbation: Perturbation | None
) -> tuple[tuple[Any, ...], list[Any], Callable[[], Scenario | None]]:
    """Each class's Σ αᵢgᵢ, the constraints on them, and a function that reads the scenario."""
    if perturbation is None:
        return (0.0, 0.0), [], lambda: None
    bars, numbers = perturbation.bars, frame.numbers
    positive, negative = (
        bars.of_rows(numbers[rows]).member(alpha[rows], len(frame.scales))
        for rows in (frame.y > 0, frame.y < 0)
    )

    def scenario() -> Scenario:
        moves = Moves.of(bars, numbers)
        return moves.scenario(alpha.value, moves.joined(positive.pull(), negative.pull(), frame.y))

    return (positive.point, negative.point), [*positive.constraints, *negative.constraints], scenario


primal_model.register(LabelFlips, flips.primal_model)
dual_model.register(LabelFlips, flips.dual_model)


def model_of(frame: Frame, side: str) -> Model:
    return {"primal": primal_model, "dual": dual_model}[side](frame.adversary, frame)
