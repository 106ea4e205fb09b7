"""What keeps w small: R(w) in the primal, and its conjugate R*(v) in the dual."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import check_number


class Vector(NamedTuple):
    """w or v: its Euclidean length, and its coordinates if the space has any."""

    length: float
    coordinates: Array | None = None

    @classmethod
    def of(cls, coordinates: Array) -> "Vector":
        return cls(float(np.sqrt(coordinates @ coordinates)), coordinates)

    def scaled(self, factor: float) -> "Vector":
        return Vector(factor * self.length, None if self.coordinates is None else factor * self.coordinates)


class Regularizer(ABC):
    """R(w). To a solver it is penalty/2·‖w‖² on the ball ‖w‖ ≤ radius, of which either may be absent."""

    radius: float = np.inf
    penalty: float = 0.0

    @abstractmethod
    def value(self, w: Vector) -> float:
        """R(w), for a w that is feasible."""

    @abstractmethod
    def conjugate(self, v: Vector) -> float:
        """R*(v)."""

    def inward(self, w: Vector) -> float:
        """The largest factor, up to 1, that makes w feasible."""
        return self.radius / w.length if w.length > self.radius else 1.0

    @abstractmethod
    def length(self, distance: float) -> float:
        """‖w‖ at an optimum where ‖v‖ is `distance`, and not 0."""

    @abstractmethod
    def rescaled(self, spread: float, unit: float) -> "Regularizer":
        """The same problem's regularizer when the rows are divided by `spread`, and the scores by `unit`."""

    @abstractmethod
    def primal_form(self, w: Expression) -> tuple[Expression, list[Any]]:
        """R(w) in CVXPY: a term and constraints."""

    @abstractmethod
    def dual_form(self, v: Expression) -> tuple[Expression, list[Any]]:
        """R*(v) in CVXPY: a term and constraints."""


@dataclass(frozen=True)
class NormBall(Regularizer):
    """‖w‖ ≤ radius, with R*(v) = radius·‖v‖."""

    radius: float

    def value(self, w: Vector) -> float:
        return 0.0

    def conjugate(self, v: Vector) -> float:
        return self.radius * v.length

    def length(self, distance: float) -> float:
        return self.radius

    def rescaled(self, spread: float, unit: float) -> "NormBall":
        return NormBall(self.radius * spread / unit)

    def primal_form(self, w: Expression) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        return 0.0, [cp.norm(w) <= self.radius]

    def dual_form(self, v: Expression) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        return self.radius * cp.norm(v), []


@dataclass(frozen=True)
class Penalty(Regularizer):
    """penalty/2·‖w‖², with R*(v) = ‖v‖²/(2·penalty)."""

    penalty: float

    def value(self, w: Vector) -> float:
        return self.penalty / 2 * w.length * w.length

    def conjugate(self, v: Vector) -> float:
        return v.length * (v.length / self.penalty) / 2

    def length(self, distance: float) -> float:
        return distance / self.penalty

    def rescaled(self, spread: float, unit: float) -> "Penalty":
        return Penalty(self.penalty / spread / spread * unit)

    def primal_form(self, w: Expression) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        return self.penalty / 2 * cp.sum_squares(w), []

    def dual_form(self, v: Expression) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        return cp.sum_squares(v) / (2 * self.penalty), []


def as_regularizer(radius: float | None = None, penalty: float | None = None) -> Regularizer:
    """From a user's arguments. With neither, the radius is 1."""
    if penalty is None:
        return NormBall(check_number("radius", 1.0 if radius is None else radius))
    if radius is not None:
        raise ValueError("Give either radius or penalty, not both.")
    return Penalty(check_number("penalty", penalty))
