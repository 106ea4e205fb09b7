"""Ellipsoids, which may be flat."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import qr

from dualsets._rows.local import block_length
from dualsets._rows.matrix import dense
from dualsets._sets.cloud import Cloud
from dualsets._sets.convex import AnchoredSet, check_expression, check_point
from dualsets._utils.numerics import scalar_root
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import (
    LARGEST,
    check_matrix,
    check_number,
    check_weights,
    normalize_weights,
    read_only,
)

# The most entries that a factor made from samples may have.
MAX_FACTOR_ENTRIES = 2**26


def from_samples(points: ArrayLike, kappa: float, *, sample_weight: ArrayLike | None = None) -> "Ellipsoid":
    """The ellipsoid of the rows' mean and covariance (divisor n), of Mahalanobis radius κ."""
    points = check_matrix(points, "points")
    p = normalize_weights(check_weights(sample_weight, points.shape[0]))
    points, p = points[p > 0], p[p > 0]
    n, d = points.shape
    if min(n, d) * d > MAX_FACTOR_ENTRIES:
        raise ValueError(
            f"The covariance of {n} × {d} points has a factor of {min(n, d) * d * 8e-9:.1f} GB. Use "
            "UncertaintySet with the Quadratic loss, whose sets are these ellipsoids and need no factor."
        )
    cloud, root = Cloud.of(points, p), np.empty((0, d))
    length = max(block_length(d), d)
    for span in (slice(start, start + length) for start in range(0, n, length)):
        deviations = (dense(cloud.rows[span]) - cloud.mean) * (cloud.scales > 0)
        stacked = np.vstack([root, np.sqrt(p[span, None]) * deviations])
        root = qr(stacked, mode="r")[0][:d]
    return Ellipsoid(cloud.origin + cloud.mean, root.T, kappa)


class Ellipsoid(AnchoredSet):
    """{center + factor·u : ‖u‖ ≤ κ}, whose support function is center·d + κ‖factorᵀd‖.

    `factor` has a row for each coordinate and any number of columns; the shape is Σ = factor·factorᵀ. It may
    be singular, and the ellipsoid is then flat. The minimum distance between two is maximum-margin MPM.
    """

    def __init__(self, center: ArrayLike, factor: ArrayLike, kappa: float) -> None:
        self._factor = read_only(np.array(dense(check_matrix(factor, "factor"))))
        self.dimension = len(self._factor)
        if np.shape(center) != (self.dimension,):
            raise ValueError(
                f"factor must have a row for each coordinate of center, got shapes {self._factor.shape} and "
                f"{np.shape(center)}. The ellipsoid is center + factor @ u."
            )
        self._origin = read_only(check_point(center, self.dimension, "center"))
        self._kappa = check_number("kappa", kappa, allow_low=True)
        self._size = self._kappa * float(np.linalg.norm(self._factor))
        if self._size > LARGEST:
            raise ValueError(f"kappa·factor has size {self._size:.3g}, whose products overflow. Rescale it.")

    # A plain function, since skops cannot store a bound method.
    from_samples = staticmethod(from_samples)

    @property
    def center(self) -> Array:
        """The centre."""
        return self._origin

    @property
    def factor(self) -> Array:
        """The matrix that maps the ball of radius κ onto the ellipsoid."""
        return self._factor

    @property
    def kappa(self) -> float:
        """The radius κ."""
        return self._kappa

    def __repr__(self) -> str:
        return f"Ellipsoid(dimension={self.dimension}, kappa={self.kappa:g})"

    def constraints(self, z: Expression) -> list[Any]:
        """CVXPY constraints that hold exactly when z, an affine expression of shape (dimension,), is in U."""
        import cvxpy as cp

        z, u = check_expression("z", z, (self.dimension,)), cp.Variable(self.factor.shape[1])
        widths = self.kappa * np.linalg.norm(self.factor, axis=1)
        units = np.where(widths > 0, widths, self._size or 1.0)
        return [(z - self.center - self.kappa * self.factor @ u) / units == 0, cp.norm(u) <= 1]

    def _support_expression(self, w: Expression) -> Expression:
        import cvxpy as cp

        return cp.norm(self.kappa * self.factor.T @ w)

    def _extreme(self, direction: Array) -> Array:
        u = direction @ self.factor
        return self.factor @ (u * (self.kappa / (np.linalg.norm(u) or np.inf)))

    @cached_property
    def _axes(self) -> tuple[Array, Array]:
        """The axes' directions and half-lengths."""
        directions, lengths, _ = np.linalg.svd(self.kappa * self.factor, full_matrices=False)
        kept = lengths > 1e-16 * lengths[0]
        return directions[:, kept], lengths[kept]

    def _within(self, point: Array, tolerance: float) -> bool:
        if np.linalg.norm(point) > self._size + tolerance:
            return False
        directions, lengths = self._axes
        along: Array = point @ directions
        if np.linalg.norm(along / lengths) > 1:
            # The nearest point is alongᵢ / (1 + λ/lengthsᵢ²), for the λ > 0 that puts it on the surface.
            def shrunk(log_multiplier: float) -> Array:
                return along / (1 + np.exp(log_multiplier) * (lengths[0] / lengths) ** 2)

            along = shrunk(scalar_root(lambda s: 1 - float(np.linalg.norm(shrunk(s) / lengths)), 0.0, 4.0))
        return bool(np.linalg.norm(point - directions @ along) <= tolerance)
