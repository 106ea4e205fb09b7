"""Another library's linear classifier: the functions that it states, and whether it decides by them."""

from typing import Any

import numpy as np
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier

from dualsets._audit.refusal import refuse
from dualsets._audit.schemes import Greatest, Scheme, Votes
from dualsets._model.functions import LinearFunction, evaluate
from dualsets._rows.matrix import dense
from dualsets._utils.types import Array

# Another library's values count as coef_·x + intercept_ within this share of the terms. It may use float32.
_AGREEMENT = 1e-4


def stated_functions(model: Any) -> tuple[LinearFunction, Scheme]:
    """The functions that its `coef_` and `intercept_` describe, or those of its binary classifiers."""
    wrapper = isinstance(model, OneVsOneClassifier | OneVsRestClassifier)
    parts = [_weights(each) for each in (model.estimators_ if wrapper else [model])]
    coef, intercept = map(np.concatenate, zip(*parts, strict=True))
    n_classes = len(model.classes_) if hasattr(model, "classes_") else max(len(coef), 2)
    libsvm = hasattr(model, "support_vectors_") and n_classes > 2
    paired = libsvm or n_classes == 2 or isinstance(model, OneVsOneClassifier)
    scheme = Votes(n_classes) if paired else Greatest(n_classes)
    if n_classes < 2 or len(coef) != scheme.n_functions or getattr(model, "multilabel_", False):
        refuse(
            f"its coef_, of shape {coef.shape}, does not choose one of {n_classes} classes",
            "Fit it to one label a row.",
        )
    # With more than two classes, libsvm's function of a pair is positive for the first.
    return LinearFunction(coef.T, intercept).scaled(-1.0 if libsvm else 1.0), scheme


def _weights(model: Any) -> tuple[Array, Array]:
    """A row of `coef_` and an intercept for each function."""
    if not (hasattr(model, "coef_") and hasattr(model, "intercept_")):
        remedy = "Pass a Solution, a fitted estimator of dualsets, or a fitted linear classifier."
        if hasattr(model, "support_vectors_"):
            remedy = "For an RBF kernel, fit dualsets.SVC or dualsets.NuSVC with the same arguments."
        elif hasattr(model, "cv_results_"):
            remedy = "Search with refit=True."
        refuse(f"{type(model).__name__} has no coef_ and intercept_", remedy)
    coef = np.atleast_2d(np.asarray(dense(model.coef_), dtype=float))
    intercept = np.ravel(np.asarray(model.intercept_, dtype=float))
    if coef.ndim != 2 or len(intercept) not in (1, len(coef)):
        refuse(
            f"its coef_ has the shape {coef.shape}, and its intercept_ {intercept.shape}",
            "Give each function a row of coef_ and an intercept.",
        )
    if not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        refuse("its coef_ or intercept_ has NaN or infinity", "Fit it again.")
    return coef, np.broadcast_to(intercept, len(coef))


def confirmed_values(model: Any, functions: LinearFunction, scheme: Scheme, X: Any, predicted: Any) -> Array:
    """The functions' values, provided that the model does decide by them. `predicted` may be None."""
    values = np.asarray(evaluate(functions, X))
    rounding = _AGREEMENT * (np.abs(values).max() + np.abs(functions.intercept).max())
    agrees = True
    # With votes, `decision_function` counts them.
    if hasattr(model, "decision_function") and (scheme.n_classes == 2 or isinstance(scheme, Greatest)):
        own = np.reshape(model.decision_function(X), (len(values), -1))
        agrees = own.shape == values.shape and bool(np.abs(own - values).max() <= rounding)
    if agrees and predicted is not None:
        leaders, leads = scheme.leads(values)
        clear = leads.min(axis=1) > rounding
        classes = np.asarray(getattr(model, "classes_", np.unique(predicted)))
        # A model that does not name its classes may not show them all. Their order must hold even so.
        places = leaders[clear] if len(classes) == scheme.n_classes else _ranks(leaders[clear])
        agrees = (
            predicted.shape == leaders.shape
            and places.max(initial=0) < len(classes) <= scheme.n_classes
            and np.array_equal(classes[places], predicted[clear])
        )
    if not agrees:
        rule = "sign" if scheme.n_classes == 2 else "greatest" if isinstance(scheme, Greatest) else "votes"
        refuse(
            f"{type(model).__name__} does not decide by the {rule} of X @ coef_.T + intercept_",
            "Pass a classifier that is linear in X's own columns.",
        )
    return values


def _ranks(values: np.ndarray) -> np.ndarray:
    return np.unique(values, return_inverse=True)[1]
