"""What `partial_fit` receives: some rows, whose classes were named in advance."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from dualsets._estimators.training import (
    Training,
    check_class_count,
    check_rows,
    check_targets,
    class_factors,
)
from dualsets._rows.census import Census, lazy_targets
from dualsets._rows.dask.lazy import rowwise
from dualsets._rows.schema import Schema
from dualsets._rows.source import prepare
from dualsets._utils.validation import check_weights, distinct_labels


def chunk_of(estimator: Any, X: Any, y: Any, classes: Any, sample_weight: Any) -> Training:
    """Unlike `Training.of`, it keeps absent classes, and the weights' units, which last between calls."""
    known = getattr(estimator, "classes_", None)
    classes = _check_classes(classes, known)
    if isinstance(estimator.class_weight, str) and estimator.class_weight == "balanced":
        raise ValueError(
            'class_weight="balanced" needs all the rows, and partial_fit sees only some. Pass a dict, such '
            "as sklearn.utils.compute_class_weight gives on a sample."
        )
    X, schema = prepare(check_rows(estimator, X, reset=known is None)), Schema.of(X)
    y, weights = lazy_targets(X, y, sample_weight) or (
        check_targets(y, X.shape[0]),
        None if sample_weight is None else check_weights(sample_weight, X.shape[0]),
    )
    census, names = Census.of(y, weights), classes.tolist()
    if unknown := [label for label in census.labels.tolist() if label not in names]:
        raise ValueError(
            f"y has the labels {unknown[:5]}, which are not among the classes {names}. Name every class in "
            "the first call of partial_fit."
        )
    factors = class_factors(estimator.class_weight, classes, np.ones(len(classes)))
    totals = factors * np.bincount(classes.searchsorted(census.labels), census.totals, len(classes))
    if not totals.any():
        raise ValueError("class_weight gives every one of these rows the weight zero. Leave the rows out.")
    codes, own = rowwise(classes.searchsorted, y, dtype=np.intp), weights
    if weights is not None or (factors != 1).any():
        weights = rowwise(factors.take, codes, dtype=float) * (1.0 if weights is None else weights)
    return Training(
        X, classes, codes, weights, factors, totals * census.largest, schema=schema, sample_weight=own
    )


def _check_classes(given: Any, known: np.ndarray | None) -> np.ndarray:
    if given is None:
        if known is None:
            raise ValueError("classes must be passed on the first call to partial_fit: list all the labels.")
        return known
    classes = distinct_labels(np.ravel(given))
    if known is not None:
        if classes.tolist() != known.tolist():
            raise ValueError(
                f"classes={classes.tolist()} is not the same as before, {known.tolist()}. To change the "
                "classes, start again with fit or a clone."
            )
        return known
    if len(classes) < 2:
        raise ValueError(f"classes has only one class, or none: {classes.tolist()}. List at least two.")
    check_class_count(len(classes))
    check_classification_targets(classes.repeat(3))
    return classes
