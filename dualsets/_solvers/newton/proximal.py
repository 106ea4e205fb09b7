"""Proximal Newton steps under an ℓ₁ penalty, on working sets of columns.

As in newGLMNET (Yuan, Ho and Lin, JMLR 13, 2012), the penalty is not smoothed: coordinate descent minimizes
the model with it, on the columns that are in use or nearly so. b and ρ enter as the offsets' shifts.
"""

import numpy as np

from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import PerBlock
from dualsets._solvers.coordinate.design import Design
from dualsets._solvers.coordinate.model import Model
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.steps import Quadratic, Steps
from dualsets._utils.types import Array, Index

# A column is a candidate once its |vⱼ| reaches this share of the penalty's weight.
_NEAR = 0.9
# So many candidates join in a step, or twice the columns in use if that is more.
_JOINING = 200
# The range of the share of its slack that a model's minimization leaves. It falls with the gap.
_ACCURACIES = (1e-3, 0.2)
# Every row's curvature gains this much of the schedule's damping, and at least the second, as shares.
_DAMPING, _LEAST_DAMPING = 1e-3, 1e-12


class ProximalSteps(Steps):
    def __init__(self, spec: Spec[ColumnSpace]) -> None:
        block, sums = spec.space.block, spec.offsets.sums
        self._space, self._design, self._unit = spec.space, Design.of(block.load()), spec.loss._score_unit
        # A line for each shift: what it adds to the rows' z, and to (b, ρ).
        self._signs = np.reshape([each.on(block.y) for each in sums], (len(sums), len(block.y)))
        self._offsets = np.reshape([spec.offsets.from_shifts(line) for line in np.eye(len(sums))], (-1, 2))

    def find(self, model: Quadratic, schedule: Schedule) -> Array:
        objective, block, w = model.objective, self._space.block, model.w
        assert isinstance(model.hessian, list)
        curvatures = np.concatenate([piece.by_row() for piece in model.hessian])
        share = max(_DAMPING * schedule.levenberg, _LEAST_DAMPING)
        curvatures += share * (curvatures.sum() + schedule.size / self._unit**2) * block.p
        v = objective.penalty * w - model.gradient[:-2]
        self._chosen = self._design.ordered(_working_set(w, v, objective.lasso, self._space.units))
        self._before, self._bends = model.state, curvatures / block.p
        self._model = Model(
            self._design,
            -block.y * self._signs,
            (objective.lasso, objective.penalty),
            self._chosen,
            curvatures,
            w,
            v,
            self._offsets @ model.gradient[-2:],
        )
        accuracy = float(np.clip(np.sqrt(schedule.gap) / 5, *_ACCURACIES))
        step, shifts = self._model.minimize(accuracy, schedule.tol * schedule.size / 4)
        return np.concatenate([step, shifts @ self._offsets])

    def dual_point(self, model: Quadratic, schedule: Schedule) -> PerBlock | None:
        """The last model's slopes, whose gap is of second order where that of the loss's own is of first."""
        block, bends, allowed = self._space.block, self._bends, schedule.tol * schedule.size / 2
        if (slack := self._model.slack) > allowed:
            return None
        (z, slopes), (old_z, old_slopes) = (
            np.hstack([part[:2] for part in state]) for state in (model.state, self._before)
        )
        errors = old_slopes + bends * (z - old_z) - slopes
        outside = np.delete(np.abs(model.gradient[:-2]), self._chosen).max(initial=0)
        if slack + block.p @ (errors**2 / bends) > allowed or outside > model.objective.lasso:
            return None
        step, shifts = self._model.feasible(schedule.tol / 4)
        change = shifts @ self._signs - block.y * (self._design.X @ step)
        return self._space.rows.split(old_slopes + bends * change)


def _working_set(coef: Array, v: Array, weight: float, units: Array) -> Index:
    """The columns in use, and those of the others that promise most."""
    chosen = coef != 0
    near = np.flatnonzero((np.abs(v) > _NEAR * weight) & ~chosen & (units < np.inf))
    if len(near) > (count := max(_JOINING, 2 * int(chosen.sum()))):
        near = near[np.argpartition((weight - np.abs(v[near])) / units[near], count)[:count]]
    chosen[near] = True
    # With none, the most promising one keeps the model from being empty.
    chosen[np.argmax(np.abs(v) / units)] |= not chosen.any()
    return np.flatnonzero(chosen)
