"""Decision functions f(x) = w·x + b, with or without coordinates for w."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from dualsets._kernels.functions import RBF, Kernel, RBFLessOne
from dualsets._kernels.products import kernel_rows
from dualsets._rows.columns import Columns
from dualsets._rows.dask.lazy import check_dask_matrix
from dualsets._rows.source import map_rows
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import is_dask


@dataclass(frozen=True, eq=False)
class LinearFunction(Stored):
    """f(x) = x·coef + intercept. With a column of `weights` for each, it is several functions.

    `weights` is `coef` on the columns `among`, outside which it is 0. None stands for all the columns.
    """

    weights: Array
    intercept: Any
    among: Columns | None = None

    @classmethod
    def stack(cls, functions: Sequence["LinearFunction"]) -> "LinearFunction":
        """Several as one, without their intercepts."""
        columns = Columns.union(*(f.columns for f in functions))
        return cls(np.stack([f.on(columns) for f in functions], axis=1), 0.0, columns)

    @property
    def columns(self) -> Columns:
        return Columns(len(self.weights)) if self.among is None else self.among

    @property
    def coef(self) -> Array:
        return self.columns.widen(self.weights)

    def on(self, columns: Columns) -> Array:
        """`coef` on some columns."""
        return columns.adopt(self.weights, self.columns)

    @property
    def n_features(self) -> int:
        return self.columns.width

    def __call__(self, X: Matrix) -> Array:
        return self.columns.select(X) @ self.weights + self.intercept

    def scaled(self, factor: float) -> "LinearFunction":
        return replace(self, weights=factor * self.weights, intercept=factor * self.intercept)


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


def on_one_kernel(functions: Sequence[KernelFunction]) -> list[KernelFunction]:
    """The same functions of one kernel, though it may have been flat for only some of their problems."""
    flat = next((f.kernel for f in functions if isinstance(f.kernel, RBFLessOne)), None)
    return [
        replace(f, kernel=flat, intercept=f.intercept + f.weights.sum())
        if flat is not None and isinstance(f.kernel, RBF)
        else f
        for f in functions
    ]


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
