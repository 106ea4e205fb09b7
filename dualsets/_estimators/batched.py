"""All the two-class problems of a fit as one batch, whose `Solution`s are made on request."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from dualsets._certificate.batch import Certified
from dualsets._certificate.bounds import INSIDE
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import Figures, conclude
from dualsets._estimators.joining import PairFit, expansion_scores, joined_scores
from dualsets._estimators.schemes import Scheme
from dualsets._estimators.scores import Scores
from dualsets._kernels.functions import Kernel
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import Source, used_columns
from dualsets._model.batch import Members
from dualsets._model.functions import LinearFunction
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense, squared_norms
from dualsets._rows.schema import Schema
from dualsets._rows.source import is_blocked
from dualsets._utils.storage import Stored, without_rows
from dualsets._utils.types import Array, Matrix

# Newton's method is quicker on a linear problem with more rows than this, and than this many a column.
_SMALL, _TALL = 400, 3
# The most rows that all the problems may have together. Each takes some 100 bytes.
_MAX_MEMBERS = 2**23
# Rows are copies of one if their variance is this share of a typical squared norm.
_NO_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Layout:
    """A scheme's problems as `members` of a kernel's `source`, which has only these `columns` of the rows."""

    scheme: Scheme
    kernel: Kernel | None
    source: Source
    members: Members
    columns: Columns

    @classmethod
    def of(cls, scheme: Scheme, kernel: Kernel | None, centred: bool) -> "Layout | None":
        """None if the kernel may be indefinite, or the problems are better solved one at a time."""
        training = scheme.training
        if is_blocked(X := training.X) or X.shape[0] * len(training.classes) > _MAX_MEMBERS:
            return None
        weights = np.ones(X.shape[0]) if training.weights is None else training.weights
        size = scheme.largest(np.bincount(training.codes[weights > 0]))
        X, columns = used_columns(X, kernel)
        if kernel is None and size > min(max(_SMALL, _TALL * len(columns)), HELD_ROWS):
            return None
        X, kept = X.astype(np.float64, copy=False), weights.nonzero()[0] if centred else None
        source = Source.of_rows(X, kept) if kernel is None else Source.of(kernel, X, size)
        return None if source is None else cls(scheme, kernel, source, scheme.members(weights), columns)

    def by_row(self, values: Array) -> Matrix:
        """From a value for each member, a line over all the rows for each problem."""
        members = self.members
        shape = len(members), len(self.source)
        lines = sparse.csr_array((values, members.rows, members.starts), shape, copy=True)
        lines.eliminate_zeros()
        return lines

    def scores(self, found: Certified) -> Scores:
        """The decision functions. Those of the problems that are not settled are 0."""
        settled = found.settled
        if self.kernel is not None:
            weights = self.by_row(np.where(self.members.each(settled), found.weights, 0.0))
            return expansion_scores(
                self.scheme, self.kernel, weights, np.where(settled, found.intercepts, 0.0)
            )
        coef, intercepts = found.linear()
        function = LinearFunction(np.ascontiguousarray(np.where(settled, coef.T, 0.0)), 0.0, self.columns)
        n_classes = len(self.scheme.training.classes)
        return Scores([(function, np.arange(len(coef)))], np.where(settled, intercepts, 0.0), n_classes)

    def closest_points(self, alpha: Array) -> Array:
        """(z₊, z₋) for each problem, on the `columns`."""
        source, y = self.source, self.members.y
        points = np.stack([dense(self.by_row(alpha * (y == sign)) @ source.X) for sign in (1, -1)], axis=1)
        return points if source.origin is None else points + source.origin

    def touches_at_a_row(self, alpha: Array, points: Array) -> np.ndarray:
        """For each problem, whether z₊ or z₋ is made of one row's copies, which then have no variance."""
        source, members = self.source, self.members
        squares = squared_norms(source.X)[members.rows]
        centres = points if source.origin is None else points - source.origin
        variances = np.array(members.class_sums(alpha * squares)) - np.square(centres).sum(axis=2).T
        return variances.min(axis=0) <= _NO_VARIANCE * members.sums(members.p * squares)


@dataclass(frozen=True, eq=False)
class Solved(Stored):
    """Every problem's decision function and certificate. Those that the batch left were fitted `single`.

    `figures` has an entry, and `alpha` a line, for each problem.
    """

    scores: Scores
    figures: Figures[Array]
    single: dict[int, PairFit]
    alpha: Matrix
    points: Array | None
    at_a_row: np.ndarray | None
    geometric: bool
    tol: float
    labels: np.ndarray
    schema: Schema

    @classmethod
    def of(cls, layout: Layout, found: Certified, tol: float, fit_one: Callable[[int], PairFit]) -> "Solved":
        """`fit_one` takes the number of a problem that is not settled, and gives a fit with a `solution_`."""
        scheme, geometric = layout.scheme, found.batch.offsets.geometric
        fits = scheme.each(lambda number: None if found.settled[number] else fit_one(number))
        single = {number: fit for number, fit in enumerate(fits) if fit is not None}
        with np.errstate(all="ignore"):
            scores, alpha = layout.scores(found), layout.members.p * found.points.slopes * INSIDE
            points = layout.closest_points(alpha) if geometric and layout.kernel is None else None
            at_a_row = None if points is None else layout.touches_at_a_row(alpha, points)
        figures = Figures(*np.array(found.figures))
        for number, fit in single.items():
            for name in "primal_value", "dual_value", "relative_gap", "margin", "n_iter":
                getattr(figures, name)[number] = getattr(fit.attributes["solution_"], name)
        if single:
            functions = [fit.function if fit else scores.function(number) for number, fit in enumerate(fits)]
            scores = joined_scores(scheme, functions)
        stated = geometric, tol, scheme.labels, scheme.training.schema
        return cls(scores, figures, single, layout.by_row(alpha), points, at_a_row, *stated)

    def solution(self, number: int) -> Solution:
        """One problem's."""
        if number in self.single:
            return self.single[number].attributes["solution_"]
        span, alpha = slice(*self.alpha.indptr[number : number + 2]), np.zeros(self.alpha.shape[1])
        alpha[self.alpha.indices[span]] = self.alpha.data[span]
        return conclude(
            Figures(*(values[number] for values in self.figures)),
            self.tol,
            self.scores.function(number),
            alpha,
            geometric=self.geometric,
            points=None if self.points is None else self.points[number],
            _classes=self.labels[number],
            _schema=self.schema,
            _spec=None,
            _heaviest=1.0 if self.at_a_row is not None and self.at_a_row[number] else None,
        )

    def solutions(self) -> list[Solution]:
        """Them all."""
        return [self.solution(number) for number in range(len(self.labels))]

    def _without_rows(self) -> list[Solution]:
        return without_rows(self.solutions())


class SolutionsOnRequest:
    """An estimator's `solution_` if it has none of its own: those of the batch that it holds as `_solved`."""

    def __get__(self, estimator: object, owner: type | None = None) -> "list[Solution] | SolutionsOnRequest":
        if estimator is None:
            return self
        state = vars(estimator)
        if (solved := state.get("_solved")) is None:
            raise AttributeError(f"{type(estimator).__name__!r} object has no attribute 'solution_'")
        if isinstance(solved, Solved):
            solved = state["_solved"] = solved.solutions()
        return solved
