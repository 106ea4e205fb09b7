"""The Newton solver's step-by-step judgements."""

from dataclasses import dataclass
from math import inf

# The most damping, as a share of the gradient over the size of the scores.
LEVENBERG = 0.1
# σ may grow at once, by up to the second factor, until so many rows for each unknown are left at a kink.
_SURPLUS, _LEAP = 10.0, 30.0
# It grows slowly where it would leave fewer than this many.
_ENOUGH = 7.0
# An update that leaves less than this share of the gap is quick.
_QUICK = 0.15
# So many short steps may show that it is too large.
_CRAMPED = 10
# A step may be allowed to lose this share of what the last one gained.
_RISK = 0.1
# The share of the way back to the multipliers that secants span after an update, and the least that a step
# leaves of it.
_SECANT, _SECANT_LEFT = 0.4, 0.25
# σ follows the objective once that is below this share of its value at w = 0.
_DEFLATED = 0.01


@dataclass
class Schedule:
    """When to update the multipliers, how fast σ grows, and how much to damp a step."""

    sigma: float
    # The size of the scores that a step may be expected to change.
    score_scale: float
    # The relative gap to go for.
    tol: float
    levenberg: float = LEVENBERG
    # At the last update: the relative gap, its ratio to the one before, and the objective's size.
    gap: float = inf
    contraction: float = 0.0
    size: float = inf
    # The size of the multipliers, as a share of those at w = 0, that σ is meant for.
    mass: float = 1.0
    # The steps of this inner problem, and those of them that were cut to less than half.
    inner_steps: int = 0
    short_steps: int = 0
    # What the steps have gained since the last update, at about half their length times their descent.
    gained: float = 0.0
    # How roughly inner problems are being solved, from 0 to 1, and the last update's squared size.
    roughness: float = 1.0
    dual_step: float = inf
    # How many rows give curvature for each unknown, if that is known.
    surplus: float = 0.0
    # How much the next step may be allowed to lose.
    risk: float = 0.0
    # How far back towards the multipliers the Hessian looks for a kink.
    secant: float = _SECANT

    def damping(self, gradient_norm: float) -> float:
        """Levenberg and Marquardt's. It bounds the step where few rows give curvature, and then fades."""
        return max(self.levenberg * gradient_norm / self.score_scale, 1e-20 * self.sigma)

    def measured(self, gap: float, size: float) -> None:
        self.gap, self.contraction, self.size = gap, gap / self.gap if self.gap else inf, size

    def stepped(self, length: float, descent: float) -> None:
        self.risk = _RISK * length * max(descent, 0.0)
        self.inner_steps += 1
        self.secant *= max(1 - length, _SECANT_LEFT)
        self.short_steps += length < 0.5
        self.gained += length * descent / 2
        if self.short_steps >= _CRAMPED and self.gained > 3 * self.gap * self.size:
            # σ grew for a gap that was far too small, and now holds the steps back.
            self.sigma, self.short_steps = self.sigma / 8, 2
        self.levenberg = min(max(self.levenberg / (10 if length == 1 else length + 1e-9), 1e-16), LEVENBERG)

    def solved(self, descent: float, dual_step: float, exact: bool) -> bool:
        """Whether the last step gained less than updating the multipliers, by Σ pᵢ·Δaᵢ² = `dual_step`, would.

        A step that was cut short, or found only roughly, says less about what is left to gain.
        """
        return descent <= (0.7 if exact else 0.2) * self.roughness * dual_step / self.sigma

    def refused(self, zeroing: float) -> None:
        """The gap was foreseen to be small and is not.

        Either inner problems are solved too roughly, or making w's zeros exact cost up to `zeroing`.
        """
        self.gap = max(self.gap, zeroing / self.size)
        self.roughness = max(self.roughness / 100, 1e-12)

    def updated(self, dual_step: float, spread: float, exact: bool) -> None:
        """Set the next inner problem, where the scores' RMS is `spread`. Steps that are not `exact` cost more
        as σ grows, so then it waits for as long as the gap falls quickly."""
        # Updates shrink while inner problems are solved well enough.
        shrank, self.dual_step, rough = dual_step <= self.dual_step, dual_step, self.roughness
        self.roughness = min(2 * rough, 1.0) if shrank else max(rough / 5, min(rough, 1e-3))
        if self.gap < 1e-3 * self.tol:
            # The multipliers have converged, so what is left of the gap is rounding, which σ magnifies.
            self.sigma /= 8
        elif exact or not 0 < self.contraction < _QUICK:
            self._sharpen(spread or self.score_scale)
        else:
            self.inner_steps = self.short_steps = 0
        self.secant, self.gained = _SECANT, 0.0

    def _sharpen(self, spread: float) -> None:
        """Grow σ, faster after an easy inner problem, and at once if the scores' RMS is far below 1/σ.

        Short steps show that fewer rows are at a kink than θ has entries, which a larger σ makes worse.
        Once the multipliers are within the tolerance, only the inner problem is left to solve.
        """
        growth = 10 if self.inner_steps == 1 else 4 if self.short_steps < 2 else 1.5
        if self.surplus > 1.5:
            growth = min(growth, max(self.surplus / _ENOUGH, 2))
        growth = max(growth, min(self.surplus / _SURPLUS, _LEAP)) if self.gap > self.tol else 1
        leap = 1e4 if self.gap > self.tol else 10
        wanted = max(growth * self.sigma, min(0.1 * self.mass / spread, leap * self.sigma))
        self.score_scale = min(self.score_scale, max(spread, self.mass / self.sigma))
        self.sigma = max(min(wanted, 1e12 / spread), self.sigma)
        self.inner_steps = self.short_steps = 0

    def deflate(self, trivial: float) -> float:
        """Lower σ if the objective has fallen to a tiny share of its `trivial` value. Returns σ's factor.

        The rows are then all but separated, and α is as tiny. Beside it each row would be a wall.
        """
        # The gap counts too, since a point outside a smoothed limit may have no loss at all.
        share = self.size * max(self.gap, 1.0) / trivial
        if share / _DEFLATED > self.mass / 2:
            return 1.0
        factor = share / _DEFLATED / self.mass
        self.mass, self.sigma = factor * self.mass, factor * self.sigma
        return factor
