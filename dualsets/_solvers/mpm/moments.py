"""All that MPM needs of the data: each class's mean, and a factor of its covariance."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from dualsets._rows.base import Block
from dualsets._rows.matrix import bordered_gram
from dualsets._rows.moments import class_weights
from dualsets._rows.source import Data
from dualsets._utils.types import Array, Index

# A variance below this share of a column's own is rounding, and counts as 0.
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """The classes' means about `origin` and their covariances (divisor: the class's weight), positive first.

    `variance` is each column's, over both classes, whose shares of the weight are the `masses`.
    """

    means: Array
    covariances: tuple[Array, ...]
    variance: Array
    origin: Array
    masses: Array

    @classmethod
    def of(cls, data: Data) -> "ClassMoments":
        """One sweep beyond those of `data.centered`."""
        rows, moments, origin = data.centered
        d = rows.n_columns
        _, sums = rows.sweep(_class_products, centers=moments.class_means)
        means, covariances = np.empty((2, d)), []
        for side, mass in enumerate(data.masses):
            products, center = sums[side] / mass, sums[2][side] / mass
            offset = products[d, :d]
            covariance = products[:d, :d] - np.outer(offset, offset)
            constant = covariance.diagonal() <= 10 * ROUNDING * products.diagonal()[:d]
            constant |= moments.variance == 0
            covariance[constant], covariance[:, constant] = 0, 0
            means[side] = center + offset
            covariances.append(covariance)
        return cls(means, tuple(covariances), moments.variance, origin, data.masses)

    @cached_property
    def difference(self) -> Array:
        return mean_difference(self.means, self.variance, self.origin)

    def extended(self, block: Block, features: Sequence[Array]) -> "ClassMoments":
        """With one more coordinate: the last column of the `features`, which stand side by side."""
        new, shares = features[-1][:, -1], _class_shares(block)
        means = shares @ new
        deviations = shares * (new - means[:, None])
        lines, covariances = np.hstack([deviations @ part for part in features]), []
        for covariance, line in zip(self.covariances, lines, strict=True):
            covariances.append(grown := np.empty((len(line), len(line))))
            grown[:-1, :-1], grown[-1], grown[:, -1] = covariance, line, line
        return ClassMoments(
            np.column_stack([self.means, means]),
            tuple(covariances),
            np.append(self.variance, block.p @ np.square(new - block.p @ new)),
            np.append(self.origin, 0.0),
            self.masses,
        )


def mean_difference(means: Array, variance: Array, origin: Array) -> Array:
    """μ₊ − μ₋, or 0 if that is only rounding, for one pair of classes or a line for each of many."""
    difference = np.where(variance > 0, means[..., 0, :] - means[..., 1, :], 0.0)
    noise = 1e-13 * np.sqrt(variance) + 1e-16 * np.abs(origin)
    return difference * (np.abs(difference) > noise).any(axis=-1, keepdims=True)


def row_weights(block: Block, scores: Array) -> Array:
    """The weights on the rows that give z± = μ± ∓ Σ±g±, without the ridge, from the rows' scores g±·xᵢ."""
    return np.array(
        [
            (shares * (1 - sign * (part - shares @ part)).T).T
            for sign, shares, part in zip((1, -1), _class_shares(block), scores, strict=True)
        ]
    )


def _class_shares(block: Block) -> Array:
    """Two rows: the weights within the positive class, and within the negative one."""
    weights = class_weights(block, block.p)
    return weights / weights.sum(axis=1, keepdims=True)


def pivoted_root(matrix: Array) -> tuple[Array, Index]:
    """F with FᵀF = matrix, and the columns in which F is upper triangular. Their units do not matter."""
    scales = np.sqrt(matrix.diagonal())
    units = np.where(scales > 0, scales, 1.0)
    # LAPACK leaves the other triangle as it finds it.
    upper = (matrix / units / units[:, None]).T
    upper *= np.less_equal.outer(places := np.arange(len(units)), places)
    root, order, rank, _ = lapack.dpstrf(upper, tol=ROUNDING, overwrite_a=True)
    return root[:rank, order.argsort()] * scales, order[:rank] - 1


def _class_products(block: Block, centers: Array) -> tuple[None, tuple[Any, ...]]:
    """Each class's Σ pᵢuᵢuᵢᵀ with uᵢ = (xᵢ − center, 1, 0), and Σ pᵢ·center. Sparse rows are not moved."""
    X = block.load()
    if sparse.issparse(X):
        centers = np.zeros_like(centers)
    else:
        X = X - centers[(block.y < 0).astype(np.intp)]
    members = [np.flatnonzero(block.y == sign) for sign in (1, -1)]
    products = [bordered_gram(X, index, block.p[index], np.zeros(len(index))) for index in members]
    return None, (*products, centers * np.array([[block.p[index].sum()] for index in members]))
