"""Class probabilities that never contradict the predicted class."""

import numpy as np
from numpy.typing import ArrayLike

from dualsets._estimators.votes import pairing
from dualsets._losses.base import Loss
from dualsets._utils.types import Array, Index

_LEAN = 1e-12


def implied_log_odds(loss: Loss, scores: Array, margin: Array | float) -> Array:
    """log(ℓ′(ρ + f) / ℓ′(ρ − f)), where a negative slope counts as 0. It is 0 where both slopes are."""
    with np.errstate(all="ignore"):
        toward, against = (loss.derivative((margin + sign * scores).ravel()) for sign in (1, -1))
        log_odds = np.log(np.maximum(toward, 0) / np.maximum(against, 0))
        return np.where(np.isnan(log_odds), 0.0, log_odds).reshape(scores.shape)


def couple(pairwise: Array, n_classes: int) -> Array:
    """Class probabilities from each pair's probability of its second class.

    Inverts r_ij = p_i / (p_i + p_j), as p_i ∝ 1 / (1 + Σⱼ r_ji / r_ij).
    """
    if n_classes == 2:
        return np.hstack([1 - pairwise, pairwise])
    pairwise = pairwise.clip(1e-12, 1 - 1e-12)
    odds, sides = (pairwise / (1 - pairwise)).T, pairing(n_classes).sides
    inverse = 1 + ((sides < 0) @ odds + (sides > 0) @ (1 / odds)).T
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
