"""Where w lives: among the columns of X, or in a kernel's space. Only a space knows its origin and unit."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dualsets._kernels.gram import Gram, Product, check_kernel_rows
from dualsets._kernels.held import held
from dualsets._kernels.mended import mended, symmetric
from dualsets._kernels.names import kernel_on
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._model.regularizers import Vector
from dualsets._rows.base import Block, PerBlock, Rows
from dualsets._rows.columns import Columns
from dualsets._rows.far import near_moments
from dualsets._rows.matrix import weighted_sums
from dualsets._rows.moments import Moments, class_weights
from dualsets._rows.source import Data, is_borrowed
from dualsets._utils.numerics import EPS
from dualsets._utils.reuse import reused
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Matrix

# A kernel gives squared distances, to about 1e-16, and a distance d to a relative 1e-16/d². Below this
# share of the spread that is too coarse to certify, and the classifier is noise soon after.
RESOLUTION = 1e-4


class Difference(NamedTuple):
    """v = Σ αᵢyᵢxᵢ; its size as a share of the rows' spread; and the classes' Σ αᵢxᵢ, if in coordinates."""

    v: Vector
    separation: float
    points: Array | None

    def scaled(self, factor: float) -> "Difference":
        """For α multiplied by `factor`, whose classes' sums are then no points of the sets."""
        return Difference(self.v.scaled(factor), factor * self.separation, None)


@dataclass(frozen=True, eq=False)
class Space(Stored, ABC):
    """The rows as points of the space that w is in. If it is `centred`, b is fitted and the origin is free.

    A `coef` stands for w, and an intercept that goes with it is measured at the space's own origin.
    """

    data: Data
    centred: bool

    @staticmethod
    def of(data: Data, gram: Gram | None, centred: bool) -> "Space":
        return (
            ColumnSpace(data, centred) if gram is None else KernelSpace(data, centred, mended(gram, centred))
        )

    @property
    def rows(self) -> Rows:
        """The rows that solvers sweep."""
        return self.data.rows

    @property
    def block(self) -> Block:
        """All of `rows`, for a solver that the table has found them to be in memory for."""
        return self.rows.whole("This solver")

    @property
    def narrow(self) -> "Space":
        """The same space without the empty columns of wide sparse rows. Its functions take the whole rows."""
        return self

    @property
    def indefinite(self) -> bool:
        """Whether the inner product is not one, so that nothing can be certified."""
        return False

    @property
    def resolution(self) -> float:
        """The distance below which two points cannot be told apart, although they are not equal."""
        return 0.0

    @property
    @abstractmethod
    def spread(self) -> float:
        """The RMS norm of the rows, about their mean if `centred`. Far ones are left out."""

    @property
    def fine_spread(self) -> float:
        """`spread` for a default to rest on, which the order of a few thousand rows must not change."""
        return self.spread

    @property
    def last_product(self) -> Product | None:
        """The product with which a w was last weighed."""
        return None

    @abstractmethod
    def weigh(self, coef: Array, product: Product | None = None) -> tuple[Vector, Product | None]:
        """w, with the product that gives its scores if the blocks cannot compute them from `coef`."""

    @staticmethod
    @abstractmethod
    def class_sums(block: Block, alpha: Array) -> Array | float:
        """A block's part of what `difference` needs."""

    @abstractmethod
    def difference(self, alpha: Any, sums: Array, product: Product | None) -> Difference:
        """v, from α by the caller's rows and the total of `class_sums`."""

    @abstractmethod
    def function(self, coef: Array, intercept: float) -> Function:
        """The decision function on the caller's rows."""

    @abstractmethod
    def locate(self, function: Function) -> tuple[Array, float] | None:
        """The inverse of `function`. None for a function of another kind of space."""

    def score_rounding(self, coef: Array) -> PerBlock:
        """About how far rounding moves each row's score from one evaluation to the next, if that matters."""
        return None

    def scores(self, product: Product | None, factor: float = 1.0) -> PerBlock:
        """What blocks need beside `coef` to score their rows, with w multiplied by `factor`."""
        return None if product is None else self.rows.split(factor * product.values)


