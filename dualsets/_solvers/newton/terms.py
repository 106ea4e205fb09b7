"""A norm in the Newton solver. Like each row's loss it has a multiplier, and is smoothed around that."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dualsets._norms import Norm
from dualsets._norms.prox import Price, Prox
from dualsets._solvers.newton.curvature import ProxCurvature
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Index

# A norm's τ, as a share of σ times a column's variance, which is what all the rows at a kink would give.
STIFFNESS = 0.4
# The same for a norm that the rows pull on, through t.
_CONE_STIFFNESS = 0.5


class Smoothed(NamedTuple):
    """At some θ: the prox, the gradient in θ, Σ Δu²·σ/τ for the multipliers, and the share of the gap."""

    prox: Prox
    multipliers: Array
    gradient: Array
    dual_step: float
    gap: float


@dataclass(frozen=True, eq=False)
class NormTerm:
    """A `price` on norm(stretch ∘ w), or with none the constraint norm(stretch ∘ w) ≤ t, the last of θ.

    Its argument is factors·θ[places], with an entry for t whose factor is 0 if it has a price. `stiffness`
    is τ/σ for each entry of that, and `multipliers` is the gradient around which it is smoothed.
    """

    norm: Norm
    price: Price | None
    places: Index
    factors: Array
    stiffness: Array
    multipliers: Array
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
        return cls(norm, price, places, factors, stiffness, np.zeros(d + 1), unpooled)

    def at(self, theta: Array, sigma: float) -> Smoothed:
        tau = sigma * self.stiffness
        q = self.factors * theta[self.places] + self.multipliers / tau
        prox = self.norm._prox(q[:-1], tau[:-1], self.price or Price(bound=q[-1], compliance=1 / tau[-1]))
        multipliers = np.append(prox.gradient, -prox.slope * self.factors[-1])
        gradient, change = np.zeros(len(theta)), multipliers - self.multipliers
        gradient[self.places] = self.factors * multipliers
        # The argument is change/τ away from the prox.
        gap = np.abs(change / tau) @ (np.abs(multipliers) + np.abs(self.multipliers))
        return Smoothed(prox, multipliers, gradient, float(change @ (change / self.stiffness)), gap)

    def updated(self, theta: Array, sigma: float) -> tuple["NormTerm", np.ndarray, float]:
        """With the multipliers moved to the gradient at θ; the entries of w that it removes; and its gap."""
        smoothed = self.at(theta, sigma)
        removed = (smoothed.prox.point == 0) & (self.factors[:-1] != 0)
        stiffness = self._stiffness_along(smoothed.prox.point)
        return replace(self, multipliers=smoothed.multipliers, stiffness=stiffness), removed, smoothed.gap

    def deflated(self, factor: float) -> "NormTerm":
        """For α and σ both multiplied by `factor`. A price's multipliers and τ stay as they are."""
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

    def curvature(self, smoothed: Smoothed) -> ProxCurvature:
        return ProxCurvature(smoothed.prox, self.places, self.factors, len(smoothed.gradient))
