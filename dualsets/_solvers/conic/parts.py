"""What the CVXPY models of every kind of problem are built from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np

from dualsets._sets.error_bars import Scenario
from dualsets._solvers.conic.frame import Frame, Point
from dualsets._utils.types import Array, Expression


@dataclass(frozen=True, eq=False)
class Model:
    """Minimize weight·`objective` under `constraints`, then `read(weight)`. All is in the frame's units."""

    objective: Expression
    constraints: list[Any]
    read: Callable[[float], Point]
    expressions: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Weights:
    """The primal's unknowns, and the violations ρ − yᵢ(w·xᵢ + b)."""

    w: Expression
    b: Expression
    rho: Expression
    violations: Expression

    @classmethod
    def of(cls, frame: Frame) -> "Weights":
        w = cp.Variable(len(frame.scales)) / frame.scales
        b, rho = (cp.Variable() if free else cp.Constant(0.0) for free in frame.spec.offsets.free)
        return cls(w, b, rho, rho - cp.multiply(frame.y, frame.X @ w + b))

    @property
    def expressions(self) -> dict[str, Any]:
        return {"w": self.w, "b": self.b, "rho": self.rho}

    def point(self, slopes: Array, scenario: Scenario | None = None, ratios: Array | None = None) -> Point:
        return Point(self.w.value, float(self.b.value), float(self.rho.value), slopes, scenario, ratios)


def linked(frame: Frame, difference: Expression) -> tuple[Expression, Any, Callable[[], Array]]:
    """v, the constraint v = `difference`, and a function that reads w.

    w is that constraint's multiplier. The formula radius·v/‖v‖ would be 0/0 when the radius does not bind.
    """
    v = cp.multiply(frame.scales, cp.Variable(len(frame.scales)))
    link = (difference - v) / frame.scales == 0
    return v, link, lambda: np.asarray(link.dual_value) / frame.scales


def offset_sums(frame: Frame, alpha: Expression) -> tuple[list[Any], Callable[[float], tuple[float, float]]]:
    """Σ αᵢ = 2 if ρ is fitted and Σ αᵢyᵢ = 0 if b is, and a function that reads (b, ρ) from them."""
    offsets = frame.spec.offsets
    sums = [each.on(frame.y) @ alpha == each.total for each in offsets.sums]
    return sums, lambda weight: offsets.from_shifts([-float(each.dual_value) / weight for each in sums])
