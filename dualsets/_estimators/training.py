"""What an estimator's `fit` receives, validated: rows, classes and weights."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d, validate_data

from dualsets._rows.census import Census, lazy_targets
from dualsets._rows.dask.lazy import check_dask_matrix, rowwise
from dualsets._rows.schema import FLOATS, Schema
from dualsets._rows.source import Data, is_blocked, prepare, stays_single
from dualsets._utils.reuse import reused
from dualsets._utils.storage import State, Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import (
    check_number,
    check_weights,
    check_width,
    is_dask,
    is_plain,
    is_plain_sparse,
)

# What scikit-learn's checks note on an estimator.
_FEATURES = ("n_features_in_", "feature_names_in_")
# The most classes that any estimator takes.
MAX_CLASSES = 10_000


@contextmanager
def fresh_fit(estimator: BaseEstimator) -> Iterator[None]:
    """Clear what an earlier fit left, and put it back if this one fails or is interrupted."""
    before = dict(vars(estimator))
    for name in before:
        if name[-1] == "_" and name[0] != "_":
            delattr(estimator, name)
    try:
        yield
    except BaseException:
        vars(estimator).clear()
        vars(estimator).update(before)
        raise


def check_rows(estimator: BaseEstimator, X: Any, *, reset: bool, single: bool = False) -> Any:
    """scikit-learn's checks of shape and feature names. Blocked data is neither read nor converted.

    Nor are rows to fit that stay in `single` precision.
    """
    if not reset:
        known = map(vars(estimator).get, _FEATURES)
        return reused("rows to predict", lambda: _validate(estimator, X, reset), X, *known)

    def learn() -> tuple[Any, dict[str, Any]]:
        return _validate(estimator, X, reset, single), {
            n: v for n, v in vars(estimator).items() if n in _FEATURES
        }

    rows, features = reused("rows to fit", learn, X, single)
    vars(estimator).update(features)
    return rows


def _validate(estimator: BaseEstimator, X: Any, reset: bool, single: bool = False) -> Any:
    if is_dask(X):
        check_dask_matrix(X, sized=False)
    if (is_plain(X) or is_plain_sparse(X)) and "feature_names_in_" not in vars(estimator):
        # There is only the width to note or compare, and asking would take a tenth of a small fit's time.
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if getattr(estimator, "n_features_in_", None) == X.shape[1]:
            return X
    if single or is_plain(X) or is_blocked(X):
        return validate_data(estimator, X, reset=reset, skip_check_array=True)
    check_width(X)
    return validate_data(
        estimator, X, reset=reset, accept_sparse="csr", dtype=np.float64, ensure_all_finite=False
    )


class ByRow(NamedTuple):
    """What belongs to the rows beside their labels and weights, by the caller's rows. None if not given."""

    error_bars: Any = None
    subgroups: Any = None
    # Those that were stated, or that a function made from the rows.
    constraints: Any = None


NOTHING_BY_ROW = ByRow()


