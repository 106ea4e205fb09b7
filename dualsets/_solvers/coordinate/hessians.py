"""The Hessian on a working set of columns, with b and ρ at their best for each w.

It is XᵀWX − CCᵀ + penalty·I, where W holds the rows' curvatures and the coupling C has a column for each
offset that is fitted.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from itertools import chain, islice, repeat

import numpy as np
from scipy.linalg import lapack

from _dualsets.coordinate import column_products, combine_columns, sweep_columns, sweep_matrix
from dualsets._solvers.coordinate.design import Design
from dualsets._utils.types import Array, Index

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
    """As a matrix. Coordinate descent finds the signs, and Newton steps do what it is slow at."""

    def __init__(self, gram: Array, coupling: Array, penalty: float) -> None:
        self._matrix = np.subtract(gram, coupling @ coupling.T, order="C")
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

    def __init__(
        self, design: Design, chosen: Index, curvatures: Array, coupling: Array, penalty: float
    ) -> None:
        self._design, self._chosen, self._curvatures = design, chosen, curvatures
        self._coupling, self._penalty = coupling, penalty
        self._columns, squares = design.scaled_columns(chosen, curvatures)
        self.diagonal = _damped(squares - np.square(coupling).sum(axis=1), squares, penalty)

    def descend(self, x: Array, gradient: Array, weight: float) -> Iterator[tuple[Array, Array]]:
        parts = *self._columns, self._coupling, self.diagonal
        for number, count in enumerate(chain([_FIRST_SWEEPS], repeat(_SWEEPS))):
            path = np.tile(x, (count + 1, 1))
            image: Array = np.zeros(len(self._curvatures))
            value = sweep_columns(*parts, gradient, self._penalty, weight, image, path)
            new: Array = path[-1]
            if count == _SWEEPS:
                move: Array = (guess := self._extrapolated(path[1:])) - x
                moved, shifts = self._image(move), move @ self._coupling
                curve = moved @ moved - shifts @ shifts + self._penalty * (move @ move)
                if gradient @ move + curve / 2 + weight * (np.abs(guess) - np.abs(x)).sum() < value:
                    new, image = guess, moved
            x, gradient = new, gradient + self._product(new - x, image)
            yield x, gradient
            if number >= _PATIENCE:
                drift: Array = np.abs(path[-1] - path[-3]) * np.sqrt(self.diagonal)
                move = self._settle(x, gradient, weight, drift)
                x, gradient = x + move, gradient + self._product(move, self._image(move))

    def _image(self, move: Array) -> Array:
        return combine_columns(*self._columns, move, len(self._curvatures))

    def _product(self, move: Array, image: Array) -> Array:
        coupled = self._coupling @ (move @ self._coupling)
        return column_products(*self._columns, image) - coupled + self._penalty * move

    def _settle(self, x: Array, gradient: Array, weight: float, speeds: Array) -> Array:
        """A move of the coordinates that still drift most, by their own matrix.

        Rare columns in the same few rows all but repeat each other, and would drift for hundreds of passes.
        """
        block, move = np.argpartition(-speeds, min(_BLOCK, len(x) - 1))[:_BLOCK], np.zeros(len(x))
        gram = self._design.gram(self._chosen[block], self._curvatures)
        hessian = Explicit(gram, self._coupling[block], self._penalty)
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


def hessian_on(design: Design, chosen: Index, curvatures: Array, coupling: Array, penalty: float) -> Hessian:
    """In the form that is the cheaper."""
    if len(chosen) > _MATRIX_COLUMNS or design.gram_passes(chosen) > _MATRIX_PASSES:
        return Implicit(design, chosen, curvatures, coupling, penalty)
    return Explicit(design.gram(chosen, curvatures), coupling, penalty)


def _damped(diagonal: Array, squares: Array, penalty: float) -> Array:
    return np.maximum(diagonal, 0) + _DAMPING * squares + penalty + np.finfo(float).tiny
