"""Linear constraints on w: a polyhedron that holds 0."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds, LinearConstraint

from dualsets._rows.columns import Columns
from dualsets._rows.matrix import scale_columns, scale_rows, squared_norms
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index, Matrix

# A constraint a·w ≤ c holds if it does to this share of ‖a‖‖w‖ + |c|.
TOLERANCE = 1e-9
# A matrix is kept dense up to this many entries, or if this share of them is not 0.
_SMALL, _FULL = 2**14, 0.25


@dataclass(frozen=True, eq=False)
class Polyhedron(Stored):
    """low ≤ values(w) ≤ high, where the values are w[bounded] and then A @ w. A's rows have length 1.

    Each value has a multiplier, which is positive at its upper limit and negative at its lower one.
    """

    bounded: Index
    A: Matrix
    low: Array
    high: Array

    def values(self, w: Array) -> Array:
        return np.concatenate([w[self.bounded], self.A @ w])

    def pull(self, multipliers: Array) -> Array:
        """u, the multipliers' sum of the normals, which is taken from v."""
        u = multipliers[len(self.bounded) :] @ self.A
        u[self.bounded] += multipliers[: len(self.bounded)]
        return u

    def allowed(self, multipliers: Array | None) -> Array:
        """The nearest multipliers that push on no infinite limit."""
        if multipliers is None:
            return np.zeros(len(self.low))
        return np.where(np.isfinite(np.where(multipliers > 0, self.high, self.low)), multipliers, 0.0)

    def support(self, multipliers: Array) -> float:
        """A bound on u·w over the polyhedron, for `allowed` multipliers."""
        used = multipliers != 0
        return float(multipliers[used] @ np.where(multipliers > 0, self.high, self.low)[used])

    def lengths(self, scales: Array) -> Array:
        """How far each value can move when w moves by 1, with its entries multiplied by `scales`."""
        lines = squared_norms(scale_columns(self.A, 1 / scales))
        return np.concatenate([1 / scales[self.bounded], np.sqrt(lines)])

    @cached_property
    def box(self) -> tuple[Array, Array]:
        """Each entry's lower and upper bound."""
        box, count = np.full((2, self.A.shape[1]), [[-np.inf], [np.inf]]), len(self.bounded)
        box[:, self.bounded] = self.low[:count], self.high[:count]
        return box[0], box[1]

    def at_bounds(self, w: Array, multipliers: Array) -> Array:
        """w with each entry on the bound that its multiplier pushes on."""
        count, w = len(self.bounded), w.copy()
        pushed = np.flatnonzero(multipliers[:count])
        w[self.bounded[pushed]] = np.where(multipliers > 0, self.high, self.low)[pushed]
        return w

    def holds(self, w: Array) -> bool:
        """Bounds must hold exactly, and the other constraints to `TOLERANCE`."""
        values = self.values(w)
        nearest = values.clip(self.low, self.high)
        slack = TOLERANCE * (np.linalg.norm(w) + np.abs(nearest))
        slack[: len(self.bounded)] = 0.0
        return bool(np.all(np.abs(values - nearest) <= slack))

    @property
    def cone(self) -> "Polyhedron":
        """Only the limits that are 0. Any w in it is in the polyhedron once it is short enough."""
        return replace(
            self, low=np.where(self.low < 0, -np.inf, 0.0), high=np.where(self.high > 0, np.inf, 0.0)
        )

    @property
    def named(self) -> Index:
        """The columns in A. An optimal w may be other than 0 there although X has no entry."""
        used = np.unique(self.A.indices) if sparse.issparse(self.A) else np.flatnonzero(self.A.any(axis=0))
        return used.astype(np.intp)

    def narrowed(self, columns: Columns) -> "Polyhedron":
        """On these columns, which must include the `named` ones."""
        places, found = columns.find(self.bounded)
        kept = np.append(found, np.ones(self.A.shape[0], dtype=bool))
        return Polyhedron(places[found], _compact(columns.select(self.A)), self.low[kept], self.high[kept])

    def scaled(self, factor: float) -> "Polyhedron":
        """That of factor·w."""
        return replace(self, low=factor * self.low, high=factor * self.high)


