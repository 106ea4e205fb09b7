"""Checks of users' arguments. Each error names the cause and the remedy."""

from collections.abc import Collection
from math import isfinite, isnan
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from dualsets._utils.types import Array, Matrix

# Squares and products of features, radii and weights must all stay within float64.
LARGEST = 1e100
# The most that 32-bit indices can number, and that scikit-learn's hashing gives.
MAX_COLUMNS = 2**31 - 1


def check_number(
    name: str, value: Any, *, low: float = 0.0, high: float = np.inf, allow_low: bool = False
) -> float:
    """A finite real number in (low, high], or in [low, high] if `allow_low`."""
    if (
        isinstance(value, bool)
        or not isinstance(value, (float, int, Real))
        or (isinstance(value, int) and value.bit_length() > 1023)
        or not (isfinite(number := float(value)) and low <= number <= high)
        or (number == low and not allow_low)
    ):
        interval = f"{'[' if allow_low else '('}{low:g}, {high:g}{']' if np.isfinite(high) else ')'}"
        raise ValueError(f"{name} must be a finite number in {interval}, got {value!r}.")
    return number


def check_count(name: str, value: Any, *, low: int = 1, high: float = np.inf, remedy: str = "") -> int:
    """An integer from `low` to `high`. The `remedy` is for one that is too high."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < low:
        raise ValueError(f"{name} must be an integer of at least {low}, got {value!r}.")
    if int(value) > high:
        raise ValueError(f"{name} must be at most {high:,}, got {int(value):,}. {remedy}".strip())
    return int(value)


def check_max_iter(value: Any) -> int | None:
    """A limit on the steps, or None. 0 counts as 1, since there is nothing to certify before a step."""
    return None if value is None else max(check_count("max_iter", value, low=0), 1)


def check_flag(name: str, value: Any) -> bool:
    """True or False, and nothing that merely converts to them."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}.")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    """One of the given strings."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}.")
    return value


def is_plain(X: Any) -> bool:
    """Whether X is a float64 matrix already, so that the cost of asking for a conversion can be spared."""
    return type(X) is np.ndarray and X.dtype == np.float64 and X.ndim == 2 and X.size > 0


def is_single(X: Any) -> bool:
    """Whether X is a float32 matrix in memory, which compiled loops can read row by row."""
    return (
        type(X) is np.ndarray
        and X.dtype == np.float32
        and X.ndim == 2
        and X.flags.c_contiguous
        and X.flags.aligned
    )


def is_plain_sparse(X: Any) -> bool:
    """The same, for CSR rows."""
    return (
        type(X) in (sparse.csr_array, sparse.csr_matrix)
        and X.dtype == np.float64
        and X.ndim == 2
        and 0 not in X.shape
    )


def is_dask(X: Any) -> bool:
    """Whether X is a Dask collection of any kind, without importing Dask."""
    return hasattr(type(X), "__dask_graph__") and X.__dask_graph__() is not None


def check_width(X: Any, name: str = "X") -> None:
    """Refuse a sparse matrix that declares too many columns."""
    if sparse.issparse(X) and X.shape[-1] > MAX_COLUMNS:
        raise ValueError(
            f"{name} has {X.shape[-1]:,} columns, and the limit is {MAX_COLUMNS:,}. Number only the columns "
            "that are used (sklearn.feature_extraction.DictVectorizer), or hash them into fewer."
        )


def check_matrix(X: Any, name: str = "X") -> Matrix:
    """A finite float64 matrix of workable magnitude: dense, or a canonical CSR array. It may alias `X`."""
    if not is_plain(X):
        if is_dask(X):
            raise ValueError(f"{name} is a Dask collection, and must be in memory here. Compute it first.")
        check_width(X, name)
    if not (is_plain(X) or is_plain_sparse(X)):
        X = check_array(X, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False, input_name=name)
    if sparse.issparse(X):
        X = sparse.csr_array(X)
        if not X.has_canonical_format:
            X = X.copy()
            X.sum_duplicates()
    check_entries(X.data if sparse.issparse(X) else X, name)
    return X


def check_entries(entries: np.ndarray, name: str = "X") -> None:
    """Refuse any that are not finite, or are too large to work with."""
    largest = float(max(entries.max(initial=0.0), -entries.min(initial=0.0)))
    if isnan(largest):
        raise ValueError(f"{name} contains NaN. Drop those rows, or impute them (sklearn.impute).")
    if not isfinite(largest):
        raise ValueError(f"{name} contains infinity. Drop those rows, or replace the values.")
    if largest > LARGEST:
        raise ValueError(
            f"{name} has values as large as {largest:.3g}, whose products overflow. "
            f"Rescale the features to below {LARGEST:g}."
        )


def check_labels(y: Any, n_rows: int) -> tuple[np.ndarray, Array]:
    """The two labels in order, and each row's sign: +1 for the greater label."""
    y = np.asarray(y)
    if y.shape != (n_rows,):
        raise ValueError(f"y must hold one label for each of the {n_rows} rows of X, got shape {y.shape}.")
    classes = distinct_labels(y)
    check_two_classes(classes)
    return classes, np.where(y == classes[1], 1.0, -1.0)


def distinct_labels(y: np.ndarray) -> np.ndarray:
    """The labels in order, none of them missing."""
    try:
        classes = np.unique(y)
    except TypeError as error:
        raise ValueError("y mixes types or has missing labels. Use numbers only or strings only.") from error
    if np.count_nonzero(classes != classes) or (classes.dtype.kind == "f" and np.isinf(classes).any()):
        raise ValueError("y contains NaN or infinity. Drop the rows that have no label.")
    return classes


def check_two_classes(classes: np.ndarray) -> None:
    if len(classes) == 1:
        raise ValueError(f"y has only one class, {classes.tolist()[0]!r}. Give rows of two classes.")
    if len(classes) != 2:
        raise ValueError(
            f"y must have two classes, got {len(classes)}. For more, use an estimator such as NuSVC."
        )


def check_weights(sample_weight: Any, n_rows: int) -> Array:
    """Finite, non-negative weights that are not all zero, in a new array. None means 1 each."""
    if sample_weight is None:
        return np.ones(n_rows)
    weights = np.array(sample_weight, dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_rows, weights)
    if weights.shape != (n_rows,):
        raise ValueError(
            f"sample_weight must hold one weight for each of the {n_rows} rows, got shape {weights.shape}."
        )
    if not np.all((weights >= 0) & (weights < np.inf)):
        raise ValueError("sample_weight must be finite and not negative. Give 0 to a row to leave it out.")
    if not weights.any():
        raise ValueError("Every sample weight is zero. Give a positive weight to some rows of each class.")
    return weights


def normalize_weights(weights: Array) -> Array:
    """The weights pᵢ, which sum to 1. Those too small to divide by become 0."""
    weights = weights / weights.max()
    weights = weights * (weights > 1 / LARGEST)
    return weights / weights.sum()


def read_only(array: Any) -> Any:
    """A view of a NumPy array that cannot be written through. Anything else passes as it is."""
    if isinstance(array, np.ndarray):
        array = array.view()
        array.flags.writeable = False
    return array
