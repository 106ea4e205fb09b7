"""The coordinates in which an MPM is fitted: X's columns, the span of its rows, or a kernel's factor."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.linalg import lstsq

from dualsets._kernels.gram import Gram
from dualsets._kernels.mended import mended
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._model.spaces import KernelSpace
from dualsets._rows.matrix import scale_columns
from dualsets._rows.moments import class_weights
from dualsets._rows.source import Data
from dualsets._sets.scatter import Scatter
from dualsets._solvers.low_rank import max_rank
from dualsets._solvers.mpm.frontier import Frontier
from dualsets._solvers.mpm.moments import ClassMoments, pivoted_root
from dualsets._solvers.mpm.span import MAX_ENTRIES, Span
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

MAX_RANK = 5000
MAX_KERNEL_ROWS = 500_000
# Up to this many columns, the span of the rows is not worth finding.
_FEW_COLUMNS = 100
# Up to this many rows, a pass over the whole kernel matrix measures what a factor leaves out.
_MEASURED_ROWS = 30_000
# The entries of a temporary array.
_BATCH = 2**23


class Coordinates(ABC):
    """The classes' moments in orthonormal coordinates, and the way back to the caller's rows.

    `ridge` is the variance that `factors` add in every direction: a share of the mean variance over
    `dimension` directions.
    """

    # Whether the rows vary in directions that the coordinates lack.
    truncated = False

    def __init__(self, data: Data, moments: ClassMoments, dimension: int, ridge: float) -> None:
        self.data, self.moments, self.dimension = data, moments, dimension
        self.ridge = float(ridge * moments.variance.sum() / dimension)
        self.factors = moments.factors(self.ridge)
        self.frontier = Frontier(self.factors, moments.difference)

    @staticmethod
    def of(data: Data, gram: Gram | None, ridge: float) -> "Coordinates":
        return LinearCoordinates(data, ridge) if gram is None else KernelCoordinates(data, gram, ridge)

    @abstractmethod
    def function(self, coef: Array, intercept: float) -> Function:
        """The function coef·x + intercept of these coordinates, as one of the caller's rows."""

    def outside(self, steps: Sequence[Array]) -> Array:
        """At least the length of the part of z₊ − z₋ that the coordinates lack, for each row of `steps`."""
        return np.zeros(steps[0].shape[:-1])

    def bridge(self, steps: Sequence[Array]) -> Array:
        """That length in deviations of the ridge, which has to cover it if the points are to meet."""
        lengths = self.outside(steps)
        return lengths / np.sqrt(self.ridge) if self.ridge else np.where(lengths > 0, np.inf, 0.0)


