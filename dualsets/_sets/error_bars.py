"""Each row's set of moves Dᵢ, whose support function is σᵢ(w) = norm(radiiᵢ ∘ w), and the sums Σ αᵢDᵢ."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from dualsets._norms import L2, Norm
from dualsets._rows.matrix import dense, scale_columns, scale_rows, squared
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression, Index, Matrix


class Scenario(NamedTuple):
    """A choice of gᵢ in Dᵢ for every row: one `direction` for them all, which each kind reads in its own way.

    Ellipsoids also take a `blur` of the direction, or else a direction for each row.
    """

    direction: Array
    blur: Array | float = 0.0
    by_row: Array | None = None


class Member(NamedTuple):
    """A point of Σ αᵢDᵢ in CVXPY. Once solved, `pull()` is the scenario's direction times its weight."""

    point: Expression
    constraints: list[Any]
    pull: Callable[[], Array]


@dataclass(frozen=True, eq=False)
class ErrorBars(Stored, ABC):
    """`radii` has 1 in its shape where it is shared.

    The methods that take `radii` take `by_row`, or a block's part of it.
    """

    radii: Matrix
    norm: Norm

    @staticmethod
    def of(radii: Matrix, norm: Norm) -> "ErrorBars":
        if 1 in radii.shape:
            return Balls(dense(radii), norm)
        return (Ellipsoids if norm == L2() else Boxes)(radii, norm)

    @property
    def by_row(self) -> Matrix | None:
        """What differs from row to row."""
        return self.radii

    def of_rows(self, index: Index) -> Self:
        return self if self.by_row is None else replace(self, radii=self.radii[index])

    @abstractmethod
    def support(self, radii: Matrix, w: Array) -> Array | float:
        """σᵢ(w) for each row, or once for all."""

    @abstractmethod
    def worst_for(self, w: Array) -> Scenario:
        """The support points in the direction w."""

    @abstractmethod
    def moves(self, radii: Matrix, scenario: Scenario) -> Matrix:
        """The rows gᵢ, which are in Dᵢ whatever the scenario."""

    def displacement(self, radii: Matrix, scenario: Scenario, weights: Array) -> Array:
        """weights @ the rows gᵢ."""
        return weights @ self.moves(radii, scenario)

    @abstractmethod
    def member(self, alpha: Expression, dimension: int) -> Member:
        """For a weight αᵢ on each of these rows."""


class Balls(ErrorBars):
    """σᵢ(w) = rᵢ·norm(stretch ∘ w): one shape, with a size a row. A scenario is in the unit dual ball."""

    @property
    def by_row(self) -> Array | None:
        return None if len(self.radii) == 1 else self.radii[:, 0]

    @property
    def stretch(self) -> Array | float:
        return self.radii[0] if self.by_row is None else 1.0

    def support(self, radii: Array | None, w: Array) -> Array | float:
        return (1.0 if radii is None else radii) * self.norm(self.stretch * w)

    def worst_for(self, w: Array) -> Scenario:
        return Scenario(self.norm._subgradient(self.stretch * w))

    def _move(self, scenario: Scenario) -> Array:
        return self.stretch * scenario.direction / max(self.norm._dual(scenario.direction), 1.0)

    def moves(self, radii: Matrix, scenario: Scenario) -> Matrix:
        """Here `radii` is a column, and if it is sparse then so are the moves."""
        move = self._move(scenario)[None]
        return radii @ (sparse.csr_array(move) if sparse.issparse(radii) else move)

    def displacement(self, radii: Array | None, scenario: Scenario, weights: Array) -> Array:
        return np.multiply.outer(
            weights.sum(axis=-1) if radii is None else weights @ radii, self._move(scenario)
        )

    def member(self, alpha: Expression, dimension: int) -> Member:
        import cvxpy as cp

        sizes = np.ones(alpha.shape) if self.by_row is None else self.by_row
        u, unit = cp.Variable(dimension), sizes.max() or 1.0
        limit = self.norm._dual_expression(u) <= sizes / unit @ alpha
        return Member(cp.multiply(unit * self.stretch, u), [limit], lambda: unit * np.asarray(u.value))


class Boxes(ErrorBars):
    """σᵢ(w) = Σⱼ rᵢⱼ|wⱼ|. A scenario is a sign, from −1 to 1, for each column."""

    def support(self, radii: Matrix, w: Array) -> Array:
        return radii @ np.abs(w)

    def worst_for(self, w: Array) -> Scenario:
        return Scenario(np.sign(w))

    def moves(self, radii: Matrix, scenario: Scenario) -> Matrix:
        return scale_columns(radii, scenario.direction.clip(-1, 1))

    def displacement(self, radii: Matrix, scenario: Scenario, weights: Array) -> Array:
        return (weights @ radii) * scenario.direction.clip(-1, 1)

    def member(self, alpha: Expression, dimension: int) -> Member:
        import cvxpy as cp

        u, unit = cp.Variable(dimension), self.radii.mean(axis=0).max() or 1.0
        limit = cp.abs(u) <= cp.Constant(self.radii.T / unit) @ alpha
        return Member(unit * u, [limit], lambda: unit * np.asarray(u.value))


class Ellipsoids(ErrorBars):
    """σᵢ(w) = ‖rᵢ ∘ w‖₂. A scenario u gives gᵢ = rᵢ² ∘ u / ‖rᵢ ∘ hypot(u, blur)‖₂."""

    def support(self, radii: Matrix, w: Array) -> Array:
        return np.sqrt(squared(radii) @ (w * w))

    def worst_for(self, w: Array) -> Scenario:
        return Scenario(w)

    def moves(self, radii: Matrix, scenario: Scenario) -> Matrix:
        if scenario.by_row is not None:
            lengths = np.maximum(np.linalg.norm(scenario.by_row, axis=1), 1.0)
            return radii * scale_rows(scenario.by_row, 1 / lengths)
        squares = squared(radii)
        sizes = np.sqrt(squares @ (scenario.direction**2 + scenario.blur**2))
        return scale_rows(scale_columns(squares, scenario.direction), 1 / np.where(sizes > 0, sizes, np.inf))

    def member(self, alpha: Expression, dimension: int) -> Member:
        import cvxpy as cp

        # One variable for each radius that is not 0. Rows with as many of them share a matrix of cones.
        radii = sparse.csr_array(self.radii)
        counts, point, constraints, groups = np.diff(radii.indptr), np.zeros(dimension), [], []
        for count in np.unique(counts[counts > 0]).tolist():
            rows = radii[index := np.flatnonzero(counts == count)]
            u = cp.Variable((len(index), count))
            spread = sparse.csr_array(
                (rows.data, (rows.indices, np.arange(u.size))), shape=(dimension, u.size)
            )
            point = cp.Constant(spread) @ cp.vec(u, order="C") + point
            constraints.append(cp.SOC(alpha[index], u, axis=1))
            groups.append((index[:, None], rows.indices.reshape(u.shape), u))

        def pull() -> Array:
            pulls = np.zeros(radii.shape)
            for lines, columns, u in groups:
                pulls[lines, columns] = u.value
            return pulls

        return Member(point, constraints, pull)
