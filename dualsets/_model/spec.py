"""A problem as solvers and the certificate see it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._losses.piecewise import NuHinge
from dualsets._model.adversary import Adversary
from dualsets._model.constraints import Polyhedron, as_polyhedron
from dualsets._model.offsets import Offsets, Trivial
from dualsets._model.perturbations import as_perturbation
from dualsets._model.regularizers import Regularizer, Vector, as_regularizer
from dualsets._model.reweighted import WorstMean, as_worst_mean
from dualsets._model.spaces import ColumnSpace, Space
from dualsets._norms import L2, as_norm
from dualsets._rows.source import Data
from dualsets._sets.family import UncertaintySet
from dualsets._utils.errors import UnboundedProblemError
from dualsets._utils.numerics import MASS_ROUNDING
from dualsets._utils.reuse import reused
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import LARGEST, check_flag

SpaceT = TypeVar("SpaceT", bound=Space, covariant=True)


@dataclass(frozen=True, eq=False)
class Spec(Stored, Generic[SpaceT]):
    """min −2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)) + R(w), at the worst that an `adversary` can do.

    With a `worst_mean` the weights p are uncertain too, and with `constraints` R is infinite outside them.
    Making one checks that it has a minimizer.
    """

    space: SpaceT
    loss: Loss
    offsets: Offsets
    regularizer: Regularizer
    adversary: Adversary | None = None
    worst_mean: WorstMean | None = None
    constraints: Polyhedron | None = None

    @staticmethod
    def of(
        data: Data,
        gram: Gram | None,
        loss: Loss,
        *,
        fit_margin: bool = True,
        fit_intercept: bool = True,
        norm: object = 2,
        perturbation: ArrayLike | None = None,
        perturbation_norm: float = 2,
        reweighting: object = None,
        subgroups: object = None,
        constraints: object = None,
        **strengths: float | None,
    ) -> "Spec":
        """From data that is validated, and `Problem`'s other arguments."""
        offsets = Offsets(check_flag("fit_margin", fit_margin), check_flag("fit_intercept", fit_intercept))
        regularizer = as_regularizer(norm=as_norm(norm, data.X.shape[1]), **strengths)
        if constraints is not None and gram is not None:
            raise ValueError(
                "constraints need the linear kernel: they are stated in X's columns, which a kernel's space "
                "does not have. Leave out the kernel or the constraints."
            )
        if (polyhedron := as_polyhedron(constraints, data.X.shape[1])) is not None:
            data = data.keeping(polyhedron.named)
        adversary = as_perturbation(perturbation, perturbation_norm, data)
        space = Space.of(data, gram, offsets.fit_intercept)
        worst_mean = as_worst_mean(reweighting, subgroups, data)
        return Spec(space, loss, offsets, regularizer, adversary, worst_mean, polyhedron)

    def __post_init__(self) -> None:
        require_valid(self.loss)
        if self.regularizer.norm != L2() and not isinstance(self.space, ColumnSpace):
            raise ValueError(
                "A kernel goes only with the Euclidean norm, since its space has no columns to take another "
                "over. Pass 2 as the norm, or use the linear kernel."
            )
        if self.adversary is not None:
            self.adversary.require(self.space, self.loss)
        if self.worst_mean is not None:
            self.worst_mean.require(self.loss, self.offsets)
        self.regularizer.require_bounded(self.offsets)
        require_bounded(self.loss, self.offsets, self.data.masses)
        if (spread := self.space.spread) and not 1 / LARGEST <= self.score_size <= LARGEST:
            raise ValueError(
                f"On rows of typical norm {spread:.3g}, this radius or penalty gives scores of size "
                f"{self.score_size:.3g}, which float64 cannot work with. Choose one nearer radius="
                f"{1 / spread:.3g} or penalty={spread**2:.3g}."
            )

    @property
    def data(self) -> Data:
        return self.space.data

    @cached_property
    def trivial(self) -> Trivial:
        masses = self.data.masses if self.worst_mean is None else self.worst_mean.masses
        masses = masses if self.adversary is None else self.adversary.masses(masses)
        given = self.loss, *masses, *vars(self.offsets).values()
        return reused("trivial", lambda: self.offsets.trivial(self.loss, masses), *given)

    @property
    def narrow(self) -> "Spec":
        """The same problem without the empty columns of wide sparse rows. An optimal w is 0 there."""
        return self if self.space.narrow is self.space else self._narrow

    @cached_property
    def _narrow(self) -> "Spec":
        columns = self.data.columns
        norm, adversary = self.regularizer.norm._narrowed(columns), self.adversary
        return Spec(
            self.space.narrow,
            self.loss,
            self.offsets,
            replace(self.regularizer, norm=norm),  # type: ignore[type-var]
            adversary and adversary.narrowed(columns),
            self.worst_mean,
            self.constraints and self.constraints.narrowed(columns),
        )

    def restated(self, space: ColumnSpace) -> "Spec[ColumnSpace]":
        """The same problem on a space that has its rows with weight, in other coordinates."""
        worst_mean = self.worst_mean and self.worst_mean.without_weightless()
        return Spec(space, self.loss, self.offsets, self.regularizer, self.adversary, worst_mean)

    def mean(self, losses: list[Array]) -> float:
        """The rows' losses combined, from what `summary` gave for each block."""
        return float(np.sum(losses)) if self.worst_mean is None else self.worst_mean.of(losses)

    @property
    def summary(self) -> Callable[[Array, Array], Array]:
        """What a block reports of its weights and losses: their product, or all the losses."""
        return np.dot if self.worst_mean is None else _all_losses

    @property
    def plain(self) -> bool:
        """Whether w is a sum over the rows as they are: R is Euclidean, and there is no other part."""
        parts = self.adversary, self.worst_mean, self.constraints
        return all(part is None for part in parts) and self.regularizer.euclidean

    @property
    def score_size(self) -> float:
        """The size of the scores w·x that the regularizer allows."""
        return self.space.spread * self.regularizer.length(self.space.spread)

    def primal_value(self, mean_loss: float, margin: float, w: Vector) -> float:
        return float(mean_loss - 2 * margin + self.regularizer.value(w))

    def dual_value(self, mean_conjugate: float, v: Vector) -> float:
        """The dual objective, from Σ pᵢ ℓ*(αᵢ/pᵢ)."""
        return float(-mean_conjugate - self.regularizer.conjugate(v))

    @property
    def has_sets(self) -> bool:
        return self.offsets.geometric and isinstance(self.space, ColumnSpace) and self.data.rows.in_memory

    def families(self) -> tuple[UncertaintySet, UncertaintySet] | None:
        """(U₊, U₋), if it `has_sets`."""
        if not self.has_sets:
            return None
        data, loss = self.data, self.loss
        positive, negative = (
            UncertaintySet(loss, data.X, data.y, label=label, sample_weight=data.sample_weight)
            if self.adversary is None
            else self.adversary.family(loss, data, label)
            for label in data.classes[::-1]
        )
        return positive, negative


