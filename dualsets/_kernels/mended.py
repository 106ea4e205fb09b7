"""A kernel matrix as the problem sees it: symmetric, and with a free origin moved to a row."""

from functools import cached_property

import numpy as np

from dualsets._kernels.functions import RBF, RBFLessOne
from dualsets._kernels.gram import Gram
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index
from dualsets._utils.validation import LARGEST

# As shares of the entries' size: the asymmetry that is rounding, that draws a warning, and that is no noise.
_ROUNDING, _NOTABLE, _GROSS = 1e-13, 1e-3, 0.1
# An RBF kernel is flat if most entries are this near 1. Their rounding would then spoil a certificate.
_FLAT = 4e-4
_TILE = 512


def mended(gram: Gram, centred: bool) -> Gram:
    """The matrix to solve with, for a `symmetric` one. If the problem is `centred`, the origin is free.

    Then K only has to be positive semidefinite on weights that sum to 0, as minus the distances are.
    """
    if isinstance(gram, Anchored):
        return gram if centred else gram.original
    if centred and isinstance(gram.kernel, RBF) and gram.typical_entry > 1 - _FLAT:
        return flat if (flat := Flat(gram)).spread > LARGEST**-0.5 else gram
    return Anchored(gram) if centred and gram.indefinite else gram


def symmetric(gram: Gram) -> Gram:
    """The matrix itself, or its symmetric part if noise has spoiled it."""
    if gram.kernel._definite:
        return gram
    if (asymmetry := gram.asymmetry) > _GROSS:
        raise ValueError(
            f"The kernel matrix is not symmetric: k(x, x′) and k(x′, x) differ by up to {asymmetry:.0%} of "
            "its entries' size. Give its rows and its columns in the same order, or pass (K + K.T) / 2."
        )
    if asymmetry > _NOTABLE:
        warn(
            f"The kernel matrix is not symmetric, by up to {asymmetry:.2%} of its entries' size, so "
            "(K + K.T) / 2 is fitted. Check the kernel, or pass that matrix."
        )
    return Symmetrized(gram) if asymmetry > _ROUNDING else gram


class _Derived(Gram):
    """Another matrix over the rows of its `source`."""

    def __init__(self, source: Gram) -> None:
        super().__init__(source.kernel, source.X, source.p, source.numbers)
        self.source = source

    @property
    def stated(self) -> Gram:
        return self.source.stated


class Symmetrized(_Derived):
    """(K + Kᵀ)/2, which is all of K that a squared norm sees."""

    def block(self, rows: Index | slice, columns: Index | slice) -> Array:
        return (self.source.block(rows, columns) + self.source.block(columns, rows).T) / 2

    def columns_dot(self, columns: Index, weights: Array, rows: Index | None = None) -> Array:
        rows = np.arange(len(self)) if rows is None else rows
        result = self.source.columns_dot(columns, weights, rows)
        for i in range(0, len(rows), _TILE):
            for j in range(0, len(columns), _TILE):
                # The entries that the source's own product does not read: `block` is the transpose of those.
                tile = self.source.block(rows[i : i + _TILE], columns[j : j + _TILE])
                result[i : i + _TILE] += tile @ weights[j : j + _TILE]
        return result / 2


class Anchored(_Derived):
    """k(x, x′) − k(x, a) − k(a, x′) + k(a, a): the same rows, with the origin at the central one, a."""

    @property
    def original(self) -> Gram:
        """The matrix before the origin was moved."""
        return self.source

    @cached_property
    def _anchor(self) -> tuple[int, Array]:
        """a, and k(xᵢ, a) for each row."""
        anchor = self.source.central_row
        return anchor, self.source.block(np.array([anchor]), slice(None))[0]

    def block(self, rows: Index | slice, columns: Index | slice) -> Array:
        anchor, line = self._anchor
        return self.source.block(rows, columns) - line[rows, None] - (line[columns] - line[anchor])

    def columns_dot(self, columns: Index, weights: Array, rows: Index | None = None) -> Array:
        anchor, line = self._anchor
        along = np.multiply.outer(line if rows is None else line[rows], weights.sum(axis=0))
        return (
            self.source.columns_dot(columns, weights, rows) - along - (line[columns] - line[anchor]) @ weights
        )

    def restate(self, weights: Array) -> tuple[Array, Array | float]:
        (anchor, line), weights = self._anchor, weights.copy()
        weights[anchor] -= weights.sum(axis=0)
        return weights, -(line @ weights)


class Flat(Anchored):
    """An RBF kernel's matrix, made from k − 1. That is all one to a function whose weights sum to 0."""

    indefinite = False

    def __init__(self, rbf: Gram) -> None:
        assert isinstance(rbf.kernel, RBF)
        super().__init__(Gram(RBFLessOne(rbf.kernel.gamma), rbf.X, rbf.p, rbf.numbers))
        self._rbf = rbf

    @property
    def original(self) -> Gram:
        return self._rbf

    @property
    def stated(self) -> Gram:
        return self._rbf
