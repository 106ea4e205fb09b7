"""Classical MPM for many pairs of classes at once, whose ridges make their covariances definite.

As in `frontier.py`, it searches for the r at which (Σ₊ + rΣ₋)w = δ gives equal radii. A few linear systems
then cost less than the eigenvectors from which every other kind of MPM follows.
"""

from typing import NamedTuple

import numpy as np

from dualsets._utils.types import Array

# The most systems that a pair gets. The search goes on to this share of the tolerance.
_MAX_STEPS, _GOAL = 12, 1e-3
# A typical slope of log(κ₋/κ₊) in log r, and the least that is believed. It is at most 1.
_SLOPE, _LEAST_SLOPE = 0.75, 0.01


class Touching(NamedTuple):
    """For each pair: lower ≤ κ_max ≤ upper, and what proves it.

    That is w, with δ·w = 1 and the classes' `spreads` along it, and the `shifts` from the means to one point.
    """

    lower: Array
    upper: Array
    coef: Array
    spreads: Array
    shifts: Array
    n_iter: Array


def touch(covariances: Array, ridges: Array, difference: Array, tol: float) -> Touching:
    """`covariances` is (pairs, 2, d, d), and is overwritten. The positive `ridges` are for its diagonals."""
    count, d = difference.shape
    covariances.reshape(count, 2, -1)[:, :, :: d + 1] += ridges
    log_ratios, slopes, n_iter = np.zeros(count), np.full(count, _SLOPE), np.zeros(count)
    w, images = np.zeros((count, d)), np.zeros((count, 2, d))
    moves, imbalances, going = np.zeros(count), np.zeros(count), np.arange(count)
    for step in range(_MAX_STEPS):
        log_ratios[going] += moves[going]
        pairs = covariances if len(going) == count else covariances[going]
        system = pairs[:, 1] * np.exp(log_ratios[going])[:, None, None]
        system += pairs[:, 0]
        solved = np.linalg.solve(system, difference[going, :, None])
        w[going], images[going] = solved[..., 0], (pairs @ solved[:, None])[..., 0]
        squares = np.einsum("psj,pj->sp", images[going], w[going])
        found = log_ratios[going] + np.log(squares[1] / squares[0]) / 2
        if step:
            slopes[going] = ((found - imbalances[going]) / moves[going]).clip(_LEAST_SLOPE, 1)
        imbalances[going], moves[going], n_iter[going] = found, -found / slopes[going], step + 1
        if not len(going := going[abs(found) > _GOAL * tol]):
            break
    return _certified(w, images, np.exp(log_ratios), ridges, difference, n_iter)


def _certified(
    w: Array, images: Array, ratios: Array, ridges: Array, difference: Array, n_iter: Array
) -> Touching:
    """From any w, its `images` Σ±w, and any r. What is left between the points is closed by the ridge."""
    spreads, apart = np.sqrt(np.einsum("psj,pj->ps", images, w)), np.einsum("pj,pj->p", difference, w)
    pulls = np.column_stack([np.ones(len(w)), ratios])
    shifts, radii = pulls[..., None] * images, pulls * spreads
    left = difference - shifts.sum(axis=1)
    shifts[:, 0] += left
    radii[:, 0] += np.sqrt(np.sum(left * left / ridges[:, 0], axis=1))
    lower = apart / spreads.sum(axis=1)
    return Touching(lower, radii.max(axis=1), w / apart[:, None], spreads / apart[:, None], shifts, n_iter)
