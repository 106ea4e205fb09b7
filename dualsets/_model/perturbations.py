"""Rows that may each lie anywhere in xᵢ + Dᵢ, which adds σᵢ(w) = max {δ·w : δ in Dᵢ} to their z.

The dual moves row i to xᵢ − yᵢgᵢ, for some gᵢ in Dᵢ. At the optimum gᵢ is a gradient of σᵢ at w.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dualsets._losses.base import Loss
from dualsets._model.adversary import Adversary
from dualsets._model.spaces import ColumnSpace, Space
from dualsets._norms import L1, L2, dual_of
from dualsets._rows.base import PerBlock, Rows
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense, scale_rows
from dualsets._rows.schema import Schema
from dualsets._rows.source import SMALL_BYTES, Data, signs_of
from dualsets._sets.error_bars import ErrorBars, Scenario
from dualsets._sets.perturbed import PerturbedFamily
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import LARGEST, is_dask, read_only

# A row with less than this share of the largest α has no say in v, and its move in the dual is noise.
_WEIGHTLESS = 1e-9


@dataclass(frozen=True, eq=False)
class Perturbation(Adversary):
    """Error bars over the caller's rows."""

    bars: ErrorBars

    @property
    def radii(self) -> Matrix:
        return self.bars.radii

    def by_blocks(self, rows: Rows) -> tuple[ErrorBars, PerBlock]:
        """The bars without what differs by row, which are cheap to send, and each block's part of that."""
        if (by_row := self.bars.by_row) is None:
            return self.bars, None
        return replace(self.bars, radii=np.ones((1, 1))), rows.scatter(by_row)

    def require(self, space: Space, loss: Loss) -> None:
        if not isinstance(space, ColumnSpace):
            raise ValueError(
                "A perturbation moves the rows in their own columns, so it does not go with a kernel. Use "
                "the linear kernel, or WassersteinProblem, which moves mass in the kernel's space."
            )
        if loss.conjugate_domain[0] < 0:
            raise ValueError(
                f"A perturbation needs a monotone loss, and {loss!r} falls before it rises. Use one that "
                "never falls, such as TruncatedQuadratic()."
            )
        if min(self.radii.shape) > 1 and is_dask(space.data.X):
            raise ValueError(
                "A perturbation by entry does not go with a Dask array. Give one radius a row or one a "
                "column, or pass np.array(X)."
            )

    def rescaled(self, spread: float) -> Self:
        return self._with(self.radii / spread)

    def narrowed(self, columns: Columns) -> Self:
        return self._with(columns.select(self.radii)) if self.radii.shape[1] > 1 else self

    def _with(self, radii: Matrix) -> Self:
        return replace(self, bars=replace(self.bars, radii=radii))

    def family(self, loss: Loss, data: Data, label: Any) -> PerturbedFamily:
        return PerturbedFamily(loss, data.X, data.y, label, data.sample_weight, self.bars)

    def as_stated(self) -> float | Matrix:
        """The radii in the shape that a user gives them."""
        if self.radii.shape[1] > 1:
            return self.radii.copy() if sparse.issparse(self.radii) else read_only(self.radii)
        return read_only(self.radii[:, 0]) if self.radii.shape[0] > 1 else float(self.radii[0, 0])

    def worst_rows(self, data: Data, w: Array, alpha: Array, scenario: Scenario) -> Any:
        """xᵢ − yᵢgᵢ for all the caller's rows."""
        X, y = data.X, signs_of(np.asarray(data.y), data.classes[1])
        bars, radii = self.bars, np.ones((len(y), 1)) if self.bars.by_row is None else self.radii
        radii = sparse.csr_array(radii) if sparse.issparse(X) else radii
        chosen, own = bars.moves(radii, scenario), bars.moves(radii, bars.worst_for(w))
        noise = (alpha <= _WEIGHTLESS * alpha.max()) & (chosen @ w < own @ w)
        moves = scale_rows(chosen, y * ~noise) + scale_rows(own, y * noise)
        return X - (sparse.csr_array(moves) if sparse.issparse(X) else dense(moves))


def as_perturbation(radii: ArrayLike | None, norm: object, data: Data) -> Perturbation | None:
    """From a user's `perturbation` and `perturbation_norm`. None if no row moves."""
    norm = dual_of(norm, "perturbation_norm")
    if radii is None:
        return None
    checked = check_radii("perturbation", radii, data.X.shape, data.schema)
    if checked.shape[1] > 1 and norm not in (L2(), L1()):
        raise ValueError(
            "A perturbation by entry needs perturbation_norm=2 (ellipsoids) or np.inf (boxes). With "
            "perturbation_norm=1, give one radius a row."
        )
    return Perturbation(ErrorBars.of(checked, norm)) if checked.max() else None


def check_radii(name: str, given: Any, shape: tuple[int, int], schema: Schema) -> Matrix:
    """Radii of the shape (1, 1), (rows, 1), (1, columns) or X's. A large array is used in place."""
    # Columns are matched by place, so X's own names in other places are a mistake.
    names = tuple(getattr(given, "columns", ()))
    if schema.names and set(names) == set(schema.names) and names != schema.names:
        raise ValueError(
            f"{name} has X's columns in another order. Put them in the same, as in {name}[X.columns]."
        )
    given = _by_column(name, given, shape, schema)
    try:
        if sparse.issparse(given):
            radii = sparse.csr_array(given, dtype=float, copy=True)
            radii.sum_duplicates()
        elif np.asarray(given := given.compute() if is_dask(given) else given).dtype.kind in "bUSc":
            raise TypeError
        else:
            radii = np.asarray(given, dtype=float, order="C")
            radii = read_only(radii.copy() if radii.nbytes <= SMALL_BYTES else radii)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a number or an array of numbers, got {given!r:.80}.") from error
    m, d = shape
    if radii.shape not in ((), (m,), (m, 1), (1, d), shape):
        hint = f" For one radius a column, pass np.reshape({name}, (1, -1))." if radii.shape == (d,) else ""
        raise ValueError(
            f"{name} must be one radius, one for each of the {m} rows, or an array of shape {shape} or "
            f"{(1, d)}; got shape {radii.shape}.{hint}"
        )
    if not 0 <= radii.min() <= radii.max() <= LARGEST:
        raise ValueError(
            f"{name} must be finite and not negative, and has values from {radii.min():g} to "
            f"{radii.max():g}. Give 0 where a value is certain."
        )
    return radii if radii.ndim == 2 else radii.reshape(-1, 1)


def _by_column(name: str, given: Any, shape: tuple[int, int], schema: Schema) -> Any:
    """A Series with an entry for each column, such as `X.std()`, as one row. Others stay as they are."""
    if getattr(given, "ndim", None) != 1 or not hasattr(given, "loc") or len(given) != shape[1]:
        return given
    if schema.names and set(given.index) == set(schema.names):
        return np.asarray(given.loc[list(schema.names)])[None]
    if len(given) == shape[0]:
        return given
    if schema.names and all(isinstance(label, str) for label in given.index):
        missing = [column for column in schema.names if column not in given.index]
        raise ValueError(
            f"{name} has no entry for X's columns {missing!r:.200}. Name its entries as they are."
        )
    return np.asarray(given)[None]
