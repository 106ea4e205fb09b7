"""Error bars in the primal, and the scenario that either side's *pull* stands for.

The pull is an unknown of the dual, and in the primal the multiplier of what σᵢ(w) is a norm of.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from dualsets._rows.matrix import dense
from dualsets._sets.error_bars import Balls, Boxes, Ellipsoids, ErrorBars, Scenario
from dualsets._utils.types import Array, Expression, Index


@dataclass(frozen=True, eq=False)
class Moves(ABC):
    """`radii` has a line for each row that has weight. Those rows are at `numbers` among the caller's."""

    bars: ErrorBars
    radii: Array
    numbers: Index

    @staticmethod
    def of(bars: ErrorBars, numbers: Index) -> "Moves":
        radii = np.ones((len(numbers), 1)) if bars.by_row is None else dense(bars.radii[numbers])
        return _KINDS[type(bars)](bars, radii, numbers)

    @abstractmethod
    def argument(self, w: Expression) -> Expression:
        """What σᵢ(w) is a norm of."""

    @abstractmethod
    def support(self, argument: Expression) -> Expression:
        """σᵢ(w) for each row."""

    def joined(self, positive: Array, negative: Array, y: Array) -> Array:
        """The pull of all the rows, from each class's."""
        return positive + negative

    def scenario(self, alpha: Array, pull: Array) -> Scenario:
        return Scenario(_ratio(pull, alpha @ self.radii))


class _BallMoves(Moves):
    bars: Balls

    def argument(self, w: Expression) -> Expression:
        return cp.multiply(self.bars.stretch, w)

    def support(self, argument: Expression) -> Expression:
        return self.radii[:, 0] * self.bars.norm._expression(argument)


class _BoxMoves(Moves):
    def argument(self, w: Expression) -> Expression:
        return w

    def support(self, argument: Expression) -> Expression:
        return self.radii @ cp.abs(argument)


class _EllipsoidMoves(Moves):
    def argument(self, w: Expression) -> Expression:
        return cp.multiply(self.radii, np.ones((len(self.radii), 1)) @ cp.reshape(w, (1, -1), "C"))

    def support(self, argument: Expression) -> Expression:
        return cp.norm(argument, axis=1)

    def joined(self, positive: Array, negative: Array, y: Array) -> Array:
        pull = np.empty(self.radii.shape)
        pull[y > 0], pull[y < 0] = positive, negative
        return pull

    def scenario(self, alpha: Array, pull: Array) -> Scenario:
        by_row = np.zeros(self.bars.radii.shape)
        by_row[self.numbers] = _ratio(pull, alpha[:, None])
        return Scenario(np.zeros(by_row.shape[1]), by_row=by_row)


def _ratio(pull: Array, limit: Array) -> Array:
    return pull / np.where(limit > 0, limit, np.inf)


_KINDS: dict[type, type[Moves]] = {Balls: _BallMoves, Boxes: _BoxMoves, Ellipsoids: _EllipsoidMoves}