@dataclass(frozen=True)
class Training(Stored):
    """`codes` numbers each row's class; a class with no weight is left out, and its rows have the code −1.

    `weights` is the sample weights times `class_weights`, or None if they are all equal. `totals` is their
    sum for each class. `codes` and `weights` are lazy if X and either y or the weights are Dask arrays.
    """

    X: Any
    classes: np.ndarray
    codes: Any
    weights: Any
    class_weights: Array
    totals: Array
    # What 1 in `weights` and `totals` stands for in the caller's units.
    unit: float = 1.0
    schema: Schema = FLOATS
    # `weights` without the class weights, which have no say in a kernel's width.
    sample_weight: Any = None
    by_row: ByRow = NOTHING_BY_ROW
    _shared = ("X",)
    _transient = ("by_row",)

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        # joblib may have mapped X from its file, which must not turn it into blocked data.
        if isinstance(self.X, np.memmap):
            vars(self)["X"] = np.asarray(self.X)

    @classmethod
    def of(
        cls, estimator: BaseEstimator, X: Any, y: Any, sample_weight: Any, *, single: bool = False
    ) -> "Training":
        """If the estimator takes `single` precision, large rows in float32 stay as they are."""
        given = (
            check_rows(estimator, X, reset=True, single=single and stays_single(X)),
            y,
            sample_weight,
            getattr(estimator, "class_weight", None),
        )
        return reused("training", lambda: cls._checked(Schema.of(X), *given), *given)

    @classmethod
    def _checked(cls, schema: Schema, X: Any, y: Any, sample_weight: Any, class_weight: Any) -> "Training":
        X = reused("prepared rows", lambda: prepare(X, single=True), X)
        y, weights = lazy_targets(X, y, sample_weight) or (
            check_targets(y, X.shape[0]),
            None if sample_weight is None else check_weights(sample_weight, X.shape[0]),
        )
        labels, totals, largest, least = Census.of(y, weights)
        check_class_count(len(labels), y)
        # Words or whole numbers that repeat are surely labels, and asking would take as long as a small fit.
        plain = labels.dtype.kind in "Ubiu" or (labels.dtype.kind == "f" and not np.count_nonzero(labels % 1))
        if not plain or len(labels) > max(2, X.shape[0] // 2):
            # Labels that appear only once each would draw a warning.
            check_classification_targets(labels.repeat(3) if is_dask(y) else y)
        factors = class_factors(class_weight, labels, totals)
        present = totals * factors > 0
        if (n_present := np.count_nonzero(present)) < 2:
            raise ValueError(
                f"y has only one class with a positive weight, or none: {labels[present].tolist()}. "
                "Give rows of at least two classes."
            )
        places = rowwise(labels.searchsorted, y, dtype=np.intp)
        uneven = None
        if least < largest or (class_weight is not None and factors.min() < factors.max()):
            uneven = rowwise(factors.take, places, dtype=float)
            uneven = uneven if weights is None else weights / largest * uneven
        codes = places
        if n_present < len(labels):
            codes = rowwise(np.where(present, np.cumsum(present) - 1, -1).take, places, dtype=np.intp)
        totals, own = (totals * factors)[present], weights if least < largest else None
        return cls(X, labels[present], codes, uneven, factors[present], totals, largest, schema, own)

    def with_rows(self, by_row: ByRow) -> "Training":
        """The same, with these. Without any it is the same object, by which a search knows its work."""
        return self if all(each is None for each in (*by_row, *self.by_row)) else replace(self, by_row=by_row)

    def stated_weights(self) -> Array:
        """Sample weights times class weights in the caller's units, for rows in memory."""
        even = np.full(len(self.codes), self.class_weights[0])
        return self.unit * (even if self.weights is None else self.weights)

    def pair(self, negative: int, positive: int) -> Data:
        """Two classes' data. The other rows stay in place with weight 0, so that indices are the caller's."""
        inputs = self.X, self.codes, self.weights, negative, positive
        return reused("pair", lambda: self._pair(negative, positive), *inputs)

    def against_rest(self, positive: int) -> Data:
        """One class's rows, labelled True, and all the others."""
        chosen, labels = self.codes == positive, np.array([False, True])
        return Data.checked(self.X, chosen, self.weights, labels, 2.0 * chosen - 1, self.schema)

    def _pair(self, negative: int, positive: int) -> Data:
        weights, chosen = self.weights, self.codes == positive
        if len(self.classes) > 2:
            weights = ((self.codes == negative) | chosen) * (1.0 if weights is None else weights)
        labels = self.classes[[negative, positive]]
        y = rowwise(labels.take, chosen.astype(np.intp), dtype=labels.dtype)
        return Data.checked(self.X, y, weights, labels, 2.0 * chosen - 1, self.schema)


def check_class_count(count: int, y: Any = None) -> None:
    """Refuse too many classes. If they are the values of a continuous y, that is what the error says."""
    if count <= MAX_CLASSES:
        return
    if isinstance(y, np.ndarray) and y.dtype.kind == "f" and (y % 1).any():
        check_classification_targets(y)
    raise ValueError(
        f"y has {count:,} distinct labels, and the limit is {MAX_CLASSES:,} classes. Check that y is the "
        "column of classes, and not an id or a measurement; or merge the rare classes."
    )


def check_targets(y: Any, n_rows: int) -> np.ndarray:
    """One label a row."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if not (type(y) is np.ndarray and y.ndim == 1):
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(f"X and y have inconsistent numbers of samples: {n_rows} and {len(y)}.")
    return y


def class_factors(class_weight: Any, labels: np.ndarray, totals: Array) -> Array:
    """Each class's factor. "balanced" gives the classes that have any weight the same total."""
    if class_weight is None:
        return np.ones(len(labels))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf)
    if not isinstance(class_weight, dict):
        raise ValueError(f'class_weight must be None, "balanced" or a dict by label, got {class_weight!r}.')
    names = labels.tolist()
    # A fold may lack a class, so an unknown label is an error only if it looks like a mistyped one.
    if (unknown := [key for key in class_weight if key not in names]) and any(
        n not in class_weight for n in names
    ):
        raise ValueError(f"class_weight names {unknown}, which are not among the classes {names}.")
    return np.array(
        [check_number(f"class_weight[{n!r}]", class_weight.get(n, 1), allow_low=True) for n in names]
    )
