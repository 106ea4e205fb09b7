"""The coordinates of a kernel MPM: a subspace that grows by one product with the kernel matrix at a time.

It starts as the span of a few rows, from a randomly pivoted Cholesky factor. Each step solves the ridge
regression that the ellipsoids pose within it, and adds the residual. That is the Galerkin form of conjugate
gradients, deflated by a Nyström approximation, and it keeps its basis, which then serves every κ. The
residual's length is also what the certificate needs.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import cho_solve, lapack

from dualsets._kernels.gram import LARGEST_BLOCK, Factor, Gram
from dualsets._kernels.held import HELD_ROWS, HeldGram
from dualsets._kernels.mended import mended
from dualsets._model.functions import KernelFunction
from dualsets._model.spaces import KernelSpace
from dualsets._rows.distinct import count_by_class
from dualsets._rows.source import Data
from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.moments import ClassMoments, row_weights
from dualsets._solvers.mpm.ridge import Ridge, noise_shares
from dualsets._utils.numerics import EPS
from dualsets._utils.reuse import reused
from dualsets._utils.types import Array

# Up to this many rows, the factor is of the whole matrix.
_FEW_ROWS = 256
# The entries of the first factor, and of a temporary array.
_FACTOR_ENTRIES, _BATCH = 2**25, 2**22
# The first factor grows until it leaves a direction about this many times the ridge.
_CONDITION = 10
# What is left of a complete factor's diagonal.
_COMPLETE = 1e-13
_MAX_STEPS = 500
# The greatest cosine between a new direction and the subspace.
_ORTHOGONAL = 1e-7
# The rows vary in a direction that has this share of their variance.
_VARIES = 1e-10


class _Residual(NamedTuple):
    """The function Σ weightsᵢ·k(xᵢ, ·), orthogonal to the subspace; its values at the rows; and its norm."""

    weights: Array
    values: Array
    length: Array


class KernelCoordinates(Coordinates):
    """The basis is that of a factor, and then the residuals, each held as its weights and its values."""

    def __init__(self, data: Data, gram: Gram, ridge: Ridge) -> None:
        self.space = KernelSpace(data, True, gram := mended(gram, centred=True))
        self.gram, self._block = gram, data.rows.whole("Kernel MPM")
        if ridge == "auto":
            counts = np.array(count_by_class(data.rows))
            shares = noise_shares(counts)
            self.ridges = shares * counts.sum()
        else:
            self.ridges = shares = np.full(2, ridge)
            if ridge:
                shares = shares / reused("dimension", lambda: _dimension(gram), gram.stated)
        self._factor = _first_factor(gram, shares.mean())
        self.moments = ClassMoments.of(data.restated(self._factor.features))
        self.truncated = self._factor.error > _COMPLETE and not gram.indefinite
        self._weights = self._values = np.empty((0, len(gram)))
        self._last: _Residual | None = None
        # The rows' total variance, and the part of it that each ridge adds in every direction.
        self.variance = float(self.moments.variance.sum())
        if self.truncated:
            mean = self._project_out(gram.p)
            self.variance += float(gram.p @ self._factor.residual - mean.length**2)
            self._extend(mean)
        self._added = shares * self.variance

    @property
    def n_steps(self) -> int:
        """How many residuals have joined the basis."""
        return len(self._weights)

    def added(self, side: int) -> Array:
        return self._added[side] * np.eye(len(self.moments.variance))

    def function(self, coef: Array, intercept: float) -> KernelFunction:
        return self.space.function(self._expansion(coef), intercept - float(coef @ self.moments.origin))

    def rounding(self, coef: Array) -> float:
        """The rounding error of that function's values, which large weights that cancel make large."""
        return float(EPS * np.abs(self._expansion(coef)) @ np.abs(self.gram.diagonal))

    def outside(self, steps: Sequence[Array]) -> Array:
        if not self.truncated:
            return super().outside(steps)
        multipliers = self.multipliers(steps)
        if multipliers.ndim == 2:
            self._last = self._residual(multipliers)
            return self._last.length
        batches = np.array_split(multipliers, 1 + multipliers.shape[2] * len(self.gram) // _BATCH, axis=2)
        return np.concatenate([self._residual(batch).length for batch in batches])

    def bridge(self, steps: Sequence[Array], shares: Array) -> Array:
        # Outside the subspace only the ridges are used, so a step u moves a point by √ρ·u.
        lengths = self.outside(steps)
        if not self._added.all():
            return np.where(shares * lengths > 0, np.inf, 0.0)
        return shares * (lengths / (np.sqrt(self._added) @ shares))

    def refined(self, system: Array, reduction: float) -> Self | None:
        """It grows in place, so that the next fit on a path starts from it."""
        diagonal = system[:2] @ self._added + system[2]
        if self._last is None or not diagonal > 0:
            return None
        goal, before = self._last.length * np.sqrt(reduction), self.n_steps
        residual, self._last = self._last, None
        while self.n_steps < _MAX_STEPS and self._extend(residual) and residual.length > goal:
            matrix = system[0] * self.moments.covariances[0] + system[1] * self.moments.covariances[1]
            matrix.flat[:: len(matrix) + 1] += diagonal
            root, failed = lapack.dpotrf(matrix.T, overwrite_a=True, clean=False)
            if failed:
                break
            coef = cho_solve((root, False), self.moments.difference, check_finite=False)
            residual = self._residual(np.outer(system[:2], coef))
        return self if self.n_steps > before else None

    @cached_property
    def _matrix(self) -> Array | None:
        """K itself, where that is small: reading an entry costs less than making it."""
        if isinstance(self.gram, HeldGram):
            return self.gram.matrix
        return self.gram.block(slice(None), slice(None)) if len(self.gram) <= HELD_ROWS else None

    def _expansion(self, coef: Array) -> Array:
        rank = len(coef) - self.n_steps
        return self._factor.expansion(coef[:rank]) + coef[rank:] @ self._weights

    def _residual(self, multipliers: Array) -> _Residual:
        """The part of δ − Σ₊g₊ − Σ₋g₋ outside the subspace, for one pair of g or for their columns."""
        rank, features = len(self._factor.pivots), self._factor.features
        scores = np.array([features @ g[:rank] + self._values.T @ g[rank:] for g in multipliers])
        return self._project_out(np.subtract(*row_weights(self._block, scores)))

    def _project_out(self, weights: Array) -> _Residual:
        for _ in range(2):
            weights = weights - self._weights.T @ (self._values @ weights)
            weights -= self._factor.expansion(self._factor.features.T @ weights)
        values = self.gram.dot(weights) if self._matrix is None else self._matrix @ weights
        square, rounding = (weights * values).sum(axis=0), 4 * EPS * self.gram.sizes @ np.square(weights)
        return _Residual(weights, values, np.sqrt(np.where(square > rounding, square, 0.0)))

    def _extend(self, residual: _Residual) -> bool:
        """Add it to the basis, unless it is 0, or rounding that still lies in the subspace."""
        inside = np.append(residual.weights @ self._factor.features, self._values @ residual.weights)
        if not np.linalg.norm(inside) < _ORTHOGONAL * residual.length:
            return False
        values = residual.values / residual.length
        self._weights = np.vstack([self._weights, residual.weights / residual.length])
        self._values = np.vstack([self._values, values])
        self.moments = self.moments.extended(self._block, [self._factor.features, self._values.T])
        for stale in "_roots", "frontier":
            vars(self).pop(stale, None)
        return True


def _first_factor(gram: Gram, share: float) -> Factor:
    """Of the rank m^⅔, at which a step costs about as much in the subspace as in the product.

    A ridge that is a smaller `share` of the variance needs more. An indefinite matrix has no residuals, so
    it gets all that there is room for.
    """
    m = len(gram)
    most = min(m, LARGEST_BLOCK, _FACTOR_ENTRIES // m)
    rank = most if m <= _FEW_ROWS or not share or gram.indefinite else min(round(m ** (2 / 3)), most)
    for _ in range(most.bit_length()):
        factor = gram.factor(rank)
        left, features = gram.p @ factor.residual, factor.features
        variance = gram.p @ gram.diagonal - np.square(gram.p @ features).sum()
        if rank == most or factor.error <= _COMPLETE or left <= _CONDITION * rank * share * variance:
            break
        rank = min(2 * rank, most)
    return factor


def _dimension(gram: Gram) -> int:
    """How many principal directions the rows vary in, counted on at most `LARGEST_BLOCK` of them.

    By Sylvester's law of inertia an LDLᵀ factorization counts the eigenvalues above a level.
    """
    matrix: Array
    rows = np.linspace(0, len(gram) - 1, min(len(gram), LARGEST_BLOCK)).astype(np.intp)
    p = gram.p[rows] / gram.p[rows].sum()
    if gram.indefinite:
        features = _first_factor(gram, 0.0).features[rows]
        matrix = features @ features.T
    else:
        matrix = gram.block(rows, rows)
    matrix -= p @ matrix
    matrix -= (matrix @ p)[:, None]
    matrix *= np.sqrt(p)
    matrix *= np.sqrt(p)[:, None]
    matrix.flat[:: len(p) + 1] -= max(_VARIES * matrix.trace(), 8 * EPS * p @ gram.sizes[rows])
    factors, pivots, _ = lapack.dsytrf(matrix.T, lower=True, lwork=64 * len(p), overwrite_a=True)
    # A block of two rows has one eigenvalue of each sign.
    return max(
        int(np.count_nonzero(factors.diagonal()[pivots > 0] > 0) + np.count_nonzero(pivots < 0) // 2), 1
    )
