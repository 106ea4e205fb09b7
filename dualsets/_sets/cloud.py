"""The points that a set is made from, and their combinations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from _dualsets.prox import clipped_mean
from dualsets._rows.moments import Moments, column_moments, recenter
from dualsets._rows.source import make_rows, prepare
from dualsets._utils.numerics import falling_root
from dualsets._utils.types import Array, Expression, Matrix

# How nearly a sum of weights is met, as a share of it.
ACCURACY = 1e-13


@dataclass(frozen=True, eq=False)
class Cloud:
    """Dense or sparse `rows`, and their mean, both measured from `origin`; and each column's RMS spread."""

    rows: Matrix
    origin: Array
    mean: Array
    scales: Array

    @classmethod
    def of(cls, points: Any, weights: Array | None = None) -> "Cloud":
        """Validate the points. Any weights are positive."""
        rows = make_rows(prepare(points), None, weights)
        rows.whole("A set")
        mean, variance = column_moments(rows, may_be_point=True)
        rows, moments, origin = recenter(rows, Moments(mean, variance, mean[None]))
        block = rows.whole("A set")
        return cls(block.load(), origin, block.p @ block.load(), np.sqrt(moments.variance))

    def __len__(self) -> int:
        return self.rows.shape[0]

    @property
    def size(self) -> float:
        return float(np.linalg.norm(self.scales))

    def combination(self, z: Expression, alpha: Expression) -> list[Any]:
        """The constraints Σ αᵢ = 1 and z = Σ αᵢxᵢ, the second with each coordinate in its own unit."""
        import cvxpy as cp

        units = np.where(self.scales > 0, self.scales, self.size or 1.0)
        return [cp.sum(alpha) == 1, (z - self.origin - self.rows.T @ alpha) / units == 0]


def box_shift(u: Array, p: Array, low: float, high: float, total: float, guess: float) -> float:
    """An η at which Σ pᵢ·clip(uᵢ − η, low, high) = total."""
    u, p = np.ascontiguousarray(u), np.ascontiguousarray(p)

    def surplus(shift: float) -> tuple[float, float]:
        mean, rate = clipped_mean(u, p, shift, low, high)
        return mean - total, rate

    return falling_root(surplus, guess, 1e-3 * abs(guess) + 1.0, ACCURACY * abs(total))


def fill(scores: Array, p: Array, low: float, high: float) -> tuple[Array, int]:
    """The a in [low, high] with Σ pᵢaᵢ = 1 that maximizes Σ pᵢaᵢ·scoresᵢ; at least one bound is finite.

    Also returns the row at which the weight runs out, the only one that can be off its bounds.
    """
    if np.isinf(low) or np.isinf(high):
        last = int(scores.argmax() if np.isinf(high) else scores.argmin())
        a = np.full(len(p), low if np.isinf(high) else high)
    else:
        order = np.argsort(-scores)
        count = min(int(np.searchsorted((high - low) * np.cumsum(p[order]), 1 - low * p.sum())), len(p) - 1)
        a, last = np.full(len(p), low), int(order[count])
        a[order[:count]] = high
    a[last] = 0
    a[last] = min(max((1 - p @ a) / p[last], low), high)
    return a, last
