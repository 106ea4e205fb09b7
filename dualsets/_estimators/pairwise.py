"""The base of the exact estimators: one two-class fit for each pair of classes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dualsets._certificate.solution import Solution
from dualsets._estimators.base import KernelClassifier
from dualsets._estimators.batched import SolutionsOnRequest, Solved
from dualsets._estimators.joining import PairFit, joined_scores
from dualsets._estimators.kernels import is_linear, training_kernel
from dualsets._estimators.schemes import Pairs, Scheme, check_pair_count
from dualsets._estimators.scores import Finish, Scores
from dualsets._estimators.training import NOTHING_BY_ROW, ByRow, Training, fresh_fit
from dualsets._estimators.votes import decisions, greatest, own_scores, winners
from dualsets._estimators.width import check_width
from dualsets._kernels.functions import Kernel
from dualsets._model.functions import Function
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data, is_blocked
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only

T = TypeVar("T")


def pair_scores(functions: list[Any], training: Training) -> Scores:
    """All the pairs' decision functions."""
    return joined_scores(Pairs(training), functions)


class OneAgainstOne(KernelClassifier, ABC):
    """Fits the pairs (0, 1), (0, 2), ..., (1, 2), ... of `classes_`, and lets them vote."""

    solution_: Any = SolutionsOnRequest()
    _solved: Solved | list[Solution] | None = None

    @property
    def _against_rest(self) -> bool:
        """Whether a subclass has fitted a function for each class instead, of which the greatest wins."""
        return False

    @property
    def _takes_single(self) -> bool:
        """Whether the fit sees X only through its `Rows`, which may then stay in float32."""
        return False

    @property
    def _winners(self) -> Finish:
        return greatest if self._against_rest else winners

    def _check_classes(self, training: Training) -> None:
        """Refuse too many, before any work is done."""
        check_pair_count(len(training.classes))

    @abstractmethod
    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        """Set `_scores`, and the subclass's fitted attributes."""

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        """Check the parameters, and give the rows and the kernel that the pairs are fitted with."""
        return training, training_kernel(self, training)

    def _require_blockwise(self) -> None:
        """Refuse the settings that need X in memory, before any of it is read."""
        if not is_linear(self.kernel):
            refuse_blocked(f"An exact kernel fit (kernel={self.kernel!r})")

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows X and labels y. A weight of k counts as k copies of its row.

        If it fails, the estimator stays as it was.
        """
        return self._fit(X, y, sample_weight, NOTHING_BY_ROW)

    def _fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None, by_row: ByRow) -> Self:
        if is_blocked(X):
            self._require_blockwise()
        with fresh_fit(self):
            self._check_classes(given := Training.of(self, X, y, sample_weight, single=self._takes_single))
            training, kernel = self._prepare(given.with_rows(by_row))
            self.classes_ = training.classes
            self._fit_pairs(training, kernel)
            check_width(
                self, given.X, given.weights, given.codes, partial(self._scores, finish=self._winners)
            )
        if self._warm_starts is not None:
            self._scores = replace(self._scores, fitted_on=training.X)
        return self

    def _keep(self, scheme: Scheme, fits: list[PairFit]) -> None:
        """Take the fits' functions and attributes: as they are for one fit, and else a value for each."""
        self._scores = joined_scores(scheme, [fit.function for fit in fits])
        if self._solved is not None:
            del self._solved
        for name in fits[0].attributes:
            values = [fit.attributes[name] for fit in fits]
            numeric = all(isinstance(value, float | int | tuple) for value in values)
            setattr(self, name, values[0] if len(fits) == 1 else np.array(values) if numeric else values)

    def _keep_solved(self, solved: Solved) -> None:
        """Take a batch's functions and `n_iter_`. `solution_` is made from it when it is first asked for."""
        self._scores, self._solved = solved.scores, solved
        self.n_iter_: Any = solved.figures.n_iter.astype(int)

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x), positive for `classes_[1]`. With more classes, a column for each: its votes, or its own f."""
        self._require_fitted()
        return self._apply(own_scores if self._against_rest else decisions, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row."""
        self._require_fitted()
        return self._predict(self._winners, X)

    @property
    def intercept_(self) -> Array:
        """The constants of the decision functions, one for each."""
        self._require_fitted()
        return read_only(self._scores.intercepts)


class PairwiseClassifier(OneAgainstOne):
    """Fits one pair after another.

    A subclass writes `_fit_pair`. What that returns as attributes becomes the estimator's: as it is with
    two classes, and with more as one value for each pair.
    """

    @abstractmethod
    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        """Fit two classes."""

    def _finish(self, training: Training, fits: list[PairFit]) -> None:
        """Set the attributes that depend on all the pairs."""

    def _fit_each(self, training: Training, kernel: Kernel | None) -> list[PairFit]:
        """Fit every pair."""
        return each_pair(training, lambda *pair: self._fit_pair(training.pair(*pair), kernel))

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        self._keep(Pairs(training), fits := self._fit_each(training, kernel))
        self._finish(training, fits)


def each_pair(training: Training, fit: Callable[[int, int], T]) -> list[T]:
    """`fit` of every pair's two class numbers, with one warning for each cause."""
    scheme = Pairs(training)
    return scheme.each(lambda number: fit(*scheme.pairs[number].tolist()))


def lightened(solution: Solution) -> Solution:
    """For one pair among many: without its copy of the rows, and so without its sets."""
    # Copies of a row can be told only while the rows are at hand.
    return replace(
        solution, _spec=None, _heaviest=1.0 if solution._has_row_as_point() else solution._heaviest
    )


def heavier_class(function: Function, data: Data) -> Function:
    """A constant function, given the value ±1 of the class that has more weight."""
    return replace(function, intercept=1.0 if data.masses[0] > data.masses[1] else -1.0)


def name_pair(pair: Data | np.ndarray) -> str:
    """From its data, or its two labels."""
    negative, positive = (pair.classes if isinstance(pair, Data) else pair).tolist()
    return f"classes {negative!r} and {positive!r}"
