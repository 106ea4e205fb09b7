"""The built-in losses whose conjugates are entropies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import expit, logit, xlog1py, xlogy

from dualsets._losses.base import Loss
from dualsets._losses.graph import SlopeGraph
from dualsets._utils.types import Array, Expression

_TINY = 5e-324


@cache
def _traced(loss: Loss) -> SlopeGraph:
    return SlopeGraph.trace(loss.derivative)


class _Entropic(Loss):
    """A strictly convex loss that never reaches the ends of its range of slopes."""

    _smooth = True
    _saturation = (-np.inf, np.inf)

    @property
    def _graph(self) -> SlopeGraph:
        return _traced(self)

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        return self.derivative(self._prox(z + a / sigma, np.asarray(1 / sigma)))


def _exponential_prox(z: Array, step: Array) -> Array:
    """The root of x + step·eˣ = z, through Wright's ω, in the form that does not cancel.

    Two of Halley's steps find log ω from Winitzki's approximation, in a fifth of the time that SciPy takes.
    """
    shift = np.log(step)
    target = np.clip(z + shift, -1e300, 1e300)
    soft = np.maximum(target, 0) + np.log1p(np.exp(-np.abs(target)))
    log = np.minimum(np.log(soft * (1 - np.log1p(soft) / (2 + soft)) + 1e-300), target)
    for _ in range(2):
        omega = np.exp(log)
        error, slope = log + omega - target, 1 + omega
        log -= error / (slope - error * (omega / slope) / 2)
    return np.where(log < 0, z - np.exp(np.minimum(log, 0)), log - shift)


@dataclass(frozen=True)
class Exponential(_Entropic):
    """ℓ(z) = eᶻ, with ℓ*(a) = a·log a − a for a ≥ 0.

    Its sets are Kullback–Leibler balls: KL(α ‖ p/P±) ≤ c + 1 + log P±.
    """

    def value(self, z: Array) -> Array:
        return self._scaled_value(z, 1.0)

    def derivative(self, z: Array) -> Array:
        return self._scaled_value(z, 1.0)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        return 0.0, np.inf

    def expression(self, z: Expression) -> Expression:
        import cvxpy as cp

        return cp.exp(z)

    def conjugate_expression(self, a: Expression) -> Expression:
        import cvxpy as cp

        return -cp.entr(a) - a

    def _conjugate(self, a: Array) -> Array:
        return a * (np.log(np.maximum(a, _TINY)) - 1)

    def _point(self, a: Array) -> Array:
        return np.log(np.maximum(a, 1e-300))

    def _prox(self, z: Array, step: Array) -> Array:
        return _exponential_prox(z, step)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        return sigma * a / (sigma + a)

    def _scaled_value(self, z: Array, factor: float) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(z + np.log(factor)) if factor < 1 else factor * np.exp(z)

    _scaled_derivative = _scaled_value


@dataclass(frozen=True)
class Logistic(_Entropic):
    """ℓ(z) = log(1 + eᶻ), with ℓ*(a) = a·log a + (1 − a)·log(1 − a) on [0, 1].

    With ρ held, it is logistic regression. To fit ρ it must be scaled, as in `4 * Logistic()`; its sets
    are then entropy balls.
    """

    def value(self, z: Array) -> Array:
        # np.logaddexp is the same, and three times slower.
        return np.maximum(z, 0.0) + np.log1p(np.exp(-np.abs(z)))

    def derivative(self, z: Array) -> Array:
        return expit(z)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        return 0.0, 1.0

    def expression(self, z: Expression) -> Expression:
        import cvxpy as cp

        return cp.logistic(z)

    def conjugate_expression(self, a: Expression) -> Expression:
        import cvxpy as cp

        return -cp.entr(a) - cp.entr(1 - a)

    def _conjugate(self, a: Array) -> Array:
        return xlogy(a, a) + xlog1py(1 - a, -a)

    def _point(self, a: Array) -> Array:
        return np.clip(logit(a), -700, 37)

    def _prox(self, z: Array, step: Array) -> Array:
        # By symmetry the root can be taken to lie left of 0, where x + step·ℓ′(x) is convex, so that
        # Newton's method converges. A long step starts from the exponential's root, less than 1 away.
        mirrored = z > step / 2
        z = np.where(mirrored, step - z, z)
        x = np.minimum(z if np.all(step <= 2) else _exponential_prox(z, step), 0.0)
        for _ in range(20):
            growth = np.exp(x)
            pull = step * growth / (1 + growth)
            change = (x - z + pull) / (1 + pull / (1 + growth))
            x = np.minimum(x - change, 0.0)
            if not np.any(np.abs(change) > 1e-8):
                break
        return np.where(mirrored, -x, x)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        curvature = a * (1 - a)
        return sigma * curvature / (sigma + curvature)
