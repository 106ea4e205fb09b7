"""The graph of a loss's derivative as a polyline, from which everything else about a loss is derived."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from dualsets._utils.types import Array, Index

# A segment is split while the derivative leaves its chord by more than this share of its rise.
_BEND = 1e-3
_MAX_KNOTS = 100_000


@dataclass(frozen=True)
class SlopeGraph:
    """Knots (z, a) on the monotone curve a ∈ ∂ℓ(z). Read from a to z, it is the curve z ∈ ∂ℓ*(a).

    A kink of the loss is a vertical segment, and a straight piece a horizontal one. The curve goes on
    beyond its ends along its first and last segments.
    """

    z: Array
    a: Array

    @classmethod
    def trace(cls, derivative: Callable[[Array], Array]) -> "SlopeGraph":
        """Follow a derivative over all of float64, closing in on its kinks to rounding."""
        powers = 2.0 ** np.r_[-40:60, 60:1021:8, 1023]
        with np.errstate(all="ignore"):
            right_z, right_a = _outwards(np.r_[0.0, powers], derivative(np.r_[0.0, powers]))
            left_z, left_a = _outwards(np.r_[0.0, powers], -derivative(-np.r_[0.0, powers]))
            z, a = np.r_[-left_z[:0:-1], right_z], np.r_[-left_a[:0:-1], right_a]
            unit = _unit(z, a)
            zs, slopes = [z], [a]
            segments = np.array([z[:-1], z[1:], a[:-1], a[1:]])
            for _ in range(40):
                segments = segments[:, _worth_splitting(segments, unit)]
                if not segments.size or sum(map(len, zs)) + 2 * segments.shape[1] > _MAX_KNOTS:
                    break
                z0, z1, a0, a1 = segments
                thirds = np.array([[1 / 3], [2 / 3]])
                inner_z = z0 + thirds * (z1 - z0)
                inner_a = np.clip(derivative(inner_z.ravel()).reshape(2, -1), a0, a1)
                bent = ~(np.abs(inner_a - a0 - thirds * (a1 - a0)).max(axis=0) < _BEND * (a1 - a0))
                cut_z, cut_a = np.vstack([z0, inner_z, z1])[:, bent], np.vstack([a0, inner_a, a1])[:, bent]
                zs.append(cut_z[1:3].ravel())
                slopes.append(cut_a[1:3].ravel())
                segments = np.array([cut_z[:3], cut_z[1:], cut_a[:3], cut_a[1:]]).reshape(4, -1)
        z, first = np.unique(np.concatenate(zs), return_index=True)
        return cls(z, np.fmax.accumulate(np.concatenate(slopes)[first]))

    def slope_range(self) -> tuple[float, float]:
        """The limits of the derivative at −∞ and +∞."""
        unit = _unit(self.z, self.a)

        def limit(last: float, before: float) -> float:
            if not np.isfinite(last) or abs(last - before) > 1e-9 * (unit + abs(last)):
                return float(np.copysign(np.inf, last))
            return 0.0 if abs(last) < 1e-14 * unit else float(last)

        return limit(self.a[0], self.a[1]), limit(self.a[-1], self.a[-2])

    def saturation(self) -> tuple[float, float]:
        """The z below which the slope is at its least, and the z above which it is at its greatest.

        A limit that is reached only by rounding, as the logistic loss's is, counts as never reached.
        """
        low, high = self.slope_range()
        unit = _unit(self.z, self.a)

        def edge(slope: float, knot: int, inwards: int) -> float:
            z = float(self.z[knot])
            inside = np.interp(z + inwards * 0.01 * (1 + abs(z)), self.z, self.a)
            return z if np.isfinite(slope) and abs(inside - slope) > 1e-9 * unit else -inwards * np.inf

        last_low = int(np.searchsorted(self.a, self.a[0], side="right")) - 1
        return edge(low, last_low, 1), edge(high, int(np.searchsorted(self.a, self.a[-1])), -1)

    def segment(self, knots: Array, values: Array) -> Index:
        """For each value, the first knot of the segment that holds it; `knots` rises along the curve."""
        return np.clip(np.searchsorted(knots, values) - 1, 0, len(knots) - 2)

    def prox_segment(self, z: Array, step: Array) -> Index:
        """The segments that hold the roots of x + step·ℓ′(x) = z."""
        if len(z) and step.min() == step.max():
            return self.segment(self.z + step[0] * self.a, z)
        k = np.zeros(len(z), dtype=np.intp)
        for bit in reversed(range(len(self.z).bit_length())):
            trial = np.minimum(k + (1 << bit), len(self.z) - 2)
            k = np.where(self.z[trial] + step * self.a[trial] < z, trial, k)
        return k

    def curvature(self, a: Array) -> Array:
        """ℓ″ where the slope is a: infinite at a kink, and 0 on a straight piece."""
        k = self.segment(self.a, a)
        straight = np.searchsorted(self.a, a, side="right") - np.searchsorted(self.a, a) > 1
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(straight, 0.0, (self.a[k + 1] - self.a[k]) / (self.z[k + 1] - self.z[k]))


def _outwards(z: Array, a: Array) -> tuple[Array, Array]:
    """Keep the knots up to the first overflow, which closes the last bracket, or just before a NaN."""
    a = np.maximum.accumulate(np.asarray(a, dtype=float))
    count = np.count_nonzero(np.isfinite(a))
    count += count < len(a) and a[count] == np.inf
    return z[:count], a[:count]


def _unit(z: Array, a: Array) -> float:
    """A typical size of the slope: the largest near z = 0, or else the first that is not 0."""
    sizes = np.abs(a[(np.abs(z) <= 1) & np.isfinite(a)])
    return float(sizes.max(initial=0.0) or np.abs(a[a != 0]).min(initial=np.inf))


def _worth_splitting(segments: Array, unit: float) -> np.ndarray:
    """Segments that rise by more than rounding, and lie where a solver can go."""
    z0, z1, a0, a1 = segments
    nearest_z, nearest_a = np.minimum(abs(z0), abs(z1)), np.minimum(abs(a0), abs(a1))
    return (
        (a1 - a0 > 1e-12 * (unit + nearest_a))
        & (z1 - z0 > 1e-15 * nearest_z)
        & (nearest_z < 1e12)
        & (nearest_a < 1e12 * unit)
    )
