"""The norms, and a user's names for them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from dualsets._norms.prox import Price, Prox, prox_of_maximum, prox_of_sum
from dualsets._rows.columns import Columns
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import distinct_labels, read_only


class Norm(Stored, ABC):
    """A norm on vectors."""

    def __call__(self, w: ArrayLike) -> float:
        """‖w‖."""
        w = np.asarray(w, dtype=float)
        return float(self._subgradient(w) @ w)

    def _dual(self, v: Array) -> float:
        """‖v‖*."""
        return float(self._support_point(v) @ v)

    @abstractmethod
    def _support_point(self, v: Array, /) -> Array:
        """A w with ‖w‖ ≤ 1 and v·w = ‖v‖*. It is 0 for v = 0."""

    @abstractmethod
    def _subgradient(self, w: Array, /) -> Array:
        """A v with ‖v‖* ≤ 1 and v·w = ‖w‖. It is 0 for w = 0."""

    @abstractmethod
    def _expression(self, w: Expression, /) -> Expression:
        """‖w‖ in CVXPY."""

    @abstractmethod
    def _dual_expression(self, v: Expression, /) -> Expression:
        """‖v‖* in CVXPY."""

    @abstractmethod
    def _prox(self, q: Array, tau: Array, price: Price, old: Array | None = None, /) -> Prox:
        """argmin Σ τⱼ(wⱼ − qⱼ)²/2 + the price of ‖w‖, for a τ that is `_pooled`.

        With a share of an `old` gradient, the Hessian has secants towards the kinks that that was at.
        """

    def _pooled(self, values: Array, /) -> Array:
        """The values, averaged over any columns that the prox needs one τ for."""
        return values

    def _narrowed(self, columns: Columns, /) -> "Norm":
        """The norm of vectors that are 0 outside these columns."""
        return self

    def _check_columns(self, count: int) -> None:
        """Refuse vectors of a length that the norm does not take."""


@dataclass(frozen=True)
class L2(Norm):
    """The Euclidean norm, which is its own dual."""

    def _support_point(self, v: Array, /) -> Array:
        return _unit(v)

    def _expression(self, w: Expression, /) -> Expression:
        import cvxpy as cp

        return cp.norm(w)

    def _prox(self, q: Array, tau: Array, price: Price, old: Array | None = None, /) -> Prox:
        return prox_of_sum(q, tau[:1], price, np.zeros(len(q), np.intp), None)

    def _pooled(self, values: Array, /) -> Array:
        return np.full(len(values), values.mean())

    _subgradient, _dual_expression = _support_point, _expression


@dataclass(frozen=True)
class L1(Norm):
    """Σ |wⱼ|, whose dual is `LInf`."""

    def _support_point(self, v: Array, /) -> Array:
        w, largest = np.zeros(len(v)), np.abs(v).argmax()
        w[largest] = np.sign(v[largest])
        return w

    def _subgradient(self, w: Array, /) -> Array:
        return np.sign(w)

    def _expression(self, w: Expression, /) -> Expression:
        import cvxpy as cp

        return cp.norm1(w)

    def _dual_expression(self, v: Expression, /) -> Expression:
        import cvxpy as cp

        return cp.norm_inf(v)

    def _prox(self, q: Array, tau: Array, price: Price, old: Array | None = None, /) -> Prox:
        return prox_of_sum(q, tau, price, None, old)


@dataclass(frozen=True)
class LInf(Norm):
    """max |wⱼ|, whose dual is `L1`."""

    _support_point, _subgradient = L1._subgradient, L1._support_point
    _expression, _dual_expression = L1._dual_expression, L1._expression

    def _prox(self, q: Array, tau: Array, price: Price, old: Array | None = None, /) -> Prox:
        return prox_of_maximum(q, tau, price, old)


class GroupNorm(Norm):
    """The sum of the Euclidean norms of groups of columns, which removes whole groups from w.

    Its dual is the largest of those norms.

    Parameters
    ----------
    groups : array
        Each column's group, as a number or a name.
    """

    def __init__(self, groups: ArrayLike) -> None:
        groups = np.array(groups)
        if groups.ndim != 1 or not len(groups):
            raise ValueError(f"groups must give one group for each column, got shape {groups.shape}.")
        try:
            self._codes = np.searchsorted(distinct_labels(groups), groups)
        except ValueError as error:
            raise ValueError("groups must be all numbers or all names, with none missing.") from error
        self._groups = groups

    @property
    def groups(self) -> np.ndarray:
        """Each column's group, as given."""
        return read_only(self._groups)

    def __repr__(self) -> str:
        return f"GroupNorm({np.array2string(self._groups, separator=', ', threshold=12)})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, GroupNorm) and np.array_equal(self._codes, other._codes)

    def __hash__(self) -> int:
        return hash(self._codes.tobytes())

    def _lengths(self, w: Array, /) -> Array:
        """Each group's Euclidean norm."""
        self._check_columns(len(w))
        return np.sqrt(np.bincount(self._codes, w * w))

    def _support_point(self, v: Array, /) -> Array:
        return _unit(v * (self._codes == self._lengths(v).argmax()))

    def _subgradient(self, w: Array, /) -> Array:
        lengths = self._lengths(w)
        return w / np.where(lengths > 0, lengths, 1.0)[self._codes]

    def _prox(self, q: Array, tau: Array, price: Price, old: Array | None = None, /) -> Prox:
        return prox_of_sum(q, self._means(tau), price, self._codes, old)

    def _pooled(self, values: Array, /) -> Array:
        return self._means(values)[self._codes]

    def _means(self, values: Array, /) -> Array:
        return np.bincount(self._codes, values) / np.bincount(self._codes)

    def _lengths_expression(self, w: Expression, /) -> Expression:
        import cvxpy as cp

        # Groups of one size are the lines of one matrix, since CVXPY is slow to build many small cones.
        order = np.argsort(self._codes, kind="stable")
        sizes = np.bincount(self._codes)[self._codes[order]]
        lines = [cp.reshape(w[order[sizes == size]], (-1, size), "C") for size in np.unique(sizes).tolist()]
        return cp.hstack([cp.norm(matrix, axis=1) for matrix in lines])

    def _expression(self, w: Expression, /) -> Expression:
        return self._lengths_expression(w).sum()

    def _dual_expression(self, v: Expression, /) -> Expression:
        return self._lengths_expression(v).max()

    def _narrowed(self, columns: Columns) -> Norm:
        return GroupNorm(columns.select(self._codes[None])[0])

    def _check_columns(self, count: int) -> None:
        if count != len(self._codes):
            raise ValueError(
                f"The GroupNorm names the groups of {len(self._codes)} columns, and there are {count}. Give "
                "one group for each column."
            )


def _unit(v: Array) -> Array:
    v = v / (np.abs(v).max() or 1.0)
    return v / (np.linalg.norm(v) or 1.0)


_NUMBERED: dict[float, Norm] = {1: L1(), 2: L2(), np.inf: LInf()}


def as_norm(norm: object, n_columns: int, name: str = "norm") -> Norm:
    """A user's 1, 2, np.inf or `GroupNorm`, for vectors of `n_columns`."""
    if isinstance(norm, Norm):
        norm._check_columns(n_columns)
        return norm
    return _NUMBERED[_order(name, norm, "1, 2, np.inf or dualsets.GroupNorm(groups)")]


def dual_of(norm: object, name: str) -> Norm:
    """The norm of w that goes with a user's 1, 2 or np.inf for moves of the rows."""
    return _NUMBERED[{1.0: np.inf, 2.0: 2.0, np.inf: 1.0}[_order(name, norm, "1, 2 or np.inf")]]


def _order(name: str, norm: object, choices: str) -> float:
    if isinstance(norm, bool) or not isinstance(norm, Real) or float(norm) not in _NUMBERED:
        raise ValueError(f"{name} must be {choices}, got {norm!r}.")
    return float(norm)
