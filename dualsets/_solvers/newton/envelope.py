"""The rows' part of the Newton solver's objective: the loss's Moreau envelope, summed block by block."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from dualsets._certificate.bounds import Candidate
from dualsets._losses.base import Loss
from dualsets._model.spaces import ColumnSpace
from dualsets._model.spec import Spec
from dualsets._rows.base import Block, PerBlock, Summary
from dualsets._rows.matrix import scores_of, weighted_sums
from dualsets._sets.error_bars import Scenario
from dualsets._solvers.newton.curvature import Curvature, Detail, OuterProducts, total
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.numerics import secant_share
from dualsets._utils.types import Array, Matrix

# The rows' sharpnesses are powers of this apart, since a loss takes one at a time.
_LEVEL = 16.0
# With this σ an envelope's curvature is the loss's own.
UNSMOOTHED = 1e100


class Derivatives(NamedTuple):
    """In θ. The Hessian's first piece is a sum over the rows, with these `weights`."""

    gradient: Array
    hessian: list[Curvature]
    weights: Array
    # Σ pᵢΔaᵢ², for the change Δa that an update would make.
    dual_step: float
    pull: "Pull"


class Pull(NamedTuple):
    """v = signed @ X, on a block."""

    signed: Array
    v: Array

    @classmethod
    def of(cls, X: Matrix, signed: Array, last: "Pull | None") -> "Pull":
        """Near a hinge's optimum few weights change, and only their rows are read."""
        if last is None:
            return cls(signed, weighted_sums(signed[None], X)[0])
        return cls(signed, last.v + weighted_sums((signed - last.signed)[None], X)[0])


class State(NamedTuple):
    """For each row: the part of z that is linear in θ, the multipliers, any radii, and z's rate on a step.

    Between two sweeps at one point, it may hold the envelope's `response`. It holds the last gradient's
    `pull` until the next update, so that rounding does not pile up.
    """

    z: Array
    a: Array
    radii: Matrix
    dz: Array | float = 0.0
    response: Array | None = None
    pull: Pull | None = None


