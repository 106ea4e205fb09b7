"""Kernels by their scikit-learn names."""

from typing import Any

import numpy as np
from scipy import sparse

from dualsets._kernels.functions import RBF, Custom, Kernel, Laplacian, Polynomial, Precomputed, Sigmoid
from dualsets._rows.columns import FEW_COLUMNS, Columns
from dualsets._rows.matrix import dense
from dualsets._rows.moments import column_moments
from dualsets._rows.schema import Schema
from dualsets._rows.source import make_rows
from dualsets._utils.numerics import EPS
from dualsets._utils.validation import LARGEST, check_choice, check_number, is_plain

NAMES = ("linear", "rbf", "laplacian", "poly", "polynomial", "sigmoid", "precomputed")
# The variance of this many entries is taken in one piece.
_SMALL = 2**18


def kernel_on(
    X: Any, weights: Any, schema: Schema, kernel: Any, gamma: Any = "scale", degree: Any = 3, coef0: Any = 0.0
) -> Kernel | None:
    """A user's `kernel` for these rows, in one type. None is the linear kernel."""
    if kernel is None or isinstance(kernel, Kernel):
        return kernel
    if callable(kernel) and not isinstance(kernel, type):
        return Custom(kernel, schema.integers, schema.matrices)
    if not (isinstance(kernel, str) and kernel in NAMES):
        raise ValueError(
            "kernel must be None (linear), a kernel such as dualsets.RBF(gamma), a function of two matrices "
            f"of rows, or one of {', '.join(map(repr, NAMES))}, got {kernel!r}."
        )
    if kernel in ("linear", "precomputed"):
        return Precomputed() if kernel == "precomputed" else None
    gamma = resolve_gamma(gamma, X, weights, squared=kernel != "laplacian")
    if kernel == "sigmoid":
        return Sigmoid(gamma, check_number("coef0", coef0, low=-np.inf))
    if kernel in ("poly", "polynomial"):
        return Polynomial(degree, gamma, coef0)
    return RBF(gamma) if kernel == "rbf" else Laplacian(gamma)


def resolve_gamma(gamma: Any, X: Any, weights: Any, *, squared: bool) -> float:
    """The width: "auto" is 1 / columns, and "scale" that over the weighted variance of all X's entries.

    Where gamma multiplies a length that is not `squared`, the standard deviation takes the variance's place.
    Of wide rows whose columns are mostly empty, only the others then count.
    """
    if not isinstance(gamma, str):
        return check_number("gamma", gamma, allow_low=True)
    if check_choice("gamma", gamma, ("scale", "auto")) == "auto":
        return 1 / X.shape[1]
    if sparse.issparse(X) and X.shape[0] * X.shape[1] <= _SMALL:
        X = dense(X)
    small = is_plain(X) and X.size <= _SMALL and (squared or X.shape[1] <= FEW_COLUMNS)
    if weights is None and small and np.abs(X[0] - X[-1]).max() > LARGEST**-0.5:
        deviations = X.ravel() - (mean := X.sum() / X.size)
        # BLAS would wake threads, which then spin.
        total = float(np.einsum("i,i", deviations, deviations)) / len(X)
        # Unless the entries all but agree, no more care is needed.
        if total > EPS * mean**2 * X.shape[1] + 1 / LARGEST:
            return _width(total, X.shape[1], squared)
    mean, variance = column_moments(make_rows(Columns.of(X).select(X), None, weights))
    grand_mean, empty = mean.sum() / X.shape[1], X.shape[1] - len(mean)
    total = variance.sum() + np.square(mean - grand_mean).sum() + empty * grand_mean**2
    used = np.count_nonzero(variance + np.abs(mean))
    mostly_empty = X.shape[1] > FEW_COLUMNS and 2 * used <= X.shape[1]
    return _width(total, int(used) if mostly_empty else X.shape[1], squared) if total > 0 else 1.0


def _width(total: float, n_columns: int, squared: bool) -> float:
    return 1 / (total if squared else np.sqrt(total * n_columns))
