"""The extended ν-SVM, for reduced hulls that meet: ‖w‖ = 1 in place of ‖w‖ ≤ 1.

With b and ρ at their best, the objective is the depth to which the hulls overlap along w. It is convex,
but the sphere is not. Each step solves a linear program on the plane v·w = 1 that touches the sphere at
the last direction v, and so never raises the objective.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from dualsets._model.functions import LinearFunction
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.matrix import bordered_gram, dense, scale_columns
from dualsets._rows.moments import class_weights
from dualsets._sets.cloud import fill
from dualsets._utils.types import Array, Matrix

MAX_PROGRAMS = 200
MAX_COLUMNS = 1000
# So many directions are scored, and the best few that rival Fisher's direction are followed.
_TRIED, _FOLLOWED = 128, 4


@dataclass(frozen=True)
class Extended:
    """A local optimum, unless not `settled`. Its weights α satisfy Σ αᵢyᵢxᵢ = −objective·w."""

    function: LinearFunction
    objective: float
    balanced_accuracy: float
    alpha: Array
    n_iter: int
    settled: bool


def extend(spec: Spec[ColumnSpace], tol: float, max_iter: int | None) -> Extended:
    """The best local optimum from a few starts, for a linear `NuHinge` problem in memory."""
    rows, moments = spec.space.rows, spec.space.moments
    if rows.n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The extended nu-SVM takes at most {MAX_COLUMNS:,} columns, and X has {rows.n_columns:,}. "
            'Select features, or use on_overlap="adjust".'
        )
    block = rows.whole("The extended nu-SVM")
    scales = np.where(moments.variance > 0, np.sqrt(moments.variance), 1.0)
    X = scale_columns(block.load(), 1 / scales)
    hulls = _Hulls(X, block.y, block.p * spec.loss.conjugate_domain[1], scales)
    whitening, constant = _principal_axes(X, block.p, scales)
    fisher = whitening.T @ ((moments.class_means[0] - moments.class_means[1]) / scales)
    trials = np.random.default_rng(0).standard_normal((_TRIED, len(fisher)))
    starts = [
        _unit(whitening @ u / scales, constant)
        for u in (np.vstack([fisher, trials]) if fisher.any() else trials)
    ]
    depths = np.array([hulls.depth(w) for w in starts])
    chosen = sorted({0, *(i for i in depths.argsort()[:_FOLLOWED] if depths[i] <= 1.1 * depths[0])})
    ends = [_descend(hulls, starts[i], constant, tol, max_iter or MAX_PROGRAMS) for i in chosen]
    w, alpha, _, settled = min(ends, key=lambda end: hulls.depth(end[0]))
    alpha, n_iter = rows.gather(spec.space.rows.split(alpha)), sum(end[2] for end in ends)
    intercept = hulls.intercept(w)
    signed_scores = block.y * (block.load() @ w + intercept)
    # Along a discrete feature, most rows can lie on the boundary itself, where rounding picks their class.
    right = signed_scores > 1e-9 * np.linalg.norm(w * scales)
    accuracy = float(np.mean(class_weights(block, block.p * right).sum(axis=1) / spec.data.masses))
    function = spec.space.function(w, intercept)
    return Extended(function, hulls.depth(w), accuracy, alpha, n_iter, settled)


def _principal_axes(X: Matrix, p: Array, scales: Array) -> tuple[Array, Array]:
    """The map that whitens the standardized rows, and an orthonormal basis of the w that make w·x constant.

    Those w have the objective 0 and classify nothing, so the search stays orthogonal to them.
    """
    second = bordered_gram(X, np.arange(len(p)), p, p)
    mean = second[-2, :-2]
    variances, axes = np.linalg.eigh(second[:-2, :-2] - np.outer(mean, mean))
    varies = variances > 1e-11
    return axes[:, varies] / np.sqrt(variances[varies]), np.linalg.qr(axes[:, ~varies] / scales[:, None])[0]


def _unit(w: Array, constant: Array) -> Array:
    w = w - constant @ (w @ constant)
    return w / np.linalg.norm(w)


def _descend(
    hulls: "_Hulls", w: Array, constant: Array, tol: float, limit: int
) -> tuple[Array, Array, int, bool]:
    """The last direction and weights, the number of steps, and whether they came to rest."""
    for step in range(1, limit + 1):
        moved, alpha = hulls.best_on_plane(w)
        before, w = hulls.depth(w), _unit(moved, constant)
        if before - hulls.depth(w) <= tol**2 * before or before <= 0:
            return w, alpha, step, True
    return w, alpha, limit, False


@dataclass(frozen=True)
class _Hulls:
    """The two reduced hulls, αᵢ ≤ capsᵢ, of the rows X·scales."""

    X: Matrix
    y: Array
    caps: Array
    scales: Array

    def _face(self, w: Array) -> tuple[Array, Array, Array]:
        """The signed scores, the α that reaches deepest into the other class, and the score where it ends."""
        signed_scores = self.y * (self.X @ (w * self.scales))
        alpha, edges = np.empty_like(signed_scores), np.empty_like(signed_scores)
        for side in (self.y > 0, self.y < 0):
            shares, last = fill(-signed_scores[side], self.caps[side], 0.0, 1.0)
            alpha[side], edges[side] = shares * self.caps[side], signed_scores[side][last]
        return signed_scores, alpha, edges

    def depth(self, w: Array) -> float:
        signed_scores, alpha, _ = self._face(w)
        return float(-alpha @ signed_scores)

    def intercept(self, w: Array) -> float:
        """The best b. Where a whole interval is best, its middle."""
        signed_scores, alpha, _ = self._face(w)
        used, full = alpha > 1e-9 * self.caps, alpha > (1 - 1e-9) * self.caps
        sums = []
        for side in (self.y > 0, self.y < 0):
            last, beyond = signed_scores[side & used].max(), signed_scores[side & ~full]
            sums.append(last + (beyond.min() if len(beyond) else last))
        return float(sums[1] - sums[0]) / 4

    def best_on_plane(self, v: Array) -> tuple[Array, Array]:
        """The w of least depth with v·w = 1, and its α.

        Only rows near the margin enter the program. The others keep their α, and join if w moves them across.
        """
        signed_scores, alpha, edges = self._face(v)
        nearest, count = np.argsort(np.abs(signed_scores - edges)), 100 + 10 * len(v)
        free = np.zeros(len(alpha), dtype=bool)
        for _ in range(200):
            free[nearest[:count]] = True
            solved = self._program(v, alpha, free)
            if solved is not None:
                w, weights, levels = solved
                excess = self.y * (self.X @ (w * self.scales)) - np.where(self.y > 0, *levels)
                crossed = np.count_nonzero(wrong := ~free & ((excess < 0) != (alpha > 0)))
                if not crossed:
                    return w, weights
                if crossed <= count:
                    free |= wrong
                    count += count // 4
                    continue
            elif free.all():
                break
            count *= 2
        raise ArithmeticError("The extended nu-SVM's linear program failed. Standardize the features.")

    def _program(self, v: Array, alpha: Array, free: np.ndarray) -> tuple[Array, Array, Array] | None:
        """The dual, max t subject to z₊ − z₋ = −t·v. Its multipliers are w and the classes' margins."""
        held, rows, unit = np.where(free, 0.0, alpha), np.flatnonzero(free), self.caps.mean()
        sides, normal = np.array([self.y > 0, self.y < 0], dtype=float), v / self.scales
        signed = sparse.csr_array(sparse.diags_array(self.y[rows]) @ self.X[rows]).T
        length = np.linalg.norm(normal)
        result = linprog(
            np.r_[np.zeros(len(rows)), -1.0],
            A_eq=sparse.block_array([[signed, normal[:, None] / length], [sides[:, rows], None]]),
            b_eq=np.r_[-dense((held * self.y) @ self.X), 1 - sides @ held] / unit,
            bounds=np.c_[np.r_[np.zeros(len(rows)), -np.inf], np.r_[self.caps[rows] / unit, np.inf]],
            method="highs-ds",
            options={"presolve": False},
        )
        if not result.success:
            return None
        multipliers = result.eqlin.marginals / length
        held[rows] = np.maximum(unit * result.x[:-1], 0.0)
        return -multipliers[:-2] / self.scales, held, multipliers[-2:]
