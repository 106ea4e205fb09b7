"""A fitted model's sets and closest points, carried from its own coordinates into the picture."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from dualsets._audit.pipelines import jacobian
from dualsets._certificate.solution import Solution
from dualsets._estimators.streaming.classifier import KernelSGDClassifier
from dualsets._estimators.svm.one_class import OneClassSVM
from dualsets._estimators.wasserstein import WassersteinClassifier
from dualsets._rows.matrix import dense
from dualsets._sets.hulls import ReducedConvexHull
from dualsets._utils.errors import RowsNotSavedError
from dualsets._utils.types import Array, Matrix
from dualsets.plot._axes import color
from dualsets.plot._shadows import draw_shadow, outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False)
class View:
    """A point z, in the coordinates that a model was fitted in, is drawn at z·matrix + offset."""

    matrix: Array
    offset: Array | float = 0.0


def scaling(steps: list[Any], n_columns: int) -> Array | None:
    """What the steps of a Pipeline multiply each column by, if they only scale and shift the columns."""
    factors = np.ones(n_columns)
    for matrix in map(jacobian, steps):
        if matrix is None or not sparse.issparse(matrix) or matrix.shape != (n_columns, n_columns):
            return None
        factors = factors * matrix.diagonal()
    return factors


def _why_no_sets(model: Any, solution: Any) -> str | None:
    """None for a kind of model that nobody would expect to have them."""
    if isinstance(model, KernelSGDClassifier):
        return "SGD finds no dual point" if model.fit_margin else "ρ is held (fit_margin=False)"
    if isinstance(model, WassersteinClassifier):
        return "a Wasserstein fit holds ρ"
    if isinstance(solution, Solution) and solution.levels is None:
        return "b is held (fit_intercept=False)" if solution.margin else "ρ is held (fit_margin=False)"
    for holder, name in ((model, "sets_"), (solution, "sets")):
        try:
            getattr(holder, name)
        except RowsNotSavedError:
            return "a saved model leaves out the rows"
        except AttributeError:
            continue
    return "the rows are not in memory" if isinstance(solution, Solution) else None


def draw_sets(ax: "Axes", model: Any, view: View) -> None:
    """The two sets and their closest points, or a line of the legend that says why there are none."""
    solution = getattr(model, "solution_", model)
    sets = getattr(model, "sets_", None) or getattr(solution, "sets", None)
    points = getattr(model, "closest_points_", getattr(solution, "closest_points", None))
    for U, code in zip(sets or (), (1, 0), strict=False):
        draw_shadow(ax, outline(U, view.matrix) + view.offset, color(code), 0.25)
    if not sets and (reason := _why_no_sets(model, solution)):
        ax.plot([], [], " ", label=f"no sets: {reason}")
    if points is not None:
        _draw_points(ax, np.asarray(points), view)


def draw_hull(ax: "Axes", model: OneClassSVM, view: View, rows: Matrix) -> None:
    """The origin and its nearest point, and the reduced hull if the model weighed these rows equally."""
    weights, count = dense(model.dual_coef_), rows.shape[0]
    fitted = rows.shape == model.shape_fit_ and np.allclose(
        dense(rows[model.support_]), dense(model.support_vectors_)
    )
    if fitted and np.isclose(weights.sum(), model.nu * count) and weights.max() <= 1:
        hull = ReducedConvexHull(rows, 1 / (model.nu * count))
        draw_shadow(ax, outline(hull, view.matrix) + view.offset, color(1), 0.25)
    _draw_points(ax, np.outer([1, 0], np.asarray(model.solution_.coef)), view)


def _draw_points(ax: "Axes", points: Array, view: View) -> None:
    x, y = (points @ view.matrix + view.offset).T
    ax.plot(x, y, "-o", color="black", mfc="white", lw=1, ms=4.5, zorder=4, label="closest points")
