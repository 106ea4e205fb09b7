"""R(w) and R*(v) in CVXPY, with any linear constraints on w."""

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from dualsets._solvers.conic.frame import Frame
from dualsets._utils.types import Array, Expression


class Priced(NamedTuple):
    """A part of the objective. `multipliers(weight)` gives those of the polyhedron, if there is one."""

    value: Expression
    constraints: list[Any]
    multipliers: Callable[[float], Array | None] = lambda weight: None


class _Faces(NamedTuple):
    """The polyhedron as normals @ w ≤ limits, of ordinary scale. `back` restates their multipliers."""

    normals: sparse.csr_array
    limits: Array
    back: sparse.csr_array

    @classmethod
    def of(cls, frame: Frame) -> "_Faces | None":
        if frame.spec.constraints is None:
            return None
        polyhedron = frame.spec.constraints.scaled(frame.spread / frame.unit)
        identity = sparse.eye_array(len(frame.scales), format="csr")
        lines = sparse.vstack([identity[polyhedron.bounded], sparse.csr_array(polyhedron.A)], format="csr")
        limits = np.concatenate([polyhedron.high, -polyhedron.low])
        finite = np.flatnonzero(np.isfinite(limits))
        rows, limits = finite % lines.shape[0], limits[finite]
        sizes = np.maximum(polyhedron.lengths(frame.scales)[rows], limits)
        factors = np.where(finite < lines.shape[0], 1.0, -1.0) / sizes
        back = sparse.csr_array((factors, (rows, np.arange(len(rows)))), (lines.shape[0], len(rows)))
        return cls(back.T @ lines, limits / sizes, back)


def primal_price(frame: Frame, w: Expression) -> Priced:
    """R(w), on the polyhedron."""
    price, limits = frame.regularizer.primal_form(w)
    if (faces := _Faces.of(frame)) is None:
        return Priced(price, limits)
    inside = faces.normals @ w <= faces.limits
    return Priced(price, [*limits, inside], lambda weight: faces.back @ inside.dual_value / weight)


def dual_price(frame: Frame, v: Expression) -> Priced:
    """The least R*(v − u) + σ(u), where σ is the polyhedron's support function."""
    if (faces := _Faces.of(frame)) is None:
        return Priced(*frame.regularizer.dual_form(v))
    pushes = cp.Variable(len(faces.limits), nonneg=True)
    price, limits = frame.regularizer.dual_form(v - faces.normals.T @ pushes)
    return Priced(price + faces.limits @ pushes, limits, lambda weight: faces.back @ pushes.value)
