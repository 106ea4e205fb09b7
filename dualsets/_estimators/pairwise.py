"""The base of the exact estimators: one two-class fit for each pair of classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dualsets._certificate.solution import Solution
from dualsets._estimators.base import KernelClassifier
from dualsets._estimators.kernels import is_linear, training_kernel
from dualsets._estimators.scores import Scores
from dualsets._estimators.training import Training, fresh_fit
from dualsets._estimators.votes import decisions, pairing, winners
from dualsets._estimators.width import check_width
from dualsets._kernels.functions import Kernel
from dualsets._model.functions import Function, LinearFunction, on_one_kernel
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data, is_blocked
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only


@dataclass(frozen=True)
class PairFit:
    """A pair's decision function, positive for its second class, and its fitted attributes by name."""

    function: Function
    attributes: dict[str, Any] = field(default_factory=dict)


def pair_scores(functions: list[Any], training: Training) -> Scores:
    """All the pairs' decision functions."""
    linear = isinstance(functions[0], LinearFunction)
    if not linear:
        functions = on_one_kernel(functions)
    intercepts, n_classes = np.array([f.intercept for f in functions]), len(training.classes)
    everything = np.arange(len(functions))
    if linear:
        return Scores([(LinearFunction.stack(functions), everything)], intercepts, n_classes)
    # Each support vector meets the rows once, for all the pairs that its class is in.
    parts: list = []
    numbers = np.unique(np.concatenate([f.numbers for f in functions]))
    for code, columns in enumerate(pairing(n_classes).meets):
        own = numbers[training.codes[numbers] == code]
        weights = np.zeros((len(own), len(columns)))
        for place, column in enumerate(columns):
            f = functions[column]
            mine = training.codes[f.numbers] == code
            weights[np.searchsorted(own, f.numbers[mine]), place] = f.weights[mine]
        points = functions[0].kernel._points(training.X, own)
        parts.append(
            (replace(functions[0], points=points, numbers=own, weights=weights, intercept=0.0), columns)
        )
    return Scores(parts, intercepts, n_classes)


class OneAgainstOne(KernelClassifier, ABC):
    """Fits the pairs (0, 1), (0, 2), ..., (1, 2), ... of `classes_`, and lets them vote."""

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
        if is_blocked(X):
            self._require_blockwise()
        with fresh_fit(self):
            training, kernel = self._prepare(given := Training.of(self, X, y, sample_weight))
            self.classes_ = training.classes
            self._fit_pairs(training, kernel)
            check_width(self, given.X, given.weights, given.codes, partial(self._scores, finish=winners))
        if self._warm_starts is not None:
            self._scores = replace(self._scores, fitted_on=training.X)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x), positive for `classes_[1]`. With more classes, a column of votes for each."""
        return self._apply(decisions, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row."""
        return self._predict(winners, X)

    @property
    def intercept_(self) -> Array:
        """The constants of the decision functions, one for each pair."""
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

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        pairs, fits = pairing(len(training.classes)).pairs.tolist(), []
        for pair in pairs:
            fits.append(fit := self._fit_pair(training.pair(*pair), kernel))
            if len(pairs) > 1 and "solution_" in fit.attributes:
                fit.attributes["solution_"] = lightened(fit.attributes["solution_"])
        self._scores = pair_scores([fit.function for fit in fits], training)
        for name in fits[0].attributes:
            values = [fit.attributes[name] for fit in fits]
            numeric = all(isinstance(value, float | int | tuple) for value in values)
            setattr(self, name, values[0] if len(fits) == 1 else np.array(values) if numeric else values)
        self._finish(training, fits)


def lightened(solution: Solution | None) -> Solution | None:
    """For one pair among many: without its copy of the rows, and so without its sets."""
    return solution and replace(solution, _spec=None)


def heavier_class(function: Function, data: Data) -> Function:
    """A constant function, given the value ±1 of the class that has more weight."""
    return replace(function, intercept=1.0 if data.masses[0] > data.masses[1] else -1.0)


def name_pair(data: Data) -> str:
    negative, positive = data.classes.tolist()
    return f"classes {negative!r} and {positive!r}"
