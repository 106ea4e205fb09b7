"""How a Newton step is found. The loop is the same whichever way it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dualsets._rows.base import PerBlock
from dualsets._solvers.newton.curvature import Curvature, total
from dualsets._solvers.newton.objective import Objective
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.trust_region import ball_step
from dualsets._utils.types import Array

# An old Hessian is formed again when a step with it leaves more than this share of the gap.
_SLOW = 0.05
# Until the relative gap is below this, a dear Hessian comes from a sample of so many rows for each unknown.
_FAR, _SAMPLE = 0.1, 30
# The most steps of an inner problem for which it does.
_SAMPLED_STEPS = 6


@dataclass(frozen=True, eq=False)
class Quadratic:
    """The objective's model at θ. Its Hessian is the rows' part, formed or in pieces, and the `terms`'."""

    objective: Objective
    theta: Array
    state: PerBlock
    gradient: Array
    hessian: Array | list[Curvature]
    terms: list[Curvature]

    @property
    def w(self) -> Array:
        return self.theta[: self.objective.n_columns]


class Steps(ABC):
    """It keeps what one step leaves for the next, also from one problem of a path to the next."""

    # Whether the rows' Hessian is wanted in pieces, and whether a step minimizes the model.
    in_pieces, exact = True, False
    # The share of the tolerance to go for, where the gap can be foreseen.
    goal = 1.0
    # The Euclidean ball's Lagrange multiplier.
    multiplier = 0.0

    @abstractmethod
    def find(self, model: Quadratic, schedule: Schedule) -> Array:
        """A step towards the damped model's minimizer."""

    def sample(self, schedule: Schedule) -> float:
        """How many rows the next Hessian needs for each unknown."""
        return np.inf

    def dual_point(self, model: Quadratic, schedule: Schedule) -> PerBlock | None:
        """After a full step: slopes that promise to certify θ although the rows' own do not."""
        return None

    def _diagonal(self, model: Quadratic, schedule: Schedule) -> Array:
        """What the Hessian's diagonal gains: the penalty, the damping, and 1 where θ is held."""
        objective, d = model.objective, model.objective.n_columns
        residual = model.gradient / objective.scales
        residual[:d] += self.multiplier * model.w / objective.scales[:d]
        diagonal = schedule.damping(float(np.sqrt(residual @ residual))) * objective.scales**2
        diagonal[:d] += objective.penalty
        return diagonal + (1 - objective.free)


class CholeskySteps(Steps):
    """From the whole Hessian. If it `keeps` one, that serves for as long as the gap falls quickly.

    If it `samples`, the first steps make do with some of the rows, until two are cut short (Byrd, Chin,
    Neveitt and Nocedal, SIAM Journal on Optimization 21, 2011).
    """

    exact, goal = True, 0.03

    def __init__(self, in_pieces: bool, keeps: bool = False, samples: bool = False) -> None:
        self.in_pieces, self._keeps, self._samples = in_pieces, keeps, samples
        self._kept: Array | None = None

    def sample(self, schedule: Schedule) -> float:
        self._samples &= (
            schedule.gap > _FAR and schedule.short_steps < 2 and schedule.inner_steps < _SAMPLED_STEPS
        )
        return _SAMPLE if self._samples else np.inf

    def find(self, model: Quadratic, schedule: Schedule) -> Array:
        hessian, d, free = model.hessian, model.objective.n_columns, model.objective.free
        if isinstance(hessian, list) and self._keeps and not self._samples:
            if self._kept is None or schedule.contraction > _SLOW:
                self._kept = total(hessian)
            hessian = self._kept.copy()
        elif isinstance(hessian, list):
            hessian = total(hessian)
        for piece in model.terms:
            piece.add_to(hessian)
        hessian[d:] *= free[d:, None]
        hessian[:, d:] *= free[d:]
        hessian.ravel()[:: len(hessian) + 1] += self._diagonal(model, schedule)
        step, self.multiplier = ball_step(
            hessian, model.gradient, model.w, model.objective.radius, self.multiplier
        )
        return step
