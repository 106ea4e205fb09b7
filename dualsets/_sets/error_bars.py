"""Each row's set of moves Dᵢ, whose support function is σᵢ(d) = ‖rᵢ∘d‖, and their weighted sums Σ αᵢDᵢ."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._norms import L1, L2, Norm
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression, Matrix


class ErrorBars(Stored, ABC):
    """The sets Dᵢ of some rows."""

    @staticmethod
    def of(radii: Matrix, norm: Norm, dimension: int) -> "ErrorBars":
        """From radii of shape (m, 1) by row, (1, d) by column, or (m, d) by entry."""
        if 1 not in radii.shape:
            return {L2(): Ellipsoids, L1(): Boxes}[norm](radii)
        values = radii.toarray().ravel() if sparse.issparse(radii) else radii.ravel()
        if radii.shape[1] == 1:
            return Similar(values, np.ones(dimension), norm)
        return Similar(np.ones(1), values, norm)

    @abstractmethod
    def supports(self, direction: Array) -> Array:
        """σᵢ(direction) for each row, or once for all."""

    @abstractmethod
    def extreme(self, alpha: Array, direction: Array) -> Array:
        """The support point of Σ αᵢDᵢ."""

    @abstractmethod
    def member(self, alpha: Expression, unit: float) -> tuple[Expression, list[Any]]:
        """A point of Σ αᵢDᵢ in CVXPY, and the constraints that keep it there. `unit` is a usual radius."""


@dataclass(frozen=True, eq=False)
class Similar(ErrorBars):
    """Copies of one ball, with rᵢⱼ = by_rowᵢ·by_columnⱼ. A weighted sum of them is one more copy."""

    by_row: Array
    by_column: Array
    norm: Norm

    def supports(self, direction: Array) -> Array:
        return self.by_row * self.norm(self.by_column * direction)

    def extreme(self, alpha: Array, direction: Array) -> Array:
        return (
            (alpha * self.by_row).sum() * self.by_column * self.norm._subgradient(self.by_column * direction)
        )

    def member(self, alpha: Expression, unit: float) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        u, largest = cp.Variable(len(self.by_column)), self.by_row.max() or 1.0
        radius = np.broadcast_to(self.by_row / largest, alpha.shape) @ alpha
        return cp.multiply(largest * self.by_column, u), [self.norm._dual_expression(u) <= radius]


@dataclass(frozen=True, eq=False)
class Boxes(ErrorBars):
    """|δᵢⱼ| ≤ rᵢⱼ. A weighted sum of them is a box."""

    radii: Matrix

    def supports(self, direction: Array) -> Array:
        return self.radii @ np.abs(direction)

    def extreme(self, alpha: Array, direction: Array) -> Array:
        return np.sign(direction) * (alpha @ self.radii)

    def member(self, alpha: Expression, unit: float) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        u = cp.Variable(self.radii.shape[1])
        return unit * u, [cp.abs(u) <= cp.Constant(self.radii.T / unit) @ alpha]


@dataclass(frozen=True, eq=False)
class Ellipsoids(ErrorBars):
    """δᵢ = rᵢ∘uᵢ with ‖uᵢ‖₂ ≤ 1."""

    radii: Matrix

    @cached_property
    def _squares(self) -> Matrix:
        return self.radii * self.radii

    def supports(self, direction: Array) -> Array:
        return np.sqrt(self._squares @ direction**2)

    def extreme(self, alpha: Array, direction: Array) -> Array:
        supports = self.supports(direction)
        return direction * ((alpha / np.where(supports > 0, supports, np.inf)) @ self._squares)

    def member(self, alpha: Expression, unit: float) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        # One variable for each radius that is not 0. Rows with as many of them share a matrix of cones.
        radii = sparse.csr_array(self.radii)
        counts, move, constraints = np.diff(radii.indptr), np.zeros(radii.shape[1]), []
        for count in np.unique(counts[counts > 0]).tolist():
            rows = radii[counts == count]
            u = cp.Variable((rows.shape[0], count))
            spread = sparse.csr_array(
                (rows.data, (rows.indices, np.arange(u.size))), shape=(radii.shape[1], u.size)
            )
            move = cp.Constant(spread) @ cp.vec(u, order="C") + move
            constraints.append(cp.SOC(alpha[counts == count], u, axis=1))
        return move, constraints
