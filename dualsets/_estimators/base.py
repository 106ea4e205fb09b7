"""What the estimators that predict with decision functions share."""

from collections.abc import Hashable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dualsets._estimators.conventions import Estimator
from dualsets._estimators.saving import SavedModel
from dualsets._estimators.scores import Finish, Scores
from dualsets._estimators.training import check_rows
from dualsets._model.functions import LinearFunction
from dualsets._rows.census import Census, lazy_targets
from dualsets._rows.dask.lazy import align, check_dask
from dualsets._rows.source import map_rows
from dualsets._solvers.warm_start import WarmStart, WarmStarts
from dualsets._utils.types import Array
from dualsets._utils.validation import is_dask, read_only


class KernelModel(SavedModel, Estimator):
    """An estimator with a `kernel`, which takes sparse rows and predicts lazily on Dask ones."""

    kernel: Any
    _scores: Scores
    # The parameters along which `PathSearchCV` starts each fit from the last, each RISING or FALLING.
    _path: ClassVar[dict[str, int]] = {}
    # Set by the path, for the time of a fit.
    _warm_starts: WarmStarts | None = None

    def _warm_start(self, *problem: Hashable) -> WarmStart:
        """What the last fit on the path left for this two-class problem. Off a path, nothing.

        Nor for a fit that may stop early, whose answer a start would change by more than the tolerance.
        """
        exact = getattr(self, "solver", "auto") == "auto" and getattr(self, "max_iter", None) in (None, -1)
        return self._warm_starts[problem] if exact and self._warm_starts is not None else WarmStart()

    @property
    def coef_(self) -> Array:
        """The weights of the linear decision functions, on X's columns or on random features, a row each.

        It is read-only, since a write to it could not reach the classifier.
        """
        self._require_fitted()
        if not isinstance(function := self._scores.parts[0][0], LinearFunction):
            raise AttributeError("coef_ is only available when using a linear kernel, or random features")
        return read_only(function.coef.T)

    @property
    def gamma_(self) -> float:
        """The width of the kernel that was fitted, such as gamma="scale" chose."""
        self._require_fitted()
        holder = self._scores.features or self._scores.parts[0][0]
        if (gamma := getattr(getattr(holder, "kernel", None), "gamma", None)) is None:
            raise AttributeError("gamma_ is only available when using a kernel that has a gamma")
        return gamma

    def _require_fitted(self) -> None:
        # Asking takes as long as predicting a row.
        if "_scores" not in vars(self):
            check_is_fitted(self)

    def _apply(self, finish: Finish, X: ArrayLike) -> Any:
        """`finish` of the decision functions' values on the rows of X."""
        self._require_fitted()
        return map_rows(partial(self._scores, finish=finish), check_rows(self, X, reset=False))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags


class KernelClassifier(ClassifierMixin, KernelModel):
    """One whose decision functions choose among `classes_`."""

    classes_: np.ndarray

    def _predict(self, choose: Finish, X: ArrayLike) -> np.ndarray:
        """The classes whose numbers `choose` gives."""
        self._require_fitted()
        return self._apply(partial(_labels, choose=choose, classes=self.classes_), X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows, by weight, whose class is predicted rightly."""
        predicted = self.predict(X)
        if not is_dask(predicted):
            return accuracy(y, predicted, sample_weight)
        check_dask(predicted)
        right = align(predicted, predicted, "X") == align(y, predicted, "y")
        outcomes, totals, _, _ = Census.of(*lazy_targets(predicted, right, sample_weight) or ())
        return float(totals @ outcomes / totals.sum())


def accuracy(y: ArrayLike, predicted: np.ndarray, sample_weight: ArrayLike | None) -> float:
    """`accuracy_score`, whose checks take longer than a small fit, and are spared where they cannot fail."""
    labels = np.asarray(y)
    alike = type(predicted) is np.ndarray and labels.shape == predicted.shape == (max(labels.size, 1),)
    if alike and sample_weight is None and _plain_labels(labels, predicted):
        return np.count_nonzero(labels == predicted) / len(labels)
    return accuracy_score(y, predicted, sample_weight=sample_weight)


def _plain_labels(*arrays: np.ndarray) -> bool:
    """Whether they are all whole numbers, or all strings."""
    kinds = {array.dtype.kind for array in arrays}
    if kinds <= set("UO"):
        return all(isinstance(label, str) for array in arrays for label in array.tolist())
    floats = (array for array in arrays if array.dtype.kind == "f")
    return kinds <= set("biuf") and all(np.isfinite(a).all() and not (a % 1).any() for a in floats)


def _labels(scores: Array, n_classes: int, choose: Finish, classes: np.ndarray) -> np.ndarray:
    return classes[choose(scores, n_classes)]
