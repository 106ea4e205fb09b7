"""The warnings of an MPM whose figures are not what they seem."""

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dualsets._estimators.pairwise import name_pair
from dualsets._solvers.mpm.boundary import Boundary
from dualsets._solvers.mpm.coordinates import Coordinates, KernelCoordinates, LinearCoordinates
from dualsets._solvers.mpm.ellipsoids import rate
from dualsets._solvers.mpm.left_out import left_out_rates
from dualsets._solvers.mpm.variants import Answer
from dualsets._utils.errors import warn

# A ridge below this only steadies the arithmetic.
_TOKEN_RIDGE = 1e-4
# The rounding that decision values may have, as a share of the distance between the classes' means.
_ROUNDING = 1e-5
# A claim is false if rows that are left out fall short of it by this much, and so many standard errors.
_SHORTFALL, _STANDARD_ERRORS = 0.05, 3
# Far rows rule if they make the spread this many times as large, and no class is promised this rate.
_FAR, _NO_PROMISE = 10, 0.1


def certified_gap(coordinates: Coordinates, answer: Answer, tol: float) -> float:
    """The gap in the whole space, with a warning if it exceeds `tol`."""
    if isinstance(coordinates, KernelCoordinates) and coordinates.gram.indefinite:
        warn(
            "The kernel is indefinite (not positive semidefinite), so the classes have no ellipsoids and "
            "the result is uncertified. For a certificate, use a kernel such as RBF.",
            ConvergenceWarning,
        )
        return np.nan
    bounds, whole = answer.bounds, answer.whole
    if whole.relative_gap > tol:
        cause = f"after {bounds.n_iter} steps. Raise max_iter, tol or ridge"
        if bounds.relative_gap <= tol:
            cause = (
                f"because the kernel matrix was cut to rank {len(bounds.coef):,}. Use a wider kernel "
                "(lower gamma), a larger ridge or fewer rows, or accept it by raising tol"
            )
        warn(
            f"MPM's relative gap is {whole.relative_gap:.2g}, above tol={tol:g}, {cause}.", ConvergenceWarning
        )
    return whole.gap


def warn_if_overfitted(coordinates: Coordinates, boundary: Boundary, ridge: float) -> None:
    """Warn if a class is all but flat along w, and the little width that it has is mostly the ridge.

    With a kernel, warn too if it has many dimensions for the rows and no real ridge holds back the faint
    ones, if w leans on directions that are mere rounding, or if rows that are left out belie the rates.
    """
    apart = boundary.margins.sum()
    floor = max(np.sqrt(2 * coordinates.ridge) * np.linalg.norm(boundary.coef), 1e-7 * apart)
    overfitted, evidence, remedy = boundary.spreads.min() <= min(floor, 0.05 * apart), "", "raise ridge"
    if isinstance(coordinates, KernelCoordinates):
        overfitted |= ridge < _TOKEN_RIDGE and coordinates.dimension > max(len(coordinates.gram) / 8, 10)
        overfitted |= coordinates.rounding(boundary.coef) > _ROUNDING * apart
        remedy = f"raise ridge: try ridge={max(10 * ridge, 1):g}, or choose it by cross-validation"
        if not boundary.flat.any() and np.isfinite(boundary.radii).all():
            (seen, counts), claimed = left_out_rates(coordinates, boundary), boundary.rates
            noise = np.sqrt((claimed * (1 - claimed) / counts).sum()) / 2
            if claimed.mean() - seen.mean() > max(_SHORTFALL, _STANDARD_ERRORS * noise):
                overfitted = True
                evidence = (
                    f" Averaged over the classes it claims {claimed.mean():.0%}, while about "
                    f"{seen.mean():.0%} of rows are right when each is left out in turn."
                )
    if overfitted:
        warn(
            f"The covariances of {name_pair(coordinates.data)} are singular or nearly so, and the boundary "
            "uses a direction in which a class's rows hardly vary. With few rows for the dimension that is "
            f"overfitting, and worst_case_accuracy_ means nothing.{evidence} Use more rows, or {remedy}.",
            UserWarning,
        )


def warn_if_far_rows_rule(coordinates: Coordinates, boundary: Boundary) -> None:
    """A kernel that grows, as a polynomial does, lets one far row outweigh all the others' moments."""
    if not isinstance(coordinates, KernelCoordinates) or boundary.rates.max() > _NO_PROMISE:
        return
    if coordinates.moments.variance.sum() > (_FAR * coordinates.gram.spread) ** 2:
        warn(
            f"A few far rows decide the means and covariances of {name_pair(coordinates.data)} in the "
            "kernel's space, so the boundary ignores the others. Drop or clip them, or use the RBF kernel.",
            UserWarning,
        )


def warn_if_swamped(coordinates: LinearCoordinates, ridge: float, kappa_max: float) -> None:
    """Warn if the ridge hides columns of small scale that would matter on their own scale."""
    variance = coordinates.column_variance
    swamped = (variance > 0) & (variance < min(ridge, _TOKEN_RIDGE) * variance.sum() / coordinates.dimension)
    if not swamped.any():
        return
    frontier = coordinates.frontier_with(np.where(swamped, ridge * variance, coordinates.ridge))
    fitted, possible = rate([kappa_max, frontier.touch().lower])
    if possible > fitted + 0.1:
        warn(
            f"The columns' scales differ so much that the ridge hides {swamped.sum()} of them, which lowers "
            f"the worst-case accuracy from {possible:.2f} to {fitted:.2f}. Standardize X, or pass ridge=0.",
            UserWarning,
        )
