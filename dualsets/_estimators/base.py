"""What the exact classifiers and the streaming one share."""

from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags

from dualsets._rows.census import Census, lazy_targets
from dualsets._rows.dask.lazy import align, check_dask
from dualsets._utils.validation import is_dask


class KernelClassifier(ClassifierMixin, BaseEstimator):
    """A classifier with a `kernel`, which takes sparse rows and predicts lazily on Dask ones."""

    kernel: Any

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
