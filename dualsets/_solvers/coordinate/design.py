"""The rows as coordinate descent reads them: some columns at a time, weighted by the rows' curvatures."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np
from scipy import sparse

from _dualsets.coordinate import gather_columns
from _dualsets.sparse import chosen_gram
from dualsets._rows.matrix import Compressed, compressed
from dualsets._utils.types import Array, Index, Matrix


class Design(ABC):
    def __init__(self, X: Matrix) -> None:
        self.X = X

    @staticmethod
    def of(X: Matrix) -> "Design":
        return _Sparse(X) if sparse.issparse(X) else _Dense(X)

    @abstractmethod
    def ordered(self, chosen: Index) -> Index:
        """The columns in the order in which to visit them."""

    @abstractmethod
    def gram(self, chosen: Index, weights: Array) -> Array:
        """Xᵀ·diag(weights)·X on these columns."""

    @abstractmethod
    def gram_passes(self, chosen: Index) -> float:
        """What making and factoring `gram` costs, in passes of coordinate descent through the columns."""

    @abstractmethod
    def scaled_columns(self, chosen: Index, weights: Array) -> tuple[Compressed, Array]:
        """diag(√weights)·X on these columns, and their squared norms. The next call may overwrite it."""


class _Dense(Design):
    def ordered(self, chosen: Index) -> Index:
        return chosen

    def gram(self, chosen: Index, weights: Array) -> Array:
        # By blocks of rows, so that X is never copied whole.
        gram, length = np.zeros((len(chosen), len(chosen))), max(2**16 // len(chosen), 1024)
        for span in (slice(start, start + length) for start in range(0, len(self.X), length)):
            rows = self.X[span].take(chosen, axis=1)
            rows *= np.sqrt(weights[span, None])
            gram += rows.T @ rows
        return gram

    def gram_passes(self, chosen: Index) -> float:
        """Next to nothing, by BLAS."""
        return 0.0

    def scaled_columns(self, chosen: Index, weights: Array) -> tuple[Compressed, Array]:
        return _Sparse(sparse.csc_array(self.X[:, chosen])).scaled_columns(np.arange(len(chosen)), weights)


class _Sparse(Design):
    @cached_property
    def _by_columns(self) -> Compressed:
        return compressed(self.X.tocsc())

    @cached_property
    def _counts(self) -> Index:
        return np.bincount(self.X.indices, minlength=self.X.shape[1])

    @cached_property
    def _room(self) -> tuple[np.ndarray, Array]:
        """It is kept, since fresh pages cost more than filling them."""
        return np.empty_like(self._by_columns[1]), np.empty_like(self._by_columns[2])

    def ordered(self, chosen: Index) -> Index:
        """The fullest first. Loops over short columns are twice as fast if their lengths repeat."""
        return chosen[np.argsort(-self._counts[chosen], kind="stable")]

    def gram(self, chosen: Index, weights: Array) -> Array:
        places = np.full(self.X.shape[1], -1)
        places[chosen] = np.arange(len(chosen))
        return chosen_gram(*compressed(self.X), weights, places, len(chosen))

    def gram_passes(self, chosen: Index) -> float:
        # The products within each row, and factorizations, which BLAS does some 30 times as fast.
        entries = max(self._counts[chosen].sum(), 1)
        return entries / self.X.shape[0] / 2 + len(chosen) ** 3 / 30 / entries

    def scaled_columns(self, chosen: Index, weights: Array) -> tuple[Compressed, Array]:
        columns = np.zeros(len(chosen) + 1, self._room[0].dtype), *self._room
        return columns, gather_columns(*self._by_columns, chosen, np.sqrt(weights), *columns)
