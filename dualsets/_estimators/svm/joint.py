"""All the pairs of classes in one go, as one batch. A pair's own objects are made on request."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dualsets._api.progress import gap_bar
from dualsets._certificate.batch import Certified
from dualsets._certificate.solution import Solution
from dualsets._certificate.verdict import MEETING, Figures, conclude
from dualsets._estimators.scores import Scores
from dualsets._estimators.svm.support import Support
from dualsets._estimators.svm.trainer import Fit, Trainer
from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Kernel
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import Source, used_columns
from dualsets._kernels.untested import Untested
from dualsets._losses.piecewise import NuHinge
from dualsets._model.batch import Members, class_order
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._model.spaces import RESOLUTION
from dualsets._model.spec import Spec
from dualsets._rows.columns import Columns
from dualsets._rows.schema import Schema
from dualsets._rows.source import is_blocked
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import drive_batch
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.numerics import EPS
from dualsets._utils.storage import State, Stored, without_rows
from dualsets._utils.types import Array, Index


@dataclass(frozen=True, eq=False)
class Joint(Stored):
    """`scores` are the decision functions, and `figures` has a line of `Figures` for each pair.

    A pair's decision function has w = factor·Σ αᵢyᵢxᵢ. Only the pairs that are `settled` mean anything.
    """

    fit_margin: bool
    value: float
    scores: Scores
    support: Support
    figures: Array
    settled: np.ndarray
    tol: float
    factors: Array
    n_rows: int
    classes: np.ndarray
    schema: Schema
    # Kept only where a solution has sets.
    training: Training | None
    # Whether the kernel is positive semidefinite, or what will say so.
    definite: Untested | bool = True

    @property
    def certifiable(self) -> bool:
        return self.definite.definite if isinstance(self.definite, Untested) else self.definite

    def __getstate__(self) -> State:
        return super().__getstate__() | {"definite": self.certifiable}

    @property
    def n_iter(self) -> np.ndarray:
        return np.maximum(self.figures[:, Figures._fields.index("n_iter")], 1).astype(np.int32)

    def fit(self, pair: int) -> Fit:
        """One pair's, as the general solvers would give it."""
        negative, positive = pairing(len(self.support.counts)).pairs[pair]
        first, second = (np.arange(self._bounds[c], self._bounds[c + 1]) for c in (negative, positive))
        weights = np.concatenate(
            [self.support.weights[positive - 1, first], self.support.weights[negative, second]]
        )
        picks, weights = np.concatenate([first, second])[weights != 0], weights[weights != 0]
        numbers, like, intercept = (
            self.support.rows[picks].astype(np.intp),
            self.scores.parts[0][0],
            self.scores.intercepts[pair],
        )
        function: Function
        if isinstance(like, LinearFunction):
            function = replace(like, weights=like.weights[:, pair].copy(), intercept=float(intercept))
        else:
            points = self.support.points(like.kernel, picks)
            function = KernelFunction(
                like.kernel, points, numbers, weights, float(intercept), like.n_features
            )
        alpha, factor = np.zeros(self.n_rows), float(self.factors[pair])
        # The last factor keeps αᵢ/pᵢ inside the domain when a user divides again.
        alpha[numbers] = np.abs(weights) / factor * (1 - 32 * EPS)
        solution = self._solution(pair, function, alpha, (picks, weights))
        return Fit(function, self.value, solution, None, factor, solution.n_iter, True)

    def _solution(self, pair: int, function: Function, alpha: Array, expansion: tuple) -> Solution:
        figures = Figures(*self.figures[pair].tolist())
        points, (picks, weights), geometric = None, expansion, self.fit_margin
        if geometric and isinstance(function, LinearFunction):
            rows = function.columns.select(self.support.vectors[picks])
            points = np.array([weights > 0, weights < 0]) * alpha[self.support.rows[picks]] @ rows
        return conclude(
            figures._replace(n_iter=max(figures.n_iter, 1)),
            self.tol,
            function.scaled(figures.margin) if geometric else function,
            alpha,
            geometric=geometric,
            points=points,
            certifiable=self.certifiable,
            _classes=self.classes[pairing(len(self.classes)).pairs[pair]],
            _schema=self.schema,
            _spec=None
            if self.training is None
            else Spec.of(self.training.pair(0, 1), None, NuHinge(self.value)),
        )

    def _without_rows(self) -> "Joint | list[Solution]":
        """In the form of an estimator's `_solutions`."""
        return self if self.training is None else without_rows([self.fit(0).solution])

    @cached_property
    def _bounds(self) -> list[int]:
        return [0, *self.support.counts.cumsum().tolist()]


