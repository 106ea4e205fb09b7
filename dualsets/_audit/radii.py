"""Each row's safe radius, and the largest error rate over a Wasserstein ball."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._audit.anatomy import Anatomy
from dualsets._estimators.training import check_targets
from dualsets._norms import dual_of
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number, check_weights, distinct_labels, normalize_weights


def certified_radius(classifier: Any, X: ArrayLike, y: ArrayLike, *, norm: float = 2) -> Array:
    """For each row, a length such that no shorter move makes the classifier wrong; 0 if it is wrong already.

    For a linear f it is exact: y·f(x)/‖w‖*, in the dual of `norm`. With an RBF kernel, or random features of
    one, it is a lower bound. It is inf where no move can change the answer.

    Parameters
    ----------
    classifier
        Of two classes: a `Solution`, a result of `minimum_distance`, a fitted estimator of this library, or
        any linear one with `coef_` and `intercept_`. It may be inside a fitted search, or last in a Pipeline
        of scalers, PCA, feature selectors and `RandomFourierFeatures`. Anything else is refused.
    X, y
        Rows and their true labels. Radii are in the units of this X, before any step of a Pipeline.
    norm : 1, 2 or np.inf
        The norm that a move is measured in.
    """
    return audit(classifier, X, y, norm)[0]


def worst_case_error(
    classifier: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    epsilon: float = 0.01,
    label_cost: float = np.inf,
    norm: float = 2,
    sample_weight: ArrayLike | None = None,
) -> float:
    """The supremum of the error rate over all distributions within `epsilon` of the sample (X, y).

    Moving a unit of mass costs ‖x − x′‖ in `norm`, plus `label_cost` if its label changes. So spoiling a unit
    of a row costs min(its `certified_radius`, label_cost), and the adversary buys the cheapest rows first.
    It is exact for a linear classifier, and an upper bound with an RBF kernel.
    """
    budget = check_number("epsilon", epsilon, allow_low=True)
    if not (isinstance(label_cost, Real) and label_cost == np.inf):
        check_number("label_cost (np.inf for labels that cannot change)", label_cost, allow_low=True)
    radii, wrong = audit(classifier, X, y, norm)
    p = normalize_weights(check_weights(sample_weight, len(radii)))
    if not budget and label_cost:
        # A row on the boundary is spoilt by any move, but not by none.
        return min(float(p @ wrong), 1.0)
    costs = np.minimum(radii, label_cost)
    order = np.argsort(costs)[: np.isfinite(costs).sum()]
    costs, p = costs[order], p[order]
    bought = int(np.searchsorted(np.cumsum(p * costs), budget, side="right"))
    part = (budget - p[:bought] @ costs[:bought]) / costs[bought] if bought < len(costs) else 0.0
    return min(float(p[:bought].sum() + max(part, 0.0)), 1.0)


def audit(classifier: Any, X: ArrayLike, y: ArrayLike, norm: float) -> tuple[Array, np.ndarray]:
    """Each row's radius, and whether it is wrong as it stands."""
    dual, anatomy = dual_of(norm, "norm"), Anatomy.of(classifier, X)
    labels = check_targets(y if y is None else np.asarray(y), len(anatomy.values))
    wrong = (anatomy.values > 0) != _is_positive(labels, anatomy.classes)
    return np.where(wrong, 0.0, anatomy.slope.radii(np.abs(anatomy.values), dual)), wrong


def _is_positive(y: np.ndarray, classes: np.ndarray | None) -> np.ndarray:
    """Which rows are of the class that f > 0 stands for. Without `classes`, that is the greater label."""
    labels = distinct_labels(y).tolist()
    if classes is not None:
        if unknown := [label for label in labels if label not in classes.tolist()]:
            raise ValueError(
                f"y has the labels {unknown[:10]}, and the classifier knows only {classes.tolist()}. Pass "
                "the labels that it was fitted on."
            )
        return y == classes[1]
    if len(labels) == 2:
        return y == labels[1]
    if labels not in ([-1], [0], [1]):
        raise ValueError(
            f"This classifier does not name its classes, so y must have two labels, got {labels[:10]}. For "
            "rows of one class, write 1 for the positive class and −1 for the negative."
        )
    return y == 1
