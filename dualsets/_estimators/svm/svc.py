"""The soft-margin SVM, with scikit-learn's interface."""

from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar

import numpy as np

from dualsets._api.progress import warn_unless_optimal
from dualsets._api.solve import solve_next, solve_quietly
from dualsets._estimators.pairwise import name_pair
from dualsets._estimators.svm.base import SupportVectorClassifier
from dualsets._estimators.svm.trainer import Fit, Trainer
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._kernels.source import Source
from dualsets._losses.piecewise import Hinge
from dualsets._model.batch import Batch, Members
from dualsets._model.functions import Function
from dualsets._model.offsets import Offsets
from dualsets._model.spaces import RESOLUTION, Space, gram_of
from dualsets._model.spec import Spec
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import RISING
from dualsets._utils.validation import LARGEST, check_number

_HINGE, _INTERCEPT = Hinge(), Offsets(fit_margin=False, fit_intercept=True)


@dataclass(frozen=True)
class CTrainer(Trainer):
    """`SVC`'s settings."""

    fit_margin = False

    def batch(self, source: Source, members: Members) -> Batch:
        for extreme in {members.totals.argmin(), members.totals.argmax()}:
            self._check_total(float(members.totals[extreme]))
        return Batch(source, members, _HINGE, _INTERCEPT, 1 / (self.value * members.totals), ball=False)

    def fit(self, data: Data, total: float, warm: WarmStart) -> Fit:
        spec = self._spec(data, total)
        solution = solve_next(spec, warm, tol=self.tol, max_iter=self.max_iter, verbose=self.verbose)
        warn_unless_optimal(solution, self.tol)
        if solution.overlap:
            warn(
                f"The reduced hulls of {name_pair(data)} overlap at every C: the optimum is w = 0, and class "
                f"{data.classes.tolist()[int(solution.intercept > 0)]!r} is always predicted. Try another "
                "kernel or balanced class weights.",
                OverlapWarning,
            )
        converged = solution.status == "optimal"
        return Fit(
            solution._function, self.value, solution, None, self.value * total, solution.n_iter, converged
        )

    def fit_fold(self, data: Data, total: float, whole: Fit) -> Function:
        return solve_quietly(self._spec(data, total), tol=self.tol, max_iter=self.max_iter)._function

    def _check_total(self, total: float) -> None:
        if not LARGEST**-2 < self.value * total < LARGEST**2:
            raise ValueError(
                f"C={self.value:g} times the rows' total weight of {total:g} is beyond what float64 can work "
                "with. Bring C and the weights nearer to 1."
            )

    def _spec(self, data: Data, total: float) -> Spec:
        self._check_total(total)
        return Spec.of(
            data, gram_of(data, self.kernel), Hinge(), penalty=1 / (self.value * total), fit_margin=False
        )


class SVC(SupportVectorClassifier):
    """The soft-margin SVM: min ½‖w‖² + C·Σ sᵢ·max(1 − yᵢf(xᵢ), 0), for sample weights sᵢ.

    It takes the place of `sklearn.svm.SVC`, with the same arguments, attributes and decision values, and adds
    a certificate. `shrinking` and `cache_size` are accepted and have no effect. If the optimum is w = 0, it
    warns with `OverlapWarning`.

    Parameters
    ----------
    C : float > 0
        Sample and class weights multiply it, so doubling them all is doubling C. inf is the hard
        margin, which is refused if the classes cannot be separated.
    kernel, degree, gamma, coef0, class_weight, decision_function_shape, break_ties
        As in scikit-learn; `kernel` may also be "laplacian" or one of this library's kernels.
    probability : bool
        Also fit Platt's sigmoid by 5-fold cross-validation, seeded by `random_state`.
    tol : float
        The relative duality gap to reach.
    max_iter : int
        A limit on each solver's Newton steps or working sets. −1 is the solver's own finite limit, and
        0 counts as 1.
    verbose : bool
        Show a progress bar with the gap.

    Attributes
    ----------
    solution_ : Solution
        Of Hinge() with ρ held and the penalty 1/(C·Σ sᵢ), whose objective is the one above over C·Σ sᵢ.
    gamma_ : float
        The kernel's width, if it has one.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As in scikit-learn, and so are `probA_` and `probB_`.
    """

    _path: ClassVar[dict[str, int]] = {"C": RISING}

    def __init__(
        self,
        C: float = 1.0,
        *,
        kernel: Any = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-6,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _trainer(self, training: Training, kernel: Kernel | None) -> Trainer:
        C = _hard_margin(training, kernel) if self._is_hard() else check_number("C", self.C)
        return CTrainer(C, kernel, *self._limits())

    def _is_hard(self) -> bool:
        return isinstance(self.C, Real) and np.inf == self.C

    def _note_values(self, training: Training, values: list[float]) -> None:
        if not self._is_hard():
            return
        support = self._require_support()
        caps = values[0] * training.stated_weights()[support.rows]
        if np.any(np.abs(support.weights) > caps / 2):
            raise ValueError(
                "C=inf asks for a hard margin, but this kernel does not separate the classes, or only by "
                "less than float64 can certify. Give a finite C."
            )

    def _require_blockwise(self) -> None:
        super()._require_blockwise()
        if self._is_hard():
            refuse_blocked("C=inf", "A finite C works by blocks.")


def _hard_margin(training: Training, kernel: Kernel | None) -> float:
    """A C that holds no row back if the classes can be told apart: at a distance d, no αᵢ exceeds 2/d²."""
    data, weights = training.pair(0, 1), training.stated_weights()
    spread = Space.of(data, gram_of(data, kernel), centred=True).spread or 1.0
    return 4 / (RESOLUTION * spread) ** 2 / float(weights[weights > 0].min())
