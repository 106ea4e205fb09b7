"""The built-in losses that are piecewise linear or quadratic."""

from dataclasses import dataclass

import numpy as np

from dualsets._losses.base import Loss
from dualsets._losses.graph import SlopeGraph
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import check_number

LEAST_NU = 1e-20


class _Kinked(Loss):
    """slope·max(z − kink, 0), whose conjugate is kink·a on [0, slope]."""

    _kink = 0.0
    _smooth = False

    @property
    def _slope(self) -> float:
        return 1.0

    def value(self, z: Array) -> Array:
        return self._scaled_value(z, 1.0)

    def derivative(self, z: Array) -> Array:
        return self._slope * np.heaviside(np.subtract(z, self._kink), 0.0)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        return 0.0, self._slope

    def expression(self, z: Expression) -> Expression:
        import cvxpy as cp

        return self._slope * cp.pos(z - self._kink)

    def conjugate_expression(self, a: Expression) -> Expression:
        return self._kink * a

    @property
    def _graph(self) -> SlopeGraph:
        return SlopeGraph(self._kink + np.array([-1.0, 0, 0, 1]), self._slope * np.array([0.0, 0, 1, 1]))

    @property
    def _saturation(self) -> tuple[float, float]:
        return self._kink, self._kink

    def _conjugate(self, a: Array) -> Array:
        return self._kink * a

    def _point(self, a: Array) -> Array:
        return np.full_like(a, self._kink)

    def _prox(self, z: Array, step: Array) -> Array:
        return np.minimum(z, np.maximum(z - step * self._slope, self._kink))

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        moved = sigma * (z - self._kink if self._kink else z)
        moved += a
        return moved.clip(0.0, self._slope, out=moved)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        return sigma * ((a > 0) & (a < self._slope))

    def _scaled_value(self, z: Array, factor: float) -> Array:
        return factor * self._slope * np.maximum(np.subtract(z, self._kink), 0.0)


def check_nu(nu: object) -> float:
    if (checked := check_number("nu", nu, high=1)) < LEAST_NU:
        raise ValueError(
            f"nu must be at least {LEAST_NU:g}, got {nu!r}: the slope 2/nu would magnify rounding beyond any "
            "certificate. With equal weights, every nu up to 2 / the number of rows gives the hard margin."
        )
    return checked


@dataclass(frozen=True)
class NuHinge(_Kinked):
    """ℓ(z) = max(2z/ν, 0) for ν in (0, 1]: the ν-SVM.

    ℓ* is 0 on [0, 2/ν], so its sets are the reduced convex hulls αᵢ ≤ 2pᵢ/ν at every level c ≥ 0.
    """

    nu: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "nu", check_nu(self.nu))

    @property
    def _slope(self) -> float:
        return 2 / self.nu


@dataclass(frozen=True)
class Hinge(_Kinked):
    """ℓ(z) = max(1 + z, 0), with ℓ*(a) = −a on [0, 1]. With ρ held, it is the C-SVM.

    To fit ρ it must be scaled, as in `4 * Hinge()`; its sets are then reduced convex hulls.
    """

    _kink = -1.0


