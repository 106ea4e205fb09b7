"""How much regularization a sample of the rows wants, by leave-one-out.

The pilot is the squared-hinge SVM, min Σ qᵢ·max(1 − yᵢg(xᵢ), 0)² + ‖w‖²/(2c), on rows of spread 1 whose
weights q average 1. On the rows inside the margin it is a ridge regression, so one factorization gives both
a Newton step and the residual that each row would have if it were left out. It only estimates c: no
classifier that a user gets comes from here.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import LinAlgError, blas, lapack

from dualsets._rows.columns import narrowed
from dualsets._rows.far import ROUNDS, far_limit, histogram
from dualsets._rows.matrix import column_deviations, dense, inner_products, squared_distances
from dualsets._rows.sample import Sample
from dualsets._utils.types import Array, Index

# The walk along c multiplies it by this, for at most so many steps.
_STEP, _MAX_STEPS = 4.0, 48
# A column with less than this share of the variance counts as constant.
_LEAST_SHARE = 1e-24
# Below this c the prior charges `_DOUBT` / (the rarer class's rows) for each factor e, and above, `_THRIFT`.
_USUAL_C, _DOUBT, _THRIFT = 2.0, 4.0, 0.05
# It also charges this for each degree of freedom, since the least of several noisy scores flatters its fit.
_PER_FREEDOM = 0.1
# Where problems share a choice, the charge above `_USUAL_C` grows by this share of the least score. Their few
# rows a class make a score's noise about as large.
_SHARED_THRIFT = 0.1
# Scores that differ by this share have turned, and by this share are level.
_TURNED, _LEVEL = 0.02, 0.002
# A left-out row's violation counts up to this, so that no one row decides.
_WORST_VIOLATION = 3.0
# On the walk, Newton's method stops once this share of the rows inside the margin change sides.
_SETTLED = 0.1


class Fit(NamedTuple):
    """The pilot at one c: yᵢg(xᵢ), ‖w‖, the leverages' complements 1 − hᵢ, and w as its `Pilot` keeps it."""

    c: float
    margins: Array
    length: float
    slack: Array
    coef: Array


