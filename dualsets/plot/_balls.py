"""Each row's ball or box, for a problem with a perturbation."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dualsets._model.perturbations import Perturbation
from dualsets._norms import dual_of
from dualsets._rows.matrix import dense
from dualsets._sets.ball import Ball
from dualsets._utils.types import Array, Index
from dualsets.plot._axes import color
from dualsets.plot._geometry import View
from dualsets.plot._shadows import outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The norm of a row's ball, by the norm of w that is its support function.
_BALL_NORMS = {dual_of(order, "norm"): order for order in (1, 2, np.inf)}
# More balls than this are drawn fainter.
_CLEAR_BALLS = 150


def draw_balls(ax: "Axes", model: Any, view: View, rows: Array, shown: Index, codes: Index) -> None:
    """`rows` are the caller's at `shown`, in the model's two coordinates. `codes` has every row's class."""
    from matplotlib.collections import LineCollection

    spec = getattr(getattr(model, "solution_", model), "_spec", None)
    if spec is None or not isinstance(perturbation := spec.adversary, Perturbation):
        return
    radii = dense(perturbation.radii)
    if len(radii) > 1:
        # A row's own radii belong to the rows that were fitted, and to no others.
        if len(radii) != len(codes) or not np.allclose(dense(spec.data.X[shown]), rows):
            return
        radii = radii[shown]
    unit = outline(Ball(np.zeros(2), 1, _BALL_NORMS[perturbation.bars.norm]), np.eye(2))
    shapes = (rows[:, None] + radii[:, None] * unit) @ view.matrix + view.offset
    colors, alpha = [color(code) for code in codes[shown]], 0.7 * min(1.0, _CLEAR_BALLS / len(rows)) ** 0.5
    ax.add_collection(LineCollection(list(shapes), colors=colors, linewidths=0.5, alpha=alpha, zorder=1))
    ax.autoscale_view()
