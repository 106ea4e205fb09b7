"""Newton steps from products with the Hessian, for problems too wide to form it."""

from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.linalg import block_diag
from scipy.linalg.blas import daxpy

from dualsets._solvers.newton.curvature import Curvature
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.steps import Quadratic, Steps
from dualsets._solvers.newton.trust_region import ball_step
from dualsets._solvers.newton.woodbury import woodbury
from dualsets._utils.types import Array

# Conjugate gradients stop once the residual has shrunk by this factor: on the diagonal, and by Woodbury.
_ROUGH, _FINE = 0.1, 1e-4
# The most rows with curvature for which Woodbury's matrix is formed.
_MAX_LINES = 3000


class WideHessian:
    """The sum of the pieces, over the entries of θ that are `free`, and diag(extra).

    If `exact`, it is worth factoring the rows' part where they are few.
    """

    def __init__(self, pieces: list[Curvature], free: Array, extra: Array, exact: bool) -> None:
        self._pieces, self._free, self._held, self.extra = pieces, free, np.flatnonzero(free == 0), extra
        self._exact = exact

    def preconditioner(self, shift: Array) -> tuple[Callable[[Array], Array], float]:
        """Roughly the inverse of the pieces + diag(shift), and the accuracy that is worth asking of it."""
        rows = [piece for piece in self._pieces if piece.n_lines()] if self._exact else []
        if sum(piece.n_lines() for piece in rows) > _MAX_LINES:
            rows = []
        others = sum(piece.diagonal() for piece in self._pieces if piece not in rows)
        diagonal = self._free * np.maximum(others, 0.0) + shift
        if not rows:
            return partial(np.multiply, 1 / diagonal), _ROUGH
        return woodbury([piece.factor() for piece in rows], diagonal, self._free), _FINE

    def add_product(self, s: Array, out: Array) -> Array:
        """Add the pieces' product with s to `out`. Both are 0 where θ is held."""
        for piece in self._pieces:
            piece.add_product(s, out)
        out[self._held] = 0.0
        return out

    def restricted(self, basis: Array) -> Array:
        """basis @ the Hessian @ basisᵀ."""
        moving = basis * self._free
        return sum((piece.restricted(moving) for piece in self._pieces), basis * self.extra @ basis.T)


class ConjugateGradientSteps(Steps):
    """Conjugate gradients find the step along the sphere at the ball's last multiplier.

    `ball_step` then solves exactly in the small space of that step, w, the gradient and the offsets, so the
    result descends.
    """

    def find(self, model: Quadratic, schedule: Schedule) -> Array:
        assert isinstance(model.hessian, list)
        w, gradient, radius, d = model.w, model.gradient, model.objective.radius, len(model.w)
        pieces, diagonal = model.hessian + model.terms, self._diagonal(model, schedule)
        hessian = WideHessian(pieces, model.objective.free, diagonal, schedule.exact)
        padded, shift = np.append(w, np.zeros(len(gradient) - d)), diagonal.copy()
        shift[:d] += self.multiplier
        normal = padded if self.multiplier > 0 and w.any() else None
        step = _conjugate_gradients(hessian, shift, -gradient - self.multiplier * padded, normal)
        if radius == np.inf or not len(span := _orthonormal(w, step[:d], gradient[:d])):
            self.multiplier = 0.0
            return step
        basis = block_diag(span, np.eye(len(gradient) - d))
        small, self.multiplier = ball_step(
            hessian.restricted(basis), basis @ gradient, span @ w, radius, self.multiplier
        )
        return small @ basis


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
    """Solve (the pieces + diag(shift))·s = residual, within the plane s·normal = 0 if one is given."""
    inverse, accuracy = hessian.preconditioner(shift)
    solution, direction = np.zeros_like(residual), np.zeros_like(residual)
    goal, previous = None, np.inf
    if normal is not None:
        lifted = inverse(normal)
        lifted /= normal @ lifted
    for _ in range(500):
        if normal is not None:
            residual = daxpy(normal, residual, a=-(lifted @ residual))
        scaled = inverse(residual)
        size = float(residual @ scaled)
        goal = accuracy**2 * size if goal is None else goal
        if size <= goal:
            break
        direction, previous = daxpy(direction, scaled, a=size / previous), size
        image = hessian.add_product(direction, shift * direction)
        if (curvature := direction @ image) <= 0:
            break
        solution = daxpy(direction, solution, a=size / curvature)
        residual = daxpy(image, residual, a=-size / curvature)
    return solution
