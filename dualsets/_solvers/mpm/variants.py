"""The four kinds of MPM: which radii each takes, and the bounds that certify them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.special import expit

from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.ellipsoids import Bounds, deviations, rate, separate
from dualsets._solvers.mpm.frontier import EQUAL, LOG_RATIO, Frontier, increasing_root
from dualsets._solvers.settings import Settings
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

# The search of the frontier cuts each open piece into so many, for so many rounds, up to so many points.
_CUTS, _ROUNDS, _POINTS = 4, 40, 20_000
# A subspace is refined at most so many times, each of which may reduce the gap by this factor.
_REFINEMENTS, _LEAST_REDUCTION = 60, 1e-4


@dataclass(frozen=True, eq=False)
class Answer:
    """The radii, and `bounds` in the `coordinates`. `upper` holds in the whole space, of which they are part.

    `accuracy` is the worst case that the radii promise. `focus` is a `system` for `Coordinates.refined`, if
    the gap is not that of the answer's own.
    """

    coordinates: Coordinates
    radii: Array
    accuracy: float
    bounds: Bounds
    upper: float
    apart: bool = False
    focus: Array | None = None

    @property
    def whole(self) -> Bounds:
        return replace(self.bounds, upper=self.upper)

    @property
    def system(self) -> Array:
        """(a, b, c) with (aΣ₊ + bΣ₋ + cI)w = δ, the condition for the optimum."""
        if self.focus is not None:
            return self.focus
        spreads = deviations(self.coordinates.factors, self.bounds.coef)
        lengths = np.array([np.linalg.norm(step) for step in self.bounds.steps])
        return np.append(lengths / np.where(spreads > 0, spreads, np.inf), self.apart * self.bounds.upper)


Variant: TypeAlias = Callable[[Coordinates, Settings], Answer]


def solve(variant: Variant, coordinates: Coordinates, settings: Settings) -> Answer:
    """Solve in the subspace, and refine that for as long as the gap comes from outside it."""
    answer, n_iter = variant(coordinates, settings), 0
    for _ in range(min(settings.max_iter or _REFINEMENTS, _REFINEMENTS)):
        gap = answer.whole.relative_gap
        if gap <= max(settings.tol, 2 * answer.bounds.relative_gap, 8 * EPS):
            break
        settings.report(n_iter + answer.bounds.n_iter, gap)
        reduction = float(np.clip(settings.tol / gap, _LEAST_REDUCTION, 0.5))
        if (refined := answer.coordinates.refined(answer.system, reduction)) is None:
            break
        n_iter += answer.bounds.n_iter
        answer = variant(refined, replace(settings, report=partial(_report_after, settings, n_iter)))
    return (
        replace(answer, bounds=replace(answer.bounds, n_iter=n_iter + answer.bounds.n_iter))
        if n_iter
        else answer
    )


def _report_after(settings: Settings, earlier: int, n_iter: int, gap: float) -> None:
    settings.report(earlier + n_iter, gap)


def _answer(
    coordinates: Coordinates, radii: Array, bounds: Bounds, outside: Array, apart: bool = False
) -> Answer:
    """w lies in the coordinates, so its bound stands. The two points' bound gains what is `outside`."""
    return Answer(
        coordinates, radii, float(rate(radii.min())), bounds, float(np.hypot(bounds.upper, outside)), apart
    )


def classical(coordinates: Coordinates, settings: Settings, shape: Array = EQUAL) -> Answer:
    """The largest equal radii, or the largest multiple of a `shape` whose greater radius is 1."""
    bounds = coordinates.frontier.touch(settings.max_iter, shape)
    return _answer(coordinates, bounds.lower * shape, bounds, coordinates.bridge(bounds.steps, shape).max())


def biased(coordinates: Coordinates, settings: Settings, side: int, other: float) -> Answer:
    """One side's largest radius, given the other's."""
    bounds, radii = coordinates.frontier.largest(side, other, settings.max_iter), np.full(2, other)
    radii[side] = bounds.lower
    return _answer(coordinates, radii, bounds, coordinates.bridge(bounds.steps, np.eye(2)[side])[side])


def maximum_margin(coordinates: Coordinates, settings: Settings, radii: Array) -> Answer:
    """The distance at given radii."""
    bounds = separate(coordinates.factors, radii, coordinates.moments.difference, settings)
    return _answer(coordinates, radii, bounds, coordinates.outside(bounds.steps), apart=True)


