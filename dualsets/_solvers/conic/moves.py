"""Perturbations in CVXPY. The dual's unknown is a *pull*, which is also a multiplier of the primal."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import cvxpy as cp
import numpy as np
from scipy import sparse

from dualsets._model.perturbations import Aim, Balls, Boxes, Ellipsoids, Perturbation
from dualsets._norms import Norm
from dualsets._rows.matrix import dense
from dualsets._utils.types import Array, Expression, Index


@dataclass(frozen=True, eq=False)
class Moves(ABC):
    """`radii` has a line for each row that has weight. Those rows are at `numbers` among the caller's."""

    perturbation: Perturbation
    radii: Array
    numbers: Index

    @staticmethod
    def of(perturbation: Perturbation, numbers: Index) -> "Moves":
        radii = perturbation.radii
        radii = np.ones((len(numbers), 1)) if radii.shape[0] == 1 else dense(radii[numbers])
        return _KINDS[type(perturbation)](perturbation, radii, numbers)

    @property
    def _norm(self) -> Norm:
        return self.perturbation.norm

    @abstractmethod
    def argument(self, w: Expression) -> Expression:
        """What σᵢ(w) is a norm of. The multiplier of that is the pull."""

    @abstractmethod
    def support(self, argument: Expression) -> Expression:
        """σᵢ(w) for each row."""

    @abstractmethod
    def member(self, alpha: Expression, rows: np.ndarray, d: int) -> tuple[Expression, Expression, list[Any]]:
        """For a mask of rows: their part of the pull, Σ αᵢgᵢ, and the constraints that keep gᵢ in Dᵢ."""

    @abstractmethod
    def aim(self, alpha: Array, pull: Array) -> Aim:
        """The moves that a pull stands for."""


class _BallMoves(Moves):
    perturbation: Balls

    def argument(self, w: Expression) -> Expression:
        return cp.multiply(self.perturbation.stretch, w)

    def support(self, argument: Expression) -> Expression:
        return self.radii[:, 0] * self._norm._expression(argument)

    def member(self, alpha: Expression, rows: np.ndarray, d: int) -> tuple[Expression, Expression, list[Any]]:
        pull = cp.Variable(d)
        return (
            pull,
            self.argument(pull),
            [self._norm._dual_expression(pull) <= (rows * self.radii[:, 0]) @ alpha],
        )

    def aim(self, alpha: Array, pull: Array) -> Aim:
        return Aim(_ratio(pull, alpha @ self.radii))


class _BoxMoves(Moves):
    def argument(self, w: Expression) -> Expression:
        return w

    def support(self, argument: Expression) -> Expression:
        return self.radii @ cp.abs(argument)

    def member(self, alpha: Expression, rows: np.ndarray, d: int) -> tuple[Expression, Expression, list[Any]]:
        pull = cp.Variable(d)
        return pull, pull, [cp.abs(pull) <= self.radii[rows].T @ alpha[rows]]

    def aim(self, alpha: Array, pull: Array) -> Aim:
        return Aim(_ratio(pull, alpha @ self.radii))


class _EllipsoidMoves(Moves):
    def argument(self, w: Expression) -> Expression:
        return cp.multiply(self.radii, np.ones((len(self.radii), 1)) @ cp.reshape(w, (1, -1), "C"))

    def support(self, argument: Expression) -> Expression:
        return cp.norm(argument, axis=1)

    def member(self, alpha: Expression, rows: np.ndarray, d: int) -> tuple[Expression, Expression, list[Any]]:
        pulls, everyone = cp.Variable((rows.sum(), d)), sparse.eye_array(len(rows), format="csc")
        total = cp.sum(cp.multiply(self.radii[rows], pulls), axis=0)
        return everyone[:, rows] @ pulls, total, [cp.norm(pulls, axis=1) <= alpha[rows]]

    def aim(self, alpha: Array, pull: Array) -> Aim:
        by_row = np.zeros(self.perturbation.radii.shape)
        by_row[self.numbers] = _ratio(pull, alpha[:, None])
        return Aim(np.zeros(by_row.shape[1]), by_row=by_row)


def _ratio(pull: Array, limit: Array) -> Array:
    return pull / np.where(limit > 0, limit, np.inf)


_KINDS: dict[type, type[Moves]] = {Balls: _BallMoves, Boxes: _BoxMoves, Ellipsoids: _EllipsoidMoves}
