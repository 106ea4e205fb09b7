"""Kernels by their scikit-learn names."""

from typing import Any

import numpy as np

from dualsets._kernels.functions import RBF, Kernel, Laplacian, Polynomial, Sigmoid, as_kernel
from dualsets._rows.columns import Columns
from dualsets._rows.moments import column_moments
from dualsets._rows.source import make_rows
from dualsets._utils.numerics import EPS
from dualsets._utils.reuse import reused
from dualsets._utils.validation import LARGEST, check_choice, check_number, is_plain

_NAMES = ("linear", "rbf", "laplacian", "poly", "polynomial", "sigmoid", "precomputed")
# The variance of this many entries is taken in one piece.
_SMALL = 2**18


def named_kernel(estimator: Any, X: Any, weights: Any) -> Kernel | None:
    """The kernel that an estimator's `kernel`, `gamma`, `degree` and `coef0` describe. None is linear."""
    settings = (getattr(estimator, name, None) for name in ("kernel", "gamma", "degree", "coef0"))
    return reused("kernel", lambda: _make_kernel(estimator, X, weights), X, weights, *settings)


def _make_kernel(estimator: Any, X: Any, weights: Any) -> Kernel | None:
    name = estimator.kernel
    if callable(name) or check_choice("kernel", name, _NAMES) in ("linear", "precomputed"):
        return as_kernel(name)
    gamma = resolve_gamma(estimator.gamma, X, weights, squared=name != "laplacian")
    if name == "sigmoid":
        return Sigmoid(gamma, check_number("coef0", estimator.coef0, low=-np.inf))
    if name in ("poly", "polynomial"):
        return Polynomial(estimator.degree, gamma, estimator.coef0)
    return RBF(gamma) if name == "rbf" else Laplacian(gamma)


def is_linear(kernel: Any) -> bool:
    """Whether an estimator's `kernel` is the linear one."""
    return not callable(kernel) and check_choice("kernel", kernel, _NAMES) == "linear"


def resolve_gamma(gamma: Any, X: Any, weights: Any, *, squared: bool) -> float:
    """The width: "auto" is 1 / columns, and "scale" that over the weighted variance of all X's entries.

    Where gamma multiplies a length that is not `squared`, the standard deviation takes the variance's place.
    """
    if not isinstance(gamma, str):
        return check_number("gamma", gamma)
    if check_choice("gamma", gamma, ("scale", "auto")) == "auto":
        return 1 / X.shape[1]
    if weights is None and is_plain(X) and X.size <= _SMALL:
        deviations = X.ravel() - (mean := X.sum() / X.size)
        # Unless the entries all but agree, no more care is needed.
        if (total := float(deviations @ deviations) / len(X)) > EPS * mean**2 * X.shape[1] + 1 / LARGEST:
            return _width(total, X.shape[1], squared)
    mean, variance = column_moments(make_rows(Columns.of(X).select(X), None, weights))
    grand_mean, empty = mean.sum() / X.shape[1], X.shape[1] - len(mean)
    total = variance.sum() + np.square(mean - grand_mean).sum() + empty * grand_mean**2
    return _width(total, X.shape[1], squared) if total > 0 else 1.0


def _width(total: float, n_columns: int, squared: bool) -> float:
    return 1 / (total if squared else np.sqrt(total * n_columns))
