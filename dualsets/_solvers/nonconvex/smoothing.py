"""A start for the simplex method, from quasi-Newton steps on the depth with its kinks rounded."""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import minimize

from dualsets._solvers.nonconvex.simplex import Hulls
from dualsets._utils.types import Array

# The widths over which each row's kink is rounded, in turn, as shares of the scores' spread.
_WIDTHS = (0.5, 0.1, 0.02)
_STEPS = 100


def smoothed_points(hulls: Hulls, z: Array) -> Iterator[Array]:
    """A point z = (w, u₊, u₋) for each width. From there, hundreds of pivots do the work of thousands."""
    for width in _WIDTHS:
        # L-BFGS takes its first step and its tolerances in these units.
        z = z / np.linalg.norm(z[:-2])
        arguments = hulls, width, float(hulls.normal(z) @ z)
        z = minimize(_depth, z, arguments, "L-BFGS-B", jac=True, options={"maxiter": _STEPS, "ftol": 1e-7}).x
        yield z


def _depth(z: Array, hulls: Hulls, width: float, radius: float) -> tuple[float, Array]:
    """The rounded F, and its gradient, at the point of z's ray that has ‖w‖ = radius."""
    normal = hulls.normal(z)
    length = float(normal @ z) / radius
    z = z / length
    shares = np.clip(hulls.excess(z) / width + 0.5, 0, 1)
    gradient = hulls.combination(hulls.caps * shares)
    gradient[-2:] -= 1
    linear = float(gradient @ z)
    return linear + width / 2 * (hulls.caps @ (shares * (1 - shares))), (
        gradient - linear / radius * normal
    ) / length
