"""The uncertainty sets of a loss: level sets of its conjugate."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._losses.piecewise import NuHinge
from dualsets._rows.source import Data, make_rows, prepare
from dualsets._sets.budget import Budget
from dualsets._sets.cloud import Cloud
from dualsets._sets.convex import AnchoredSet, ConvexSet, check_expression, check_point
from dualsets._sets.level import Whitened, cheapest
from dualsets._utils.errors import UnboundedProblemError
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression, Matrix
from dualsets._utils.validation import LARGEST, check_number, check_weights


class UncertaintySet(Stored):
    """One class's nested family of sets, from which `family[c]` takes the `ConvexSet` at level c.

    ::

        U[c] = { Σ αᵢxᵢ over the class :  Σ αᵢ = 1,  Σ pᵢ ℓ*(αᵢ/pᵢ) ≤ c }

    The weights pᵢ sum to 1 over both classes, and to P over this one. The sets grow with c from `min_level`.
    Those of a hinge loss are the same reduced hull at every level.

    Parameters
    ----------
    loss : Loss
    X : array or sparse matrix, a row for each sample
    y : any two labels, optional
        Without it all the rows are this class's, and P = 1.
    label : the value of y that marks this class
    sample_weight : array, optional
        Scaled to the weights pᵢ. A row of weight 0 is left out.

    Raises
    ------
    UnboundedProblemError
        If the loss's slope stays below 1/P, so that the set is empty at every level.
    """

    # Without this, Python would iterate through family[0], family[1], ... for ever.
    __iter__ = None

    def __init__(
        self,
        loss: Loss,
        X: ArrayLike,
        y: ArrayLike | None = None,
        *,
        label: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        require_valid(loss)
        # `_weighted` says which of the caller's rows of this class have weight.
        rows, p, self._weighted, self._label = (
            _only_class(X, label, sample_weight) if y is None else _one_class(X, y, label, sample_weight)
        )
        _require_non_empty(loss, float(p.sum()), self._label)
        self._budget, self._cloud = Budget(loss, p), Cloud.of(rows, p)

    @property
    def dimension(self) -> int:
        """The number of coordinates of a point."""
        return len(self._cloud.origin)

    @property
    def min_level(self) -> float:
        """P·ℓ*(1/P), below which the set is empty. For a differentiable loss, U[min_level] is the mean."""
        return self._budget.least

    def __getitem__(self, level: float) -> ConvexSet:
        """U[c], for c ≥ `min_level`."""
        level = check_number("The level c", level, low=-LARGEST, high=LARGEST)
        if level < self.min_level - MASS_ROUNDING * self._budget.unit:
            raise ValueError(
                f"The set is empty at the level {level!r}. Give a level of at least min_level = "
                f"{self.min_level!r}."
            )
        return self._set(max(level, self.min_level))

    def __repr__(self) -> str:
        shape = f"{len(self._cloud)} × {self.dimension}"
        label = "" if self._label is None else f", label={self._label!r}"
        return f"UncertaintySet({self._budget.loss!r}, {shape}{label})"

    def level(self, z: ArrayLike) -> float:
        """The least c with z in U[c]: min Σ pᵢ ℓ*(αᵢ/pᵢ) subject to Σ αᵢ = 1 and Σ αᵢxᵢ = z.

        It is inf if no level has z, as for a point outside the class's hull when the loss is monotone.
        """
        point = check_point(z, self.dimension) - self._cloud.origin
        a = cheapest(self._budget, self._whitened, point)
        if a is None:
            return np.inf
        return self.min_level if self._budget.fixed else max(self._budget.cost(a), self.min_level)

    def constraints(self, z: Expression, level: Expression, alpha: Expression | None = None) -> list[Any]:
        """CVXPY constraints that hold exactly when z is in U[level]. Each argument may be an expression.

        `alpha` stands for the weights α, one for each row of this class in X's order. The first constraint
        is Σ αᵢ = 1. The loss needs a `conjugate_expression`.
        """
        import cvxpy as cp

        z, level = check_expression("z", z, (self.dimension,)), check_expression("level", level, ())
        p, unused = self._budget.p, []
        if alpha is None:
            a = cp.Variable(len(p))
            alpha = cp.multiply(p, a)
        else:
            alpha = check_expression("alpha", alpha, self._weighted.shape)
            if not self._weighted.all():
                alpha, unused = alpha[self._weighted], [alpha[~self._weighted] == 0]
            a = alpha / p
        cost, domain = conjugate_cost(self._budget.loss, p, a)
        combination, moves = self._combination(z, alpha)
        return [*combination, cost <= level, *domain, *unused, *moves]

    def _set(self, level: float) -> ConvexSet:
        return LevelSet(self, level)

    def _combination(self, z: Expression, alpha: Expression) -> tuple[list[Any], list[Any]]:
        """The constraints that the weights sum to 1 and give z, and any on the moves of the rows."""
        return self._cloud.combination(z, alpha), []

    @cached_property
    def _whitened(self) -> Whitened:
        return Whitened.of(self._cloud, self._budget.p)


class LevelSet(AnchoredSet):
    """U[c], one set of an `UncertaintySet`."""

    def __init__(self, family: UncertaintySet, level: float) -> None:
        self._family, self._level, self.dimension = family, level, family.dimension
        self._origin, self._size = family._cloud.origin, family._cloud.size

    def __repr__(self) -> str:
        return f"{self._family!r}[{self._level:.6g}]"

    def constraints(self, z: Expression) -> list[Any]:
        """CVXPY constraints that hold exactly when z, an affine expression of shape (dimension,), is in U."""
        import cvxpy as cp

        family, budget = self._family, self._family._budget
        if budget.fixed or not budget.is_box(self._level):
            return family.constraints(z, self._level)
        # The bound on the cost would leave no interior, which conic solvers and duality both need.
        a, (low, high) = cp.Variable(len(budget.p)), budget.free
        combination, moves = family._combination(
            check_expression("z", z, (self.dimension,)), cp.multiply(budget.p, a)
        )
        pinned = min(budget.even - low, high - budget.even) <= MASS_ROUNDING * budget.even
        return [*combination, *([a == budget.even] if pinned else _between(a, low, high)), *moves]

    def _extreme(self, direction: Array) -> Array:
        return self._point(self._family._budget.best(self._family._cloud.rows @ direction, self._level))

    def _point(self, a: Array) -> Array:
        alpha = self._family._budget.p * a
        return alpha @ self._family._cloud.rows

    def _within(self, point: Array, tolerance: float) -> bool:
        # Support points close in slowly on a point of a curved boundary, which its own weights settle.
        family, budget = self._family, self._family._budget
        curved = not budget.fixed and Whitened.fits(family._cloud)
        if curved and (a := cheapest(budget, family._whitened, point)) is not None:
            if (cost := budget.cost(a)) > self._level:
                a = a + (budget.even - a) * (cost - self._level) / (cost - budget.least)
            if np.linalg.norm(self._point(a) - point) <= tolerance:
                return True
        return super()._within(point, tolerance)


def _one_class(
    X: ArrayLike, y: ArrayLike, label: object, sample_weight: ArrayLike | None
) -> tuple[Matrix, Array, np.ndarray, object]:
    """The class's rows that have weight, their weights, their places among its rows, and its label."""
    data = Data.of(X, y, sample_weight)
    classes = data.classes.tolist()
    if np.ndim(label) or label not in classes:  # type: ignore[arg-type]
        raise ValueError(f"label must be one of y's values, {classes[0]!r} or {classes[1]!r}, got {label!r}.")
    side, block = classes.index(label), data.rows.whole("An uncertainty set")
    members = block.y == (1 if side else -1)
    weighted = data.rows.gather([block.p])[data.y == data.classes[side]] > 0
    return block.load()[members], block.p[members], weighted, classes[side]


