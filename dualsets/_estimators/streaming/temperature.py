"""Calibrated probabilities for SGD: softmax(a·f), which is temperature scaling (Guo et al., ICML 2017).

The slope a is fitted to rows that the classifier had not learned when it scored them. Only their summed log
loss at each of some slopes is kept, so a stream adds to it in constant space and leaves no row behind.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dualsets._estimators.probability import implied_log_odds
from dualsets._estimators.scores import Scores
from dualsets._estimators.streaming.learner import Learner
from dualsets._estimators.streaming.seen import SeenRows
from dualsets._estimators.training import Training
from dualsets._losses.base import Loss
from dualsets._rows.source import row_blocks
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Index

_SPACING = np.log(2) / 2
_LOG_SLOPES = _SPACING * np.arange(-12, 25)
# The most that one row can cost, which bounds the say of a far one.
_WORST = 20.0
# The most rows of a fit that are scored, and of a call of `partial_fit`.
_MOST_ROWS, _MOST_STREAMED = 4096, 128
# A small fit is repeated without one fold after another, until this many rows have been left out.
_FOLDS, _ENOUGH_ROWS = 5, 300
# With this many rows for each weight, the training rows' own scores are as good as left-out ones.
_ROWS_A_WEIGHT = 10


@dataclass(frozen=True, eq=False)
class Temperature(Stored):
    """`losses` has the scored rows' log loss at each slope. None are, if it is `held`."""

    held: bool = False
    losses: Array = field(default_factory=lambda: np.zeros(len(_LOG_SLOPES)))
    learned: SeenRows = field(default_factory=SeenRows)

    def fitted(self, learner: Learner, training: Training, refit: Callable[[Training], Learner]) -> Self:
        """From the `learner` itself if it has too few weights to overfit, and otherwise by `refit`."""
        if self.held:
            return self
        weights = np.ones(training.X.shape[0]) if training.weights is None else np.asarray(training.weights)
        # A generator of its own leaves the learner's later shuffles as they would have been.
        used, generator = np.flatnonzero(weights), np.random.default_rng(0)
        if learner.kernel is None and len(used) >= _ROWS_A_WEIGHT * learner.descent.directions.shape[1]:
            rows = generator.choice(used, min(len(used), _MOST_ROWS), replace=False)
            return replace(self, losses=_tally(learner.scores(), training, rows), learned=SeenRows(None))
        codes, rows, losses = np.asarray(training.codes), generator.permutation(used), self.losses
        # A class's only row stays in, and the others are dealt out class by class.
        rows = rows[np.bincount(codes[rows])[codes[rows]] > 1]
        rows = rows[np.argsort(codes[rows], kind="stable")]
        stride = max(_FOLDS, len(rows) // _MOST_ROWS)
        for first in range(min(_FOLDS, len(rows), -(-_FOLDS * _ENOUGH_ROWS // len(used)))):
            left_out, others = rows[first::stride], weights.copy()
            others[left_out] = 0
            losses = losses + _tally(refit(replace(training, weights=others)).scores(), training, left_out)
        return replace(self, losses=losses, learned=self.learned.added(training.X, training.weights))

    def streamed(self, scores: Scores | None, steps: int, chunk: Training) -> Self:
        """With some new rows of a chunk, scored after so many `steps`, before they are learned.

        What is known fades as the classifier moves on, at the pace at which its average forgets.
        """
        if self.held:
            return self
        n_rows, losses = chunk.X.shape[0], self.losses
        if scores is not None:
            rows = np.arange(0, n_rows, -(-n_rows // _MOST_STREAMED))
            new = ~np.concatenate([self.learned.has(X) for (X,) in row_blocks(chunk.X[rows])])
            losses = (losses + _tally(scores, chunk, rows[new])) * (steps / (steps + n_rows)) ** 4
        return replace(self, losses=losses, learned=self.learned.added(chunk.X, chunk.weights))

    def slope(self, loss: Loss, margin: float) -> float:
        """The most probable. The prior of its log is standard normal, around what the loss implies."""
        implied = float(implied_log_odds(loss, np.array([1e-3]), margin)[0]) / 1e-3
        centre = np.log(implied) if 0 < implied < np.inf else 0.0
        costs = self.losses + (_LOG_SLOPES - centre) ** 2 / 2
        best = int(costs.argmin())
        if not 0 < best < len(costs) - 1:
            return float(np.exp(_LOG_SLOPES[best]))
        before, after = costs[best - 1] - costs[best], costs[best + 1] - costs[best]
        return float(np.exp(_LOG_SLOPES[best] + _SPACING * (before - after) / (2 * (before + after))))


def _tally(scores: Scores, training: Training, rows: Index) -> Array:
    """The log loss of some rows at each slope. Each counts as one row, times its weight over their mean."""
    rows = np.sort(rows if training.weights is None else rows[np.asarray(training.weights[rows]) > 0])
    total, mass = np.zeros(len(_LOG_SLOPES)), 0.0
    if not len(rows):
        return total
    given = (v if v is None else v[rows] for v in (training.X, training.codes, training.weights))
    for X, codes, weights in row_blocks(*given):
        weights = np.ones(len(codes)) if weights is None else weights
        total, mass = total + _log_losses(scores(X), codes) @ weights, mass + weights.sum()
    return total * len(rows) / mass


def _deficits(scores: Array) -> Array:
    """How far each class is behind the best."""
    scores = np.c_[np.zeros(len(scores)), scores] if scores.shape[1] == 1 else scores
    return scores.max(axis=1, keepdims=True) - scores


def _log_losses(scores: Array, codes: np.ndarray) -> Array:
    """A line for each slope, and a column for each row. Slopes go together while that takes little memory."""
    deficits, lines = _deficits(scores), []
    for slopes in np.array_split(np.exp(_LOG_SLOPES), min(deficits.size // 2**14 + 1, len(_LOG_SLOPES))):
        behind = np.minimum(slopes[:, None, None] * deficits, _WORST)
        lines.append(behind[:, np.arange(len(codes)), codes] + np.log(np.exp(-behind).sum(axis=2)))
    return np.concatenate(lines)
