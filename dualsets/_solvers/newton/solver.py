"""The linear solver: an augmented Lagrangian method with semismooth Newton steps.

Each row keeps a multiplier aᵢ = αᵢ/pᵢ. The inner problem is the primal with ℓ replaced by its Moreau
envelope around those multipliers, which is smooth whatever the loss. Once that is nearly solved, each aᵢ
moves to the envelope's slope at zᵢ and σ, the envelope's sharpness, grows. The loss enters only through
`_envelope_slope` and `_envelope_curvature`, and the data only through sums over blocks. A norm that is
not the Euclidean ball, and an adversary, have multipliers too and are smoothed in the same way.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import sparse

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import objective_size
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import PerBlock
from dualsets._solvers.newton.curvature import Curvature
from dualsets._solvers.newton.envelope import Move, RowSums, multipliers
from dualsets._solvers.newton.line_search import line_search
from dualsets._solvers.newton.objective import Objective
from dualsets._solvers.newton.reweighted import ReweightedSums
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.start import start_at
from dualsets._solvers.newton.steps import ball_step
from dualsets._solvers.newton.wide import WideHessian, wide_step
from dualsets._solvers.settings import Settings
from dualsets._utils.types import Array

MAX_STEPS = 1000
# The Hessian is formed up to this many columns. Beyond, rows must be in memory for conjugate gradients.
MAX_HESSIAN_COLUMNS = 8192
# Far rows swamp a column if they multiply its RMS by this.
_SWAMPED = 10.0


def is_wide(spec: Spec) -> bool:
    """Whether products with the Hessian are cheaper than forming and factoring it."""
    m, d = spec.data.X.shape
    cheaper = d > MAX_HESSIAN_COLUMNS or (d > 1000 and (m < d or sparse.issparse(spec.data.X)))
    return cheaper and spec.data.rows.in_memory


def newton_points(spec: Spec[ColumnSpace], settings: Settings) -> Iterator[Candidate]:
    """Yield better and better points, starting when they are likely to be within the tolerance."""
    rows, wide, limit = spec.space.rows, is_wide(spec), settings.max_iter or MAX_STEPS
    d, objective = rows.n_columns, Objective.of(spec)
    sums = (RowSums if spec.worst_mean is None else ReweightedSums)(spec, settings.warm)
    theta, state, schedule = start_at(spec, objective, sums, settings.warm)
    swamped = spec.space.scales > _SWAMPED * spec.space.units

    def candidates(n_iter: int) -> Iterator[Candidate]:
        slopes, _ = rows.sweep(multipliers, state, reads_rows=False)
        w, aim = objective.finish(theta[:d]) if n_iter else (theta[:d], None)
        point = sums.completed(Candidate(w, theta[d], theta[d + 1], slopes, n_iter, aim=aim))
        yield point
        # An entry so small that a norm has removed it may still be what holds a far row in place.
        if (spared := swamped & (w != theta[:d])).any():
            yield replace(point, coef=np.where(spared, theta[:d], w))

    if settings.warm.solution is not None and not spec.loss._smooth:
        # Along a path a hinge's multipliers often stay as they are.
        yield from candidates(0)
    move, multiplier, gap = Move(0.0, objective.envelope.at(theta, schedule.sigma)), 0.0, np.inf
    size = largest = peak = 0.0

    for n_iter in range(limit + 1):
        state, (gradient, hessian, dual_step, (mean_loss, fenchel_gap), squares) = sums.linearize(
            state, move, wide
        )
        sigma = schedule.sigma
        if move.before is not None:
            # The Fenchel gaps are the duality gap if the inner problem is solved. Where the sets meet, the
            # objective of a loss with no scale of its own fades with it, so earlier sizes count.
            primal = spec.primal_value(mean_loss, theta[d + 1], Vector.of(theta[:d]))
            fenchel_gap += objective.gap
            if np.isfinite(primal):
                largest = 0.0 if spec.trivial.size else max(largest, abs(primal))
                size = objective_size(spec, primal)
                gap = float(fenchel_gap) / size
                settings.report(n_iter, gap)
            # The gradient in w is −v, so far.
            near = settings.near and np.linalg.norm(gradient[:d]) < settings.near
            if gap <= settings.tol or fenchel_gap < 1e-3 * settings.tol * largest or near or n_iter == limit:
                yield from candidates(n_iter)
                schedule.refused()
        if n_iter == limit:
            return

        pieces: list[Curvature] = []
        for term in objective.terms:
            smoothed = term.at(theta, sigma)
            gradient, dual_step = gradient + smoothed.gradient, dual_step + smoothed.dual_step
            pieces.append(term.curvature(smoothed))
        gradient[:d] += objective.penalty * theta[:d]
        gradient = (gradient + objective.linear) * objective.free
        step, multiplier = _step(objective, schedule, theta[:d], gradient, hessian, pieces, multiplier)

        descent = -float(gradient @ step)
        state, length = _search(spec, sums, objective, state, schedule, theta, step, descent)
        theta = theta + length * step
        schedule.stepped(length, descent)
        rounding = 1e-15 * (abs(theta[d + 1]) + abs(spec.trivial.value) + (size if gap < 1 else 0.0))
        stuck = length * descent <= rounding or n_iter == limit - 1
        if stuck or schedule.solved(descent, dual_step, exact=length == 1 and not wide):
            before = objective.update(theta, sigma)
            schedule.updated(dual_step)
            if gap < 1e-3 * settings.tol:
                schedule.soften()
            else:
                schedule.sharpen(np.sqrt(squares))
            extent = np.abs(theta * objective.scales).max()
            stale = peak > 100 * extent
            peak = extent if stale else max(peak, extent)
            move = Move(
                length, objective.envelope.at(theta, schedule.sigma), before, theta if stale else None
            )
        else:
            move = Move(length, objective.envelope.at(theta, sigma))


def _step(
    objective: Objective,
    schedule: Schedule,
    w: Array,
    gradient: Array,
    hessian: Array | list[Curvature],
    pieces: list[Curvature],
    multiplier: float,
) -> tuple[Array, float]:
    """The damped step and the ball's multiplier. The rows' Hessian is formed, or in pieces if it is wide."""
    d, free, scales = len(w), objective.free, objective.scales
    residual = gradient / scales
    residual[:d] += multiplier * w / scales[:d]
    diagonal = schedule.damping(float(np.sqrt(residual @ residual))) * scales**2 + (1 - free)
    diagonal[:d] += objective.penalty
    if isinstance(hessian, list):
        return wide_step(
            WideHessian(hessian + pieces, free, diagonal, schedule.exact),
            gradient,
            w,
            objective.radius,
            multiplier,
        )
    for piece in pieces:
        hessian += piece.matrix()
    hessian[d:] *= free[d:, None]
    hessian[:, d:] *= free[d:]
    hessian.ravel()[:: len(hessian) + 1] += diagonal
    return ball_step(hessian, gradient, w, objective.radius, multiplier)


def _search(
    spec: Spec,
    sums: RowSums,
    objective: Objective,
    state: PerBlock,
    schedule: Schedule,
    theta: Array,
    step: Array,
    descent: float,
) -> tuple[PerBlock, float]:
    """The length to go along the step, and the state that holds the step's effect on each z."""
    rows, aimed, sigma = spec.space.rows, None, schedule.sigma

    def slopes(lengths: list[float]) -> list[float]:
        nonlocal aimed
        points = [theta + length * step for length in lengths]
        stops = [(t, objective.envelope.at(point, sigma)) for t, point in zip(lengths, points, strict=True)]
        if aimed is None:
            aimed, own = sums.aim(state, step, stops)
        else:
            own = sums.probe(aimed, step, stops)
        return [
            s + objective.slope(point, step, sigma) for s, point in zip(own.tolist(), points, strict=True)
        ]

    # A smooth loss nearly always takes the full step, so that more lengths would be wasted work.
    length = line_search(
        slopes, descent, 1 if rows.probes == 1 or spec.loss._smooth else rows.probes, schedule.risk
    )
    return aimed, length
