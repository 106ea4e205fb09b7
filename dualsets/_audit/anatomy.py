"""What an audit needs from a classifier of any make: its functions, and how fast they can change."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dualsets._api.distance import Separation
from dualsets._audit.foreign import confirmed_values, stated_functions
from dualsets._audit.pipelines import AFFINE_STEPS, jacobian, transform, unwrap
from dualsets._audit.refusal import refuse
from dualsets._audit.schemes import Greatest, Scheme, Votes
from dualsets._audit.slopes import Curved, Flat, Slope
from dualsets._certificate.solution import Classifier
from dualsets._estimators.base import KernelClassifier
from dualsets._estimators.random_features import RandomFourierFeatures
from dualsets._estimators.scores import Scores
from dualsets._estimators.streaming.classifier import KernelSGDClassifier
from dualsets._kernels.features import FourierMap
from dualsets._kernels.functions import RBF, Linear, RBFLessOne
from dualsets._model.functions import Function, LinearFunction
from dualsets._norms import L2, Norm
from dualsets._rows.columns import Columns
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array, Index

# ‖w‖² = aᵀKa is raised by this times (Σ|aᵢ|)², which covers what rounding can cancel, in a difference too.
_CANCELLATION = 128 * EPS


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each row, the number of the class that is predicted, and a length within which no move changes it.

    `classes` has the labels, if the classifier knows them.
    """

    predicted: Index
    radii: Array
    n_classes: int
    classes: np.ndarray | None

    @classmethod
    def of(cls, classifier: Any, X: Any, dual: Norm) -> "Verdicts":
        *steps, last = unwrap(classifier)
        if isinstance(last, BaseEstimator):
            check_is_fitted(last)
        classes = classes_of(last)
        ours = isinstance(last, KernelClassifier | Classifier | Separation)
        functions, scheme = (None, _own_scheme(last)) if ours else stated_functions(last)
        slope = _own_slope(last, scheme) if functions is None else Flat(functions.coef, scheme)
        for step in reversed(steps):
            slope = _after(step, slope)
        measure = partial(_measure, scheme, slope.steepness(dual))

        rows = transform(steps, X)
        labels = np.asarray(last.predict(rows)) if hasattr(last, "predict") else None
        if functions is not None:
            found = measure(confirmed_values(last, functions, scheme, rows, labels))
        else:
            found = _own_measures(last, rows, measure)
        leaders = predicted = found[:, 0].astype(np.intp)
        if labels is not None and classes is not None:
            # Each library breaks ties in its own way.
            order = np.argsort(classes)
            predicted = order[np.searchsorted(classes, labels, sorter=order)]
        radii = slope.radii(np.where(predicted == leaders, found[:, 1], 0.0), dual)
        return cls(predicted, radii, scheme.n_classes, classes)


def classes_of(classifier: Any) -> np.ndarray | None:
    classes = getattr(classifier, "classes_", getattr(classifier, "_classes", None))
    return None if classes is None else np.asarray(classes)


def _measure(scheme: Scheme, steepness: Array, values: Array, n_classes: int = 0) -> Array:
    """Two columns: each row's leading class, and the least of its leads, each over its steepness."""
    leaders, leads = scheme.leads(values)
    slopes = steepness[leaders]
    # A tie that no move can break stays as it is. With votes it may be lost, and other pairs then decide.
    settled = leads > 0 if isinstance(scheme, Votes) and scheme.n_classes > 2 else leads >= 0
    ratios = np.divide(leads, slopes, out=np.where(settled, np.inf, 0.0), where=slopes > 0)
    return np.c_[leaders, np.maximum(ratios.min(axis=1), 0.0) + 0.0]


def _own_measures(model: Any, rows: Any, measure: Callable[..., Array]) -> Array:
    """An estimator's come a block of rows at a time, since many classes have very many pairs."""
    if isinstance(model, KernelClassifier):
        return np.asarray(model._apply(measure, rows))
    return measure(np.asarray(model.decision_function(rows))[:, None])


def _own_scheme(model: Any) -> Scheme:
    n_classes = len(model.classes_) if isinstance(model, KernelClassifier) else 2
    against_rest = isinstance(model, KernelSGDClassifier) or getattr(model, "multi_class_", None) == "ovr"
    return Greatest(n_classes) if against_rest and n_classes > 2 else Votes(n_classes)


def _own_slope(model: KernelClassifier | Classifier | Separation, scheme: Scheme) -> Slope:
    if isinstance(model, Separation):
        return Flat(model.coef[:, None], scheme)
    if isinstance(model, Classifier):
        function = replace(model._function, weights=model._function.weights[:, None])
        return _slope([(function, np.arange(1))], scheme)
    slope, features = _slope(model._scores.parts, scheme), model._scores.features
    return slope if features is None else _after_features(features, slope)


def _slope(parts: list[tuple[Any, Index]], scheme: Scheme) -> Slope:
    """That of functions of one kind, each of which adds its values to some columns."""
    first, count = parts[0][0], scheme.n_functions
    if isinstance(first, LinearFunction) or isinstance(first.kernel, Linear):
        linear = [_linear(part) for part, _ in parts]
        among = Columns.union(*(part.columns for part in linear))
        coef = np.zeros((len(among), count))
        for part, (_, columns) in zip(linear, parts, strict=True):
            coef[:, columns] += part.on(among)
        return Flat(coef, scheme, among.used)
    if not isinstance(first.kernel, RBF | RBFLessOne):
        refuse(f"its kernel is {type(first.kernel).__name__}", "Use the linear kernel or RBF.")
    used = [(replace(part, intercept=0.0), columns) for part, columns in parts if len(part.weights)]
    inner, sizes = Scores(used, np.zeros(count), scheme.n_classes), np.zeros(count)
    for part, columns in used:
        sizes[columns] += np.abs(part.weights).sum(axis=0)
    products = sum(
        (scheme.products(part.weights, inner(part.points), columns) for part, columns in used),
        sparse.diags_array(_CANCELLATION * sizes**2, format="csr"),
    )
    return Curved(scheme.lengths(products), first.n_features, gamma=first.kernel.gamma)


def _linear(part: Function) -> LinearFunction:
    """Functions of the linear kernel, by their weights on the columns that they use."""
    if isinstance(part, LinearFunction):
        return part
    columns = Columns.of(part.points)
    return LinearFunction(columns.select(part.points).T @ part.weights, 0.0, columns)


def _after(step: Any, slope: Slope) -> Slope:
    """The slope with a step of a Pipeline in front."""
    if type(step) is RandomFourierFeatures:
        check_is_fitted(step)
        return _after_features(step._map, slope)
    if (matrix := jacobian(step)) is None:
        refuse(
            f"its step {type(step).__name__} is not known to be affine, as {AFFINE_STEPS} are",
            "Audit the later steps on the transformed rows, with radii in their units.",
        )
    return slope.after(matrix)


def _after_features(features: FourierMap, slope: Slope) -> Slope:
    """A cosine and its sine move no further than their angle, so φ moves by at most √(2/M)·‖Δθ‖."""
    if not isinstance(features.kernel, RBF):
        refuse(f"its features are of the {type(features.kernel).__name__} kernel", 'Use kernel="rbf".')
    if not isinstance(slope, Flat):
        refuse("a kernel follows its random features", "Follow them with a linear classifier.")
    angles = 2 * np.pi * np.sqrt(2 / features.n_components) * features.all_frequencies()
    return Curved(slope.steepness(L2()), angles.shape[1], (angles,))
