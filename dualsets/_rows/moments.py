"""Weighted first and second moments of rows, and the shift that keeps their digits."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dualsets._rows.base import Block, Rows, Summary
from dualsets._rows.far import far_limit, histogram
from dualsets._rows.matrix import (
    column_deviations,
    deviations_both_ways,
    scale_columns,
    subtract_row,
    weighted_sums,
)
from dualsets._utils.numerics import EPS
from dualsets._utils.types import Array
from dualsets._utils.validation import LARGEST

# A variance below this counts as 0. Some column's is at least LARGEST⁻², beside which it is rounding.
_NEGLIGIBLE = (EPS / LARGEST) ** 2


@dataclass(frozen=True)
class Moments:
    """The weighted mean and variance of each column, and the mean of each class, positive first.

    Unless the rows are known to have none, they `may_have_far` ones that swamp the others.
    """

    mean: Array
    variance: Array
    class_means: Array
    may_have_far: bool = True

    @classmethod
    def of(cls, rows: Rows) -> "Moments":
        _, (masses, sums) = rows.sweep(_class_sums)
        _, (first, second, counts) = rows.sweep(_spreads, center=(rough := sums.sum(axis=0)))
        class_means = sums / np.where(masses > 0, masses, 1.0)[:, None]
        return cls(*_refined(rows, rough, first, second), class_means, far_limit(counts) < np.inf)


def column_moments(rows: Rows, *, may_be_point: bool = False) -> tuple[Array, Array]:
    """Each column's mean and variance. A constant column's variance is 0.

    Rows that differ too little to square are refused, unless they `may_be_point` and are of a usable size.
    """
    rough = rows.sweep(_class_sums)[1][1].sum(axis=0)
    _, (first, second) = rows.sweep(_deviations, center=rough)
    return _refined(rows, rough, first, second, may_be_point)


def _refined(
    rows: Rows, rough: Array, first: Array, second: Array, may_be_point: bool = False
) -> tuple[Array, Array]:
    """From the moments about a `rough` mean."""
    mean, variance = rough + first, second - first**2
    variance[variance <= (EPS * mean) ** 2 + _NEGLIGIBLE] = 0
    if variance.max() >= LARGEST**-2:
        return mean, variance
    if not (may_be_point and np.abs(mean).max() >= 1 / LARGEST) and (variance.any() or _tiny(rows, mean)):
        raise ValueError(
            f"X varies only by amounts below {1 / LARGEST:g}, whose products underflow. Rescale the features."
        )
    return mean, np.zeros_like(variance)


def _tiny(rows: Rows, mean: Array) -> bool:
    """Whether a column that seems constant varies once it is magnified."""
    factors = np.where(np.abs(mean) < 1 / LARGEST, LARGEST**2, 0.0)
    if not factors.any():
        return False
    magnified, center = rows.mapped(partial(scale_columns, factors=factors)), factors * mean
    _, (_, second) = magnified.sweep(_deviations, center=center)
    return bool(np.any(second > (8 * EPS * center) ** 2))


def class_masses(rows: Rows) -> Array:
    """(P₊, P₋), the classes' total weights."""
    _, (masses,) = rows.sweep(_masses, reads_rows=False)
    return masses


def recenter(rows: Rows, moments: Moments) -> tuple[Rows, Moments, Array]:
    """Move to 0 the columns whose mean dwarfs their spread. Also returns the new origin.

    The other columns lose no digits where they are, so most data is not copied. A sparse column that is
    moved was at least 99% full.
    """
    origin = np.where(moments.mean**2 > 100 * moments.variance, moments.mean, 0.0)
    if not origin.any():
        return rows, moments, origin
    moved = replace(moments, mean=moments.mean - origin, class_means=moments.class_means - origin)
    return rows.mapped(partial(subtract_row, row=origin)), moved, origin


def class_weights(block: Block, values: Array) -> Array:
    """Two rows: finite `values` on the positive class, and on the negative one."""
    # np.where would wait on a branch for each row.
    sides = np.empty((2, len(values)))
    np.multiply(values, block.y > 0, out=sides[0])
    np.subtract(values, sides[0], out=sides[1])
    return sides


def class_totals(block: Block, values: Array) -> Array:
    """The sums of `values`, which may be infinite, over the positive class and over the negative one."""
    if np.isfinite(values).all():
        return class_weights(block, values).sum(axis=1)
    return np.array([values[block.y > 0].sum(), values[block.y < 0].sum()])


def _masses(block: Block) -> tuple[None, Summary]:
    return None, (class_totals(block, block.p),)


def _class_sums(block: Block) -> tuple[None, Summary]:
    weights = class_weights(block, block.p)
    return None, (weights.sum(axis=1), weighted_sums(weights, block.load(single=True)))


def _deviations(block: Block, center: Array) -> tuple[None, Summary]:
    return None, column_deviations(block.load(), block.p, center)


def _spreads(block: Block, center: Array) -> tuple[None, Summary]:
    first, second, squares = deviations_both_ways(block.load(single=True), block.p, center)
    return None, (first, second, histogram(squares, block.p))