class _Squared(Loss):
    """max(1 + z, floor)², whose conjugate is a²/4 − a from 2·floor upwards."""

    _floor = 0.0
    _smooth = True

    def value(self, z: Array) -> Array:
        return self._scaled_value(z, 1.0)

    def derivative(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            return self._scaled_derivative(z, 1.0)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        return self._floor, np.inf

    def expression(self, z: Expression) -> Expression:
        import cvxpy as cp

        return cp.square(cp.pos(1 + z) if self._floor == 0 else 1 + z)

    def conjugate_expression(self, a: Expression) -> Expression:
        import cvxpy as cp

        return cp.square(a / 2) - a

    @property
    def _graph(self) -> SlopeGraph:
        z = np.array([-2.0, -1.0, 0.0])
        return SlopeGraph(z, self.derivative(z))

    @property
    def _saturation(self) -> tuple[float, float]:
        return self._floor - 1, np.inf

    def _conjugate(self, a: Array) -> Array:
        return a * (a / 4 - 1)

    def _point(self, a: Array) -> Array:
        return a / 2 - 1

    def _prox(self, z: Array, step: Array) -> Array:
        return np.where(1 + z > self._floor, (1 + z) / (1 + 2 * step) - 1, z)

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        return np.maximum((a + sigma * (1 + z)) / (1 + sigma / 2), self._floor)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        return sigma / (1 + sigma / 2) * (a > self._floor)

    def _scaled_value(self, z: Array, factor: float) -> Array:
        excess = np.maximum(np.add(z, 1.0), self._floor)
        return factor * excess * excess

    def _scaled_derivative(self, z: Array, factor: float) -> Array:
        return 2 * factor * np.maximum(np.add(z, 1.0), self._floor)


@dataclass(frozen=True)
class TruncatedQuadratic(_Squared):
    """ℓ(z) = max(1 + z, 0)², with ℓ*(a) = a²/4 − a for a ≥ 0.

    With equal weights its sets are the convex combinations with Σ αᵢ² ≤ 4(c + 1)/m.
    """


@dataclass(frozen=True)
class Quadratic(_Squared):
    """ℓ(z) = (1 + z)², with ℓ*(a) = a²/4 − a on the whole line.

    It is not monotone, so its α may be negative. Its sets are MPM's ellipsoids, κ² = 4(c + 1)·P± − 1.
    """

    _floor = -np.inf


@dataclass(frozen=True)
class EstimationError(Loss):
    """The loss of a set whose centre is itself uncertain by h ≥ 0: ℓ*(a) = (|a − 1| + h)² − (1 + h)², a ≥ 0.

    ℓ(z) is 0 up to −2h − 2, (z/2 + 1 + h)² up to −2h, z + 2h + 1 up to 2h, and z²/4 + z(1 − h) + (1 + h)²
    beyond.
    """

    h: float
    _smooth = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "h", check_number("h", self.h, high=1e20, allow_low=True))

    def value(self, z: Array) -> Array:
        return self._scaled_value(np.asarray(z, dtype=float), 1.0)

    def derivative(self, z: Array) -> Array:
        half = np.divide(z, 2)
        return np.clip(half + 1 + self.h, 0, 1) + np.maximum(half - self.h, 0)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        return 0.0, np.inf

    def expression(self, z: Expression) -> Expression:
        import cvxpy as cp

        return cp.huber(cp.pos(z / 2 + 1 + self.h), 1) + cp.square(cp.pos(z / 2 - self.h))

    def conjugate_expression(self, a: Expression) -> Expression:
        import cvxpy as cp

        return cp.square(a - 1) - 1 + 2 * self.h * (cp.abs(a - 1) - 1)

    @property
    def _graph(self) -> SlopeGraph:
        z = 2 * self.h * np.array([-1, -1, -1, 1, 1]) + np.array([-4, -2, 0, 0, 2])
        return SlopeGraph(z, np.array([0.0, 0, 1, 1, 2]))

    @property
    def _saturation(self) -> tuple[float, float]:
        return -2 * self.h - 2, np.inf

    def _conjugate(self, a: Array) -> Array:
        return a * (a - 2) + 2 * self.h * np.maximum(-a, a - 2)

    def _point(self, a: Array) -> Array:
        return 2 * (a - 1 + self.h * np.sign(a - 1))

    def _prox(self, z: Array, step: Array) -> Array:
        lower = (z - step * (1 + self.h)) / (1 + step / 2)
        upper = (z - step * (1 - self.h)) / (1 + step / 2)
        return np.minimum(z, np.minimum(np.maximum(z - step, lower), upper))

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        moved, dead = a - 1 + sigma * z, 2 * self.h * sigma
        return np.maximum(1 + (moved - np.clip(moved, -dead, dead)) / (1 + 2 * sigma), 0)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        return sigma / (1 + 2 * sigma) * ((a > 0) & ((a != 1) | (self.h == 0)))

    def _scaled_value(self, z: Array, factor: float) -> Array:
        rising, excess = np.clip(z / 2 + 1 + self.h, 0, 1), np.maximum(z / 2 - self.h, 0)
        return factor * (rising**2 + np.maximum(z + 2 * self.h, 0)) + factor * excess * excess
