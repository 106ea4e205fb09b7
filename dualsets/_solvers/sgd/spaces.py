"""Where w lives: among coordinates, or in a kernel's own space. Each hands rows to the loop in tiles."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from dualsets._kernels.features import FourierMap
from dualsets._kernels.gram import LARGEST_BLOCK, Gram
from dualsets._rows.matrix import rows_at, subtract_row
from dualsets._solvers.sgd.records import DENSE, KERNEL, SPARSE
from dualsets._utils.types import Array, Index, Matrix

# A step in a kernel's own space meets every stored row, so an epoch's work is the square of this.
MAX_KERNEL_ROWS = 500_000
_KERNEL_TILE = 256
_NOWHERE = np.empty(0, dtype=np.intp)


class Tile(NamedTuple):
    """The rows of some consecutive steps, as `take_steps` describes them."""

    layout: int
    values: Array
    places: Index
    starts: Index
    order: Index

    @classmethod
    def of(cls, rows: Matrix) -> "Tile":
        """All of some rows, in order."""
        count, width = rows.shape
        if sparse.issparse(rows):
            places, starts = rows.indices.astype(np.intp), rows.indptr.astype(np.intp)
            return cls(SPARSE, np.ascontiguousarray(rows.data), places, starts, np.arange(count))
        return cls(DENSE, rows.ravel(), _NOWHERE, np.arange(0, (count + 1) * width, width), np.arange(count))


class Coordinates:
    """The rows X less an `origin`, or their random features. Those are made in float32, and w is float64."""

    def __init__(self, X: Matrix, origin: Array | None = None, features: FourierMap | None = None) -> None:
        self.X, self.origin, self.features = X, origin, features

    def tiles(self, order: Index, directions: Array) -> Iterator[tuple[Tile, Array]]:
        """Tiles for steps on the rows `order`. Only a kernel has scores to go with them."""
        length = int(2**17 / max(self.X.size / self.X.shape[0], 1)) + 16
        no_scores = np.empty((len(directions), 0))
        for start in range(0, len(order), length):
            rows = rows_at(self.X, order[start : start + length])
            rows = rows if self.origin is None else subtract_row(rows, self.origin)
            for part in self.features.tiles(rows, np.float32) if self.features else [rows]:
                yield Tile.of(part), no_scores


class Expansion:
    """w = Σ βᵢ k(xᵢ, ·) over a Gram matrix's rows. A small matrix is held if the rows are `revisited`."""

    def __init__(self, gram: Gram, revisited: bool) -> None:
        self.gram, self._whole = gram, None
        if revisited and len(gram) <= LARGEST_BLOCK:
            self._whole = np.array(gram.block(slice(None), slice(None)), order="C")

    def tiles(self, order: Index, directions: Array) -> Iterator[tuple[Tile, Array]]:
        """Tiles for steps on the rows `order`, each with the directions' values there as they then are."""
        if self._whole is not None:
            everyone = np.arange(len(self.gram))
            tile = Tile.of(self._whole)._replace(layout=KERNEL, places=everyone, order=order)
            yield tile, directions @ self._whole
            return
        for start in range(0, len(order), _KERNEL_TILE):
            rows, used = order[start : start + _KERNEL_TILE], np.flatnonzero(directions.any(axis=0))
            scores = np.array(self.gram.columns_dot(used, directions[:, used].T, rows).T, order="C")
            yield Tile.of(self.gram.block(rows, rows))._replace(layout=KERNEL, places=rows), scores


def check_kernel_rows(count: int) -> None:
    if count > MAX_KERNEL_ROWS:
        raise ValueError(
            f"SGD in a kernel's own space stores at most {MAX_KERNEL_ROWS:,} rows, since each step meets "
            f"them all, and this needs {count:,}. Use random features (n_components=)."
        )


def central_origin(X: Matrix, mean: Array, variance: Array) -> Array | None:
    """The mean, from which w and b are learned independently. Sparse columns under half full stay put."""
    origin = np.where(mean**2 > variance, mean, 0.0) if sparse.issparse(X) else mean
    return origin if origin.any() else None
