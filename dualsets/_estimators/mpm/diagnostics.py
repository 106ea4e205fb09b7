"""The warnings of an MPM whose figures are not what they seem."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dualsets._solvers.mpm.boundary import Boundary
from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.kernel import KernelCoordinates
from dualsets._solvers.mpm.variants import Answer
from dualsets._utils.errors import warn

# The rounding that decision values may have, as a share of the distance between the classes' means.
_ROUNDING = 1e-5
# Far rows rule if they make the spread this many times as large, and no class is promised this rate.
_FAR, _NO_PROMISE = 10, 0.1


def certified_gap(answer: Answer, tol: float) -> float:
    """The gap in the whole space, with a warning if it exceeds `tol`."""
    if isinstance(answer.coordinates, KernelCoordinates) and answer.coordinates.gram.indefinite:
        warn(
            "The kernel is indefinite (not positive semidefinite), so the classes have no ellipsoids and "
            "the result is uncertified. For a certificate, use a kernel such as RBF.",
            ConvergenceWarning,
        )
        return np.nan
    if (whole := answer.whole).relative_gap > tol:
        warn(
            f"MPM's relative gap is {whole.relative_gap:.2g}, above tol={tol:g}, after {whole.n_iter} steps. "
            "Raise max_iter, tol or ridge.",
            ConvergenceWarning,
        )
    return whole.gap


def warn_if_singular(coordinates: Coordinates, boundary: Boundary, pair: str) -> None:
    """Warn if a class is all but flat along w, and the little width that it has is mostly the ridge.

    With a kernel, warn too if w leans on directions that are mere rounding.
    """
    apart, coef = boundary.margins.sum(), boundary.coef
    floor = max(np.sqrt(2 * coef @ coordinates.added(0) @ coef), 1e-7 * apart)
    rounded = isinstance(coordinates, KernelCoordinates) and coordinates.rounding(coef) > _ROUNDING * apart
    if rounded or boundary.spreads.min() <= min(floor, 0.05 * apart):
        warn(
            f"The covariances of {pair} are singular or nearly so, and the boundary uses a direction in "
            "which a class's rows hardly vary. With few rows for the dimension that is overfitting, and "
            'worst_case_accuracy_ means nothing. Use more rows, or raise ridge, as "auto" does.'
        )


def warn_if_far_rows_rule(coordinates: Coordinates, boundary: Boundary, pair: str) -> None:
    """A kernel that grows, as a polynomial does, lets one far row outweigh all the others' moments."""
    if not isinstance(coordinates, KernelCoordinates) or boundary.rates.max() > _NO_PROMISE:
        return
    if coordinates.variance > (_FAR * coordinates.gram.spread) ** 2:
        warn(
            f"A few far rows decide the means and covariances of {pair} in the kernel's space, so the "
            "boundary ignores the others. Drop or clip them, or use the RBF kernel."
        )
