"""Whether gamma="scale" suits the rows. It rests on a variance, which one row or one column can set."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dualsets._kernels.functions import RBF, Kernel, Laplacian
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import rows_at, squared_norms
from dualsets._rows.moments import column_moments
from dualsets._rows.source import is_blocked, make_rows, row_blocks
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index, Matrix

# γ times a typical pair's (squared) distance is 1 or 2 when the width suits. Below this, it does not.
_FLAT = 0.01
# SGD and random features cannot make up for a width, and lose accuracy already below this.
_TOO_FLAT = 0.05
# The most pairs that are measured for a warning and for a new width, and the most rows that are predicted.
_PAIRS, _MORE_PAIRS, _ROWS = 15, 200, 2000
# A fit is poor if it makes this share of the errors that the heaviest class would.
_POOR = 0.6
# A column with this many times the spread of a typical one leaves that no say in the scores.
_DOMINANT = 300.0


def suited_kernel(estimator: Any, kernel: Kernel | None, X: Any, weights: Any) -> Kernel | None:
    """The kernel, or a narrower one if gamma="scale" left it unable to tell typical rows apart.

    That is what "scale" gives on centred columns, since these kernels see only differences of rows. If far
    rows spoil that too, a typical pair of rows is put as far apart in the kernel as "scale" puts Gaussian
    ones.
    """
    if not (
        type(kernel) in (RBF, Laplacian) and isinstance(estimator.kernel, str) and estimator.gamma == "scale"
    ):
        return kernel
    assert isinstance(kernel, RBF | Laplacian)
    squared = isinstance(kernel, RBF)
    block, block_weights = next(iter(row_blocks(X, weights))) if is_blocked(X) else (X, weights)
    typical = _typical_distance(_differences(block, block_weights, _MORE_PAIRS), squared=squared)
    if not 0 < kernel.gamma * typical < _TOO_FLAT:
        return kernel
    variance = column_moments(make_rows(Columns.of(X).select(X), None, weights))[1]
    if total := variance.sum():
        gamma = 1 / (total if squared else np.sqrt(total * np.count_nonzero(variance)))
        if gamma * typical >= _TOO_FLAT:
            return type(kernel)(gamma)
    return type(kernel)((2 if squared else 1) / typical)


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
    differences = _differences(X, weights, _PAIRS)
    typical = _typical_distance(differences, squared=estimator.kernel != "laplacian")
    if 0 < estimator.gamma_ * typical < _FLAT:
        cause = (
            "a width that fits no row: the kernel hardly tells typical rows apart. A few far rows, or "
            "columns of unequal means, have set X's variance. Remove or clip those rows, centre the columns, "
            f"or pass gamma={1 / typical:.2g}."
        )
    elif choose is not None and (ratio := _dominance(differences)) >= _DOMINANT:
        cause = (
            f"a width that follows the widest column, which varies {ratio:.3g} times as much as a typical "
            "one, and leaves the others too little weight to matter. Standardize the columns, as with "
            "StandardScaler."
        )
    else:
        return
    if choose is not None:
        rows = _weighted_rows(X, weights)
        rows = rows[:: len(rows) // _ROWS + 1]
        p = np.ones(len(rows)) if weights is None else weights[rows]
        if not _does_poorly(choose(X[rows]), codes[rows], p):
            return
    warn(f'gamma="scale" chose {estimator.gamma_:.3g}, {cause}')


def _does_poorly(chosen: np.ndarray, codes: Index, p: Array) -> bool:
    """Whether the classes chosen for some rows, of weights p, are little better than the heaviest class."""
    return bool(p @ (chosen != codes) >= _POOR * (p.sum() - np.bincount(codes, p).max()))


def _weighted_rows(X: Matrix, weights: Array | None) -> Index:
    return np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)


def _differences(X: Matrix, weights: Array | None, count: int) -> Matrix:
    """Of up to `count` pairs of rows, each with one from either half."""
    rows = _weighted_rows(X, weights)
    step = (half := len(rows) // 2) // count + 1
    return rows_at(X, rows[:half:step]) - rows_at(X, rows[half : 2 * half : step])


def _dominance(differences: Matrix) -> float:
    """How many times as wide as the median column the widest is, of those that vary."""
    scales = abs(Columns.of(differences).select(differences)).sum(axis=0)
    scales = np.sort(scales[scales > 0])
    return float(scales[-1] / scales[(len(scales) - 1) // 2]) if len(scales) else 1.0


def _typical_distance(differences: Matrix, *, squared: bool) -> float:
    """The median of the differences' ‖·‖₂² or ‖·‖₁, of those that are not 0. Without any it is 0."""
    distances = np.sort(squared_norms(differences) if squared else abs(differences).sum(axis=1))
    distances = distances[distances > 0]
    return float(distances[len(distances) // 2]) if len(distances) else 0.0
