"""The coordinates in which an MPM is fitted."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from dualsets._model.functions import Function
from dualsets._solvers.mpm.frontier import Frontier
from dualsets._solvers.mpm.moments import ClassMoments, pivoted_root
from dualsets._utils.types import Array, Index


class Coordinates(ABC):
    """The classes' moments in an orthonormal basis of a subspace, and the way back to the caller's rows.

    A w of the subspace proves its bound anywhere. The ellipsoids' points z± may also differ outside it, so
    their bound counts that part, and the subspace is `refined` until it is small.
    """

    moments: ClassMoments
    # Each class's ridge, as a share of the mean variance.
    ridges: Array
    # Whether ellipsoids that touch in the subspace may be apart outside it.
    truncated = False

    @abstractmethod
    def added(self, side: int) -> Array:
        """The matrix that the ridge adds to a class's covariance."""

    @abstractmethod
    def function(self, coef: Array, intercept: float) -> Function:
        """The function coef·x + intercept of these coordinates, as one of the caller's rows."""

    @cached_property
    def _roots(self) -> list[tuple[Array, Index]]:
        return [pivoted_root(self.moments.covariances[side] + self.added(side)) for side in (0, 1)]

    @property
    def factors(self) -> list[Array]:
        """F₊ and F₋, with FᵀF = Σ and its ridge. Each has as many rows as its rank."""
        return [root for root, _ in self._roots]

    @cached_property
    def frontier(self) -> Frontier:
        return Frontier(self.factors, self.moments.difference)

    def multipliers(self, steps: Sequence[Array]) -> Array:
        """g± with F±g± = u±, so that z± = μ± ∓ Σ±g±. Many rows of steps give as many columns."""
        found = np.zeros((2, len(self.moments.variance), *steps[0].shape[:-1]))
        for g, (root, free), step in zip(found, self._roots, steps, strict=True):
            if len(free):
                g[free] = solve_triangular(root[:, free], step.T, check_finite=False)
        return found

    def outside(self, steps: Sequence[Array]) -> Array:
        """The length of the part of z₊ − z₋ that the subspace lacks, for each row of `steps`."""
        return np.zeros(steps[0].shape[:-1])

    def bridge(self, steps: Sequence[Array], shares: Array) -> Array:
        """The steps outside the subspace that make z₊ and z₋ meet, if the classes' are as their `shares`."""
        return np.zeros_like(shares)

    def refined(self, system: Array, reduction: float) -> Self | None:
        """A subspace that is better for (aΣ₊ + bΣ₋ + cI)w = δ, with (a, b, c) the `system`, if there is one.

        It tries to multiply the square of what lies `outside` by the `reduction`.
        """
        return None
