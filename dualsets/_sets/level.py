"""The cheapest weights that give a point: min Σ pᵢ ℓ*(aᵢ) subject to Σ pᵢaᵢ = 1 and Σ pᵢaᵢxᵢ = z.

Its dual is max θ·target − Σ pᵢ ℓ(θ·uᵢ), in coordinates uᵢ that whiten the rows. That is solved by an
augmented Lagrangian method, which needs only the loss's prox and copes with a maximum that is not attained.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from dualsets._rows.matrix import dense
from dualsets._sets.budget import Budget
from dualsets._sets.cloud import Cloud, fill
from dualsets._utils.numerics import EPS, scalar_root
from dualsets._utils.types import Array

# The most entries that the whitened rows, which are dense, may have.
MAX_ENTRIES = 2**26
# How far outside the largest set a point may be through rounding, in standard deviations of the rows.
_SLACK = 1e-9


@dataclass(frozen=True, eq=False)
class Whitened:
    """Rows uᵢ = (1, axesᵀ(xᵢ − mean)/lengths) over the columns that vary, each in its own unit."""

    cloud: Cloud
    rows: Array
    axes: Array
    lengths: Array

    @staticmethod
    def fits(cloud: Cloud) -> bool:
        return len(cloud) * int(np.count_nonzero(cloud.scales)) <= MAX_ENTRIES

    @classmethod
    def of(cls, cloud: Cloud, p: Array) -> "Whitened":
        varying = np.flatnonzero(cloud.scales)
        if not cls.fits(cloud):
            raise ValueError(
                f"level(z) needs a dense copy of the class's {len(cloud)} × {len(varying)} rows, and takes "
                f"at most {MAX_ENTRIES:,} entries. Minimize the level in CVXPY under family.constraints(z, "
                "level), or use family[c].contains(z), both of which keep X sparse."
            )
        standard = (dense(cloud.rows[:, varying]) - cloud.mean[varying]) / cloud.scales[varying]
        _, lengths, axes = np.linalg.svd(np.sqrt(p / p.sum())[:, None] * standard, full_matrices=False)
        rounding = EPS * np.linalg.norm(cloud.origin[varying] / cloud.scales[varying])
        kept = lengths > 1e-12 + 4 * rounding
        axes, lengths = axes[kept].T, lengths[kept]
        return cls(cloud, np.column_stack([np.ones(len(p)), standard @ axes / lengths]), axes, lengths)

    def locate(self, point: Array) -> tuple[Array, float] | None:
        """A point's coordinates, and their uncertainty. None if it is off the rows' affine hull."""
        cloud, varying = self.cloud, self.cloud.scales > 0
        offset, rounding = point - cloud.mean, 4 * EPS * (np.abs(point) + np.abs(cloud.origin))
        if np.any(np.abs(offset[~varying]) > rounding[~varying] + 1e-13 * cloud.size):
            return None
        standard = offset[varying] / cloud.scales[varying]
        noise = float(np.linalg.norm(rounding[varying] / cloud.scales[varying]))
        along = standard @ self.axes
        if np.linalg.norm(standard - self.axes @ along) > _SLACK * (1 + np.linalg.norm(along)) + noise:
            return None
        return np.r_[1.0, along / self.lengths], noise / self.lengths.min(initial=np.inf)


def cheapest(budget: Budget, whitened: Whitened, point: Array) -> Array | None:
    """The weights aᵢ = αᵢ/pᵢ of least cost that give the point, or None if there are none."""
    if (located := whitened.locate(point)) is None:
        return None
    (target, noise), rows, loss, p = located, whitened.rows, budget.loss, budget.p
    size = float(np.linalg.norm(target))
    z, a = np.full(len(p), budget.z), np.full(len(p), budget.even)
    sigma, best, least = budget.even / (1 + abs(budget.z)), a, np.inf
    for _ in range(40):
        previous = a
        z, a = _maximize(budget, rows, target, z, a, sigma)
        residual = target - (p * a) @ rows
        error = float(np.linalg.norm(residual))
        if _outside(budget, rows, target, residual, _SLACK + noise):
            return None
        if error <= max(least, 1e-12 * size):
            best, least = a, error
        # What a costs beyond the least, for the point that it gives.
        excess = p @ (loss(z) + loss.conjugate(a) - a * z)
        settled = excess <= 1e-12 * (budget.unit + p @ np.abs(a * z)) or np.array_equal(a, previous)
        if settled and (error <= 1e-13 * size + noise or least < error):
            break
        sigma *= 5 if sigma * (1 + abs(budget.z)) < 1e9 * budget.even else 1
    return best if least <= 100 * (_SLACK * size + noise) else None


def _outside(budget: Budget, rows: Array, target: Array, direction: Array, slack: float) -> bool:
    """Whether the direction separates the target from every level's set."""
    if np.isinf(budget.domain).all():
        return False
    scores = rows[:, 1:] @ direction[1:]
    support = (budget.p * fill(scores, budget.p, *budget.domain)[0]) @ scores
    return bool(target[1:] @ direction[1:] - support > slack * np.linalg.norm(direction[1:]))


def _maximize(
    budget: Budget, rows: Array, target: Array, z: Array, a: Array, sigma: float
) -> tuple[Array, Array]:
    """Damped Newton steps on the dual, smoothed around the weights a. Returns the new zᵢ = θ·uᵢ and a."""
    loss, p = budget.loss, budget.p
    response, floor = loss._envelope_slope(z, a, sigma), 1e-14 * np.linalg.norm(target)
    for _ in range(50):
        gradient = (p * response) @ rows - target
        norm = np.linalg.norm(gradient)
        if norm <= max(floor, 1e-3 * np.sqrt(p @ (response - a) ** 2) / (1 + sigma / budget.even)):
            break
        hessian = (rows.T * (p * loss._envelope_curvature(response, sigma))) @ rows
        damping = 1e-2 * norm / (1 + np.abs(z).max()) + 1e-14 * hessian.trace()
        step = -np.linalg.solve(hessian + damping * np.eye(len(target)), gradient)
        change = rows @ step
        length = _step_length(
            partial(_slope, budget, z, a, sigma, change, float(step @ target)), float(step @ gradient)
        )
        z = z + length * change
        response = loss._envelope_slope(z, a, sigma)
        if length * np.abs(change).max() <= 4 * EPS * np.abs(z).max() or np.abs(z).max() > 1e12 * (
            1 + abs(budget.z)
        ):
            break
        if _outside(budget, rows, target, step, 1e-6):
            break
    return z, response


def _slope(
    budget: Budget, z: Array, a: Array, sigma: float, change: Array, pull: float, length: float
) -> float:
    return float((budget.p * change) @ budget.loss._envelope_slope(z + length * change, a, sigma) - pull)


def _step_length(slope: Callable[[float], float], initial: float) -> float:
    """1, or the length at which the slope has nearly vanished if 1 overshoots that."""
    if slope(1.0) <= -0.1 * initial:
        return 1.0
    if slope(0.0) >= 0:
        return 0.0
    return scalar_root(
        lambda length: 0.0 if abs(value := slope(length)) < -0.1 * initial else value, 0.0, 1.0
    )