def _only_class(
    X: ArrayLike, label: object, sample_weight: ArrayLike | None
) -> tuple[Matrix, Array, np.ndarray, object]:
    """The same, if all the rows are the class's."""
    if label is not None:
        raise ValueError("label picks a class out of y. Give y, or leave label out if X has only one class.")
    X = prepare(X)
    rows = make_rows(X, None, None if sample_weight is None else check_weights(sample_weight, X.shape[0]))
    block = rows.whole("An uncertainty set")
    return block.load(), block.p, rows.gather([block.p]) > 0, None


def conjugate_cost(loss: Loss, p: Array, a: Expression) -> tuple[Expression, list[Any]]:
    """Σ pᵢ ℓ*(aᵢ) in CVXPY, and the constraints that keep a in the conjugate's domain."""
    return p @ loss.conjugate_expression(a), _between(a, *loss.conjugate_domain)


def _between(a: Expression, low: float, high: float) -> list[Any]:
    return ([a >= low] if np.isfinite(low) else []) + ([a <= high] if np.isfinite(high) else [])


def _require_non_empty(loss: Loss, mass: float, label: Any) -> None:
    slope = loss.conjugate_domain[1]
    if slope * mass >= 1 - MASS_ROUNDING:
        return
    remedy = f"Scale the loss, as in {(np.floor(1 / (mass * slope)) + 1) * loss!r}."
    if isinstance(loss, NuHinge):
        remedy = f"Lower nu to at most {2 * mass:.6g}."
    whose = "" if label is None else f" of class {label!r}"
    raise UnboundedProblemError(
        f"The sets{whose} are empty at every level: the loss's slope must reach 1/P = "
        f"{1 / mass:.6g}, where P is the class's share of the weight, and that of {loss!r} is at most "
        f"{slope:.6g}. {remedy}"
    )
