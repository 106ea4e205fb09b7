"""One reduced hull against the origin: the one-class ν-SVM (Schölkopf et al., Neural Computation 2001).

It is NuHinge(ν) with every row positive, b held and the penalty 2. That problem's α sums to 2, so its α and
its objectives are twice the paper's, while w and ρ are the same.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dualsets._api.progress import gap_bar
from dualsets._api.solve import solve_next
from dualsets._certificate.batch import certify_batch
from dualsets._certificate.bounds import INSIDE
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import MEETING, Figures, conclude, size_of
from dualsets._kernels.functions import Kernel, Linear
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import Source, used_columns
from dualsets._losses.piecewise import NuHinge
from dualsets._model.batch import Batch, Members
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._model.offsets import Offsets, quantile
from dualsets._model.spaces import RESOLUTION, gram_of
from dualsets._model.spec import Spec
from dualsets._rows.columns import Columns
from dualsets._rows.schema import Schema
from dualsets._rows.source import Data
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import drive_batch
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.types import Array, Matrix

_NU_HINGE, _MARGIN_ALONE, _PENALTY = NuHinge(1.0), Offsets(fit_margin=True, fit_intercept=False), 2.0
# Two evaluations of a score differ by less than these shares of the rows' variance and squared norm.
_VARIANCE_ROUNDING, _NORM_ROUNDING = 1e-10, 1e-13
# The gap is never asked to go below this, unless by the caller.
_FINEST = 1e-14
# Up to this share of the rows' variance below ρ, a row that is not at its cap counts as on the boundary.
_BOUNDARY = 1e-3


class Found(NamedTuple):
    """A solver's answer: w as a function, and each member's α and w·x."""

    function: Function
    alpha: Array
    scores: Array
    figures: Figures[float]
    overlap: bool = False
    certifiable: bool = True


@dataclass(frozen=True, eq=False)
class Hull:
    """Rows with weights in the caller's units, in a kernel's space. A search's path keeps it."""

    X: Matrix
    weights: Array | None
    kernel: Kernel | None
    schema: Schema

    @cached_property
    def members(self) -> Members:
        weights = np.ones(self.X.shape[0]) if self.weights is None else self.weights / self.weights.max()
        rows = weights.nonzero()[0]
        return Members.of([(rows, rows[:0])], weights)

    def fit(
        self, nu: float, tol: float, max_iter: int | None, verbose: bool, warm: WarmStart
    ) -> tuple[Solution, float]:
        """The paper's solution, and a threshold on w·x just below ρ and every row on the boundary."""
        p, (source, _), (variance, square) = self.members.p, self._source, self._sizes
        # Below the lightest row's weight no cap binds, and every ν gives the plain hull.
        nu = max(nu, float(p.min()) / 2)
        # Far from the origin, as under a wide kernel, the objective is almost a constant that hides the gap.
        finer = min(max(10 * tol * variance / (square or 1.0), _FINEST), tol)
        with gap_bar(verbose) as report, np.errstate(all="ignore"):
            found = (
                None if source is None else self._by_batch(nu, tol, Settings(finer, max_iter, warm, report))
            )
        if found is None:
            spec = self._spec(nu)
            solution = solve_next(spec, warm, tol=finer, max_iter=max_iter, verbose=verbose)
            found = self._from_solution(solution)
        solution = self._concluded(found, nu, tol)
        # The rows at their caps weigh at most ν, and so do those below ρ, however rough the solution is.
        loose = found.scores[found.alpha < (1 - 1e-9) * 2 * p / nu]
        least = float(loose[loose >= solution.margin - _BOUNDARY * variance].min(initial=solution.margin))
        rounding = _VARIANCE_ROUNDING * variance + _NORM_ROUNDING * max(square, abs(least))
        return solution, 0.0 if found.overlap else float(least - rounding)

    @cached_property
    def _sizes(self) -> tuple[float, float]:
        """From a few rows: half the squared distance of a typical pair, and a typical squared norm."""
        rows, kernel = self.members.rows[:: len(self.members.rows) // 16 + 1], self.kernel or Linear()
        with np.errstate(all="ignore"):
            block = kernel._matrix(self.X[rows], kernel._points(self.X, rows))
        squares = block.diagonal()
        halves = np.sort(abs(squares + squares[:, None] - 2 * block), axis=None) / 2
        return float(halves[3 * len(halves) // 4]), float(
            np.sort(abs(block), axis=None)[-(len(rows) + 1) // 2]
        )

    @cached_property
    def _source(self) -> tuple[Source | None, Columns]:
        """None if the kernel may be indefinite, or is linear on rows enough for Newton's method to win."""
        (X, columns), size = used_columns(self.X, self.kernel), len(self.members.rows)
        if self.kernel is None:
            return Source.of_rows(X, None) if size <= HELD_ROWS else None, columns
        return Source.of(self.kernel, X, size), columns

    def _by_batch(self, nu: float, tol: float, settings: Settings) -> Found | None:
        (source, columns), members = self._source, self.members.scaled(np.array([1 / nu]))
        assert source is not None
        batch = Batch(source, members, _NU_HINGE, _MARGIN_ALONE, np.array([_PENALTY]), ball=False)
        found = drive_batch(batch, settings, MEETING if self.kernel is None else RESOLUTION)
        if not (found.settled[0] or (found := certify_batch(batch, found.points, tol)).settled[0]):
            return None
        function: Function
        if self.kernel is None:
            function = LinearFunction(found.linear()[0][0], 0.0, columns)
        else:
            rows, weights = members.rows[used := found.weights.nonzero()[0]], found.weights[used]
            points = self.kernel._points(self.X, rows)
            function = KernelFunction(self.kernel, points, rows, weights, 0.0, self.X.shape[1])
        figures = Figures(*(float(values[0]) for values in found.figures))
        return Found(function, _PENALTY * INSIDE * found.weights, found.points.scores / _PENALTY, figures)

    def _spec(self, nu: float) -> Spec:
        data = self._data
        return Spec.of(data, gram_of(data, self.kernel), NuHinge(nu), penalty=_PENALTY, fit_intercept=False)

    @cached_property
    def _data(self) -> Data:
        return Data.one_class(self.X, self.weights, self.schema)

    def _from_solution(self, solution: Solution) -> Found:
        function, rows = solution._function, self.members.rows
        values = solution.primal_value, solution.dual_value, solution.relative_gap, solution.margin
        figures = Figures(*values, 0.0, 0.0, np.nan, solution.n_iter)
        certifiable = solution.status != "uncertified"
        return Found(
            function, solution.alpha[rows], function(self.X)[rows], figures, solution.overlap, certifiable
        )

    def _concluded(self, found: Found, nu: float, tol: float) -> Solution:
        """In the paper's units, at the least ρ that is best for this w."""
        p, scores, figures = self.members.p, found.scores, found.figures
        margin = quantile(scores, p, nu * (1 - MASS_ROUNDING * max(len(p) / 1000, 1)))
        before, after = (p @ np.maximum(rho - scores, 0) / nu - rho for rho in (figures.margin, margin))
        primal, dual = figures.primal_value / 2 + min(after - before, 0.0), figures.dual_value / 2
        ratio = (
            figures.relative_gap if found.overlap else abs(primal - dual) / size_of(primal, dual, 0.0, True)
        )
        alpha = np.zeros(self.X.shape[0])
        alpha[self.members.rows] = found.alpha / 2
        solution = conclude(
            Figures(primal, dual, ratio, margin, 0.0, 0.0, np.nan, max(figures.n_iter, 1)),
            tol,
            found.function,
            alpha,
            geometric=False,
            overlap=found.overlap,
            certifiable=found.certifiable,
            _schema=self.schema,
            _spec=None,
        )
        return replace(solution, distance=float(np.sqrt(2 * abs(dual))))
