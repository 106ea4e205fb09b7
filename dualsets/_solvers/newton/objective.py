"""A spec as the Newton solver's objective in θ = (w, b, ρ), or in (w, b, ρ, t) where t bounds a norm of w."""

from dataclasses import dataclass
from functools import singledispatch

import numpy as np

from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.perturbations import Perturbation
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._norms import L2
from dualsets._norms.prox import Price
from dualsets._rows.base import PerBlock
from dualsets._sets.error_bars import Balls, Boxes, Ellipsoids, ErrorBars, Scenario
from dualsets._solvers.newton.envelope import Envelope, Unsmoothed
from dualsets._solvers.newton.flipped import FlipEnvelope
from dualsets._solvers.newton.perturbed import BallEnvelope, BoxEnvelope, EllipsoidEnvelope
from dualsets._solvers.newton.terms import STIFFNESS, ConstraintTerm, NormTerm, Term
from dualsets._utils.types import Array

# Under label flips, no column's scale counts as less than this many times the norm's price εL.
_LEAST_SCALE = 10.0


@dataclass(eq=False)
class Objective:
    """envelope + Σ terms + linear·θ + penalty/2·‖w‖² + lasso·‖w‖₁, on the Euclidean ball of `radius`.

    For each entry of θ, `free` is 0 if it is held, and `scales` is its effect on the scores. `bound` is the
    term that holds t, if there is a t. `radii` is the envelope's, by blocks.
    """

    envelope: Envelope
    terms: list[Term]
    linear: Array
    penalty: float
    radius: float
    free: Array
    scales: Array
    n_columns: int
    lasso: float = 0.0
    radii: PerBlock = None
    bound: int | None = None
    # At the last update: the entries of w that some norm removed, and the terms' share of the gap.
    removed: np.ndarray | bool = False
    gap: float = 0.0

    @staticmethod
    def of(spec: Spec[ColumnSpace], smoothing: bool) -> "Objective":
        """Without `smoothing`, the loss must be differentiable and any norm penalty that of ℓ₁."""
        regularizer, d = spec.regularizer, spec.space.rows.n_columns
        objective = Objective(
            (Envelope if smoothing else Unsmoothed)(spec.loss),
            [],
            np.append(np.zeros(d + 1), -2.0),
            regularizer.penalty,
            regularizer.radius if regularizer.norm == L2() else np.inf,
            np.append(np.ones(d), spec.offsets.free),
            np.append(spec.space.finite_units, [1.0, 1.0]),
            d,
        )
        if not smoothing:
            objective.lasso = regularizer.norm_penalty
        elif _oppose(spec.adversary, spec, objective) and not regularizer.euclidean:
            price = Price(regularizer.norm_penalty, 0.0 if regularizer.norm_penalty else regularizer.radius)
            objective.terms.append(NormTerm.of(regularizer.norm, price, objective.scales, d))
        if spec.constraints is not None:
            objective.terms.append(ConstraintTerm.of(spec.constraints, objective.scales[:d]))
        return objective

    def add_bound(self, cost: float, scale: float) -> None:
        """Append t to θ. The next term is the one that holds it."""
        self.bound, self.linear = len(self.terms), np.append(self.linear, cost)
        self.free, self.scales = np.append(self.free, 1.0), np.append(self.scales, scale)

    def complete(self, theta: Array) -> Array:
        """θ from (w, b, ρ)."""
        if self.bound is None:
            return theta
        term = self.terms[self.bound]
        assert isinstance(term, NormTerm)
        return np.append(theta, term.norm(term.factors[:-1] * theta[:-2]))

    def update(self, theta: Array, sigma: float) -> Envelope:
        """Update the multipliers that are not the rows'. Returns the envelope by which to update those."""
        before, self.removed, self.gap = self.envelope.at(theta, sigma), False, 0.0
        self.envelope = before.updated()
        for number, term in enumerate(self.terms):
            self.terms[number], removed, gap = term.updated(theta, sigma)
            self.removed, self.gap = self.removed | removed, self.gap + gap
        return before

    def deflate(self, factor: float) -> None:
        """Take note that σ was multiplied by `factor`, since α is that much smaller than was thought."""
        if factor != 1:
            self.envelope = self.envelope.deflated(factor)
            self.terms = [term.deflated(factor) for term in self.terms]

    def chord(self, theta: Array, step: Array) -> float:
        """What the whole step adds to the lasso's term. A part of the step adds at most that part of it."""
        w, d = theta[: self.n_columns], self.n_columns
        return self.lasso and self.lasso * float((np.abs(w + step[:d]) - np.abs(w)).sum())

    def slope(self, theta: Array, step: Array, sigma: float) -> float:
        """The derivative along the step of all but the envelope and the lasso's term."""
        d = self.n_columns
        terms = sum(term.at(theta, sigma).gradient @ step for term in self.terms)
        return float(self.linear @ step + self.penalty * (theta[:d] @ step[:d]) + terms)

    def finish(self, w: Array) -> tuple[Array, Scenario | None, Array | None]:
        """After an update: w with exact zeros and bounds, any scenario, and any constraints' pull."""
        w, scenario = self.envelope.finish(np.where(self.removed, 0.0, w))
        if self.bound is not None:
            pulls = self.terms[self.bound].multipliers
            scenario = Scenario(pulls[:-1] / -pulls[-1]) if pulls[-1] else None
        if self.terms and isinstance(last := self.terms[-1], ConstraintTerm):
            return last.polyhedron.at_bounds(w, last.multipliers), scenario, last.multipliers
        return w, scenario, None


