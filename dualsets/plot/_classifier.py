"""A classifier among its rows."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import is_outlier_detector

from dualsets._audit.pipelines import transform, unwrap
from dualsets._certificate.solution import Classifier
from dualsets._estimators.svm.one_class import OneClassSVM
from dualsets._estimators.training import check_targets
from dualsets._rows.matrix import dense
from dualsets._rows.source import is_blocked
from dualsets._utils.types import Array, Index, Matrix
from dualsets._utils.validation import check_matrix, distinct_labels
from dualsets.plot._axes import axes, color, scatter
from dualsets.plot._balls import draw_balls
from dualsets.plot._geometry import View, draw_hull, draw_sets, scaling
from dualsets.plot._shadows import frame, principal_plane, thin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_GRID = 160
_BOUNDARY: dict[str, Any] = {"color": "black", "linewidth": 1.2, "label": "boundary", "zorder": 3}


def classifier(model: Any, X: ArrayLike, y: ArrayLike | None = None, ax: "Axes | None" = None) -> "Axes":
    """Draw a fitted estimator, a `Solution` or a result of `minimum_distance` among the rows X.

    A linear model is drawn with its boundary, and with its two sets and their closest points if it has them.
    Sets need ρ and b fitted and the training rows in memory; without them the legend says what is lacking.
    Above two dimensions the plane is spanned by w and the direction across it in which X varies most, so the
    boundary is seen edge on and the sets cast exact shadows, which in the Euclidean norm are as far apart as
    the sets themselves. The sets include any perturbation, and in two dimensions each row has its ball or
    box. Radii that differ by row are drawn only if X is the training data.

    Any other model, such as a kernel model or a `Pipeline`, is drawn by its `decision_function`: as the curve
    f = 0 in two dimensions, and otherwise with f(x) as the horizontal axis. A linear model in a search, or
    after scalers in a `Pipeline`, brings its sets, in the units of X.

    A `OneClassSVM` needs no y: its rows are marked as it calls them, inliers or outliers. With the
    linear kernel its two sets are the reduced hull and the origin.

    More than two classes can be drawn in two dimensions only. At most 2,000 rows of a class are shown, and
    those that a `RobustNuSVC` ignores are ringed.
    """
    if not callable(getattr(model, "decision_function", None)):
        raise TypeError(f"Expected a fitted classifier or a Solution, got {type(model).__name__}.")
    columns = getattr(X, "columns", None)
    table_type: Any = type(X)

    def like_X(rows: Matrix) -> Any:
        """Rows under X's column names, which an estimator that was fitted with them expects."""
        if columns is None:
            return rows
        table = table_type(rows)
        table.columns = columns
        return table

    source: Any = X if is_blocked(X) else check_matrix(X)
    if hasattr(model, "__sklearn_tags__") and is_outlier_detector(model):
        classes, codes = np.array(["outlier", "inlier"]), (np.asarray(model.predict(X)) > 0).astype(np.intp)
    else:
        classes, codes = _classes(model, check_targets(y if y is None else np.asarray(y), source.shape[0]))
    shown = np.sort(np.concatenate([thin(np.flatnonzero(codes == code)) for code in range(len(classes))]))
    rows = check_matrix(source[shown] if sparse.issparse(source) else np.asarray(source[shown]))
    scores = np.asarray(model.decision_function(like_X(rows)))
    if len(classes) > 2 and rows.shape[1] != 2:
        raise ValueError(
            f"{len(classes)} classes can be drawn in two dimensions only, and X has {rows.shape[1]}. Fit two "
            "of the classes, or two features."
        )
    linear = _linear_function(model, rows, scores)
    plane, names = principal_plane(rows, columns, None if linear is None else linear[0])
    ax, points = axes(ax), rows @ plane
    by_score = linear is None and rows.shape[1] != 2
    if by_score:
        points, names = np.c_[scores, points[:, 0]], ["decision function f(x)", names[0]]
    for code, label in enumerate(classes.tolist()):
        scatter(ax, points[codes[shown] == code], code, label, len(points))
    outliers = getattr(model, "outliers_", None)
    if isinstance(outliers, np.ndarray) and outliers.shape == codes.shape and outliers[shown].any():
        ringed = points[outliers[shown]]
        ax.scatter(ringed[:, 0], ringed[:, 1], s=45, fc="none", ec="black", lw=0.6, label="outliers")

    *steps, last = unwrap(model)
    if (factors := scaling(steps, rows.shape[1])) is not None:
        seen = check_matrix(transform(steps, like_X(rows)))
        if (inner := _linear_function(last, seen, scores)) is not None:
            matrix = np.c_[inner[0], plane[:, 0] / factors] if by_score else plane / factors[:, None]
            view = View(matrix, (points - seen @ matrix).mean(axis=0))
            if isinstance(last, OneClassSVM):
                draw_hull(ax, last, view, seen)
            else:
                draw_sets(ax, last, view)
            if rows.shape[1] == 2:
                draw_balls(ax, last, view, dense(seen), shown, codes)
    if linear is not None:
        _draw_line(ax, linear[0] @ plane, linear[1], points.mean(axis=0))
    elif by_score:
        ax.axvline(0, **_BOUNDARY)
    else:
        _draw_regions(ax, model, like_X, classes)
    frame(ax, points, names)
    if linear is None:
        ax.set_aspect("auto")
    return ax


