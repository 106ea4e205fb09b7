"""The contract of a loss, with everything derived from `value` and `derivative`, and scaling."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._losses.graph import SlopeGraph
from dualsets._losses.tabulated import Table
from dualsets._utils.numerics import invert_increasing
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import LARGEST, check_number

_LARGEST_FLOAT = float(np.finfo(float).max)
_PROBES = np.array([-31.0, -3.1, -0.93, -0.27, 0.0, 0.29, 1.1, 3.3, 29.0])


class Loss(Stored, ABC):
    """A convex loss ℓ(z) ≥ 0 that grows with the violation z = ρ − y·f(x).

    A new loss writes `value` and `derivative`, elementwise on arrays. Its conjugate, domain and prox
    are then derived numerically, to near rounding. The CVXPY solvers also need `expression` (the
    primal) and `conjugate_expression` (the dual). `k * loss` scales a loss by k > 0.
    """

    # Makes a NumPy scalar times a loss call __rmul__.
    __array_ufunc__ = None
    # The unit of z that radius="scale" allows for.
    _score_unit = 1.0
    _transient = ("_remembered",)

    @abstractmethod
    def value(self, z: Array) -> Array:
        """ℓ(z), elementwise."""

    @abstractmethod
    def derivative(self, z: Array) -> Array:
        """ℓ′(z), elementwise. At a kink, any slope between the left and the right one."""

    def __call__(self, z: ArrayLike) -> Array:
        """ℓ(z), elementwise."""
        with np.errstate(all="ignore"):
            return self.value(np.asarray(z, dtype=float))

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        """(low, high), the range of the loss's slopes: ℓ* is infinite outside it. A subclass may state it."""
        return vars(self).get("_stated_domain") or self._remember("domain", lambda: self._graph.slope_range())

    # A type checker that saw this setter would forbid a subclass to state its domain as a plain property.
    if not TYPE_CHECKING:

        @conjugate_domain.setter
        def conjugate_domain(self, domain: tuple[float, float]) -> None:
            vars(self)["_stated_domain"] = tuple(domain)

    def conjugate(self, a: ArrayLike) -> Array:
        """ℓ*(a) = sup_z (a·z − ℓ(z)), elementwise; inf outside `conjugate_domain`."""
        a = np.asarray(a, dtype=float)
        low, high = self.conjugate_domain
        inside = (a >= max(low, -_LARGEST_FLOAT)) & (a <= min(high, _LARGEST_FLOAT))
        with np.errstate(all="ignore"):
            if np.count_nonzero(inside) == a.size:
                return self._conjugate(a.ravel()).reshape(a.shape)[()]
            result = np.where(np.isnan(a), np.nan, np.inf)
            result[inside] = self._conjugate(a[inside])
        return result[()]

    def prox(self, z: ArrayLike, step: ArrayLike) -> Array:
        """argmin_x ℓ(x) + (x − z)² / (2·step), elementwise, for step > 0."""
        z, step = np.broadcast_arrays(np.asarray(z, dtype=float), np.asarray(step, dtype=float))
        if not np.all((step > 0) & (step < np.inf)):
            raise ValueError("step must be positive and finite.")
        with np.errstate(all="ignore"):
            return self._prox(z.ravel(), step.ravel()).reshape(z.shape)[()]

    def expression(self, z: Expression) -> Expression:
        """ℓ(z) as a convex CVXPY expression, elementwise."""
        raise NotImplementedError(
            f"{self!r} has no CVXPY form. Add the method expression(self, z) to its class, "
            'or use the native solver (solver="auto"), which needs none.'
        )

    def conjugate_expression(self, a: Expression) -> Expression:
        """ℓ*(a) as a convex CVXPY expression, elementwise. The caller keeps a in `conjugate_domain`."""
        raise NotImplementedError(
            f"{self!r} has no CVXPY form of its conjugate. Add the method conjugate_expression(self, a) "
            'to its class, or use the native solver (solver="auto"), which needs none.'
        )

    @staticmethod
    def from_conjugate(
        function: Callable[[Any], Any],
        domain: tuple[float, float] = (0, np.inf),
        conjugate_expression: Callable[[Expression], Expression] | None = None,
    ) -> "Loss":
        """The loss ℓ(z) = sup_a (a·z − function(a)) over a in `domain`, whose conjugate is `function`.

        The function must be convex and finite at 0, and grow faster than a line where the domain is
        unbounded. It may take arrays or single numbers, have kinks, and return inf outside its domain.
        If function(0) > 0, that constant is taken off it so that ℓ ≥ 0, which changes no classifier.
        `conjugate_expression` is the same function for CVXPY, and allows solver="dual".

        The function is sampled once and replaced by a convex spline, which is what certificates refer
        to. For slopes of ordinary size, ℓ and ℓ* are right to about 1e-9 and ℓ′ to about 1e-6.
        """
        return Tabulated.of(function, domain, conjugate_expression)

    def __mul__(self, factor: float) -> "Loss":
        if not isinstance(factor, Real):
            return NotImplemented
        factor, base = check_number("A loss's scale", factor), self
        if isinstance(base, Scaled):
            factor, base = factor * base.factor, base.base
        if not 1 / LARGEST <= factor <= LARGEST:
            raise ValueError(
                f"A loss's scale must be from {1 / LARGEST:g} to {LARGEST:g}, got {factor:g}. Choose one "
                "nearer 1."
            )
        return base if factor == 1 else Scaled(factor, base)

    __rmul__ = __mul__

    def __eq__(self, other: object) -> bool:
        if type(other) is not type(self):
            return NotImplemented
        states = (Loss.__getstate__(loss) for loss in (self, other))
        mine, theirs = (state[0] | state[1] if isinstance(state, tuple) else state for state in states)
        return mine.keys() == theirs.keys() and all(np.array_equal(mine[k], theirs[k]) for k in mine)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        public = [f"{name}={value!r}" for name, value in vars(self).items() if not name.startswith("_")]
        return f"{type(self).__name__}({', '.join(public)})"

    # What the solvers use. The built-in losses replace these with closed forms.

    @property
    def _fixed(self) -> bool:
        """Whether it is a built-in loss that wraps no other, and so cannot change."""
        return type(self).__module__ in ("dualsets._losses.piecewise", "dualsets._losses.entropic")

    def _remember(self, name: str, compute: Callable[[], Any]) -> Any:
        """Compute something once, and again if a user's loss has been changed in place since."""
        fingerprint = b""
        if not self._fixed:
            with np.errstate(all="ignore"):
                fingerprint = np.asarray(self.value(_PROBES.copy())).tobytes()
        memory = vars(self).setdefault("_remembered", {})
        if name not in memory or memory[name][0] != fingerprint:
            memory[name] = fingerprint, compute()
        return memory[name][1]

    @property
    def _graph(self) -> SlopeGraph:
        return self._remember("graph", lambda: SlopeGraph.trace(self.derivative))

    @property
    def _saturation(self) -> tuple[float, float]:
        """The z below which ℓ′ is at its least and the z above which it is at its greatest, or ∓inf."""
        return self._remember("saturation", self._graph.saturation)

    @property
    def _smooth(self) -> bool:
        """Whether the loss is differentiable, and so implies class probabilities."""
        z, a = self._graph.z, self._graph.a
        near = np.abs(z) < 1e6
        z, a = z[near], a[near]
        with np.errstate(invalid="ignore"):
            jumps = np.diff(a) > 1e-6 * (np.abs(a[1:]) + np.abs(a[np.abs(z) <= 1]).max())
        return not np.any(jumps & (np.diff(z) < 1e-14 * (1 + np.abs(z[1:]))))

    def _conjugate(self, a: Array) -> Array:
        """ℓ* on a flat array inside the domain."""
        z = self._point(a)
        gain = a * z
        return np.where(np.isinf(gain), np.inf, gain - self.value(z))

    def _point(self, a: Array) -> Array:
        """A z at which a ∈ ∂ℓ(z), for a flat array inside the domain; at its ends, the innermost."""
        graph = self._graph
        a = np.clip(a, graph.a[0], graph.a[-1])
        k = graph.segment(graph.a, a)
        z = np.where(
            a == graph.a[0], graph.z[np.searchsorted(graph.a, graph.a[0], "right") - 1], graph.z[k + 1]
        )
        between = (graph.a[k] < a) & (a < graph.a[k + 1])
        k = k[between]
        z[between] = invert_increasing(
            lambda x, _: self.derivative(x),
            a[between],
            (graph.z[k], graph.z[k + 1]),
            (graph.a[k], graph.a[k + 1]),
        )
        return z

    def _prox(self, z: Array, step: Array) -> Array:
        """The prox on flat arrays: the root of x + step·ℓ′(x) = z."""
        graph = self._graph
        k = graph.prox_segment(z, step)
        below, above = graph.z[k] + step * graph.a[k], graph.z[k + 1] + step * graph.a[k + 1]
        # On a straight piece, and beyond the knots, the slope is known.
        x = z - step * np.where(z <= below, graph.a[k], graph.a[k + 1])
        curved = (below < z) & (z <= above) & (graph.a[k] < graph.a[k + 1])
        k, steps = k[curved], step[curved]
        x[curved] = invert_increasing(
            lambda x, index: x + steps[index] * self.derivative(x),
            z[curved],
            (graph.z[k], graph.z[k + 1]),
            (below[curved], above[curved]),
        )
        return x

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        """The prox of σℓ* at a + σz: the slope at z of the loss smoothed around the multipliers a."""
        graph = self._graph
        shifted = z + a / sigma
        x = self.prox(shifted, 1 / sigma)
        with np.errstate(all="ignore"):
            k = graph.segment(graph.z + graph.a / sigma, shifted)
            # Two formulas give the same slope; each loses its digits where the other keeps them.
            steep = graph.a[k + 1] - graph.a[k] > sigma * (graph.z[k + 1] - graph.z[k])
            slopes = np.where(steep, sigma * (shifted - x), self.derivative(x))
        return slopes.clip(graph.a[k], graph.a[k + 1]).clip(*self.conjugate_domain)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        """The derivative of `_envelope_slope` in z, where it returned a: 1 / (1/σ + 1/ℓ″)."""
        with np.errstate(divide="ignore", over="ignore"):
            return 1 / (1 / sigma + 1 / self._graph.curvature(a))

    def _scaled_value(self, z: Array, factor: float) -> Array:
        """factor·ℓ(z). A fast-growing loss replaces this, where ℓ(z) alone could overflow."""
        return factor * self.value(z)

    def _scaled_derivative(self, z: Array, factor: float) -> Array:
        return factor * self.derivative(z)