class LinearCoordinates(Coordinates):
    """The columns that X uses or, if there are many more of them than rows, the span of the rows.

    That loses nothing: outside the span the means agree and both Σ are the ridge, so w is 0 there.
    """

    def __init__(self, data: Data, ridge: float) -> None:
        self._columns, self._narrow, self._span = data.columns, data.narrow, None
        if data.rows.in_memory:
            block = self._narrow.rows.whole("MPM")
            m, d = len(block.p), len(self._columns)
            if d > min(max(2 * m, _FEW_COLUMNS), MAX_RANK) and m <= min(MAX_RANK, MAX_ENTRIES // d):
                self._span = Span.of(block.load(), block.p)
        if self._span is None and len(self._columns) > MAX_RANK:
            raise ValueError(
                f"Linear MPM takes at most {MAX_RANK:,} columns, or in memory up to {MAX_RANK:,} rows with "
                f"rows × columns ≤ {MAX_ENTRIES:,}. X has {data.X.shape[0]:,} rows and uses "
                f"{len(self._columns):,} columns. Reduce the columns first "
                "(sklearn.decomposition.TruncatedSVD), or use NuSVC."
            )
        moments = ClassMoments.of(self._narrow if self._span is None else data.restated(self._span.features))
        super().__init__(data, moments, self._columns.width, ridge)

    def function(self, coef: Array, intercept: float) -> LinearFunction:
        intercept -= float(coef @ self.moments.origin)
        if self._span is not None:
            coef = self._span.basis @ coef
            intercept -= float(coef @ self._span.origin)
        return LinearFunction(coef, intercept, self._columns)

    def points(self, points: Array) -> Array:
        """Rows of these coordinates, in X's."""
        points = points + self.moments.origin
        if self._span is not None:
            points = self._span.origin + points @ self._span.basis.T
        return self._columns.widen(points.T).T

    def scatter(self, side: int) -> Scatter:
        """A class's mean and covariance, held as a factor or as its rows, whichever is the smaller."""
        if self._narrow.rows.in_memory:
            block = self._narrow.rows.whole("MPM")
            if self._span is not None or block.load().size < len(self._columns) ** 2:
                members = np.flatnonzero(block.y == (1, -1)[side])
                return Scatter.of_rows(self._columns, block.load()[members], block.p[members])
        center = self.moments.means[side] + self.moments.origin
        return Scatter.of_root(self._columns, center, pivoted_root(self.moments.covariances[side])[0])

    @property
    def column_variance(self) -> Array:
        """That of each column that X uses."""
        return self.moments.variance if self._span is None else self._span.variance

    def frontier_with(self, ridges: Array) -> Frontier:
        """The frontier if each of those columns had its own positive ridge."""
        if self._span is None:
            return Frontier(self.moments.factors(ridges), self.moments.difference)
        block = self._narrow.rows.whole("MPM")
        span = Span.of(scale_columns(block.load(), np.sqrt(self.ridge / ridges)), block.p)
        moments = ClassMoments.of(self.data.restated(span.features))
        return Frontier(moments.factors(self.ridge), moments.difference)


class KernelCoordinates(Coordinates):
    """Those of a low-rank factor of the kernel matrix."""

    def __init__(self, data: Data, gram: Gram, ridge: float) -> None:
        if len(gram) > MAX_KERNEL_ROWS:
            raise ValueError(
                f"Kernel MPM takes at most {MAX_KERNEL_ROWS:,} rows, but X has {len(gram):,}. Fit a linear "
                "MPM on RandomFourierFeatures, or use a sample of the rows."
            )
        self.space = KernelSpace(data, True, gram := mended(gram, centred=True))
        self.gram, self.low_rank = gram, gram.factor(max_rank(len(gram)))
        self.truncated = self.low_rank.error > 1e-13
        moments = ClassMoments.of(data.restated(self.low_rank.features))
        super().__init__(data, moments, _dimension(moments, data.masses), ridge)

    def function(self, coef: Array, intercept: float) -> KernelFunction:
        return self.space.function(
            self.low_rank.expansion(coef), intercept - float(coef @ self.moments.origin)
        )

    def rounding(self, coef: Array) -> float:
        """The rounding error of that function's values. Faint directions need large weights that cancel."""
        return float(EPS * np.abs(self.low_rank.expansion(coef)) @ np.abs(self.gram.diagonal))

    @cached_property
    def shares(self) -> Array:
        """Two rows: the weights within the positive class, and within the negative one."""
        block = self.data.rows.whole("Kernel MPM")
        return class_weights(block, block.p) / self.data.masses[:, None]

    def outside(self, steps: Sequence[Array]) -> Array:
        if not self.truncated:
            return super().outside(steps)
        # The rows' part of z± = μ± ∓ Σ±g± is a weighted sum of them, with F±g± = u±.
        pulls = [
            lstsq(F, np.atleast_2d(u).T, lapack_driver="gelsy")[0]
            for F, u in zip(self.factors, steps, strict=True)
        ]
        batches = np.array_split(np.stack(pulls), 1 + pulls[0].shape[1] * len(self.gram) // _BATCH, axis=2)
        return np.concatenate([self._left_out(batch) for batch in batches]).reshape(steps[0].shape[:-1])

    def _left_out(self, pulls: Array) -> Array:
        """For each column of (g₊, g₋), the norm of the part of Σ cᵢk(xᵢ, ·) that the factor leaves out."""
        features, centers = self.low_rank.features, self.moments.means + self.moments.origin
        c = np.zeros((len(features), pulls.shape[2]))
        for sign, shares, center, pull in zip((1, -1), self.shares, centers, pulls, strict=True):
            c += shares[:, None] * (sign - features @ pull + center @ pull)
        if len(c) > _MEASURED_ROWS:
            return np.sqrt(self.low_rank.residual) @ np.abs(c)
        return np.sqrt(abs((c * self.gram.dot(c)).sum(axis=0) - np.square(features.T @ c).sum(axis=0)))


def _dimension(moments: ClassMoments, masses: Array) -> int:
    """How many principal directions the rows vary in. Unlike a factor's rank, it ignores their order."""
    between = masses.prod() * np.outer(moments.difference, moments.difference)
    variances = np.linalg.eigvalsh(between + np.tensordot(masses, moments.covariances, 1))
    return max(int((variances > 1e-10 * variances.sum()).sum()), 1)