@dataclass(frozen=True, eq=False)
class Envelope:
    """Σ pᵢ ℓ(zᵢ), smoothed around the multipliers aᵢ with sharpness σ, where z = ρ − y·(w·x + b).

    A subclass puts an adversary between the rows and the loss. The first methods run beside θ, and the
    others where a block is.
    """

    loss: Loss
    sigma: Any = 0.0

    def on(self, block: Block) -> Self:
        """With a sharpness for each row, if some are light.

        Under a steep loss the lightest row can hold any share αᵢ, and its aᵢ = αᵢ/pᵢ must then travel as
        far as it is light. σ grows in proportion, so that every αᵢ moves at one pace.
        """
        if self.loss.conjugate_domain[1] < np.inf or block.p.min() * _LEVEL > (even := block.p.mean()):
            return self
        levels = np.floor(np.log(np.maximum(even / block.p, 1)) / np.log(_LEVEL))
        return replace(self, sigma=self.sigma * _LEVEL**levels)

    def at(self, theta: Array, sigma: float) -> Self:
        """With this sharpness, and all that the blocks need to know of θ beyond their z."""
        return self if sigma == self.sigma else replace(self, sigma=sigma)

    def updated(self) -> Self:
        """With any multipliers of its own updated."""
        return self

    def deflated(self, factor: float) -> Self:
        """For α and σ both multiplied by `factor`."""
        return self

    def finish(self, w: Array) -> tuple[Array, Scenario | None]:
        """After an update: w without the entries that the adversary removes, and its scenario."""
        return w, None

    def violations(self, block: Block, radii: Matrix, theta: Array) -> Array:
        """The part of z that is linear in θ."""
        X = block.load(single=True)
        z = scores_of(X, theta[: X.shape[1]])
        z += theta[X.shape[1]]
        z *= block.y
        return np.subtract(theta[X.shape[1] + 1], z, out=z)

    def begin(self, z: Array, a: Array, radii: Matrix) -> State:
        """From a guess at αᵢ/pᵢ."""
        return State(z, a.clip(*self.loss.conjugate_domain), radii)

    def whole(self, state: State, step: Array | None = None) -> State:
        """The state with all of z, and of its rate along the step, if part of z is not linear in θ."""
        return state

    def jacobian(self, block: Block, state: State) -> tuple[Matrix, Array]:
        """−yᵢ·∂zᵢ/∂θ for every row: its part in w as a line, and the rest as a column."""
        return block.load(single=True), self._border(block, state, np.arange(len(block.y)))

    def respond(self, state: State) -> Array:
        """The multipliers that an update would give."""
        if np.ndim(self.sigma) == 0:
            return self.loss._envelope_slope(state.z, state.a, self.sigma)
        a = np.empty_like(state.a)
        for sigma in np.unique(self.sigma):
            rows = self.sigma == sigma
            a[rows] = self.loss._envelope_slope(state.z[rows], state.a[rows], sigma)
        return a

    def respond_after_move(self, state: State) -> Array:
        return self.respond(state)

    def measure(self, block: Block, state: State) -> Array:
        """The mean loss, and the Fenchel gap Σ pᵢ(ℓ(zᵢ) + ℓ*(aᵢ) − aᵢzᵢ)."""
        mean_loss = block.p @ self.loss(state.z)
        return np.array([mean_loss, mean_loss + block.p @ (self.loss.conjugate(state.a) - state.a * state.z)])

    def derivatives(self, block: Block, state: State, a: Array, detail: Detail) -> Derivatives:
        """Where `a` is the response."""
        dual_step = float((block.p * (change := a - state.a)) @ change)
        bend = self._bends(state.z, state.a, a, detail.secant)
        return self._derivatives(block, state, a, detail.sampled(block.p, bend), dual_step)

    def _bends(self, z: Array, old: Array, a: Array, secant: float) -> Array:
        """The envelope's curvature where its slope is a. Beyond a kink, a secant's back towards `old`."""
        bend = self.loss._envelope_curvature(a, self.sigma)
        if secant and not self.loss._smooth and len(left := ((bend == 0) & (a != old)).nonzero()[0]):
            sigma, change = self.sigma[left] if np.ndim(self.sigma) else self.sigma, a[left] - old[left]
            beyond = sigma * (z[left] - self.loss._point(old[left])) - change
            bend[left] = sigma * secant_share(secant * abs(change), abs(beyond))
        return bend

    def _derivatives(
        self, block: Block, state: State, a: Array, weights: Array, dual_step: float
    ) -> Derivatives:
        X, active = block.load(single=True), (weights > 0).nonzero()[0]
        hessian = OuterProducts(X, active, weights[active], self._border(block, state, active))
        gradient, pull = self._gradient(block, X, state, block.p * a)
        return Derivatives(gradient, [hessian], weights, dual_step, pull)

    def _gradient(self, block: Block, X: Matrix, state: State, alpha: Array) -> tuple[Array, Pull]:
        """Σ αᵢ·∂zᵢ/∂θ."""
        pull = Pull.of(X, alpha * block.y, state.pull)
        return np.concatenate([-pull.v, [-pull.signed.sum(), alpha.sum()]]), pull

    def _border(self, block: Block, state: State, active: np.ndarray) -> Array:
        """What follows xᵢ in −yᵢ·∂zᵢ/∂θ, with a column for each active row."""
        return np.array([np.ones(len(active)), -block.y[active]])

    def slope(self, block: Block, state: State, step: Array) -> float:
        """The derivative along the step."""
        return float((block.p * state.dz) @ self.respond(state))


class Unsmoothed(Envelope):
    """A differentiable loss as it is. Every move updates the multipliers, which are its slopes."""

    def on(self, block: Block) -> Self:
        return self

    def respond(self, state: State) -> Array:
        return self.loss.derivative(state.z)

    def respond_after_move(self, state: State) -> Array:
        return state.a

    def measure(self, block: Block, state: State) -> Array:
        return np.array([block.p @ self.loss.value(state.z), 0.0])

    def derivatives(self, block: Block, state: State, a: Array, detail: Detail) -> Derivatives:
        bend = self.loss._envelope_curvature(a, UNSMOOTHED)
        return self._derivatives(block, state, a, detail.sampled(block.p, bend), 0.0)


