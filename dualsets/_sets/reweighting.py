"""Sets of weights q on the rows or on their subgroups, around the sample's own weights p.

In the ratios rᵢ = qᵢ/pᵢ each is {r : Σ pᵢrᵢ = 1, low ≤ rᵢ ≤ high, Σ pᵢ g(rᵢ) ≤ size}, for a convex g with
g(1) = 0. That is all that solvers know of one.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._losses.entropic import Exponential
from dualsets._losses.names import named_loss
from dualsets._losses.piecewise import TruncatedQuadratic
from dualsets._rows.subgroups import subgroup_codes
from dualsets._sets.budget import Budget
from dualsets._sets.cloud import box_shift, fill
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import LARGEST, check_number, check_weights, normalize_weights

Form = tuple[Expression, list[Any]]


class Limits(NamedTuple):
    low: float
    high: float
    size: float = np.inf


class Reweighting(Stored, ABC):
    """A set of distributions on the rows, or on their subgroups. It is immutable.

    A set that is only a box needs no more than `_limits`. One with a finite size writes the methods after it.
    """

    # The parameter that says how large the set is, if there is one, and whether the set grows with it.
    _parameter: ClassVar[str | None] = "epsilon"
    _grows: ClassVar[bool] = True

    def worst_weights(
        self, values: ArrayLike, sample_weight: ArrayLike | None = None, subgroups: object = None
    ) -> Array:
        """The q in the set with the greatest `q @ values`. It has a weight for each row, and sums to 1.

        With `subgroups` the set holds the groups' shares, and rows keep their proportions within a group.
        """
        values = np.asarray(values, dtype=float)
        if values.ndim != 1 or not values.size or not np.all(np.abs(values) <= LARGEST):
            raise ValueError(f"values must be one finite number for each row, got the shape {values.shape}.")
        units = self._units(normalize_weights(check_weights(sample_weight, len(values))), subgroups)
        return units.row_weights(self._worst(units.means(values[units.kept]), units.p))

    def _units(self, weights: Array, subgroups: object) -> "Units":
        return Units(weights, None if subgroups is None else subgroup_codes(subgroups, len(weights)))

    def _shrunk(self, factor: float) -> "Reweighting":
        """The set of this kind that is `factor` times as large. At 0 it would be the sample alone."""
        return replace(self, epsilon=factor * self.epsilon)  # type: ignore[type-var, attr-defined]

    @property
    @abstractmethod
    def _limits(self) -> Limits: ...

    def _worst(self, values: Array, p: Array) -> Array:
        """The r that maximizes Σ pᵢrᵢ·valuesᵢ."""
        return fill(values, p, *self._limits[:2])[0]

    def _worst_mean(self, values: Array, p: Array, shift: float = 0.0, step: float = 0.0) -> float:
        """That maximum. Given guesses at its multipliers η and s > 0, a quicker bound on it will do."""
        return float(p * self._worst(values, p) @ values)

    def _cost(self, r: Array) -> Array:
        """g(r)."""
        return np.zeros_like(r)

    def _prox(self, u: Array, step: float) -> tuple[Array, Array]:
        """The prox of step·g within the limits, for step > 0, and its derivative in u."""
        raise NotImplementedError

    def _multipliers(self, u: Array, p: Array, shift: float, step: float) -> tuple[float, float] | None:
        """The η and s of u's projection, from these guesses, if the set has a quick way to them."""
        return None

    def _constraints(self, r: Expression, p: Array) -> list[Any]:
        """The limit on Σ pᵢ g(rᵢ) in CVXPY."""
        raise NotImplementedError

    def _support(self, excess: Expression, p: Array) -> Form:
        """In CVXPY, what makes η + it, minimized over η, the worst mean of η + excess."""
        raise NotImplementedError


