"""The linear solver's loop: semismooth Newton steps inside an augmented Lagrangian method.

Each row keeps a multiplier aᵢ = αᵢ/pᵢ. The inner problem is the primal with ℓ replaced by its Moreau
envelope around those multipliers, which is smooth whatever the loss. Once that is nearly solved, each aᵢ
moves to the envelope's slope at zᵢ and σ, the penalty parameter, grows (Rockafellar, Mathematics of
Operations Research 1, 1976; Li, Sun and Toh, SIAM Journal on Optimization 28, 2018). A norm that is not the
Euclidean ball, and an adversary, have multipliers too and are smoothed in the same way. The data enters only
through sums over blocks.

A value that has just left its kink has no curvature, and a step that ignored it would soon run into the kink
again. So the Hessian takes a secant there, back towards the multiplier, much as a primal–dual Newton method
does (Chan, Golub and Mulet, SIAM Journal on Scientific Computing 20, 1999). It fades as steps succeed.

Where nothing needs smoothing, σ is in effect infinite and this is Newton's method itself.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import isfinite

import numpy as np
from scipy import sparse

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import objective_size
from dualsets._model.regularizers import Vector
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._norms import L1
from dualsets._rows.base import PerBlock
from dualsets._rows.local import row_size
from dualsets._rows.matrix import MAX_HESSIAN_COLUMNS
from dualsets._solvers.newton.curvature import Detail
from dualsets._solvers.newton.envelope import Move, RowSums, multipliers
from dualsets._solvers.newton.line_search import line_search
from dualsets._solvers.newton.objective import Objective
from dualsets._solvers.newton.proximal import ProximalSteps
from dualsets._solvers.newton.reweighted import ReweightedSums
from dualsets._solvers.newton.start import Kept, start_at
from dualsets._solvers.newton.steps import CholeskySteps, Quadratic, Steps
from dualsets._solvers.newton.wide import ConjugateGradientSteps
from dualsets._solvers.settings import Settings
from dualsets._utils.types import Array

MAX_STEPS = 1000
# Without smoothing it gives up after so many steps, or so many that gain only rounding or are refused.
_UNSMOOTHED_STEPS, _IDLE_STEPS = 40, 4
# A Hessian of so many products costs more than the extra steps that keeping an old one takes.
_DEAR_HESSIAN = 4e6
# Up to so many entries, a Hessian is held in pieces, and formed only if a step follows.
_HELD_PIECES = 2**21
# Far rows swamp a column if they multiply its RMS by this.
_SWAMPED = 10.0


def is_wide(spec: Spec) -> bool:
    """Whether products with the Hessian are cheaper than forming and factoring it."""
    m, d = spec.data.X.shape
    cheaper = d > MAX_HESSIAN_COLUMNS or (d > 1000 and (m < d or sparse.issparse(spec.data.X)))
    return cheaper and spec.data.rows.in_memory


def needs_smoothing(spec: Spec) -> bool:
    """Whether it has a kink that a step cannot take as it is, or is so wide that smoothing helps."""
    regularizer = spec.regularizer
    if not spec.loss._smooth or spec.adversary or spec.worst_mean or spec.constraints:
        return True
    if regularizer.norm == L1() and regularizer.norm_penalty:
        return not spec.data.rows.in_memory
    return not spec.plain or is_wide(spec)


def newton_points(spec: Spec[ColumnSpace], settings: Settings) -> Iterator[Candidate]:
    """Yield better and better points, starting when they are likely to be within the tolerance.

    Newton's method itself goes first where it can. It is quicker, and less sure on extreme scales.
    """
    done, limit = 0, settings.max_iter or MAX_STEPS
    if not needs_smoothing(spec):
        run = Newton(spec, settings, smoothing=False)
        yield from run.points(0, min(limit, _UNSMOOTHED_STEPS))
        done = run.n_iter
    if done < limit:
        yield from Newton(spec, settings, smoothing=True).points(done, limit)


class Newton:
    """One run: θ, the rows' `state`, and the `move` of which the rows have yet to hear."""

    def __init__(self, spec: Spec[ColumnSpace], settings: Settings, smoothing: bool) -> None:
        self.spec, self.settings, self.rows, self.smoothing = spec, settings, spec.space.rows, smoothing
        self.objective, last = Objective.of(spec, smoothing), settings.warm.take(Kept)
        last = last if last is not None and last.serves(spec, self.objective) else None
        self.steps = self._new_steps() if last is None else last.steps
        self.sums = (RowSums if spec.worst_mean is None else ReweightedSums)(spec, settings.warm)
        self.theta, self.state, self.schedule = start_at(spec, self.objective, self.sums, settings, last)
        settings.warm.keep(Kept(spec, self.objective, self.steps))
        envelope = self.objective.envelope.at(self.theta, self.schedule.sigma)
        self.move, self.n_iter = Move(0.0, envelope, self._detail(), None if smoothing else envelope), 0
        # The largest objective and the largest entry of θ so far, and the steps that gained only rounding.
        self._largest, self._peak, self._idle = 0.0, 0.0, 0

    def _new_steps(self) -> Steps:
        if self.objective.lasso:
            return ProximalSteps(self.spec)
        if is_wide(self.spec):
            return ConjugateGradientSteps()
        if not self.rows.in_memory:
            return CholeskySteps(in_pieces=False)
        X = self.spec.space.block.load(single=True)
        dear = X.shape[0] * row_size(X) ** 2 > _DEAR_HESSIAN
        return CholeskySteps(
            in_pieces=not self.smoothing or X.size <= _HELD_PIECES,
            keeps=dear and not self.smoothing,
            samples=dear and not sparse.issparse(X),
        )

    def _detail(self) -> Detail:
        return Detail(self.schedule.secant, len(self.theta) * self.steps.sample(self.schedule))

    def points(self, first: int, limit: int) -> Iterator[Candidate]:
        if self.settings.warm.solution is not None and not self.spec.loss._smooth:
            # Along a path a hinge's multipliers often stay as they are.
            yield from self._candidates()
        for self.n_iter in range(first, limit + 1):
            last = self.n_iter == limit or self._idle >= _IDLE_STEPS
            with np.errstate(all=None if self.smoothing else "ignore"):
                model, dual_step, spread, promising = self._linearize()
            if not (self.smoothing or np.isfinite(model.gradient).all()):
                return
            slopes = (
                None if promising or self.move.length != 1 else self.steps.dual_point(model, self.schedule)
            )
            if promising or slopes or last:
                yield from self._candidates(slopes)
                self.schedule.refused(self._zeroing())
                self._idle += not self.smoothing
            if last:
                return
            with np.errstate(all=None if self.smoothing else "ignore"):
                step = self.steps.find(model, self.schedule)
                length, descent = self._search(model, step)
            self.theta = self.theta + length * step
            self._advance(length, descent, dual_step, spread, ending=self.n_iter == limit - 1)

    def _candidates(self, slopes: PerBlock | None = None) -> Iterator[Candidate]:
        d, theta, space = self.rows.n_columns, self.theta, self.spec.space
        slopes = slopes or self.rows.sweep(multipliers, self.state, reads_rows=False)[0]
        w, scenario, pushes = (
            self.objective.finish(theta[:d]) if self.move.before else (theta[:d], None, None)
        )
        point = Candidate(
            w, theta[d], theta[d + 1], slopes, self.n_iter, scenario=scenario, multipliers=pushes
        )
        yield (point := self.sums.completed(point))
        # An entry so small that a norm has removed it may still be what holds a far row in place.
        if (spared := (space.scales > _SWAMPED * space.units) & (w != theta[:d])).any():
            yield replace(point, coef=np.where(spared, theta[:d], w))

    def _zeroing(self) -> float:
        """About the most that the candidate's exact zeros can add to the objective."""
        w, slope = self.theta[: self.rows.n_columns], np.abs(self.spec.trivial.slopes).max()
        return float(slope * np.linalg.norm((self.objective.finish(w)[0] - w) * self.spec.space.scales))

    def _linearize(self) -> tuple[Quadratic, float, float, bool]:
        """Make the move. Returns the model, Σ pᵢΔaᵢ², the RMS of z, and whether the point is `_promising`."""
        objective, theta, d = self.objective, self.theta, self.rows.n_columns
        self.state, sums = self.sums.linearize(self.state, self.move, self.steps.in_pieces)
        gradient, hessian, dual_step, bend, (mean_loss, fenchel_gap), squares = sums
        promising = self.move.before is not None and self._promising(gradient, mean_loss, fenchel_gap)
        # The rows' curvatures sum to σ times the weight of those at a kink.
        self.schedule.surplus = bend / self.schedule.sigma * self.spec.data.X.shape[0] / len(theta)
        pieces = []
        for term in objective.terms:
            smoothed = term.at(theta, self.schedule.sigma, self.move.detail.secant)
            gradient, dual_step = gradient + smoothed.gradient, dual_step + smoothed.dual_step
            pieces += term.curvature(smoothed, self.schedule.sigma)
        gradient[:d] += objective.penalty * theta[:d]
        gradient = (gradient + objective.linear) * objective.free
        model = Quadratic(objective, theta, self.state, gradient, hessian, pieces)
        return model, dual_step, float(np.sqrt(squares)), promising

    def _promising(self, gradient: Array, mean_loss: float, fenchel_gap: float) -> bool:
        """After an update, from the rows' gradient: whether a certificate is likely to succeed."""
        spec, settings, d = self.spec, self.settings, self.rows.n_columns
        w, v = Vector.of(self.theta[:d]), Vector.of(-gradient[:d])
        if not np.isfinite(primal := spec.primal_value(mean_loss, self.theta[d + 1], w)):
            return False
        size = objective_size(spec, primal)
        if self.smoothing:
            # The Fenchel gaps are the duality gap if the inner problem is solved.
            gap, goal = fenchel_gap + self.objective.gap, settings.tol
        else:
            gap = _residual_gap(spec, w, v, gradient[d:], mean_loss, size)
            goal = self.steps.goal * settings.tol
        self.schedule.measured(float(gap) / size, size)
        settings.report(self.n_iter, self.schedule.gap)
        # Where the sets meet, the objective of a loss with no scale of its own fades, so earlier sizes count.
        self._largest = 0.0 if spec.trivial.size else max(self._largest, abs(primal))
        return gap <= max(goal * size, 1e-3 * goal * self._largest) or v.length < settings.near

    def _search(self, model: Quadratic, step: Array) -> tuple[float, float]:
        """The length to go along the step, and minus the slope at 0. The state learns the step's effect."""
        objective, rows, theta, sigma = self.objective, self.rows, self.theta, self.schedule.sigma
        chord, first = objective.chord(theta, step), True

        def slopes(lengths: list[float]) -> list[float]:
            nonlocal first
            points = [theta + length * step for length in lengths]
            stops = [
                (t, objective.envelope.at(point, sigma)) for t, point in zip(lengths, points, strict=True)
            ]
            if first:
                (self.state, sums), first = self.sums.probe_first(self.state, step, stops), False
            else:
                sums = self.sums.probe(self.state, step, stops)
            sums = sums + [chord + objective.slope(point, step, sigma) for point in points]
            return [slope if isfinite(slope) else np.inf for slope in sums.tolist()]

        # A smooth loss nearly always takes the full step, so that more lengths would be wasted work.
        probes = 1 if rows.probes == 1 or self.spec.loss._smooth else rows.probes
        descent = -float(model.gradient @ step) - chord
        return line_search(slopes, descent, probes, self.schedule.risk), descent

    def _advance(self, length: float, descent: float, dual_step: float, spread: float, ending: bool) -> None:
        """After a step: update the multipliers and σ if the inner problem is solved, and set the move."""
        objective, schedule, theta, spec = self.objective, self.schedule, self.theta, self.spec
        schedule.stepped(length, descent)
        terms = abs(theta[self.rows.n_columns + 1]) + abs(spec.trivial.value) * schedule.mass
        idle = length * descent <= 1e-15 * (terms + (schedule.size if schedule.gap < 1 else 0.0))
        solved = idle or ending or schedule.solved(descent, dual_step, length == 1 and self.steps.exact)
        if self.smoothing and not solved:
            self.move = Move(length, objective.envelope.at(theta, schedule.sigma), self._detail())
            return
        before, deflation = objective.update(theta, schedule.sigma), 1.0
        if self.smoothing:
            schedule.updated(dual_step, spread, self.steps.exact)
            if not spec.offsets.fit_margin and spec.trivial.value > 0:
                objective.deflate(deflation := schedule.deflate(spec.trivial.value))
        else:
            self._idle += idle
        extent = np.abs(theta * objective.scales).max()
        stale = self._peak > 100 * extent
        self._peak = extent if stale else max(self._peak, extent)
        now = objective.envelope.at(theta, schedule.sigma)
        self.move = Move(length, now, self._detail(), before, theta if stale else None, deflation)


def _residual_gap(spec: Spec, w: Vector, v: Vector, sums: Array, mean_loss: float, size: float) -> float:
    """About the gap at the loss's own slopes: R(w) + R*(v) − w·v, and what repairing α would cost.

    `sums` is the rows' gradient in (b, ρ).
    """
    regularizer, share = spec.regularizer, spec.regularizer.dual_inward(v)
    gap = regularizer.value(w) + regularizer.conjugate(v.scaled(share)) + (1 - share) ** 2 * mean_loss
    imbalance = (sums - [0.0, 2.0]) * spec.offsets.free / (spec.data.masses @ np.abs(spec.trivial.slopes))
    assert w.coordinates is not None and v.coordinates is not None
    return float(abs(gap - share * (w.coordinates @ v.coordinates)) + 10 * size * imbalance @ imbalance)
