"""An adversary that may flip labels as well as move rows: a Wasserstein ball with a finite label cost."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dualsets._losses.base import Loss
from dualsets._model.adversary import Adversary
from dualsets._utils.types import Array


def largest_slope(loss: Loss) -> float:
    """L, the loss's Lipschitz constant."""
    return float(np.abs(loss.conjugate_domain).max())


@dataclass(frozen=True)
class LabelFlips(Adversary):
    """The budget ε, and the cost κ of flipping a unit of mass.

    It goes with ρ held and the regularizer ε·L·‖w‖, which is the harm done by spending all of ε on moves.
    """

    epsilon: float
    cost: float

    @property
    def share(self) -> float:
        """The mass that the budget can flip."""
        return self.epsilon / self.cost

    def rescaled(self, spread: float) -> Self:
        return replace(self, epsilon=self.epsilon / spread, cost=self.cost / spread)

    def masses(self, masses: Array) -> Array:
        """The heavier class is flipped, until the two are even."""
        lighter = min(masses.min() + self.share, 0.5)
        return np.array([lighter, 1 - lighter] if masses[0] < masses[1] else [1 - lighter, lighter])

    def harm(self, gains: Array, p: Array, rate: float) -> float:
        """The most that the budget adds to the risk, if a unit of it spent on moves adds `rate`.

        It is min over λ ≥ rate of ε·λ + Σ pᵢ·max(gainsᵢ − κ·λ, 0), where gainsᵢ is what flipping row i adds.
        """
        price = self.price(gains, p, rate)
        return float(self.epsilon * price + p @ np.maximum(gains - self.cost * price, 0.0))

    def price(self, gains: Array, p: Array, rate: float) -> float:
        """The λ of `harm`, which is what the last unit of the budget adds."""
        order = np.argsort(-gains)
        last = np.searchsorted(p[order].cumsum(), self.share)
        return max(rate, gains[order[last]] / self.cost) if last < len(gains) else rate
