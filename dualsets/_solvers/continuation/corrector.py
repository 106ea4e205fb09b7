"""Newton's method on a smooth primal in θ = (w, b, ρ), which keeps its Hessian from problem to problem."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import block_diag

from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import objective_size
from dualsets._certificate.solution import Solution
from dualsets._model.regularizers import Vector
from dualsets._model.spec import Spec
from dualsets._rows.matrix import gram_with_border
from dualsets._solvers.continuation.basis import Basis, basis_of
from dualsets._solvers.newton.line_search import line_search
from dualsets._solvers.newton.steps import ball_step
from dualsets._solvers.settings import Settings
from dualsets._solvers.warm_start import extrapolate, position
from dualsets._utils.types import Array

# A problem is given up after this many Hessians, or steps.
_MAX_HESSIANS, _MAX_STEPS = 12, 300
# The Hessian is formed again when a step leaves more than this share of the gap.
_SLOW = 0.05
# The basis is widened once the gap within it is this share of the whole gap.
_EXHAUSTED = 0.3
# The size of the objective is taken as known once the gap is this small.
_SIZED = 0.01
# How many solutions the next is extrapolated from.
_ORDER = 4
# ℓ″ is a difference of slopes this far apart, as a share of the scores.
_NUDGE = 1e-6


@dataclass(eq=False)
class Corrector:
    """w is in the coordinates of `basis`. `hessian` is Σ bendsᵢ·uᵢuᵢᵀ, where uᵢ = (xᵢ, 1, −yᵢ)."""

    first: Spec
    basis: Basis
    theta: Array
    multiplier: float = 0.0
    bends: Array = field(default_factory=lambda: np.empty(0))
    hessian: Array = field(default_factory=lambda: np.empty((0, 0)))
    # The last solutions, by their positions on the path.
    known: dict[float, Array] = field(default_factory=dict)

    @classmethod
    def of(cls, spec: Spec, start: Solution | None) -> "Corrector":
        basis = basis_of(spec.space)
        w, offsets = np.zeros(basis.X.shape[1]), (spec.trivial.intercept, spec.trivial.margin)
        if start is not None and (found := spec.space.locate(start._function)):
            w, offsets = basis.coordinates(found[0]), spec.offsets.held(found[1], start.margin)
        return cls(spec, basis, np.append(w, offsets))

    def __post_init__(self) -> None:
        self._y, self._p = self.first.space.block.y, self.first.space.block.p
        self._border = np.array([np.ones(len(self._y)), -self._y])

    def serves(self, spec: Spec) -> bool:
        """Whether only the regularizer's strength differs."""
        first = self.first
        alike = (first.loss, first.offsets, type(first.regularizer)) == (
            spec.loss,
            spec.offsets,
            type(spec.regularizer),
        )
        return alike and first.data is spec.data and self.basis.gram is getattr(spec.space, "gram", None)

    def points(self, spec: Spec, settings: Settings) -> Iterator[Candidate]:
        """Those that are likely to be within the tolerance."""
        here, stale = position(spec), not (self.known and self.basis.complete)
        if self.known:
            self.theta = extrapolate(self.known, here)
        self.theta[:-2] *= spec.regularizer.inward(Vector.of(self.theta[:-2]))
        z = self._violations(self.theta)
        with np.errstate(all="ignore"):
            slopes = spec.loss.derivative(z)
        # The relative gap when it was last known, and as it would be if the basis were complete.
        gap = inner = np.inf
        hessians, goal = 0, self.basis.goal * settings.tol
        for n_iter in range(_MAX_STEPS):
            with np.errstate(all="ignore"):
                if inner > _SIZED:
                    size = objective_size(spec, self._value(spec, z))
                alpha = self._p * slopes
                gradient = self._gradient(alpha)
                before, inner = inner, self._gap(spec, gradient, alpha, size) / size
            if not np.isfinite(inner):
                return
            if self.basis.complete:
                gap, stale = inner, stale or inner > max(_SLOW * before, goal)
            elif inner > max(_EXHAUSTED * gap, goal):
                stale = True
            elif n_iter or not self.known:
                gradient = self._widen(gradient, alpha)
                gap = self._gap(spec, gradient, alpha, size) / size
            if gap <= goal:
                self.known = dict([*self.known.items()][1 - _ORDER :]) | {here: self.theta}
                coef, (intercept, margin) = self.basis.coef(self.theta[:-2]), self.theta[-2:]
                yield Candidate(coef, intercept, margin, spec.space.rows.split(slopes), max(n_iter, 1))
            if (hessians := hessians + stale) > _MAX_HESSIANS:
                return
            with np.errstate(all="ignore"):
                if stale:
                    self._form_hessian(spec, z, slopes)
                (z, slopes), stale = self._step(spec, z, gradient), False

    def _violations(self, theta: Array) -> Array:
        return theta[-1] - self._y * (self.basis.X @ theta[:-2] + theta[-2])

    def _value(self, spec: Spec, z: Array) -> float:
        return spec.primal_value(self._p @ spec.loss.value(z), self.theta[-1], Vector.of(self.theta[:-2]))

    def _gradient(self, alpha: Array) -> Array:
        """Of all but the regularizer, so that in w it is −v."""
        signed = -alpha * self._y
        offsets = self.first.offsets.held(signed.sum(), alpha.sum() - 2)
        return np.concatenate([signed @ self.basis.X, offsets])

    def _gap(self, spec: Spec, gradient: Array, alpha: Array, size: float) -> float:
        """R(w) + R*(v) − w·v, and a guess at what it will cost to repair the sums of α."""
        w, pull, regularizer = self.theta[:-2], gradient[:-2], spec.regularizer
        gap = regularizer.value(Vector.of(w)) + regularizer.conjugate(Vector.of(pull)) + w @ pull
        return float(gap + 10 * size * (gradient[-2:] @ gradient[-2:]) / np.abs(alpha).sum() ** 2)

    def _form_hessian(self, spec: Spec, z: Array, slopes: Array) -> None:
        nudge = _NUDGE * (np.abs(z).mean() or 1.0)
        self.bends = self._p * np.maximum(spec.loss.derivative(z + nudge) - slopes, 0) / nudge
        active = np.flatnonzero(self.bends)
        self.hessian = gram_with_border(self.basis.X, active, self.bends[active], self._border[:, active])

    def _step(self, spec: Spec, z: Array, gradient: Array) -> tuple[Array, Array]:
        """Move θ, and return the new z and ℓ′(z)."""
        w, penalty, hessian = self.theta[:-2], spec.regularizer.penalty, self.hessian.copy()
        free, diagonal = spec.offsets.free, hessian.ravel()[:: len(hessian) + 1]
        if not free.all():
            hessian[-2:] *= free[:, None]
            hessian[:, -2:] *= free
        diagonal[:-2] += penalty
        diagonal += diagonal == 0
        gradient[:-2] += penalty * w
        step, self.multiplier = ball_step(hessian, gradient, w, spec.regularizer.radius, self.multiplier)
        dz, dw = self._violations(step), step[:-2]
        pull, constant, rate = self._p * dz, penalty * (w @ dw) - 2 * step[-1], penalty * (dw @ dw)

        reached: dict[float, tuple[Array, Array]] = {}

        def at(length: float) -> tuple[Array, Array]:
            if length not in reached:
                reached[length] = (moved := z + length * dz), spec.loss.derivative(moved)
            return reached[length]

        def slopes(lengths: list[float]) -> list[float]:
            return [float(pull @ at(t)[1] + constant + rate * t) for t in lengths]

        length = line_search(slopes, -float(gradient @ step), 1)
        self.theta = self.theta + length * step
        return at(length)

    def _widen(self, gradient: Array, alpha: Array) -> Array:
        """Put v into the basis, as its first coordinate, and return the gradient there."""
        if self.basis.full:
            self._narrow()
        if self.basis.widen(alpha * self._y):
            self.theta = np.concatenate([[0.0], self.theta])
            self.known = {key: np.concatenate([[0.0], theta]) for key, theta in self.known.items()}
            if len(self.bends):
                line, hessian = self.bends * self.basis.X[:, 0], np.empty((len(self.theta),) * 2)
                hessian[0] = hessian[:, 0] = np.concatenate([line @ self.basis.X, self._border @ line])
                hessian[1:, 1:], self.hessian = self.hessian, hessian
        return self._gradient(alpha)

    def _narrow(self) -> None:
        """Keep the solutions, and the directions of most curvature, which are the slowest to find again."""
        vectors = np.linalg.eigh(self.hessian[:-2, :-2])[1][:, len(self.theta) // 2 :]
        points = np.array([self.theta, *self.known.values()])[:, :-2]
        kept = np.linalg.qr(np.hstack([points.T, vectors]))[0]
        self.basis.rotate(kept)
        whole = block_diag(kept, np.eye(2))
        self.theta, self.hessian = self.theta @ whole, whole.T @ self.hessian @ whole
        self.known = {key: theta @ whole for key, theta in self.known.items()}
