"""`kappa_max`."""

from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from dualsets._rows.source import Data
from dualsets._solvers.mpm.linear import linear_coordinates
from dualsets._solvers.mpm.ridge import check_ridge
from dualsets._utils.errors import warn


def kappa_max(
    X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None, ridge: float | str = 0.0
) -> float:
    """The radius at which the classes' ellipsoids {μ± + Σ±^½u : ‖u‖ ≤ κ} touch.

    κ_max = 1 / min {‖Σ₊^½w‖ + ‖Σ₋^½w‖ : w·(μ₊ − μ₋) = 1}, with the weighted class means and covariances
    (divisor m±). `ridge` times the mean variance of X's columns is added to both covariances' diagonals;
    "auto" is `MPMClassifier`'s default ridge, which gives a smaller radius.

    It is 0 for equal means, and inf if the means differ in a direction in which neither class varies.
    X has at most 5,000 columns, or is in memory and has at most 5,000 rows.
    """
    bounds = linear_coordinates(Data.of(X, y, sample_weight), check_ridge(ridge)).frontier.touch()
    if bounds.relative_gap > 1e-6:
        warn(
            f"Rounding leaves kappa_max between {bounds.lower:.9g} and {bounds.upper:.9g}, since the "
            "covariances are nearly singular. Raise ridge.",
            ConvergenceWarning,
        )
    return bounds.lower
