"""A problem restated for a conic solver, as a linear one of ordinary scale, and the way back."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._kernels.gram import Factor
from dualsets._kernels.products import kernel_rows
from dualsets._model.adversary import Adversary
from dualsets._model.regularizers import Regularizer
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
from dualsets._sets.error_bars import Scenario
from dualsets._utils.types import Array, Matrix

# The least unit of a column, as a share of the spread. A finer one would magnify the solver's rounding in w.
_FINEST = 1e-10
# An interior point never reaches the zeros that a norm makes. Below this share of the largest, it has.
_REMOVED = 1e-8
# Nor does it reach a bound. Within this share it has, if the bound's multiplier is larger than the distance.
_NEAR_BOUND = 1e-5


class Point(NamedTuple):
    """What a model reads of a solver's answer, in the frame's units. The slopes are as in `Candidate`."""

    w: Array
    intercept: float
    margin: float
    slopes: Array
    scenario: Scenario | None = None
    ratios: Array | None = None
    multipliers: Array | None = None

    @property
    def finite(self) -> bool:
        numbers = np.r_[self.w, self.intercept, self.margin, self.slopes.ravel()]
        return bool(np.isfinite(numbers).all() and np.abs(self.w).max() < 1e100)


@dataclass(frozen=True, eq=False)
class Frame:
    """Rows X = (features − origin)/spread, with signs y and weights p, and the regularizer that suits them.

    The features are the problem's own, or a factor of its kernel matrix. The scores, b, ρ, the levels and the
    objective are in multiples of `unit`, which is 1 unless the loss has no scale of its own.
    """

    spec: Spec
    X: Matrix
    y: Array
    p: Array
    scales: Array
    regularizer: Regularizer
    adversary: Adversary | None
    origin: Array
    spread: float
    unit: float
    factor: Factor | None

    @classmethod
    def of(cls, spec: Spec) -> "Frame":
        space, factor = spec.space, None
        if isinstance(space, KernelSpace):
            factor = space.gram.factor(len(space.gram))
            space = space.on_features(factor.features)
        spread, block, probes = space.spread or 1.0, space.block, np.array([-3.0, -0.1, 0.1, 3.0])
        homogeneous = np.array_equal(spec.loss(1024 * probes), 1024 * spec.loss(probes))
        unit = (replace(spec, space=space).score_size or 1.0) if homogeneous else 1.0
        return cls(
            spec,
            block.load() / spread,
            block.y,
            block.p,
            np.where(space.scales > 0, np.maximum(space.scales / spread, _FINEST), 1.0),
            spec.regularizer.rescaled(spread, unit),
            spec.adversary and spec.adversary.rescaled(spread),
            space.origin,
            spread,
            unit,
            factor,
        )

    @property
    def numbers(self) -> np.ndarray:
        """The rows' places among the caller's."""
        rows = self.spec.data.rows
        return np.concatenate(rows.scatter(np.arange(self.spec.data.X.shape[0]))).astype(np.intp)

    def caller_features(self) -> Matrix:
        """The features of all the caller's rows, those of weight 0 included."""
        if (factor := self.factor) is None:
            return self.spec.data.X
        if not len(factor.pivots):
            return np.zeros((self.spec.data.X.shape[0], 1))
        gram = self.spec.space.gram
        features = np.empty((self.spec.data.X.shape[0], len(factor.pivots)))
        features[gram.numbers] = factor.features
        if len(others := np.delete(np.arange(len(features)), gram.numbers)):
            weights, constants = gram.restate(factor.expansion(np.eye(len(factor.pivots))))
            features[others] = (
                kernel_rows(gram.kernel, self.spec.data.X[others]).dot(gram.points, weights) + constants
            )
        return features

    def candidate(self, point: Point, n_iter: int) -> Candidate:
        """A point of this frame as one of the problem."""
        coef, intercept = point.w * (self.unit / self.spread), self.unit * point.intercept
        if self.factor is not None:
            coef, intercept = self.factor.expansion(coef), intercept - float(coef @ self.origin)
        elif not self.spec.plain:
            effects = np.abs(point.w * self.scales)
            coef[effects < _REMOVED * effects.max()] = 0.0
        slopes = [part.T for part in self.spec.space.rows.split(point.slopes.T)]
        found = Candidate(
            coef,
            intercept,
            self.unit * point.margin,
            slopes,
            n_iter,
            scenario=point.scenario,
            ratios=point.ratios,
        )
        return found if point.multipliers is None else self._on_bounds(found, point)

    def _on_bounds(self, found: Candidate, point: Point) -> Candidate:
        polyhedron, multipliers = self.spec.constraints, point.multipliers
        assert polyhedron is not None and multipliers is not None
        ends = polyhedron.at_bounds(found.coef, multipliers)
        distances = np.abs(ends - found.coef) * (self.scales * self.spread / self.unit)
        largest, pushes = np.abs(point.w * self.scales).max(), np.zeros(len(ends))
        pushes[polyhedron.bounded] = np.abs(multipliers[: len(polyhedron.bounded)])
        near = distances <= np.clip(pushes / self.scales, _REMOVED * largest, _NEAR_BOUND * largest)
        return replace(found, coef=np.where(near, ends, found.coef), multipliers=self.spread * multipliers)