@dataclass(frozen=True, eq=False)
class Units(Stored):
    """What is reweighted: the rows that have weight, or their subgroups.

    `weights` and `subgroups` are by the caller's rows. Other vectors by row leave out those of weight 0.
    """

    weights: Array
    subgroups: np.ndarray | None

    @cached_property
    def kept(self) -> np.ndarray | slice:
        return slice(None) if self.weights.all() else np.flatnonzero(self.weights)

    @cached_property
    def codes(self) -> np.ndarray | None:
        """Each row's place among the subgroups that have weight."""
        if self.subgroups is None:
            return None
        return np.unique(self.subgroups[self.kept], return_inverse=True)[1]

    @cached_property
    def p(self) -> Array:
        """Each unit's share of the weight."""
        weights = self.weights[self.kept]
        return weights if self.codes is None else np.bincount(self.codes, weights).astype(float)

    def means(self, values: Array) -> Array:
        """Each unit's mean of the rows' values."""
        if self.codes is None:
            return values
        return np.bincount(self.codes, self.weights[self.kept] * values) / self.p

    def by_row(self, values: np.ndarray) -> Array:
        """Each unit's value at its rows, among all the caller's."""
        if self.codes is None and isinstance(self.kept, slice):
            return values
        rows = np.zeros(len(self.weights))
        rows[self.kept] = values if self.codes is None else values[self.codes]
        return rows

    def row_weights(self, ratios: Array) -> Array:
        """q by the caller's rows."""
        return self.weights * self.by_row(ratios)

    def without_weightless(self) -> "Units":
        return Units(self.weights[self.kept], self.codes)


def _checked(owner: Reweighting, name: str, **limits: Any) -> None:
    label = f"{type(owner).__name__}'s {name}"
    object.__setattr__(owner, name, check_number(label, getattr(owner, name), **limits))


@dataclass(frozen=True)
class CVaR(Reweighting):
    """Every subpopulation that holds at least this `share` of the weight: qᵢ ≤ pᵢ/share.

    The worst mean is the conditional value at risk (Rockafellar and Uryasev, 2000).
    """

    share: float
    _parameter, _grows = "share", False

    def __post_init__(self) -> None:
        _checked(self, "share", low=1 / LARGEST, high=1.0)

    def _shrunk(self, factor: float) -> "CVaR":
        return CVaR(self.share**factor)

    @property
    def _limits(self) -> Limits:
        return Limits(0.0, 1 / self.share)


@dataclass(frozen=True)
class WorstGroup(Reweighting):
    """Every mixture of the subgroups, so that the worst mean is the worst group's: group DRO."""

    _parameter = None

    def _units(self, weights: Array, subgroups: object) -> Units:
        if subgroups is None:
            raise ValueError(
                "WorstGroup needs subgroups: pass subgroups= with a label for each row. For the worst share "
                "of the rows, whoever they are, use CVaR(share)."
            )
        return super()._units(weights, subgroups)

    @property
    def _limits(self) -> Limits:
        return Limits(0.0, np.inf)


@dataclass(frozen=True)
class TotalVariation(Reweighting):
    """½ Σ |qᵢ − pᵢ| ≤ epsilon < 1: that share of the weight may move, among the rows that have any."""

    epsilon: float

    def __post_init__(self) -> None:
        _checked(self, "epsilon", allow_low=True)
        if self.epsilon >= 1:
            raise ValueError(
                f"TotalVariation's epsilon is a share, and must be below 1; got {self.epsilon:g}."
            )

    @property
    def _limits(self) -> Limits:
        return Limits(0.0, np.inf, self.epsilon) if self.epsilon else Limits(1.0, 1.0)

    def _worst(self, values: Array, p: Array) -> Array:
        # The best 1 − ε of the weight stays, and the rest goes to the worst unit.
        r = (1 - self.epsilon) * fill(values, p, 0.0, 1 / (1 - self.epsilon))[0]
        r[values.argmax()] += self.epsilon / p[values.argmax()]
        return r

    def _cost(self, r: Array) -> Array:
        return np.abs(r - 1) / 2

    def _prox(self, u: Array, step: float) -> tuple[Array, Array]:
        r = (u + step / 2).clip(0, 1) + np.maximum(u - (1 + step / 2), 0)
        return r, (r > 0) & (r != 1)

    def _multipliers(self, u: Array, p: Array, shift: float, step: float) -> tuple[float, float]:
        """The units below one level give up epsilon, and those above another gain it."""
        low = box_shift(u, p, -1.0, 0.0, -self.epsilon, shift + 1 - step / 2)
        high = box_shift(u, p, 0.0, np.inf, self.epsilon, shift + 1 + step / 2)
        if high > low:
            return (high + low) / 2 - 1, high - low
        return box_shift(u, p, 0.0, np.inf, 1.0, shift), 0.0

    def _constraints(self, r: Expression, p: Array) -> list[Any]:
        import cvxpy as cp

        return [p @ cp.abs(r - 1) <= 2 * self.epsilon]

    def _support(self, excess: Expression, p: Array) -> Form:
        import cvxpy as cp

        return self.epsilon * cp.max(excess) + p @ cp.pos(excess), []


