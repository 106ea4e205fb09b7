"""Rows that may each lie anywhere in xᵢ + Dᵢ, which adds σᵢ(w) = max {δ·w : δ in Dᵢ} to their z.

The dual moves row i to xᵢ − yᵢgᵢ, for some gᵢ in Dᵢ. At the optimum gᵢ is a gradient of σᵢ at w.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from dualsets._losses.base import Loss
from dualsets._model.adversary import Adversary
from dualsets._model.spaces import ColumnSpace, Space
from dualsets._norms import L1, L2, Norm, dual_of
from dualsets._rows.base import PerBlock, Rows
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import scale_columns, scale_rows, squared
from dualsets._rows.source import SMALL_BYTES, Data
from dualsets._sets.perturbed import PerturbedFamily
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import LARGEST, is_dask, read_only

# A row with less than this share of the largest α has no say in v, and its move in the dual is noise.
_WEIGHTLESS = 1e-9


class Aim(NamedTuple):
    """The dual's choice of every gᵢ: one `direction` for them all, which each kind reads in its own way.

    Ellipsoids also take a `blur` of the direction, or else a direction for each row that has weight.
    """

    direction: Array
    blur: Array | float = 0.0
    by_row: Array | None = None


@dataclass(frozen=True, eq=False)
class Perturbation(Adversary):
    """σᵢ(w) = norm(radiiᵢ ∘ w). `radii` is over the caller's rows, with 1 in its shape where it is shared.

    The methods that take `radii` take a block's part of `by_blocks`.
    """

    radii: Matrix
    norm: Norm

    def by_blocks(self, rows: Rows) -> tuple[Self, PerBlock]:
        """A copy that is cheap to send to the blocks, and each block's radii."""
        return replace(self, radii=np.ones((1, 1))), rows.scatter(self.radii)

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
        return replace(self, radii=self.radii / spread)

    def narrowed(self, columns: Columns) -> Self:
        return replace(self, radii=columns.select(self.radii)) if self.radii.shape[1] > 1 else self

    def family(self, loss: Loss, data: Data, label: Any) -> PerturbedFamily:
        radii = (
            np.broadcast_to(self.radii, (1, data.X.shape[1])) if self.radii.shape == (1, 1) else self.radii
        )
        return PerturbedFamily(loss, data.X, data.y, label, data.sample_weight, radii, self.norm)

    def as_stated(self) -> float | Matrix:
        """The radii in the shape that a user gives them."""
        if self.radii.shape[1] > 1:
            return self.radii.copy() if sparse.issparse(self.radii) else read_only(self.radii)
        return read_only(self.radii[:, 0]) if self.radii.shape[0] > 1 else float(self.radii[0, 0])

    @abstractmethod
    def support(self, radii: Matrix, w: Array) -> Array | float:
        """σᵢ(w) for each row."""

    @abstractmethod
    def aim_at(self, w: Array) -> Aim:
        """The moves that hurt w most."""

    @abstractmethod
    def moves(self, radii: Matrix, aim: Aim) -> Matrix:
        """The rows gᵢ, which are in Dᵢ whatever the aim."""

    def displacement(self, radii: Matrix, aim: Aim, weights: Array) -> Array:
        """weights @ the rows gᵢ."""
        return weights @ self.moves(radii, aim)

    def worst_rows(self, data: Data, w: Array, alpha: Array, aim: Aim) -> Any:
        """xᵢ − yᵢgᵢ for all the caller's rows."""
        X, y = data.X, np.where(np.asarray(data.y) == data.classes[1], 1.0, -1.0)
        radii = self._for_all_rows(X)
        chosen, own = self.moves(radii, aim), self.moves(radii, self.aim_at(w))
        noise = (alpha <= _WEIGHTLESS * alpha.max()) & (chosen @ w < own @ w)
        moves = scale_rows(chosen, y * ~noise) + scale_rows(own, y * noise)
        if sparse.issparse(X):
            return X - sparse.csr_array(moves)
        return X - (moves.toarray() if sparse.issparse(moves) else moves)

    def _for_all_rows(self, X: Any) -> Matrix:
        return self.radii