class Pilot(ABC):
    """A sample without its far rows. `spread` is the RMS norm that the others were divided by."""

    spread: float
    # The columns' shares of the rows' variance.
    _shares: Array = np.ones(1)

    def __init__(self, sample: Sample, centred: bool) -> None:
        self.centred, self._near = centred, np.arange(len(sample.y))
        for _ in range(ROUNDS):
            p = sample.p[self._near] / sample.p[self._near].sum()
            squares = self._squared_distances(p)
            near = squares < far_limit(histogram(squares, p))
            if near.all() or np.ptp(sample.y[self._near[near]]) == 0:
                break
            self._near = self._near[near]
        self.y, p = sample.y[self._near], sample.p[self._near]
        self.p = p / p.sum()
        self._q = len(p) * self.p
        # Rows that occur with both labels are on a grid, where new rows will repeat them. So only one of
        # their copies is left out.
        self._left_out = np.where(sample.recurs[self._near], p.min() / p, 1.0)

    @staticmethod
    def of(sample: Sample, centred: bool, matrix: Array | None) -> "Pilot":
        """With the sample's kernel `matrix`, or for the linear kernel in the cheaper of two forms."""
        if matrix is not None:
            return _ByRows(sample, centred, matrix)
        (X,) = narrowed(sample.X)
        return (_ByColumns if X.shape[1] < X.shape[0] else _Wide)(sample, centred)

    @abstractmethod
    def _squared_distances(self, p: Array) -> Array:
        """Of the rows that are near so far, from their mean."""

    @abstractmethod
    def _ridge(self, inside: Index, c: float) -> Fit:
        """The ridge regression of y on some of the rows."""

    def coordinates(self, fit: Fit) -> Array:
        """w on X's columns, in the pilot's unit."""
        raise NotImplementedError

    def best(self, least_c: float, unevenness: float | None = None) -> Fit | None:
        """The fit of least left-out loss, with a prior. None if the rows are one point or not in a space.

        For one of many problems that share a choice, the loss is that of the best multiple of g, since a vote
        ignores its size. Their `unevenness` is then the standard deviation of P₊ − P₋.
        """
        score = self._left_out_loss if unevenness is None else partial(self._rescaled_loss, unevenness)
        fits, scores = self._walk(least_c, score) if self.spread else ([], [])
        if not fits:
            return None
        steps = np.log([fit.c / _USUAL_C for fit in fits])
        doubt = _DOUBT / min(np.count_nonzero(self.y > 0), np.count_nonzero(self.y < 0))
        doubt *= unevenness is None
        totals = scores + np.maximum(-doubt * steps, _THRIFT * steps)
        if unevenness is None:
            totals += [_PER_FREEDOM * np.sum(1 - fit.slack) for fit in fits]
        else:
            totals += _SHARED_THRIFT * min(scores) * np.maximum(steps, 0)
        c = fits[least := int(totals.argmin())].c
        if 0 < least < len(fits) - 1:
            before, after = totals[[least - 1, least + 1]] - totals[least]
            c *= _STEP ** ((before - after) / (2 * (before + after)))
        with suppress(LinAlgError):
            return self._newton(fits[least].margins, c, 0.0)
        return fits[least]

    def _walk(self, least_c: float, judge: Callable[[Fit], float]) -> tuple[list[Fit], list[float]]:
        """Raise c until the score turns, or is level with every column in play.

        Narrow columns come into play long after wide ones, so a turn counts only once the median one has.
        """
        shares = np.sort(self._shares[self._shares > _LEAST_SHARE])
        narrowest, median = 4 / (len(self.y) * shares[[0, (len(shares) - 1) // 2]])
        fits: list[Fit] = []
        scores: list[float] = []
        with suppress(LinAlgError):
            for c in least_c * _STEP ** np.arange(_MAX_STEPS):
                fits.append(self._newton(fits[-1].margins if fits else np.zeros(len(self.y)), c, _SETTLED))
                scores.append(score := judge(fits[-1]))
                turned = c >= median and score > (1 + _TURNED) * min(scores)
                level = c >= narrowest and len(scores) > 1 and score >= (1 - _LEVEL) * scores[-2]
                if c >= _USUAL_C and (turned or level):
                    break
        return fits, scores

    def _newton(self, margins: Array, c: float, settled: float) -> Fit:
        inside = margins < 1
        for _ in range(8):
            fit = self._ridge(np.flatnonzero(inside), c)
            before, inside = inside, fit.margins < 1
            if np.count_nonzero(before != inside) <= settled * np.count_nonzero(inside) or not inside.any():
                break
        return fit

    def _left_out_violations(self, fit: Fit) -> Array:
        slack = 1 - self._left_out + self._left_out * np.maximum(fit.slack, 1e-15)
        return np.minimum((1 - fit.margins) / np.where(fit.margins < 1, slack, 1.0), _WORST_VIOLATION)

    def _left_out_loss(self, fit: Fit) -> float:
        return float(self._q @ np.maximum(self._left_out_violations(fit), 0) ** 2)

    def _rescaled_loss(self, unevenness: float, fit: Fit) -> float:
        """That of a·g + b for the best a and b. The bias from unequal classes counts as noise."""
        lines = np.c_[1 - self._left_out_violations(fit), self.y]
        # The bias is P₊ − P₋ at w = 0, and falls with the violations.
        bias = unevenness * (self.p @ np.maximum(1 - fit.margins, 0)) / (1 - (self.p @ self.y) ** 2 or 1.0)
        q, prior = self._q, 0.5 * lines[:, 0].var()
        for _ in range(8):
            ridge = prior + bias**2 * q.sum() + 1e-9
            theta = np.linalg.solve(lines.T * q @ lines + np.diag([ridge, 1e-9]), q @ lines)
            if theta[0] <= 0:
                # Left out, the rows are on the wrong side more often than not.
                return float(len(q) * (1 - (self.p @ self.y) ** 2))
            q = self._q * ((violations := 1 - lines @ theta) > 0)
        return float(q @ violations**2 + ridge * theta[0] ** 2)


class _ByColumns(Pilot):
    """For fewer columns than rows."""

    def __init__(self, sample: Sample, centred: bool) -> None:
        self._X = dense(narrowed(sample.X)[0])
        super().__init__(sample, centred)
        X = self._X[self._near]
        X = X - X[0] - self.p @ (X - X[0]) if centred else X
        variances = self.p @ X**2
        self.spread = float(np.sqrt(variances.sum()))
        self._shares = variances / (variances.sum() or 1.0)
        self._lines = np.hstack([X / (self.spread or 1.0), np.ones((len(X), int(centred)))]) * self.y[:, None]
        self._roots = np.sqrt(self._q)
        self._weighted = self._lines * self._roots[:, None]

    def _squared_distances(self, p: Array) -> Array:
        return squared_distances(X := self._X[self._near], p @ X)

    def _ridge(self, inside: Index, c: float) -> Fit:
        lines, d = self._weighted.take(inside, axis=0), len(self._shares)
        hessian = lines.T @ lines
        hessian.ravel()[: d * len(hessian) : len(hessian) + 1] += 0.5 / c
        inverse = inverse_cholesky(hessian)
        whitened = blas.dtrmm(1.0, inverse, lines.T, lower=True, overwrite_b=True)
        theta, slack = whitened @ self._roots[inside] @ inverse, np.ones(len(self.y))
        slack[inside] -= np.einsum("ij,ij->j", whitened, whitened)
        return Fit(c, self._lines @ theta, float(np.linalg.norm(theta[:d])), slack, theta[:d])

    def coordinates(self, fit: Fit) -> Array:
        return fit.coef


class _ByRows(Pilot):
    """From the rows' inner products."""

    def __init__(self, sample: Sample, centred: bool, matrix: Array) -> None:
        self._matrix = matrix
        super().__init__(sample, centred)
        matrix = self._near_matrix()
        size = self.p @ np.abs(matrix.diagonal())
        if centred:
            means = matrix @ self.p
            matrix = matrix - means - (means - self.p @ means)[:, None]
        variance = float(self.p @ matrix.diagonal())
        self.spread = np.sqrt(variance) if variance > 1e-14 * size else 0.0
        self._matrix = matrix / (self.spread**2 or 1.0)

    def _near_matrix(self) -> Array:
        whole = len(self._near) == len(self._matrix)
        return self._matrix if whole else self._matrix[np.ix_(self._near, self._near)]

    def _squared_distances(self, p: Array) -> Array:
        means = (matrix := self._near_matrix()) @ p
        return np.abs(matrix.diagonal() - 2 * means + p @ means)

    def _ridge(self, inside: Index, c: float) -> Fit:
        lines, ridges = self._matrix.take(inside, axis=0), 0.5 / (c * self._q[inside]).clip(1e-150)
        system = lines.take(inside, axis=1)
        system.ravel()[:: len(inside) + 1] += ridges
        inverse = inverse_cholesky(system)
        weights, diagonal = inverse @ self.y[inside] @ inverse, np.einsum("ij,ij->j", inverse, inverse)
        intercept = 0.0
        if self.centred:
            level = inverse.sum(axis=1) @ inverse
            intercept = weights.sum() / level.sum()
            weights, diagonal = weights - intercept * level, diagonal - level**2 / level.sum()
        values, coef, slack = weights @ lines, np.zeros(len(self.y)), np.ones(len(self.y))
        coef[inside], slack[inside] = weights, diagonal * ridges
        return Fit(c, self.y * (values + intercept), float(np.sqrt(abs(coef @ values))), slack, coef)


class _Wide(_ByRows):
    """For more columns than rows."""

    def __init__(self, sample: Sample, centred: bool) -> None:
        (X,) = narrowed(sample.X)
        X = X - X[np.abs(X).max(axis=1).argmin()] if centred and isinstance(X, np.ndarray) else X
        super().__init__(sample, centred, inner_products(X, X))
        self._X = X[self._near]
        variances = column_deviations(self._X, self.p, centred * (self.p @ self._X))[1]
        self._shares = variances / (variances.sum() or 1.0)

    def coordinates(self, fit: Fit) -> Array:
        return fit.coef @ self._X / self.spread


def inverse_cholesky(matrix: Array) -> Array:
    """L⁻¹, where matrix = LLᵀ. The matrix is overwritten."""
    factor, failed = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)
    if failed:
        raise LinAlgError("The kernel is indefinite, or the ridge is lost in rounding.")
    return lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
