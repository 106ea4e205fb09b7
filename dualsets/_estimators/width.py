"""Whether gamma="scale" suits the rows. It rests on a variance, which one row or one column can set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense, squared_norms
from dualsets._rows.source import is_blocked, row_blocks
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index, Matrix

# γ times a typical pair's (squared) distance is 1 or 2 when the width suits. Below this, it does not.
_FLAT = 0.01
# The most pairs that are measured, and the most rows that are predicted.
_PAIRS, _ROWS = 15, 2000
# A fit is poor if it makes this share of the errors that the heaviest class would.
_POOR = 0.6
# A column with this many times the spread of a typical one leaves that no say in the scores.
DOMINANT = 300.0


def check_width(
    estimator: Any, X: Any, weights: Any, codes: Any = None, choose: Callable[[Matrix], Index] | None = None
) -> None:
    """Warn if the width that a fitted estimator chose fits no row, or only the widest column.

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
    first = np.arange(0, half := len(rows) // 2, half // _PAIRS + 1)
    differences = X[rows[first]] - X[rows[first + half]]
    typical = _typical_distance(differences, squared=estimator.kernel != "laplacian")
    if 0 < estimator.gamma_ * typical < _FLAT:
        cause = (
            "a width that fits no row: the kernel hardly tells typical rows apart. A few far rows, or "
            "columns of unequal means, have set X's variance. Remove or clip those rows, centre the columns, "
            f"or pass gamma={1 / typical:.2g}."
        )
    elif choose is not None and (ratio := _dominance(differences)) >= DOMINANT:
        cause = f"a width that {follows_one_column(ratio)}"
    else:
        return
    if choose is not None:
        rows = rows[:: len(rows) // _ROWS + 1]
        p = np.ones(len(rows)) if weights is None else weights[rows]
        if not does_poorly(choose(X[rows]), codes[rows], p):
            return
    warn(f'gamma="scale" chose {estimator.gamma_:.3g}, {cause}')


def dominance(scales: Array) -> float:
    """How many times as wide as the median column the widest is, of those that vary."""
    scales = np.sort(scales[scales > 0])
    return float(scales[-1] / scales[(len(scales) - 1) // 2]) if len(scales) else 1.0


def follows_one_column(ratio: float) -> str:
    return (
        f"follows the widest column, which varies {ratio:.3g} times as much as a typical one, and leaves the "
        "others too little weight to matter. Standardize the columns, as with StandardScaler."
    )


def does_poorly(chosen: np.ndarray, codes: Index, p: Array) -> bool:
    """Whether the classes chosen for some rows, of weights p, are little better than the heaviest class."""
    return bool(p @ (chosen != codes) >= _POOR * (p.sum() - np.bincount(codes, p).max()))


def _dominance(differences: Matrix) -> float:
    return dominance(np.abs(dense(Columns.of(differences).select(differences))).sum(axis=0))


def _typical_distance(differences: Matrix, *, squared: bool) -> float:
    """The median of the differences' ‖·‖₂² or ‖·‖₁, of those that are not 0. Without any it is 0."""
    distances = np.sort(squared_norms(differences) if squared else abs(differences).sum(axis=1))
    distances = distances[distances > 0]
    return float(distances[len(distances) // 2]) if len(distances) else 0.0
