"""Where the Newton solver starts."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from dualsets._losses.base import Loss
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._solvers.newton.envelope import RowSums, begin
from dualsets._solvers.newton.objective import Objective
from dualsets._solvers.newton.perturbed import BoxEnvelope
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array


def start_at(
    spec: Spec[ColumnSpace], objective: Objective, sums: RowSums, warm: WarmStart
) -> tuple[Array, PerBlock, Schedule]:
    """θ, the rows' state and the schedule, at w = 0 or at an earlier solution."""
    space, rows, trivial = spec.space, spec.space.rows, spec.trivial
    theta = np.r_[np.zeros(rows.n_columns), trivial.intercept, trivial.margin]
    reach, sharpness, alpha = _reach(spec), 1.0, None
    start, guess = warm.solution, _guess(spec, warm)
    last = warm.take(_Kept)
    warm.keep(_Kept(spec, objective))
    resumed = guess is not None and last is not None and _resume(spec, objective, *last)
    if start is not None and guess is not None:
        theta, alpha = guess, sums.slopes_of(start.alpha)
        reach = max(float(np.linalg.norm(theta[:-2] * space.scales)), 1e-3 * reach)
        sharpness = _sharpness(spec, resumed)
    theta, schedule = objective.complete(theta), Schedule(sharpness / reach, reach)
    if guess is not None and isinstance(flips := spec.adversary, LabelFlips):
        # At t = ‖w‖ far more rows would be flipped than the budget allows.
        slope = largest_slope(spec.loss)
        _, (parts,) = rows.sweep(_gains, loss=spec.loss, w=guess[:-2], intercept=guess[-2])
        gains, p = np.hstack(parts)
        theta[-1] = flips.price(gains, p, slope * theta[-1]) / slope
    envelope = objective.envelope.at(theta, schedule.sigma)
    state, _ = rows.sweep(
        begin, alpha, objective.radii, envelope=envelope, theta=theta, slopes=trivial.slopes
    )
    return theta, state, schedule


class _Kept(NamedTuple):
    spec: Spec
    objective: Objective


def _guess(spec: Spec[ColumnSpace], warm: WarmStart) -> Array | None:
    """(w, b, ρ), from a solution that has a w in this kind of space."""
    start = warm.solution
    if start is None or (found := spec.space.locate(start._function)) is None or not found[0].any():
        return None
    (w, intercept), margin, trivial = found, start.margin, spec.trivial
    if spec.loss._smooth and (guess := warm.predict(spec, (len(w) + 2,))):
        w, (intercept, margin) = guess[0][:-2], guess[0][-2:]
        intercept += w @ spec.space.origin
    room = spec.regularizer.radius / (spec.regularizer.size(Vector.of(w)) or 1.0)
    # With ρ fitted, a hinge's whole solution grows with the ball, about its kink.
    grows = spec.offsets.fit_margin and not spec.loss._smooth and room < np.inf
    stretch = room if grows or room < 1 else 1.0
    offsets = stretch * intercept, trivial.margin + stretch * (margin - trivial.margin)
    return np.append(stretch * w, spec.offsets.held(*offsets))


def _gains(block: Block, loss: Loss, w: Array, intercept: float) -> tuple[None, Summary]:
    """What flipping each row would add to its loss, and the rows' weights."""
    z = -block.y * (block.load() @ w + intercept)
    return None, ([np.array([loss(-z) - loss(z), block.p])],)


def _sharpness(spec: Spec, resumed: bool) -> float:
    """σ at a warm start, as a multiple of a cold one's. Kinks make a start worth less."""
    if isinstance(spec.adversary, LabelFlips):
        return 1.0
    if not spec.loss._smooth:
        return 16.0
    return 1e4 if spec.plain else 300.0 if resumed else 16.0


def _resume(spec: Spec, objective: Objective, before: Spec, last: Objective) -> bool:
    """On a path, give the objective the multipliers that the last one ended with, if it is of their kind."""
    if not (before.data is spec.data and _kind(last) == _kind(objective)):
        return False
    ratio = (spec.regularizer.norm_penalty or 1.0) / (before.regularizer.norm_penalty or 1.0)
    for number, (term, old) in enumerate(zip(objective.terms, last.terms, strict=True)):
        # A norm that is paid for has multipliers in proportion to the price.
        paid = term.price or objective.linear[-1] > 0
        objective.terms[number] = replace(term, multipliers=old.multipliers * (ratio if paid else 1.0))
    if isinstance(objective.envelope, BoxEnvelope):
        objective.envelope = replace(objective.envelope, signs=last.envelope.signs)
    return True


def _kind(objective: Objective) -> object:
    return type(objective.envelope), [(term.norm, term.price is None) for term in objective.terms]


def _reach(spec: Spec[ColumnSpace]) -> float:
    """How far the scores spread if w goes along the first pull as far as the regularizer lets it."""
    trivial, reach = spec.trivial, 0.0
    pull = (spec.data.masses * trivial.slopes * [1, -1]) @ spec.space.moments.class_means
    if norm := float(np.linalg.norm(pull)):
        reach = spec.regularizer.length(norm) * float(np.linalg.norm(pull / norm * spec.space.scales))
    reach = max(reach, 1e-3 * spec.reach, 1e-6 * abs(trivial.intercept), 1e-6 * abs(trivial.margin)) or 1.0
    if trivial.size and not (spec.offsets.fit_margin and np.isfinite(spec.loss.conjugate_domain[1])):
        # Here large scores earn nothing, however much room the regularizer leaves.
        reach = min(reach, 30 * (1 + abs(trivial.margin)))
    return reach
