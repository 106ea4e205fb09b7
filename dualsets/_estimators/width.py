"""Whether gamma="scale" suits the rows. As in scikit-learn it rests on a variance, which one row can set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualsets._rows.matrix import squared_norms
from dualsets._rows.source import is_blocked, row_blocks
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index, Matrix

# γ times a typical pair's (squared) distance is 1 or 2 when the width suits. Below this, it does not.
_FLAT = 0.01
# The most pairs that are measured, and the most rows that are predicted.
_PAIRS, _ROWS = 15, 2000
# A fit is poor if it makes this share of the errors that the heaviest class would.
_POOR = 0.6


def check_width(
    estimator: Any, X: Any, weights: Any, codes: Any = None, choose: Callable[[Matrix], Index] | None = None
) -> None:
    """Warn if the width that a fitted estimator chose fits no row.

    An exact solver often makes up for that. It passes the rows' `codes` and a function to `choose` them,
    and there is a warning only if that does poorly.
    """
    if not (isinstance(estimator.kernel, str) and getattr(estimator, "gamma", None) == "scale"):
        return
    if estimator.kernel in ("linear", "precomputed"):
        return
    if is_blocked(X):
        X, weights, codes = next(iter(row_blocks(X, weights, codes)))
    rows = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
    typical = _typical_distance(X, rows, squared=estimator.kernel != "laplacian")
    if not 0 < estimator.gamma_ * typical < _FLAT:
        return
    if choose is not None:
        rows = rows[:: len(rows) // _ROWS + 1]
        p = np.ones(len(rows)) if weights is None else weights[rows]
        if not does_poorly(choose(X[rows]), codes[rows], p):
            return
    warn(
        f'gamma="scale" chose {estimator.gamma_:.3g}, a width that fits no row: the kernel hardly tells '
        "typical rows apart. A few far rows, or columns of unequal means, have set X's variance. Remove or "
        f"clip those rows, centre the columns, or pass gamma={1 / typical:.2g}."
    )


def does_poorly(chosen: np.ndarray, codes: Index, p: Array) -> bool:
    """Whether the classes chosen for some rows, of weights p, are little better than the heaviest class."""
    return bool(p @ (chosen != codes) >= _POOR * (p.sum() - np.bincount(codes, p).max()))


def _typical_distance(X: Matrix, rows: Index, *, squared: bool) -> float:
    """The median of ‖x − x′‖₂² or of ‖x − x′‖₁ over some pairs of different rows, or 0 if there are none."""
    half = len(rows) // 2
    first = np.arange(0, half, half // _PAIRS + 1)
    differences = X[rows[first]] - X[rows[first + half]]
    distances = np.sort(squared_norms(differences) if squared else abs(differences).sum(axis=1))
    distances = distances[distances > 0]
    return float(distances[len(distances) // 2]) if len(distances) else 0.0
