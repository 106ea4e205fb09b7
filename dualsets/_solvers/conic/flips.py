"""Both sides of a Wasserstein ball with label flips in CVXPY."""

import cvxpy as cp
import numpy as np

from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._sets.perspective import conjugate_perspective
from dualsets._solvers.conic.frame import Frame, Point
from dualsets._solvers.conic.parts import Model, Weights, linked, offset_sums
from dualsets._utils.types import Array


def primal_model(flips: LabelFlips, frame: Frame) -> Model:
    """min ε·λ + Σ pᵢ max(ℓ(zᵢ), ℓ(−zᵢ) − κ·λ), with L·‖w‖ ≤ λ."""
    loss, unknowns, price = frame.spec.loss, Weights.of(frame), cp.Variable()
    z, mirrored, worst = (cp.Variable(len(frame.p)) for _ in range(3))
    links = [unknowns.violations == z, -z == mirrored]
    kept, flipped = loss.expression(z) <= worst, loss.expression(mirrored) - flips.cost * price <= worst
    limit = largest_slope(loss) * frame.regularizer.norm._expression(unknowns.w) <= price

    def read(weight: float) -> Point:
        net, back, share = (each.dual_value / weight / frame.p for each in (*links, flipped))
        return unknowns.point(_slopes(net + back, back, share))

    objective = flips.epsilon * price + frame.p @ worst
    return Model(objective, [*links, kept, flipped, limit], read, unknowns.expressions)


def dual_model(flips: LabelFlips, frame: Frame) -> Model:
    """min Σ pᵢ [(1 − qᵢ) ℓ*(aᵢ/(1 − qᵢ)) + qᵢ ℓ*(a′ᵢ/qᵢ)], with κ·Σ pᵢqᵢ + ‖v‖*/L ≤ ε."""
    loss, p = frame.spec.loss, frame.p
    forth, back, share = (cp.Variable(len(p)) for _ in range(3))
    alpha = cp.multiply(p, forth - back)
    kept, kept_cones = conjugate_perspective(loss, forth, 1 - share)
    flipped, flipped_cones = conjugate_perspective(loss, back, share)
    v, link, coef = linked(frame, frame.X.T @ cp.multiply(frame.y, alpha))
    sums, offsets = offset_sums(frame, alpha)
    spent = flips.cost * (p @ share) + frame.regularizer.norm._dual_expression(v) / largest_slope(loss)
    constraints = [
        link,
        *sums,
        *kept_cones,
        *flipped_cones,
        share >= 0,
        share <= 1,
        spent / flips.epsilon <= 1,
    ]

    def read(weight: float) -> Point:
        return Point(coef() / weight, *offsets(weight), _slopes(forth.value, back.value, share.value))

    return Model(p @ (kept + flipped), constraints, read, {"alpha": alpha})


def _slopes(forth: Array, back: Array, share: Array) -> Array:
    """The three lines that the certificate takes, from (1 − q)·a, q·b and q."""
    shares = np.array([1 - share, share])
    return np.vstack([np.array([forth, back]) / np.where(shares > 0, shares, np.inf), share])
