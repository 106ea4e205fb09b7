"""The built-in losses whose conjugates are entropies."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logit

from _dualsets.prox import exp, exponential_prox, softplus, xlogx
from dualsets._losses.base import Loss
from dualsets._losses.graph import SlopeGraph
from dualsets._utils.types import Array, Expression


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
        return xlogx(a) - a

    def _point(self, a: Array) -> Array:
        return np.log(np.maximum(a, 1e-300))

    def _prox(self, z: Array, step: Array) -> Array:
        return exponential_prox(np.ascontiguousarray(z), np.full(z.shape, np.log(step)))

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        return sigma * a / (sigma + a)

    def _scaled_value(self, z: Array, factor: float) -> Array:
        return exp(z if factor == 1 else z + np.log(factor))

    _scaled_derivative = _scaled_value


@dataclass(frozen=True)
class Logistic(_Entropic):
    """ℓ(z) = log(1 + eᶻ), with ℓ*(a) = a·log a + (1 − a)·log(1 − a) on [0, 1].

    With ρ held, it is logistic regression. To fit ρ it must be scaled, as in `4 * Logistic()`; its sets
    are then entropy balls.
    """

    def value(self, z: Array) -> Array:
        return softplus(z)

    def derivative(self, z: Array) -> Array:
        return 1 / (1 + exp(np.negative(z)))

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
        # The last term is what rounding took from 1 − a.
        return xlogx(a) + xlogx(rest := 1 - a) + ((1 - rest) - a)

    def _point(self, a: Array) -> Array:
        return np.clip(logit(a), -700, 37)

    def _prox(self, z: Array, step: Array) -> Array:
        # By symmetry the root can be taken to lie left of 0.
        roots = exponential_prox(np.minimum(z, step - z), np.full(z.shape, np.log(step)), logistic=True)
        return np.copysign(roots, z - step / 2)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        curvature = a * (1 - a)
        return sigma * curvature / (sigma + curvature)