def _all_losses(p: Array, losses: Array) -> Array:
    return losses


def require_bounded(loss: Loss, offsets: Offsets, masses: np.ndarray) -> None:
    """The dual has a point, and the primal a bound, only if the loss's slope can meet the offsets' sums."""
    needed, slope = offsets.even_slopes(masses).max(), loss.conjugate_domain[1]
    if slope > needed * (1 + MASS_ROUNDING):
        return
    reaches = slope >= needed * (1 - MASS_ROUNDING)
    if reaches and np.isfinite(loss._saturation[1]):
        return
    if isinstance(loss, NuHinge):
        raise UnboundedProblemError(
            f"nu={loss.nu:g} is infeasible: it must be at most nu_max = {2 / needed:.6g}, twice the "
            "lighter class's share of the weight, or a reduced hull is empty and the problem unbounded. "
            "Lower nu, or balance the classes with weights."
        )
    limit = f"1/min(P₊, P₋) = {needed:.6g}" if offsets.fit_intercept else "2"
    factor = np.floor(needed / slope) + 1
    raise UnboundedProblemError(
        f"The problem {'has no minimizer' if reaches else 'is unbounded'}: with the margin fitted, the "
        f"loss's slope must reach {limit}, and that of {loss!r} "
        f"{'only tends to' if reaches else 'is at most'} {slope:.6g}. "
        f"Scale the loss, as in {factor * loss!r}, or pass fit_margin=False."
    )
