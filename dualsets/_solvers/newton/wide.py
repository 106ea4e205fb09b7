"""Newton steps from products with the Hessian, for problems too wide to form it."""

from collections.abc import Callable

import numpy as np
from scipy.linalg.blas import daxpy

from dualsets._solvers.newton.curvature import BlockInverse, Curvature, OuterProducts
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.steps import Quadratic, Steps
from dualsets._solvers.newton.trust_region import ball_step
from dualsets._solvers.newton.woodbury import Woodbury
from dualsets._utils.types import Array

# Conjugate gradients stop once the residual has shrunk by this factor: on the diagonal, and by Woodbury.
_ROUGH, _FINE = 0.1, 1e-2
_MAX_ITERATIONS = 500
# The most rows with curvature for which Woodbury's matrix is formed.
_MAX_LINES = 4000
# The diagonal that preconditions is lowered by up to the fourth root of this.
_COMMONEST = 1e3
# Woodbury's identity loses as many digits as the diagonal is below the rows' part, so it is raised to this.
_FLOOR = 1e-9


class WideHessian:
    """The sum of the pieces, over the entries of θ that are `free`, and diag(extra)."""

    def __init__(self, pieces: list[Curvature], free: Array, extra: Array) -> None:
        self._pieces, self._free, self._held, self.extra = pieces, free, np.flatnonzero(free == 0), extra
        self._rows = [each for each in pieces if isinstance(each, OuterProducts) and each.sign > 0]
        self._by_rows = sum(piece.diagonal() for piece in self._rows)
        self._others = sum(piece.diagonal() for piece in pieces if piece not in self._rows)

    @property
    def factoring_cost(self) -> float:
        """About how many iterations of conjugate gradients take as long as making `woodbury`."""
        lines, entries = (
            sum(len(each.index) for each in self._rows),
            sum(each.rows.size for each in self._rows),
        )
        if not 0 < lines <= _MAX_LINES:
            return np.inf
        # In the time of an entry of a sparse product. BLAS is some 50 times as quick.
        return 10 + (lines**3 / 150 + lines * entries / 30) / (entries + 4 * len(self.extra) + 20_000)

    def jacobi(self, shift: Array) -> Callable[[Array], Array]:
        """Roughly the inverse of the pieces + diag(shift)."""
        diagonal = np.maximum(self._by_rows + self._others, 0.0) + shift
        # A common column's diagonal overstates its part in the least eigenvalues, which are the rare ones'.
        commonness = np.maximum(self._by_rows - self._others, 0.0) / np.median(
            diagonal[:: len(shift) // 999 + 1]
        )
        return BlockInverse.of(diagonal / np.sqrt(np.sqrt(commonness.clip(1, _COMMONEST))), self._free, [])

    def woodbury(self, shift: Array) -> Callable[[Array], Array]:
        """Nearly that inverse."""
        diagonal = np.maximum(self._others, 0.0) + _FLOOR * self._by_rows + shift
        inverse = Woodbury(self._rows, BlockInverse.of(diagonal, self._free, self._pieces))
        return self.jacobi(shift) if inverse.failed else inverse

    def add_product(self, s: Array, out: Array) -> None:
        """Add the pieces' product with s to `out`. Both are 0 where θ is held."""
        for piece in self._pieces:
            piece.add_product(s, out)
        out[self._held] = 0.0

    def restricted(self, basis: Array) -> Array:
        """basis @ the Hessian @ basisᵀ, where an entry that is held has a line of its own."""
        moving = basis[:, self._held].sum(axis=1) == 0
        by_pieces = sum(piece.restricted(basis) for piece in self._pieces) * np.outer(moving, moving)
        return by_pieces + np.array([basis @ (line * self.extra) for line in basis])


class ConjugateGradientSteps(Steps):
    """Conjugate gradients find the step along the sphere at the ball's last multiplier.

    `ball_step` then solves exactly in the small space of that step, w, the gradient and the offsets, so the
    result descends. The preconditioner is the diagonal, until that costs more than an `exact` one.
    """

    def find(self, model: Quadratic, schedule: Schedule) -> Array:
        assert isinstance(model.hessian, list)
        w, gradient, radius, d = model.w, model.gradient, model.objective.radius, len(model.w)
        hessian = WideHessian(
            model.hessian + model.terms, model.objective.free, self._diagonal(model, schedule)
        )
        padded, shift = np.append(w, np.zeros(len(gradient) - d)), hessian.extra.copy()
        shift[:d] += self.multiplier
        normal, cost = padded if self.multiplier > 0 and w.any() else None, hessian.factoring_cost
        self.exact = self.exact and cost < np.inf
        inverse, accuracy = (
            (hessian.woodbury(shift), _FINE) if self.exact else (hessian.jacobi(shift), _ROUGH)
        )
        residual = -gradient - self.multiplier * padded
        step, count = _conjugate_gradients(hessian, shift, residual, normal, inverse, accuracy)
        # A long inner problem shows that rough steps cost more than their own iterations.
        self.exact = self.exact or count * (1 + schedule.inner_steps / 3) > cost
        rank = 0
        if radius < np.inf:
            basis = np.zeros((3 + len(gradient) - d, len(gradient)))
            rank = _orthonormal(basis[:3, :d], w, step[:d], gradient[:d])
        if not rank:
            self.multiplier = 0.0
            return step
        basis, span = basis[: rank + len(gradient) - d], basis[:rank, :d]
        basis[rank:, d:] = np.eye(len(gradient) - d)
        small, self.multiplier = ball_step(
            hessian.restricted(basis), basis @ gradient, span @ w, radius, self.multiplier
        )
        return small @ basis


def _orthonormal(lines: Array, *vectors: Array) -> int:
    """Write a basis of the vectors' span to the first of the lines, and count them.

    Gram–Schmidt, twice, is far quicker here than a QR.
    """
    rank = 0
    for vector in vectors:
        size, vector = np.linalg.norm(vector), vector.copy()
        for line in 2 * [*lines[:rank]]:
            vector = daxpy(line, vector, a=-(line @ vector))
        if (norm := np.linalg.norm(vector)) > 1e-13 * size:
            lines[rank], rank = vector / norm, rank + 1
    return rank


def _conjugate_gradients(
    hessian: WideHessian,
    shift: Array,
    residual: Array,
    normal: Array | None,
    inverse: Callable[[Array], Array],
    accuracy: float,
) -> tuple[Array, int]:
    """Solve (the pieces + diag(shift))·s = residual, within the plane s·normal = 0 if one is given.

    Also returns the number of iterations.
    """
    solution, direction, image = np.zeros((3, len(residual)))
    goal, previous = None, np.inf
    if normal is not None:
        lifted = inverse(normal)
        lifted /= normal @ lifted
    count = 0
    while count < _MAX_ITERATIONS:
        if normal is not None:
            residual = daxpy(normal, residual, a=-(lifted @ residual))
        scaled = inverse(residual)
        size = float(residual @ scaled)
        goal = accuracy**2 * size if goal is None else goal
        if size <= goal:
            break
        direction, previous, count = daxpy(direction, scaled, a=size / previous), size, count + 1
        hessian.add_product(direction, np.multiply(shift, direction, out=image))
        if (curvature := direction @ image) <= 0:
            break
        solution = daxpy(direction, solution, a=size / curvature)
        residual = daxpy(image, residual, a=-size / curvature)
    return solution, count
