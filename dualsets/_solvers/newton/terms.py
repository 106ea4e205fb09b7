"""Norms and constraints in the Newton solver. Like a row's loss, each is smoothed around its multipliers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from dualsets._model.constraints import Polyhedron
from dualsets._norms import Norm
from dualsets._norms.prox import Price, Prox
from dualsets._solvers.newton.curvature import Curvature, Diagonal, OuterProducts, ProxCurvature
from dualsets._utils.numerics import EPS, secant_share
from dualsets._utils.types import Array, Index

# A norm's τ, as a share of σ times a column's variance, which is what all the rows at a kink would give.
STIFFNESS = 0.4
# The same for a norm that the rows pull on, through t.
_CONE_STIFFNESS = 0.5
# The same for a linear constraint.
_WALL = 1.0


class Smoothed(NamedTuple):
    """At some θ: the gradient in θ, Σ Δu²·σ/τ for the multipliers, and the share of the gap."""

    multipliers: Array
    gradient: Array
    dual_step: float
    gap: float
    prox: Prox | None = None
    # For each constraint, the share of its τ that the Hessian gains.
    active: Array | float = 1.0


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """A convex function of some values of θ. `stiffness` is τ/σ for each value, and `multipliers` is the
    gradient around which it is smoothed."""

    stiffness: Array
    multipliers: Array

    @property
    def kind(self) -> object:
        """Terms of one kind can start from each other's multipliers."""
        return type(self), len(self.multipliers)

    @abstractmethod
    def at(self, theta: Array, sigma: float, secant: float = 0.0) -> Smoothed:
        """The smoothed function's first derivatives. `secant` is the schedule's, for its curvature."""

    @abstractmethod
    def curvature(self, smoothed: Smoothed, sigma: float) -> list[Curvature]:
        """Its Hessian."""

    @abstractmethod
    def updated(self, theta: Array, sigma: float) -> tuple[Self, np.ndarray | bool, float]:
        """With the multipliers moved to the gradient at θ; the entries of w that it removes; and its gap."""

    def deflated(self, factor: float) -> Self:
        """For α and σ both multiplied by `factor`."""
        return self

    def _smoothed(self, multipliers: Array, gradient: Array, tau: Array) -> Smoothed:
        # The values are change/τ away from their prox.
        change = multipliers - self.multipliers
        gap = np.abs(change / tau) @ (np.abs(multipliers) + np.abs(self.multipliers))
        return Smoothed(multipliers, gradient, float(change @ (change / self.stiffness)), gap)


@dataclass(frozen=True, eq=False)
class ConstraintTerm(Term):
    """The indicator of a polyhedron. Smoothed, it is Powell and Hestenes's augmented Lagrangian."""

    polyhedron: Polyhedron

    @classmethod
    def of(cls, polyhedron: Polyhedron, scales: Array) -> "ConstraintTerm":
        """`scales` holds the effect on the scores of each entry of w."""
        return cls(_WALL / polyhedron.lengths(scales) ** 2, np.zeros(len(polyhedron.low)), polyhedron)

    def at(self, theta: Array, sigma: float, secant: float = 0.0) -> Smoothed:
        polyhedron, tau, gradient = self.polyhedron, sigma * self.stiffness, np.zeros(len(theta))
        q = polyhedron.values(theta[: (d := polyhedron.A.shape[1])]) + self.multipliers / tau
        multipliers = tau * (q - q.clip(polyhedron.low, polyhedron.high))
        gradient[:d] = polyhedron.pull(multipliers)
        kink = np.where(self.multipliers > 0, polyhedron.high, polyhedron.low)
        shares = secant_share(secant * np.abs(self.multipliers), tau * np.abs(q - kink))
        active = np.where((multipliers != 0) | (polyhedron.low == polyhedron.high), 1.0, shares)
        return self._smoothed(multipliers, gradient, tau)._replace(active=active)

    def curvature(self, smoothed: Smoothed, sigma: float) -> list[Curvature]:
        polyhedron, diagonal = self.polyhedron, np.zeros(len(smoothed.gradient))
        on_bounds, on_lines = np.split(sigma * self.stiffness * smoothed.active, [len(polyhedron.bounded)])
        diagonal[polyhedron.bounded] = on_bounds
        if not len(rows := np.flatnonzero(on_lines)):
            return [Diagonal(diagonal)]
        border = np.zeros((len(diagonal) - polyhedron.A.shape[1], len(rows)))
        return [Diagonal(diagonal), OuterProducts(polyhedron.A, rows, on_lines[rows], border)]

    def updated(self, theta: Array, sigma: float) -> tuple[Self, bool, float]:
        smoothed = self.at(theta, sigma)
        return replace(self, multipliers=smoothed.multipliers), False, smoothed.gap