class _LevelSet(Reweighting):
    """Σ pᵢ φ*(rᵢ) ≤ φ*(1) + size, for a loss φ: the level set that a class's uncertainty set is made of."""

    @property
    @abstractmethod
    def _generator(self) -> tuple[Loss, float]:
        """φ and the size."""

    @cached_property
    def _budget(self) -> Budget:
        return Budget(self._generator[0], np.ones(1))

    @cached_property
    def _limits(self) -> Limits:
        budget, size = self._budget, self._generator[1]
        return Limits(*budget.free) if budget.is_box(budget.least + size) else Limits(*budget.domain, size)

    def _worst(self, values: Array, p: Array) -> Array:
        budget = Budget(self._generator[0], p)
        return budget.best(values, budget.least + self._generator[1])

    def _worst_mean(self, values: Array, p: Array, shift: float = 0.0, step: float = 0.0) -> float:
        if not step:
            return super()._worst_mean(values, p)
        (phi, size), budget = self._generator, self._budget
        terms = size + budget.least - budget.z + p @ phi((values - shift) / step + budget.z)
        return float(min(shift + step * terms, values.max()))

    def _cost(self, r: Array) -> Array:
        budget = self._budget
        cost = budget.loss._conjugate(r.clip(*budget.domain)) - budget.least
        return cost - budget.z * (r - 1) if budget.z else cost

    def _prox(self, u: Array, step: float) -> tuple[Array, Array]:
        phi, z = self._budget.loss, self._budget.z
        r = phi._envelope_slope(np.full(len(u), z), u, step)
        return r, phi._envelope_curvature(r, step) / step

    def _constraints(self, r: Expression, p: Array) -> list[Any]:
        phi, size = self._generator
        return [p @ phi.conjugate_expression(r) <= self._budget.least + size]

    def _support(self, excess: Expression, p: Array) -> Form:
        import cvxpy as cp

        from dualsets._sets.perspective import perspective

        (phi, size), t = self._generator, cp.Variable(nonneg=True)
        terms, cones = perspective(lambda z: (phi.expression(z), []), excess, t * np.ones(len(p)))
        return t * (self._budget.least + size) + p @ terms, cones


@dataclass(frozen=True)
class Divergence(_LevelSet):
    """A monotone loss φ's own divergence ball: Σ pᵢ φ*(qᵢ/pᵢ) ≤ φ*(1) + epsilon.

    Its slope must take values on both sides of 1. `Exponential()` gives `KL(epsilon)`, `TruncatedQuadratic()`
    gives `ChiSquare(4 * epsilon)`, and `NuHinge(2 * share)` gives `CVaR(share)`.
    """

    loss: Loss
    epsilon: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "loss", named_loss(self.loss))
        require_valid(self.loss)
        _checked(self, "epsilon", allow_low=True)
        low, high = self.loss.conjugate_domain
        if not 0 <= low < 1 < high:
            raise ValueError(
                f"Divergence needs a monotone loss whose slope lies on both sides of 1, and that of "
                f"{self.loss!r} goes from {low:g} to {high:g}. Scale it, as in 2 * Logistic()."
            )

    @property
    def _generator(self) -> tuple[Loss, float]:
        return self.loss, self.epsilon


@dataclass(frozen=True)
class KL(_LevelSet):
    """The Kullback–Leibler ball: Σ qᵢ log(qᵢ/pᵢ) ≤ epsilon."""

    epsilon: float

    def __post_init__(self) -> None:
        _checked(self, "epsilon", allow_low=True)

    @property
    def _generator(self) -> tuple[Loss, float]:
        return Exponential(), self.epsilon


@dataclass(frozen=True)
class ChiSquare(_LevelSet):
    """Pearson's χ² ball: Σ (qᵢ − pᵢ)²/pᵢ ≤ epsilon (Duchi and Namkoong, 2021)."""

    epsilon: float

    def __post_init__(self) -> None:
        _checked(self, "epsilon", allow_low=True)

    @property
    def _generator(self) -> tuple[Loss, float]:
        return TruncatedQuadratic(), self.epsilon / 4

    def _support(self, excess: Expression, p: Array) -> Form:
        import cvxpy as cp

        return np.sqrt(1 + self.epsilon) * cp.norm(cp.multiply(np.sqrt(p), cp.pos(excess))), []
