"""The one loop: certify a solver's candidates, show the progress, keep the best, and say when to stop."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import certify
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import CLEAR, MEETING
from dualsets._model.spec import Spec
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import WarmStart

# How many steps in a row may fail to narrow the gap by a tenth before rounding is taken to be the limit.
_PATIENCE = 12
# The shares of its way from w = 0 to which a point that is worse than w = 0 is drawn back, in turn.
_RETREATS = (*(0.5**k for k in (0, 1, 2, 3, 4, 6, 8, 12, 16, 24)), 0.0)


class Driver:
    """A solver hands it one run of candidates after another. `max_iter` is shared among the runs.

    A `native` solver can always go further cheaply.
    """

    latest: Solution

    def __init__(self, spec: Spec, settings: Settings, native: bool) -> None:
        self.spec, self._given, self._native = spec, settings, native
        self.best: Solution | None = None
        self._best_point: Candidate | None = None
        # The points with the least primal value and the greatest dual value.
        self._lowest: tuple[float, Candidate] | None = None
        self._highest: tuple[float, Candidate] | None = None
        self._n_iter = 0

    @property
    def result(self) -> Solution:
        assert self.best is not None
        return replace(self.best, n_iter=self._n_iter)

    def finish(self) -> Solution:
        """The result. If that is unfinished and no better than w = 0, the best point of each side instead.

        The primal one is drawn back towards w = 0 until it is no worse.
        """
        found, trivial = self.result, self.spec.trivial
        if self._settled(found) or found.primal_value < trivial.value - MEETING * trivial.size:
            return found
        assert self._lowest is not None and self._highest is not None
        point = self._lowest[1].with_dual_of(self._highest[1])
        for share in _RETREATS:
            offsets = {
                name: (1 - share) * getattr(trivial, name) + share * getattr(point, name)
                for name in ("intercept", "margin")
            }
            solution = certify(self.spec, replace(point, coef=share * point.coef, **offsets), self._given.tol)
            if solution.primal_value <= trivial.value:
                break
        overlap = solution.overlap or (share == 0 and solution.status == "optimal")
        return replace(solution, overlap=overlap, n_iter=found.n_iter, history=found.history)

    @property
    def over(self) -> bool:
        spent = self._n_iter >= (self._given.max_iter or np.inf)
        return self.best is not None and (spent or self._settled(self.best))

    @property
    def settings(self) -> Settings:
        """For the next run: what is left of `max_iter`, and the best solution so far to start from."""
        given, done = self._given, self._n_iter
        return replace(
            given,
            max_iter=given.max_iter and max(given.max_iter - done, 1),
            warm=self.warm,
            report=lambda n_iter, gap: given.report(done + n_iter, gap),
        )

    @property
    def warm(self) -> WarmStart:
        """The start that the best solution so far gives."""
        given = self._given.warm
        return given if self.best is None else given.after(self.spec, self.best, self._best_point)

    def restart(self) -> None:
        """Forget the runs so far, for a solver whose latest point is its answer."""
        self.best, self._lowest, self._highest, self._n_iter = None, None, None, 0

    def follow(self, candidates: Iterable[Candidate]) -> bool:
        """Take points until one is settled or they stop improving. Says whether there were any."""
        done, least, stalled, seen = self._n_iter, np.inf, 0, False
        for candidate in candidates:
            solution, seen = certify(self.spec, candidate, self._given.tol), True
            self.latest = solution
            # Points of one step count once.
            advanced = done + candidate.n_iter != self._n_iter
            self._n_iter = done + candidate.n_iter
            self._given.report(self._n_iter, solution.relative_gap)
            settled = self._settled(solution)
            if settled or self.best is None or self._rank(solution) <= self._rank(self.best):
                self.best, self._best_point = solution, candidate
            if self._lowest is None or solution.primal_value < self._lowest[0]:
                self._lowest = solution.primal_value, candidate
            if self._highest is None or solution.dual_value > self._highest[0]:
                self._highest = solution.dual_value, candidate
            stalled = 0 if solution.gap < 0.9 * least else stalled + advanced
            least = min(least, solution.gap)
            if settled or stalled == _PATIENCE:
                break
        return seen

    def _rank(self, solution: Solution) -> tuple[bool, bool, float]:
        return not self._settled(solution), solution.relative_gap > self._given.tol, abs(solution.gap)

    def _settled(self, solution: Solution) -> bool:
        """Within the tolerance, and also either clearly better than w = 0 or known to be no better."""
        if solution.distance is not None and solution.distance < self._given.near:
            return True
        gain = self.spec.trivial.value - solution.primal_value
        clear = solution.overlap or solution.gap <= CLEAR * gain or solution.status == "uncertified"
        return solution.relative_gap <= self._given.tol and (clear or not self._native)