@dataclass(frozen=True, eq=False)
class JointSolver:
    """The pairs of one training set as `members` of a kernel's `source`, which has only these `columns`."""

    training: Training
    kernel: Kernel | None
    source: Source
    members: Members
    columns: Columns

    @classmethod
    def of(cls, training: Training, kernel: Kernel | None) -> "JointSolver | None":
        """None if the kernel may be indefinite, or is linear on rows enough for Newton's method to win."""
        if is_blocked(training.X):
            return None
        X, pairs = training.X, pairing(len(training.classes)).pairs
        members = Members.pairs(training.codes, pairs, weights := training.stated_weights())
        size = members.largest
        if kernel is None and size > HELD_ROWS:
            return None
        X, columns = used_columns(X, kernel)
        source = (
            Source.of_rows(X, weights.nonzero()[0]) if kernel is None else Source.screened(kernel, X, size)
        )
        return None if source is None else cls(training, kernel, source, members, columns)

    def fit(self, trainer: Trainer, warm: WarmStart) -> Joint:
        training, members, n_classes = self.training, self.members, len(self.training.classes)
        # Hulls this close are for the general solvers to judge.
        near = RESOLUTION if trainer.fit_margin and self.kernel is not None else MEETING
        with gap_bar(trainer.verbose) as report, np.errstate(all="ignore"):
            settings = Settings(trainer.tol, trainer.max_iter, warm, report)
            found = drive_batch(trainer.batch(self.source, members), settings, near)
            # A ν-SVM's decision function is f/ρ.
            units = np.where(found.settled, 1 / found.figures.margin if trainer.fit_margin else 1.0, 0.0)
            support, factors = self._support(found, units), units / found.points.measures.multiplier
            if self.kernel is None:
                coef, intercepts = found.linear()
                function = LinearFunction(np.multiply(coef.T, units, order="C"), 0.0, self.columns)
                scores = Scores([(function, np.arange(len(members)))], intercepts * units, n_classes)
            else:
                scores = _kernel_scores(self.kernel, support, found.intercepts * units, training.X.shape[1])
        return Joint(
            trainer.fit_margin,
            trainer.value,
            scores,
            support,
            np.array(found.figures).T,
            found.settled,
            trainer.tol,
            factors,
            len(self.source),
            training.classes,
            training.schema,
            training if trainer.fit_margin and self.kernel is None and n_classes == 2 else None,
            self.source.untested or True,
        )

    def _support(self, found: Certified, units: Array) -> Support:
        """A row's weight against another class goes in that class's line, its own left out of the count."""
        order, places = self._layout
        weights = np.zeros((len(self.training.classes) - 1, len(order)))
        weights.put(places, found.weights * self.members.each(units))
        used = np.flatnonzero(weights[0] if len(weights) == 1 else weights.any(axis=0))
        return Support.of(self.training, self.kernel, order[used], weights.take(used, axis=1))

    @cached_property
    def _layout(self) -> tuple[Index, Index]:
        """The rows class by class, and each member's place among the lines of weights over those."""
        order, members = class_order(self.training.codes), self.members
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        return order, members.by_class(
            (pairing(len(self.training.classes)).pairs - (0, 1)) * len(order)
        ) + ranks[members.rows]


def _kernel_scores(kernel: Kernel, support: Support, intercepts: Array, n_features: int) -> Scores:
    """Each support vector meets the rows once, for all the pairs that its class is in."""
    n_classes, ends = len(support.counts), support.counts.cumsum().tolist()
    numbers, weights = support.rows.astype(np.intp), np.ascontiguousarray(support.weights.T)
    spans = [slice(None)] if n_classes == 2 else map(slice, [0, *ends], ends)
    parts: list = [
        (
            KernelFunction(
                kernel, support.points(kernel, span), numbers[span], weights[span], 0.0, n_features
            ),
            columns,
        )
        for span, columns in zip(spans, pairing(n_classes).meets, strict=False)
    ]
    return Scores(parts, intercepts, n_classes)
