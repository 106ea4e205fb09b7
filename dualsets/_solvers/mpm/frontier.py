"""The radii (κ₊, κ₋) at which two ellipsoids {μ± + F±ᵀu : ‖u‖ ≤ κ±} touch.

With δ = μ₊ − μ₋ and Σ± = F±ᵀF±, each r > 0 gives one such pair:

    (Σ₊ + rΣ₋)w = δ,    u₊ = F₊w,    u₋ = rF₋w,    κ± = ‖u±‖

As r grows, κ₊ falls and κ₋ rises. In a basis that makes both Σ diagonal a point costs one pass over the
diagonals, so every kind of MPM is a search in log r. A side is 0 for the positive class and 1 for the other.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import blas, lapack, solve_triangular
from scipy.optimize import brentq

from dualsets._solvers.mpm.ellipsoids import Bounds, deviations, shifts
from dualsets._solvers.mpm.moments import pivoted_root
from dualsets._utils.types import Array, Index

# A class is flat in a direction where it has less than this share of the two variances.
_FLAT = 1e-18
# The range of log r, which extends to that share.
LOG_RATIO = 42.0
# A part of δ below this share of the whole is rounding.
_NOISE = 1e-9
_ROOT_STEPS, _TINY = 200, 1e-150
EQUAL = np.ones(2)


class Frontier:
    """The touching radii of two factors and a difference of means. A column that repeats others gets w = 0.

    `parting` is a direction in which the means differ and neither class varies, if there is one. The
    ellipsoids then never touch.
    """

    def __init__(self, factors: Sequence[Array], difference: Array) -> None:
        self.factors, self.difference = factors, difference
        root, free = pivoted_root(factors[0].T @ factors[0] + factors[1].T @ factors[1])
        self.parting = _flat_direction(root, free, difference)
        self._basis = np.zeros((len(difference), len(free)))
        if len(free):
            # SciPy's own checks would double the time of each of many small pairs.
            whitened = blas.dtrsm(1.0, triangle := root[:, free], factors[0][:, free], side=1)
            self._basis[free] = blas.dtrsm(1.0, triangle, lapack.dsyevd(whitened.T @ whitened)[1])
        self._images = [factor @ self._basis for factor in factors]
        self._variances = np.array([np.einsum("ij,ij->j", image, image) for image in self._images])
        self._flat = self._variances <= _FLAT
        self._variances[self._flat] = 0
        self._target = difference @ self._basis
        if self._flat.any():
            for image, flat in zip(self._images, self._flat, strict=True):
                image[:, flat] = 0
            noise = np.abs(self._target) <= _NOISE * np.linalg.norm(self._target)
            self._target[noise & self._flat.any(axis=0)] = 0

    def _coordinates(self, log_ratios: ArrayLike) -> tuple[Array, Array]:
        """w and r·w in the basis, a row for each log r."""
        ratios = np.exp(log_ratios)[..., None]
        w = self._target / (self._variances[0] + ratios * self._variances[1])
        return w, ratios * w

    def radii(self, log_ratios: ArrayLike) -> Array:
        """(κ₊, κ₋) at one log r, or as two rows at many."""
        ratios = np.exp(log_ratios)
        w = self._target / (self._variances[0] + np.multiply.outer(ratios, self._variances[1]))
        radii = np.sqrt(self._variances @ np.square(w).T)
        radii[1] *= ratios
        return radii

    def direction(self, log_ratio: float) -> Array:
        """The normal of the common tangent, with δ·w = 1."""
        return self._normalized(self._basis @ self._coordinates(log_ratio)[0])

    def steps(self, log_ratios: ArrayLike) -> list[Array]:
        """(u₊, u₋), which lead from the means to the common point. What rounding leaves between is closed."""
        steps = [pull @ self._images[side].T for side, pull in enumerate(self._coordinates(log_ratios))]
        closing = self._left(steps)
        return [step + closing @ image.T for step, image in zip(steps, self._images, strict=True)]

    def end(self, side: int) -> tuple[Array, Array]:
        """The radii and the direction at which this side's radius is greatest.

        The other radius is 0 there, unless this class is flat in a direction that parts the means.
        """
        if self.parting is not None:
            return np.full(2, np.inf), self._normalized(self.parting)
        pull = self._target * self._flat[side]
        if pull.any():
            radii = [np.inf, np.linalg.norm(pull)]
        else:
            pull = self._inverse(side, self._target)
            radii = [np.sqrt(pull @ self._target), 0.0]
        return np.array(radii[::-1] if side else radii), self._normalized(self._basis @ pull)

    def limit(self, side: int) -> float:
        """The radius at which this side's ellipsoid reaches the other mean."""
        return float(self.end(side)[0][side])

    def touch(self, max_iter: int | None = None, shape: Array = EQUAL) -> Bounds:
        """The largest multiple of the positive radii `shape`.

        For (1, 1) it is κ_max = max δ·w / (‖F₊w‖ + ‖F₋w‖) = min {max(‖u₊‖, ‖u₋‖) : F₊ᵀu₊ + F₋ᵀu₋ = δ}.
        """
        if not self.difference.any():
            return Bounds(0.0, 0.0, self.difference, self._no_steps, 0)
        if self.parting is not None:
            return self.unbounded(0)

        def imbalance(log_ratio: float) -> float:
            positive, negative = (self.radii(log_ratio) / shape).tolist()
            # This is nearly linear in log r.
            return math.log((negative + _TINY) / (positive + _TINY))

        log_ratio, n_iter = increasing_root(imbalance, max_iter)
        coef, steps = self.direction(log_ratio), self.steps(log_ratio)
        upper = float(max(np.linalg.norm(step) / size for step, size in zip(steps, shape, strict=True)))
        return Bounds(float(1 / (shape @ deviations(self.factors, coef))), upper, coef, steps, n_iter)

    def largest(self, side: int, other: float, max_iter: int | None = None) -> Bounds:
        """This side's largest radius, when the other's is `other`, which is at most its `limit`.

        For the positive side it is max (δ·w − κ₋‖F₋w‖)/‖F₊w‖ = min {‖u₊‖ : F₊ᵀu₊ + F₋ᵀu₋ = δ, ‖u₋‖ ≤ κ₋}.
        """
        held, (radii, _) = 1 - side, self.end(side)
        if radii[side] == np.inf and other <= radii[held]:
            return self.unbounded(side)
        sign = 1 if held else -1
        log_ratio, n_iter = increasing_root(lambda t: sign * (self.radii(t)[held] - other), max_iter)
        coef, steps = self.direction(log_ratio), self.steps(log_ratio)
        spreads = deviations(self.factors, coef)
        lower = max(1 - other * spreads[held], 0.0) / spreads[side] if spreads[side] else 0.0
        # The held class's point goes back into its ellipsoid, and the other follows it if it can.
        if (length := np.linalg.norm(steps[held])) > other:
            steps[held] *= other / length
        left = self._left(steps)
        steps[side] += self._images[side] @ self._inverse(side, left)
        meet = np.linalg.norm(left[self._flat[side]]) <= _NOISE * np.linalg.norm(self._target)
        upper = float(np.linalg.norm(steps[side])) if meet else np.inf
        return Bounds(float(lower), upper, coef, steps, n_iter, floor=other)

    def unbounded(self, side: int) -> Bounds:
        """The bounds on a radius that has no limit."""
        return Bounds(np.inf, np.inf, self.end(side)[1], self._no_steps, 0)

    @cached_property
    def _no_steps(self) -> list[Array]:
        return [np.zeros(len(factor)) for factor in self.factors]

    def _left(self, steps: Sequence[Array]) -> Array:
        """What lies between the two points, in the basis."""
        return (self.difference - shifts(self.factors, steps).sum(axis=0)) @ self._basis

    def _inverse(self, side: int, vector: Array) -> Array:
        """The pseudo-inverse of this side's Σ, in the basis."""
        return vector / np.where(self._flat[side], np.inf, self._variances[side])

    def _normalized(self, coef: Array) -> Array:
        return coef / (coef @ self.difference or 1.0)


def _flat_direction(root: Array, free: Index, difference: Array) -> Array | None:
    if len(free) == len(difference):
        return None
    sizes = np.linalg.norm(root, axis=0) + np.abs(difference)
    left = difference - root.T @ solve_triangular(root[:, free], difference[free], trans="T")
    left[free] = 0
    left[np.abs(left) <= 1e-6 * sizes] = 0
    if not left.any():
        return None
    direction = left / np.where(sizes > 0, sizes, 1.0) ** 2
    direction[free] = -solve_triangular(root[:, free], root @ direction)
    return direction


def increasing_root(
    function: Callable[[float], float], max_iter: int | None, low: float = -LOG_RATIO, high: float = LOG_RATIO
) -> tuple[float, int]:
    """Where a function of log r passes 0 upwards, or the end that comes nearest; and the steps taken."""
    if function(low) >= 0:
        return low, 1
    if function(high) <= 0:
        return high, 1
    root, result = brentq(
        function, low, high, xtol=1e-14, maxiter=max_iter or _ROOT_STEPS, full_output=True, disp=False
    )
    return root, result.iterations
