"""How each side's model combines the rows: by their mean, or by their worst reweighting."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from dualsets._model.reweighted import WorstMean
from dualsets._sets.family import conjugate_cost
from dualsets._sets.perspective import conjugate_perspective
from dualsets._sets.reweighting import Reweighting
from dualsets._solvers.conic.frame import Frame
from dualsets._utils.types import Array, Expression


class Combined(NamedTuple):
    """A part of the objective. `read(α, weight)` gives a `Point`'s slopes and ratios."""

    value: Expression
    constraints: list[Any]
    read: Callable[[Array, float], tuple[Array, Array | None]]


def mean_loss(frame: Frame, z: Expression) -> Combined:
    """Σ pᵢ ℓ(zᵢ), or its greatest value over the set, whose q is the multiplier of the units' losses."""
    losses = frame.spec.loss.expression(z)
    if (worst := frame.spec.worst_mean) is None:
        return Combined(frame.p @ losses, [], lambda alpha, _: (alpha / frame.p, None))
    p, members = worst.units.p, _members(worst)
    values, shift = cp.Variable(len(p)), cp.Variable()
    above = sparse.diags_array(1 / p) @ members.T @ sparse.diags_array(frame.p) @ losses <= values
    support, cones = _support(worst.weights, values - shift, p)

    def read(alpha: Array, weight: float) -> tuple[Array, Array]:
        ratios = above.dual_value / weight / p
        return _slopes(alpha, frame.p * (members @ ratios)), ratios

    return Combined(shift + support, [above, *cones], read)


def mean_conjugate(frame: Frame, alpha: Expression) -> Combined:
    """Σ pᵢ ℓ*(αᵢ/pᵢ), or the same in any q of the set."""
    if (worst := frame.spec.worst_mean) is None:
        cost, domain = conjugate_cost(frame.spec.loss, frame.p, alpha / frame.p)
        return Combined(cost, domain, lambda alpha, _: (alpha / frame.p, None))
    p, members, (low, high, size) = worst.units.p, _members(worst), worst.weights._limits
    ratios = cp.Variable(len(p))
    terms, cones = conjugate_perspective(frame.spec.loss, alpha / frame.p, members @ ratios)
    inside = [p @ ratios == 1, ratios >= low, *([ratios <= high] if high < np.inf else [])]
    inside += worst.weights._constraints(ratios, p) if size < np.inf else []

    def read(alpha: Array, weight: float) -> tuple[Array, Array]:
        return _slopes(alpha, frame.p * (members @ ratios.value)), ratios.value

    return Combined(frame.p @ terms, [*cones, *inside], read)


def _support(weights: Reweighting, excess: Expression, p: Array) -> tuple[Expression, list[Any]]:
    low, high, size = weights._limits
    if size < np.inf:
        return weights._support(excess, p)
    if high == np.inf:
        return low * p @ excess, [excess <= 0]
    return p @ cp.maximum(low * excess, high * excess), []


def _members(worst: WorstMean) -> sparse.csr_array:
    """A line for each row, with a 1 at its unit."""
    units, identity = worst.units, sparse.eye_array(len(worst.units.p), format="csr")
    return identity if units.codes is None else identity[units.codes]


def _slopes(alpha: Array, q: Array) -> Array:
    return alpha / np.where(q > 0, q, np.inf)