@singledispatch
def _oppose(adversary: object, spec: Spec[ColumnSpace], objective: Objective) -> bool:
    """Put the adversary into the objective. Says whether the regularizer's norm is still to be added."""
    return True


@_oppose.register
def _(perturbation: Perturbation, spec: Spec[ColumnSpace], objective: Objective) -> bool:
    objective.radii = perturbation.by_blocks(spec.space.rows)[1]
    return _oppose(perturbation.bars, spec, objective)


@_oppose.register
def _(balls: Balls, spec: Spec[ColumnSpace], objective: Objective) -> bool:
    d = spec.space.rows.n_columns
    objective.envelope = BallEnvelope(spec.loss)
    objective.add_bound(0.0, 1.0 if balls.by_row is None else float(np.sqrt(np.square(balls.radii).mean())))
    objective.terms.append(NormTerm.of(balls.norm, None, objective.scales, d, balls.stretch))
    return True


def _width(bars: ErrorBars, spec: Spec[ColumnSpace], objective: Objective) -> Array:
    """σ times the range of wⱼ over which |wⱼ| is smoothed, so that it is about as stiff as a `NormTerm`."""
    scales, radii = objective.scales[:-2], np.asarray(bars.radii.mean(axis=0))
    total = float(spec.data.masses @ spec.trivial.slopes) or 1.0
    return total * np.where(radii > 0, radii, scales) / (STIFFNESS * scales**2)


@_oppose.register
def _(boxes: Boxes, spec: Spec[ColumnSpace], objective: Objective) -> bool:
    width = _width(boxes, spec, objective)
    certain = np.asarray(boxes.radii.sum(axis=0)) == 0
    objective.envelope = BoxEnvelope(spec.loss, width=width, signs=np.zeros(len(width)), certain=certain)
    return True


@_oppose.register
def _(ellipsoids: Ellipsoids, spec: Spec[ColumnSpace], objective: Objective) -> bool:
    objective.envelope = EllipsoidEnvelope(spec.loss, width=0.04 * _width(ellipsoids, spec, objective))
    return True


@_oppose.register
def _(flips: LabelFlips, spec: Spec[ColumnSpace], objective: Objective) -> bool:
    d, regularizer = spec.space.rows.n_columns, spec.regularizer
    objective.envelope = FlipEnvelope(spec.loss, largest_slope=largest_slope(spec.loss), cost=flips.cost)
    # Inside the cone only damping holds w back, and it would run off along the faint columns, such as the
    # last ones of a kernel's factor. The price of the norm bounds it there, whatever their scale.
    objective.scales[:d] = np.maximum(objective.scales[:d], _LEAST_SCALE * regularizer.norm_penalty)
    objective.add_bound(regularizer.norm_penalty, min(flips.cost, float(np.median(objective.scales[:d]))))
    objective.terms.append(NormTerm.of(regularizer.norm, None, objective.scales, d))
    return False
