"""The envelope of rows that have a perturbation, whose z gains σᵢ(w)."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from dualsets._rows.base import Block
from dualsets._rows.matrix import rows_at, scale_columns, scale_rows, squared
from dualsets._sets.error_bars import Scenario
from dualsets._solvers.newton.curvature import Curvature, Detail, Diagonal, OuterProducts
from dualsets._solvers.newton.envelope import Derivatives, Envelope, Pull, State
from dualsets._utils.numerics import secant_share
from dualsets._utils.types import Array, Matrix

# A box's smoothing narrows where an update leaves more than this share of |wⱼ|: by a factor, up to a limit.
_SLOW, _NARROWING, _NARROWEST = 0.5, 3.0, 1e4


class BallEnvelope(Envelope):
    """z gains rᵢ·t, where t is the last of θ, and a `NormTerm` holds it above the norm of w."""

    def violations(self, block: Block, radii: Array | None, theta: Array) -> Array:
        return super().violations(block, radii, theta) + theta[-1] * (1.0 if radii is None else radii)

    def _gradient(self, block: Block, X: Matrix, state: State, alpha: Array) -> tuple[Array, Pull]:
        gradient, pull = super()._gradient(block, X, state, alpha)
        return np.append(gradient, alpha.sum() if state.radii is None else alpha @ state.radii), pull

    def _border(self, block: Block, state: State, active: np.ndarray) -> Array:
        border = super()._border(block, state, active)
        return np.vstack([border, border[1] * (1.0 if state.radii is None else state.radii[active])])


@dataclass(frozen=True, eq=False, kw_only=True)
class EntryEnvelope(Envelope):
    """z gains link(Σⱼ radiiᵢⱼ·h(wⱼ)) for a smooth convex h, whose `values` and derivatives are at hand.

    h is smoothed over about widthⱼ/σ. That adds about `misfit` to the gap, for each unit of pull on h.
    """

    width: Array
    values: Array = field(default_factory=lambda: np.empty(0))
    slopes: Array = field(default_factory=lambda: np.empty(0))
    misfit: Array = field(default_factory=lambda: np.empty(0))

    @abstractmethod
    def _link(self, sums: Array) -> tuple[Array, Array]:
        """The link's values and derivatives."""

    def deflated(self, factor: float) -> Self:
        return replace(self, width=factor * self.width)

    def _moved(self, state: State) -> tuple[State, Array]:
        """The state with all of z, and the link's derivatives."""
        support, rates = self._link(state.radii @ self.values)
        return state._replace(z=state.z + support), rates

    def whole(self, state: State, step: Array | None = None) -> State:
        state, rates = self._moved(state)
        if step is None:
            return state
        return state._replace(dz=state.dz + rates * (state.radii @ (self.slopes * step[:-2])))

    def jacobian(self, block: Block, state: State) -> tuple[Matrix, Array]:
        (X, border), rates = super().jacobian(block, state), self._moved(state)[1]
        return X - scale_rows(scale_columns(state.radii, self.slopes), block.y * rates), border

    def respond(self, state: State) -> Array:
        return super().respond(self._moved(state)[0])

    def measure(self, block: Block, state: State) -> Array:
        state, rates = self._moved(state)
        gap = (block.p * state.a * rates) @ state.radii @ self.misfit
        return super().measure(block, state) + np.array([0.0, gap])

    def derivatives(self, block: Block, state: State, a: Array, detail: Detail) -> Derivatives:
        X, (state, rates) = block.load(), self._moved(state)
        alpha, bend = block.p * a, self._bends(state.z, state.a, a, detail.secant)
        (gradient, pull), pulls = self._gradient(block, X, state, alpha), (alpha * rates) @ state.radii
        gradient[:-2] += pulls * self.slopes
        active = ((weights := detail.sampled(block.p, bend)) > 0).nonzero()[0]
        moves = scale_columns(rows_at(state.radii, active), self.slopes)
        moves = scale_rows(moves, (block.y * rates)[active])
        border = self._border(block, state, active)
        pieces = [
            OuterProducts(rows_at(X, active) - moves, np.arange(len(active)), weights[active], border),
            *self._own_curvature(block, state, a, rates, pulls, detail),
        ]
        return Derivatives(gradient, pieces, weights, float(block.p @ np.square(a - state.a)), pull)

    @abstractmethod
    def _own_curvature(
        self, block: Block, state: State, a: Array, rates: Array, pulls: Array, detail: Detail
    ) -> list[Curvature]:
        """Σ αᵢ·∇²zᵢ, from the link's derivatives and the `pulls` on h."""

    def slope(self, block: Block, state: State, step: Array) -> float:
        state = self.whole(state, step)
        return float((block.p * state.dz) @ super().respond(state))


