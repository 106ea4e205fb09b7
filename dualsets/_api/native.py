"""Choosing among the native solvers, and running them until their points are certified."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
from scipy import sparse

from dualsets._certificate.certify import Candidate, certify
from dualsets._certificate.solution import Solution
from dualsets._kernels.gram import Gram
from dualsets._model.problem import Problem
from dualsets._solvers.low_rank import low_rank, max_rank
from dualsets._solvers.newton.solver import newton
from dualsets._solvers.settings import Settings
from dualsets._solvers.trail import Waypoint
from dualsets._solvers.working_set.solver import working_set
from dualsets._solvers.working_set.start import cold_start, warm_start
from dualsets._utils.threads import thread_pool

# How many points in a row may fail to narrow the gap before rounding is taken to be the limit.
_PATIENCE = 12


def solve_native(problem: Problem, settings: Settings) -> Solution:
    """The best solution that the native routes reach."""
    race = _Race(problem, settings)
    if problem._gram is None:
        # Products with sparse rows are too short for BLAS's threads, which only get in their way.
        with thread_pool() if sparse.issparse(problem.X) else nullcontext():
            race.follow(newton(problem, settings))
    else:
        _solve_kernel(race, problem._gram)
    return race.result


def _solve_kernel(race: "_Race", gram: Gram) -> None:
    """Working sets are cheap, but slow down as K becomes singular, which is when a factor of it is small."""
    race.working_sets(gram, budget=20)
    if not race.over and (gram.indefinite or not gram.singular):
        # Newton on a whole factor costs the cube of the rows, so the wait before turning to it grows too.
        whole = len(gram) <= max_rank(len(gram))
        race.working_sets(gram, budget=int(300 * max(len(gram) / 1000, 1) ** 3) if whole else 300)
    if race.over or gram.indefinite:
        return
    if race.follow(low_rank(race.problem, race.settings)):
        # The factor's w is a sum over its pivots. Prefer the sum over support vectors, if it certifies too.
        if not race.result.overlap:
            race.working_sets(gram, budget=20)
    else:
        race.working_sets(gram, budget=3000)


class _Race:
    """Certifies the points of one route after another, and keeps the best. `max_iter` is shared."""

    def __init__(self, problem: Problem, settings: Settings) -> None:
        self.problem, self._given = problem, settings
        self._best: Solution | None = None
        self._n_iter = 0

    @property
    def result(self) -> Solution:
        assert self._best is not None
        return replace(self._best, n_iter=self._n_iter)

    @property
    def over(self) -> bool:
        spent = self._n_iter >= (self._given.max_iter or np.inf)
        return self._best is not None and (spent or self._settled(self._best))

    @property
    def settings(self) -> Settings:
        """For the next route: what is left of `max_iter`, and the best solution so far to start from."""
        given, done = self._given, self._n_iter
        return replace(
            given,
            max_iter=given.max_iter and max(given.max_iter - done, 1),
            start=self._best or given.start,
            report=lambda n_iter, gap: given.report(done + n_iter, gap),
        )

    def working_sets(self, gram: Gram, budget: int) -> None:
        """Run the dual solver for at most `budget` pair steps a row."""
        problem, settings = self.problem, self.settings
        with thread_pool():
            dual = (
                cold_start(problem, gram)
                if settings.start is None
                else warm_start(problem, gram, settings.start)
            )
            self.follow(working_set(dual, settings, budget * max(len(gram), 1000)))

    def follow(self, candidates: Iterator[Candidate]) -> bool:
        """Take points until one is settled or they stop improving. Says whether there were any."""
        done, least, stalled, seen = self._n_iter, np.inf, 0, False
        for candidate in candidates:
            solution, seen = self._certify(candidate), True
            self._n_iter = done + candidate.n_iter
            self._given.report(self._n_iter, solution.relative_gap)
            settled = self._settled(solution)
            if settled or self._best is None or self._rank(solution) <= self._rank(self._best):
                self._best = solution
            stalled = 0 if solution.gap < 0.9 * least else stalled + 1
            least = min(least, solution.gap)
            if settled or stalled == _PATIENCE:
                break
        return seen

    def _certify(self, candidate: Candidate) -> Solution:
        problem, start = self.problem, self._given.start
        solution = certify(problem, candidate, self._given.tol)
        if solution.coef is not None:
            point = np.concatenate([solution.coef, [solution.intercept, solution.margin]])
        elif candidate.product is not None:
            point = np.array(candidate.product)
        else:
            return solution
        earlier = () if start is None else start._trail[-2:]
        return replace(solution, _trail=(*earlier, Waypoint.of(problem, point)))

    def _rank(self, solution: Solution) -> tuple[bool, bool, float]:
        return not self._settled(solution), solution.relative_gap > self._given.tol, abs(solution.gap)

    def _settled(self, solution: Solution) -> bool:
        """Within the tolerance, and also either clearly better than w = 0 or known to be no better.

        Under strong regularization w = 0 is within the tolerance too, and any direction would pass.
        """
        if solution.distance is not None and solution.distance < self._given.near:
            return True
        gain = self.problem._trivial.value - solution.primal_value
        clear = solution.overlap or solution.gap <= 0.01 * gain or solution.status == "uncertified"
        return solution.relative_gap <= self._given.tol and clear
