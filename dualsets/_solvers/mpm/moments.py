"""All that MPM needs of the data: each class's mean, and a factor of its covariance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from dualsets._rows.base import Block
from dualsets._rows.matrix import bordered_gram
from dualsets._rows.source import Data
from dualsets._utils.types import Array, Index

# A variance below this share of a column's own is rounding, and counts as 0.
ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class ClassMoments:
    """The classes' means about `origin` and their covariances (divisor: the class's weight), positive first.

    `variance` is each column's, over both classes.
    """

    means: Array
    covariances: tuple[Array, ...]
    variance: Array
    origin: Array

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
        return cls(means, tuple(covariances), moments.variance, origin)

    @property
    def difference(self) -> Array:
        """μ₊ − μ₋, or 0 if that is only rounding."""
        difference = np.where(self.variance > 0, self.means[0] - self.means[1], 0.0)
        noise = 1e-13 * np.sqrt(self.variance) + 1e-16 * np.abs(self.origin)
        return difference * (np.abs(difference) > noise).any()

    def factors(self, ridge: Array | float) -> tuple[Array, ...]:
        """F₊ and F₋ with FᵀF = Σ + diag(ridge), each with as many rows as its rank."""
        added = np.diag(np.broadcast_to(ridge, len(self.variance)))
        return tuple(pivoted_root(covariance + added)[0] for covariance in self.covariances)


def pivoted_root(matrix: Array) -> tuple[Array, Index]:
    """F with FᵀF = matrix, and the columns in which F is upper triangular. Their units do not matter."""
    scales = np.sqrt(matrix.diagonal())
    units = np.where(scales > 0, scales, 1.0)
    root, order, rank, _ = lapack.dpstrf(matrix / units / units[:, None], tol=ROUNDING, overwrite_a=True)
    return np.triu(root[:rank])[:, np.argsort(order)] * scales, order[:rank] - 1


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