def as_polyhedron(given: object, width: int) -> Polyhedron | None:
    """From a user's Bounds or LinearConstraint, or a list of them. None if they constrain nothing."""
    if given is None:
        return None
    lower, upper = np.full(width, -np.inf), np.full(width, np.inf)
    lines, lows, highs = [sparse.csr_array((0, width))], list[Array](), list[Array]()
    several = isinstance(given, list | tuple)
    for number, each in enumerate(given if isinstance(given, list | tuple) else [given]):
        A, low, high = _checked(each, f"constraints[{number}]" if several else "constraints", width)
        counts = np.diff(A.indptr)
        # A row with one entry is a bound, and so can be met exactly.
        lone, rest = counts == 1, (counts > 1) & (np.isfinite(low) | np.isfinite(high))
        columns, factors = A.indices[A.indptr[:-1][lone]], A.data[A.indptr[:-1][lone]]
        with np.errstate(over="ignore"):
            ends = np.sort([low[lone] / factors, high[lone] / factors], axis=0)
            A, low, high = _unit_rows(A[rest], low[rest], high[rest])
        np.maximum.at(lower, columns, ends[0])
        np.minimum.at(upper, columns, ends[1])
        lines, lows, highs = [*lines, A], [*lows, low], [*highs, high]
    bounded, A = np.flatnonzero(np.isfinite(lower) | np.isfinite(upper)), sparse.vstack(lines, format="csr")
    # Adding 0 turns −0 into 0.
    low, high = np.concatenate([lower[bounded], *lows]) + 0.0, np.concatenate([upper[bounded], *highs]) + 0.0
    return Polyhedron(bounded, _compact(A), low, high) if len(low) else None


def _checked(given: object, name: str, width: int) -> tuple[sparse.csr_array, Array, Array]:
    """A new matrix with no stored zeros, and its rows' limits."""
    if not isinstance(given, Bounds | LinearConstraint):
        raise TypeError(
            f"{name} must be a scipy.optimize.Bounds or LinearConstraint, got {type(given).__name__}. Give "
            "several as a list. For a constraint that is not linear, use primal_program."
        )
    bounds = isinstance(given, Bounds)
    if any(map(np.iscomplexobj, [given.lb, given.ub, 0 if bounds else given.A])):
        raise ValueError(f"{name} has complex numbers. Give real ones.")
    A = sparse.eye_array(width, format="csr") if bounds else sparse.csr_array(given.A, dtype=float, copy=True)
    A, line = A.reshape(1, -1).tocsr() if A.ndim == 1 else A, "column" if bounds else "row"
    if A.shape[1] != width:
        raise ValueError(
            f"Each row of {name} has {A.shape[1]} entries, and X has {width} columns. Give one for each "
            "column that reaches the classifier, and none for the intercept."
        )
    low, high = (np.asarray(limits, dtype=float) for limits in (given.lb, given.ub))
    for limits in low, high:
        if limits.shape not in ((), (1,), A.shape[:1]):
            raise ValueError(
                f"{name} has limits of shape {limits.shape} for {A.shape[0]} {line}s. Give one number for "
                f"all, or one for each {line}{' of X, and none for the intercept' * bounds}."
            )
    low, high = np.broadcast_to(low, A.shape[0]), np.broadcast_to(high, A.shape[0])
    A.sum_duplicates()
    A.eliminate_zeros()
    if len(bad := np.flatnonzero(~np.isfinite(A.data))):
        row = A.indptr.searchsorted(bad[0], side="right") - 1
        raise ValueError(
            f"Row {row} of {name} has {A.data[bad[0]]} in column {A.indices[bad[0]]}. Give finite numbers."
        )
    if len(bad := np.flatnonzero(np.isnan(low) | np.isnan(high))):
        raise ValueError(f"A limit on {line} {bad[0]} of {name} is NaN or None. For no limit, use ±np.inf.")
    if len(bad := np.flatnonzero((low > 0) | (high < 0))):
        raise ValueError(
            f"The limits [{low[bad[0]]:g}, {high[bad[0]]:g}] on {line} {bad[0]} of {name} exclude w = 0. "
            "A lower limit must be at most 0 and an upper one at least 0. For others, use primal_program."
        )
    return A, low, high


def _unit_rows(A: sparse.csr_array, low: Array, high: Array) -> tuple[sparse.csr_array, Array, Array]:
    # Dividing by the largest entry first keeps the squares in range.
    largest = np.maximum.reduceat(np.abs(A.data), A.indptr[:-1]) if A.nnz else np.ones(0)
    A.data /= largest.repeat(np.diff(A.indptr))
    lengths = np.sqrt(squared_norms(A))
    return scale_rows(A, 1 / lengths) if A.nnz else A, low / largest / lengths, high / largest / lengths


def _compact(A: Matrix) -> Matrix:
    entries = A.shape[0] * A.shape[1]
    return A.toarray() if sparse.issparse(A) and entries <= max(_SMALL, A.nnz / _FULL) else A
