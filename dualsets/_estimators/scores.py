"""What every fitted classifier predicts with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from dualsets._estimators.votes import pairing
from dualsets._kernels.features import FourierMap
from dualsets._kernels.functions import Kernel
from dualsets._kernels.held import held_entries
from dualsets._kernels.products import lines_dot
from dualsets._kernels.source import densified
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix

# From the decision functions' values and the number of classes, to what a user asked for.
Finish: TypeAlias = Callable[[Array, int], np.ndarray]

# This many values of the decision functions are held at once.
_HELD_SCORES = 2**20
# A part with fewer kernel values than this to make is not worth a call of its own.
_SMALL_PART = 2**17
# Sparse rows with this few entries, zeros included, are quicker to use dense.
_FEW_ENTRIES = 2**15
# Joined parts make this many kernel values at once.
_TILE = 2**17


@dataclass(frozen=True, eq=False)
class Scores(Stored):
    """Decision functions, of the rows or of their `features`. Each part adds its values to some columns.

    It holds no training data beyond the support vectors, so it is cheap to send to where the rows are.
    """

    parts: list[tuple[Function, Index]]
    intercepts: Array
    n_classes: int
    features: FourierMap | None = None
    # On a search's path, the rows that the kernel functions' `numbers` refer to.
    fitted_on: Matrix | None = None
    _transient = ("fitted_on",)

    def __call__(self, X: Matrix, finish: Finish | None = None) -> np.ndarray:
        """One column for each function, or what `finish` makes of them, a block of rows at a time."""
        length, results = max(_HELD_SCORES // len(self.intercepts), 1), []
        if X.shape[0] <= length and (scores := self._held_values(X)) is not None:
            return np.ascontiguousarray(scores if finish is None else finish(scores, self.n_classes))
        for tile in [X] if self.features is None else self.features.tiles(X):
            for start in range(0, tile.shape[0], length):
                scores = self._values(tile if tile.shape[0] <= length else tile[start : start + length])
                results.append(scores if finish is None else finish(scores, self.n_classes))
        return np.ascontiguousarray(results[0] if len(results) == 1 else np.concatenate(results))

    def function(self, column: int) -> Function:
        """One of them alone, of the rows or of their features."""
        intercept, first = float(self.intercepts[column]), self.parts[0][0]
        if isinstance(first, LinearFunction):
            return replace(first, weights=first.weights[:, column].copy(), intercept=intercept)
        pieces = []
        for part in range(1) if len(self.parts) == 1 else pairing(self.n_classes).pairs[column]:
            function, columns = self.parts[part]
            assert isinstance(function, KernelFunction)
            used = np.flatnonzero(weights := function.weights[:, np.searchsorted(columns, column)])
            pieces.append((function.points[used], function.numbers[used], weights[used]))
        points, numbers, lines = zip(*pieces, strict=True)
        joined = sparse.vstack(points, "csr") if sparse.issparse(points[0]) else np.concatenate(points)
        stated = joined, np.concatenate(numbers), np.concatenate(lines)
        return KernelFunction(first.kernel, *stated, intercept, first.n_features)

    def _held_values(self, X: Matrix) -> Array | None:
        """In a search, from the kernel between X and all the training rows, which serves a whole path."""
        rows, first = self.fitted_on, self.parts[0][0]
        if rows is None or sparse.issparse(X) or not isinstance(first, KernelFunction):
            return None
        if (entries := held_entries(first.kernel, rows, X)) is None:
            return None
        if len(self.parts) == 1:
            return lines_dot(entries, first.numbers, first.weights) + self.intercepts
        scores = np.repeat(self.intercepts[None], len(X), axis=0)
        for function, columns in self.parts:
            assert isinstance(function, KernelFunction)
            scores[:, columns] += lines_dot(entries, function.numbers, function.weights)
        return scores

    def _values(self, X: Matrix) -> Array:
        first = self.parts[0][0]
        # A user's kernel gets the rows as they came.
        own = not isinstance(first, KernelFunction) or first.kernel._definite
        if own and sparse.issparse(X) and X.shape[0] * X.shape[1] <= _FEW_ENTRIES:
            X = X.toarray()
        if isinstance(first, KernelFunction) and 0 < X.shape[0] * self._n_points < _SMALL_PART * len(
            self.parts
        ):
            return self._joined_values(first, X) + self.intercepts
        if len(self.parts) == 1:
            return first(X) + self.intercepts
        scores = np.repeat(self.intercepts[:, None], X.shape[0], axis=1)
        for function, columns in self.parts:
            scores[columns] += function(X).T
        return scores.T

    def _joined_values(self, like: KernelFunction, X: Matrix) -> Array:
        (points, weights), length = self._joined, max(_TILE // self._n_points, 32)
        if X.shape[0] <= length:
            return (weights @ like.kernel._matrix(X, points).T).T
        tiles = (X[start : start + length] for start in range(0, X.shape[0], length))
        return np.hstack([weights @ like.kernel._matrix(tile, points).T for tile in tiles]).T

    @cached_property
    def _n_points(self) -> int:
        return sum(len(function.weights) for function, _ in self.parts)

    @cached_property
    def _joined(self) -> tuple[Matrix, Matrix]:
        """The points of all the kernel parts, and their weights, with a line for each function."""
        functions = [function for function, _ in self.parts if isinstance(function, KernelFunction)]
        if len(functions) == 1:
            return _compact(functions[0].kernel, functions[0].points), functions[0].weights.T
        points, counts = [f.points for f in functions], [len(f.weights) for f in functions]
        columns = np.repeat([columns for _, columns in self.parts], counts, axis=0)
        weights = by_function(np.concatenate([f.weights for f in functions]), columns, len(self.intercepts))
        joined = sparse.vstack(points, "csr") if sparse.issparse(points[0]) else np.concatenate(points)
        return _compact(functions[0].kernel, joined), weights


def _compact(kernel: Kernel, points: Matrix) -> Matrix:
    return densified(points) if kernel._definite else points


def by_function(weights: Array, columns: Index, n_functions: int) -> Matrix:
    """A sparse matrix with a line for each function, from each point's weights in the functions `columns`."""
    used = weights != 0
    starts = np.concatenate([[0], used.sum(axis=1).cumsum()])
    return sparse.csc_array((weights[used], columns[used], starts), shape=(n_functions, len(weights)))