def minimum_error(coordinates: Coordinates, settings: Settings) -> Answer:
    """The radii of the greatest P₊·rate(κ₊) + P₋·rate(κ₋), which the bounds are on.

    It is not concave along the frontier, and both ends are local maxima, so the whole is searched.
    """
    frontier, masses = coordinates.frontier, coordinates.moments.masses
    if frontier.parting is not None:
        bounds = replace(frontier.unbounded(0), lower=1.0, upper=1.0)
        return Answer(coordinates, np.full(2, np.inf), 1.0, bounds, 1.0)
    grid, corners, n_iter = _survey(frontier, masses, settings)
    log_ratio = _summit(frontier, masses, grid, corners)
    radii, coef = frontier.radii(log_ratio), frontier.direction(log_ratio)
    for end, direction in map(frontier.end, (0, 1)):
        if masses @ rate(end) >= masses @ rate(radii) * (1 - 4 * EPS):
            radii, coef, log_ratio = end, direction, np.sign(end[1] - end[0]) * LOG_RATIO
    # The radii are made to fit the direction itself, whatever rounding has done to either.
    radii = radii / np.maximum(np.where(radii < np.inf, radii, 0.0) @ deviations(frontier.factors, coef), 1)
    value, upper = float(masses @ rate(radii)), float(_ceilings(corners, masses).max())
    answer = Answer(
        coordinates, radii, value, Bounds(value, upper, coef, frontier.steps(log_ratio), n_iter), upper
    )
    return _in_whole_space(answer, log_ratio, grid, settings.tol) if coordinates.truncated else answer


def _in_whole_space(answer: Answer, log_ratio: float, grid: Array, tol: float) -> Answer:
    """Minimum error's upper bound, from the grid's radii, widened so that they meet in the whole space."""
    coordinates, masses = answer.coordinates, answer.coordinates.moments.masses

    def widened(log_ratios: Array | float) -> Array:
        radii = coordinates.frontier.radii(log_ratios)
        # The classes share the way as the ridges alone would have them.
        shares = (np.sqrt(coordinates.ridges + EPS) * expit([np.negative(log_ratios), log_ratios]).T).T
        return np.hypot(radii, coordinates.bridge(coordinates.frontier.steps(log_ratios), shares))

    # The whole grid is worth its products only once the best point is known well enough.
    if masses @ rate(widened(log_ratio)) > answer.accuracy * (1 + tol / 4):
        return replace(answer, upper=1.0, focus=np.r_[expit([-log_ratio, log_ratio]), 0])
    corners = widened(grid)
    ceilings = _ceilings(corners, masses) if np.isfinite(corners).all() else np.ones(1)
    worst = float(grid[ceilings.argmax() :][:2].mean())
    # The refinement starts from the residual that was measured last.
    widened(worst)
    return replace(answer, upper=float(ceilings.max()), focus=np.r_[expit([-worst, worst]), 0])


def _survey(frontier: Frontier, masses: Array, settings: Settings) -> tuple[Array, Array, int]:
    """Branch and bound: values of log r, so close that nothing between them is much better than the best.

    Also returns their radii, between those of the frontier's two ends, and the number of rounds.
    """
    grid = np.linspace(-LOG_RATIO, LOG_RATIO, 85)
    corners = np.c_[frontier.end(0)[0], frontier.radii(grid), frontier.end(1)[0]]
    for n_iter in range(1, (settings.max_iter or _ROUNDS) + 1):
        best = (masses @ rate(corners)).max()
        excess = _ceilings(corners, masses)[1:-1] - best
        settings.report(n_iter, max(excess.max(), 0.0) / best)
        pieces = np.flatnonzero(excess > max(settings.tol / 2 * min(best, 1 - best), 4 * EPS * best))
        if not len(pieces) or len(grid) > _POINTS:
            break
        new = np.linspace(grid[pieces], grid[pieces + 1], _CUTS + 1, axis=1)[:, 1:-1].ravel()
        places = np.repeat(pieces + 1, _CUTS - 1)
        grid, corners = np.insert(grid, places, new), np.insert(corners, places + 1, frontier.radii(new), 1)
    return grid, corners, n_iter


def _ceilings(corners: Array, masses: Array) -> Array:
    """A bound on the accuracy between each two neighbours among pairs of radii that meet.

    The pairs that meet are a convex set, so the frontier lies below the chord. Along a chord the accuracy
    exceeds its ends by at most an eighth of its curvature, and it never exceeds that of both larger radii.
    """
    values, starts, ends = masses @ rate(corners), corners[:, :-1], corners[:, 1:]
    low, high = np.minimum(starts, ends), np.maximum(starts, ends)
    with np.errstate(invalid="ignore", over="ignore"):
        # −rate″ is greatest at κ = 1, and falls from there on.
        squares = np.maximum(low, 1.0) ** 2
        bulges = masses @ ((6 * squares - 2) / (1 + squares) ** 3 * (high - low) ** 2) / 8
    return np.fmin(np.maximum(values[:-1], values[1:]) + bulges, masses @ rate(high))


def _summit(frontier: Frontier, masses: Array, grid: Array, corners: Array) -> float:
    """The stationary point beside the best of the grid, at which P₊/(1 + κ₊²)² = r·P₋/(1 + κ₋²)²."""

    def descent(log_ratio: float) -> float:
        positive, negative = np.log(masses) - 2 * np.log1p(frontier.radii(log_ratio) ** 2)
        return positive - negative - log_ratio

    values = masses @ rate(corners[:, 1:-1])
    best = int(values.argmax())
    root, _ = increasing_root(descent, None, grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)])
    return root if masses @ rate(frontier.radii(root)) >= values[best] * (1 - 4 * EPS) else grid[best]
