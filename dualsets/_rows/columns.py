"""The columns that sparse rows use, so that the empty ones cost nothing however many are declared."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import sparse

from dualsets._utils.types import Array, Index, Matrix

# Up to this many columns, the empty ones are not worth leaving out.
FEW_COLUMNS = 1000


@dataclass(frozen=True, eq=False)
class Columns:
    """The `used` ones, in order, of `width` columns. None stands for them all."""

    width: int
    used: Index | None = None

    @classmethod
    def of(cls, *matrices: Matrix) -> "Columns":
        """Those in which some of the rows have an entry, if the rows are sparse and most columns empty."""
        width = matrices[0].shape[1]
        if width <= FEW_COLUMNS or not all(map(sparse.issparse, matrices)):
            return cls(width)
        indices = np.concatenate([X.indices for X in matrices])
        if width > 8 * len(indices):
            # Rows with no entries at all keep one column.
            return cls(width, np.unique(indices if len(indices) else [0]).astype(np.intp))
        seen = np.zeros(width, dtype=bool)
        seen[indices] = True
        return cls(width, np.flatnonzero(seen) if 2 * seen.sum() <= width else None)

    def __len__(self) -> int:
        return self.width if self.used is None else len(self.used)

    def union(self, *others: "Columns") -> "Columns":
        """The columns that any of them use."""
        parts = [each.used for each in (self, *others) if each.used is not None]
        return Columns(self.width, reduce(np.union1d, parts) if len(parts) > len(others) else None)

    def select(self, X: Matrix) -> Matrix:
        """X[:, used]. SciPy's own indexing takes memory for every column."""
        if self.used is None:
            return X
        if not sparse.issparse(X) or self.width <= 8 * X.nnz:
            return X[:, self.used]
        places, found = self.find(X.indices)
        ends = np.r_[0, np.cumsum(found)][X.indptr]
        return sparse.csr_array((X.data[found], places[found], ends), shape=(X.shape[0], len(self)))

    def lacks(self, X: Matrix) -> Index:
        """The other columns in which sparse rows have entries."""
        return np.unique(X.indices[~self.find(X.indices)[1]]).astype(np.intp)

    def widen(self, values: Array) -> Array:
        """From a line for each used column to one for every column, with zeros for the others."""
        return Columns(self.width).adopt(values, self)

    def widen_rows(self, X: Matrix) -> Matrix:
        """The inverse of `select`, for sparse rows."""
        if self.used is None:
            return X
        return sparse.csr_array((X.data, self.used[X.indices], X.indptr), shape=(X.shape[0], self.width))

    def adopt(self, values: Array, source: "Columns") -> Array:
        """From a line for each of the `source`'s columns to one for each of these. Missing ones are 0."""
        if source.used is self.used:
            return values
        if source.used is None:
            return values[self.used]
        (places, found), result = self.find(source.used), np.zeros((len(self), *values.shape[1:]))
        result[places[found]] = values[found]
        return result

    def find(self, columns: Index) -> tuple[Index, np.ndarray]:
        """Each column's place among the used ones, and whether it has one."""
        if self.used is None:
            return columns, np.ones(len(columns), dtype=bool)
        places = np.searchsorted(self.used, columns).clip(max=len(self.used) - 1)
        return places, self.used[places] == columns


def narrowed(*matrices: Matrix) -> list[Matrix]:
    """The matrices without the columns that are empty in all of them, where that is worth it."""
    return list(map(Columns.of(*matrices).select, matrices))
