"""What the exact classifiers and the streaming one share."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dualsets._estimators.scores import Finish, Scores
from dualsets._estimators.training import check_rows
from dualsets._model.functions import LinearFunction
from dualsets._rows.census import Census, lazy_targets
from dualsets._rows.dask.lazy import align, check_dask
from dualsets._rows.source import map_rows
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import is_dask


class KernelClassifier(Stored, ClassifierMixin, BaseEstimator):
    """A classifier with a `kernel`, which takes sparse rows and predicts lazily on Dask ones."""

    kernel: Any
    classes_: np.ndarray
    _scores: Scores

    @property
    def coef_(self) -> Array:
        """The weights of the linear decision functions, on X's columns or on random features, a row each."""
        check_is_fitted(self)
        if not isinstance(function := self._scores.parts[0][0], LinearFunction):
            raise AttributeError("coef_ is only available when using a linear kernel, or random features")
        return function.coef.T.copy()

    def _apply(self, finish: Finish, X: ArrayLike) -> Any:
        """`finish` of the decision functions' values on the rows of X."""
        check_is_fitted(self)
        return map_rows(partial(self._scores, finish=finish), check_rows(self, X, reset=False))

    def _predict(self, choose: Finish, X: ArrayLike) -> np.ndarray:
        """The classes whose numbers `choose` gives."""
        check_is_fitted(self)
        return self._apply(partial(_labels, choose=choose, classes=self.classes_), X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The share of the rows, by weight, whose class is predicted rightly."""
        predicted = self.predict(X)
        if not is_dask(predicted):
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        check_dask(predicted)
        right = align(predicted, predicted, "X") == align(y, predicted, "y")
        outcomes, totals, _, _ = Census.of(*lazy_targets(predicted, right, sample_weight) or ())
        return float(totals @ outcomes / totals.sum())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.pairwise = isinstance(self.kernel, str) and self.kernel == "precomputed"
        return tags


def _labels(scores: Array, n_classes: int, choose: Finish, classes: np.ndarray) -> np.ndarray:
    return classes[choose(scores, n_classes)]
