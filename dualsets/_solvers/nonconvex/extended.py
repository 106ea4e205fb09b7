"""The extended ν-SVM, for reduced hulls that meet: ‖w‖ = 1 in place of ‖w‖ ≤ 1.

With b and ρ at their best, the objective is the depth to which the hulls overlap along w. It is convex,
but the sphere is not. So a few starts are each followed to a local optimum.
"""

from dataclasses import dataclass
from itertools import count

import numpy as np

from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.matrix import bordered_gram, scale_columns
from dualsets._rows.moments import class_totals
from dualsets._sets.cloud import fill
from dualsets._solvers.nonconvex.simplex import Hulls, Simplex
from dualsets._solvers.nonconvex.smoothing import smoothed_points
from dualsets._solvers.settings import Settings
from dualsets._utils.types import Array, Matrix

MAX_ROUNDS = 200
MAX_COLUMNS = 1000
# So many directions are scored, and the best few that rival Fisher's direction are followed.
_TRIED, _FOLLOWED = 128, 4
# With more columns than this, the starts are improved by smoothing, and only the best is followed.
_FEW_COLUMNS = 10


@dataclass(frozen=True)
class Extended:
    """A local optimum, unless not `settled`. Its weights α satisfy Σ αᵢyᵢxᵢ = −objective·w."""

    function: LinearFunction
    objective: float
    balanced_accuracy: float
    alpha: Array
    n_iter: int
    settled: bool


def extend(spec: Spec[ColumnSpace], settings: Settings) -> Extended:
    """The best local optimum from a few starts, for a linear `NuHinge` problem in memory.

    `max_iter` limits each start's rounds of up to one pivot a column. It reports the depth, not a gap.
    """
    spec = spec.narrow
    if (d := spec.data.rows.n_columns) > MAX_COLUMNS:
        raise ValueError(
            f"The extended nu-SVM takes at most {MAX_COLUMNS:,} columns, and X has {d:,}. "
            'Select features, or use on_overlap="adjust".'
        )
    rows, moments = spec.space.rows, spec.space.moments
    block = rows.whole("The extended nu-SVM")
    scales = np.where(moments.variance > 0, np.sqrt(moments.variance), 1.0)
    X = scale_columns(block.load(), 1 / scales)
    hulls = _whitened(X, block.y, block.p, block.p * spec.loss.conjugate_domain[1], scales)
    fisher = (moments.class_means[0] - moments.class_means[1]) / scales @ hulls.whitening
    trials = np.random.default_rng(0).standard_normal((_TRIED, len(fisher)))
    starts = [_start(hulls, w) for w in (np.vstack([fisher, trials]) if fisher.any() else trials)]
    depths = np.array([depth for _, depth in starts])
    chosen = sorted({0, *(i for i in depths.argsort()[:_FOLLOWED] if depths[i] <= 1.1 * depths[0])})
    starts, steps = [starts[number] for number in chosen], count(1)
    if len(fisher) > _FEW_COLUMNS:
        for z, _ in list(starts):
            for point in smoothed_points(hulls, z):
                starts.append(_start(hulls, point[:-2]))
                settings.report(next(steps), starts[-1][1])
        starts = [min(starts, key=lambda start: start[1])]
    ends = []
    for z, _ in starts:
        walk = Simplex(hulls, z)
        for _ in range(settings.max_iter or MAX_ROUNDS):
            walk.round()
            settings.report(n_iter := next(steps), walk.depth)
            if walk.settled:
                break
        ends.append((walk.depth, walk.z, walk.alpha, walk.settled))
    depth, z, alpha, settled = min(ends, key=lambda end: end[0])
    w = hulls.directions @ z[:-2]
    scores = block.load() @ w
    intercept = _intercept(hulls, block.y * scores)
    # Along a discrete feature, most rows can lie on the boundary itself, where rounding picks their class.
    right = block.y * (scores + intercept) > 1e-9 * np.linalg.norm(w * scales)
    accuracy = float(np.mean(class_totals(block, block.p * right) / spec.data.masses))
    alpha = rows.gather(rows.split(alpha))
    return Extended(spec.space.function(w, intercept), depth, accuracy, alpha, n_iter, settled)


def _whitened(X: Matrix, y: Array, p: Array, caps: Array, scales: Array) -> Hulls:
    """The hulls of the rows X·scales.

    A w that makes w·x constant has the objective 0 and classifies nothing, so w stays orthogonal to those.
    """
    second = bordered_gram(X, np.arange(len(p)), p, p)
    mean = second[-2, :-2]
    variances, axes = np.linalg.eigh(second[:-2, :-2] - np.outer(mean, mean))
    varies = variances > 1e-11
    whitening = axes[:, varies] / np.sqrt(variances[varies])
    directions, constant = whitening / scales[:, None], np.linalg.qr(axes[:, ~varies] / scales[:, None])[0]
    return Hulls(X, y, caps, mean, whitening, directions - constant @ (constant.T @ directions))


def _face(hulls: Hulls, signed_scores: Array) -> tuple[Array, list[float]]:
    """The α that reaches deepest into the other class, and the score at which it ends in each."""
    alpha, margins = np.empty_like(signed_scores), []
    for side in (hulls.y > 0, hulls.y < 0):
        shares, last = fill(-signed_scores[side], hulls.caps[side], 0.0, 1.0)
        alpha[side] = shares * hulls.caps[side]
        margins.append(signed_scores[side][last])
    return alpha, margins


def _start(hulls: Hulls, w: Array) -> tuple[Array, float]:
    """A direction at length 1 with its best margins, and its depth."""
    w = w / np.linalg.norm(hulls.directions @ w)
    signed_scores = -hulls.excess(np.r_[w, 0.0, 0.0])
    alpha, margins = _face(hulls, signed_scores)
    return np.r_[w, margins], float(-alpha @ signed_scores)


def _intercept(hulls: Hulls, signed_scores: Array) -> float:
    """The best b. Where a whole interval is best, its middle."""
    alpha, _ = _face(hulls, signed_scores)
    used, full = alpha > 1e-9 * hulls.caps, alpha > (1 - 1e-9) * hulls.caps
    sums = []
    for side in (hulls.y > 0, hulls.y < 0):
        last, beyond = signed_scores[side & used].max(), signed_scores[side & ~full]
        sums.append(last + (beyond.min() if len(beyond) else last))
    return float(sums[1] - sums[0]) / 4
