"""What an audit needs from a classifier of any make: its values, its labels, and how fast it can change."""

from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from dualsets._api.distance import Separation
from dualsets._audit.pipelines import AFFINE_STEPS, jacobian, transform, unwrap
from dualsets._audit.slopes import Curved, Flat, Slope
from dualsets._certificate.solution import Classifier
from dualsets._estimators.base import KernelClassifier
from dualsets._estimators.random_features import RandomFourierFeatures
from dualsets._kernels.features import FourierMap
from dualsets._kernels.functions import RBF, Linear, RBFLessOne
from dualsets._model.functions import Function, KernelFunction, LinearFunction, evaluate
from dualsets._rows.matrix import dense
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

# Another library's values count as coef_·x + intercept_ within this share of the terms. It may use float32.
_AGREEMENT = 1e-4
# ‖w‖² = aᵀKa is raised by this times (Σ|aᵢ|)², which covers what rounding can cancel.
_CANCELLATION = 64 * EPS


@dataclass(frozen=True, eq=False)
class Anatomy:
    """f on some rows, its slope, and the labels of f ≤ 0 and f > 0 if the classifier knows them."""

    values: Array
    slope: Slope
    classes: np.ndarray | None

    @classmethod
    def of(cls, classifier: Any, X: Any) -> "Anatomy":
        *steps, last = unwrap(classifier)
        if isinstance(last, BaseEstimator):
            check_is_fitted(last)
        classes = getattr(last, "classes_", getattr(last, "_classes", None))
        if classes is not None and len(classes) != 2:
            _refuse(f"it has {len(classes)} classes", "Fit two of them, or one against the rest.")
        ours = isinstance(last, KernelClassifier | Classifier | Separation)
        function = None if ours else _stated_function(last)
        slope = _own_slope(last) if function is None else Flat(function.coef)
        for step in reversed(steps):
            slope = _after(step, slope)
        rows = transform(steps, X)
        values = last.decision_function(rows) if function is None else _confirmed(last, function, rows)
        return cls(np.asarray(values), slope, None if classes is None else np.asarray(classes))


def _own_slope(model: KernelClassifier | Classifier | Separation) -> Slope:
    if isinstance(model, Separation):
        return Flat(model.coef)
    if isinstance(model, Classifier):
        return _slope([model._function])
    slope, features = _slope([function for function, _ in model._scores.parts]), model._scores.features
    return slope if features is None else _after_features(features, slope)


def _slope(parts: list[Function]) -> Slope:
    """That of a sum of functions of one kind."""
    expansions = [part for part in parts if isinstance(part, KernelFunction)]
    if not expansions:
        return Flat(np.sum([part.coef.ravel() for part in parts if isinstance(part, LinearFunction)], axis=0))
    kernel = expansions[0].kernel
    if isinstance(kernel, Linear):
        return Flat(np.sum([part.weights.ravel() @ part.points for part in expansions], axis=0))
    if not isinstance(kernel, RBF | RBFLessOne):
        _refuse(f"its kernel is {type(kernel).__name__}", "Use the linear kernel or RBF.")
    used = [part for part in expansions if len(part.weights)]
    square = sum(f.weights.ravel() @ np.ravel(g(f.points) - g.intercept) for f in used for g in used)
    allowance = _CANCELLATION * sum(np.abs(f.weights).sum() for f in used) ** 2
    return Curved(float(np.sqrt(max(square, 0.0) + allowance)), expansions[0].n_features, gamma=kernel.gamma)


def _after(step: Any, slope: Slope) -> Slope:
    """The slope with a step of a Pipeline in front."""
    if type(step) is RandomFourierFeatures:
        check_is_fitted(step)
        return _after_features(step._map, slope)
    if (matrix := jacobian(step)) is None:
        _refuse(
            f"its step {type(step).__name__} is not known to be affine, as {AFFINE_STEPS} are",
            "Audit the later steps on the transformed rows, with radii in their units.",
        )
    return slope.after(matrix)


def _after_features(features: FourierMap, slope: Slope) -> Slope:
    """A cosine and its sine move no further than their angle, so φ moves by at most √(2/M)·‖Δθ‖."""
    if not isinstance(features.kernel, RBF):
        _refuse(f"its features are of the {type(features.kernel).__name__} kernel", 'Use kernel="rbf".')
    if not isinstance(slope, Flat):
        _refuse("a kernel follows its random features", "Follow them with a linear classifier.")
    angles = 2 * np.pi * np.sqrt(2 / features.n_components) * features.all_frequencies()
    return Curved(float(np.linalg.norm(slope.coef)), angles.shape[1], (angles,))


def _stated_function(model: Any) -> LinearFunction:
    """The function that another library's `coef_` and `intercept_` describe."""
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        remedy = "Pass a Solution, a fitted estimator of dualsets, or a fitted linear classifier."
        if hasattr(model, "support_vectors_"):
            remedy = "For an RBF kernel, fit dualsets.SVC or dualsets.NuSVC with the same arguments."
        elif hasattr(model, "cv_results_"):
            remedy = "Search with refit=True."
        _refuse(f"{type(model).__name__} has no coef_ and intercept_", remedy)
    coef = np.atleast_2d(np.asarray(dense(model.coef_), dtype=float))
    intercept = np.ravel(np.asarray(model.intercept_, dtype=float))
    if coef.shape[:-1] != (1,) or intercept.shape != (1,):
        _refuse(f"its coef_, of shape {coef.shape}, is not one function's", "Fit two classes.")
    if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        _refuse("its coef_ or intercept_ has NaN or infinity", "Fit it again.")
    return LinearFunction(coef[0], float(intercept[0]))


def _confirmed(model: Any, function: LinearFunction, X: Any) -> Array:
    """The function's values, provided that the model does decide by them."""
    values = np.asarray(evaluate(function, X))
    rounding = _AGREEMENT * (np.abs(values).max() + abs(function.intercept))
    agrees = not hasattr(model, "decision_function") or bool(
        np.abs(np.ravel(model.decision_function(X)) - values).max() <= rounding
    )
    if agrees and hasattr(model, "predict"):
        predicted = np.ravel(model.predict(X))
        sides = [np.unique(predicted[side * values > rounding]).tolist() for side in (-1, 1)]
        classes = np.asarray(getattr(model, "classes_", np.unique(predicted))).tolist()
        agrees = len(classes) <= 2 and sides[0] in ([], classes[:1]) and sides[1] in ([], classes[-1:])
    if not agrees:
        _refuse(
            f"{type(model).__name__} does not decide by the sign of X @ coef_ + intercept_",
            "Pass a classifier that is linear in X's own columns.",
        )
    return values


def _refuse(reason: str, remedy: str) -> NoReturn:
    raise ValueError(
        f"This classifier cannot be audited: {reason}. An audit is exact for a linear function of two "
        f"classes, and a safe bound with an RBF kernel. {remedy}"
    )
