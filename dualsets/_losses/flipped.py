"""The loss of a row whose label may be flipped at a given price."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dualsets._losses.base import Loss
from dualsets._losses.graph import SlopeGraph
from dualsets._utils.numerics import scalar_root
from dualsets._utils.types import Array

# The slopes on the two sides of the kink are taken this far from it, as a share of its size.
_BESIDE = 1e-12
# No score is this large, so a flip that would pay only beyond it never does.
_FAR = 1e12


@dataclass(frozen=True)
class Flipped(Loss):
    """max(ℓ(z), ℓ(−z) − charge), for a loss ℓ of bounded slope and a positive charge.

    The gain ℓ(−z) − ℓ(z) falls with z if ℓ is monotone, so the label is flipped left of one `kink`. For
    another ℓ the graph and the conjugate are those of the first such point only, and may leave a gap.
    """

    base: Loss
    charge: float
    _smooth = False

    def value(self, z: Array) -> Array:
        return np.maximum(self.base.value(z), self.base.value(-z) - self.charge)

    def derivative(self, z: Array) -> Array:
        return np.where(z < self.kink, -self.base.derivative(-z), self.base.derivative(z))

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        high = self.base.conjugate_domain[1]
        return -high, high

    @cached_property
    def kink(self) -> float:
        def surplus(z: float) -> float:
            return (
                1.0 if z > 0 else -1.0 if z < -_FAR else self.charge - flip_gains(self.base, np.array([z]))[0]
            )

        return scalar_root(surplus, 0.0, self.charge / self.base.conjugate_domain[1])

    def _slopes(self, side: float) -> tuple[float, float]:
        """ℓ′(z) and ℓ′(−z), for a z just to one `side` of the kink."""
        z = self.kink + side * _BESIDE * (1 + abs(self.kink))
        kept, flipped = self.base.derivative(np.array([z, -z]))
        return kept, flipped

    def split(self, slopes: Array, side: float = 1.0) -> Array:
        """Three lines: a = ℓ′(z), b = ℓ′(−z) and the share q that is flipped, with slopes = (1 − q)a − qb.

        They are unique unless ℓ has a kink of its own at this one. Then `side` 1 has the least q, and −1 the
        greatest.
        """
        at_kink = self._slopes(-side)
        kept, flipped = np.maximum(slopes, at_kink[0]), np.maximum(-slopes, at_kink[1])
        total = kept + flipped
        return np.array([kept, flipped, np.divide(kept - slopes, total, out=0 * total, where=total > 0)])

    def _conjugate(self, a: Array) -> Array:
        kept, flipped, share = self.split(a)
        return (1 - share) * self.base.conjugate(kept) + share * (self.base.conjugate(flipped) + self.charge)

    @cached_property
    def _graph(self) -> SlopeGraph:
        graph, kink = self.base._graph, self.kink
        (right, left), clear = (self._slopes(1.0)[0], -self._slopes(-1.0)[1]), _BESIDE * (1 + abs(kink))
        before, after = -graph.z < kink - clear, graph.z > kink + clear
        # Beyond its last knot the loss is straight.
        z = np.r_[-graph.z[before][::-1], kink, kink, graph.z[after]]
        a = np.r_[-graph.a[before][::-1], left, right, graph.a[after]]
        return SlopeGraph(np.r_[z[0] - 1, z, z[-1] + 1], np.maximum.accumulate(np.r_[a[0], a, a[-1]]))


def flip_gains(loss: Loss, z: Array) -> Array:
    """What flipping the label adds to the loss of each violation z."""
    return loss(-z) - loss(z)


def critical_charges(loss: Loss) -> Array:
    """The charges at which the kink of `Flipped` falls on one of the loss's own."""
    graph = loss._graph
    vertical = (np.diff(graph.z) <= 1e-14 * (1 + np.abs(graph.z[1:]))) & (
        np.diff(graph.a) > 1e-6 * graph.a[-1]
    )
    charges = np.abs(flip_gains(loss, graph.z[1:][vertical]))
    return np.unique(charges[charges > _BESIDE])
