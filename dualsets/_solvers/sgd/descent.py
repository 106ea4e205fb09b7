"""The iterates of SGD and their averages."""

from dataclasses import dataclass

import numpy as np

from _dualsets.sgd import take_steps
from dualsets._kernels.features import aligned
from dualsets._solvers.sgd.records import STATE
from dualsets._solvers.sgd.rule import Rule
from dualsets._solvers.sgd.spaces import Coordinates, Expansion
from dualsets._utils.types import Array, Index

# The most steps to plan at once.
BATCH = 2**14


@dataclass(eq=False)
class Descent:
    """One or more classifiers that step on the same rows. Each has a row of `directions` and of `bases`.

    `weight` is the sum of the row weights over all `t` steps.
    """

    states: np.ndarray
    directions: Array
    bases: Array
    t: int = 0
    weight: float = 0.0

    @classmethod
    def at_zero(cls, count: int, width: int) -> "Descent":
        states = np.zeros(count, dtype=STATE)
        states["scale"] = states["keep"] = 1
        return cls(states, np.zeros((count, width)), np.zeros((count, width))).copy()

    def copy(self) -> "Descent":
        return Descent(self.states.copy(), aligned(self.directions), aligned(self.bases), self.t, self.weight)

    def move_to(self, coef: Array, squared_norm: float, intercept: float, margin: float) -> None:
        """Before the first step, start from another point."""
        self.directions[:] = self.bases[:] = coef
        self.states["squared_norm"] = squared_norm
        self.states["intercept"] = self.states["mean_intercept"] = intercept
        self.states["margin"] = self.states["mean_margin"] = margin

    def resize(self, kept: Index, added: int) -> None:
        """Keep some entries of the vectors, and append zeros."""
        zeros = np.zeros((len(self.states), added))
        self.directions, self.bases = (
            aligned(np.hstack([vectors[:, kept], zeros])) for vectors in (self.directions, self.bases)
        )

    def average(self) -> tuple[Array, Array, Array]:
        """The averaged w, b and ρ of each classifier."""
        states = self.states.copy()
        coef = states["keep"][:, None] * self.bases + states["mix"][:, None] * self.directions
        return coef, states["mean_intercept"], states["mean_margin"]

    def advance(
        self, rule: Rule, space: Coordinates | Expansion, order: Index, signs: Array, weights: Array
    ) -> Array:
        """Step on the rows `order`, with a positive weight a step, and a row of signs a classifier.

        A weight counts in proportion to the mean of those so far. Returns the slopes ℓ′ that the steps used.
        """
        count = len(order)
        totals = self.weight + np.cumsum(weights)
        plans, slopes = np.empty((*signs.shape, 4)), np.empty(signs.shape)
        plans[..., 0], plans[..., 1] = signs, weights / totals * np.arange(self.t + 1, self.t + count + 1)
        plans[..., 2], plans[..., 3] = rule.schedules(self.t, count)
        models = [
            (rule.record, rule.knots, self.states[k : k + 1], self.directions[k], self.bases[k])
            for k in range(len(self.states))
        ]
        span = slice(0, 0)
        for tile, scores in space.tiles(order, self.directions):
            span = slice(span.stop, span.stop + len(tile.order))
            for k, model in enumerate(models):
                if not take_steps(*tile, plans[k, span], *model, scores[k], slopes[k, span]):
                    raise FloatingPointError(
                        f"SGD diverged at step {self.states['t'][k]:.0f}. Take shorter steps, standardize "
                        "the features, or leave step_size and step_offset at their defaults."
                    )
        self.t, self.weight = self.t + count, float(totals[-1])
        return slopes
