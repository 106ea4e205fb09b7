"""The search for the penalty μ, and with label flips for the price λ, at which the dual spends its budget.

With μ/2·‖w‖² in place of the norm's penalty, and the loss `Flipped` at the charge κλ, the problem is a plain
one. Its solution is the optimum sought once κ·Σ pᵢqᵢ + ‖v‖/L = ε and L·‖w‖ = λ. If flips take the whole
budget, μ falls to 0 and L·‖w‖ stays below λ. Without flips it is ‖v‖ = norm_penalty + penalty·‖w‖.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import objective_size
from dualsets._certificate.solution import Solution
from dualsets._losses.flipped import Flipped, critical_charges, flip_gains
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.regularizers import Penalty
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._solvers.penalty_search.secant import Secant
from dualsets._solvers.penalty_search.trials import ELASTICITY, NEAR, Point, Trial, balanced, between
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart, Waypoint

# The most plain problems that are solved, and the most that the dual solver may fall short on.
_MAX_SOLVES, _MAX_SHORT = 200, 2
# A plain problem's gap is this share of residual²·‖v‖·‖w‖. Up to a half, the residual's sign is sure.
_NOISE = 0.1
# log μ stays this close to that of the rows' squared spread.
_RANGE = 40.0

# Solves a plain problem, and leaves its solution in the warm start.
Drive = Callable[[Spec, str, Settings], Solution]


class Stalled(Exception):
    """A limit of the search is reached."""


@dataclass
class Memo:
    """What a search leaves for the next on a path: x = log μ, and d log ‖v‖ / dx, at this `budget`."""

    warm: WarmStart
    budget: float
    x: float
    elasticity: float = ELASTICITY


@dataclass
class Ball:
    """The search for μ at a given λ, as `_fit_ball` leaves it for the next λ.

    x is log μ, `slope` is the inner residual's in it, and `coupling` is how the outer one moves with that.
    `weight` is the room's in both.
    """

    x: float
    slope: float
    coupling: float = 0.0
    weight: float = 2.0


class Search:
    """A trial's residual is log(spent / budget). The plain problems are solved as exactly as it needs."""

    def __init__(self, spec: Spec[KernelSpace], settings: Settings, drive: Drive) -> None:
        self._drive = drive
        self._spec, self._settings, self._budget = spec, settings, spec.regularizer.norm_penalty
        self._flips = spec.adversary if isinstance(spec.adversary, LabelFlips) else None
        # κλ for each unit of ‖w‖.
        self._rate = self._flips.cost * largest_slope(spec.loss) if self._flips else np.inf
        self._n_iter = self._solves = self._short = 0
        self._trials: list[Trial] = []
        self._latest: Trial | None = None
        # As of the latest trial: the sizes of the objective, of the plain one, and of the budget's term.
        self._size = self._plain_size = self._weight = spec.trivial.size or 1.0
        # The share of the tolerance that a plain problem's gap may take.
        self._share = 0.3
        self._memo = self._start()

    def _start(self) -> Memo:
        space, warm, budget = self._spec.space, self._settings.warm, self._budget
        if (memo := warm.take(Memo)) and warm.solution is not None:
            growth = np.log(budget / memo.budget) / max(memo.elasticity, 0.3)
            return replace(memo, budget=budget, x=memo.x + np.clip(growth, -5, 5))
        # The norm's penalty is often about a tenth of the objective.
        spread = space.spread or 1.0
        length = np.clip(0.1 * self._size / budget, 1 / spread, 30 / spread)
        if warm.solution is not None and (located := space.locate(warm.solution._function)):
            length = space.weigh(located[0])[0].length or length
        return Memo(WarmStart(warm.solution, warm.waypoints, on_path=True), budget, np.log(budget / length))

    def candidates(self) -> Iterator[Candidate]:
        """Better and better points. At a limit it ends on the one that it has."""
        self._settings.warm.keep(self._memo)
        try:
            yield from self._with_flips((yield from self._without_flips()))
        except Stalled:
            assert self._latest is not None
            yield balanced(self._spec, [*self._trials, self._latest], self._n_iter)

    def _without_flips(self) -> Generator[Candidate, None, Trial]:
        """Find μ for the loss itself. It ends only on a trial at which a flip would pay."""
        secant, x, expected = Secant(self._memo.elasticity), self._memo.x, 0.05
        if self._memo.warm.solution is None:
            # A rough solve only moves the start, since its residual may even have the wrong sign.
            residual = self._solve(x, None, 1.0, rough=True).residual
            x, expected = x - np.clip(residual / secant.slope, -2, 2), max(_after_a_step(residual), 0.02)
        while True:
            trial = self._solve(x, None, expected)
            if trial.residual < 0.5 and self._flip_pays(trial):
                return trial
            yield from self._offer(trial, secant)
            x, expected = secant.next(x, trial.residual), _after_a_step(trial.residual)
            self._memo.elasticity = min(secant.slope, 1.0)

    def _flip_pays(self, trial: Trial) -> bool:
        if self._flips is None:
            return False
        z = -self._spec.space.block.y * (trial.point.scores / trial.penalty + trial.point.offsets[0])
        return bool(flip_gains(self._spec.loss, z).max() > self._rate * trial.length)

    def _with_flips(self, start: Trial) -> Iterator[Candidate]:
        """Find the charge κλ. The objective is convex in λ, and its slope is ε less what is spent."""
        self._trials.clear()
        critical = critical_charges(self._spec.loss)
        # At the first critical charge nearly every row is at a kink, which makes it the dearest to try.
        charge = max(self._rate * start.length, *1.4 * critical[:1], 1e-3 * self._size)
        secant, ball = Secant(1.5), Ball(np.log(start.penalty), 0.4)
        expected, trend, step, x = 1.0, -1.0, 0.0, ball.x
        while True:
            trial, residual = self._fit_ball(Flipped(self._spec.loss, charge), ball, expected)
            yield from self._offer(trial, secant)
            if secant.one_sided and ball.weight < 1e3:
                # The bracket's other end may be wrong, since the residual need not rise with μ after all.
                ball.weight *= 10
                secant.reopen()
            target = float(np.exp(secant.next(np.log(charge), -residual)))
            # What is spent jumps at a critical charge, which is therefore often the root.
            crossed = critical[(critical - charge) * (critical - target) < 0]
            target = min(crossed, key=lambda each: abs(each - charge), default=target)
            if step:
                trend = float(np.clip((ball.x - x) / step, -10, 10))
            step, x, charge = np.log(target / charge), ball.x, target
            ball.x, expected = x + np.clip(trend * step, -3, 3), _after_a_step(residual)

    def _fit_ball(self, loss: Flipped, ball: Ball, expected: float) -> tuple[Trial, float]:
        """A trial that tells on which side the optimal λ is, and the residual that stands for how far.

        Both the residual and the room log(λ / L‖w‖) rise with μ. Where their signs differ, the residual's is
        the same as where there is no room. Either may be flat in μ, so this looks for the root of their mean.
        """
        secant, radius, last = Secant(ball.slope), loss.charge / self._rate, None
        while True:
            trial = self._solve(ball.x, loss, expected)
            room, residual = np.log(radius / max(trial.length, 1e-12 * radius)), trial.residual
            # What complementary slackness leaves of the gap, for each unit of μ.
            slack, allowed = trial.length * abs(radius - trial.length), self._allowed(residual)
            if trial.penalty * slack <= allowed and room > -NEAR:
                return trial, residual
            mean = (residual + ball.weight * room) / (1 + ball.weight)
            half = (residual - ball.weight * room) / 2
            if last is not None and abs(mean - last[0]) > 0.1 * abs(last[0]):
                ball.coupling = float(np.clip((half - last[1]) / (mean - last[0]), -ball.weight, ball.weight))
            x = secant.next(ball.x, mean)
            if abs(mean) * (1 + ball.weight) <= 1.4 * abs(half):
                ball.x, ball.slope = x, float(np.clip(secant.slope, 0.05, 1))
                return trial, half - mean * ball.coupling
            ball.x, last, expected = x, (mean, half), residual
            if room > 0:
                ball.x = max(x, np.log(allowed / 2 / max(slack, 1e-300)))

    def _offer(self, trial: Trial, secant: Secant[float]) -> Iterator[Candidate]:
        """The point so far, if it may do. If it meets the budget and does not, the solves tighten."""
        self._trials.append(trial)
        miss = min(abs(trial.excess), secant.width)
        # Until a trial overspends, each may prove that w = 0 is optimal.
        if miss <= NEAR or (self._solves > 1 and all(each.excess < 0 for each in self._trials)):
            yield balanced(self._spec, self._trials, self._n_iter)
        if miss <= self._settings.tol:
            self._share /= 10
            secant.reopen()

    def _allowed(self, residual: float) -> float:
        """The gap of a plain problem that suits a residual of this size."""
        least = self._share * min(self._settings.tol * self._size, 0.003 * self._weight)
        return max(_NOISE * min(residual**2, 0.1) * self._weight, least)

    def _solve(self, x: float, flipped: Flipped | None, expected: float, rough: bool = False) -> Trial:
        """The trial at log μ = x. Unless `rough`, it goes on if its residual is far below the `expected`."""
        spec, settings = self._spec, self._settings
        unit = 2 * np.log(spec.space.spread or 1.0) + np.log(spec.trivial.slope_unit)
        self._memo.x = float(np.clip(x, unit - _RANGE, unit + _RANGE))
        penalty = spec.regularizer.penalty + float(np.exp(self._memo.x))
        plain = Spec(spec.space, flipped or spec.loss, spec.offsets, Penalty(penalty))
        if plain.loss._smooth and (guess := between(spec.space, self._trials, penalty)) is not None:
            self._memo.warm.waypoints = (Waypoint.of(plain, guess),)
        while True:
            left = settings.max_iter and settings.max_iter - self._n_iter
            if self._solves == _MAX_SOLVES or self._short > _MAX_SHORT or (left is not None and left <= 0):
                raise Stalled
            tol = float(np.clip(self._allowed(expected) / self._plain_size, 1e-14, 0.01))
            solution = self._drive(plain, "auto", Settings(tol, left, warm := self._memo.warm))
            point, n_iter = Point.of(spec.space, solution, warm), max(solution.n_iter, 1)
            # Without a waypoint, the dual solver had to leave the problem to a factor.
            reached = solution.relative_gap <= tol and bool(warm.waypoints)
            self._latest = trial = Trial.of(spec, point, penalty, flipped)
            self._solves, self._n_iter = self._solves + 1, self._n_iter + n_iter
            self._short += not reached or x != self._memo.x

            length = trial.length if flipped is None else flipped.charge / self._rate
            self._plain_size = objective_size(plain, point.value)
            value = point.value + self._budget * length - np.exp(self._memo.x) * trial.length**2 / 2
            self._size = objective_size(spec, value)
            self._weight = max(self._budget * (1 + trial.excess) * length, 1e-9 * self._size)
            settings.report(self._n_iter, abs(trial.excess) * self._weight / self._size)
            if (
                rough
                or not reached
                or tol == 1e-14
                or point.gap <= 3 * self._allowed(expected := trial.residual)
            ):
                return trial


def _after_a_step(residual: float) -> float:
    """What a secant step usually leaves of a residual."""
    return 0.3 * min(abs(residual), 1.0) ** 1.3
