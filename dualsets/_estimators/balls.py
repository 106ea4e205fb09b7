"""The two-class problems of one fit of `WassersteinClassifier`, and the rule behind epsilon="auto"."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from dualsets._api.overwhelmed import epsilon_advice, epsilon_limit, tells_apart
from dualsets._certificate.batch import Certified
from dualsets._estimators.batched import Layout
from dualsets._estimators.schemes import Pairs
from dualsets._kernels.functions import Kernel
from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._model.batch import Batch
from dualsets._model.flips import largest_slope
from dualsets._model.spaces import ColumnSpace, Space, gram_of
from dualsets._model.spec import Spec
from dualsets._model.wasserstein import wasserstein_spec
from dualsets._norms import L2, dual_of
from dualsets._rows.distinct import count_distinct
from dualsets._rows.source import Data
from dualsets._solvers.penalty_search.batch import solve_batch
from dualsets._solvers.settings import Settings
from dualsets._utils.reuse import remembering, reused
from dualsets._utils.types import Array

# The share of the sampling noise in v that epsilon="auto" takes, without a kernel and with one.
_NOISE_SHARE, _KERNEL_NOISE_SHARE = 0.25, 0.4
# The share of the lighter class's labels that it lets the ball flip.
_FLIPPED_SHARE = 0.1
# Up to this many pairs each get their own epsilon and sigmoid. More share those of this many.
_SAMPLED = 10


def noise_epsilon(space: Space, transport_norm: float) -> float:
    """¼·spread·√(P₊P₋/m) for m distinct rows, with 0.4 for a kernel. docs/wasserstein.md derives it."""
    space, share = space.narrow, _KERNEL_NOISE_SHARE
    spread = space.fine_spread
    if isinstance(space, ColumnSpace) and spread:
        scales, size = space._near_scales, dual_of(transport_norm, "transport_norm")._dual
        # A few wide columns must not silence the rest.
        spread, share = min(size(scales), size((scales > 0) * np.median(scales[scales > 0]))), _NOISE_SHARE
    return float(share * (spread or 1.0) * np.sqrt(space.data.masses.prod() / count_distinct(space.rows)))


@dataclass(frozen=True)
class Balls:
    """A Wasserstein problem for each pair of classes. An `epsilon` of None is chosen from the data."""

    scheme: Pairs
    kernel: Kernel | None
    loss: Loss
    epsilon: float | None
    label_cost: float
    transport_norm: float
    fit_intercept: bool
    _last: dict[int, tuple[Data, Gram | None]] = field(default_factory=dict)

    @property
    def sample(self) -> list[int]:
        """The numbers of evenly spaced pairs, or of all if they are few."""
        return np.unique(np.linspace(0, len(self.scheme) - 1, _SAMPLED).round().astype(int)).tolist()

    @cached_property
    def epsilons(self) -> Array:
        """Each pair's. If they are many, the least that the rule gives to a sample is scaled to all."""
        scheme, count = self.scheme, len(self.scheme)
        if self.epsilon is not None:
            return np.full(count, self.epsilon)
        chosen = np.array([*map(self._noise_epsilon, sample := self.sample)])
        if len(sample) < count:
            factors = np.sqrt(scheme.masses.prod(axis=1) / scheme.training.totals[scheme.pairs].sum(axis=1))
            chosen = factors * np.min(chosen / factors[sample])
        return np.minimum(chosen, _FLIPPED_SHARE * self.label_cost * scheme.masses.min(axis=1))

    def _noise_epsilon(self, number: int) -> float:
        return noise_epsilon(Space.of(*self._rows(number), centred=True), self.transport_norm)

    def _rows(self, number: int) -> tuple[Data, Gram | None]:
        """A pair's rows and their matrix. The last pair's are kept, with what is known of them."""
        if number not in self._last:
            self._last.clear()
            self._last[number] = (data := self.scheme.data(number)), gram_of(data, self.kernel)
        return self._last[number]

    def spec(self, number: int) -> Spec:
        """One of them."""
        ball = float(self.epsilons[number]), self.label_cost, self.transport_norm
        return wasserstein_spec(*self._rows(number), self.loss, *ball, self.fit_intercept)

    def solve_together(self, settings: Settings) -> tuple[Layout, Certified] | None:
        """As one batch, if they are many and Euclidean, and that is the quicker way."""
        if len(self.scheme) == 1 or not self.epsilons.all():
            return None
        spec = self.spec(0)
        if spec.regularizer.norm != L2() or not (
            layout := Layout.of(self.scheme, self.kernel, spec.offsets.fit_intercept)
        ):
            return None
        budgets = (slope := largest_slope(self.loss)) * self.epsilons
        batch = Batch(layout.source, layout.members, self.loss, spec.offsets, budgets, ball=False)
        return layout, solve_batch(batch, budgets, slope * self.label_cost, settings)

    def advice(self, lost: Sequence[int]) -> str:
        """What to change so that these pairs are told apart."""
        tried: list[Spec] = []

        def specs() -> Iterator[Spec]:
            for number in lost:
                tried[:] = [self.spec(number)]
                yield tried[0]

        def advise() -> str:
            limit = epsilon_limit(specs(), useful=tells_apart, rough=remembering())
            return epsilon_advice(limit, tried[0], 'class_weight="balanced", and leave epsilon at "auto"')

        # The limit takes a dozen fits, so a search finds it once a fold, and only roughly.
        others = self.loss, self.label_cost, self.transport_norm, self.fit_intercept
        return reused("epsilon advice", advise, self.scheme.training, self.kernel, *others)
