"""The rows that are not far, so that a few far ones set no unit and no tolerance."""

import numpy as np

from dualsets._rows.base import Block, Rows, Summary
from dualsets._rows.matrix import column_deviations, squared_distances
from dualsets._utils.types import Array

# A far row is over _FAR times as far from the mean as all but the farthest _SHARE of the weight.
_FAR, _SHARE = 5.0, 0.1
# Far rows are left out only if they multiply the rows' RMS distance from their mean by this or more.
_SWAMPING = 3.0
# Each round leaves out the rows that are far once the last round's are gone.
ROUNDS = 6
# float64's binary exponents, from the least.
_LEAST_EXPONENT, _EXPONENTS = -1074, 2100


def histogram(squares: Array, p: Array) -> Array:
    """Σ pᵢ and Σ pᵢ·squaresᵢ for each binary exponent of the squared distances. Those of blocks add up."""
    bins = np.frexp(np.maximum(squares, 2.0**_LEAST_EXPONENT))[1] - _LEAST_EXPONENT
    return np.array([np.bincount(bins, weights, _EXPONENTS) for weights in (p, p * squares)])


def far_limit(histogram: Array) -> float:
    """The squared distance from which rows are far. It is inf unless they swamp the others."""
    masses, sums = histogram.cumsum(axis=1)
    near = np.searchsorted(masses, (1 - _SHARE) * masses[-1] * (1 - 1e-9))
    last = min(int(near + np.ceil(2 * np.log2(_FAR))), _EXPONENTS - 1)
    return 2.0 ** (last + _LEAST_EXPONENT) if _SWAMPING**2 * sums[last] < sums[-1] else np.inf


def near_moments(rows: Rows, mean: Array, variance: Array) -> tuple[Array, Array]:
    """The columns' `mean` and `variance` without the far rows, unless the others are all one point."""
    shares = None
    for _ in range(ROUNDS):
        state, (counts,) = rows.sweep(_measure, shares, center=mean)
        if (limit := far_limit(counts)) == np.inf:
            break
        shares, (mass, total) = rows.sweep(_trim, state, limit=limit)
        _, (first, second) = rows.sweep(_deviations, shares, center=total / mass)
        center, rest = (total + first) / mass, second / mass - (first / mass) ** 2
        rest[(rest <= (1e-15 * center) ** 2) | (variance == 0)] = 0
        if not rest.any():
            break
        mean, variance = center, rest
    return mean, variance


def _measure(block: Block, p: Array | None, center: Array) -> tuple[tuple[Array, Array], Summary]:
    p, squares = block.p if p is None else p, squared_distances(block.load(), center)
    return (p, squares), (histogram(squares, p),)


def _trim(block: Block, state: tuple[Array, Array], limit: float) -> tuple[Array, Summary]:
    p = state[0] * (state[1] < limit)
    return p, (p.sum(), p @ block.load())


def _deviations(block: Block, p: Array, center: Array) -> tuple[None, Summary]:
    kept = np.flatnonzero(p)
    return None, column_deviations(block.load()[kept], p[kept], center)
