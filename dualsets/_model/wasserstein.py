"""The least worst-case risk over a Wasserstein ball, from the parts that `Problem` is made of."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._model.flips import LabelFlips, largest_slope
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import NormPenalty
from dualsets._model.spaces import ColumnSpace, Space, gram_of
from dualsets._model.spec import Spec
from dualsets._model.stated import Stated
from dualsets._model.worst_case import worst_case
from dualsets._norms import dual_of
from dualsets._rows.source import Data
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import LARGEST, check_flag, check_number


class WassersteinProblem(Stated):
    """The classifier with the least risk under the worst distribution within `epsilon` of the sample.

    Moving a unit of mass costs ‖x − x′‖, plus κ if its label changes. With zᵢ = −yᵢf(xᵢ), and L the loss's
    largest slope::

        primal  min  ε·λ + Σ pᵢ max(ℓ(zᵢ), ℓ(−zᵢ) − κ·λ)                 with L·‖w‖* ≤ λ
        dual    max  −Σ pᵢ [(1 − qᵢ) ℓ*(aᵢ/(1 − qᵢ)) + qᵢ ℓ*(a′ᵢ/qᵢ)]     with κ·Σ pᵢqᵢ + ‖v‖/L ≤ ε

    where qᵢ is the share of row i that is flipped, αᵢ = pᵢ(aᵢ − a′ᵢ), v = Σ αᵢyᵢxᵢ, and Σ αᵢyᵢ = 0 if b is
    fitted. A solution's `primal_value` is its classifier's worst-case risk. A problem is immutable.

    Parameters
    ----------
    X, y, fit_intercept, sample_weight
        As in `Problem`.
    loss : Loss
        One whose slope is bounded, such as Hinge or Logistic.
    epsilon : float
        ε, the ball's radius, in X's units. 0 is the sample alone. It is solved as a ball of about 1e-8 of
        the rows' spread (1e-6 with a kernel) with no flips, which keeps w finite on separable rows.
    label_cost : float
        κ, in X's units. With np.inf no label changes.
    transport_norm : 1, 2 or np.inf
        The norm of the moves. ‖w‖* is its dual.
    kernel
        As in `Problem`. Mass then moves in the kernel's space, and `transport_norm` must be 2.
    """

    _settings = ("loss", "epsilon", "label_cost", "transport_norm", "fit_intercept", "kernel")
    epsilon: float
    label_cost: float
    transport_norm: float

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        loss: Loss,
        *,
        epsilon: float = 0.01,
        label_cost: float = np.inf,
        transport_norm: float = 2,
        fit_intercept: bool = True,
        kernel: Any = None,
        sample_weight: ArrayLike | None = None,
    ) -> None:
        data = Data.of(X, y, sample_weight)
        ball = {"epsilon": epsilon, "label_cost": label_cost, "transport_norm": transport_norm}
        self._state(data, gram_of(data, kernel), kernel, loss=loss, fit_intercept=fit_intercept, **ball)

    @staticmethod
    def _specify(data: Data, gram: Gram | None, **settings: Any) -> tuple[Spec, dict[str, Any]]:
        spec = wasserstein_spec(data, gram, **settings)
        numbers = {name: float(settings[name]) for name in ("epsilon", "label_cost")}
        return spec, settings | numbers | {"fit_intercept": spec.offsets.fit_intercept}

    def worst_case(self, solution: object) -> tuple[Matrix, np.ndarray, Array]:
        """(rows, labels, weights): a distribution in the ball that does a linear `Solution` the most harm.

        Its risk is within 1e-4 of the classifier's worst-case risk, which a smooth loss only approaches. The
        solution may be another problem's, on the same columns.

        The rows are X's that have weight, in order, and sparse if X is. The labels are values of y, and some
        may be flipped. At most one row gives some or all of its weight to a last one, which has the other
        label or has been moved far. The weights are positive and sum to 1.
        """
        return worst_case(self._spec, self.epsilon, solution)


def wasserstein_spec(
    data: Data,
    gram: Gram | None,
    loss: Loss,
    epsilon: float,
    label_cost: float,
    transport_norm: float,
    fit_intercept: bool,
) -> Spec:
    """From data that is validated, and `WassersteinProblem`'s other arguments."""
    require_valid(loss)
    if (slope := largest_slope(loss)) == np.inf:
        raise ValueError(
            f"The slope of {loss!r} is unbounded, so a little mass moved far makes every classifier's "
            "worst-case risk infinite. Use a loss with a finite largest slope, such as Hinge() or Logistic()."
        )
    if 0 < (epsilon := check_number("epsilon", epsilon, allow_low=True)) < 1 / LARGEST:
        raise ValueError(f"epsilon must be 0 or at least {1 / LARGEST:g}, got {epsilon:g}.")
    cost = check_label_cost(label_cost)
    flips = LabelFlips(epsilon, cost) if epsilon and cost < np.inf else None
    offsets = Offsets(False, check_flag("fit_intercept", fit_intercept))
    norm, space = dual_of(transport_norm, "transport_norm"), Space.of(data, gram, offsets.fit_intercept)
    return Spec(space, loss, offsets, NormPenalty((epsilon or _negligible(space)) * slope, norm), flips)


def check_label_cost(given: object) -> float:
    if isinstance(given, Real) and given == np.inf:
        return np.inf
    return check_number("label_cost, unless it is np.inf,", given)


def _negligible(space: Space) -> float:
    """The ε that stands for 0: about the least at which rounding still lets ‖v‖ ≤ ε·L be certified."""
    space, spread = space.narrow, space.spread or 1.0
    if not isinstance(space, ColumnSpace):
        return 1e-6 * spread
    # A narrow column needs a large weight, which a ball that suits the wide ones would hold back.
    return max(1e-8 * min(float(space.units.min(initial=np.inf)), spread), 1e-12 * spread)


def with_epsilon(spec: Spec, epsilon: float) -> Spec:
    """A `wasserstein_spec` with another radius."""
    flips = LabelFlips(epsilon, spec.adversary.cost) if isinstance(spec.adversary, LabelFlips) else None
    regularizer = NormPenalty(epsilon * largest_slope(spec.loss), spec.regularizer.norm)
    return replace(spec, regularizer=regularizer, adversary=flips)
