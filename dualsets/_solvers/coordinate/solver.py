"""Proximal Newton steps on working sets of columns (as in newGLMNET: Yuan, Ho and Lin, JMLR 13, 2012).

Each step replaces the loss by its second-order model on the columns that are in use or nearly so, minimizes
that with the penalty, and searches along the way there. b and ρ enter as the offsets' shifts.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import objective_size
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._solvers.coordinate.design import Design
from dualsets._solvers.coordinate.model import Model
from dualsets._solvers.settings import Settings
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Index

_MAX_STEPS = 60
# A column is a candidate once its |vⱼ| reaches this share of the penalty's weight.
_NEAR = 0.9
# So many candidates join in a step, or twice the columns in use if that is more.
_JOINING = 200
# The range of the share of its slack that a model's minimization leaves. It falls with the gap.
_ACCURACIES = (1e-3, 0.2)
# The smoothing at which `Loss._envelope_curvature` is ℓ″ itself.
_UNSMOOTHED = 1e100
# A step must gain this share of what its slope promises.
_ARMIJO, _HALVINGS = 1e-4, 60
# The range of the curvature that is added to every row's, as a share of the mean slope.
_LEAST_DAMPING, _FIRST_DAMPING, _MOST_DAMPING = 1e-12, 1e-4, 1e3


@dataclass(frozen=True, eq=False)
class _Point:
    """w, the offsets' shifts, each row's z = ρ − y·f(x), the mean loss and the objective."""

    coef: Array
    shifts: Array
    z: Array
    loss: float
    value: float


class _Objective:
    def __init__(self, spec: Spec[ColumnSpace]) -> None:
        self.spec, block, sums = spec, spec.space.block, spec.offsets.sums
        self.design, self.y, self.p = Design.of(block.load()), block.y, block.p
        # A row for each shift: what it adds to the rows' z.
        self.signs = np.reshape([each.on(block.y) for each in sums], (len(sums), len(block.y)))
        self.totals = np.array([each.total for each in sums])

    def z(self, coef: Array, shifts: Array) -> Array:
        return shifts @ self.signs - (self.y * (self.design.X @ coef) if coef.any() else 0.0)

    def at(self, coef: Array, shifts: Array, z: Array) -> _Point:
        with np.errstate(over="ignore", invalid="ignore"):
            loss = float(self.p @ self.spec.loss.value(z))
            value = loss - self.totals @ shifts + self.spec.regularizer.value(Vector.of(coef))
        return _Point(coef, shifts, z, loss, np.inf if np.isnan(value) else float(value))

    def start(self, settings: Settings) -> _Point:
        """The better of w = 0 and the solution to start from."""
        spec, space, start = self.spec, self.spec.space, settings.warm.solution
        guesses = [(np.zeros(space.rows.n_columns), spec.trivial.intercept, spec.trivial.margin)]
        if start is not None and (located := space.locate(start._function)) is not None:
            guesses.append((np.where(space.units < np.inf, located[0], 0.0), located[1], start.margin))
        points = []
        for coef, *offsets in guesses:
            shifts = spec.offsets.to_shifts(*spec.offsets.held(*offsets))
            points.append(self.at(coef, shifts, self.z(coef, shifts)))
        return min(points, key=lambda point: point.value)

    def derivatives(self, slopes: Array) -> tuple[Array, Array]:
        """v, and the objective's gradient in the shifts, if the loss has these slopes."""
        alpha = self.p * slopes
        return (alpha * self.y) @ self.design.X, self.signs @ alpha - self.totals

    def gap(self, point: _Point, v: Array, imbalance: Array) -> float:
        """About the gap that the certificate finds with the loss's own slopes, at a fraction of its cost."""
        regularizer = self.spec.regularizer
        share = regularizer.dual_inward(Vector.of(v))
        gap = regularizer.value(Vector.of(point.coef)) + regularizer.conjugate(Vector.of(share * v))
        gap += (1 - share) ** 2 * point.loss - share * float(v @ point.coef)
        return float(abs(gap) + np.abs(imbalance).sum())

    def search(
        self, point: _Point, step: Array, change: Array, v: Array, imbalance: Array
    ) -> tuple[_Point, float]:
        """Backtrack from the model's minimizer. The length is 0 if no step gains."""
        regularizer = self.spec.regularizer
        slope = (regularizer.penalty * point.coef - v) @ step + imbalance @ change
        slope += regularizer.norm_penalty * (np.abs(point.coef + step) - np.abs(point.coef)).sum()
        rates, rounding = self.z(step, change), 16 * EPS * (point.loss + abs(point.value))
        for length in 0.5 ** np.arange(_HALVINGS):
            trial = self.at(
                point.coef + length * step, point.shifts + length * change, point.z + length * rates
            )
            if trial.value <= point.value + _ARMIJO * length * slope + rounding:
                return trial, length
        return point, 0.0

    def candidate(self, point: _Point, slopes: Array, n_iter: int) -> Candidate:
        offsets = self.spec.offsets.from_shifts(point.shifts)
        return Candidate(point.coef, *offsets, self.spec.space.rows.split(slopes), n_iter)


def proximal_newton_points(spec: Spec[ColumnSpace], settings: Settings) -> Iterator[Candidate]:
    """The points that promise to be within the tolerance, and the last one."""
    objective, loss, limit = _Objective(spec), spec.loss, min(settings.max_iter or _MAX_STEPS, _MAX_STEPS)
    p, lines, weight = objective.p, -objective.y * objective.signs, spec.regularizer.norm_penalty
    point, damping, length, tol = objective.start(settings), _FIRST_DAMPING, 1.0, settings.tol
    slopes = loss.derivative(point.z)
    v, imbalance = objective.derivatives(slopes)
    for n_iter in range(limit + 1):
        size = objective_size(spec, point.value)
        gap, last = objective.gap(point, v, imbalance) / size, n_iter == limit or not length
        settings.report(n_iter, gap)
        if gap <= tol or last:
            yield objective.candidate(point, slopes, n_iter)
            tol /= 4
        if last:
            return
        added = damping * (p @ np.abs(slopes) or 1.0) / loss._score_unit
        bends = loss._envelope_curvature(slopes, _UNSMOOTHED) + added
        chosen = objective.design.ordered(_working_set(point.coef, v, weight, spec.space.units))
        model = Model(objective.design, lines, spec.regularizer, chosen, p * bends, point.coef, v, imbalance)
        changes = model.minimize(float(np.clip(np.sqrt(gap) / 5, *_ACCURACIES)), tol * size / 4)
        before, old_slopes = point, slopes
        point, length = objective.search(point, *changes, v, imbalance)
        damping *= 0.1 if length == 1 else 1 / max(length, 1e-3)
        damping = min(max(damping, _LEAST_DAMPING if length > 0.1 else _FIRST_DAMPING), _MOST_DAMPING)
        slopes = loss.derivative(point.z)
        v, imbalance = objective.derivatives(slopes)

        # The model's slopes are a better dual point than the loss's own: their gap is of second order.
        errors = old_slopes + bends * (point.z - before.z) - slopes
        promising = length == 1 and model.slack + p @ (errors**2 / bends) <= tol * size / 2
        if promising and np.delete(np.abs(v), chosen).max(initial=0) <= weight:
            dual = old_slopes + bends * objective.z(*model.feasible(tol / 4))
            yield objective.candidate(point, dual, n_iter + 1)
            tol /= 4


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
