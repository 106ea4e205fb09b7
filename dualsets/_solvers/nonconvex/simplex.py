"""A simplex method on the sphere, for the depth to which two reduced hulls overlap along w.

With z = (w, u₊, u₋), where u± are the classes' margins, and aᵢ·z = u± − yᵢxᵢ·w, it minimizes

    F(z) = −u₊ − u₋ + Σ capsᵢ·max(aᵢ·z, 0)    over ‖w‖ = 1

F is piecewise linear and homogeneous, so a local minimum is a vertex: a ray on which the rows of a basis
have aᵢ·z = 0. A pivot lets one of them go, follows that edge in the sphere's tangent plane to its lowest
point, where another row joins, and returns to the sphere. While F > 0, neither move raises it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import blas

from dualsets._rows.matrix import dense
from dualsets._utils.types import Array, Index, Matrix

# As shares of the scores' spread: a row this near its margin is on it, and such ties are broken by this much.
_TIE, _JITTER = 1e-9, 1e-11
# A row that moves by less than this share of the fastest one's rate does not move.
_PIVOT = 1e-9
# A weight may leave its bounds by this share of the mean cap.
_FEASIBLE = 1e-7


@dataclass(frozen=True, eq=False)
class Hulls:
    """Two reduced hulls, αᵢ ≤ capsᵢ, in whitened coordinates: those of (X − mean)·whitening.

    `directions` maps a w of these coordinates to the one whose length counts.
    """

    X: Matrix
    y: Array
    caps: Array
    mean: Array
    whitening: Array
    directions: Array

    def excess(self, z: Array) -> Array:
        """aᵢ·z for every row: how far it lies inside its margin."""
        w = self.whitening @ z[:-2]
        return np.where(self.y > 0, z[-2], z[-1]) - self.y * (self.X @ w - self.mean @ w)

    def rows(self, index: Index) -> Array:
        """The aᵢ at `index`."""
        y = self.y[index]
        return np.c_[y[:, None] * (self.mean - dense(self.X[index])) @ self.whitening, y > 0, y < 0]

    def combination(self, weights: Array, index: Index | None = None) -> Array:
        """Σ weightsᵢ·aᵢ, over all the rows or those at `index`."""
        X, y = (self.X, self.y) if index is None else (self.X[index], self.y[index])
        along = (weights @ y * self.mean - weights * y @ X) @ self.whitening
        return np.concatenate([along, [weights @ (y > 0), weights @ (y < 0)]])

    def normal(self, z: Array) -> Array:
        """The gradient of ‖w‖, whose product with z is ‖w‖."""
        w = self.directions @ z[:-2]
        return np.r_[w @ self.directions / np.linalg.norm(w), 0.0, 0.0]


class Simplex:
    """The walk from a point z. At first the basis holds stand-ins (−1), which the first round replaces.

    Row k of `_edges` moves the k-th row of the basis at the rate 1, and keeps the others on their margins.
    `_inside` marks the rows outside the basis whose weight is at its cap.
    """

    def __init__(self, hulls: Hulls, z: Array) -> None:
        self._hulls, self.z = hulls, z
        self._basis = np.full(len(z) - 1, -1)
        self._edges = np.ascontiguousarray(np.linalg.qr(z[:, None], mode="complete")[0].T[1:])
        self._inside = np.zeros(len(hulls.y), dtype=bool)
        self._jitter = _JITTER * np.random.default_rng(0).uniform(1, 2, len(hulls.y))
        self._measure()

    @property
    def depth(self) -> float:
        """F, or 0 if it is no more than rounding."""
        depth = float(self._gradient @ self.z)
        return depth if depth > _JITTER * np.linalg.norm(self.z[:-2]) else 0.0

    @property
    def alpha(self) -> Array:
        """The weights, once a round has filled the basis."""
        alpha = self._hulls.caps * self._inside
        alpha[self._basis] = np.clip(self._multipliers(), 0, self._hulls.caps[self._basis])
        return alpha

    @property
    def settled(self) -> bool:
        """Whether this is a local minimum: the basis's weights are within their bounds, or F is 0."""
        return not (
            self.depth and (self._violations(self._multipliers()) > _FEASIBLE * self._hulls.caps.mean()).any()
        )

    def round(self) -> None:
        """Up to as many pivots as the basis has rows, and then a fresh factorization."""
        for _ in self._basis:
            if not self._pivot():
                break
        inverse = np.linalg.inv(np.vstack([self._hulls.rows(self._basis), self._normal]).T)
        self._edges, self.z = inverse[:-1], inverse[-1]
        self._measure()

    def _measure(self) -> None:
        self._excess, spread = self._hulls.excess(self.z), np.linalg.norm(self.z[:-2])
        self._inside = np.where(np.abs(self._excess) > _TIE * spread, self._excess > 0, self._inside)
        self._inside[self._basis[self._basis >= 0]] = False
        self._excess = np.where(self._inside, 1, -1) * np.maximum(np.abs(self._excess), spread * self._jitter)
        self._gradient = self._hulls.combination(self._hulls.caps * self._inside)
        self._gradient[-2:] -= 1
        self._return_to_sphere()

    def _return_to_sphere(self) -> None:
        self._normal = self._hulls.normal(self.z)
        length = self._normal @ self.z
        self.z, self._excess = self.z / length, self._excess / length
        self._remove(self._normal, self.z)

    def _remove(self, row: Array, direction: Array) -> None:
        """Make the edges orthogonal to a row, along a direction whose product with it is 1."""
        self._edges = blas.dger(-1.0, direction, self._edges @ row, a=self._edges.T, overwrite_a=True).T

    def _multipliers(self) -> Array:
        return -(self._edges @ self._gradient)

    def _violations(self, alpha: Array) -> Array:
        return np.maximum(np.maximum(-alpha, alpha - self._hulls.caps[self._basis]), 0.0)

    def _pivot(self) -> bool:
        """Follow the steepest edge, if any descends. Stand-ins leave first."""
        hulls, alpha, stand_ins = self._hulls, self._multipliers(), self._basis < 0
        gains = np.abs(alpha) * stand_ins if stand_ins.any() else self._violations(alpha)
        allowed = stand_ins if stand_ins.any() else gains > _FEASIBLE * hulls.caps.mean()
        if not allowed.any():
            return False
        place = np.where(allowed, gains**2 / np.einsum("ij,ij->i", self._edges, self._edges), -1).argmax()
        inwards, leaving = alpha[place] > 0, self._basis[place]
        edge = self._edges[place] * (1 if inwards else -1)
        rates = hulls.excess(edge)
        moves = np.abs(rates) > _PIVOT * np.abs(rates).max()
        moves[self._basis[self._basis >= 0]] = False
        if leaving < 0 and not (moves & ((rates < 0) == self._inside)).any():
            edge, rates = -edge, -rates
        if not len(crossed := self._crossed(rates, moves, gains[place])):
            return False
        entering, changed = crossed[-1], crossed
        length = max(-self._excess[entering] / rates[entering], 0.0)
        inside = np.append(~self._inside[crossed[:-1]], False)
        if leaving >= 0:
            self._excess[leaving] = 0
            changed, inside = np.append(changed, leaving), np.append(inside, inwards)
        self.z, self._excess = self.z + length * edge, self._excess + length * rates
        self._gradient += hulls.combination(
            hulls.caps[changed] * (1.0 * inside - self._inside[changed]), changed
        )
        self._inside[changed], row = inside, hulls.rows(crossed[-1:])[0]
        edge = edge / (row @ edge)
        self._remove(row, edge)
        self._edges[place], self._basis[place] = edge, entering
        self._return_to_sphere()
        return True

    def _crossed(self, rates: Array, moves: np.ndarray, descent: float) -> np.ndarray:
        """The rows that reach their margins along an edge, in order, until F stops falling."""
        nearing = np.flatnonzero(moves & ((rates < 0) == self._inside))
        lengths, count = -self._excess[nearing] / rates[nearing], 32
        while True:
            first = (
                np.argpartition(lengths, count)[:count] if count < len(nearing) else np.arange(len(nearing))
            )
            first = nearing[first[np.argsort(lengths[first])]]
            last = np.searchsorted(
                np.cumsum(self._hulls.caps[first] * np.abs(rates[first])), descent * (1 - 1e-12)
            )
            if last < len(first) or count >= len(nearing):
                return first[: last + 1]
            count *= 16
