"""Any loss's conjugate as a table of quadratic pieces, which compiled code can minimize."""

from typing import NamedTuple

import numpy as np

from dualsets._losses.base import Loss
from dualsets._utils.types import Array


class Pieces(NamedTuple):
    """Between edges[k] and edges[k + 1], ℓ*′(a) = z[k] + bend[k]·(a − anchor[k]).

    The table is exact for a piecewise quadratic loss. For another, minimizing it leaves a gap near 1e-10,
    which the certificate, using the loss itself, includes.
    """

    edges: Array
    anchor: Array
    z: Array
    bend: Array

    @classmethod
    def of(cls, loss: Loss) -> "Pieces":
        graph, (low, high) = loss._graph, loss.conjugate_domain
        near = np.abs(graph.a[np.abs(graph.z) <= max(1, np.abs(graph.z).min())])
        unit = near.max() or np.abs(graph.a[graph.a != 0]).min()
        usable = (np.abs(graph.a) <= 1e13 * unit) & (np.abs(graph.z) <= 1e13)
        z, a = graph.z[usable], graph.a[usable]
        # Slopes within rounding of an end of the domain are that end.
        a = np.where(a - low <= 1e-12 * unit, low, np.where(high - a <= 1e-12 * unit, high, a))
        rising = np.flatnonzero(np.diff(a) > 0)
        edges = np.r_[low, a[rising[1:]], high]
        return cls(edges, a[rising], z[rising], np.diff(z)[rising] / np.diff(a)[rising])

    def slopes(self, a: Array) -> tuple[Array, Array]:
        """The left and right derivatives of ℓ* at a, which are ∓inf at the ends of its domain."""
        last = len(self.z) - 1

        def side(k: np.ndarray) -> Array:
            return self.z[k] + self.bend[k] * (a - self.anchor[k])

        if last == 0:
            left = right = self.z[0] + self.bend[0] * (a - self.anchor[0])
        else:
            k = (np.searchsorted(self.edges, a, side="right") - 1).clip(0, last)
            left, right = side(np.maximum(k - (a == self.edges[k]), 0)), side(k)
        return np.where(a > self.edges[0], left, -np.inf), np.where(a < self.edges[-1], right, np.inf)
