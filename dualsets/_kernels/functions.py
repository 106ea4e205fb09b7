"""The kernel functions."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import manhattan_distances

from _dualsets.rbf import decayed, from_products
from dualsets._rows.columns import Columns, narrowed
from dualsets._rows.matrix import dense, inner_products, squared_norms, subtract_row
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import LARGEST, check_count, check_matrix, check_number

# Up to this γ‖x‖², expanding γ‖x − x′‖² into inner products is accurate to about 1e-11.
EXPANSION_LIMIT = 1e5
# Up to this γ‖x‖², centring sparse rows would gain less than a digit.
_NEAR_ORIGIN = 8.0
# For this few rows, preparing the others for that expansion costs more than it saves.
_FEW_ROWS = 8
# A column is offset if its mean makes up this share of its mean square.
_OFFSET = 0.9
# Long before this degree, nearly every power overflows or vanishes.
MAX_DEGREE = 10_000


class Kernel(Stored, ABC):
    """A kernel k(x, x′). Calling it on two sets of rows gives their matrix."""

    # Positive semidefinite on any data, so that there is nothing to test.
    _definite = False

    def __call__(self, A: ArrayLike, B: ArrayLike | None = None) -> Array:
        """The matrix k(aᵢ, bⱼ). B defaults to A."""
        A = check_matrix(A, "A")
        return self._matrix(A, A if B is None else check_matrix(B, "B"))

    @abstractmethod
    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        """The matrix, in a new array, of rows that are already validated."""

    def _points(self, X: Matrix, numbers: Index) -> Matrix:
        """What stands for some training rows as `_matrix`'s second argument."""
        return X[numbers]


@dataclass(frozen=True)
class RBF(Kernel):
    """The Gaussian kernel k(x, x′) = exp(−gamma·‖x − x′‖²), for gamma ≥ 0."""

    gamma: float
    _definite = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", check_number("gamma", self.gamma, allow_low=True))

    def _near_origin(self, X: Matrix) -> bool:
        return bool(self.gamma * squared_norms(X).max() <= _NEAR_ORIGIN)

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        full = not (sparse.issparse(A) or sparse.issparse(B))
        if full and len(A) <= _FEW_ROWS:
            return decayed(cdist(A, B, "sqeuclidean"), self.gamma)
        if full or not self._near_origin(B):
            A, B = centred(A, B)
        left, right = squared_norms(A), squared_norms(B)
        if self.gamma * max(left.max(), right.max()) > EXPANSION_LIMIT:
            return decayed(cdist(*_used_columns(A, B), "sqeuclidean"), self.gamma)
        return from_products(np.ascontiguousarray(inner_products(A, B)), left, right, self.gamma)


def centred(A: Matrix, B: Matrix) -> tuple[Matrix, Matrix]:
    """Both, measured from B's mean, so that distances made from inner products keep their digits.

    Of sparse rows only the `offset_columns` move, which fills in few entries.
    """
    if not (sparse.issparse(A) or sparse.issparse(B)):
        return A - (center := B.mean(axis=0)), B - center
    A, B = narrowed(A, B)
    center = offset_columns(B)
    return (subtract_row(A, center), subtract_row(B, center)) if center.any() else (A, B)


def offset_columns(X: Matrix) -> Array:
    """The mean of each column that lies far from 0 for its spread, and is therefore nearly full; else 0."""
    mean, square = X.mean(axis=0), (X * X).mean(axis=0)
    return np.where(mean**2 > _OFFSET * square, mean, 0.0) if X.shape[0] > 1 else np.zeros_like(mean)


@dataclass(frozen=True)
class RBFLessOne(Kernel):
    """exp(−gamma·‖x − x′‖²) − 1, which keeps the digits that a nearly flat RBF kernel loses to its 1."""

    gamma: float

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        squares = cdist(*_used_columns(A, B), "sqeuclidean")
        return np.expm1(np.multiply(squares, -self.gamma, out=squares), out=squares)


