"""The two-class problems of one fit of `UncertaintySetClassifier`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from dualsets._api.overwhelmed import norm_penalty_too_large, perturbation_too_large, reweighting_too_large
from dualsets._certificate.solution import Solution
from dualsets._estimators.batched import Layout
from dualsets._estimators.link import choose_link, shared_links
from dualsets._estimators.radius import choose_radius
from dualsets._estimators.schemes import Pairs, Scheme
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._model.batch import Batch
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import NormBall, NormPenalty
from dualsets._model.spaces import Space, gram_of
from dualsets._model.spec import Spec, require_bounded
from dualsets._norms import L2
from dualsets._utils.errors import UnboundedProblemError, muted
from dualsets._utils.reuse import remembering
from dualsets._utils.types import Array

# Up to this many pairs each get their own radius and sigmoid.
_FEW_PAIRS = 10
# Otherwise those are chosen on this many classes against the rest, or on this many pairs.
_SAMPLED = 3, 9
# Classes are unequal if one has this many times the weight of another.
_UNEQUAL = 1.5
# The radius, times the rows' spread, where any will do.
_ANY_RADIUS = 3.0
# Below this tolerance a few linear problems go to Newton's method, whose last step doubles w's digits.
_NEWTON_TOL = 1e-9


@dataclass(frozen=True)
class Problems:
    """`stated` are the other arguments of `Spec.of`. `radius` is None with a penalty, or if it is chosen."""

    scheme: Scheme
    kernel: Kernel | None
    loss: Loss
    stated: dict[str, Any]
    radius: Any
    chooses_radius: bool

    def spec(self, number: int) -> Spec:
        """One of them."""
        if self.chooses_radius and len(self.scheme) == 1:
            return self._with_own_radius(number)
        data = self.scheme.data(number)
        radius = float(self.radii[number]) if self.chooses_radius else self.radius
        return Spec.of(data, gram_of(data, self.kernel), self.loss, radius=radius, **self.stated)

    def _with_own_radius(self, number: int) -> Spec:
        gram = gram_of(data := self.scheme.data(number), self.kernel)
        unit = _ANY_RADIUS / (Space.of(data, gram, self.stated["fit_intercept"]).spread or 1.0)
        spec = Spec.of(data, gram, self.loss, radius=unit, **self.stated)
        # Which class of a pair is positive is an accident.
        leans = self.scheme.masses @ [1, -1]
        unevenness = np.std(np.r_[leans, -leans] if isinstance(self.scheme, Pairs) else leans)
        radius = choose_radius(spec, None if self.few else float(unevenness))
        return replace(
            spec,
            regularizer=NormBall(
                radius or _ANY_RADIUS / (spec.space.fine_spread or 1.0), spec.regularizer.norm
            ),
        )

    @cached_property
    def _sample(self) -> dict[int, Spec]:
        """Those on which the radius and the sigmoid are chosen, each with its own radius if it has none."""
        count = len(self.scheme)
        size = count if self.few else _SAMPLED[isinstance(self.scheme, Pairs)]
        numbers = np.unique(np.linspace(0, count - 1, size).round().astype(int)).tolist()
        with muted():
            return {k: self._with_own_radius(k) if self.chooses_radius else self.spec(k) for k in numbers}

    @cached_property
    def radii(self) -> Array:
        """Those that are chosen for many classes: each pair's own if they are few, or a sample's median.

        Classes against the rest all have the same, since their scores are compared. A pair's is longer if
        its classes are unequal, as its own choice would be.
        """
        radii = np.array([spec.regularizer.radius for spec in self._sample.values()])
        factors = self._imbalance ** (1.0 if self.stated["fit_margin"] else 0.5)
        return radii if self.few else factors * np.median(radii / factors[[*self._sample]])

    @property
    def _imbalance(self) -> Array:
        """1/(4P₊P₋) for each pair, by which a fitted ρ enlarges f. Against the rest it is 1."""
        if not isinstance(self.scheme, Pairs):
            return np.ones(len(self.scheme))
        return 0.25 / self.scheme.masses.prod(axis=1).clip(1e-6)

    @property
    def few(self) -> bool:
        """Whether each has a radius and a sigmoid of its own."""
        return isinstance(self.scheme, Pairs) and len(self.scheme) <= _FEW_PAIRS

    def batch(self, tol: float) -> tuple[Layout, Batch] | None:
        """Them all at once, if they are many and plain, and that is the quicker way."""
        if len(self.scheme) == 1 or (
            tol < _NEWTON_TOL and self.kernel is None and len(self.scheme) <= _FEW_PAIRS
        ):
            return None
        with muted():
            # If any is unbounded, the most unequal is.
            spec = self.spec(int(self.scheme.masses.min(axis=1).argmin()))
        regularizer, offsets = spec.regularizer, spec.offsets
        if not (spec.plain and regularizer.norm == L2()):
            return None
        if (layout := Layout.of(self.scheme, self.kernel, offsets.fit_intercept)) is None:
            return None
        stated = regularizer.radius if (ball := isinstance(regularizer, NormBall)) else regularizer.penalty
        strengths = self.radii if self.chooses_radius else np.full(len(self.scheme), stated)
        return layout, Batch(layout.source, layout.members, self.loss, offsets, strengths, ball)

    def links(self, solution: Callable[[int], Solution], calibrate: bool) -> Array:
        """A `Choice` for each of many, given each one's `solution`. Unless they are few, they share one."""
        solved = {number: (spec, solution(number)) for number, spec in self._sample.items()}
        if calibrate and not self.few:
            sizes = self._imbalance ** self.stated["fit_margin"]
            return shared_links(solved, sizes, against_rest=not isinstance(self.scheme, Pairs))
        links = np.array([choose_link(*each, calibrate) for each in solved.values()])
        return links if self.few else np.tile(links.min(axis=0), (len(self.scheme), 1))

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
        elif spec.constraints is not None:
            also = " or lower norm_penalty" if spec.regularizer.norm_penalty else ""
            cause = (
                "The optimum is w = 0: no direction that the constraints allow tells the classes apart. A "
                f"positive weight speaks for {sides[1]}. Check the signs, relax the constraints{also}, or "
                "try a smooth loss or balanced class weights."
            )
        elif not (cause := norm_penalty_too_large(spec, solution)):
            cause = (
                f"The uncertainty sets of {self.scheme.both(first)} overlap: the optimum is w = 0. Try a "
                "nonlinear kernel, a smooth loss, or balanced class weights."
            )
        outcome = f" So {sides[int(intercepts[0] > 0)]} is always predicted."
        return cause + (self.scheme.concerns([*lost]) or outcome)


def fits_margin(loss: Loss, fit_intercept: bool, scheme: Scheme, *, chooses_radius: bool) -> bool:
    """Whether "auto" fits ρ, where the regularizer allows it: if no problem is then unbounded.

    Nor does it for unequal classes against the rest, unless the regularization is stated: a fitted ρ enlarges
    the f of a rare class, and the classes' scores could not be compared.
    """
    require_valid(loss)
    if loss(0.0) + loss.conjugate(0.0) <= 0:
        # With ρ held, a loss such as NuHinge costs nothing at w = 0.
        return True
    totals, masses = scheme.training.totals, scheme.masses
    if chooses_radius and not isinstance(scheme, Pairs) and totals.max() > _UNEQUAL * totals.min():
        return False
    try:
        require_bounded(loss, Offsets(True, fit_intercept), masses[masses.min(axis=1).argmin()])
    except UnboundedProblemError:
        return False
    return True
