"""The four kinds of MPM: which radii each takes, and the bounds that certify them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.ellipsoids import Bounds, deviations, rate, separate
from dualsets._solvers.mpm.frontier import LOG_RATIO, Frontier, increasing_root
from dualsets._solvers.settings import Settings
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

# The search of the frontier cuts each open piece into so many, for so many rounds, up to so many points.
_CUTS, _ROUNDS, _POINTS = 4, 40, 20_000


@dataclass(frozen=True, eq=False)
class Answer:
    """The radii, and `bounds` in the coordinates. `upper` holds in the whole space, of which they are part.

    `accuracy` is the worst case that the radii promise.
    """

    radii: Array
    accuracy: float
    bounds: Bounds
    upper: float

    @property
    def whole(self) -> Bounds:
        return replace(self.bounds, upper=self.upper)


def _answer(radii: Array, bounds: Bounds, outside: Array) -> Answer:
    """w lies in the coordinates, so its bound stands. The two points may differ outside them as well."""
    return Answer(radii, float(rate(radii.min())), bounds, float(np.hypot(bounds.upper, outside)))


def classical(coordinates: Coordinates, settings: Settings) -> Answer:
    """The largest equal radii."""
    frontier = coordinates.frontier
    bounds = frontier.touch(settings.max_iter) if settings.max_iter else frontier.touching
    return _answer(np.full(2, bounds.lower), bounds, coordinates.bridge(bounds.steps) / 2)


def biased(coordinates: Coordinates, side: int, other: float, settings: Settings) -> Answer:
    """One side's largest radius, given the other's."""
    bounds, radii = coordinates.frontier.largest(side, other, settings.max_iter), np.full(2, other)
    radii[side] = bounds.lower
    return _answer(radii, bounds, coordinates.bridge(bounds.steps))


def maximum_margin(coordinates: Coordinates, radii: Array, settings: Settings) -> Answer:
    """The distance at given radii."""
    bounds = separate(coordinates.factors, radii, coordinates.moments.difference, settings)
    return _answer(radii, bounds, coordinates.outside(bounds.steps))


def minimum_error(coordinates: Coordinates, settings: Settings) -> Answer:
    """The radii of the greatest P₊·rate(κ₊) + P₋·rate(κ₋), which the bounds are on.

    It is not concave along the frontier, and both ends are local maxima, so the whole is searched.
    """
    frontier, masses = coordinates.frontier, coordinates.data.masses
    if frontier.parting is not None:
        return Answer(np.full(2, np.inf), 1.0, replace(frontier.unbounded(0), lower=1.0, upper=1.0), 1.0)
    grid, corners, n_iter = _survey(frontier, masses, settings)
    log_ratio = _summit(frontier, masses, grid, corners)
    radii, coef = frontier.radii(log_ratio), frontier.direction(log_ratio)
    for end, direction in map(frontier.end, (0, 1)):
        if masses @ rate(end) >= masses @ rate(radii) * (1 - 4 * EPS):
            radii, coef, log_ratio = end, direction, np.sign(end[1] - end[0]) * LOG_RATIO
    # The radii are made to fit the direction itself, whatever rounding has done to either.
    radii = radii / np.maximum(np.where(radii < np.inf, radii, 0.0) @ deviations(frontier.factors, coef), 1)
    value, upper = float(masses @ rate(radii)), _ceilings(corners, masses).max()
    bounds = Bounds(value, float(upper), coef, frontier.steps(log_ratio), n_iter)
    if coordinates.truncated:
        # Outside the coordinates both Σ are the ridge, so the classes share the way in the ratio 1 : r.
        bridges = coordinates.bridge(frontier.steps(grid))
        corners = np.hypot(corners[:, 1:-1], bridges * expit([-grid, grid]))
        upper = _ceilings(corners, masses).max() if np.isfinite(bridges).all() else 1.0
    return Answer(radii, value, bounds, float(upper))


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
