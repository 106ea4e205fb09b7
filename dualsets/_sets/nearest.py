"""The closest points of two convex sets, from their support points alone: Wolfe's method.

Each set, or each term of a sum, is stood in for by the hull of a few of its support points. The closest
points of those hulls bound the distance from above, and give a normal. The sets' support points along it
bound the distance from below, and join the hulls.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dualsets._norms import Norm
from dualsets._sets.wolfe import Hulls
from dualsets._utils.types import Array

MAX_STEPS = 20_000
# The most numbers that the kept support points may take up.
MAX_ENTRIES = 2**26
# How many steps in a row may improve neither bound before rounding is taken to be the limit.
PATIENCE = 30
# A support point that falls short of a known point by this share of the sets' extent is none.
_SHORTFALL = 1e-3
_ROUNDING = 1e-15

Extreme = Callable[[Array], Array]


class Approach:
    """The best bounds so far, lower ≤ distance ≤ upper, between two sums of sets, in the dual of `norm`.

    `points`, one on each side, are `upper` apart. The planes normal·z = middle ± lower/2 support the sides,
    and ‖normal‖ = 1. `extent` is how far the support points seen so far range in each coordinate. All points
    are measured from `origin`.

    A search sees one set, the first side minus the second. It gives a point of that as a row for each term,
    and the rows add up to the point.
    """

    def __init__(
        self,
        positive: Sequence[Extreme],
        negative: Sequence[Extreme],
        dimension: int,
        norm: Norm,
        origin: Array | float = 0.0,
    ) -> None:
        self.norm, self._terms = norm, [*positive, *negative]
        self._signs = np.repeat([1.0, -1.0], [len(positive), len(negative)])
        self._sides = np.array([self._signs > 0, self._signs < 0]) * self._signs
        probe = np.random.default_rng(0).standard_normal(dimension)
        ends = np.array([self._least(probe), self._least(-probe)])
        self._shifts = ends.mean(axis=0) - ends.mean(axis=(0, 1))
        self._center, self.start = self._sides[0] @ self._shifts, ends[0] - self._shifts
        self.extent = np.abs(self._sides @ (ends - self._shifts)).max(axis=(0, 1))
        # Sets far from 0 are known only to the rounding of their place, which alone could part flat ones.
        self._noise = 4 * _ROUNDING * np.abs(origin + self._center)
        self.normal: Array = np.zeros(dimension)
        self.middle, self.lower, self.upper, self.stalled = 0.0, -np.inf, np.inf, 0
        self.offer(self.start)

    def offer(self, parts: Array) -> None:
        """Bound the distance from above by a point."""
        distance = self.norm._dual(parts.sum(axis=0))
        self.stalled += 1
        if distance < self.upper:
            self.points, self.upper, self.stalled = self._center + self._sides @ parts, distance, 0

    def suggest(self, points: Array, normal: Array) -> None:
        """Try a point of each term and a normal, which were found in some other way."""
        self.offer(parts := self._signs[:, None] * points - self._shifts)
        if normal.any():
            self.probe(normal / self.norm(normal), parts)

    def probe(self, normal: Array, parts: Array, allowance: float = 0.0) -> tuple[Array, Array]:
        """Bound the distance from below by a normal of length 1, if that loses less than `allowance`.

        Returns the point that is least along it, and how far each of its terms lies beyond that of `parts`.
        """
        found = self._least(normal) - self._shifts
        sides, gains = self._sides @ found, (parts - found) @ normal
        self.extent = np.maximum(self.extent, np.abs(sides).max(axis=0))
        if gains.min() < -np.abs(normal) @ (_SHORTFALL * self.extent + 1e3 * self._noise):
            raise ValueError(
                "A set's support_point(d) returned a point z at which d·z is less than at another of its "
                "points. It must return a point of the set at which d·z is greatest."
            )
        near, far = (sides @ normal).tolist()
        if near - far > self.lower - allowance:
            self.normal, self.lower, self.stalled = normal, near - far, 0
            self.middle = (near + far) / 2 + float(normal @ self._center)
        return found, gains

    @property
    def parted(self) -> bool:
        """Whether a plane parts the sides by more than rounding."""
        return bool(self.lower > np.abs(self.normal) @ (_ROUNDING * self.extent + self._noise))

    def meets(self, share: float) -> bool:
        """Whether no plane parts the sides, and the points agree to this share of each column's extent."""
        slack = share * self.extent + _ROUNDING * np.linalg.norm(self.extent) + self._noise
        return not self.parted and bool(np.all(np.abs(self.points[0] - self.points[1]) <= slack))

    def _least(self, normal: Array) -> Array:
        return np.array([s * term(-s * normal) for s, term in zip(self._signs, self._terms, strict=True)])


def euclidean_steps(approach: Approach) -> Iterator[None]:
    """Tighten the bounds once a step, until rounding or a limit ends the progress."""
    unit = float(np.linalg.norm(approach.extent)) or 1.0
    hulls = Hulls(approach.start, lambda _, points: points / unit)
    for _ in range(MAX_STEPS):
        parts, direction = hulls.closest()
        approach.offer(parts)
        if not (length := np.linalg.norm(direction)):
            break
        found, gains = approach.probe(direction / length, parts)
        yield
        if approach.stalled >= PATIENCE or hulls.points.size > MAX_ENTRIES or not hulls.extend(found, gains):
            break
