"""Where the Newton solver starts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm

from dualsets._losses.base import Loss
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._solvers.newton.envelope import RowSums, Unsmoothed, begin, mean_loss
from dualsets._solvers.newton.objective import Objective
from dualsets._solvers.newton.perturbed import BoxEnvelope
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.steps import Steps
from dualsets._solvers.newton.terms import NormTerm
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array

# σ at a cold start, over the size of the scores.
_COLD = 5.0
# Rows for each column.
_TALL = 50
# The damping with which Newton's method itself starts from a prediction.
_WARM_DAMPING = 1e-4


class Kept(NamedTuple):
    """What a run leaves for the next on a path: its multipliers, and its steps with any Hessian."""

    spec: Spec
    objective: Objective
    steps: Steps

    def serves(self, spec: Spec, objective: Objective) -> bool:
        return self.spec.data is spec.data and _kind(self.spec, self.objective) == _kind(spec, objective)


def start_at(
    spec: Spec[ColumnSpace], objective: Objective, sums: RowSums, settings: Settings, last: Kept | None
) -> tuple[Array, PerBlock, Schedule]:
    """θ, the rows' state and the schedule: where earlier solutions predict, or at w = 0."""
    space, rows, trivial, start = spec.space, spec.space.rows, spec.trivial, settings.warm.solution
    scale, smoothing = _score_scale(spec), not isinstance(objective.envelope, Unsmoothed)

    def begin_at(theta: Array, alpha: PerBlock, schedule: Schedule) -> tuple[Array, PerBlock, Schedule]:
        envelope, radii = objective.envelope.at(theta, schedule.sigma), objective.radii
        state, _ = rows.sweep(begin, alpha, radii, envelope=envelope, theta=theta, slopes=trivial.slopes)
        return theta, state, schedule

    if start is not None and (found := _guess(spec, settings.warm)) is not None:
        guess, moved = found
        if last is not None:
            _resume(spec, objective, last.spec, last.objective)
        theta, near = objective.complete(guess), max(float(norm(guess[:-2] * space.scales)), 1e-3 * scale)
        if isinstance(flips := spec.adversary, LabelFlips):
            # At t = ‖w‖ far more rows would be flipped than the budget allows.
            slope = largest_slope(spec.loss)
            _, (parts,) = rows.sweep(_gains, loss=spec.loss, w=guess[:-2], intercept=guess[-2])
            gains, p = np.hstack(parts)
            theta[-1] = flips.price(gains, p, slope * theta[-1]) / slope
        if smoothing:
            sigma = _sharpness(spec, last is not None, moved / near) / near
            return begin_at(theta, sums.slopes_of(start.alpha), Schedule(sigma, near, settings.tol))
        # Far up a steep loss, Newton's method itself would take a step for each factor of e.
        warm = begin_at(theta, None, Schedule(1 / near, near, settings.tol, _WARM_DAMPING))
        _, (risk,) = rows.sweep(mean_loss, warm[1], reads_rows=False, loss=spec.loss)
        if spec.primal_value(risk, theta[-1], Vector.of(theta[:-2])) <= trivial.value:
            return warm
    theta = objective.complete(np.append(np.zeros(rows.n_columns), [trivial.intercept, trivial.margin]))
    return begin_at(theta, None, Schedule(_COLD / scale, scale, settings.tol))


def _guess(spec: Spec[ColumnSpace], warm: WarmStart) -> tuple[Array, float] | None:
    """(w, b, ρ) from a solution in this kind of space, and how far any prediction moved its scores."""
    start = warm.solution
    if start is None or (found := spec.space.locate(start._function)) is None or not found[0].any():
        return None
    (w, intercept), margin, trivial, moved = found, start.margin, spec.trivial, 0.0
    # A hinge's solutions lie on a smooth curve only if the rows far outnumber those at its kink.
    smooth = spec.loss._smooth or spec.data.X.shape[0] > _TALL * len(w)
    if smooth and (guess := warm.predict(spec, (len(w) + 2,))):
        w, (intercept, margin) = guess[0][:-2], guess[0][-2:]
        intercept += w @ spec.space.origin
        moved = float(norm((w - found[0]) * spec.space.scales))
    room = spec.regularizer.radius / (spec.regularizer.size(Vector.of(w)) or 1.0)
    # With ρ fitted, a hinge's whole solution grows with the ball, about its kink.
    grows = spec.offsets.fit_margin and not spec.loss._smooth and room < np.inf
    stretch = room if grows or room < 1 else 1.0
    offsets = stretch * intercept, trivial.margin + stretch * (margin - trivial.margin)
    return np.append(stretch * w, spec.offsets.held(*offsets)), moved


def _gains(block: Block, loss: Loss, w: Array, intercept: float) -> tuple[None, Summary]:
    """What flipping each row would add to its loss, and the rows' weights."""
    z = -block.y * (block.load() @ w + intercept)
    return None, ([np.array([loss(-z) - loss(z), block.p])],)


def _sharpness(spec: Spec, resumed: bool, moved: float) -> float:
    """σ at a warm start, over the size of the scores. Kinks make a start worth less, unless a prediction has
    `moved` the scores by only a small share of that size."""
    if isinstance(spec.adversary, LabelFlips):
        return 1.0
    if not spec.loss._smooth:
        return min(max(3 / moved, 16.0), 300.0) if moved > 1e-9 else 16.0
    return 1e4 if spec.plain else 300.0 if resumed else 16.0


def _resume(spec: Spec, objective: Objective, before: Spec, last: Objective) -> None:
    """Give the objective the multipliers that the last one ended with."""
    ratio = (spec.regularizer.norm_penalty or 1.0) / (before.regularizer.norm_penalty or 1.0)
    for number, (term, old) in enumerate(zip(objective.terms, last.terms, strict=True)):
        # A norm that is paid for has multipliers in proportion to the price.
        paid = isinstance(term, NormTerm) and (term.price or objective.linear[-1] > 0)
        objective.terms[number] = replace(term, multipliers=old.multipliers * (ratio if paid else 1.0))
    if isinstance(objective.envelope, BoxEnvelope) and isinstance(last.envelope, BoxEnvelope):
        objective.envelope = replace(objective.envelope, signs=last.envelope.signs)


def _kind(spec: Spec, objective: Objective) -> object:
    terms = [term.kind for term in objective.terms]
    return type(objective.envelope), terms, spec.offsets, bool(objective.lasso), objective.radius < np.inf


def _score_scale(spec: Spec[ColumnSpace]) -> float:
    """How far the scores spread if w goes along the first pull as far as the regularizer lets it."""
    trivial, scale = spec.trivial, 0.0
    pull = (spec.data.masses * trivial.slopes * [1, -1]) @ spec.space.moments.class_means
    if length := float(norm(pull)):
        # The corners of an ℓ∞ ball lie much further out than its radius.
        ways = np.array([pull / length, spec.regularizer.norm._support_point(pull)])
        scale = spec.regularizer.length(length) * float(norm(ways * spec.space.scales, axis=1).max())
    scale = (
        max(scale, 1e-3 * spec.score_size, 1e-6 * abs(trivial.intercept), 1e-6 * abs(trivial.margin)) or 1.0
    )
    if trivial.size and not (spec.offsets.fit_margin and np.isfinite(spec.loss.conjugate_domain[1])):
        # Here large scores earn nothing, however much room the regularizer leaves.
        scale = min(scale, 6 * (1 + abs(trivial.margin)))
    return scale
