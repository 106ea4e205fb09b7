"""A kernel problem as linear ones in a growing subspace, which needs only products with the kernel matrix.

It starts as the span of a few rows, from a pivoted Cholesky factor. Newton's method solves the problem there,
and the subspace then gains the dual point's v, along which the optimal w lies: a nonlinear form of conjugate
gradients. That alone is slow at kinks, so it also gains the rows whose weights αᵢ have yet to settle.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile, islice

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._kernels.gram import Gram, Product
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.driver import Driver
from dualsets._solvers.newton.restated import restated_points
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.reuse import remembering
from dualsets._utils.threads import thread_pool
from dualsets._utils.types import Array, Index

# The dimension at first. Each round adds so many rows, and this share of the dimension more.
_FIRST_RANK, _ROWS, _GROWTH = 48, 8, 0.2
# Rows are added until the basis has this many entries, and takes 256 MB. The most rounds.
_MAX_ENTRIES, _MAX_ROUNDS = 2**25, 200
# A round is solved to this share of the gap so far, and the first to this gap.
_FORCING, _FIRST_GAP = 0.3, 0.02
# Rounds that gain nothing are followed by ones that go further, by up to this factor.
_MOST_CARE = 1e-3
# Within the tolerance, so many rounds may fail to halve the gap. Then w = 0 is as good as can be told.
_IDLE_ROUNDS = 3
# Up to this many rows, the dual solver is quick on any kernel.
_FEW_ROWS = 1024
# A function is new if the squared norm of its part outside the subspace is this share of that of its terms.
_NEW = 1e-12
# With this share outside, one pass leaves it orthogonal to the subspace to eleven digits.
_CLEAN = 1e-5


class Basis:
    """Orthonormal functions, whose values at the rows are the rows' `features`.

    Each is a mix of generators: some single rows k(xᵢ, ·), and then some sums of them all.
    """

    def __init__(self, gram: Gram) -> None:
        self.gram, factor = gram, gram.factor(_FIRST_RANK)
        self.features, self.residual = factor.features, factor.residual
        self._rows, self._sums = factor.pivots, np.empty((0, len(gram)))
        self._mixes = factor.expansion(np.eye(len(self._rows)))[self._rows]
        if not len(self._rows):
            # A linear problem needs a column, though the matrix be 0.
            self.features, self._mixes = np.zeros((len(gram), 1)), np.zeros((0, 1))

    def function(self, coef: Array) -> Product:
        """The weights over the rows, and the values, of the function with these coordinates."""
        on_rows, on_sums = np.split(self._mixes @ coef, [len(self._rows)])
        weights = on_sums @ self._sums + np.bincount(self._rows, on_rows, len(self.gram))
        return Product(self.gram, weights, self.features @ coef)

    def extend(self, new: Product, rows: Index) -> bool:
        """Add a function, and some rows. Says if any was new."""
        gram, known = self.gram, len(self._rows)
        values = np.vstack([gram.block(rows, slice(None)), new.values] if len(rows) else [new.values]).T
        self._rows, self._sums = np.r_[self._rows, rows], np.vstack([self._sums, new.weights])
        old = np.insert(self._mixes, np.r_[np.full(len(rows), known), len(self._mixes)], 0.0, axis=0)
        places, overlaps = np.r_[known + np.arange(len(rows)), len(old) - 1], self._products(self.features)
        sizes = np.r_[gram.sizes[self._rows], self._sums**2 @ gram.sizes]
        units = np.sqrt(sizes[places]).clip(1e-150)
        mixes, values = (np.arange(len(old))[:, None] == places) / units, values / units
        # The second pass takes out what rounding left of the first.
        for least in 0.0, 0.5:
            inside = overlaps.T @ mixes
            mixes, values = mixes - old @ inside, values - self.features @ inside
            squares, vectors = np.linalg.eigh(mixes.T @ self._products(values))
            kept = squares > np.maximum(least, _NEW * sizes @ np.square(mixes @ vectors))
            turn = vectors[:, kept] / np.sqrt(squares[kept])
            mixes, values = mixes @ turn, values @ turn
            if np.all(squares[kept] > _CLEAN):
                break
        self.features, self._mixes = np.hstack([self.features, values]), np.hstack([old, mixes])
        self.residual = np.maximum(self.residual - np.einsum("ij,ij->i", values, values), 0)
        return bool(values.size)

    def _products(self, values: Array) -> Array:
        """The generators' inner products with the functions that have these values."""
        return np.vstack([values[self._rows], self._sums @ values])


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
    """Each round starts from the best solution so far, unless that is no better than w = 0."""
    spec, given, tol, care, grew = driver.spec, driver.settings, _FIRST_GAP, 1.0, True
    before: Array = np.zeros(len(spec.space.gram))
    gaps = [np.inf] * _IDLE_ROUNDS
    with thread_pool():
        basis = Basis(spec.space.gram)
        if driver.best is not None and (located := spec.space.locate(driver.best._function)):
            basis.extend(spec.space.gram.product(located[0]), np.empty(0, np.intp))
        for _ in range(_MAX_ROUNDS):
            warm = replace(driver.warm, on_path=False)
            if grew and driver.best is not None and driver.best.primal_value >= spec.trivial.value:
                warm = WarmStart()
            points = _points(spec, basis, replace(driver.settings, tol=tol, warm=warm))
            # A warm start is itself the first point. One more will do, as long as the subspace grows.
            driver.follow(islice(dropwhile(lambda point: not point.n_iter, points), 1 if grew else None))
            gaps.append(driver.result.relative_gap)
            earlier = gaps[-1 - _IDLE_ROUNDS]
            if driver.over or earlier / 2 <= gaps[-1] <= earlier <= given.tol:
                return
            v = spec.space.pull(driver.latest.alpha)
            doubts, before = np.abs(v.weights - before) * np.sqrt(basis.residual), v.weights
            count = int(_ROWS + _GROWTH * basis.features.shape[1]) * (basis.features.size < _MAX_ENTRIES)
            # After a round that gained nothing, the next has the same start and would end at much the same v.
            care = 1.0 if driver.latest is driver.best else max(care / 10, _MOST_CARE)
            rows = np.argsort(-doubts)[: min(count, np.count_nonzero(doubts))]
            complete, grew = not grew, basis.extend(v, rows)
            if complete and not grew:
                return
            tol = care * max(_FORCING * min(gaps[-1], 0.1), given.tol / 3) if grew else given.tol / 3


def _points(spec: Spec[KernelSpace], basis: Basis, settings: Settings) -> Iterator[Candidate]:
    """Newton's points in the subspace."""
    space = spec.space.on_features(basis.features)
    for point in restated_points(spec, space, settings, basis.features, lambda coef: coef):
        product = basis.function(point.coef)
        yield replace(point, coef=product.weights, product=product)
