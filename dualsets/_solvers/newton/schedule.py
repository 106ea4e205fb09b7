"""The Newton solver's step-by-step judgements."""

from dataclasses import dataclass

# The most damping, as a share of the gradient over the size of the scores.
_LEVENBERG = 0.1
# An inner problem that takes this many steps is too badly conditioned for rough ones.
_ROUGH_STEPS = 10
_RISK = 0.1


@dataclass
class Schedule:
    """When to update the multipliers, how fast σ grows, and how much to damp a step."""

    sigma: float
    # The size of the scores that a step may be expected to change.
    reach: float
    levenberg: float = _LEVENBERG
    # The steps of this inner problem, and those of them that were cut to less than half.
    inner_steps: int = 0
    short_steps: int = 0
    # How roughly inner problems are being solved, from 0 to 1, and the last update's squared size.
    roughness: float = 1.0
    dual_step: float = float("inf")
    # Whether a wide problem's steps are to be found exactly, since rough ones have proved slow.
    exact: bool = False
    # How much the next step may be allowed to lose: a share of what the last one gained.
    risk: float = 0.0

    def damping(self, gradient_norm: float) -> float:
        """Bounds the step where few rows give curvature, and fades with the gradient."""
        return max(self.levenberg * gradient_norm / self.reach, 1e-20 * self.sigma)

    def stepped(self, length: float, descent: float) -> None:
        self.risk = _RISK * length * max(descent, 0.0)
        self.inner_steps += 1
        self.short_steps += length < 0.5
        self.exact = self.exact or self.inner_steps >= _ROUGH_STEPS
        self.levenberg = min(max(self.levenberg / (10 if length == 1 else length + 1e-9), 1e-16), _LEVENBERG)

    def solved(self, descent: float, dual_step: float, exact: bool) -> bool:
        """Whether the last step gained less than updating the multipliers, by Σ pᵢ·Δaᵢ² = `dual_step`, would.

        A step that was cut short, or found only roughly, says less about what is left to gain.
        """
        return descent <= (0.7 if exact else 0.2) * self.roughness * dual_step / self.sigma

    def updated(self, dual_step: float) -> None:
        """Updates shrink while inner problems are solved well enough."""
        self.roughness = (
            max(self.roughness / 5, min(self.roughness, 1e-3))
            if dual_step > self.dual_step
            else min(2 * self.roughness, 1.0)
        )
        self.dual_step = dual_step

    def refused(self) -> None:
        """The multipliers' share of the gap is small and the whole is not: the inner problem is too rough."""
        self.roughness = max(self.roughness / 100, 1e-12)

    def soften(self) -> None:
        """The multipliers have converged, so what is left of the gap is rounding, which σ magnifies."""
        self.sigma /= 8

    def sharpen(self, spread: float) -> None:
        """Grow σ, faster after an easy inner problem, and at once if the scores' RMS is far below 1/σ.

        Short steps show that fewer rows are at a kink than θ has entries, which a larger σ makes worse.
        """
        growth = 10 if self.inner_steps == 1 else 4 if self.short_steps < 2 else 1.5
        spread = spread or self.reach
        wanted = max(growth * self.sigma, min(0.1 / spread, 1e4 * self.sigma))
        self.reach = min(self.reach, max(spread, 1 / self.sigma))
        self.sigma = max(min(wanted, 1e12 / spread), self.sigma)
        self.inner_steps = self.short_steps = 0
