"""Balls of a norm, which may be stretched along the coordinates."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._norms import L1, L2, GroupNorm, LInf, as_norm
from dualsets._sets.convex import AnchoredSet, check_expression, check_point
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import read_only


class Ball(AnchoredSet):
    """{center + radius∘u : ‖u‖ ≤ 1}, whose support function is center·d + ‖radius∘d‖* in the dual norm.

    Parameters
    ----------
    center : vector
    radius : float, or one for each coordinate
        It may be 0, so that `U + Ball(shift, 0)` moves a set.
    norm : 1, 2, np.inf or GroupNorm
        The ball's own norm: 1 gives a diamond, and np.inf a box.
    """

    def __init__(self, center: ArrayLike, radius: ArrayLike, norm: float | GroupNorm = 2) -> None:
        if np.ndim(center) != 1 or not np.size(center):
            raise ValueError(
                f"center must be a vector with one number a column, got shape {np.shape(center)}."
            )
        self.dimension = np.size(center)
        self._origin = read_only(check_point(center, self.dimension, "center"))
        radii = np.full(self.dimension, radius) if np.ndim(radius) == 0 else radius
        self._radii = read_only(check_point(radii, self.dimension, "radius"))
        if self._radii.min() < 0:
            raise ValueError(f"radius must not be negative, got {self._radii.min():g}.")
        self._radius = self._radii if np.ndim(radius) else float(self._radii[0])
        self._norm, self._size = as_norm(norm, self.dimension), float(self._radii.max())

    @property
    def center(self) -> Array:
        """The centre."""
        return self._origin

    @property
    def radius(self) -> float | Array:
        """The radius, or one for each coordinate."""
        return self._radius

    @property
    def norm(self) -> Any:
        """1, 2, np.inf or a `GroupNorm`."""
        return {L1: 1, L2: 2, LInf: np.inf}.get(type(self._norm), self._norm)

    def __repr__(self) -> str:
        radius = np.array2string(np.asarray(self.radius), precision=4, separator=", ", threshold=6)
        return f"Ball(dimension={self.dimension}, radius={radius.removesuffix('.')}, norm={self.norm!r})"

    def constraints(self, z: Expression) -> list[Any]:
        """CVXPY constraints that hold exactly when z, an affine expression of shape (dimension,), is in U."""
        offset, flat = check_expression("z", z, (self.dimension,)) - self.center, self._radii == 0
        u = offset / np.where(flat, self._size or 1.0, self._radii)
        return [self._norm._expression(u) <= 1, *([u[flat] == 0] if flat.any() else [])]

    def _support_expression(self, w: Expression) -> Expression:
        import cvxpy as cp

        return self._norm._dual_expression(cp.multiply(self._radii, w))

    def _extreme(self, direction: Array) -> Array:
        return self._radii * self._norm._support_point(self._radii * direction)

    def _within(self, point: Array, tolerance: float) -> bool:
        radii = np.where(self._radii > 0, self._radii, np.inf)
        with np.errstate(over="ignore"):
            u = np.clip(point / radii, -1.0, 1.0)
        if np.linalg.norm(point - self._radii * u / max(self._norm(u), 1.0)) <= tolerance:
            return True
        return super()._within(point, tolerance)
