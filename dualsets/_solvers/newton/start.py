"""Where the Newton solver starts."""

import numpy as np

from dualsets._certificate.solution import Solution
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import PerBlock
from dualsets._solvers.newton.envelope import begin
from dualsets._solvers.newton.objective import Objective
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.trail import predict
from dualsets._utils.types import Array


def start_at(
    spec: Spec[ColumnSpace], objective: Objective, start: Solution | None
) -> tuple[Array, PerBlock, Schedule]:
    """θ, the rows' state and the schedule, at w = 0 or at an earlier solution."""
    space, rows, trivial = spec.space, spec.space.rows, spec.trivial
    theta = np.r_[np.zeros(rows.n_columns), trivial.intercept, trivial.margin]
    reach, sharpness, alpha = _reach(spec), 1.0, None
    if start is not None and start.coef is not None and start.coef.any():
        guess = predict(spec, start, theta.shape) if spec.loss._smooth else None
        w, intercept, margin = (
            np.split(guess[0], [-2, -1]) if guess else (start.coef, start.intercept, start.margin)
        )
        room = spec.regularizer.radius / (spec.regularizer.size(Vector.of(w)) or 1.0)
        # With ρ fitted, a hinge's whole solution grows with the ball, about its kink.
        grows = spec.offsets.fit_margin and not spec.loss._smooth and room < np.inf
        stretch = room if grows else min(room, 1.0)
        intercept = stretch * (intercept + w @ space.origin)
        margin = trivial.margin + stretch * (margin - trivial.margin)
        theta = np.r_[stretch * w, np.hstack([intercept, margin]) * spec.offsets.free]
        reach = max(float(np.linalg.norm(theta[:-2] * space.scales)), 1e-3 * reach)
        sharpness, alpha = 1e4 if spec.loss._smooth and spec.plain else 16.0, rows.scatter(start.alpha)
    theta, schedule = objective.complete(theta), Schedule(sharpness / reach, reach)
    envelope = objective.envelope.at(theta, schedule.sigma)
    state, _ = rows.sweep(
        begin, alpha, objective.radii, envelope=envelope, theta=theta, slopes=trivial.slopes
    )
    return theta, state, schedule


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
