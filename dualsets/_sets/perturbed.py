"""The uncertainty sets of a loss when the rows themselves are uncertain."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._losses.base import Loss
from dualsets._norms import L2
from dualsets._sets.cloud import Cloud
from dualsets._sets.convex import ConvexSet, check_point
from dualsets._sets.error_bars import ErrorBars
from dualsets._sets.family import LevelSet, UncertaintySet
from dualsets._sets.level import Whitened, cheapest
from dualsets._sets.nearest import Approach, euclidean_steps
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Expression

# `level` stops once the set is within this share of its size of the point.
_TOLERANCE = 1e-8
_MAX_LEVELS = 100


class PerturbedFamily(UncertaintySet):
    """U[c] = {Σ αᵢ(xᵢ + δᵢ)}, over the weights α that the level c allows and δᵢ in row i's set Dᵢ.

    The `bars` are over the caller's rows, and the loss is monotone.
    """

    def __init__(
        self, loss: Loss, X: ArrayLike, y: ArrayLike, label: Any, sample_weight: Any, bars: ErrorBars
    ) -> None:
        super().__init__(loss, X, y, label=label, sample_weight=sample_weight)
        self._bars = bars.of_rows(np.flatnonzero(np.asarray(y) == self._label)[self._weighted])
        # Each coordinate's spread counts the moves, since a constant column may have no other.
        self._moves = np.broadcast_to(self._bars.radii.mean(axis=0), self.dimension)

    def __repr__(self) -> str:
        return f"{super().__repr__().removesuffix(')')}, perturbed)"

    def level(self, z: ArrayLike) -> float:
        """The least c with z in U[c], or inf if no level has z. It is found from support points."""
        point, level = check_point(z, self.dimension) - self._cloud.origin, self.min_level
        rounding = 4 * EPS * float(np.linalg.norm(point + self._cloud.origin))
        tolerance = _TOLERANCE * self[level]._size + rounding
        # Newton's method from below: a plane parts z from U[c], and c rises until U[c] reaches z along it.
        for _ in range(_MAX_LEVELS):
            approach = Approach([self[level]._extreme], [lambda _: point], self.dimension, L2())
            for _ in euclidean_steps(approach):
                if approach.upper <= tolerance or approach.lower > 0.9 * approach.upper:
                    break
            if approach.lower <= tolerance:
                return level
            previous, level = level, self._level_along(-approach.normal, point)
            if not previous < level < np.inf:
                return max(previous, level)
        raise ArithmeticError(
            "The level was not found. Minimize it in CVXPY under family.constraints(z, level)."
        )

    def _level_along(self, direction: Array, point: Array) -> float:
        """The least level whose set reaches as far as the point in this direction."""
        budget, scores, target = self._budget, self._scores(direction), direction @ point
        if budget.fixed:
            return np.inf
        line = Cloud.of(scores[:, None], budget.p)
        a = cheapest(budget, Whitened.of(line, budget.p), target - line.origin)
        return np.inf if a is None else budget.cost(a)

    def _set(self, level: float) -> ConvexSet:
        return PerturbedLevelSet(self, level)

    def _scores(self, direction: Array) -> Array:
        return self._cloud.rows @ direction + self._bars.support(self._bars.by_row, direction)

    def _combination(self, z: Expression, alpha: Expression) -> tuple[list[Any], list[Any]]:
        move, constraints, _ = self._bars.member(alpha, self.dimension)
        cloud = replace(self._cloud, scales=self._cloud.scales + self._moves)
        return cloud.combination(z - move, alpha), constraints


class PerturbedLevelSet(LevelSet):
    """U[c], one set of a `PerturbedFamily`."""

    _family: PerturbedFamily

    def __init__(self, family: PerturbedFamily, level: float) -> None:
        super().__init__(family, level)
        self._size += float(family._moves.max())

    def _extreme(self, direction: Array) -> Array:
        family = self._family
        a = family._budget.best(family._scores(direction), self._level)
        bars = family._bars
        return self._point(a) + bars.displacement(
            bars.by_row, bars.worst_for(direction), family._budget.p * a
        )

    _within = ConvexSet._within
