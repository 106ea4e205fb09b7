"""Both sides of the duality in CVXPY. Each side's multipliers are the other side's point."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import cvxpy as cp
import numpy as np

from dualsets._model.offsets import from_class_shifts
from dualsets._sets.family import UncertaintySet, conjugate_cost
from dualsets._solvers.conic.frame import Frame
from dualsets._utils.types import Array, Expression

# w, b, ρ and α.
Point = tuple[Array, float, float, Array]


@dataclass(frozen=True, eq=False)
class Model:
    """Minimize weight·`objective` under `constraints`, then `read(weight)`. All is in the frame's units."""

    objective: Expression
    constraints: list[Any]
    read: Callable[[float], Point]
    expressions: dict[str, Any]


def primal_model(frame: Frame) -> Model:
    """min −2ρ + Σ pᵢ ℓ(ρ − yᵢ(w·xᵢ + b)), with ‖w‖ ≤ radius or + penalty/2·‖w‖²."""
    spec, (m, d) = frame.spec, frame.X.shape
    w, z = cp.Variable(d) / frame.scales, cp.Variable(m)
    b, rho = (cp.Variable() if free else cp.Constant(0.0) for free in spec.offsets.free)
    violations = rho - cp.multiply(frame.y, frame.X @ w + b) == z
    price, limits = frame.regularizer.primal_form(w)
    objective, constraints = frame.p @ spec.loss.expression(z) - 2 * rho + price, [violations, *limits]

    def read(weight: float) -> Point:
        return w.value, float(b.value), float(rho.value), violations.dual_value / weight

    return Model(objective, constraints, read, {"w": w, "b": b, "rho": rho})


def dual_model(frame: Frame) -> Model:
    """The generalized minimum-distance problem, or the plain dual where ρ or b is held."""
    alpha = cp.multiply(frame.p, cp.Variable(len(frame.p)))
    return _minimum_distance(frame, alpha) if frame.spec.offsets.geometric else _plain_dual(frame, alpha)


def _minimum_distance(frame: Frame, alpha: Expression) -> Model:
    """min c₊ + c₋ + radius·‖z₊ − z₋‖, or + ‖z₊ − z₋‖²/(2·penalty), with z± ∈ U±[c±]."""
    points, levels, members, origins = [], [], [], []
    for sign in (1, -1):
        family = UncertaintySet(frame.spec.loss, frame.X, frame.y, label=sign, sample_weight=frame.p)
        # A column can be all but constant in one class, and its spread there is then no unit for z.
        family._cloud = replace(family._cloud, scales=frame.scales)
        points.append(cp.multiply(frame.scales, cp.Variable(len(frame.scales))))
        levels.append(cp.Variable())
        members.append(family.constraints(points[-1], levels[-1], alpha=alpha[frame.y == sign]))
        origins.append(family._cloud.origin)
    price, link, coef = _priced(frame, points[0] - points[1])

    def read(weight: float) -> Point:
        # The multipliers of Σ αᵢ = 1 are −(ρ − b) and −(ρ + b), with each b at its own set's origin.
        w = coef() / weight
        positive = float(w @ origins[0]) - float(members[0][0].dual_value) / weight
        negative = -float(w @ origins[1]) - float(members[1][0].dual_value) / weight
        return w, *from_class_shifts(positive, negative), alpha.value

    expressions = {"alpha": alpha, "points": points, "levels": levels}
    return Model(levels[0] + levels[1] + price, [*link, *members[0], *members[1]], read, expressions)


def _plain_dual(frame: Frame, alpha: Expression) -> Model:
    """min Σ pᵢ ℓ*(αᵢ/pᵢ) + the price of v = Σ αᵢyᵢxᵢ; Σ αᵢ = 2 if ρ is fitted, Σ αᵢyᵢ = 0 if b is."""
    spec = frame.spec
    cost, constraints = conjugate_cost(spec.loss, frame.p, alpha / frame.p)
    price, link, coef = _priced(frame, frame.X.T @ cp.multiply(frame.y, alpha))
    sums = [each.on(frame.y) @ alpha == each.total for each in spec.offsets.sums]
    constraints += [*link, *sums]

    def read(weight: float) -> Point:
        b, rho = spec.offsets.from_shifts([-float(each.dual_value) / weight for each in sums])
        return coef() / weight, b, rho, alpha.value

    return Model(cost + price, constraints, read, {"alpha": alpha})


def _priced(frame: Frame, difference: Expression) -> tuple[Expression, list[Any], Callable[[], Array]]:
    """The regularizer's price for v, the constraint v = `difference`, and a function that reads w.

    w is that constraint's multiplier. The formula radius·v/‖v‖ would be 0/0 when the radius does not bind.
    """
    v = cp.multiply(frame.scales, cp.Variable(len(frame.scales)))
    price, limits = frame.regularizer.dual_form(v)
    link = (difference - v) / frame.scales == 0
    return price, [link, *limits], lambda: np.asarray(link.dual_value) / frame.scales


MODELS = {"primal": primal_model, "dual": dual_model}
