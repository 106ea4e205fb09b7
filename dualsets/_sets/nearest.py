"""The closest points of two convex sets, from their support points alone: Wolfe's method.

Each set is stood in for by the hull of a few of its support points. The closest points of those hulls bound
the distance from above, and give a normal. The sets' support points along it bound the distance from below,
and join the hulls.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, qr, qr_delete, qr_insert, solve_triangular

from dualsets._utils.types import Array

MAX_STEPS = 20_000
# The most numbers that the kept support points may take up.
_MAX_ENTRIES = 2**26
# How many steps in a row may improve neither bound before rounding is taken to be the limit.
_PATIENCE = 30

Extreme = Callable[[Array], Array]


@dataclass(frozen=True)
class Approach:
    """Bounds lower ≤ distance ≤ upper.

    `points`, one in each set, are `upper` apart. The planes normal·z = middle ± lower/2 support the sets.
    `extent` is how far the support points seen so far range in each coordinate.
    """

    points: Array
    upper: float
    normal: Array
    middle: float
    lower: float
    extent: Array


def approaches(positive: Extreme, negative: Extreme, dimension: int) -> Iterator[Approach]:
    """Yield tighter and tighter bounds, until rounding or a limit ends the progress."""
    probe = np.random.default_rng(0).standard_normal(dimension)
    first = np.array([positive(-probe), negative(probe), positive(probe), negative(-probe)])
    center = first.mean(axis=0)
    extent = np.abs(first - center).max(axis=0)
    unit = float(np.linalg.norm(extent)) or 1.0
    hulls = _Hulls((first[:2] - center) / unit)
    normal: Array = np.zeros(dimension)
    middle, lower, upper, stalled = 0.0, -np.inf, np.inf, 0

    for _ in range(MAX_STEPS):
        points, direction = hulls.closest()
        distance = unit * float(np.linalg.norm(points[0] - points[1]))
        stalled, upper = 0 if distance < upper else stalled + 1, min(upper, distance)
        if length := np.linalg.norm(direction):
            direction = direction / length
            found = np.array([positive(-direction), negative(direction)]) - center
            extent = np.maximum(extent, np.abs(found).max(axis=0))
            near, far = found @ direction
            if near - far > lower:
                normal, middle, lower = direction, (near + far) / 2 + direction @ center, near - far
                stalled = 0
        yield Approach(center + unit * points, distance, normal, float(middle), float(lower), extent)
        if not length or stalled == _PATIENCE or hulls.columns.size > _MAX_ENTRIES:
            return
        if not hulls.extend(found / unit, direction, points):
            return


class _Hulls:
    """Affinely independent points of two sets, with the positive weights that bring them closest.

    A column is (1, 0, z) for a point of the first set, and (0, 1, −z) for one of the second. The columns'
    QR factors are updated as points come and go.
    """

    def __init__(self, points: Array) -> None:
        self.columns = np.array([self._column(side, point) for side, point in enumerate(points)]).T
        self.q, self.r = qr(self.columns, mode="economic")
        self.weights = np.ones(2)

    @staticmethod
    def _column(side: int, point: Array) -> Array:
        return np.concatenate([(0.0, 1.0), -point] if side else [(1.0, 0.0), point])

    def closest(self) -> tuple[Array, Array]:
        """The two points, and their difference made orthogonal to both faces.

        The plain difference of close points has too few digits to serve as a normal.
        """
        points = (self.columns[:2] * self.weights) @ self.columns[2:].T
        residual = np.concatenate([self._multipliers(), np.zeros(points.shape[1])])
        for _ in range(2):
            residual -= self.q @ (residual @ self.q)
        points[1] *= -1
        return points, -residual[2:] * (len(self.weights) < len(self.columns))

    def extend(self, found: Array, direction: Array, points: Array) -> bool:
        """Add each support point that lies beyond its hull. Returns whether any did."""
        gains, added = (points - found) @ direction * [1, -1], False
        for side in np.argsort(-gains):
            if gains[side] > 0 and len(self.weights) < len(self.columns):
                added |= self._add(self._column(side, found[side]))
        return added

    def _multipliers(self) -> Array:
        top = self.q[:2]
        return np.linalg.solve(top @ top.T, np.ones(2))

    def _add(self, column: Array) -> bool:
        try:
            q, r = qr_insert(self.q, self.r, column, len(self.weights), "col", 1e-15, check_finite=False)
        except LinAlgError:
            return False
        if not abs(r[-1, -1]) > 1e-15:
            return False
        self.q, self.r = q, r
        self.columns, self.weights = np.column_stack([self.columns, column]), np.append(self.weights, 0.0)
        for _ in range(len(self.weights)):
            # Move towards the closest points of the affine hulls, as far as the weights stay positive.
            target = solve_triangular(self.r, self._multipliers() @ self.q[:2], check_finite=False)
            blocking = np.flatnonzero(target <= 0)
            if not len(blocking):
                self.weights = target / ((self.columns[:2] @ target) @ self.columns[:2])
                break
            shares = self.weights[blocking] / np.maximum(self.weights[blocking] - target[blocking], 1e-300)
            self.weights = np.maximum(self.weights + shares.min() * (target - self.weights), 0.0)
            self._drop(int(blocking[shares.argmin()]))
        return True

    def _drop(self, index: int) -> None:
        self.columns, self.weights = np.delete(self.columns, index, axis=1), np.delete(self.weights, index)
        q, r = qr_delete(self.q, self.r, index, which="col", check_finite=False)
        self.q, self.r = q[:, : len(self.weights)], r[: len(self.weights)]
