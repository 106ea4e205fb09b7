"""`kappa_max`."""

from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from dualsets._rows.source import Data
from dualsets._solvers.mpm.coordinates import LinearCoordinates
from dualsets._utils.errors import warn
from dualsets._utils.validation import check_number


def kappa_max(
    X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None, ridge: float = 0.0
) -> float:
    """The radius at which the classes' ellipsoids {μ± + Σ±^½u : ‖u‖ ≤ κ} touch.

    κ_max = 1 / min {‖Σ₊^½w‖ + ‖Σ₋^½w‖ : w·(μ₊ − μ₋) = 1}, with the weighted class means and covariances
    (divisor m±). `ridge` times the mean variance of X's columns is added to both covariances' diagonals.
    It is 0 for equal means, and inf if the means differ in a direction in which neither class varies.
    X has at most 5,000 columns, or is in memory and has at most 5,000 rows.
    """
    ridge = check_ridge(ridge)
    bounds = LinearCoordinates(Data.of(X, y, sample_weight), ridge).frontier.touch()
    if bounds.relative_gap > 1e-6:
        warn(
            f"Rounding leaves kappa_max between {bounds.lower:.9g} and {bounds.upper:.9g}, since the "
            "covariances are nearly singular. Raise ridge.",
            ConvergenceWarning,
        )
    return bounds.lower


def check_ridge(ridge: float) -> float:
    return check_number("ridge", ridge, high=1e30, allow_low=True)
