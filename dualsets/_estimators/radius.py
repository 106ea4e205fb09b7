"""The rule behind radius="scale". docs/defaults.md derives it, and benchmarks/radius.py judges it."""

import numpy as np

from dualsets._estimators.width import DOMINANT, does_poorly, dominance, follows_one_column
from dualsets._losses.base import Loss
from dualsets._model.functions import Function
from dualsets._model.spaces import ColumnSpace, Space
from dualsets._norms import L2, Norm
from dualsets._rows.distinct import count_distinct
from dualsets._utils.errors import warn

# The rule's constant where the fitted ρ sets the size of the scores, and where the loss itself does.
_BY_MARGIN, _BY_LOSS = 8.0, 3.0


def scale_radius(space: Space, loss: Loss, fit_margin: bool, norm: Norm, *, linear: bool) -> float:
    """8·m^¼ / (4P₊P₋·spread) for m distinct rows, or 3·m^¼ / (√(4P₊P₋)·spread).

    The first is for a fitted ρ and a loss like the truncated quadratic, whose f is then a classifier with
    the margin 1, divided by its mean violation. That mean is at most 4P₊P₋, its value at w = 0.

    With the `linear` kernel and d > m columns that vary, each row brings a direction of its own, and w must
    be longer to reach them all. The radius is then multiplied by √(d/m).

    The spread is the Euclidean norm of the columns' standard deviations. In another `norm` it is their dual
    norm, so that the largest w·x that the ball allows on a typical row stays the same.
    """
    space, norm = space.narrow, norm._narrowed(space.data.columns)
    count = count_distinct(space.rows)
    # Weights that make a class far lighter than one row are meant to lose it.
    balance = max(4 * np.prod(space.data.masses), 1 / count)
    by_margin = fit_margin and loss._smooth and np.isfinite(flat_point(loss))
    size = _BY_MARGIN / balance if by_margin else _BY_LOSS / np.sqrt(balance)
    if linear and isinstance(space, ColumnSpace):
        size *= np.sqrt(max(np.count_nonzero(space.scales) / count, 1))
    spread = space.spread
    if norm != L2() and isinstance(space, ColumnSpace):
        spread = norm._dual(space._near_scales)
    return float(size * count**0.25 * loss._score_unit / (spread or 1.0))


def check_columns(space: Space, function: Function) -> None:
    """Warn if a few wide columns have set the radius, and the fitted `function` does poorly."""
    data, space = space.data, space.narrow
    if not (isinstance(space, ColumnSpace) and data.rows.in_memory and space.spread):
        return
    if (ratio := dominance(space._near_scales)) < DOMINANT:
        return
    block = data.rows.whole("The check of the columns")
    codes = (block.y > 0).astype(np.intp)
    if does_poorly(function(block.load()) > 0, codes, block.p):
        warn(f'radius="scale" {follows_one_column(ratio)}')


def flat_point(loss: Loss) -> float:
    """The greatest z at which ℓ′ is 0, or −inf if the slope only tends to 0."""
    return float(loss._point(np.zeros(1))[0]) if loss.conjugate_domain[0] < 0 else loss._saturation[0]
