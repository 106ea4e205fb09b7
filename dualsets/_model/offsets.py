"""The part of a problem that is left once w is fixed: the intercept b and the margin ρ."""

from dataclasses import dataclass

import numpy as np

from dualsets._losses.base import Loss
from dualsets._utils.numerics import MASS_ROUNDING, scalar_root
from dualsets._utils.types import Array


@dataclass(frozen=True)
class Offsets:
    """A loss, and which of ρ and b are fitted."""

    loss: Loss
    fit_margin: bool
    fit_intercept: bool

    def needed_slope(self, masses: Array) -> float:
        """The slope that the loss must reach for the dual to have a point, and the primal a bound."""
        if not self.fit_margin:
            return 0.0
        return 1 / masses.min() if self.fit_intercept else 2.0

    def best(self, margins: Array, y: Array, p: Array) -> tuple[float, float]:
        """The (b, ρ) that minimize −2ρ + Σ pᵢ ℓ(ρ − yᵢb − marginsᵢ)."""
        slope, (low, high) = self.loss.derivative, self.loss.conjugate_domain
        flat_until, steep_from = self.loss._saturation
        width = float(np.ptp(margins)) or 1.0

        def level(rows: np.ndarray | slice, total: float) -> float:
            m, weights = margins[rows], p[rows]
            if weights.sum() * high <= total * (1 + MASS_ROUNDING):
                return float(m.max()) + steep_from
            if low == 0 and flat_until == steep_from:
                # For a hinge it is a quantile.
                order = m.argsort()
                return float(m[order[np.searchsorted(weights[order].cumsum(), total / high)]]) + steep_from
            return scalar_root(lambda u: float(weights @ slope(u - m)) - total, float(m.mean()), width)

        if self.fit_margin and self.fit_intercept:
            positive, negative = level(y > 0, 1), level(y < 0, 1)
            return (negative - positive) / 2, (negative + positive) / 2
        if self.fit_margin:
            return 0.0, level(slice(None), 2)
        if self.fit_intercept:
            return scalar_root(lambda b: -float((p * y) @ slope(-y * b - margins)), 0.0, width), 0.0
        return 0.0, 0.0

    def trivial(self, masses: Array) -> "Trivial":
        """The best classifier that has w = 0."""
        signs = np.array([1.0, -1.0])
        low, high = self.loss.conjugate_domain
        if self.fit_margin:
            slopes = np.clip(1 / masses if self.fit_intercept else np.full(2, 2.0), low, high)
            z = self.loss._point(slopes)
            intercept, margin = float(z[1] - z[0]) / 2, float(z.mean())
        else:
            intercept, margin = self.best(np.zeros(2), signs, masses)
            z = -signs * intercept
            slopes = self.loss.derivative(z)
            if self.fit_intercept:
                # At a kink, take the slope that balances the classes.
                lighter = masses.argmin()
                slopes = np.clip(masses[lighter] * slopes[lighter] / masses, low, high)
        loss = float(masses @ self.loss(z))
        return Trivial(intercept, margin, slopes, loss, loss - 2 * margin)


@dataclass(frozen=True)
class Trivial:
    """The optimum at w = 0: b, ρ, each class's αᵢ/pᵢ, the mean loss, and the objective."""

    intercept: float
    margin: float
    slopes: Array
    loss: float
    value: float

    @property
    def size(self) -> float:
        """The size of the objective's terms. It is 0 for a loss with no scale of its own, like NuHinge."""
        size = self.loss + 2 * abs(self.margin)
        return size if size > 1e-20 else 0.0
