"""Minimizing a convex function of one variable, smooth or kinked, from its tangents.

A tangent of a Lagrangian dual is a primal point: its slope is the constraint's slack, and its intercept the
objective. The mixture of two tangents that has slope 0 is a feasible point, even where the slope jumps.
"""

from collections.abc import Callable
from math import isfinite
from typing import NamedTuple

from dualsets._utils.types import Array


class Tangent(NamedTuple):
    """The line intercept + slope·x, which touches at `x`. `a` and `cost` are mixed along with it."""

    x: float
    intercept: float
    slope: float
    a: Array
    cost: float

    @property
    def value(self) -> float:
        return self.intercept + self.slope * self.x


def level_mixture(touch: Callable[[float], Tangent], left: Tangent, right: Tangent, unit: float) -> Tangent:
    """The tangent of slope 0, between one that falls and one that rises, to rounding of values near `unit`.

    Steps are Anderson–Björck secants while the slope keeps shrinking. When it does not, there is a kink,
    which the crossing of the two tangents finds.
    """
    left_slope, right_slope, smooth = left.slope, right.slope, True
    for _ in range(200):
        rise = right.slope - left.slope
        share = -left.slope / rise
        floor = left.intercept + share * (right.intercept - left.intercept)
        if min(left.value, right.value) - floor <= 1e-15 * (unit + abs(floor)):
            break
        x = left.x + (right.x - left.x) * (left_slope / (left_slope - right_slope))
        if not smooth or not left.x < x < right.x:
            x = (left.intercept - right.intercept) / rise
        if not left.x < x < right.x:
            break
        new = touch(x)
        if new.slope == 0:
            return new
        ratio = new.slope / (left.slope if new.slope < 0 else right.slope)
        smooth = abs(new.slope) < 0.5 * min(-left.slope, right.slope) or (not smooth and ratio < 0.9)
        damping = 1 - ratio if ratio < 1 else 0.5
        if new.slope < 0:
            left, left_slope, right_slope = new, new.slope, right_slope * damping
        else:
            right, right_slope, left_slope = new, new.slope, left_slope * damping
    else:
        raise ArithmeticError("A support point was not found: the loss is not convex. Run check_loss on it.")
    return Tangent(
        left.x + share * (right.x - left.x),
        floor,
        0.0,
        (1 - share) * left.a + share * right.a,
        (1 - share) * left.cost + share * right.cost,
    )


def minimize(touch: Callable[[float], Tangent], start: float, step: float, unit: float) -> Tangent:
    """The tangent of slope 0, searching outwards from `start` in growing steps."""
    near = touch(start)
    for _ in range(400):
        if abs(near.slope) <= 1e-15:
            return near
        far = touch(near.x - step if near.slope > 0 else near.x + step)
        if not isfinite(far.value):
            step /= 8
        elif far.slope * near.slope < 0:
            return level_mixture(touch, *((near, far) if near.slope < 0 else (far, near)), unit)
        else:
            near, step = far, 4 * step
    raise ArithmeticError("A support point was not found: the loss is not convex. Run check_loss on it.")
