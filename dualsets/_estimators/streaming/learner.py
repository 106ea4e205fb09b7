"""What `KernelSGDClassifier` carries from one call to the next."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._estimators.scores import Scores
from dualsets._estimators.training import Training
from dualsets._kernels.features import FourierMap, aligned
from dualsets._kernels.functions import Kernel, Precomputed
from dualsets._kernels.gram import Gram
from dualsets._kernels.mended import symmetric
from dualsets._model.functions import Function, KernelFunction, LinearFunction
from dualsets._rows.base import refuse_blocked
from dualsets._rows.columns import Columns
from dualsets._rows.moments import column_moments
from dualsets._rows.source import is_blocked, make_rows
from dualsets._solvers.sgd.descent import BATCH, Descent
from dualsets._solvers.sgd.rule import Rule
from dualsets._solvers.sgd.spaces import Coordinates, Expansion, central_origin, check_kernel_rows
from dualsets._solvers.sgd.stream import pieces
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import read_only


@dataclass(eq=False)
class Learner:
    """One classifier for each of the `targets`, which sets that class against the rest.

    With a `kernel`, w is a sum over `points`. If not, it has coordinates: random `features`, or the columns
    of X less an `origin`. `variance` is those columns', in the rows that gave the origin. `columns` are the
    ones that have been used so far, and None stands for them all.
    """

    descent: Descent
    targets: np.ndarray
    generator: np.random.Generator
    n_columns: int
    features: FourierMap | None = None
    origin: Array | None = None
    variance: Array | None = None
    kernel: Kernel | None = None
    points: Matrix = None
    columns: Columns | None = None

    @classmethod
    def start(
        cls, training: Training, space: FourierMap | Kernel | None, rule: Rule, generator: np.random.Generator
    ) -> "Learner":
        """At w = 0, on random features, in a kernel's own space, or on the columns of X."""
        X, n_classes = training.X, len(training.classes)
        targets = np.arange(n_classes) if n_classes > 2 else np.array([1])
        learner, width = cls(Descent.at_zero(0, 0), targets, generator, X.shape[1]), X.shape[1]
        if isinstance(space, FourierMap):
            learner.features, width = space, space.n_components
        elif space is not None:
            learner.kernel, width = space, 0
        else:
            learner.columns = Columns.of(X)
            X, width = learner.narrow(X), len(learner.columns)
            if rule.adaptive and rule.offsets.fit_intercept:
                mean, learner.variance = column_moments(make_rows(X, None, training.weights))
                learner.origin = central_origin(X, mean, learner.variance)
        learner.descent = Descent.at_zero(len(targets), width)
        return learner

    def copy(self) -> "Learner":
        """One that can learn without changing this one."""
        return replace(self, descent=self.descent.copy(), generator=deepcopy(self.generator))

    def learn(
        self,
        training: Training,
        rule: Rule,
        epochs: int,
        shuffle: bool,
        report: Callable[[int, Index], object],
    ) -> bool:
        """Pass over the rows `epochs` times, and say whether the kernel was found indefinite.

        `report` is told how many more rows have been passed, and the classes of those that were stepped on.
        """
        expansion, first = None, 0
        if self.kernel is not None:
            expansion = Expansion(self._store(self.kernel, training.X), revisited=epochs > 1)
            first = len(expansion.gram) - training.X.shape[0]
        if self.columns is not None and self.columns.used is not None:
            self._widen(self.columns, self.columns.union(Columns.of(training.X)))
        generator, given = self.generator if shuffle else None, self.narrow(training.X)
        if self.variance is not None and not self.variance.any() and self.descent.t:
            self._recentre(given, training.weights)
        for _ in range(epochs):
            for X, codes, weights in pieces(given, training.codes, training.weights, generator=generator):
                weights = np.broadcast_to(1.0, len(codes)) if weights is None else weights
                order = np.flatnonzero(weights)
                if shuffle:
                    self.generator.shuffle(order)
                space = expansion or Coordinates(X, self.origin, self.features)
                for start in range(0, len(order), BATCH):
                    rows = order[start : start + BATCH]
                    self.descent.advance(rule, space, first + rows, self.signs(codes[rows]), weights[rows])
                    report(len(rows), codes[rows])
                report(len(codes) - len(order), order[:0])
        if self.points is not None:
            kept = np.flatnonzero(self.descent.directions.any(axis=0) | self.descent.bases.any(axis=0))
            self.points = self.points[kept]
            self.descent.resize(kept, 0)
        return expansion is not None and expansion.gram.indefinite

    def narrow(self, X: Matrix) -> Matrix:
        """X on the `columns`."""
        return X if self.columns is None else self.columns.select(X)

    def _recentre(self, X: Matrix, weights: Any) -> None:
        """The origin is the one row seen so far, which must not be kept. While w is 0, it is free to move."""
        if self.origin is not None and not self.descent.directions.any():
            mean, variance = column_moments(make_rows(X, None, weights))
            self.variance = variance / 2 + (mean - self.origin) ** 2 / 4
            self.origin = central_origin(X, (mean + self.origin) / 2, self.variance)

    def _widen(self, old: Columns, new: Columns) -> None:
        """Make room for more columns, at which w is 0."""
        self.columns, descent = new, self.descent
        descent.directions, descent.bases = (
            aligned(new.adopt(vectors.T, old).T) for vectors in (descent.directions, descent.bases)
        )
        self.origin, self.variance = (
            v if v is None else new.adopt(v, old) for v in (self.origin, self.variance)
        )

    def signs(self, codes: Index) -> Array:
        """y = ±1, a row for each classifier."""
        return np.where(codes == self.targets[:, None], 1.0, -1.0)

    def _store(self, kernel: Kernel, X: Matrix) -> Gram:
        """Add rows to the points, each with the weight 0 in w."""
        if is_blocked(X):
            refuse_blocked("SGD in a kernel's own space", "Random features (n_components=) stream.")
        stored, added = self.descent.directions.shape[1], X.shape[0]
        if isinstance(kernel, Precomputed) and added != X.shape[1]:
            raise ValueError(f"A precomputed kernel must be a square matrix, got shape {X.shape}.")
        check_kernel_rows(stored + added)
        if stored and (sparse.issparse(X) or sparse.issparse(self.points)):
            X = sparse.vstack([sparse.csr_array(self.points), sparse.csr_array(X)], format="csr")
        elif stored:
            X = np.vstack([self.points, X])
        gram = Gram(kernel, X, np.full(X.shape[0], 1 / X.shape[0]), np.arange(X.shape[0]))
        gram = gram if stored else symmetric(gram)
        self.points = gram.points
        self.descent.resize(np.arange(stored), added)
        return gram

    @property
    def margins(self) -> Array:
        """Each classifier's averaged ρ."""
        return self.descent.states["mean_margin"].copy()

    def scores(self) -> Scores:
        """The averaged classifiers as they are now."""
        coef, intercepts, _ = self.descent.average()
        function: Function = LinearFunction(read_only(coef.T), 0.0, self.columns)
        if self.kernel is not None:
            numbers = np.arange(coef.shape[1])
            function = KernelFunction(self.kernel, self.points, numbers, coef.T, 0.0, self.n_columns)
        intercepts = intercepts if self.origin is None else intercepts - coef @ self.origin
        return Scores([(function, np.arange(len(coef)))], intercepts, max(len(coef), 2), self.features)