@dataclass(frozen=True, eq=False)
class NormTerm(Term):
    """A `price` on norm(stretch ∘ w), or with none the constraint norm(stretch ∘ w) ≤ t, the last of θ.

    Its argument is factors·θ[places], with an entry for t whose factor is 0 if it has a price.
    """

    norm: Norm
    price: Price | None
    places: Index
    factors: Array
    # What `stiffness` would be if each column could have its own.
    unpooled: Array

    @classmethod
    def of(
        cls, norm: Norm, price: Price | None, scales: Array, d: int, stretch: Array | float = 1.0
    ) -> "NormTerm":
        """`scales` holds the effect on the scores of each entry of θ, of which the first d are w."""
        places = np.append(np.arange(d), len(scales) - 1)
        factors = np.append(np.broadcast_to(stretch, d), price is None)
        squares, share = factors[:d] ** 2, STIFFNESS if price else _CONE_STIFFNESS
        if price and price.weight:
            # A light penalty is spread thinly over the columns. Here it is, at scores of size 1.
            share = min(share, 4 * price.weight * norm(1 / scales[:d]) / np.sqrt(d))
        unpooled = share * scales[places] ** 2 / np.append(np.where(squares > 0, squares, squares.max()), 1.0)
        stiffness = np.append(norm._pooled(unpooled[:-1]), unpooled[-1])
        return cls(stiffness, np.zeros(d + 1), norm, price, places, factors, unpooled)

    @property
    def kind(self) -> object:
        return self.norm, self.price is None

    def at(self, theta: Array, sigma: float, secant: float = 0.0) -> Smoothed:
        tau = sigma * self.stiffness
        q = self.factors * theta[self.places] + self.multipliers / tau
        price = self.price or Price(bound=q[-1], compliance=1 / tau[-1])
        prox = self.norm._prox(q[:-1], tau[:-1], price, secant * self.multipliers[:-1] if secant else None)
        multipliers = np.append(prox.gradient, -prox.slope * self.factors[-1])
        gradient = np.zeros(len(theta))
        gradient[self.places] = self.factors * multipliers
        return self._smoothed(multipliers, gradient, tau)._replace(prox=prox)

    def updated(self, theta: Array, sigma: float) -> tuple[Self, np.ndarray, float]:
        smoothed = self.at(theta, sigma)
        assert smoothed.prox is not None
        removed = (smoothed.prox.point == 0) & (self.factors[:-1] != 0)
        stiffness = self._stiffness_along(smoothed.prox.point)
        return replace(self, multipliers=smoothed.multipliers, stiffness=stiffness), removed, smoothed.gap

    def deflated(self, factor: float) -> Self:
        """A price's multipliers and τ stay as they are."""
        if self.price is None or not self.price.weight:
            return self
        return replace(self, stiffness=self.stiffness / factor, unpooled=self.unpooled / factor)

    def _stiffness_along(self, point: Array) -> Array:
        """Columns that share a τ count by their part in w, or a huge one would make the norm a wall."""
        if not point.any():
            return self.stiffness
        squares = np.square(point / np.abs(point).max())
        totals, weighted = self.norm._pooled(squares), squares * self.unpooled[:-1]
        tau = np.divide(
            self.norm._pooled(weighted), totals, out=self.stiffness[:-1].copy(), where=totals > EPS
        )
        return np.append(tau, min(self.unpooled[-1], weighted.sum() / squares.sum()))

    def curvature(self, smoothed: Smoothed, sigma: float) -> list[Curvature]:
        assert smoothed.prox is not None
        return [ProxCurvature(smoothed.prox, self.places, self.factors, len(smoothed.gradient))]
