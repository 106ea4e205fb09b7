"""Convex hulls, whole and reduced."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._sets.cloud import Cloud, fill
from dualsets._sets.convex import AnchoredSet, check_expression
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import check_number


class Hull(AnchoredSet):
    """The combinations of some points, with weights of at most a cap."""

    def __init__(self, points: ArrayLike, cap: float) -> None:
        self._cloud, self._cap = Cloud.of(points), cap
        self._origin, self._size = self._cloud.origin, self._cloud.size
        self.dimension = len(self._origin)

    def constraints(self, z: Expression) -> list[Any]:
        """CVXPY constraints that hold exactly when z, an affine expression of shape (dimension,), is in U."""
        import cvxpy as cp

        z, alpha = check_expression("z", z, (self.dimension,)), cp.Variable(len(self._cloud), nonneg=True)
        return self._cloud.combination(z, alpha) + ([alpha <= self._cap] if self._cap < 1 else [])

    def _support_expression(self, w: Expression) -> Expression:
        import cvxpy as cp

        scores, count = cp.Constant(self._cloud.rows) @ w, 1 / self._cap
        if count >= len(self._cloud):
            return self._cloud.mean @ w
        return cp.max(scores) if count <= 1 else cp.sum_largest(scores, count) / count

    def _extreme(self, direction: Array) -> Array:
        rows, cap = self._cloud.rows, self._cap if self._cap < 1 else np.inf
        return fill(rows @ direction, np.ones(len(self._cloud)), 0.0, cap)[0] @ rows


class ConvexHull(Hull):
    """{Σ αᵢxᵢ : Σ αᵢ = 1, αᵢ ≥ 0}, for the rows xᵢ of a dense or sparse matrix.

    The minimum distance between two classes' hulls is the hard-margin SVM.
    """

    def __init__(self, points: ArrayLike) -> None:
        super().__init__(points, 1.0)

    def __repr__(self) -> str:
        return f"ConvexHull({len(self._cloud)} × {self.dimension})"


class ReducedConvexHull(Hull):
    """{Σ αᵢxᵢ : Σ αᵢ = 1, 0 ≤ αᵢ ≤ cap}, for the n rows xᵢ of a dense or sparse matrix.

    It is their mean at cap = 1/n, and their whole hull from cap = 1. With m rows in two classes, the
    minimum distance between the classes' hulls at cap = 2/(νm) is the ν-SVM.
    """

    def __init__(self, points: ArrayLike, cap: float) -> None:
        super().__init__(points, check_number("cap", cap))
        if self._cap * (n := len(self._cloud)) < 1 - MASS_ROUNDING:
            raise ValueError(
                f"With cap={cap:g} the weights of {n} points cannot sum to 1, so the set is empty. "
                f"Give a cap of at least 1/{n} = {1 / n:.6g}."
            )

    @property
    def cap(self) -> float:
        """The most weight that one point may have."""
        return self._cap

    def __repr__(self) -> str:
        return f"ReducedConvexHull({len(self._cloud)} × {self.dimension}, cap={self.cap:g})"
