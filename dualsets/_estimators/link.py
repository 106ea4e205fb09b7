"""From each pair's f to the probability of its second class, for a classifier of any loss."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from dualsets._certificate.solution import Solution
from dualsets._estimators.calibration import sigmoid_slope
from dualsets._estimators.probability import agree_with, couple, implied_probability
from dualsets._estimators.radius import flat_point
from dualsets._estimators.votes import winners
from dualsets._losses.base import Loss, Scaled
from dualsets._losses.piecewise import Quadratic, TruncatedQuadratic
from dualsets._model.spec import Spec
from dualsets._rows.distinct import count_distinct
from dualsets._utils.types import Array

# Keeps a sigmoid's tails from being rounded to 0 or 1.
LEAST_PROBABILITY = 1e-12


def choose_link(spec: Spec, solution: Solution, calibrate: bool | str) -> tuple[float, float]:
    """The sigmoid's slope, or 0 for the probabilities that the loss implies; and the least probability."""
    loss = spec.loss
    if not loss._smooth:
        return 0.0, 0.0
    if calibrate == "auto":
        calibrate = (loss.base if isinstance(loss, Scaled) else loss) in (TruncatedQuadratic(), Quadratic())
    if calibrate:
        return sigmoid_slope(spec, solution), LEAST_PROBABILITY
    if np.isfinite(flat_point(loss)):
        # Where the loss implies 0, Laplace's rule of succession gives what m rows can show.
        return 0.0, min(1 / (count_distinct(spec.space.narrow.rows) + 2), float(spec.data.masses.min()))
    return 0.0, LEAST_PROBABILITY


@dataclass(frozen=True)
class Link:
    """The arrays have an entry for each pair."""

    loss: Loss
    margins: Array
    slopes: Array
    least: Array

    @classmethod
    def of(cls, loss: Loss, margins: Array, chosen: ArrayLike) -> "Link":
        """From what `choose_link` gave."""
        return cls(loss, margins, *np.reshape(chosen, (-1, 2)).T)

    def __call__(self, scores: Array) -> Array:
        if self.slopes.any():
            probabilities = expit(self.slopes * scores)
        else:
            probabilities = implied_probability(self.loss, scores, self.margins)
        return probabilities.clip(self.least, 1 - self.least)

    def probabilities(self, scores: Array, n_classes: int) -> Array:
        """Each class's, with the greatest for the class that the pairs vote for."""
        return agree_with(couple(self(scores), n_classes), winners(scores, n_classes), scores.any(axis=1))
