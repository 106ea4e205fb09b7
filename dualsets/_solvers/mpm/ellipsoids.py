"""Two ellipsoids {μ± + F±ᵀu : ‖u‖ ≤ κ±}: bounds on what is asked of them, and their distance.

It comes from ‖Fw‖ = min over a > 0 of (‖Fw‖²/a + a)/2, which leaves a linear system for w and one number
a class to search for. Here δ = μ₊ − μ₋ and Σ± = F±ᵀF±.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve, lapack

from dualsets._solvers.settings import Settings
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array


@dataclass(frozen=True, eq=False)
class Bounds:
    """lower ≤ optimum ≤ upper. The direction `coef` proves the first.

    The second is proved by the ellipsoids' points z± = μ± ∓ F±ᵀu±, with (u₊, u₋) the `steps`. A relative
    gap is a share of `upper`, or of `floor` if that is greater.
    """

    lower: float
    upper: float
    coef: Array
    steps: Sequence[Array]
    n_iter: int
    floor: float = 0.0

    @property
    def gap(self) -> float:
        return max(self.upper - self.lower, 0.0) if self.lower < np.inf else 0.0

    @property
    def relative_gap(self) -> float:
        return 0.0 if not self.gap else self.gap / max(self.upper, self.floor) if self.upper < np.inf else 1.0


def rate(kappa: ArrayLike) -> Array:
    """κ²/(1 + κ²): the least share of a class that lies on its side of a tangent at the radius κ."""
    squares = np.square(np.minimum(kappa, 1e100))
    return squares / (1 + squares)


def deviations(factors: Sequence[Array], coef: Array) -> Array:
    """‖F·coef‖ for each factor: the classes' standard deviations along `coef`."""
    return np.array([np.linalg.norm(factor @ coef) for factor in factors])


def shifts(factors: Sequence[Array], steps: Sequence[Array]) -> Array:
    """The rows F±ᵀu±: how far each class's point is from its centre."""
    return np.array([step @ factor for factor, step in zip(factors, steps, strict=True)])


def separate(factors: Sequence[Array], kappas: Array, difference: Array, settings: Settings) -> Bounds:
    """The distance, max δ·w − κ₊‖F₊w‖ − κ₋‖F₋w‖ over ‖w‖ = 1, of ellipsoids that do not meet.

    Its square is the maximum over a± > 0 of the concave δᵀ(I + Σ κ±²Σ±/a±)⁻¹δ − a₊ − a₋, which Newton's
    method climbs. A step costs one Cholesky factorization, so they go on to tol², or to rounding.
    """
    size = float(np.linalg.norm(difference))
    system = _System([k / size * F for k, F in zip(kappas, factors, strict=True)], difference / size)
    start = deviations(system.factors, system.difference).sum() or 1.0
    point = system.at(np.array([start, start]))
    best, idle = system.bounds(point), 0
    for n_iter in range(1, (settings.max_iter or 100) + 1):
        gap = best.relative_gap
        settings.report(n_iter, gap)
        if gap <= max(settings.tol**2, 4 * EPS) or idle >= (1 if gap <= settings.tol / 100 else 15):
            break
        point = system.step(point)
        best = _tighter(best, system.bounds(point))
        idle = idle + 1 if best.relative_gap >= 0.9 * gap and best.lower > 0 else 0
    steps = [kappa * step for kappa, step in zip(kappas, best.steps, strict=True)]
    return Bounds(size * best.lower, size * best.upper, best.coef, steps, n_iter)


def _tighter(old: Bounds, new: Bounds) -> Bounds:
    # Near the optimum the lower bound is flat to rounding, and the later direction is the better.
    best = new if new.lower >= old.lower - 4 * EPS * abs(old.lower) else old
    closest = new if new.upper < old.upper else old
    return replace(best, upper=closest.upper, steps=closest.steps)


@dataclass(frozen=True, eq=False)
class _Point:
    """a±, the Cholesky factor of I + Σ₊/a₊ + Σ₋/a₋, the w that it gives, and the objective."""

    a: Array
    root: Array
    coef: Array
    value: float


class _System:
    """The problem of `separate`, with the radii taken into the factors and ‖δ‖ = 1."""

    def __init__(self, factors: list[Array], difference: Array) -> None:
        self.factors, self.difference = factors, difference
        self.covariances = [factor.T @ factor for factor in factors]

    def at(self, a: Array) -> _Point:
        matrix = self.covariances[0] / a[0] + self.covariances[1] / a[1]
        diagonal = matrix.diagonal() + 1
        # Where I is lost in rounding beside a singular Σ, the diagonal needs a little more.
        for extra in (0.0, 1e-15, 1e-13, 1e-11, 1e-9):
            np.fill_diagonal(matrix, diagonal * (1 + extra))
            root, failed = lapack.dpotrf(matrix)
            if not failed:
                break
        coef = cho_solve((root, False), self.difference)
        for _ in range(2):
            left = self.difference - coef - shifts(self.factors, self._steps(a, coef)).sum(axis=0)
            coef = coef + cho_solve((root, False), left)
        return _Point(a, root, coef, self.difference @ coef - a.sum())

    def _steps(self, a: Array, coef: Array) -> list[Array]:
        return [factor @ coef / divisor for factor, divisor in zip(self.factors, a, strict=True)]

    def bounds(self, point: _Point) -> Bounds:
        spreads, norm = deviations(self.factors, point.coef), np.linalg.norm(point.coef)
        steps = self._steps(np.maximum(point.a, spreads), point.coef)
        lower = (self.difference @ point.coef - spreads.sum()) / norm
        upper = np.linalg.norm(self.difference - shifts(self.factors, steps).sum(axis=0))
        return Bounds(float(lower), float(upper), point.coef / norm, steps, 0)

    def step(self, point: _Point) -> _Point:
        """Newton's step, shortened until it gains. Failing that, a± = ‖F±w‖, which never loses."""
        spreads, change = deviations(self.factors, point.coef), self._newton(point)
        for length in (1.0, 0.5, 0.1):
            trial = self.at(point.a * (1 + length * change))
            if trial.value >= point.value - 1e-14 * (abs(point.value) + point.a.sum()):
                return trial
        return self.at(np.maximum(spreads, point.a / 30))

    def _newton(self, point: _Point) -> Array:
        """The relative change of a± towards a±/‖F±w‖ = 1, an equation that is nearly linear."""
        norms = deviations(self.factors, point.coef) / point.a
        moves = shifts(self.factors, self._steps(point.a, point.coef))
        solved = cho_solve((point.root, False), moves.T).T
        cross = solved[0] @ moves[1]
        curvature = np.maximum(solved @ point.coef + cross, 1e-4 * abs(cross) + 1e-200)
        slope = point.a * norms**2 * (norms - 1)
        # No a falls below a/30. Where that binds, the other class's equation is solved again.
        coupling, alone = cross / curvature, np.clip(slope, -1e30 * curvature, 1e30 * curvature) / curvature
        change = (alone + coupling * alone[::-1]) / max(1 - coupling.prod(), EPS)
        for side in np.argsort(change)[::-1].tolist() * 2:
            change = np.clip(change, -29 / 30, 1e12)
            change[side] = alone[side] + coupling[side] * change[1 - side]
        return np.clip(change, -29 / 30, 1e12)
