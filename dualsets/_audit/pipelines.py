"""The classifier inside a search or a Pipeline, and the linear part of the steps before it."""

from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.utils.validation import check_is_fitted

from dualsets._utils.types import Matrix

AFFINE_STEPS = (
    "StandardScaler, RobustScaler, MinMaxScaler and MaxAbsScaler without clip, PCA, TruncatedSVD and feature "
    "selectors"
)


def unwrap(model: Any) -> list[Any]:
    """The fitted steps that rows go through, in order. The last is the classifier."""
    if isinstance(model, FrozenEstimator):
        return unwrap(model.estimator)
    if isinstance(model, Pipeline):
        return [part for _, step in model.steps if step not in (None, "passthrough") for part in unwrap(step)]
    if hasattr(model, "best_estimator_"):
        return unwrap(model.best_estimator_)
    return [model]


def transform(steps: list[Any], X: Any) -> Any:
    """X after the steps, even one that works in place, with the caller's X left as it was."""
    for step in steps:
        X = step.transform(kept_from([step], X))
    return X


def kept_from(steps: list[Any], X: Any) -> Any:
    """X, or a copy of it if a step works in place."""
    return X if all(getattr(step, "copy", True) for step in steps) else deepcopy(X)


def jacobian(step: Any) -> Matrix | None:
    """The J with step.transform(x) = x·J + a constant, or None if the step is not known to be affine.

    J is sparse only if it has at most one entry in each row and column. Steps are known by their type, since
    no number of trials shows that a function is affine everywhere.
    """
    kind = type(step)
    if kind in (StandardScaler, RobustScaler, MinMaxScaler, MaxAbsScaler) and not getattr(
        step, "clip", False
    ):
        check_is_fitted(step)
        scale = np.ones(step.n_features_in_) if step.scale_ is None else step.scale_.astype(float)
        return sparse.diags_array(scale if kind is MinMaxScaler else 1 / scale, format="csr")
    if kind in (PCA, TruncatedSVD):
        check_is_fitted(step)
        spreads = np.sqrt(step.explained_variance_) if getattr(step, "whiten", False) else 1.0
        return step.components_.T.astype(float) / np.maximum(spreads, np.finfo(step.components_.dtype).eps)
    if isinstance(step, SelectorMixin) and kind.transform.__module__.startswith("sklearn."):
        kept = step.get_support()
        return sparse.eye_array(len(kept), format="csr")[:, kept]
    return None