@dataclass(frozen=True)
class Laplacian(Kernel):
    """k(x, x′) = exp(−gamma·‖x − x′‖₁), for gamma ≥ 0, with the 1-norm as in scikit-learn."""

    gamma: float
    _definite = True

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", check_number("gamma", self.gamma, allow_low=True))

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        A, B = narrowed(A, B)
        if sparse.issparse(A) and sparse.issparse(B) and B.nnz < 0.03 * B.shape[0] * B.shape[1]:
            return np.exp(-self.gamma * manhattan_distances(_narrow_indices(A), _narrow_indices(B)))
        return np.exp(-self.gamma * cdist(*_used_columns(A, B), "cityblock"))


def _used_columns(A: Matrix, B: Matrix) -> tuple[Array, Array]:
    """Dense copies of two tiles, without the columns that are empty in both."""
    if sparse.issparse(A) and sparse.issparse(B):
        used = np.union1d(A.indices, B.indices)
        A, B = map(Columns(A.shape[1], used if len(used) else np.zeros(1, np.intp)).select, (A, B))
    return dense(A), dense(B)


def _narrow_indices(X: Matrix) -> Matrix:
    """A CSR copy with the 32-bit indices that scikit-learn's distances need."""
    X = sparse.csr_array(X, copy=True)
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return X


@dataclass(frozen=True)
class Polynomial(Kernel):
    """k(x, x′) = (gamma·x·x′ + coef0)^degree. With coef0 < 0 it may be indefinite."""

    degree: int = 3
    gamma: float = 1.0
    coef0: float = 0.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "degree", check_count("degree", self.degree, low=0, high=MAX_DEGREE))
        object.__setattr__(self, "gamma", check_number("gamma", self.gamma, allow_low=True))
        object.__setattr__(self, "coef0", check_number("coef0", self.coef0, low=-np.inf))

    @property
    def _definite(self) -> bool:  # type: ignore[override]
        return self.coef0 >= 0

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            base = inner_products(A, self.gamma * B) + self.coef0
            result = base.copy() if self.degree else np.ones_like(base)
            # Squaring is several times faster than NumPy's power.
            for bit in f"{self.degree:b}"[1:]:
                result *= result
                if bit == "1":
                    result *= base
        return _check_entries(result, "Rescale the features, or lower gamma or the degree.")


@dataclass(frozen=True)
class Linear(Kernel):
    """k(x, x′) = x·x′, for code that treats the linear case as one more kernel."""

    _definite = True

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return inner_products(A, B)


@dataclass(frozen=True)
class Sigmoid(Kernel):
    """k(x, x′) = tanh(gamma·x·x′ + coef0), which is usually indefinite."""

    gamma: float
    coef0: float

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            result = np.tanh(inner_products(A, self.gamma * B) + self.coef0)
        return _check_entries(result, "Rescale the features, or lower gamma.")


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function of two matrices of rows.

    It gets `integers`, and SciPy's sparse `matrices` in place of its arrays, if the training rows were such.
    """

    function: Callable[[Any, Any], Any]
    integers: bool = False
    matrices: bool = False

    def _as_given(self, X: Matrix) -> Matrix:
        """A copy. It has 64 bits whatever the user's had, so that products of bytes do not overflow."""
        entries = X.data if sparse.issparse(X) else X
        whole = self.integers and np.all((entries == np.rint(entries)) & (np.abs(entries) < 2.0**63))
        X = X.astype(np.int64 if whole else float)
        return sparse.csr_matrix(X) if self.matrices and sparse.issparse(X) else X

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        result = np.array(dense(self.function(self._as_given(A), self._as_given(B))), dtype=float)
        if result.shape != (A.shape[0], B.shape[0]):
            raise ValueError(
                f"The kernel returned shape {result.shape} for {A.shape[0]} and {B.shape[0]} rows. It must "
                "take two matrices of rows, and return the matrix of all their pairs."
            )
        return _check_entries(result, "Check the kernel function.")


@dataclass(frozen=True)
class Precomputed(Kernel):
    """Each row is already its kernel values against the training rows, which B lists by number."""

    def _matrix(self, A: Matrix, B: Matrix) -> Array:
        return dense(A[:, B])

    def _points(self, X: Matrix, numbers: Index) -> Matrix:
        return numbers


def _check_entries(matrix: Array, remedy: str) -> Array:
    if not np.abs(matrix).max() <= LARGEST**2:
        raise ValueError(f"The kernel matrix has NaN, infinite or overflowing entries. {remedy}")
    return matrix
