"""The robust (ν, μ)-SVM: ignore the worst margins, refit the ν-SVM on the rest, and repeat.

For fixed shares η of the rows, the objective's least value is −(ν − μ)²·distance²/8, where the distance is
between the kept rows' reduced hulls at ν′ = (ν − μ)/(1 − μ). No round brings the hulls closer.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from dualsets._certificate.solution import Solution
from dualsets._kernels.functions import Linear
from dualsets._kernels.gram import Gram
from dualsets._sets.cloud import fill
from dualsets._utils.types import Array, Matrix

MAX_ROUNDS = 100
# How many rows a centre is chosen from.
_SAMPLE = 256


@dataclass(frozen=True)
class Trimmed:
    """The ν-SVM on the shares `kept` of the rows. `settled` says that another round would gain nothing."""

    kept: Array
    solution: Solution
    meet: bool
    settled: bool = False

    @property
    def distance(self) -> float:
        """Between the kept rows' reduced hulls, or a lower bound of it."""
        return 0.0 if self.meet else max(-self.solution.primal_value, 0.0)

    @property
    def sound(self) -> bool:
        """Whether the hulls are apart and the fit finished, which far rows that are kept can prevent."""
        return self.distance > 0 and self.solution.status != "inaccurate"


# (η, ν′, a solution to start from) ↦ the ν-SVM on the weights pᵢηᵢ.
Refit = Callable[[Array, float, Solution | None], Trimmed]


@dataclass(frozen=True)
class Trimming:
    """The robust problem on rows X with signs y and weights p."""

    X: Matrix
    y: Array
    p: Array
    nu: float
    mu: float
    refit: Refit
    tol: float

    def search(self, starts: list[Array]) -> Trimmed:
        """The best local optimum from some starts, each of which scores how suspect every row is."""
        visited: set[bytes] = set()
        ends = (self._descend(self._keep(start), visited) for start in starts)
        return max(filter(None, ends), key=lambda end: (end.sound, end.distance, not end.meet))

    def violations(self, solution: Solution) -> Array:
        return -self.y * solution._function(self.X)

    def _descend(self, kept: Array, visited: set[bytes]) -> Trimmed | None:
        """Alternate until the hulls part no further, or the rows are a choice that was followed already."""
        best: Trimmed | None = None
        for _ in range(MAX_ROUNDS):
            if kept.tobytes() in visited:
                return best and replace(best, settled=True)
            visited.add(kept.tobytes())
            inner_nu = (self.nu - self.mu) / (1 - self.mu)
            new = self.refit(kept, inner_nu, None if best is None else best.solution)
            if new.distance <= (0.0 if best is None else best.distance * (1 + self.tol)):
                return replace(best or new, settled=True)
            best, kept = new, self._keep(self.violations(new.solution))
        return best

    def _keep(self, scores: Array) -> Array:
        """η: all but the share μ that scores highest, leaving each class the weight that its hull needs."""
        spare = np.zeros_like(self.p)
        for side in (self.y > 0, self.y < 0):
            limit = self.p[side].sum() - (self.nu - self.mu) / 2
            spare[side] = highest_share(scores[side], self.p[side], limit)
        rows = np.flatnonzero(spare)
        spare[rows] *= highest_share(scores[rows], self.p[rows] * spare[rows], self.mu)
        return 1 - spare


def highest_share(scores: Array, p: Array, share: float) -> Array:
    """How much of each row, from 0 to 1, lies in the weight `share` that has the highest scores."""
    if share <= 0 or not len(p):
        return np.zeros_like(p)
    return fill(scores, p / share, 0.0, 1.0)[0].round(9)


def median_starts(gram: Gram, y: Array) -> list[Array]:
    """Two scores that far rows cannot spoil: distance from one's class, and margin between the classes."""
    positive, negative = (squared_distances(gram, np.where(side, gram.p, 0.0)) for side in (y > 0, y < 0))
    return [np.where(y > 0, positive, negative), y * (positive - negative)]


def squared_distances(gram: Gram, p: Array) -> Array:
    """From each row to a centre that withstands outliers: the mean of the half nearest to the medoid."""
    rows = np.flatnonzero(p)
    weights = p[rows] / p.sum()
    if len(rows) > _SAMPLE:
        draws = np.random.default_rng(0).choice(rows, _SAMPLE, p=weights)
        rows, counts = np.unique(draws, return_counts=True)
        weights = counts / _SAMPLE
    block = gram.block(rows, rows)
    apart = np.sqrt(np.abs(block.diagonal() + block.diagonal()[:, None] - 2 * block))
    core = 2 * weights * highest_share(-apart[(apart @ weights).argmin()], weights, 0.5)
    return gram.diagonal - 2 * gram.columns_dot(rows, core) + core @ block @ core


def linear_gram(X: Matrix, p: Array) -> Gram:
    """The rows' inner products about their median, where distances keep their digits."""
    if not sparse.issparse(X):
        X = X - np.median(X[:: len(X) // _SAMPLE + 1], axis=0)
    return Gram(Linear(), X, p, np.arange(len(p)))


def is_far(X: Matrix, p: Array, share: float) -> np.ndarray:
    """The rows that are over twice as far from the centre as any outside the farthest `share`."""
    distances = squared_distances(linear_gram(X, p), p)
    limit = np.quantile(distances, 1 - share, weights=p, method="inverted_cdf")
    return (distances > 4 * limit) & (limit > 0)
