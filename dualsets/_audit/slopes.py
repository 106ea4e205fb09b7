"""How far a row must move for one class's lead over another to change by a given amount.

`steepness` is the table of the leads' ‖w‖, and `radii` turns a lead over its ‖w‖ into a move of the row. Both
take the dual of the norm that moves are measured in. `after(J)` gives the same for the functions of
x·J + a constant, so that a Pipeline's affine steps fold in.
"""

from dataclasses import dataclass, replace
from functools import reduce
from operator import matmul
from typing import TypeAlias

import numpy as np
from scipy import sparse

from dualsets._audit.schemes import Scheme
from dualsets._norms import L1, L2, Norm
from dualsets._rows.matrix import squared_norms
from dualsets._utils.types import Array, Index, Matrix


@dataclass(frozen=True, eq=False)
class Flat:
    """f(x) = w·x + b for each column w of `coef`. A move of length c changes it by up to c·‖w‖*.

    `coef` has only the `used` entries of w, and the others are 0. None stands for them all.
    """

    coef: Array
    scheme: Scheme
    used: Index | None = None

    def after(self, jacobian: Matrix) -> "Flat":
        if self.used is None:
            return replace(self, coef=jacobian @ self.coef)
        jacobian = jacobian[:, self.used]
        used = np.flatnonzero(abs(jacobian).sum(axis=1))
        return Flat(jacobian[used] @ self.coef, self.scheme, used)

    def steepness(self, dual: Norm) -> Array:
        return self.scheme.norms(self.coef if len(self.coef) else np.zeros((1, self.coef.shape[1])), dual)

    def radii(self, moves: Array, dual: Norm) -> Array:
        return moves


@dataclass(frozen=True, eq=False)
class Curved:
    """Each lead is w·φ(x·J) + b, where ‖w‖ is in `lengths`, and J is the product of any `jacobians`.

    A Euclidean move c of φ's `n_columns` arguments moves φ by at most √(2 − 2 exp(−gamma·c²)), which is exact
    for an RBF kernel. With no `gamma`, it moves φ by at most c.
    """

    lengths: Array
    n_columns: int
    jacobians: tuple[Matrix, ...] = ()
    gamma: float | None = None

    def after(self, jacobian: Matrix) -> "Curved":
        return replace(self, jacobians=(jacobian, *self.jacobians))

    def steepness(self, dual: Norm) -> Array:
        return self.lengths

    def radii(self, moves: Array, dual: Norm) -> Array:
        if self.gamma == 0:
            return _ratio(moves, 0.0)
        if self.gamma is not None:
            # No two rows are √2 apart in the kernel's space, so a larger change is out of reach.
            with np.errstate(divide="ignore", over="ignore"):
                moves = np.sqrt(-np.log1p(-np.minimum(moves**2 / 2, 1.0)) / self.gamma)
        if self.jacobians:
            return _ratio(moves, _stretch(reduce(matmul, self.jacobians), dual))
        return moves / np.sqrt(self.n_columns) if dual == L1() else moves


Slope: TypeAlias = Flat | Curved


def _ratio(changes: Array, slope: float) -> Array:
    return changes / slope if slope else np.where(changes > 0, np.inf, 0.0)


def _stretch(jacobian: Matrix, dual: Norm) -> float:
    """A bound on the Euclidean length of δ·J over the moves δ of length 1, in the norm with this dual.

    It is exact but for ℓ∞ moves through a dense J, where the exact value is NP-hard to find.
    """
    lengths = np.sqrt(squared_norms(jacobian))
    if dual not in (L1(), L2()):
        return float(lengths.max())
    if sparse.issparse(jacobian):
        return float(lengths.max() if dual == L2() else np.linalg.norm(lengths))
    largest = float(np.linalg.norm(jacobian, 2))
    return largest if dual == L2() else min(largest * len(lengths) ** 0.5, float(lengths.sum()))
