"""The linear solver: an augmented Lagrangian method with semismooth Newton steps.

Each row keeps a multiplier aᵢ = αᵢ/pᵢ. The inner problem is the primal with ℓ replaced by its Moreau
envelope around those multipliers, which is smooth whatever the loss. Once that is nearly solved, each aᵢ
moves to the envelope's slope at zᵢ and σ, the envelope's sharpness, grows. The loss enters only through
`_envelope_slope` and `_envelope_curvature`, and the data only through sums over blocks.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from dualsets._certificate.certify import Candidate, objective_size
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import PerBlock
from dualsets._solvers.newton.envelope import Move, aim, begin, curvature, linearize, multipliers, probe
from dualsets._solvers.newton.line_search import line_search
from dualsets._solvers.newton.schedule import Schedule
from dualsets._solvers.newton.steps import ball_step
from dualsets._solvers.newton.wide import WideHessian, wide_step
from dualsets._solvers.settings import Settings
from dualsets._solvers.trail import predict
from dualsets._utils.types import Array

MAX_STEPS = 1000
# The Hessian is formed up to this many columns. Beyond, rows must be in memory for conjugate gradients.
MAX_HESSIAN_COLUMNS = 8192


def is_wide(spec: Spec) -> bool:
    """Whether products with the Hessian are cheaper than forming and factoring it."""
    m, d = spec.data.X.shape
    cheaper = d > MAX_HESSIAN_COLUMNS or (d > 1000 and (m < d or sparse.issparse(spec.data.X)))
    return cheaper and spec.data.rows.in_memory


def newton_points(spec: Spec[ColumnSpace], settings: Settings) -> Iterator[Candidate]:
    """Yield better and better points, starting when they are likely to be within the tolerance."""
    rows, wide, limit = spec.space.rows, is_wide(spec), settings.max_iter or MAX_STEPS
    d, penalty, radius = rows.n_columns, spec.regularizer.penalty, spec.regularizer.radius
    free = np.concatenate([np.ones(d), spec.offsets.free])
    scales = np.concatenate([np.where(spec.space.scales > 0, spec.space.scales, 1.0), [1, 1]])
    theta, state, schedule = _start(spec, settings)
    if settings.start is not None and not spec.loss._smooth:
        # Along a path a hinge's multipliers often stay as they are.
        slopes, _ = rows.sweep(multipliers, state, reads_rows=False)
        yield Candidate(theta[:d], theta[d], theta[d + 1], slopes, 0)
    move, multiplier, gap = Move(0.0, schedule.sigma), 0.0, np.inf
    size = largest = peak = 0.0

    for n_iter in range(limit + 1):
        state, (gradient, hessian, dual_step, mean_loss, fenchel_gap, squares) = rows.sweep(
            linearize, state, loss=spec.loss, move=move, wide=wide
        )
        w, sigma = theta[:d], schedule.sigma
        if move.new_sigma:
            # The rows' Fenchel gap is the duality gap if the inner problem is solved. Where the sets meet,
            # the objective of a loss with no scale of its own fades with it, so earlier sizes count.
            primal = spec.primal_value(mean_loss, theta[-1], Vector.of(w))
            if np.isfinite(primal):
                largest = 0.0 if spec.trivial.size else max(largest, abs(primal))
                size = objective_size(spec, primal)
                gap = float(fenchel_gap) / size
                settings.report(n_iter, gap)
            # The gradient in w is −v, so far.
            near = settings.near and np.linalg.norm(gradient[:d]) < settings.near
            if gap <= settings.tol or fenchel_gap < 1e-3 * settings.tol * largest or near or n_iter == limit:
                slopes, _ = rows.sweep(multipliers, state, reads_rows=False)
                yield Candidate(w.copy(), theta[d], theta[d + 1], slopes, n_iter)
        if n_iter == limit:
            return

        gradient[:d] += penalty * w
        gradient[-1] -= 2
        gradient *= free
        residual = gradient / scales
        residual[:d] += multiplier * w / scales[:d]
        diagonal = schedule.damping(np.sqrt(residual @ residual)) * scales**2 + (1 - free)
        diagonal[:d] += penalty
        if wide:
            weights = rows.sweep(curvature, state, reads_rows=False, loss=spec.loss, sigma=sigma)[0]
            operator = WideHessian(spec.space.block, np.concatenate(weights), free[d:], diagonal)
            step, multiplier = wide_step(operator, gradient, w, radius, multiplier)
        else:
            if not spec.offsets.geometric:
                hessian *= free * free[:, None]
            hessian.ravel()[:: d + 3] += diagonal
            step, multiplier = ball_step(hessian, gradient, w, radius, multiplier)

        descent = -float(gradient @ step)
        state, length = _search(spec, state, sigma, w, step, descent)
        theta = theta + length * step
        schedule.stepped(length)
        move = Move(length, sigma)
        rounding = 1e-15 * (abs(theta[-1]) + abs(spec.trivial.value) + (size if gap < 1 else 0.0))
        stuck = descent <= rounding or length == 0 or n_iter == limit - 1
        if stuck or schedule.solved(descent, dual_step, exact=length == 1 and not wide):
            schedule.updated(dual_step)
            if gap < 1e-3 * settings.tol:
                schedule.soften()
            else:
                schedule.sharpen(np.sqrt(squares))
            extent = np.abs(theta * scales).max()
            stale = peak > 100 * extent
            peak = extent if stale else max(peak, extent)
            move = Move(length, sigma, schedule.sigma, theta if stale else None)


def _start(spec: Spec[ColumnSpace], settings: Settings) -> tuple[Array, PerBlock, Schedule]:
    """θ, the rows' state and the schedule, at w = 0 or at an earlier solution."""
    space, rows, trivial, start = spec.space, spec.space.rows, spec.trivial, settings.start
    theta = np.r_[np.zeros(rows.n_columns), trivial.intercept, trivial.margin]
    pull = (spec.data.masses * trivial.slopes * [1, -1]) @ space.moments.class_means
    # How far the scores spread if w goes along the first pull as far as the regularizer lets it.
    norm = float(np.linalg.norm(pull))
    reach = 0.0
    if norm:
        length = spec.regularizer.length(norm)
        reach = length * np.linalg.norm(pull / norm * spec.space.scales)
    reach = max(reach, 1e-3 * spec.reach, 1e-6 * np.abs(theta[-2:]).max()) or 1.0
    if trivial.size and not (spec.offsets.fit_margin and np.isfinite(spec.loss.conjugate_domain[1])):
        # Here large scores earn nothing, however much room the regularizer leaves.
        reach = min(reach, 30 * (1 + abs(trivial.margin)))
    sharpness, alpha = 1.0, None
    if start is not None and start.coef is not None and start.coef.any():
        guess = predict(spec, start, theta.shape) if spec.loss._smooth else None
        w, intercept, margin = (
            np.split(guess[0], [-2, -1]) if guess else (start.coef, start.intercept, start.margin)
        )
        room = spec.regularizer.radius / (float(np.linalg.norm(w)) or 1.0)
        # With ρ fitted, a hinge's whole solution grows with the ball, about its kink.
        grows = spec.offsets.fit_margin and not spec.loss._smooth and room < np.inf
        stretch = room if grows else min(room, 1.0)
        offsets = (
            stretch * (intercept + w @ space.origin),
            trivial.margin + stretch * (margin - trivial.margin),
        )
        theta = np.r_[stretch * w, np.hstack(offsets) * spec.offsets.free]
        reach = max(float(np.linalg.norm(theta[:-2] * spec.space.scales)), 1e-3 * reach)
        sharpness, alpha = 1e4 if spec.loss._smooth else 16.0, rows.scatter(start.alpha)
    state, _ = rows.sweep(begin, alpha, theta=theta, slopes=trivial.slopes, domain=spec.loss.conjugate_domain)
    return theta, state, Schedule(sharpness / reach, reach)


def _search(
    spec: Spec, state: PerBlock, sigma: float, w: Array, step: Array, descent: float
) -> tuple[PerBlock, float]:
    """The length to go along the step, and the state that holds the step's effect on each z."""
    rows, penalty, dw = spec.space.rows, spec.regularizer.penalty, step[:-2]
    constant, rate = float(penalty * (w @ dw) - 2 * step[-1]), float(penalty * (dw @ dw))
    aimed = None

    def slopes(lengths: list[float]) -> list[float]:
        nonlocal aimed
        if aimed is None:
            aimed, (sums,) = rows.sweep(aim, state, step=step, loss=spec.loss, sigma=sigma, lengths=lengths)
        else:
            _, (sums,) = rows.sweep(
                probe, aimed, reads_rows=False, loss=spec.loss, sigma=sigma, lengths=lengths
            )
        return [total + constant + rate * t for total, t in zip(sums.tolist(), lengths, strict=True)]

    # A smooth loss nearly always takes the full step, so that more lengths would be wasted work.
    length = line_search(slopes, descent, 1 if rows.probes == 1 or spec.loss._smooth else rows.probes)
    return aimed, length
