"""The coordinates of a linear MPM: X's columns, or the span of a few rows that have many columns."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dualsets._model.functions import LinearFunction
from dualsets._rows.base import Block
from dualsets._rows.columns import Columns
from dualsets._rows.source import Data
from dualsets._sets.scatter import Scatter
from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.ellipsoids import shifts
from dualsets._solvers.mpm.moments import ClassMoments, pivoted_root, row_weights
from dualsets._solvers.mpm.ridge import Ridge, count_rows, ridges_and_units
from dualsets._solvers.mpm.span import MAX_ENTRIES, Span
from dualsets._utils.types import Array

MAX_RANK = 5000
# Up to this many columns, the span of the rows is not worth finding.
_FEW_COLUMNS = 100


def is_wide(n_rows: int, n_columns: int) -> bool:
    """Whether rows in memory are better fitted in their span."""
    many = n_columns > min(max(2 * n_rows, _FEW_COLUMNS), MAX_RANK)
    return many and n_rows <= min(MAX_RANK, MAX_ENTRIES // n_columns)


def linear_coordinates(data: Data, ridge: Ridge) -> "LinearCoordinates":
    columns, narrow = data.columns, data.narrow
    block = narrow.rows.whole("MPM") if narrow.rows.in_memory else None
    if not (wide := block is not None and is_wide(len(block.p), len(columns))) and len(columns) > MAX_RANK:
        raise ValueError(
            f"Linear MPM takes at most {MAX_RANK:,} columns, or in memory up to {MAX_RANK:,} rows with "
            f"rows × columns ≤ {MAX_ENTRIES:,}. X has {data.X.shape[0]:,} rows and uses {len(columns):,} "
            "columns. Reduce the columns first (sklearn.decomposition.TruncatedSVD), or use NuSVC."
        )
    counts = count_rows(narrow) if ridge == "auto" else None
    if wide:
        return SpanCoordinates(data, ridge, counts, (1.0, 0.0) if ridge == "auto" else (0.0, 1.0))
    return ColumnCoordinates(ClassMoments.of(narrow), columns, ridge, counts, block)


class LinearCoordinates(Coordinates):
    """A class's ridge is its share of the `units`.

    Those are the columns' mean variance if the ridge is a number. For "auto", which needs the classes'
    `counts`, they are each column's own, so that the columns' scales do not matter.
    """

    def __init__(self, columns: Columns, variance: Array, ridge: Ridge, counts: Array | None) -> None:
        self.columns, self.counts = columns, counts
        self.units: Array | float
        if counts is None:
            self.ridges, self.units = np.full(2, ridge), float(variance.sum() / columns.width)
        else:
            self.ridges, self.units = ridges_and_units(variance, counts)

    @abstractmethod
    def points(self, steps: Sequence[Array]) -> Array:
        """z₊ and z₋, on the `columns`."""

    @abstractmethod
    def scatter(self, side: int) -> Scatter:
        """A class's mean and covariance, held as a factor or as its rows, whichever is the smaller."""

    def _scatter_of_rows(self, block: Block, side: int) -> Scatter:
        members = np.flatnonzero(block.y == (1, -1)[side])
        return Scatter.of_rows(self.columns, block.load()[members], block.p[members])


class ColumnCoordinates(LinearCoordinates):
    """The columns that X uses."""

    def __init__(
        self,
        moments: ClassMoments,
        columns: Columns,
        ridge: Ridge,
        counts: Array | None,
        block: Block | None = None,
    ) -> None:
        super().__init__(columns, moments.variance, ridge, counts)
        self.moments, self._block = moments, block

    def added(self, side: int) -> Array:
        return np.eye(len(self.columns)) * (self.ridges[side] * self.units)

    def function(self, coef: Array, intercept: float) -> LinearFunction:
        return LinearFunction(coef, intercept - float(coef @ self.moments.origin), self.columns)

    def points(self, steps: Sequence[Array]) -> Array:
        return self.moments.means - shifts(self.factors, steps) * [[1], [-1]] + self.moments.origin

    def scatter(self, side: int) -> Scatter:
        if self._block is not None and self._block.load().size < len(self.columns) ** 2:
            return self._scatter_of_rows(self._block, side)
        center = self.moments.means[side] + self.moments.origin
        return Scatter.of_root(self.columns, center, pivoted_root(self.moments.covariances[side])[0])


class SpanCoordinates(LinearCoordinates):
    """The span of the rows, with each column divided by a·its unit + c, for (a, c) the `metric`.

    The w of (diagonal + the rows' covariances)·w = δ lies in the span of the rows over that diagonal. So
    nothing is lost if the ridge is a number, or if the ellipsoids touch. Only between ellipsoids that are
    apart, with a ridge for each column, does the diagonal depend on w.
    """

    def __init__(self, data: Data, ridge: Ridge, counts: Array | None, metric: tuple[float, float]) -> None:
        self._data, self._block = data, data.narrow.rows.whole("MPM")
        self._span = Span.of(self._block.load(), self._block.p, *metric)
        self.moments = ClassMoments.of(data.restated(self._span.features))
        super().__init__(data.columns, self._span.variance, ridge, counts)

    @cached_property
    def _units_in_basis(self) -> Array:
        basis = self._span.basis
        return self.units * np.eye(basis.shape[1]) if self.counts is None else basis.T * self.units @ basis

    def added(self, side: int) -> Array:
        return self.ridges[side] * self._units_in_basis

    def function(self, coef: Array, intercept: float) -> LinearFunction:
        weights = self._span.basis @ coef
        intercept -= float(coef @ self.moments.origin + weights @ self._span.origin)
        return LinearFunction(weights, intercept, self.columns)

    def points(self, steps: Sequence[Array]) -> Array:
        multipliers, origin = self.multipliers(steps), self._span.origin
        weights = row_weights(self._block, multipliers @ self._span.features.T)
        moves = multipliers @ self._span.basis.T * self.units * (self.ridges * [1, -1])[:, None]
        return weights @ self._block.load() + np.outer(1 - weights.sum(axis=1), origin) - moves

    def scatter(self, side: int) -> Scatter:
        return self._scatter_of_rows(self._block, side)

    def outside(self, steps: Sequence[Array]) -> Array:
        if self.counts is None:
            return super().outside(steps)
        between, basis = np.subtract(*self.points(steps)), self._span.basis
        return np.array(np.linalg.norm(between - basis @ (between @ basis)))

    def refined(self, system: Array, reduction: float) -> "SpanCoordinates | None":
        if self.counts is None or not system[2]:
            return None
        return SpanCoordinates(self._data, "auto", self.counts, (float(system[:2] @ self.ridges), system[2]))