@dataclass(frozen=True, eq=False)
class Move:
    """Go `length` along the step, where the envelope is `now`. With `before`, update the multipliers by that.

    If `theta` is given, compute z afresh from it, which sheds the rounding of earlier, far larger scores.
    `deflation` is the factor by which the schedule has just lowered its `mass`.
    """

    length: float
    now: Envelope
    detail: Detail
    before: Envelope | None = None
    theta: Array | None = None
    deflation: float = 1.0

    def made(self, block: Block, state: State) -> State:
        z = state.z
        if self.theta is not None:
            z = self.now.violations(block, state.radii, self.theta)
        elif self.length:
            z = z + self.length * state.dz
        return State(z, state.a, state.radii, pull=None if self.before else state.pull)


# Lengths along a step, each with the envelope there.
Stops: TypeAlias = list[tuple[float, Envelope]]


class RowSums:
    """The envelope's sums over all the rows, whose losses are combined by their mean."""

    def __init__(self, spec: Spec[ColumnSpace], warm: WarmStart) -> None:
        self.rows = spec.space.rows

    def slopes_of(self, alpha: Array) -> PerBlock:
        """What `begin` takes of an earlier solution's α."""
        return self.rows.scatter(alpha)

    def completed(self, point: Candidate) -> Candidate:
        """With any multipliers that the blocks do not hold."""
        return point

    def linearize(self, state: PerBlock, move: Move, in_pieces: bool) -> tuple[PerBlock, Summary]:
        return self.rows.sweep(linearize, state, move=move, in_pieces=in_pieces)

    def probe_first(self, state: PerBlock, step: Array, stops: Stops) -> tuple[PerBlock, Array]:
        """The state that holds the step's effect on each z, and the slopes at the stops."""
        state, (slopes,) = self.rows.sweep(probe_first, state, step=step, stops=stops)
        return state, slopes

    def probe(self, state: PerBlock, step: Array, stops: Stops) -> Array:
        return self.rows.sweep(probe, state, reads_rows=False, step=step, stops=stops)[1][0]


# The tasks.


def begin(
    block: Block, alpha: Array | None, radii: Matrix, envelope: Envelope, theta: Array, slopes: Array
) -> tuple[State, Summary]:
    a = np.where(block.y > 0, slopes[0], slopes[1]) if alpha is None else alpha / block.p
    return envelope.begin(envelope.violations(block, radii, theta), a, radii), ()


def linearize(block: Block, state: State, move: Move, in_pieces: bool) -> tuple[State, Summary]:
    """Make the move. Then sum the gradient and the Hessian, or its pieces, and the measures of progress."""
    state = move.made(block, state)
    z = state.z
    measures: Array = np.zeros(2)
    if move.before is not None:
        state = State(z, move.before.on(block).respond(state), state.radii)
        measures = move.before.measure(block, state)
    now = move.now.on(block)
    a = now.respond_after_move(state)
    gradient, pieces, weights, dual_step, pull = now.derivatives(block, state, a, move.detail)
    if now is not move.now:
        dual_step = float(block.p * (move.now.sigma / now.sigma) @ (a - state.a) ** 2)
    hessian = pieces if in_pieces else total(pieces)
    sums = gradient, hessian, dual_step, weights.sum(), measures, (block.p * z) @ z
    return state._replace(pull=pull), sums


def probe_first(block: Block, state: State, step: Array, stops: Stops) -> tuple[State, Summary]:
    state = state._replace(dz=stops[0][1].violations(block, state.radii, step))
    return state, probe(block, state, step, stops)[1]


def probe(block: Block, state: State, step: Array, stops: Stops) -> tuple[None, Summary]:
    """The slope along the step at each of some lengths, given with the envelope there."""
    z, a, radii, dz, *_ = state
    return None, (
        np.array([at.on(block).slope(block, State(z + t * dz, a, radii, dz), step) for t, at in stops]),
    )


def mean_loss(block: Block, state: State, loss: Loss) -> tuple[None, Summary]:
    with np.errstate(all="ignore"):
        return None, (block.p @ loss.value(state.z),)


def multipliers(block: Block, state: State) -> tuple[Array, Summary]:
    return state.a, ()
