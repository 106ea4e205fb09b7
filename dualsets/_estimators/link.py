"""From decision values to class probabilities, for a classifier of any loss."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit, softmax

from dualsets._certificate.solution import Solution
from dualsets._estimators.calibration import fit_sigmoid, left_out_tally, margin_unit, most_probable_sigmoid
from dualsets._estimators.probability import agree_with, couple, implied_log_odds
from dualsets._estimators.radius import flat_point
from dualsets._estimators.votes import winners
from dualsets._losses.base import Loss
from dualsets._model.spec import Spec
from dualsets._rows.distinct import count_distinct
from dualsets._utils.types import Array

# Keeps a sigmoid's tails from being rounded to 0 or 1.
LEAST_PROBABILITY = 1e-12
# Log odds beyond this, or a sigmoid's own tail, grow only by their logarithm, so float64 tells them apart.
_TAIL = 16.0
# Near f = 0 a sigmoid with an offset is bent through ½, where its slope changes by this factor.
_BEND = 128.0


class Choice(NamedTuple):
    """One function's link. A `slope` of 0 stands for the probabilities that the loss implies."""

    slope: float = 0.0
    least: float = 1e-15
    offset: float = 0.0
    tail: float = _TAIL


def choose_link(spec: Spec, solution: Solution, calibrate: bool) -> Choice:
    """A fitted sigmoid, or the probabilities that the loss implies."""
    if calibrate and spec.loss._smooth:
        return Choice(**fit_sigmoid(spec, solution)._asdict())
    if spec.loss._smooth and np.isfinite(flat_point(spec.loss)):
        # Where the loss implies 0, Laplace's rule of succession gives what m rows can show.
        return Choice(least=min(1 / (count_distinct(spec.space.narrow.rows) + 2), spec.data.masses.min()))
    return Choice()


def shared_links(solved: dict[int, tuple[Spec, Solution]], sizes: Array, *, against_rest: bool) -> Array:
    """A `Choice` for each of many problems, from one sigmoid that is fitted to those that are `solved`.

    Its slope is divided by each one's entry of `sizes`, which says how much larger than usual its f is.
    """
    common = np.median([margin_unit(spec.loss, s.margin) / sizes[k] for k, (spec, s) in solved.items()])
    found = (left_out_tally(*each, common * sizes[number]) for number, each in solved.items())
    if not (tallies := [tally for tally in found if tally is not None]):
        return np.tile(Choice(1.0), (len(sizes), 1))
    tally = np.sum(tallies, axis=0)
    # Which class of a pair is positive is an accident.
    slope, _, tail = most_probable_sigmoid(tally if against_rest else (tally + tally[::-1]) / 2)
    links = np.tile(Choice(slope, tail=tail), (len(sizes), 1))
    links[:, 0] /= common * sizes
    return links


@dataclass(frozen=True)
class Link:
    """The arrays have an entry for each decision function, or one for them all."""

    loss: Loss
    margins: Array
    slopes: Array
    least: Array
    offsets: Array | float = 0.0
    tails: Array | float = np.inf

    @classmethod
    def of(cls, loss: Loss, margins: Array, chosen: ArrayLike) -> "Link":
        """From a `Choice` for each function, or its first two numbers."""
        return cls(loss, margins, *np.atleast_2d(chosen).T)

    def __call__(self, scores: Array) -> Array:
        """Each function's probability of its positive class, which is ½ where f is 0."""
        log_odds: Array
        if self.slopes.any():
            plain = self.slopes * scores
            bounds = plain / _BEND, plain * _BEND
            log_odds = np.clip(plain + self.offsets, np.minimum(*bounds), np.maximum(*bounds))
        else:
            log_odds = implied_log_odds(self.loss, scores, self.margins)
        return expit(self._softened(log_odds)).clip(self.least, 1 - self.least)

    def _softened(self, log_odds: Array) -> Array:
        beyond = np.abs(log_odds) > self.tails
        if not beyond.any():
            return log_odds
        with np.errstate(invalid="ignore"):
            soft = self.tails + np.log1p(np.abs(log_odds) - self.tails)
        return np.where(beyond, np.copysign(soft, log_odds), log_odds)

    def probabilities(self, scores: Array, n_classes: int) -> Array:
        """Each class's, with the greatest for the class that the pairs vote for."""
        return agree_with(couple(self(scores), n_classes), winners(scores, n_classes), scores.any(axis=1))

    def probabilities_against_rest(self, scores: Array, n_classes: int) -> Array:
        """Each class's, with the greatest for the greatest score. Fitted slopes must all be the same."""
        if self.slopes.any():
            log_odds = self.slopes * (scores - scores.max(axis=1, keepdims=True))
            shares = softmax(self._softened(log_odds), axis=1).clip(self.least)
        else:
            shares = self(scores)
        return agree_with(shares / shares.sum(axis=1, keepdims=True), scores.argmax(axis=1))
