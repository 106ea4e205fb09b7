"""What keeps w small: R(w) in the primal, and its conjugate R*(v) in the dual."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dualsets._model.offsets import Offsets
from dualsets._norms import L2, Norm
from dualsets._norms.prox import Price
from dualsets._utils.errors import UnboundedProblemError, warn
from dualsets._utils.storage import Stored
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


class Regularizer(Stored, ABC):
    """R(w) = penalty/2·‖w‖₂² + norm_penalty·‖w‖ on the ball ‖w‖ ≤ radius, of which any may be absent."""

    radius: float = np.inf
    penalty: float = 0.0
    norm_penalty: float = 0.0
    norm: Norm = L2()

    @property
    def euclidean(self) -> bool:
        """Whether R is a Euclidean ball or a squared penalty alone, so that the optimal w lies along v."""
        return not self.norm_penalty and (self.radius == np.inf or self.norm == L2())

    def size(self, w: Vector) -> float:
        """‖w‖."""
        return w.length if w.coordinates is None or self.norm == L2() else self.norm(w.coordinates)

    def distance(self, v: Vector) -> float:
        """‖v‖*."""
        return v.length if v.coordinates is None or self.norm == L2() else self.norm._dual(v.coordinates)

    def excess(self, v: Vector) -> float:
        """The Euclidean distance from v to where R* is 0, which is where w = 0 is the best reply."""
        if v.coordinates is None or not self.norm_penalty:
            return max(v.length - self.norm_penalty, 0.0)
        if self.distance(v) <= self.norm_penalty:
            return 0.0
        prox = self.norm._prox(v.coordinates, np.ones(len(v.coordinates)), Price(self.norm_penalty))
        return Vector.of(prox.point).length

    @abstractmethod
    def value(self, w: Vector) -> float:
        """R(w), for a w that is feasible."""

    @abstractmethod
    def conjugate(self, v: Vector) -> float:
        """R*(v), for a v that is feasible."""

    def inward(self, w: Vector) -> float:
        """The largest factor, up to 1, that makes w feasible."""
        return self.radius / size if self.radius < np.inf and (size := self.size(w)) > self.radius else 1.0

    def dual_inward(self, v: Vector) -> float:
        """The largest factor, up to 1, that makes v feasible."""
        return 1.0

    def require_bounded(self, offsets: Offsets) -> None:
        """Refuse offsets with which R may not keep w finite."""

    @abstractmethod
    def length(self, distance: float) -> float:
        """‖w‖ at an optimum where ‖v‖ is `distance`, and not 0. It is only a guess unless `euclidean`."""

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
    """‖w‖ ≤ radius, with R*(v) = radius·‖v‖*."""

    radius: float
    norm: Norm = Regularizer.norm

    def value(self, w: Vector) -> float:
        return 0.0

    def conjugate(self, v: Vector) -> float:
        return self.radius * self.distance(v)

    def length(self, distance: float) -> float:
        return self.radius

    def rescaled(self, spread: float, unit: float) -> "NormBall":
        return NormBall(self.radius * spread / unit, self.norm)

    def primal_form(self, w: Expression) -> tuple[Expression, list[Any]]:
        return 0.0, [self.norm._expression(w) <= self.radius]

    def dual_form(self, v: Expression) -> tuple[Expression, list[Any]]:
        return self.radius * self.norm._dual_expression(v), []


@dataclass(frozen=True)
class Penalty(Regularizer):
    """penalty/2·‖w‖₂² + norm_penalty·‖w‖, with R*(v) = excess(v)²/(2·penalty)."""

    penalty: float
    norm_penalty: float = 0.0
    norm: Norm = Regularizer.norm

    def value(self, w: Vector) -> float:
        return self.penalty / 2 * w.length * w.length + (
            self.norm_penalty and self.norm_penalty * self.size(w)
        )

    def distance(self, v: Vector) -> float:
        return super().distance(v) if self.norm_penalty else v.length

    def conjugate(self, v: Vector) -> float:
        excess = self.excess(v)
        return excess * (excess / self.penalty) / 2

    def length(self, distance: float) -> float:
        return distance / self.penalty

    def rescaled(self, spread: float, unit: float) -> "Penalty":
        return Penalty(self.penalty / spread / spread * unit, self.norm_penalty / spread, self.norm)

    def primal_form(self, w: Expression) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        term = self.penalty / 2 * cp.sum_squares(w)
        return term + self.norm_penalty * self.norm._expression(w) if self.norm_penalty else term, []

    def dual_form(self, v: Expression) -> tuple[Expression, list[Any]]:
        import cvxpy as cp

        if not self.norm_penalty:
            return cp.sum_squares(v) / (2 * self.penalty), []
        free = cp.Variable(v.shape)
        term = cp.sum_squares(v - self.norm_penalty * free) / (2 * self.penalty)
        return term, [self.norm._dual_expression(free) <= 1]


@dataclass(frozen=True)
class NormPenalty(Regularizer):
    """norm_penalty·‖w‖, with R*(v) = 0 on the ball ‖v‖* ≤ norm_penalty."""

    norm_penalty: float
    norm: Norm = Regularizer.norm

    def value(self, w: Vector) -> float:
        return self.norm_penalty * self.size(w)

    def conjugate(self, v: Vector) -> float:
        return 0.0

    def dual_inward(self, v: Vector) -> float:
        return self.norm_penalty / max(self.distance(v), self.norm_penalty)

    def require_bounded(self, offsets: Offsets) -> None:
        if offsets.fit_margin:
            raise UnboundedProblemError(
                "norm_penalty alone needs the margin held: with it fitted, the problem is unbounded whenever "
                "the classes' sets are further apart than norm_penalty. Pass fit_margin=False, add a "
                "penalty, or give a radius instead."
            )

    def length(self, distance: float) -> float:
        return 1 / self.norm_penalty

    def rescaled(self, spread: float, unit: float) -> "NormPenalty":
        return NormPenalty(self.norm_penalty / spread, self.norm)

    def primal_form(self, w: Expression) -> tuple[Expression, list[Any]]:
        return self.norm_penalty * self.norm._expression(w), []

    def dual_form(self, v: Expression) -> tuple[Expression, list[Any]]:
        return 0.0, [self.norm._dual_expression(v) / self.norm_penalty <= 1]


def as_regularizer(
    radius: float | None = None,
    penalty: float | None = None,
    norm_penalty: float | None = None,
    norm: Norm = Regularizer.norm,
) -> Regularizer:
    """From a user's arguments. With none, the radius is 1. One of the two penalties may be 0."""
    if penalty is None and norm_penalty is None:
        return NormBall(check_number("radius", 1.0 if radius is None else radius), norm)
    if radius is not None:
        raise ValueError(f"Give either radius or {'norm_' * (penalty is None)}penalty, not both.")
    if penalty is None or (norm_penalty is not None and _is_zero(penalty)):
        return NormPenalty(check_number("norm_penalty", norm_penalty), norm)
    if norm_penalty is None and norm != L2():
        warn(
            "norm has no effect here, since penalty is always Euclidean. To use it, give norm_penalty or a "
            "radius.",
            UserWarning,
        )
    weight = (
        0.0 if norm_penalty is None or _is_zero(norm_penalty) else check_number("norm_penalty", norm_penalty)
    )
    return Penalty(check_number("penalty", penalty), weight, norm)


def _is_zero(value: object) -> bool:
    return isinstance(value, Real) and value == 0
