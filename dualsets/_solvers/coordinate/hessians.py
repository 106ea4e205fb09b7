"""The Hessian on a working set of columns, with b and ρ at their best for each w.

It is XᵀWX − CCᵀ + penalty·I, where W holds the rows' curvatures and the coupling C has a column for each
offset that is fitted.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from itertools import chain, islice, repeat

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from dualsets._solvers.coordinate.loops import add_chosen_gram, sweep_columns, sweep_matrix
from dualsets._utils.types import Array, Index, Matrix

# The most columns whose Hessian is formed.
_MATRIX_COLUMNS = 2500
# Sparse columns have theirs formed if that costs fewer passes over them than this.
_MATRIX_PASSES = 40
# The share of a column's own curvature that is added to it, since columns may repeat each other or b.
_DAMPING = 1e-11
# The passes of coordinate descent in a call: with a matrix, and through columns at first and later.
_MATRIX_SWEEPS, _FIRST_SWEEPS, _SWEEPS = 12, 3, 7
# After so many calls, a block of so many columns is also solved through its matrix, for so many points.
_PATIENCE, _BLOCK, _BLOCK_POINTS = 2, 100, 6
# Extrapolation's normal equations get this share of their trace added.
_EXTRAPOLATION_RIDGE = 1e-12


class Hessian(ABC):
    """That of a quadratic, which is to be minimized with the penalty weight·‖x‖₁."""

    diagonal: Array

    @abstractmethod
    def descend(self, x: Array, gradient: Array, weight: float) -> Iterator[tuple[Array, Array]]:
        """Ever better points from x, each with the quadratic's gradient. The caller decides when to stop."""


class Explicit(Hessian):
    """As a matrix. Coordinate descent finds the signs, and Newton steps do what it would crawl at."""

    def __init__(self, gram: Array, coupling: Array, penalty: float) -> None:
        self._matrix = gram - coupling @ coupling.T
        self.diagonal = _damped(self._matrix.diagonal(), gram.diagonal(), penalty)
        np.fill_diagonal(self._matrix, self.diagonal)

    def descend(self, x: Array, gradient: Array, weight: float) -> Iterator[tuple[Array, Array]]:
        x, gradient = x.copy(), gradient.copy()
        while True:
            sweep_matrix(self._matrix, weight, _MATRIX_SWEEPS, x, gradient)
            yield x, gradient
            change, image = self._step_on_face(x, gradient + weight * np.sign(x))
            x, gradient = x + change, gradient + image
            yield x, gradient

    def _step_on_face(self, x: Array, slopes: Array) -> tuple[Array, Array]:
        """Newton's step and its image, where a coordinate that reaches 0 stays. It is cut until it gains."""
        step, face = np.zeros(len(x)), np.flatnonzero(x)
        if len(face):
            _, solution, failed = lapack.dposv(self._matrix[face][:, face], slopes[face], overwrite_a=True)
            step[face] = 0 if failed else -solution
        zeros = np.divide(-x, step, out=np.full(len(x), np.inf), where=step * np.sign(x) < 0)
        first = min(zeros.min(), 1.0)
        for length in [*(t for t in (1.0, 0.3, 0.1) if t > first), first, 0.0]:
            change = np.where(zeros <= length, -x, length * step)
            if change @ (slopes + (image := self._matrix @ change) / 2) <= 0:
                break
        return change, image