@dataclass(frozen=True, eq=False, repr=False)
class Tabulated(Table, Loss):
    """What `Loss.from_conjugate` returns."""


@dataclass(frozen=True, repr=False)
class Scaled(Loss):
    """k·ℓ(z), with conjugate k·ℓ*(a/k)."""

    factor: float
    base: Loss

    def __repr__(self) -> str:
        return f"{repr(self.factor).removesuffix('.0')} * {self.base!r}"

    def value(self, z: Array) -> Array:
        return self.base._scaled_value(np.asarray(z, dtype=float), self.factor)

    def derivative(self, z: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.base._scaled_derivative(np.asarray(z, dtype=float), self.factor)

    @property
    def conjugate_domain(self) -> tuple[float, float]:
        low, high = self.base.conjugate_domain
        return self.factor * low, self.factor * high

    def expression(self, z: Expression) -> Expression:
        return self.factor * self.base.expression(z)

    def conjugate_expression(self, a: Expression) -> Expression:
        return self.factor * self.base.conjugate_expression(a / self.factor)

    @property
    def _graph(self) -> SlopeGraph:
        graph = self.base._graph
        with np.errstate(over="ignore"):
            return SlopeGraph(graph.z, self.factor * graph.a)

    @property
    def _saturation(self) -> tuple[float, float]:
        return self.base._saturation

    @property
    def _smooth(self) -> bool:
        return self.base._smooth

    @property
    def _score_unit(self) -> float:  # type: ignore[override]
        return self.base._score_unit

    def _unscale(self, a: Array) -> Array:
        """a/k, with the ends of the domain mapped exactly."""
        (low, high), base = self.base.conjugate_domain, a / self.factor
        return np.where(a >= self.factor * high, high, np.where(a <= self.factor * low, low, base))

    def _conjugate(self, a: Array) -> Array:
        return self.factor * self.base.conjugate(self._unscale(a))

    def _point(self, a: Array) -> Array:
        return self.base._point(self._unscale(a))

    def _prox(self, z: Array, step: Array) -> Array:
        return self.base.prox(z, self.factor * step)

    def _envelope_slope(self, z: Array, a: Array, sigma: float) -> Array:
        return self.factor * self.base._envelope_slope(z, a / self.factor, sigma / self.factor)

    def _envelope_curvature(self, a: Array, sigma: float) -> Array:
        return self.factor * self.base._envelope_curvature(self._unscale(a), sigma / self.factor)
