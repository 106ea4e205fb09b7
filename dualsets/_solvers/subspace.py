"""A kernel problem as linear ones in a growing subspace, which needs only products with the kernel matrix.

It starts as the span of a few rows, from a pivoted Cholesky factor. Newton's method solves the problem there,
and the subspace then gains the dual point's v, along which the optimal w lies: a nonlinear form of conjugate
gradients. That alone is slow at kinks, so it also gains the rows whose weights αᵢ have yet to settle.
"""

from dataclasses import replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._kernels.gram import Gram, Product
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.restated import restated_points
from dualsets._utils.reuse import remembering
from dualsets._utils.threads import thread_pool
from dualsets._utils.types import Array, Index

# The dimension at first. Each round adds so many rows, and this share of the dimension more.
_FIRST_RANK, _ROWS, _GROWTH = 48, 8, 0.2
# Rows are added until the basis has this many entries, and takes 512 MB. The most rounds.
_MAX_ENTRIES, _MAX_ROUNDS = 2**25, 200
# A round is solved to this share of the gap so far, and the first to this gap.
_FORCING, _FIRST_GAP = 0.3, 0.02
# Up to this many rows, the dual solver is quick on any kernel.
_FEW_ROWS = 1024
# A function is new if this share of its squared norm lies outside the subspace.
_NEW = 1e-12
# With this share outside, one pass leaves it orthogonal to the subspace to eleven digits.
_CLEAN = 1e-5


class Basis:
    """Orthonormal functions Σ weightsᵢⱼ·k(xᵢ, ·). Their values at the rows are the rows' `features`."""

    def __init__(self, gram: Gram) -> None:
        self.gram, factor = gram, gram.factor(_FIRST_RANK)
        self.features, self.residual = factor.features, factor.residual
        self.weights = factor.expansion(np.eye(len(factor.pivots)))
        if not len(factor.pivots):
            # A linear problem needs a column, though the matrix be 0.
            self.features = self.weights = np.zeros((len(gram), 1))

    def extend(self, signed: Array, rows: Index) -> bool:
        """Add the function with the weights `signed`, and some rows. Says if any was new."""
        weights = np.zeros((len(self.gram), len(rows)))
        weights[rows, np.arange(len(rows))] = 1
        values = self.gram.block(rows, slice(None)).T if len(rows) else weights
        weights, values = np.column_stack([signed, weights]), np.column_stack([self.gram.dot(signed), values])
        units = np.sqrt(self.gram.sizes @ weights**2).clip(1e-150)
        weights, values = weights / units, values / units
        inside = np.column_stack([signed @ self.features, self.features[rows].T]) / units
        # The second pass takes out what rounding left of the first.
        for least in _NEW, 0.5:
            weights, values = weights - self.weights @ inside, values - self.features @ inside
            squares, vectors = np.linalg.eigh(weights.T @ values)
            turn = vectors[:, squares > least] / np.sqrt(squares[squares > least])
            weights, values = weights @ turn, values @ turn
            if np.all(squares[squares > least] > _CLEAN):
                break
            inside = self.features.T @ weights
        self.features, self.weights = np.hstack([self.features, values]), np.hstack([self.weights, weights])
        self.residual = np.maximum(self.residual - np.einsum("ij,ij->i", values, values), 0)
        return bool(weights.size)


def require(spec: Spec) -> None:
    if not isinstance(spec.space, KernelSpace):
        raise ValueError("A subspace needs a kernel.")


def require_smooth(spec: Spec) -> None:
    """Pair updates are slow on a smooth kernel. On a path they make up for that with their warm starts."""
    require(spec)
    gram = spec.space.gram
    if not (spec.plain and spec.loss._smooth and len(gram) > _FEW_ROWS and gram.kernel._definite):
        raise ValueError("The dual solver is quicker on a hinge, or on few rows.")
    if remembering() or not gram.smooth:
        raise ValueError("The dual solver is quicker on this kernel.")


def run(driver: Driver) -> None:
    """Each round starts from the best solution so far."""
    spec, given, tol = driver.spec, driver.settings, _FIRST_GAP
    before: Array = np.zeros(len(spec.space.gram))
    with thread_pool():
        basis = Basis(spec.space.gram)
        for _ in range(_MAX_ROUNDS):
            space = spec.space.on_features(basis.features)
            settings = replace(driver.settings, tol=tol, warm=replace(driver.warm, on_path=False))
            points = restated_points(spec, space, settings, basis.features, lambda coef: coef)
            # A warm start is itself the first point.
            point = first if (first := next(points)).n_iter else next(points, first)
            product = Product(spec.space.gram, basis.weights @ point.coef, basis.features @ point.coef)
            driver.follow([replace(point, coef=product.weights, product=product)])
            if driver.over:
                return
            signed = _signed_weights(spec, point)
            doubts, before = np.abs(signed - before) * np.sqrt(basis.residual), signed
            count = int(_ROWS + _GROWTH * basis.features.shape[1]) * (basis.features.size < _MAX_ENTRIES)
            if basis.extend(signed, np.argsort(-doubts)[: min(count, np.count_nonzero(doubts))]):
                tol = max(_FORCING * min(driver.result.relative_gap, 0.1), given.tol / 3)
            elif (tol := min(tol, given.tol) / 30) < 1e-6 * given.tol:
                return


def _signed_weights(spec: Spec, point: Candidate) -> Array:
    """αᵢyᵢ, which are the weights of v."""
    block, worst = spec.space.block, spec.worst_mean
    signed = block.y * block.p * np.hstack(point.slopes)
    if worst is None or point.ratios is None:
        return signed
    return signed * np.hstack(spec.space.rows.scatter(worst.units.by_row(point.ratios)))
