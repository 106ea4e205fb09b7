"""The two-class problems of one fit of `UncertaintySetClassifier`."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from dualsets._api.overwhelmed import norm_penalty_too_large, perturbation_too_large, reweighting_too_large
from dualsets._certificate.solution import Solution
from dualsets._estimators.radius import choose_radius
from dualsets._estimators.schemes import Pairs, Scheme
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import NormBall, NormPenalty
from dualsets._model.spaces import Space, gram_of
from dualsets._model.spec import Spec, require_bounded
from dualsets._utils.errors import UnboundedProblemError
from dualsets._utils.reuse import remembering, reused
from dualsets._utils.types import Array

# Up to this many pairs each get their own radius and sigmoid. More share those of this many.
FEW_PROBLEMS = 10
# The radius, times the rows' spread, where any will do.
_ANY_RADIUS = 3.0


@dataclass(frozen=True)
class Problems:
    """`stated` are the arguments of `Spec.of` that they all have. If it `chooses_radius`, theirs is None."""

    scheme: Scheme
    kernel: Kernel | None
    loss: Loss
    stated: dict[str, Any]
    chooses_radius: bool

    def spec(self, number: int) -> Spec:
        """One of them."""
        if self.chooses_radius and self.radii is None:
            return self._with_own_radius(number)
        data = self.scheme.data(number)
        radius = {} if self.radii is None else {"radius": float(self.radii[number])}
        return Spec.of(data, gram_of(data, self.kernel), self.loss, **self.stated | radius)

    def _with_own_radius(self, number: int) -> Spec:
        gram = gram_of(data := self.scheme.data(number), self.kernel)
        unit = _ANY_RADIUS / (Space.of(data, gram, self.stated["fit_intercept"]).spread or 1.0)
        spec = Spec.of(data, gram, self.loss, **self.stated | {"radius": unit})
        inputs = data, self.kernel, self.loss, self.stated["norm"], *vars(spec.offsets).values()
        radius = reused("radius", partial(choose_radius, spec), *inputs)
        return replace(spec, regularizer=NormBall(radius or unit, spec.regularizer.norm))

    @cached_property
    def radii(self) -> Array | None:
        """Each one's radius, if they share a choice: the median over a sample of them.

        Classes against the rest must have the same, since their scores are compared. A pair's is longer if
        its classes are unequal, as its own choice would be.
        """
        count, paired = len(self.scheme), isinstance(self.scheme, Pairs)
        if not self.chooses_radius or (paired and count <= FEW_PROBLEMS):
            return None
        sample = np.unique(np.linspace(0, count - 1, FEW_PROBLEMS).round().astype(int))
        chosen = [self._with_own_radius(number).regularizer.radius for number in sample.tolist()]
        balance = 4 * self.scheme.masses.prod(axis=1) if paired else np.ones(count)
        factors = balance.clip(1e-6) ** (-1.0 if self.stated["fit_margin"] else -0.5)
        return factors * np.exp(np.median(np.log(chosen / factors[sample])))

    def hardest(self, solutions: list[Solution]) -> Iterator[tuple[Spec, Solution]]:
        """The few with the greatest objective, on which most mistakes are made."""
        for number in np.argsort([-each.primal_value for each in solutions], kind="stable")[:FEW_PROBLEMS]:
            yield self.spec(int(number)), solutions[number]

    def why_constant(self, lost: dict[int, Solution], intercepts: Array, perturbation: float | None) -> str:
        """One warning for those whose optimum is w = 0, by their numbers: the cause and the remedy."""
        first, solution = next(iter(lost.items()))
        spec, sides = self.spec(first), self.scheme.sides(first)
        if isinstance(spec.regularizer, NormPenalty) and not spec.trivial.size:
            cause = (
                f"The optimum is w = 0, since the margin is held at 0, where {spec.loss!r} "
                'costs nothing. Use loss="hinge", or give a radius in place of norm_penalty.'
            )
        elif spec.adversary is not None:
            advice = perturbation_too_large(map(self.spec, lost), perturbation or 1.0, rough=remembering())
            cause = f"{advice} With error_bars it is their factor, and no scaler rescales them."
        elif spec.worst_mean is not None:
            cause = reweighting_too_large(map(self.spec, lost), rough=remembering())
        elif not (cause := norm_penalty_too_large(spec, solution)):
            cause = (
                f"The uncertainty sets of {self.scheme.both(first)} overlap: the optimum is w = 0. Try a "
                "nonlinear kernel, a smooth loss, or balanced class weights."
            )
        outcome = f" So {sides[int(intercepts[0] > 0)]} is always predicted."
        return cause + (self.scheme.concerns([*lost]) or outcome)


def margin_is_bounded(loss: Loss, fit_intercept: bool, masses: Array) -> bool:
    """Whether ρ can be fitted in problems whose classes have these masses.

    A loss that costs nothing with ρ held, as `NuHinge` does, leaves no choice, and is refused if it cannot.
    """
    require_valid(loss)
    try:
        require_bounded(loss, Offsets(True, fit_intercept), masses[masses.min(axis=1).argmin()])
    except UnboundedProblemError:
        return bool(loss(0.0) + loss.conjugate(0.0) <= 0)
    return True
