"""A w that nearly meets linear constraints, moved so that it does."""

import numpy as np
from scipy.sparse.linalg import lsqr

from dualsets._model.constraints import TOLERANCE, Polyhedron
from dualsets._model.regularizers import Regularizer, Vector
from dualsets._rows.matrix import scale_columns, scale_rows
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array

# A constraint is met to this share of the most that its value could be, for scores of w's size.
_ROUNDING = 1e-13
_PROJECTIONS, _SHRINKINGS = 12, 8


def feasible(polyhedron: Polyhedron, regularizer: Regularizer, w: Array, scales: Array) -> Array:
    """A point of the polyhedron near w, which is also in the ball or nearly so.

    Entries that are 0 or at a bound stay there if they can. Distances are measured in w times `scales`.
    """
    w = w.clip(*polyhedron.box)
    pinned, found = (w == 0) | (w == polyhedron.box[0]) | (w == polyhedron.box[1]), None
    for attempt in range(_SHRINKINGS):
        if (moved := _projected(polyhedron, w, pinned, scales)) is None:
            break
        if (share := regularizer.inward(Vector.of(found := moved))) == 1:
            break
        # Only the free entries shrink, so they must go further.
        w = np.where(pinned, found, min(share, 1 - EPS) ** (2 * 4**attempt) * found)
    return _shortened(polyhedron, w, scales) if found is None else found


def _projected(polyhedron: Polyhedron, w: Array, pinned: np.ndarray, scales: Array) -> Array | None:
    """Least moves onto a growing set of the constraints that were broken. None if that leads nowhere."""
    count, A = len(polyhedron.bounded), polyhedron.A
    low, high, lengths = polyhedron.low[count:], polyhedron.high[count:], polyhedron.lengths(scales)[count:]
    targets = np.where(low == high, 0.0, np.nan)
    for _ in range(_PROJECTIONS):
        values = A @ w
        nearest = values.clip(low, high)
        slack = np.minimum(
            _ROUNDING * lengths * np.linalg.norm(w * scales), TOLERANCE / 10 * np.linalg.norm(w)
        )
        if not (broken := np.abs(values - nearest) > slack).any():
            return w
        # A move as large as this one could break these too.
        nearness = lengths * np.max(np.abs(values - nearest) / lengths)
        limits = np.where(values - low < high - values, low, high)
        targets = np.where(
            broken | (np.isnan(targets) & (np.abs(values - limits) <= nearness)), limits, targets
        )
        rows, free = np.flatnonzero(~np.isnan(targets)), ~pinned / scales
        lines = scale_rows(scale_columns(A[rows], free), 1 / lengths[rows])
        residual = (targets - values)[rows] / lengths[rows]
        size = np.abs(residual).max()
        step = lsqr(lines, residual / size, atol=1e-13, btol=1e-13, iter_lim=4 * min(lines.shape) + 20)[0]
        moved = w + size * free * step
        w = moved.clip(*polyhedron.box)
        pinned = pinned | (w != moved)
    return None


def _shortened(polyhedron: Polyhedron, w: Array, scales: Array) -> Array:
    """The way that cannot fail: into the cone, where the constraints never conflict, and then towards 0."""
    inside = _projected(polyhedron.cone, w, w == 0, scales)
    if inside is None:
        return np.zeros_like(w)
    values = polyhedron.values(inside)
    nearest = values.clip(polyhedron.low, polyhedron.high)
    beyond = (nearest != values) & (nearest != 0)
    return (inside * np.min(nearest[beyond] / values[beyond], initial=1.0)).clip(*polyhedron.box)
