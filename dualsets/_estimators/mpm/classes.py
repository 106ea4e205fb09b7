"""The moments of many classes, each taken once for all the pairs that it is in."""

import numpy as np

from dualsets._estimators.training import Training
from dualsets._rows.columns import Columns
from dualsets._solvers.mpm.linear import ColumnCoordinates, is_wide
from dualsets._solvers.mpm.moments import ClassMoments, OneClass
from dualsets._solvers.mpm.ridge import Ridge, count_rows

# The most entries that the classes' covariances may have together.
_MAX_ENTRIES = 2**24


class Classes:
    """They are measured two at a time."""

    def __init__(self, training: Training, ridge: Ridge) -> None:
        self._totals, self._ridge, self._columns = training.totals, ridge, Columns(training.X.shape[1])
        self._moments: dict[int, OneClass] = {}
        self._counts = np.zeros(len(training.classes)) if ridge == "auto" else None
        last = len(training.classes) - 1
        for negative in [*range(0, last - 1, 2), last - 1]:
            moments = ClassMoments.of(data := training.pair(negative, negative + 1))
            self._moments |= {negative + 1: moments.side(0), negative: moments.side(1)}
            if self._counts is not None:
                self._counts[[negative + 1, negative]] = count_rows(data)

    @staticmethod
    def suit(training: Training) -> bool:
        """Whether there are many, their covariances fit, and a typical pair is fitted in its columns."""
        (m, d), count = training.X.shape, len(training.classes)
        return count > 2 and count * d * d <= _MAX_ENTRIES and not is_wide(2 * m // count, d)

    def coordinates(self, negative: int, positive: int) -> ColumnCoordinates:
        totals = self._totals[pair := [positive, negative]]
        moments = ClassMoments.joined(self._moments[positive], self._moments[negative], totals / totals.sum())
        counts = None if self._counts is None else self._counts[pair]
        return ColumnCoordinates(moments, self._columns, self._ridge, counts)
