"""The ν-SVM, with scikit-learn's interface."""

from typing import Any, ClassVar

import numpy as np

from dualsets._estimators.kernels import is_linear
from dualsets._estimators.svm.base import SupportVectorClassifier
from dualsets._estimators.svm.nu_pair import NuTrainer
from dualsets._estimators.svm.trainer import Trainer
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._losses.piecewise import NuHinge
from dualsets._model.offsets import Offsets
from dualsets._model.spec import require_bounded
from dualsets._rows.base import refuse_blocked
from dualsets._utils.reuse import FALLING
from dualsets._utils.validation import check_choice, check_number


class NuSVC(SupportVectorClassifier):
    """The ν-SVM: the boundary between the classes' reduced convex hulls, αᵢ ≤ 2pᵢ/ν.

    It takes the place of `sklearn.svm.NuSVC`, with the same arguments, attributes and decision values
    f/ρ, and adds a certificate. `shrinking` and `cache_size` are accepted and have no effect.

    Parameters
    ----------
    nu : float in (0, 1]
        At most ν_max = 2·min(P₊, P₋). See `nu_range`.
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
    on_overlap : "adjust", "raise" or "extend"
        What to do if the hulls meet, at ν ≤ ν_min. "adjust" warns with `OverlapWarning` and fits at
        ν_min + 0.01·(ν_max − ν_min); if no ν parts the hulls, it warns and predicts the heavier class.
        "extend" fits the extended ν-SVM, a local optimum at ‖w‖ = 1 for the linear kernel, whose decision
        value is f itself and which has no `solution_`.

    Attributes
    ----------
    nu_ : float
        The ν that was fitted.
    solution_ : Solution
        Of NuHinge(nu_) at radius 1.
    gamma_ : float
        The kernel's width, if it has one.
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As in scikit-learn, and so are `probA_` and `probB_`.
    """

    _path: ClassVar[dict[str, int]] = {"nu": FALLING}

    def __init__(
        self,
        nu: float = 0.5,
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
        on_overlap: str = "adjust",
    ) -> None:
        self.nu = nu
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
        self.on_overlap = on_overlap

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        check_choice("on_overlap", self.on_overlap, ("adjust", "raise", "extend"))
        if self.on_overlap == "extend" and not is_linear(self.kernel):
            raise ValueError('on_overlap="extend" needs kernel="linear". Otherwise use on_overlap="adjust".')
        # The most unbalanced pair has the least ν_max. Refuse it before any pair is solved.
        least, most = min(totals := training.totals.tolist()), max(totals)
        if check_number("nu", self.nu, high=1) * (least + most) > 2 * least:
            require_bounded(NuHinge(self.nu), Offsets(True, True), np.array([least, most]) / (least + most))
        return super()._prepare(training)

    def _require_blockwise(self) -> None:
        super()._require_blockwise()
        if self.on_overlap == "extend":
            refuse_blocked('on_overlap="extend"', 'on_overlap="adjust" works by blocks.')

    def _trainer(self, training: Training, kernel: Kernel | None) -> Trainer:
        return NuTrainer(float(self.nu), kernel, *self._limits(), self.on_overlap)

    def _note_values(self, training: Training, values: list[float]) -> None:
        self.nu_ = np.array(values) if len(values) > 1 else float(values[0])
