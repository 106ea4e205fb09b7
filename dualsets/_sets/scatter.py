"""The ellipsoids of a fitted MPM, which take no more room than the rows that they come from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dualsets._rows.columns import Columns
from dualsets._rows.matrix import column_deviations, dense
from dualsets._sets.ellipsoid import MAX_FACTOR_ENTRIES, Ellipsoid
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import read_only


@dataclass(frozen=True, eq=False)
class Scatter:
    """A `center`, and Σ = Σ weightsᵢ(rowsᵢ − offset)(rowsᵢ − offset)ᵀ. Both are 0 outside the `columns`."""

    columns: Columns
    center: Array
    rows: Matrix
    weights: Array
    offset: Array

    @classmethod
    def of_rows(cls, columns: Columns, rows: Matrix, weights: Array) -> "Scatter":
        """The rows' weighted mean and covariance."""
        mean = (shares := weights / weights.sum()) @ rows
        return cls(columns, mean, rows, shares, mean)

    @classmethod
    def of_root(cls, columns: Columns, center: Array, root: Array) -> "Scatter":
        """Σ = rootᵀ·root."""
        return cls(columns, center, root, np.ones(len(root)), np.zeros_like(center))


class RidgedEllipsoid(Ellipsoid):
    """The ellipsoid of Σ + diag(ridge), whose `factor` is made only for what needs it.

    The ridge is one number for all the columns, or one for each of those `among` and 0 elsewhere.
    """

    def __init__(self, scatter: Scatter, ridge: Array | float, kappa: float, among: Columns) -> None:
        self._scatter, self._ridge, self._kappa, self._among = scatter, ridge, kappa, among
        self.dimension = scatter.columns.width

    @cached_property
    def _diagonal(self) -> Array:
        if isinstance(self._ridge, np.ndarray):
            return self._among.widen(self._ridge)
        return np.broadcast_to(self._ridge, self.dimension)

    @cached_property
    def _origin(self) -> Array:
        return read_only(self._scatter.columns.widen(self._scatter.center))

    @cached_property
    def _size(self) -> float:  # type: ignore[override]
        scatter = self._scatter
        trace = column_deviations(scatter.rows, scatter.weights, scatter.offset)[1].sum()
        return self.kappa * float(np.sqrt(trace + self._diagonal.sum()))

    @cached_property
    def _factor(self) -> Array:
        scatter, d = self._scatter, self.dimension
        added = d if self._diagonal.any() or not len(scatter.weights) else 0
        if (entries := d * (len(scatter.weights) + added)) > MAX_FACTOR_ENTRIES:
            raise ValueError(
                f"This ellipsoid's factor would take {entries * 8e-9:.1f} GB. Its support, support_point and "
                "minimum_distance need none."
            )
        root = np.sqrt(scatter.weights) * (dense(scatter.rows) - scatter.offset).T
        return read_only(
            np.hstack([scatter.columns.widen(root), np.eye(d, added) * np.sqrt(self._diagonal[:added])])
        )

    def _extreme(self, direction: Array) -> Array:
        scatter = self._scatter
        inner = scatter.columns.adopt(direction, Columns(self.dimension))
        scores = scatter.rows @ inner - scatter.offset @ inner
        pulls = scatter.weights * scores
        image = scatter.columns.widen(pulls @ scatter.rows - pulls.sum() * scatter.offset)
        deviation = np.sqrt(pulls @ scores + self._diagonal @ np.square(direction))
        return (image + self._diagonal * direction) * (self.kappa / (deviation or np.inf))