@dataclass(frozen=True, eq=False)
class ColumnSpace(Space):
    """w has a coordinate for each column. If the space is narrow, they lie `among` the caller's."""

    among: Columns | None = None

    @property
    def narrow(self) -> "ColumnSpace":
        return self if self.data.columns.used is None else self._narrow

    @cached_property
    def _narrow(self) -> "ColumnSpace":
        return ColumnSpace(self.data.narrow, self.centred, self.data.columns)

    @property
    def _frame(self) -> tuple[Rows, Moments, Array]:
        data = self.data
        return data.centered if self.centred else (data.rows, data.moments, np.zeros(data.rows.n_columns))

    @property
    def rows(self) -> Rows:
        return self._frame[0]

    @property
    def moments(self) -> Moments:
        return self._frame[1]

    @property
    def origin(self) -> Array:
        """What `rows` have had subtracted from them."""
        return self._frame[2]

    @cached_property
    def scales(self) -> Array:
        """Each column's RMS, about its mean if `centred`."""
        return np.sqrt(self.moments.variance + (0 if self.centred else self.moments.mean**2))

    @cached_property
    def _near_scales(self) -> Array:
        """`scales` without the far rows."""
        if not self.moments.may_have_far:
            return self.scales
        mean, variance = near_moments(self.rows, self.moments.mean, self.moments.variance)
        return np.sqrt(variance + (0 if self.centred else mean**2))

    @cached_property
    def spread(self) -> float:
        return float(np.linalg.norm(self.narrow._near_scales))

    @cached_property
    def units(self) -> Array:
        """What a difference in each column is measured against. It is inf for a constant column."""
        near, scales = self._near_scales, self.scales
        return np.where(near > 0, near, np.where(scales > 0, np.minimum(scales, self.spread), np.inf))

    @cached_property
    def finite_units(self) -> Array:
        """`units`, with a typical one for a constant column."""
        varies = np.isfinite(self.units)
        return (
            self.units
            if varies.all()
            else np.where(varies, self.units, self.spread / np.sqrt(varies.sum() or 1) or 1.0)
        )

    def weigh(self, coef: Array, product: Product | None = None) -> tuple[Vector, None]:
        return Vector.of(coef), None

    @staticmethod
    def class_sums(block: Block, alpha: Array) -> Array:
        return weighted_sums(class_weights(block, alpha), block.load(single=True))

    def difference(self, alpha: Any, sums: Array, product: Product | None) -> Difference:
        v = sums[0] - sums[1]
        separation = np.max(np.abs(v) / self.units)
        return Difference(Vector.of(v), float(separation), sums + self.origin)

    def reduced(self, difference: Difference, pull: Array) -> Difference:
        """With v less the pull of some constraints, which can reach a constant column too."""
        v = np.asarray(difference.v.coordinates) - pull
        return Difference(Vector.of(v), float(np.max(np.abs(v) / self.finite_units)), difference.points)

    def function(self, coef: Array, intercept: float) -> LinearFunction:
        return LinearFunction(coef, float(intercept - coef @ self.origin), self.among)

    def locate(self, function: Function) -> tuple[Array, float] | None:
        if not isinstance(function, LinearFunction):
            return None
        coef = function.coef if self.among is None else function.on(self.among)
        return coef, float(function.intercept + coef @ self.origin)


@dataclass(frozen=True, eq=False)
class KernelSpace(Space):
    """w = Σ coefᵢ·k(xᵢ, ·) over the rows of `gram`."""

    gram: Gram

    @property
    def indefinite(self) -> bool:
        return self.gram.indefinite

    @property
    def resolution(self) -> float:
        return 0.0 if self.indefinite else RESOLUTION * self.spread

    @cached_property
    def spread(self) -> float:
        return self.gram.spread if self.centred else self.gram.length

    @property
    def fine_spread(self) -> float:
        near = self.gram.fine_near
        return near.spread if self.centred else near.length

    @property
    def last_product(self) -> Product | None:
        return self.gram.last_product("w")

    def weigh(self, coef: Array, product: Product | None = None) -> tuple[Vector, Product]:
        image = self.gram.product(coef, product)
        return Vector(float(np.sqrt(abs(coef @ image.values) + self._rounding(coef)))), image

    @staticmethod
    def class_sums(block: Block, alpha: Array) -> float:
        return 0.0

    def difference(self, alpha: Any, sums: Array, product: Product | None) -> Difference:
        _, signed, values = self._pull(alpha, product)
        square, rounding = abs(float(signed @ values)), self._rounding(signed)
        separation = np.sqrt(max(square - rounding, 0)) / self.spread if self.spread else 0.0
        return Difference(Vector(float(np.sqrt(square + rounding))), float(separation), None)

    def pull(self, alpha: Array) -> Product:
        """v with its values at the rows, which cost nothing just after its `difference`."""
        return self._pull(alpha, self.gram.last_product("v"))

    def _pull(self, alpha: Array, known: Product | None) -> Product:
        return self.gram.kept_product("v", alpha[self.gram.numbers] * self.block.y, known)

    def _rounding(self, weights: Array) -> float:
        """What rounding in K's entries may hide of a squared norm. It is counted against the solution."""
        return 4 * EPS * float(weights**2 @ np.abs(self.gram.diagonal))

    def score_rounding(self, coef: Array) -> PerBlock:
        return self.rows.split(np.sqrt(EPS * self._rounding(coef) * np.abs(self.gram.diagonal)))

    def function(self, coef: Array, intercept: float) -> KernelFunction:
        coef, constant = self.gram.restate(coef)
        # A full set of weights shares the points, as SGD's many checkpoints need.
        gram, used = self.gram, slice(None) if coef.all() else np.flatnonzero(coef)
        points, width = self._points if coef.all() else gram.points[used], self.data.X.shape[1]
        intercept = float(intercept + constant)
        return KernelFunction(gram.kernel, points, gram.numbers[used], coef[used], intercept, width)

    @cached_property
    def _points(self) -> Matrix:
        """All the rows, for a function to keep. Large ones are still the caller's, who may change them."""
        points = self.gram.points
        return points.copy() if is_borrowed(self.data.X) else points

    def locate(self, function: Function) -> tuple[Array, float] | None:
        if not isinstance(function, KernelFunction):
            return None
        coef = np.zeros(self.data.X.shape[0])
        coef[function.numbers] = function.weights
        coef = coef[self.gram.numbers]
        return coef, function.intercept - self.gram.restate(coef)[1]

    def on_features(self, features: Array) -> ColumnSpace:
        """The same rows, in the coordinates of a factor of the matrix, or of a subspace."""
        return ColumnSpace(self.data.restated(features), self.centred)


def gram_of(data: Data, given: object) -> Gram | None:
    """The kernel matrix of the rows that have weight. None for the linear kernel."""
    if (kernel := kernel_on(data.X, data.sample_weight, data.schema, given)) is None:
        return None
    gram = reused("gram", lambda: Gram.of(kernel, data.rows), data, kernel)
    check_kernel_rows(kernel, data.X, len(gram))
    return symmetric(held(gram, data.X))
