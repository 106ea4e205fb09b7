"""The ν-SVM, with scikit-learn's interface."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import expit
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._estimators.kernels import is_linear
from dualsets._estimators.pairwise import (
    PairFit,
    PairwiseClassifier,
    decisions,
    votes,
    winners,
)
from dualsets._estimators.probability import agree_with, couple
from dualsets._estimators.svm.nu_pair import NuTrainer
from dualsets._estimators.svm.platt import fit_sigmoid
from dualsets._estimators.svm.support import Support
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._losses.piecewise import NuHinge
from dualsets._model.offsets import Offsets
from dualsets._model.spec import require_bounded
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data, is_blocked
from dualsets._utils.types import Array, Index
from dualsets._utils.validation import check_choice, check_flag


def _calibrates(estimator: "NuSVC") -> bool:
    if estimator.probability is not True and estimator.probability is not np.True_:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class NuSVC(PairwiseClassifier):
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
        A limit on Newton steps or working sets. −1 is the solver's own finite limit.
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
    support_, support_vectors_, n_support_, dual_coef_, coef_, intercept_, n_iter_, fit_status_
        As in scikit-learn, and so are `probA_` and `probB_`.
    """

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
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)
        self._platt = self.probability != "deprecated" and check_flag("probability", self.probability)
        if self.on_overlap == "extend" and not is_linear(self.kernel):
            raise ValueError('on_overlap="extend" needs kernel="linear". Otherwise use on_overlap="adjust".')
        if len(training.classes) > 2:
            # The most unbalanced pair has the least ν_max. Refuse it before any other pair is solved.
            order = training.totals.argsort()
            require_bounded(
                NuHinge(self.nu), Offsets(True, True), training.pair(*sorted(order[[0, -1]])).masses
            )
        return super()._prepare(training)

    def _require_blockwise(self) -> None:
        super()._require_blockwise()
        if self.probability in (True,):
            refuse_blocked(
                "probability=True", "UncertaintySetClassifier has predict_proba, and works by blocks."
            )
        if self.on_overlap == "extend":
            refuse_blocked('on_overlap="extend"', 'on_overlap="adjust" works by blocks.')

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        max_iter = None if self.max_iter == -1 else self.max_iter
        trainer = NuTrainer(self.nu, kernel, self.on_overlap, self.tol, max_iter, bool(self.verbose))
        fit, sigmoid = trainer.fit(data), None
        if self._platt:
            train = partial(trainer.fit_fold, whole=fit)
            sigmoid = fit_sigmoid(data, train, check_random_state(self.random_state))
        return PairFit(fit.function, {"solution_": fit.solution, "nu_": fit.nu, "_details": [fit, sigmoid]})

    def _finish(self, training: Training, fits: list[PairFit]) -> None:
        details, sigmoids = zip(*(fit.attributes["_details"] for fit in fits), strict=True)
        delattr(self, "_details")
        if len(details) == 1 and details[0].solution is None:
            delattr(self, "solution_")
        self.n_iter_ = np.array([fit.n_iter for fit in details], dtype=np.int32)
        self.fit_status_ = int(not all(fit.converged for fit in details))
        self._sigmoids = np.array(sigmoids) if self._platt else np.empty((0, 2))
        self.class_weight_ = training.class_weights
        self.shape_fit_ = training.X.shape
        self._sparse = sparse.issparse(training.X)
        self._support = None
        if not is_blocked(training.X):
            self._support = Support.of(training, details, self.kernel)

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x)/ρ, positive for `classes_[1]`. With more classes, as `decision_function_shape` says."""
        return self._apply(_first_class_positive if self.decision_function_shape == "ovo" else decisions, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the most votes. A tie goes to the first, or to the surest if `break_ties`."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._predict(self._choose, X)

    @property
    def _choose(self) -> Callable[[Array, int], Index]:
        return winners if self.break_ties else _most_votes

    @available_if(_calibrates)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Platt-scaled probabilities, levelled where they would contradict `predict`."""
        check_is_fitted(self)
        if not len(self._sigmoids):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        return self._apply(partial(_probabilities, sigmoids=self._sigmoids, choose=self._choose), X)

    @available_if(_calibrates)
    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba`."""
        return np.log(self.predict_proba(X))

    @property
    def _sign(self) -> int:
        """scikit-learn's functions are positive for the second of two classes, but the first of a pair."""
        return 1 if len(self.classes_) == 2 else -1

    @property
    def coef_(self) -> Any:
        """w/ρ for each pair, with the linear kernel. Sparse after a fit on sparse rows."""
        return self._like_X(super().coef_ * self._sign)

    @property
    def intercept_(self) -> Array:
        """b/ρ for each pair."""
        return super().intercept_ * self._sign

    @property
    def support_(self) -> np.ndarray:
        """The rows that have αᵢ > 0 in some pair, class by class."""
        return self._require_support().rows

    @property
    def n_support_(self) -> np.ndarray:
        """How many support vectors each class has."""
        return self._require_support().counts

    @property
    def support_vectors_(self) -> Any:
        """X[support_]; empty with a precomputed kernel."""
        return self._like_X(self._require_support().vectors())

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' weights in the decision functions, laid out as in scikit-learn."""
        return self._like_X(self._require_support().weights * self._sign)

    @property
    def probA_(self) -> Array:
        """A in libsvm's P(a pair's first class) = 1 / (1 + exp(A·d + B)), with d positive for that class."""
        check_is_fitted(self)
        return -self._sigmoids[:, 0]

    @property
    def probB_(self) -> Array:
        """B in that formula. Both are empty unless `probability` is set."""
        check_is_fitted(self)
        return self._sigmoids[:, 1].copy()

    def _require_support(self) -> Support:
        check_is_fitted(self)
        if self._support is None:
            raise AttributeError("This fit keeps no support vectors. See coef_, or solution_.alpha.")
        return self._support

    def _like_X(self, matrix: Any) -> Any:
        return sparse.csr_matrix(matrix) if self._sparse else matrix


def _probabilities(
    scores: Array, n_classes: int, sigmoids: Array, choose: Callable[[Array, int], Index]
) -> Array:
    pairwise = expit(scores * sigmoids[:, 0] + sigmoids[:, 1]).clip(1e-7, 1 - 1e-7)
    return agree_with(couple(pairwise, n_classes), choose(scores, n_classes))


def _first_class_positive(scores: Array, n_classes: int) -> Array:
    return scores[:, 0] if n_classes == 2 else -scores


def _most_votes(scores: Array, n_classes: int) -> Index:
    return winners(scores, 2) if n_classes == 2 else votes(scores, n_classes)[0].argmax(axis=1)
