"""The moments of many classes, each taken once for all the pairs that it is in."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from dualsets._estimators.training import Training
from dualsets._rows.columns import Columns
from dualsets._sets.scatter import Scatter
from dualsets._solvers.mpm.batch import Touching, touch
from dualsets._solvers.mpm.linear import ColumnCoordinates, is_wide
from dualsets._solvers.mpm.moments import ClassMoments, mean_difference, pivoted_root
from dualsets._solvers.mpm.ridge import Ridge, count_rows, ridges_and_units
from dualsets._utils.numerics import EPS
from dualsets._utils.threads import run_spans
from dualsets._utils.types import Array, Index

# The most entries that the classes' covariances may have together.
_MAX_ENTRIES = 2**24
# A thread takes pairs whose covariances have about this many entries at a time.
_SPAN_ENTRIES = 2**18


class Touched(NamedTuple):
    """Classical MPM for each pair, with its `means` about its `origin` and its ridges' shares and units."""

    touching: Touching
    means: Array
    origin: Array
    ridges: Array
    units: Array


class Classes:
    """They are measured two at a time. A pair's `sides` are its positive class and its negative one."""

    def __init__(self, training: Training, ridge: Ridge) -> None:
        count, d = len(training.classes), training.X.shape[1]
        self._totals, self._ridge, self.columns = training.totals, ridge, Columns(d)
        self._means, self._origins = np.empty((count, d)), np.empty((count, d))
        self._covariances = np.empty((count, d, d))
        self._counts = np.zeros(count) if ridge == "auto" else None
        for negative in [*range(0, count - 2, 2), count - 2]:
            moments, sides = (
                ClassMoments.of(data := training.pair(negative, negative + 1)),
                [negative + 1, negative],
            )
            self._means[sides], self._origins[sides] = moments.means, moments.origin
            self._covariances[sides] = moments.covariances
            if self._counts is not None:
                self._counts[sides] = count_rows(data)

    @staticmethod
    def suit(training: Training) -> bool:
        """Whether there are many, their covariances fit, and a typical pair is fitted in its columns."""
        (m, d), count = training.X.shape, len(training.classes)
        return count > 2 and count * d * d <= _MAX_ENTRIES and not is_wide(2 * m // count, d)

    @cached_property
    def scatters(self) -> list[Scatter]:
        return [
            Scatter.of_root(self.columns, center, pivoted_root(covariance)[0])
            for center, covariance in zip(self._means + self._origins, self._covariances, strict=True)
        ]

    def _joined(self, sides: Index) -> tuple[Array, Array, Array, Array]:
        """For one pair or many: the means, each column's variance over both, the origin, and the masses."""
        origins, totals = self._origins[sides], self._totals[sides]
        origin, masses = origins[..., 0, :], totals / totals.sum(axis=-1, keepdims=True)
        means = self._means[sides] + (origins - origin[..., None, :])
        within = np.sum(masses[..., None] * self._covariances.diagonal(0, 1, 2)[sides], axis=-2)
        variance = within + masses.prod(axis=-1, keepdims=True) * np.square(
            means[..., 0, :] - means[..., 1, :]
        )
        variance[variance <= np.square(4 * EPS * (means[..., 0, :] + origin))] = 0
        return means, variance, origin, masses

    def coordinates(self, negative: int, positive: int) -> ColumnCoordinates:
        means, *others = self._joined(sides := np.array([positive, negative]))
        moments = ClassMoments(means, (self._covariances[positive], self._covariances[negative]), *others)
        return ColumnCoordinates(
            moments, self.columns, self._ridge, None if self._counts is None else self._counts[sides]
        )

    def touch(self, pairs: Index, tol: float) -> Touched:
        """For (negative, positive) pairs, with the ridge "auto"."""
        assert self._counts is not None
        sides, d = pairs[:, ::-1], self.columns.width
        means, variance, origin, _ = self._joined(sides)
        ridges, units = ridges_and_units(variance, self._counts[sides])
        difference, parts = mean_difference(means, variance, origin), dict[int, Touching]()

        def solve(span: slice) -> None:
            # A constant column gets w = 0 whatever its ridge.
            added = np.where(units[span, None] > 0, ridges[span, :, None] * units[span, None], 1.0)
            with np.errstate(all="ignore"):
                parts[span.start] = touch(self._covariances[sides[span]], added, difference[span], tol)

        run_spans(solve, len(pairs), max(_SPAN_ENTRIES // (2 * d * d), 1))
        joined = map(np.concatenate, zip(*(parts[start] for start in sorted(parts)), strict=True))
        return Touched(Touching(*joined), means, origin, ridges, units)
