"""The weights that a level allows: {a : Σ pᵢaᵢ = 1, Σ pᵢ ℓ*(aᵢ) ≤ c}, with aᵢ = αᵢ/pᵢ.

The best of them for scores s comes from the loss alone, since

    max Σ pᵢaᵢsᵢ  =  min over t > 0 and u  of  t·(c − u + Σ pᵢ ℓ(sᵢ/t + u)),    at aᵢ = ℓ′(sᵢ/t + u).
"""

from functools import partial

import numpy as np

from dualsets._losses.base import Loss
from dualsets._sets.cloud import fill
from dualsets._sets.tangents import Tangent, level_mixture, minimize
from dualsets._utils.types import Array


class Budget:
    """A loss and one class's weights p. The cost of a is Σ pᵢ ℓ*(aᵢ), which is least where a is constant."""

    def __init__(self, loss: Loss, p: Array) -> None:
        self.loss, self.p, self.mass = loss, p, float(p.sum())
        self.domain = loss.conjugate_domain
        self.even = min(1 / self.mass, self.domain[1])
        self.least = self.mass * float(loss.conjugate(self.even))
        self.z = float(loss._point(np.array([self.even]))[0])
        # The size of the terms of a cost, and so of its rounding.
        self.unit = abs(self.least) + abs(self.z) + self.mass * float(loss(self.z))
        # The slopes around `even` on which ℓ* is straight, and which therefore cost nothing.
        sides = loss.derivative(self.z + 1e-14 * (1 + abs(self.z)) * np.array([-1.0, 1.0]))
        self.free = min(float(sides[0]), self.even), max(float(sides[1]), self.even)
        # Beyond these the loss is straight, and a·z − ℓ(z) would only lose digits.
        self._curved = [end if np.isinf(end) else loss._point(np.array([end]))[0] for end in self.domain]

    @property
    def fixed(self) -> bool:
        """Whether every level allows the same weights."""
        return self.free == self.domain or self.even >= self.domain[1] * (1 - 1e-14)

    def is_box(self, level: float) -> bool:
        """Whether the level allows just the weights between the `free` slopes."""
        return self.fixed or level - self.least <= 4e-16 * self.unit

    def cost(self, a: Array) -> float:
        values = np.unique(a)
        return float(self.p @ self.loss.conjugate(values)[values.searchsorted(a)])

    def best(self, scores: Array, level: float) -> Array:
        """The a that maximizes Σ pᵢaᵢ·scoresᵢ at this level."""
        p, width = self.p, np.ptp(scores)
        if not width:
            return np.full(len(p), self.even)
        if self.is_box(level):
            return fill(scores, p, *self.free)[0]
        if np.isinf(self.domain).all():
            return self._search((scores - p @ scores / self.mass) / width, level, None)
        a, last = fill(scores, p, *self.domain)
        if (cost := self.cost(a)) <= level:
            return a
        scores = (scores - scores[last]) / width
        return self._search(scores, level, Tangent(0.0, float((p * a) @ scores), level - cost, a, cost))

    def _search(self, scores: Array, level: float, left: Tangent | None) -> Array:
        """Minimize over t. `left` is the tangent at t = 0, where the cost is ignored."""
        weighted = self.p * scores
        mean = float(weighted.sum()) / self.mass
        spread = float(np.sqrt(self.p @ (scores - mean) ** 2 / self.mass))
        # The last t, and the u found for it, from which the next u is guessed.
        last_t, last_u = np.inf, self.z

        def touch(t: float) -> Tangent:
            nonlocal last_t, last_u
            shifted = scores / t
            move = mean * (1 / last_t - 1 / t)
            limit = 1 + abs(last_u)
            start = last_u + min(max(move, -limit), limit)
            step = min(spread * abs(1 / last_t - 1 / t), limit) + 1e-14 * limit
            inner = minimize(partial(self._tangent, shifted, weighted / t), start, step, self.unit)
            last_t, last_u = t, inner.x
            return Tangent(t, float(weighted @ inner.a), level - inner.cost, inner.a, inner.cost)

        # For a quadratic ℓ*, the cost is least + mass·ℓ″·(spread/t)²/2. The guess takes ℓ″ = ℓ′.
        t, factor, right = spread / np.sqrt(2 * (level - self.least)), 2.0, None
        for _ in range(200):
            tangent = touch(t)
            if abs(tangent.slope) <= 4e-16 * self.unit:
                return tangent.a
            left, right = (tangent, right) if tangent.slope < 0 else (left, tangent)
            if left is not None and right is not None:
                return level_mixture(touch, left, right, spread + right.x * self.unit).a
            t, factor = t * factor if right is None else t / factor, min(2 * factor, 64)
        raise ArithmeticError(f"No support point was found at the level {level:g}. Use a lower level.")

    def _tangent(self, shifted: Array, weighted: Array, u: float) -> Tangent:
        """The tangent of −u + Σ pᵢ ℓ(shiftedᵢ + u)."""
        with np.errstate(over="ignore", invalid="ignore"):
            z = shifted + u
            a = self.loss.derivative(z)
            z = np.minimum(np.maximum(z, self._curved[0]), self._curved[1])
            cost = float(self.p @ (a * z - self.loss.value(z)))
            return Tangent(u, float(weighted @ a) - cost, float(self.p @ a) - 1, a, cost)