class Balls(Perturbation):
    """σᵢ(w) = rᵢ·norm(stretch ∘ w): one shape, and a size for each row. An aim is in the unit dual ball."""

    @property
    def shared(self) -> bool:
        return self.radii.shape[0] == 1

    @property
    def stretch(self) -> Array | float:
        return self.radii[0] if self.shared else 1.0

    def by_blocks(self, rows: Rows) -> tuple[Self, PerBlock]:
        if self.shared:
            return self, None
        return replace(self, radii=np.ones((1, 1))), rows.scatter(self.radii[:, 0])

    def support(self, radii: Array | None, w: Array) -> Array | float:
        return (1.0 if radii is None else radii) * self.norm(self.stretch * w)

    def aim_at(self, w: Array) -> Aim:
        return Aim(self.norm._subgradient(self.stretch * w))

    def _move(self, aim: Aim) -> Array:
        return self.stretch * aim.direction / max(self.norm._dual(aim.direction), 1.0)

    def moves(self, radii: Matrix, aim: Aim) -> Matrix:
        move = self._move(aim)[None]
        return radii @ (sparse.csr_array(move) if sparse.issparse(radii) else move)

    def displacement(self, radii: Array | None, aim: Aim, weights: Array) -> Array:
        return np.outer(weights.sum(axis=1) if radii is None else weights @ radii, self._move(aim))

    def _for_all_rows(self, X: Any) -> Matrix:
        column = np.ones((X.shape[0], 1)) if self.shared else self.radii
        return sparse.csr_array(column) if sparse.issparse(X) else column


class Boxes(Perturbation):
    """σᵢ(w) = Σⱼ rᵢⱼ|wⱼ|. An aim is a sign, from −1 to 1, for each column."""

    def support(self, radii: Matrix, w: Array) -> Array:
        return radii @ np.abs(w)

    def aim_at(self, w: Array) -> Aim:
        return Aim(np.sign(w))

    def moves(self, radii: Matrix, aim: Aim) -> Matrix:
        return scale_columns(radii, aim.direction.clip(-1, 1))

    def displacement(self, radii: Matrix, aim: Aim, weights: Array) -> Array:
        return (weights @ radii) * aim.direction.clip(-1, 1)


class Ellipsoids(Perturbation):
    """σᵢ(w) = ‖rᵢ ∘ w‖₂. An aim u gives gᵢ = rᵢ² ∘ u / ‖rᵢ ∘ hypot(u, blur)‖₂."""

    def support(self, radii: Matrix, w: Array) -> Array:
        return np.sqrt(squared(radii) @ (w * w))

    def aim_at(self, w: Array) -> Aim:
        return Aim(w)

    def moves(self, radii: Matrix, aim: Aim) -> Matrix:
        if aim.by_row is not None:
            lengths = np.maximum(np.linalg.norm(aim.by_row, axis=1), 1.0)
            return radii * scale_rows(aim.by_row, 1 / lengths)
        squares = squared(radii)
        sizes = np.sqrt(squares @ (aim.direction**2 + aim.blur**2))
        return scale_rows(scale_columns(squares, aim.direction), 1 / np.where(sizes > 0, sizes, np.inf))


def as_perturbation(radii: ArrayLike | None, norm: object, shape: tuple[int, int]) -> Perturbation | None:
    """From a user's `perturbation` and `perturbation_norm`, for an X of this shape. None if no row moves."""
    norm = dual_of(norm, "perturbation_norm")
    if radii is None:
        return None
    checked = check_radii("perturbation", radii, shape)
    if checked.shape[1] > 1 and norm not in (L2(), L1()):
        raise ValueError(
            "A perturbation by entry needs perturbation_norm=2 (ellipsoids) or np.inf (boxes). With "
            "perturbation_norm=1, give one radius a row."
        )
    if not checked.max():
        return None
    if 1 in checked.shape:
        return Balls(checked.toarray() if sparse.issparse(checked) else checked, norm)
    return (Ellipsoids if norm == L2() else Boxes)(checked, norm)


def check_radii(name: str, given: Any, shape: tuple[int, int]) -> Matrix:
    """Radii of the shape (1, 1), (rows, 1), (1, columns) or X's. A large array is used in place."""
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
        hint = f" For one radius a column, pass {name}[None, :]." if radii.shape == (d,) else ""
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
