"""What the C-SVM and the ν-SVM each know about fitting a pair of classes."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dualsets._certificate.solution import Solution
from dualsets._kernels.functions import Kernel
from dualsets._kernels.source import Source
from dualsets._model.batch import Batch, Members
from dualsets._model.functions import Function
from dualsets._rows.source import Data
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.types import Array, Index


@dataclass(frozen=True, eq=False)
class Fit:
    """A decision function, which has w = factor·Σ αᵢyᵢxᵢ, and the C or ν that was fitted.

    An extended ν-SVM has no solution.
    """

    function: Function
    value: float
    solution: Solution | None
    # Of an extended fit. Any other has it in its solution.
    alpha: Array | None
    factor: float
    n_iter: int
    converged: bool

    def expansion(self) -> tuple[Index, Array]:
        """The support rows, and the sizes of their weights in the decision function."""
        alpha = self.alpha if self.solution is None else self.solution.alpha
        assert alpha is not None
        numbers = np.flatnonzero(alpha)
        return numbers, self.factor * alpha[numbers]


@dataclass(frozen=True)
class Trainer(ABC):
    """An SVM's settings, with its C or ν as `value`. A `total` is a weight in the caller's units."""

    value: float
    kernel: Kernel | None
    tol: float
    max_iter: int | None
    verbose: bool
    fit_margin: ClassVar[bool]

    @abstractmethod
    def batch(self, source: Source, members: Members) -> Batch:
        """The problems of many pairs."""

    @abstractmethod
    def fit(self, data: Data, total: float, warm: WarmStart) -> Fit:
        """By the general solvers, which take any size and explain what goes wrong."""

    @abstractmethod
    def fit_fold(self, data: Data, total: float, whole: Fit) -> Function:
        """Quietly, on part of the rows."""
