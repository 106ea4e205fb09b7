"""Orthonormal coordinates for w: the columns of X, or a few directions of a kernel's space."""

import numpy as np

from dualsets._kernels.gram import Gram
from dualsets._model.spaces import KernelSpace, Space
from dualsets._utils.types import Array, Matrix

_MAX_DIRECTIONS = 64
# A direction whose squared norm is below this share of its terms' is lost in rounding.
_RESOLVED = 1e-11


class Basis:
    """The columns of X themselves. `X` holds the rows' coordinates."""

    complete, full = True, False
    gram: Gram | None = None
    # The share of the tolerance to aim for. Here one more step costs little.
    goal = 0.03

    def __init__(self, X: Matrix) -> None:
        self.X = X

    def coef(self, w: Array) -> Array:
        """w as its space takes it."""
        return w

    def coordinates(self, coef: Array) -> Array:
        """The inverse of `coef`."""
        return coef

    def widen(self, coef: Array) -> bool:
        """Take in what is new of a vector of the space, as the first direction. Says whether anything was."""
        return False

    def rotate(self, directions: Array) -> None:
        """Keep only these orthonormal columns of coordinates."""
        raise NotImplementedError


class Span(Basis):
    """Directions Σ βᵢk(xᵢ, ·). One costs a product with the kernel matrix, and then serves the whole path.

    For a quadratic loss the gradients span a Krylov space, which is the same for every radius.
    """

    complete, goal = False, 0.3
    gram: Gram

    def __init__(self, space: KernelSpace) -> None:
        self.gram = space.gram
        # A line of β and one of Kβ for each direction, filled from the end.
        self._lines = np.empty((2, _MAX_DIRECTIONS, len(space.gram)))
        self._use(0)

    def _use(self, count: int) -> None:
        self._weights, images = self._lines[:, _MAX_DIRECTIONS - count :]
        self.X, self.full = images.T, count == _MAX_DIRECTIONS

    def coef(self, w: Array) -> Array:
        return w @ self._weights

    def coordinates(self, coef: Array) -> Array:
        self.widen(coef)
        return coef @ self.X

    def widen(self, coef: Array) -> bool:
        # The second pass removes the first one's rounding.
        for _ in range(2):
            coef = coef - (coef @ self.X) @ self._weights
        image = self.gram.dot(coef)
        if not (square := coef @ image) > _RESOLVED * (coef**2 @ self.gram.diagonal):
            return False
        self._use(len(self._weights) + 1)
        self._weights[0], self.X[:, 0] = coef / np.sqrt(square), image / np.sqrt(square)
        return True

    def rotate(self, directions: Array) -> None:
        old, new = directions.shape
        self._lines[:, -new:] = directions.T @ self._lines[:, -old:]
        self._use(new)


def basis_of(space: Space) -> Basis:
    return Span(space) if isinstance(space, KernelSpace) else Basis(space.block.load())
