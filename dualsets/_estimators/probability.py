"""Class probabilities that never contradict the predicted class."""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike

from dualsets._losses.base import Loss
from dualsets._utils.types import Array, Index

_LEAN = 1e-12


def implied_probability(loss: Loss, scores: Array, margin: Array | float) -> Array:
    """P(+1|x) = ℓ′(ρ + f) / (ℓ′(ρ + f) + ℓ′(ρ − f)), clipped to [0, 1]; ½ where both slopes are 0."""
    with np.errstate(all="ignore"):
        toward, against = (loss.derivative((margin + sign * scores).ravel()) for sign in (1, -1))
        odds = np.maximum(against, 0) / np.maximum(toward, 0)
        return np.where(np.isnan(odds), 0.5, 1 / (1 + odds)).reshape(scores.shape)


def couple(pairwise: Array, n_classes: int) -> Array:
    """Class probabilities from each pair's probability of its second class.

    Inverts r_ij = p_i / (p_i + p_j), as p_i ∝ 1 / (1 + Σⱼ r_ji / r_ij).
    """
    if n_classes == 2:
        return np.hstack([1 - pairwise, pairwise])
    pairwise = pairwise.clip(1e-12, 1 - 1e-12)
    inverse = np.ones((len(pairwise), n_classes))
    for column, (first, second) in enumerate(combinations(range(n_classes), 2)):
        odds = pairwise[:, column] / (1 - pairwise[:, column])
        inverse[:, first] += odds
        inverse[:, second] += 1 / odds
    return 1 / inverse / (1 / inverse).sum(axis=1, keepdims=True)


def agree_with(probabilities: Array, winners: Index, leaning: ArrayLike = True) -> Array:
    """Where a class is as likely as the predicted one, level them, and lean to the predicted one."""
    chosen = np.arange(probabilities.shape[1]) == winners[:, None]
    rivals = probabilities >= probabilities[chosen][:, None]
    count = rivals.sum(axis=1, keepdims=True)
    level = (probabilities * rivals).sum(axis=1, keepdims=True) / count
    return np.where(
        rivals, level + _LEAN * np.reshape(leaning, (-1, 1)) * (chosen * count - 1), probabilities
    )
