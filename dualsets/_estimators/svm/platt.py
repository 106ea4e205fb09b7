"""Platt's sigmoid, fitted to cross-validated decision values."""

from collections.abc import Callable

import numpy as np

from dualsets._api.solve import solve_quietly
from dualsets._losses.entropic import Logistic
from dualsets._model.problem import Problem
from dualsets._model.stated import spec_of
from dualsets._rows.source import Data, signs_of
from dualsets._utils.types import Array, Matrix

_FOLDS = 5


def fit_sigmoid(
    data: Data, train: Callable[[Data], Callable[[Matrix], Array]], random: np.random.RandomState
) -> tuple[float, float]:
    """(slope, offset) such that P(+1|x) = 1 / (1 + exp(−slope·f(x) − offset)), for f fitted by `train`."""
    signs = signs_of(data.y, data.classes[1])
    weights = np.ones(len(signs)) if data.sample_weight is None else data.sample_weight
    rows = random.permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(signs[rows], kind="stable")]
    scores = np.zeros(len(signs))
    for fold in range(min(_FOLDS, len(rows))):
        held, rest = rows[fold::_FOLDS], weights.copy()
        rest[held] = 0
        for side in (signs > 0, signs < 0):
            # A class of one row cannot be held out.
            if not rest[side].any():
                rest[side] = weights[side]
        scores[held] = train(Data.checked(data.X, data.y, rest, data.classes, signs))(data.X[held])
    return _logistic_fit(scores[rows], signs[rows] > 0, weights[rows] / weights[rows].mean())


def _logistic_fit(scores: Array, positive: np.ndarray, weights: Array) -> tuple[float, float]:
    """Logistic regression on Platt's softened labels, which keep the slope finite."""
    targets = np.where(positive, 1 - 1 / (weights @ positive + 2), 1 / (weights @ ~positive + 2))
    spread = scores.std() or 1.0
    problem = Problem(
        np.tile(scores / spread, 2)[:, None],
        np.repeat([1, 0], len(scores)),
        Logistic(),
        penalty=1e-10,
        fit_margin=False,
        sample_weight=np.r_[weights * targets, weights * (1 - targets)],
    )
    solution = solve_quietly(spec_of(problem), tol=1e-10)
    assert solution.coef is not None
    return float(solution.coef[0] / spread), solution.intercept
