"""Decision functions f(x) = w·x + b, with or without coordinates for w."""

from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from dualsets._kernels.functions import Kernel
from dualsets._kernels.products import kernel_rows
from dualsets._rows.dask.lazy import check_dask_matrix
from dualsets._rows.source import map_rows
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import is_dask


@dataclass(frozen=True, eq=False)
class LinearFunction:
    """f(x) = x·coef + intercept. With a column of `coef` for each, it is several functions."""

    coef: Array
    intercept: Any

    @property
    def n_features(self) -> int:
        return len(self.coef)

    def __call__(self, X: Matrix) -> Array:
        return X @ self.coef + self.intercept

    def scaled(self, factor: float) -> "LinearFunction":
        return LinearFunction(factor * self.coef, factor * self.intercept)


@dataclass(frozen=True, eq=False)
class KernelFunction:
    """f(x) = Σⱼ weightsⱼ·k(x, pointsⱼ) + intercept. With a column of `weights` for each, it is several.

    `numbers` are the points' places among the training rows.
    """

    kernel: Kernel
    points: Matrix
    numbers: Index
    weights: Array
    intercept: Any
    n_features: int

    def __call__(self, X: Matrix) -> Array:
        return kernel_rows(self.kernel, X, self.points).dot(self.points, self.weights) + self.intercept

    def scaled(self, factor: float) -> "KernelFunction":
        return replace(self, weights=factor * self.weights, intercept=factor * self.intercept)


Function: TypeAlias = LinearFunction | KernelFunction


def evaluate(function: Function, X: Any) -> Any:
    """f on rows that a user passed."""
    if is_dask(X):
        check_dask_matrix(X, sized=False)
    shape = np.shape(X) if not hasattr(X, "shape") else X.shape
    if len(shape) == 2 and shape[1] != function.n_features:
        raise ValueError(
            f"X has {shape[1]} columns, but the classifier was fitted on {function.n_features}. Pass the "
            "same features; with a precomputed kernel, one column for each training row."
        )
    return map_rows(function, X)
