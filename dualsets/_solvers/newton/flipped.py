"""The envelope of rows whose labels may be flipped: max(ℓ(z), ℓ(−z) − κλ), with λ = L·t."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dualsets._rows.base import Block
from dualsets._solvers.newton.curvature import Detail, Diagonal, OuterProducts
from dualsets._solvers.newton.envelope import UNSMOOTHED, Derivatives, Envelope, State
from dualsets._utils.numerics import secant_share
from dualsets._utils.types import Array, Matrix


@dataclass(frozen=True, eq=False, kw_only=True)
class FlipEnvelope(Envelope):
    """A row has three multipliers: the loss's slopes at z and at −z, and the share q of it that is flipped.

    The maximum is smoothed around q, and a loss with kinks around the slopes. t is the last of θ.
    """

    largest_slope: float
    cost: float
    t: float = 0.0

    @property
    def _price(self) -> float:
        """κλ for each unit of t."""
        return self.cost * self.largest_slope

    def at(self, theta: Array, sigma: float) -> Self:
        return replace(self, sigma=sigma, t=theta[-1])

    def begin(self, z: Array, a: Array, radii: Matrix) -> State:
        (low, high), loss = self.loss.conjugate_domain, self.loss
        flipped = loss(-z) - loss(z) > self._price * self.t
        kept = np.where(flipped, loss.derivative(z), a.clip(low, high))
        return State(z, np.array([kept, loss.derivative(-z), flipped]), radii)

    def _side(self, z: Array, a: Array) -> tuple[Array, Array]:
        """The envelope of the loss alone, and its slope."""
        if self.loss._smooth:
            return self.loss(z), self.loss.derivative(z)
        slope = self.loss._envelope_slope(z, a, self.sigma)
        change = (slope - a) / self.sigma
        return self.loss(z - change) + change * (slope + a) / 2, slope

    def respond(self, state: State) -> Array:
        """The multipliers, and a last line that has q before it is clipped."""
        return np.array(self._multipliers(state))

    def _multipliers(self, state: State) -> tuple[Array, Array, Array, Array]:
        (kept, a), (flipped, b) = self._side(state.z, state.a[0]), self._side(-state.z, state.a[1])
        gain = flipped - kept - self._price * self.t
        q = state.a[2] + self.sigma / self.largest_slope**2 * gain
        return a, b, q.clip(0, 1), q

    def measure(self, block: Block, state: State) -> Array:
        z, (a, b, q), loss, charge = state.z, state.a[:3], self.loss, self._price * self.t
        kept, flipped = loss(z), loss(-z)
        mean_loss = block.p @ np.maximum(kept, flipped - charge)
        if not loss._smooth:
            kept, flipped = a * z - loss.conjugate(a), -b * z - loss.conjugate(b)
        return np.array([mean_loss, mean_loss - block.p @ (kept + q * (flipped - charge - kept))])

    def _side_bends(self, z: Array, old: Array, a: Array, secant: float) -> Array:
        return (
            self.loss._envelope_curvature(a, UNSMOOTHED)
            if self.loss._smooth
            else self._bends(z, old, a, secant)
        )

    def derivatives(self, block: Block, state: State, response: Array, detail: Detail) -> Derivatives:
        X, p, (a, b, q, unclipped), secant = block.load(), block.p, response, detail.secant
        gradient, pull = self._gradient(block, X, state, p * (a - q * (a + b)))
        gradient = np.append(gradient, -self._price * (p @ q))
        # Where q is between 0 and 1, the maximum bends along the gain's gradient −(a + b, price) in (z, t).
        torn = np.maximum((q > 0) & (q < 1), secant_share(secant * abs(q - state.a[2]), abs(unclipped - q)))
        torn *= self.sigma / self.largest_slope**2
        own = (1 - q) * self._side_bends(state.z, state.a[0], a, secant)
        own += q * self._side_bends(-state.z, state.a[1], b, secant)
        bend = own + torn * np.square(a + b)
        active = ((weights := detail.sampled(p, bend)) > 0).nonzero()[0]
        border = self._border(block, state, active)
        along = (torn * (a + b))[active] * self._price / bend[active]
        corner = np.zeros(len(gradient))
        corner[-1] = self._price**2 * (p @ (torn * np.divide(own, bend, out=np.ones(len(p)), where=bend > 0)))
        hessian = OuterProducts(X, active, weights[active], np.vstack([border, border[1] * along]))
        steps = np.square(response[:3] - state.a[:3])
        dual_step = self.largest_slope**2 * steps[2]
        if not self.loss._smooth:
            dual_step += (1 - q) * steps[0] + q * steps[1]
        return Derivatives(gradient, [hessian, Diagonal(corner)], weights, p @ dual_step, pull)

    def slope(self, block: Block, state: State, step: Array) -> float:
        a, b, q, _ = self._multipliers(state)
        return block.p @ ((a - q * (a + b)) * state.dz - self._price * step[-1] * q)
