"""Platt's sigmoid for each pair of classes, fitted to cross-validated decision values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal, TypeAlias

import numpy as np
from scipy.special import expit

from dualsets._estimators.probability import agree_with, couple
from dualsets._estimators.scores import Finish, Scores
from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._utils.types import Array, Index

_FOLDS = 5
# Newton's method: its limit on steps and on halvings of one, the decrement that ends it, and its ridge.
_STEPS, _HALVINGS, _DECREMENT, _RIDGE = 100, 40, 1e-12, 1e-10
# This many held-out decision values are made at once.
_HELD = 2**20
# The log-odds rise by at least this much over the decision values' spread, and over the margin.
_LEAST_SLOPE = 1e-4
# A pair's probability is clipped here, or with two classes falls only slowly from here.
_TAIL = 1e-7
# Log-odds that no rounding takes to a probability of ½.
_LEAN = 1e-12

# How probabilities are brought to agree with the predicted class.
Reconciled: TypeAlias = Literal["bent", "levelled", "untouched"]


def reconciliation(class_weights: Array) -> Reconciled:
    """Class weights are meant to move the boundary away from where the classes are equally likely."""
    if len(set(class_weights.tolist())) > 1:
        return "untouched"
    return "bent" if len(class_weights) == 2 else "levelled"


def probabilities(scores: Array, n_classes: int, sigmoids: Array, how: Reconciled, choose: Finish) -> Array:
    """Each class's, from the pairs' decision values.

    "bent" follows the sigmoid wherever that is on the side of ½ that f is of 0, and elsewhere runs just on
    that side, still rising. "levelled" evens out the classes that would overtake the chosen one.
    """
    odds = scores * sigmoids[:, 0] + sigmoids[:, 1]
    if how == "levelled" or n_classes > 2:
        coupled = couple(expit(odds).clip(_TAIL, 1 - _TAIL), n_classes)
        return agree_with(coupled, choose(scores, n_classes)) if how == "levelled" else coupled
    if how == "bent":
        gentle = _LEAST_SLOPE * scores
        odds = np.where(scores > 0, np.maximum(odds, gentle + _LEAN), np.minimum(odds, gentle - _LEAN))
    # A clip, or rounding to 1, would tie the surest rows.
    excess = np.maximum(np.abs(odds) + np.log(_TAIL), 0)
    odds = odds.clip(np.log(_TAIL), -np.log(_TAIL)) + np.sign(odds) * np.log1p(np.log1p(excess))
    return expit(odds * [-1, 1])


def fit_sigmoids(
    training: Training, train: Callable[[Training], Scores], random: np.random.RandomState
) -> Array:
    """For each pair, (slope, offset) with P(its second class|x) = 1 / (1 + exp(−slope·f(x) − offset)).

    `train` fits f. Class weights shape f, but say nothing of how common a class is, so the sigmoid has none.
    """
    codes, weights, n_classes = training.codes, training.stated_weights(), len(training.classes)
    rows = random.permutation(np.flatnonzero(weights))
    rows = rows[np.argsort(codes[rows], kind="stable")]
    pairs, meets, _ = pairing(n_classes)
    scores, length = np.zeros((len(codes), n_classes - 1)), max(_HELD // len(pairs), 1)
    for fold in range(min(_FOLDS, len(rows))):
        held = rows[fold::_FOLDS]
        functions = train(_without(training, weights, held))
        for part in np.split(held, range(length, len(held), length)):
            scores[part] = np.take_along_axis(functions(training.X[part]), meets[codes[part]], axis=1)
    own = codes[rows].repeat(n_classes - 1)
    groups, shares = meets[codes[rows]].ravel(), weights[rows] / training.class_weights[codes[rows]]
    return _logistic_fits(scores[rows].ravel(), pairs[groups, 1] == own, shares.repeat(n_classes - 1), groups)


def _without(training: Training, weights: Array, held: Index) -> Training:
    """A class of one row cannot be held out, and stays."""
    codes, rest = np.maximum(training.codes, 0), weights.copy()
    rest[held] = 0
    rest = np.where(np.bincount(codes, rest)[codes] > 0, rest, weights)
    return replace(training, weights=rest, totals=np.bincount(codes, rest).astype(float), unit=1.0)


def _logistic_fits(scores: Array, positive: np.ndarray, weights: Array, groups: Index) -> Array:
    """All the groups' logistic regressions, on Platt's softened labels, which keep the slope finite."""

    def total(values: Array) -> Array:
        return np.bincount(groups, weights * values).astype(float, copy=False)

    def loss(slope: Array, offset: Array) -> Array:
        z = slope[groups] * x + offset[groups]
        return total(np.logaddexp(0, z) - targets * z) / counts

    counts = np.bincount(groups)
    weights = weights * (counts / total(np.ones(1)))[groups]
    targets = np.where(positive, 1 - 1 / (total(positive) + 2)[groups], 1 / (total(~positive) + 2)[groups])
    mean = total(scores) / counts
    spread = np.sqrt(total((scores - mean[groups]) ** 2) / counts)
    spread[spread <= _RIDGE * np.abs(mean)] = np.inf
    x = (scores - mean[groups]) / spread[groups]
    start = np.array([np.full(len(counts), _LEAST_SLOPE), np.log(total(targets) / total(1 - targets))])
    point, value = start, loss(*start)
    for _ in range(_STEPS):
        p = expit(point[0, groups] * x + point[1, groups])
        gx, g = total((p - targets) * x), total(p - targets)
        hxx, hx, h = (total(p * (1 - p) * power) for power in (x * x, x, 1.0))
        hxx, h = hxx + _RIDGE, h + _RIDGE
        step = np.array([h * gx - hx * g, hxx * g - hx * gx]) / (hxx * h - hx * hx)
        if np.all(step[0] * gx + step[1] * g <= _DECREMENT * counts):
            break
        for _ in range(_HALVINGS):
            trial = loss(*(point - step))
            if not (worse := trial > value + _DECREMENT).any():
                break
            step[:, worse] /= 2
        point, value = point - step, trial
    # Held-out values that are noise may fall with the label, which is no reason to reverse the ranking.
    point[:, point[0] < _LEAST_SLOPE] = start[:, point[0] < _LEAST_SLOPE]
    return np.stack([point[0] / spread, point[1] - point[0] * mean / spread], axis=1)