@dataclass(frozen=True, eq=False, kw_only=True)
class BoxEnvelope(EntryEnvelope):
    """h is |wⱼ|, smoothed around a multiplier a column, its `signs`. `certain` columns have no radii."""

    signs: Array
    certain: np.ndarray
    # At the last update, each |wⱼ| that ought to be 0, and the factor by which its width has been narrowed.
    residuals: Array | float = 0.0
    narrowed: Array | float = 1.0
    # Each column's sharpness, which stays as it is where rows get their own σ.
    tau: Array | float = 0.0
    # How far each slope would lie outside [−1, 1] if it were not clipped.
    beyond: Array = field(default_factory=lambda: np.empty(0))

    def at(self, theta: Array, sigma: float) -> Self:
        w, tau = theta[:-2], sigma / self.width
        slopes = (unclipped := self.signs + tau * w).clip(-1, 1)
        values = slopes * w - np.square(slopes - self.signs) / (2 * tau)
        misfit, beyond = np.abs(w) * (1 + (np.abs(slopes) < 1)) - slopes * w, np.abs(unclipped - slopes)
        return replace(self, sigma=sigma, tau=tau, values=values, slopes=slopes, beyond=beyond, misfit=misfit)

    def _own_curvature(
        self, block: Block, state: State, a: Array, rates: Array, pulls: Array, detail: Detail
    ) -> list[Curvature]:
        shares = secant_share(detail.secant * np.abs(self.slopes - self.signs), self.beyond)
        bends = self.tau * np.where(np.abs(self.slopes) < 1, 1.0, shares)
        return [Diagonal(np.append(pulls * bends, [0.0, 0.0]))]

    def updated(self) -> Self:
        """A column that few rows pull on is slow to come to 0, and gets a narrower width (Powell, 1969)."""
        residuals = np.abs(self.slopes - self.signs) * self.width / self.sigma * (np.abs(self.slopes) < 1)
        slow = (residuals > _SLOW * self.residuals) & (self.residuals > 0)
        factors = np.where(slow & (self.narrowed < _NARROWEST), _NARROWING, 1.0)
        width, narrowed = self.width / factors, self.narrowed * factors
        return replace(self, signs=self.slopes, width=width, residuals=residuals, narrowed=narrowed)

    def finish(self, w: Array) -> tuple[Array, Scenario]:
        return np.where(self.certain | (np.abs(self.signs) == 1), w, 0.0), Scenario(self.signs)

    def _link(self, sums: Array) -> tuple[Array, Array]:
        return sums, np.ones(len(sums))

    def derivatives(self, block: Block, state: State, a: Array, detail: Detail) -> Derivatives:
        found, pulls = super().derivatives(block, state, a, detail), (block.p * state.a) @ state.radii
        return found._replace(
            dual_step=found.dual_step + pulls @ (self.width * np.square(self.slopes - self.signs))
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class EllipsoidEnvelope(EntryEnvelope):
    """The radii are squared, the link is the root, and h is wⱼ² + blurⱼ², with a blur that fades as σ grows.

    So no row needs a multiplier for each of its entries.
    """

    def at(self, theta: Array, sigma: float) -> Self:
        w, blur = theta[:-2], np.square(self.width / sigma)
        return replace(self, sigma=sigma, values=w * w + blur, slopes=2 * w, misfit=2 * blur)

    def finish(self, w: Array) -> tuple[Array, Scenario]:
        return w, Scenario(self.slopes / 2, self.width / self.sigma)

    def begin(self, z: Array, a: Array, radii: Matrix) -> State:
        return super().begin(z, a, squared(radii))

    def _link(self, sums: Array) -> tuple[Array, Array]:
        roots = np.sqrt(sums)
        return roots, 0.5 / np.where(roots > 0, roots, np.inf)

    def _own_curvature(
        self, block: Block, state: State, a: Array, rates: Array, pulls: Array, detail: Detail
    ) -> list[Curvature]:
        """It is a difference, which stays positive only if both terms are from the same rows."""
        used = ((weights := detail.sampled(block.p, a * rates)) > 0).nonzero()[0]
        radii, weights = rows_at(state.radii, used), 2 * weights[used]
        moves, border = scale_columns(radii, self.slopes), np.zeros((2, len(used)))
        return [
            Diagonal(np.append(weights @ radii, [0.0, 0.0])),
            OuterProducts(moves, np.arange(len(used)), weights * rates[used] ** 2, border, sign=-1.0),
        ]
