"""Newton steps from products with the Hessian, for problems too wide to form it."""

import numpy as np
from scipy import sparse
from scipy.linalg.blas import daxpy

from dualsets._rows.base import Block
from dualsets._solvers.newton.steps import ball_step
from dualsets._utils.types import Array

# Conjugate gradients stop once the residual has shrunk by this factor.
_ACCURACY = 0.1


class WideHessian:
    """Σ curvatureᵢ·uᵢuᵢᵀ + diag(extra), with uᵢ = (xᵢ, 1, −yᵢ). `free` is 0 for a held b or ρ, else 1."""

    def __init__(self, block: Block, curvature: Array, free: Array, extra: Array) -> None:
        active = np.flatnonzero(curvature)
        X, self._weights, self.extra = block.load()[active], curvature[active], extra
        self._X, self._border = X, np.stack([np.ones(len(active)), -block.y[active]]) * free[:, None]
        self._triple = None
        if sparse.issparse(X):
            # Unsigned indices spare the compiled loop a test for negative ones.
            self._triple = X.indptr.astype(np.uint64), X.indices.astype(np.uint32), X.data
            squares = np.bincount(
                X.indices, X.data**2 * np.repeat(self._weights, np.diff(X.indptr)), X.shape[1]
            )
        else:
            squares = np.einsum("i,ij,ij->j", self._weights, X, X)
        self.rows_diagonal = np.concatenate([squares, self._border**2 @ self._weights])

    def rows_product(self, s: Array, out: Array) -> Array:
        """Add to `out` the product of s with the sum over the rows."""
        change = s[-2:] @ self._border
        if self._triple is None:
            change = self._weights * (self._X @ s[:-2] + change)
            out[:-2] += change @ self._X
        else:
            from dualsets._solvers.newton.sparse_product import add_product

            add_product(*self._triple, self._weights, change, s, out)
        out[-2:] += self._border @ change
        return out

    def restricted(self, span: Array) -> Array:
        """The Hessian in the basis of the lines of `span`, for w, followed by b and ρ."""
        images = np.vstack([*(self._X @ line for line in span), self._border])
        matrix = images * self._weights @ images.T
        matrix[:-2, :-2] += span * self.extra[:-2] @ span.T
        matrix[-2:, -2:] += np.diag(self.extra[-2:])
        return matrix


def wide_step(
    hessian: WideHessian, gradient: Array, w: Array, radius: float, multiplier: float
) -> tuple[Array, float]:
    """What `ball_step` returns, roughly.

    Conjugate gradients find the step along the sphere at the last multiplier. `ball_step` then solves
    exactly in the small space of that step, w, the gradient and the offsets, so the result descends.
    """
    d = len(w)
    padded, shift = np.concatenate([w, [0, 0]]), hessian.extra.copy()
    shift[:d] += multiplier
    normal = padded if multiplier > 0 and w.any() else None
    step = _conjugate_gradients(hessian, shift, -gradient - multiplier * padded, normal)
    if radius == np.inf or not len(span := _orthonormal(w, step[:d], gradient[:d])):
        return step, 0.0
    small_gradient = np.concatenate([span @ gradient[:d], gradient[d:]])
    small, multiplier = ball_step(hessian.restricted(span), small_gradient, span @ w, radius, multiplier)
    return np.concatenate([small[:-2] @ span, small[-2:]]), multiplier


def _orthonormal(*vectors: Array) -> Array:
    """A basis of the vectors' span, one to a line. Gram–Schmidt, twice, is far quicker here than a QR."""
    lines: list[Array] = []
    for vector in vectors:
        size = np.linalg.norm(vector)
        for line in 2 * lines:
            vector = vector - (line @ vector) * line
        if (norm := np.linalg.norm(vector)) > 1e-13 * size:
            lines.append(vector / norm)
    return np.array(lines)


def _conjugate_gradients(hessian: WideHessian, shift: Array, residual: Array, normal: Array | None) -> Array:
    """Solve (the rows' Hessian + diag(shift))·s = residual, within the plane s·normal = 0 if one is given."""
    inverse = 1 / (hessian.rows_diagonal + shift)
    solution, direction = np.zeros_like(residual), np.zeros_like(residual)
    goal, previous = None, np.inf
    if normal is not None:
        lifted = normal * inverse / (normal @ (normal * inverse))
    for _ in range(500):
        if normal is not None:
            residual = daxpy(normal, residual, a=-(lifted @ residual))
        scaled = residual * inverse
        size = float(residual @ scaled)
        goal = _ACCURACY**2 * size if goal is None else goal
        if size <= goal:
            break
        direction, previous = daxpy(direction, scaled, a=size / previous), size
        image = hessian.rows_product(direction, shift * direction)
        if (curvature := direction @ image) <= 0:
            break
        solution = daxpy(direction, solution, a=size / curvature)
        residual = daxpy(image, residual, a=-size / curvature)
    return solution