class Implicit(Hessian):
    """Through the sparse columns, with Anderson's extrapolation (Bertrand and Massias, AISTATS 2021)."""

    def __init__(self, columns: sparse.csc_array, curvatures: Array, coupling: Array, penalty: float) -> None:
        columns.data *= np.sqrt(curvatures).take(columns.indices)
        self._columns, self._transpose, self._coupling, self._penalty = columns, columns.T, coupling, penalty
        squares = np.add.reduceat(np.square(columns.data), columns.indptr[:-1])
        self.diagonal = _damped(squares - np.square(coupling).sum(axis=1), squares, penalty)

    def descend(self, x: Array, gradient: Array, weight: float) -> Iterator[tuple[Array, Array]]:
        parts = *_unsigned(self._columns), self._coupling, self.diagonal
        for number, count in enumerate(chain([_FIRST_SWEEPS], repeat(_SWEEPS))):
            path = np.tile(x, (count + 1, 1))
            image: Array = np.zeros(self._columns.shape[0])
            value = sweep_columns(*parts, gradient, self._penalty, weight, image, path)
            new: Array = path[-1]
            if count == _SWEEPS:
                move: Array = (guess := self._extrapolated(path[1:])) - x
                moved, shifts = self._columns @ move, move @ self._coupling
                curve = moved @ moved - shifts @ shifts + self._penalty * (move @ move)
                if gradient @ move + curve / 2 + weight * (np.abs(guess) - np.abs(x)).sum() < value:
                    new, image = guess, moved
            x, gradient = new, gradient + self._product(new - x, image)
            yield x, gradient
            if number >= _PATIENCE:
                drift: Array = np.abs(path[-1] - path[-3]) * np.sqrt(self.diagonal)
                move = self._settle(x, gradient, weight, drift)
                x, gradient = x + move, gradient + self._product(move, self._columns @ move)

    def _product(self, move: Array, image: Array) -> Array:
        return self._transpose @ image - self._coupling @ (move @ self._coupling) + self._penalty * move

    def _settle(self, x: Array, gradient: Array, weight: float, speeds: Array) -> Array:
        """A move of the coordinates that still drift most, by their own matrix.

        Rare columns in the same few rows all but repeat each other, and would drift for hundreds of passes.
        """
        block, move = np.argsort(-speeds)[:_BLOCK], np.zeros(len(x))
        columns = self._columns[:, block]
        hessian = Explicit((columns.T @ columns).toarray(), self._coupling[block], self._penalty)
        *_, (new, _) = islice(hessian.descend(x[block], gradient[block], weight), _BLOCK_POINTS)
        move[block] = new - x[block]
        return move

    def _extrapolated(self, path: Array) -> Array:
        """The affine combination of the points whose moves cancel best, with the last point's signs."""
        moves = np.diff(path, axis=0) * np.sqrt(self.diagonal)
        products = moves @ moves.T
        products /= np.trace(products) or 1.0
        shares = np.linalg.solve(products + _EXTRAPOLATION_RIDGE * np.eye(len(moves)), np.ones(len(moves)))
        guess = shares / shares.sum() @ path[1:]
        return np.where(guess * np.sign(path[-1]) > 0, guess, 0.0)


class Design:
    """The rows, which give the Hessian on any of their columns in the form that is the cheaper."""

    def __init__(self, X: Matrix) -> None:
        self.X = X

    @cached_property
    def _by_columns(self) -> sparse.csc_array:
        return self.X.tocsc()

    @cached_property
    def _counts(self) -> Index:
        return np.bincount(self.X.indices, minlength=self.X.shape[1])

    def ordered(self, chosen: Index) -> Index:
        """The fullest columns first. Loops over short ones are twice as fast if their lengths repeat."""
        return chosen[np.argsort(-self._counts[chosen], kind="stable")] if sparse.issparse(self.X) else chosen

    def hessian(self, chosen: Index, curvatures: Array, coupling: Array, penalty: float) -> Hessian:
        X, k = self.X, len(chosen)
        if not sparse.issparse(X):
            if k > _MATRIX_COLUMNS:
                return Implicit(sparse.csc_array(X[:, chosen]), curvatures, coupling, penalty)
            return Explicit(_dense_gram(X, chosen, curvatures), coupling, penalty)
        entries = self._counts[chosen].sum()
        # The products within each row, and factorizations, which BLAS does some 30 times as fast.
        if k > _MATRIX_COLUMNS or entries**2 / X.shape[0] / 2 + k**3 / 30 > _MATRIX_PASSES * entries:
            return Implicit(self._by_columns[:, chosen], curvatures, coupling, penalty)
        places, half = np.full(X.shape[1], -1), np.zeros((k, k))
        places[chosen] = np.arange(k)
        add_chosen_gram(*_unsigned(X), curvatures, places, half)
        return Explicit(half + half.T - np.diag(half.diagonal()), coupling, penalty)


def _dense_gram(X: Array, chosen: Index, weights: Array) -> Array:
    """By blocks of rows, so that X is never copied whole."""
    gram, length = np.zeros((len(chosen), len(chosen))), max(2**16 // len(chosen), 1024)
    for span in (slice(start, start + length) for start in range(0, len(X), length)):
        rows = X[span].take(chosen, axis=1)
        rows *= np.sqrt(weights[span, None])
        gram += rows.T @ rows
    return gram


def _damped(diagonal: Array, squares: Array, penalty: float) -> Array:
    return np.maximum(diagonal, 0) + _DAMPING * squares + penalty + np.finfo(float).tiny


def _unsigned(X: Matrix) -> tuple[np.ndarray, np.ndarray, Array]:
    """A compressed matrix's arrays. With signed indices, Numba would test each for counting from the end."""
    return X.indptr.view(f"u{X.indptr.itemsize}"), X.indices.view(f"u{X.indices.itemsize}"), X.data
