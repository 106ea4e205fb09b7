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
from dualsets._model.problem import Problem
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


def is_wide(problem: Problem) -> bool:
    """Whether products with the Hessian are cheaper than forming and factoring it."""
    rows = problem._rows
    m, d = problem.X.shape
    if not rows.in_memory:
        if d > MAX_HESSIAN_COLUMNS:
            rows.whole(f"A fit on more than {MAX_HESSIAN_COLUMNS} columns")
        return False
    return d > MAX_HESSIAN_COLUMNS or (d > 1000 and (m < d or sparse.issparse(problem.X)))


def newton(problem: Problem, settings: Settings) -> Iterator[Candidate]:
    """Yield better and better points, starting when they are likely to be within the tolerance."""
    rows, wide, limit = problem._rows, is_wide(problem), settings.max_iter or MAX_STEPS
    d, penalty = rows.n_columns, problem.penalty or 0.0
    free = np.concatenate([np.ones(d), [problem.fit_intercept, problem.fit_margin]])
    scales = np.concatenate([np.where(problem._column_scales > 0, problem._column_scales, 1.0), [1, 1]])
    theta, state, schedule = _start(problem, settings)
    if settings.start is not None and not problem.loss._smooth:
        # Along a path a hinge's multipliers often stay as they are.
        slopes, _ = rows.sweep(multipliers, state, reads_rows=False)
        yield Candidate(theta[:d], theta[d], theta[d + 1], slopes, 0)
    move, multiplier, gap = Move(0.0, schedule.sigma), 0.0, np.inf
    size = largest = peak = 0.0

    for n_iter in range(limit + 1):
        state, (gradient, hessian, drift, mean_loss, slack, squares) = rows.sweep(
            linearize, state, loss=problem.loss, move=move, wide=wide
        )
        w, sigma = theta[:d], schedule.sigma
        if move.renewed:
            # `slack` is the duality gap if the inner problem is solved exactly. Where the sets meet, the
            # objective of a loss with no scale of its own fades with it, so an earlier size counts too.
            primal = problem._primal_value(mean_loss, theta[-1], float(w @ w))
            if np.isfinite(primal):
                largest = 0.0 if problem._trivial.size else max(largest, abs(primal))
                size = objective_size(problem, primal)
                gap = float(slack) / size
                settings.report(n_iter, gap)
            # The gradient in w is −v, so far.
            near = settings.near and np.linalg.norm(gradient[:d]) < settings.near
            if gap <= settings.tol or slack < 1e-3 * settings.tol * largest or near or n_iter == limit:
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
            weights = rows.sweep(curvature, state, reads_rows=False, loss=problem.loss, sigma=sigma)[0]
            operator = WideHessian(rows.whole("A wide fit"), np.concatenate(weights), free[d:], diagonal)
            step, multiplier = wide_step(operator, gradient, w, problem.radius, multiplier)
        else:
            if not problem._geometric:
                hessian *= free * free[:, None]
            hessian.ravel()[:: d + 3] += diagonal
            step, multiplier = ball_step(hessian, gradient, w, problem.radius, multiplier)

        descent = -float(gradient @ step)
        state, length = _search(problem, state, sigma, w, step, descent)
        theta = theta + length * step
        schedule.stepped(length)
        move = Move(length, sigma)
        rounding = 1e-15 * (abs(theta[-1]) + abs(problem._trivial.value) + (size if gap < 1 else 0.0))
        stuck = descent <= rounding or length == 0 or n_iter == limit - 1
        if stuck or schedule.solved(descent, drift, exact=length == 1 and not wide):
            schedule.renewed(drift)
            if gap < 1e-3 * settings.tol:
                schedule.soften()
            else:
                schedule.sharpen(np.sqrt(squares))
            extent = np.abs(theta * scales).max()
            stale = peak > 100 * extent
            peak = extent if stale else max(peak, extent)
            move = Move(length, sigma, schedule.sigma, theta if stale else None)


def _start(problem: Problem, settings: Settings) -> tuple[Array, PerBlock, Schedule]:
    """θ, the rows' state and the schedule, at w = 0 or at an earlier solution."""
    (rows, moments, origin), trivial, start = problem._frame, problem._trivial, settings.start
    theta = np.r_[np.zeros(rows.n_columns), trivial.intercept, trivial.margin]
    pull = (problem._data.masses * trivial.slopes * [1, -1]) @ moments.class_means
    # How far the scores spread if w goes along the first pull as far as the regularizer lets it.
    norm = np.linalg.norm(pull)
    reach = 0.0
    if norm:
        length = problem.radius or norm / (problem.penalty or 1.0)
        reach = length * np.linalg.norm(pull / norm * problem._column_scales)
    reach = max(reach, 1e-3 * problem._reach, 1e-6 * np.abs(theta[-2:]).max()) or 1.0
    if trivial.size and not (problem.fit_margin and np.isfinite(problem.loss.conjugate_domain[1])):
        # Here large scores earn nothing, however much room the regularizer leaves.
        reach = min(reach, 30 * (1 + abs(trivial.margin)))
    sharpness, alpha = 1.0, None
    if start is not None and start.coef is not None and start.coef.any():
        guess = predict(problem, start, theta.shape) if problem.loss._smooth else None
        w, intercept, margin = (
            np.split(guess[0], [-2, -1]) if guess else (start.coef, start.intercept, start.margin)
        )
        length = float(np.linalg.norm(w)) or 1.0
        # With ρ fitted, a hinge's whole solution grows with the ball, about its kink.
        grows = problem.fit_margin and not problem.loss._smooth and problem.radius is not None
        stretch = min(np.inf if grows else 1.0, (problem.radius or length) / length)
        intercept = (intercept + w @ origin) * problem.fit_intercept
        margin = trivial.margin + stretch * (margin - trivial.margin) if problem.fit_margin else 0.0
        theta = np.r_[stretch * w, stretch * intercept, margin]
        reach = max(float(np.linalg.norm(theta[:-2] * problem._column_scales)), 1e-3 * reach)
        sharpness, alpha = 1e4 if problem.loss._smooth else 16.0, rows.scatter(start.alpha)
    state, _ = rows.sweep(
        begin, alpha, theta=theta, slopes=trivial.slopes, domain=problem.loss.conjugate_domain
    )
    return theta, state, Schedule(sharpness / reach, reach)


def _search(
    problem: Problem, state: PerBlock, sigma: float, w: Array, step: Array, descent: float
) -> tuple[PerBlock, float]:
    """The length to go along the step, and the state that holds the step's effect on each z."""
    rows, penalty, dw = problem._rows, problem.penalty or 0.0, step[:-2]
    constant, rate = float(penalty * (w @ dw) - 2 * step[-1]), float(penalty * (dw @ dw))
    aimed = None

    def slopes(lengths: list[float]) -> list[float]:
        nonlocal aimed
        if aimed is None:
            aimed, (sums,) = rows.sweep(
                aim, state, step=step, loss=problem.loss, sigma=sigma, lengths=lengths
            )
        else:
            _, (sums,) = rows.sweep(
                probe, aimed, reads_rows=False, loss=problem.loss, sigma=sigma, lengths=lengths
            )
        return [total + constant + rate * t for total, t in zip(sums.tolist(), lengths, strict=True)]

    # A smooth loss nearly always takes the full step, so that more lengths would be wasted work.
    length = line_search(slopes, descent, 1 if rows.probes == 1 or problem.loss._smooth else rows.probes)
    return aimed, length