def _classes(model: Any, y: np.ndarray) -> tuple[np.ndarray, Index]:
    """The model's classes, and each row's number among them. Rows of a class that had no weight get −1."""
    labels = distinct_labels(y)
    classes = np.asarray(getattr(model, "classes_", labels))
    numbers = {label: code for code, label in enumerate(classes.tolist())}
    codes = np.array([numbers.get(label, -1) for label in labels.tolist()])
    two_only = isinstance(model, Classifier) or not hasattr(model, "predict")
    if codes.max() < 0 or (two_only and len(classes) != 2):
        raise ValueError(f"y must hold the labels that the model was fitted on, got {labels.tolist()[:10]}.")
    return classes, codes[np.searchsorted(labels, y)]


def _linear_function(model: Any, rows: Matrix, scores: Array) -> tuple[Array, float] | None:
    """(w, b), if the scores are w·x + b in X's own coordinates and not in some features' of them."""
    coef = getattr(model, "coef_", getattr(model, "coef", None))
    if coef is None or scores.ndim > 1 or (coef := np.ravel(dense(coef))).shape != rows.shape[1:]:
        return None
    intercepts = scores - rows @ coef
    rounding = 1e-6 * (np.abs(scores).max() + (abs(rows) @ np.abs(coef)).max())
    return (coef, float(intercepts.mean())) if np.ptp(intercepts) <= rounding else None


def _draw_line(ax: "Axes", normal: Array, intercept: float, center: Array) -> None:
    if not normal.any():
        ax.plot([], [], " ", label="no boundary: w = 0")
        return
    length = np.linalg.norm(normal)
    foot = center - (center @ normal + intercept) / length * (normal / length)
    if abs(normal[1]) <= 1e-12 * length:
        ax.axvline(foot[0], **_BOUNDARY)
    else:
        ax.axline((foot[0], foot[1]), slope=-normal[0] / normal[1], **_BOUNDARY)


def _draw_regions(ax: "Axes", model: Any, like_X: Any, classes: np.ndarray) -> None:
    """Shade each class's part of the plane, as far as the rows and the sets reach, and trace the boundary."""
    low, high = ax.dataLim.get_points()
    room = np.where(high > low, 0.05 * (high - low), 1.0)
    x, y = np.meshgrid(*np.linspace(low - room, high + room, _GRID).T)
    grid = like_X(np.c_[x.ravel(), y.ravel()])
    if len(classes) == 2:
        f = np.asarray(model.decision_function(grid))
        regions = [-f, f]
    else:
        predicted = model.predict(grid)
        regions = [(predicted == label) - 0.5 for label in classes]
    for code, values in enumerate(region.reshape(x.shape) for region in regions):
        if values.max() > 0:
            ax.contourf(x, y, values, [0, values.max()], colors=[color(code)], alpha=0.1, zorder=0)
        if code and values.min() < 0 < values.max():
            ax.contour(x, y, values, [0], colors="black", linewidths=_BOUNDARY["linewidth"])
    ax.plot([], [], **_BOUNDARY)
