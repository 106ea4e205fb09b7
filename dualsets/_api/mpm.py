"""`kappa_max`, and the space in which an MPM is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import lstsq
from sklearn.exceptions import ConvergenceWarning

from dualsets._kernels.gram import Factor, Gram
from dualsets._model.functions import KernelFunction, LinearFunction
from dualsets._rows.moments import class_weights
from dualsets._rows.source import Data
from dualsets._solvers.low_rank import max_rank
from dualsets._solvers.mpm.ellipsoids import Bounds, touch
from dualsets._solvers.mpm.moments import ClassMoments
from dualsets._utils.errors import warn
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number

MAX_KERNEL_ROWS = 500_000
# Up to this many rows, a pass over the whole kernel matrix measures what a factor leaves out.
_MEASURED_ROWS = 30_000


def kappa_max(
    X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None, ridge: float = 0.0
) -> float:
    """The radius at which the classes' ellipsoids {μ± + Σ±^½u : ‖u‖ ≤ κ} touch.

    κ_max = 1 / min {‖Σ₊^½w‖ + ‖Σ₋^½w‖ : w·(μ₊ − μ₋) = 1}, with the weighted class means and covariances
    (divisor m±). `ridge` times the mean variance of X's columns is added to both covariances' diagonals.
    It is 0 for equal means, and inf if the means differ in a direction in which neither class varies.
    X has at most 5,000 columns.
    """
    ridge = check_ridge(ridge)
    space = Space.of(Data.of(X, y, sample_weight), None, ridge)
    bounds = touch(space.factors, space.moments.difference)
    if bounds.relative_gap > 1e-6:
        warn(
            f"Rounding leaves kappa_max between {bounds.lower:.9g} and {bounds.upper:.9g}, since the "
            "covariances are nearly singular. Raise ridge.",
            ConvergenceWarning,
        )
    return bounds.lower


def check_ridge(ridge: float) -> float:
    return check_number("ridge", ridge, high=1e30, allow_low=True)


@dataclass(frozen=True, eq=False)
class Space:
    """The classes' moments in coordinates: X's own, or those of a low-rank factor of the kernel matrix.

    `ridge` is the variance that `factors` add in every direction.
    """

    data: Data
    moments: ClassMoments
    ridge: float
    factors: tuple[Array, ...]
    gram: Gram | None = None
    low_rank: Factor | None = None
    # With a kernel, how many directions the rows vary in.
    dimension: int = 0

    @classmethod
    def of(cls, data: Data, gram: Gram | None, ridge: float) -> "Space":
        if gram is None:
            moments = ClassMoments.of(data)
            ridge *= moments.variance.mean()
            return cls(data, moments, ridge, moments.factors(ridge))
        if len(gram) > MAX_KERNEL_ROWS:
            raise ValueError(
                f"Kernel MPM takes at most {MAX_KERNEL_ROWS:,} rows, but X has {len(gram):,}. Fit a linear "
                "MPM on RandomFourierFeatures, or use a sample of the rows."
            )
        low_rank = gram.factor(max_rank(len(gram)))
        moments = ClassMoments.of(data.restated(low_rank.features))
        dimension = _dimension(moments, data.masses)
        ridge *= moments.variance.sum() / dimension
        return cls(data, moments, ridge, moments.factors(ridge), gram, low_rank, dimension)

    @property
    def truncated(self) -> bool:
        """Whether the factor stopped at its rank limit, short of the whole kernel matrix."""
        if self.gram is None or self.low_rank is None:
            return False
        return bool(self.low_rank.residual.max() > 1e-13 * np.abs(self.gram.diagonal).max())

    def function(self, coef: Array, intercept: float) -> LinearFunction | KernelFunction:
        """The function coef·x + intercept of these coordinates, as one of the caller's rows."""
        intercept = float(intercept - coef @ self.moments.origin)
        if self.gram is None or self.low_rank is None:
            return LinearFunction(coef, intercept)
        used, kernel = np.sort(self.low_rank.pivots), self.gram.kernel
        weights = self.low_rank.expansion(coef)[used]
        return KernelFunction(
            kernel, self.gram.points[used], self.gram.numbers[used], weights, intercept, self.data.X.shape[1]
        )

    def widen(self, bounds: Bounds, touching: bool) -> Bounds:
        """Bounds that hold in the kernel's whole space.

        The direction lies in the factor's span, so its bound stands. The two points differ outside that
        span as well, which adds to their distance; if they must touch, the ridge has to bridge it.
        """
        if not self.truncated:
            return bounds
        outside = self._distance_outside(bounds.steps)
        if touching:
            outside = outside / (2 * np.sqrt(self.ridge)) if self.ridge else np.inf
        return replace(bounds, upper=float(np.hypot(bounds.upper, outside)))

    def _distance_outside(self, steps: Sequence[Array]) -> float:
        """At least the norm of the part of z₊ − z₋ = Σ cᵢk(xᵢ, ·) that the factor leaves out."""
        assert self.gram is not None and self.low_rank is not None
        block, features = self.data.rows.whole("Kernel MPM"), self.low_rank.features
        centers = self.moments.means + self.moments.origin
        # The rows' part of z± = μ± ∓ Σ±g± is a weighted sum of them, with F±g± = u±.
        pulls = np.stack(
            [lstsq(F, u, lapack_driver="gelsy")[0] for F, u in zip(self.factors, steps, strict=True)]
        )
        along = pulls @ features.T - (pulls * centers).sum(axis=1, keepdims=True)
        shares = class_weights(block, block.p) / self.data.masses[:, None]
        c = (shares * (block.y - along)).sum(axis=0)
        if len(c) > _MEASURED_ROWS:
            return float(np.abs(c) @ np.sqrt(self.low_rank.residual))
        return float(np.sqrt(abs(c @ self.gram.dot(c) - np.square(c @ features).sum())))


def _dimension(moments: ClassMoments, masses: Array) -> int:
    """How many principal directions the rows vary in. Unlike a factor's rank, it ignores their order."""
    between = masses.prod() * np.outer(moments.difference, moments.difference)
    variances = np.linalg.eigvalsh(between + np.tensordot(masses, moments.covariances, 1))
    return max(int((variances > 1e-10 * variances.sum()).sum()), 1)
