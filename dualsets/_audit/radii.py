"""Each row's safe radius, and the largest error rate over a Wasserstein ball."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._audit.anatomy import Verdicts, classes_of
from dualsets._audit.pipelines import kept_from, unwrap
from dualsets._estimators.training import check_targets
from dualsets._norms import dual_of
from dualsets._utils.scoring import not_a_scorer
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number, check_weights, distinct_labels, normalize_weights


@not_a_scorer
def certified_radius(classifier: Any, X: ArrayLike, y: ArrayLike, *, norm: float = 2) -> Array:
    """For each row, a length such that no shorter move makes the classifier wrong; 0 if it is wrong already.

    For a linear f it is exact: y·f(x)/‖w‖*, in the dual of `norm`. It is exact too where the greatest of
    several linear functions wins. Where pairs of classes vote it is a lower bound, the least radius among the
    pairs of the row's class. With an RBF kernel, or random features of one, it is a lower bound. It is inf
    where no move can change the answer.

    Parameters
    ----------
    classifier
        A `Solution`, a result of `minimum_distance`, a fitted estimator of this library, or any linear one
        with `coef_` and `intercept_`, of any number of classes. It may be inside a fitted search, or last in
        a Pipeline of scalers, PCA, feature selectors and `RandomFourierFeatures`. Anything else is refused.
    X, y
        Rows and their true labels. Radii are in the units of this X, before any step of a Pipeline.
    norm : 1, 2 or np.inf
        The norm that a move is measured in.
    """
    return audit(classifier, X, y, norm)[0]


@not_a_scorer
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

    Moving a unit of mass costs ‖x − x′‖ in `norm`, plus `label_cost` if its label changes to any other. So
    spoiling a unit of a row costs min(its `certified_radius`, label_cost), and the adversary buys the
    cheapest rows first. It is exact where the radii are, and otherwise an upper bound.

    To choose a model by it, pass `robust_scorer` to the search.
    """
    check_ball(epsilon, label_cost)
    radii, wrong = audit(classifier, X, y, norm)
    p = normalize_weights(check_weights(sample_weight, len(radii)))
    return transported_error(radii, wrong, p, float(epsilon), float(label_cost))


def check_ball(epsilon: float, label_cost: float) -> None:
    check_number("epsilon", epsilon, allow_low=True)
    if not (isinstance(label_cost, Real) and label_cost == np.inf):
        check_number("label_cost (np.inf for labels that cannot change)", label_cost, allow_low=True)


def transported_error(radii: Array, wrong: np.ndarray, p: Array, budget: float, label_cost: float) -> float:
    """The adversary's fractional knapsack, for rows of the weights p."""
    if not budget and label_cost:
        # A row on the boundary is spoilt by any move, but not by none.
        return min(float(p @ wrong), 1.0)
    costs = np.minimum(radii, label_cost)
    order = np.argsort(costs)[: np.isfinite(costs).sum()]
    costs, p = costs[order], p[order]
    bought = int(np.searchsorted(np.cumsum(p * costs), budget, side="right"))
    part = (budget - p[:bought] @ costs[:bought]) / costs[bought] if bought < len(costs) else 0.0
    return min(float(p[:bought].sum() + max(part, 0.0)), 1.0)


def audit(
    classifier: Any, X: ArrayLike, y: ArrayLike, norm: float, *, new_labels: bool = False
) -> tuple[Array, np.ndarray]:
    """Each row's radius, and whether it is wrong as it stands. Rows with any `new_labels` are wrong."""
    verdicts = Verdicts.of(classifier, X, dual_of(norm, "norm"))
    labels = _labels(y, len(verdicts.radii), verdicts.classes, new_labels)
    classes = _implied_classes(labels, verdicts.n_classes) if verdicts.classes is None else verdicts.classes
    wrong = classes[verdicts.predicted] != labels
    return np.where(wrong, 0.0, verdicts.radii), wrong


def mistakes(classifier: Any, X: ArrayLike, y: ArrayLike, *, new_labels: bool = False) -> np.ndarray:
    """Whether each row is wrong as it stands, for any classifier that predicts or can be audited."""
    if not hasattr(classifier, "predict"):
        return audit(classifier, X, y, 2, new_labels=new_labels)[1]
    predicted = np.asarray(classifier.predict(kept_from(unwrap(classifier), X)))
    if predicted.ndim != 1:
        raise ValueError(f"The classifier must predict one label a row, got the shape {predicted.shape}.")
    return predicted != _labels(y, len(predicted), classes_of(classifier), new_labels)


def _labels(y: ArrayLike, n_rows: int, classes: np.ndarray | None, new_labels: bool) -> np.ndarray:
    """y, checked against the classifier's `classes`. Even with `new_labels`, some must be known."""
    labels = check_targets(y if y is None else np.asarray(y), n_rows)
    distinct = distinct_labels(labels).tolist()
    if classes is not None:
        known = np.asarray(classes).tolist()
        unknown = sorted(set(distinct) - set(known))
        if unknown and not (new_labels and len(unknown) < len(distinct)):
            raise ValueError(
                f"y has the labels {unknown[:10]}, and the classifier knows only {known[:100]}. Pass the "
                "labels that it was fitted on."
            )
    return labels


def _implied_classes(y: np.ndarray, n_classes: int) -> np.ndarray:
    """The labels of a classifier that does not name its classes: those of y, in order."""
    labels = distinct_labels(y)
    if len(labels) == n_classes:
        return labels
    if n_classes > 2:
        raise ValueError(
            f"This classifier does not name its {n_classes} classes, so y must have them all, got "
            f"{labels.tolist()[:10]}. Give it the attribute classes_."
        )
    if labels.tolist() not in ([-1], [0], [1]):
        raise ValueError(
            "This classifier does not name its classes, so y must have two labels, got "
            f"{labels.tolist()[:10]}. For rows of one class, write 1 for the positive class and −1 for the "
            "negative."
        )
    return np.array([min(labels[0], 0), 1])
