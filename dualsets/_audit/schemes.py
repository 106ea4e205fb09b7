"""How decision functions choose a class. Either way, a class is safe while it beats each of its rivals.

A table here has a line for each class, and a column for each of its rivals in order.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse
from scipy.spatial.distance import pdist

from dualsets._estimators.votes import first_winners, pairing
from dualsets._norms import L1, L2, Norm
from dualsets._utils.types import Array, Index, Matrix


@dataclass(frozen=True)
class Votes:
    """A function for each pair of classes, positive for the second. Two classes are the case of one pair."""

    n_classes: int

    @property
    def n_functions(self) -> int:
        return self.n_classes * (self.n_classes - 1) // 2

    def leads(self, values: Array) -> tuple[Index, Array]:
        """Each row's leading class, and by how much it beats each rival."""
        leaders = first_winners(values, self.n_classes)
        own = np.take_along_axis(values, pairing(self.n_classes).meets[leaders], axis=1)
        return leaders, np.where(np.arange(self.n_classes - 1) < leaders[:, None], own, -own)

    def norms(self, coef: Array, norm: Norm) -> Array:
        """The table of each lead's ‖w‖, from the functions' w as columns."""
        return np.array([norm(w) for w in coef.T])[pairing(self.n_classes).meets]

    def products(self, weights: Array, values: Array, columns: Index) -> Matrix:
        """Some points' part of the functions' inner products. Only each function's own is needed."""
        own = np.einsum("ij,ij->j", weights, values[:, columns])
        return sparse.csr_array((own, (columns, columns)), shape=(self.n_functions,) * 2)

    def lengths(self, products: Matrix) -> Array:
        """The table of each lead's ‖w‖₂, from the functions' inner products."""
        return np.sqrt(products.diagonal().clip(0))[pairing(self.n_classes).meets]


@dataclass(frozen=True)
class Greatest:
    """A function for each class, of which the greatest wins. Its methods are those of `Votes`."""

    n_classes: int

    @property
    def n_functions(self) -> int:
        return self.n_classes

    def leads(self, values: Array) -> tuple[Index, Array]:
        leaders = values.argmax(axis=1)
        rivals = np.arange(self.n_classes) != leaders[:, None]
        return leaders, values.max(axis=1, keepdims=True) - values[rivals].reshape(len(values), -1)

    def norms(self, coef: Array, norm: Norm) -> Array:
        metric = "cityblock" if norm == L1() else "euclidean" if norm == L2() else "chebyshev"
        unit = np.abs(coef).max() or 1.0
        return unit * pdist(coef.T / unit, metric)[pairing(self.n_classes).meets]

    def products(self, weights: Array, values: Array, columns: Index) -> Matrix:
        products = np.zeros((self.n_classes,) * 2)
        products[columns] = weights.T @ values
        return products

    def lengths(self, products: Matrix) -> Array:
        (first, second), own = pairing(self.n_classes).pairs.T, products.diagonal()
        squares = own[first] + own[second] - products[first, second] - products[second, first]
        return np.sqrt(squares.clip(0))[pairing(self.n_classes).meets]


Scheme: TypeAlias = Votes | Greatest
