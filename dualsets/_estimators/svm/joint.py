"""All the pairs of classes in one go, by the compiled solver. A pair's own objects are made on request."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from dualsets._api.progress import gap_bar
from dualsets._certificate import figures as places
from dualsets._certificate.certify import MEETING, compact
from dualsets._certificate.solution import Solution
from dualsets._estimators.scores import Scores, by_function
from dualsets._estimators.svm.support import Support
from dualsets._estimators.svm.trainer import Fit, Trainer
from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Kernel, Linear
from dualsets._kernels.held import HELD_ROWS
from dualsets._kernels.source import LINEAR, Source, densified
from dualsets._losses.piecewise import NuHinge
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._model.spaces import RESOLUTION
from dualsets._model.spec import Spec
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense
from dualsets._rows.schema import Schema
from dualsets._rows.source import is_blocked
from dualsets._solvers.hinge import newton_work
from dualsets._solvers.hinge.machines import Machines
from dualsets._solvers.settings import Settings
from dualsets._utils.numerics import EPS, MASS_ROUNDING
from dualsets._utils.reuse import reused
from dualsets._utils.storage import Stored, without_rows
from dualsets._utils.types import Array, Index, Matrix


@dataclass(frozen=True, eq=False)
class Joint(Stored):
    """`scores` are the decision functions, and `figures` each pair's certificate.

    A pair's decision function has w = factor·Σ αᵢyᵢxᵢ. Only the pairs that are `settled` mean anything.
    """

    fit_margin: bool
    value: float
    scores: Scores
    support: Support
    figures: Array
    factors: Array
    n_rows: int
    classes: np.ndarray
    schema: Schema
    # Kept only where a solution has sets.
    training: Training | None

    @property
    def settled(self) -> np.ndarray:
        return self.figures[:, places.SETTLED] > 0

    @property
    def n_iter(self) -> np.ndarray:
        return np.maximum(self.figures[:, places.N_ITER], 1).astype(np.int32)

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
        figures = self.figures[pair].tolist()
        points, (picks, weights), geometric = None, expansion, self.fit_margin
        if geometric and isinstance(function, LinearFunction):
            rows = function.columns.select(self.support.vectors[picks])
            points = tuple(np.array([weights > 0, weights < 0]) * alpha[self.support.rows[picks]] @ rows)
        return Solution(
            status="optimal",
            primal_value=figures[places.PRIMAL],
            dual_value=figures[places.DUAL],
            relative_gap=figures[places.RELATIVE_GAP],
            margin=figures[places.MARGIN],
            _points=points,
            levels=(0.0, 0.0) if geometric else None,
            distance=figures[places.DISTANCE] if geometric else None,
            overlap=False,
            n_iter=max(int(figures[places.N_ITER]), 1),
            _alpha=compact(alpha),
            _classes=self.classes[pairing(len(self.classes)).pairs[pair]],
            _schema=self.schema,
            _function=function.scaled(figures[places.MARGIN]) if geometric else function,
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
    """For one training set and kernel. Each `fit` starts from the last.

    `X` has only the `columns` of the training rows, which the linear kernel measures from `origin`.
    """

    training: Training
    kernel: Kernel | None
    machines: Machines
    X: Matrix
    columns: Columns
    origin: Array | None

    @classmethod
    def of(cls, training: Training, kernel: Kernel | None, fit_margin: bool) -> "JointSolver | None":
        """None if the rows are too many, or the kernel is indefinite."""
        if is_blocked(training.X):
            return None
        codes, weights = training.codes, training.stated_weights()
        kept = np.flatnonzero(weights)
        counts = np.bincount(codes[kept], minlength=len(training.classes))
        if np.sort(counts)[-2:].sum() > HELD_ROWS:
            return None
        columns = (
            Columns.of(training.X) if kernel is None or kernel._definite else Columns(training.X.shape[1])
        )
        X = reused("used columns", lambda: columns.select(training.X), training.X)
        origin, patience = None, np.inf
        if kernel is None:
            patience = newton_work(X)
            X = densified(X)
            if not sparse.issparse(X):
                # The median of a sample, which no far row moves.
                sample = np.sort(X[kept[:: len(kept) // 16 + 1]], axis=0)
                origin = sample[len(sample) // 2]
                X = X - origin
        if (source := Source.of(kernel or Linear(), X)) is None:
            return None
        order, bounds = kept[np.argsort(codes[kept], kind="stable")], np.concatenate([[0], counts.cumsum()])
        machines = Machines(source, fit_margin, pairing(len(counts)).pairs, order, bounds, weights, patience)
        return cls(training, kernel, machines, X, columns, origin)

    def fit(self, trainer: Trainer) -> Joint | None:
        """None if the numbers are too large or too small for the compiled solver."""
        training, machines = self.training, self.machines
        with np.errstate(all="ignore"):
            caps = trainer.caps(totals := machines.totals)
        if not machines.takes(caps):
            return None
        # Hulls this close are for the general solvers to judge.
        near = RESOLUTION if trainer.fit_margin and self.kernel is not None else MEETING
        with gap_bar(trainer.verbose) as report:
            _, dual, coef, figures = machines.solve(
                caps, Settings(trainer.tol, trainer.max_iter, report=report), near
            )
        rows = machines.order[np.asarray(dual.any(axis=0))[machines.order]]
        weights, intercepts = dual[:, rows], figures[:, places.INTERCEPT].copy()
        meets = pairing(len(training.classes)).meets[training.codes[rows]]
        if trainer.fit_margin:
            settled = figures[:, places.SETTLED] > 0
            margins = np.where(settled, figures[:, places.MARGIN], 1.0)
            factors = 1 / np.where(settled, margins * figures[:, places.DISTANCE], 1.0)
            weights, coef, intercepts = (
                weights * factors[meets.T],
                coef * factors[:, None],
                intercepts / margins,
            )
        else:
            factors = caps * totals.sum(axis=1)
            if self.kernel is not None:
                figures[self._blurred(weights, rows, meets, caps, figures, trainer.tol), places.SETTLED] = 0
        support = Support.of(training, self.kernel, rows, weights)
        if self.kernel is not None:
            scores = _kernel_scores(self.kernel, support, intercepts, training.X.shape[1])
        else:
            if machines.source.kind != LINEAR:
                coef = dense(by_function(weights.T, meets, len(caps)) @ self.X[rows])
            intercepts -= 0.0 if self.origin is None else coef @ self.origin
            function = LinearFunction(np.ascontiguousarray(coef.T), 0.0, self.columns)
            scores = Scores([(function, np.arange(len(caps)))], intercepts, len(training.classes))
        kept = training if trainer.fit_margin and self.kernel is None and len(caps) == 1 else None
        return Joint(
            trainer.fit_margin,
            trainer.value,
            scores,
            support,
            figures,
            factors,
            dual.shape[1],
            training.classes,
            training.schema,
            kept,
        )

    def _blurred(
        self, weights: Array, rows: Index, meets: Index, caps: Array, figures: Array, tol: float
    ) -> np.ndarray:
        """The C-SVMs whose scores' rounding may cost more than `tol` at the hinge. `certify` counts that."""
        totals, own, pairs = self.machines.totals, self.machines.weights[rows], meets.T
        lengths = np.sqrt(np.bincount(pairs.ravel(), (weights**2).ravel(), len(caps)))
        at_hinge = (weights != 0) & (np.abs(weights) < caps[pairs] * own * (1 - MASS_ROUNDING))
        masses = np.bincount(pairs.ravel(), (at_hinge * own).ravel(), len(caps))
        sizes = np.maximum(figures[:, places.PRIMAL] * totals.sum(axis=1), 2e-6 * totals.min(axis=1))
        return EPS * self.machines.source.largest * lengths * masses > tol * sizes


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
