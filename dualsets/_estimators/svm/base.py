"""What `SVC` and `NuSVC` share: scikit-learn's interface, and the way from rows to fitted pairs."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from dualsets._certificate.solution import Solution
from dualsets._estimators.pairwise import OneAgainstOne, lightened, pair_scores
from dualsets._estimators.schemes import Pairs
from dualsets._estimators.scores import Scores
from dualsets._estimators.svm.joint import Joint, JointSolver
from dualsets._estimators.svm.platt import Reconciled, fit_sigmoids, probabilities, reconciliation
from dualsets._estimators.svm.support import Support, shown
from dualsets._estimators.svm.trainer import Fit, Trainer
from dualsets._estimators.training import Training
from dualsets._estimators.votes import decisions, first_winners, pairing, winners
from dualsets._kernels.functions import Custom, Kernel
from dualsets._model.functions import LinearFunction
from dualsets._rows.base import refuse_blocked
from dualsets._rows.source import Data, is_blocked
from dualsets._solvers.warm_start import WarmStart
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index
from dualsets._utils.validation import check_choice, check_flag, check_max_iter, check_number, read_only


def _calibrates(estimator: "SupportVectorClassifier") -> bool:
    if estimator.probability is not True and estimator.probability is not np.True_:
        raise AttributeError("predict_proba is not available when probability=False")
    return True


class SupportVectorClassifier(OneAgainstOne):
    """All the pairs are fitted as one batch. Any that this leaves unsettled is then solved on its own."""

    probability: bool
    tol: float
    verbose: bool
    max_iter: int
    decision_function_shape: str
    break_ties: bool
    random_state: Any
    _solutions: Joint | list[Solution | None]

    @abstractmethod
    def _trainer(self, training: Training, kernel: Kernel | None) -> Trainer:
        """The settings, checked."""

    def _limits(self) -> tuple[float, int | None, bool]:
        max_iter = None if self.max_iter == -1 else check_max_iter(self.max_iter)
        return check_number("tol", self.tol), max_iter, bool(self.verbose)

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        check_choice("decision_function_shape", self.decision_function_shape, ("ovr", "ovo"))
        check_flag("break_ties", self.break_ties)
        self._platt = self.probability != "deprecated" and check_flag("probability", self.probability)
        return super()._prepare(training)

    def _require_blockwise(self) -> None:
        super()._require_blockwise()
        if self.probability in (True,):
            refuse_blocked(
                "probability=True", "UncertaintySetClassifier has predict_proba, and works by blocks."
            )

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        trainer, pairs = self._trainer(training, kernel), pairing(len(training.classes)).pairs
        solver = _solver_on_path(training, trainer, warm := self._warm_start())
        joint, fits = solver.fit(trainer, warm) if solver else None, None
        whole = joint is not None and np.count_nonzero(joint.settled) == len(pairs)
        if joint and not (whole or joint.certifiable):
            joint = None
        if joint and whole:
            self._scores, self._solutions, self.n_iter_ = joint.scores, joint, joint.n_iter
            self._support: Support | None = joint.support
        else:

            def fit_pair(pair: int) -> Fit:
                if joint and joint.settled[pair]:
                    fit = joint.fit(pair)
                else:
                    fit = trainer.fit(*_pair(training, pair), self._warm_start(pair))
                return (
                    replace(fit, solution=lightened(fit.solution)) if fit.solution and len(pairs) > 1 else fit
                )

            fits = Pairs(training).each(fit_pair)
            self._scores = pair_scores([fit.function for fit in fits], training)
            self._solutions = [fit.solution for fit in fits]
            self.n_iter_ = np.array([fit.n_iter for fit in fits], dtype=np.int32)
            self._support = None if is_blocked(training.X) else Support.of_fits(training, kernel, fits)
        self._note_values(training, [fit.value for fit in fits] if fits else [trainer.value] * len(pairs))
        self.fit_status_ = int(not all(fit.converged for fit in fits or ()))
        self._sigmoids: Array = np.empty((0, 2))
        if self._platt:
            train = partial(_fit_fold, replace(trainer, verbose=False), fits or joint)
            self._sigmoids = fit_sigmoids(training, train, check_random_state(self.random_state))
        self._reconciled: Reconciled = reconciliation(training.class_weights)
        self.class_weight_ = training.class_weights.copy()
        self.shape_fit_ = training.X.shape
        self._sparse = sparse.issparse(training.X) and not isinstance(kernel, Custom)

    def _note_values(self, training: Training, values: list[float]) -> None:
        """Take note of the C or ν that each pair was fitted at."""

    @property
    def solution_(self) -> Any:
        """The `Solution`, with its certificate. With more than two classes, a list with one for each pair."""
        self._require_fitted()
        if isinstance(joint := self._solutions, Joint):
            self._solutions = [joint.fit(pair).solution for pair in range(len(joint.factors))]
            if not joint.certifiable:
                self.fit_status_ = 1
                warn(
                    "The precomputed kernel matrix is indefinite or not symmetric, or has been changed since "
                    "the fit, so the result is uncertified. For a certificate, fit a positive semidefinite "
                    "matrix, and read solution_ before changing it.",
                    ConvergenceWarning,
                )
        assert isinstance(self._solutions, list)
        if self._solutions == [None]:
            raise AttributeError("This fit has no solution_: it is an extended nu-SVM, or it was deleted.")
        return self._solutions if len(self._solutions) > 1 else self._solutions[0]

    @solution_.deleter
    def solution_(self) -> None:
        self._solutions = [None]

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x), over ρ in a ν-SVM: positive for `classes_[1]`, or as `decision_function_shape` says."""
        return self._apply(_first_class_positive if self.decision_function_shape == "ovo" else decisions, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class with the most votes. A tie goes to the first, or to the surest if `break_ties`."""
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'")
        return self._predict(self._choose, X)

    @property
    def _choose(self) -> Callable[[Array, int], Index]:
        return winners if self.break_ties else first_winners

    @available_if(_calibrates)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Platt-scaled probabilities. Those of two classes rise strictly with the decision value.

        The predicted class has the greatest, unless there are class weights: those move the boundary, and
        the probabilities still describe the rows as they came.
        """
        self._require_fitted()
        if not len(self._sigmoids):
            raise NotFittedError("predict_proba is not available when fitted with probability=False")
        finish = partial(probabilities, sigmoids=self._sigmoids, how=self._reconciled, choose=self._choose)
        return self._apply(finish, X)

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
        """w for each pair, over ρ in a ν-SVM, with the linear kernel. Sparse after a fit on sparse rows."""
        self._require_fitted()
        if self._sparse and isinstance(function := self._scores.parts[0][0], LinearFunction):
            return self._like_X(
                function.columns.widen_rows(sparse.csr_array(function.weights.T * self._sign))
            )
        return self._like_X(super().coef_ * self._sign)

    @property
    def intercept_(self) -> Array:
        """b for each pair, over ρ in a ν-SVM."""
        return read_only(super().intercept_ * self._sign)

    @property
    def support_(self) -> np.ndarray:
        """The rows that have αᵢ > 0 in some pair, class by class."""
        return read_only(self._require_support().rows)

    @property
    def n_support_(self) -> np.ndarray:
        """How many support vectors each class has."""
        return read_only(self._require_support().counts)

    @property
    def support_vectors_(self) -> Any:
        """X[support_]; empty with a precomputed kernel."""
        vectors = self._require_support().vectors
        return shown(vectors, self._sparse or sparse.issparse(vectors))

    @property
    def dual_coef_(self) -> Any:
        """The support vectors' weights in the decision functions, laid out as in scikit-learn."""
        return self._like_X(self._require_support().weights * self._sign)

    @property
    def probA_(self) -> Array:
        """A in libsvm's P(a pair's first class) = 1 / (1 + exp(A·d + B)), with d positive for that class."""
        self._require_fitted()
        return read_only(-self._sigmoids[:, 0])

    @property
    def probB_(self) -> Array:
        """B in that formula. Both are empty unless `probability` is set."""
        self._require_fitted()
        return read_only(self._sigmoids[:, 1])

    def _require_support(self) -> Support:
        self._require_fitted()
        if self._support is None:
            raise AttributeError("This fit keeps no support vectors. See coef_, or solution_.alpha.")
        return self._support

    def _like_X(self, matrix: Any) -> Any:
        return shown(matrix, self._sparse)


def _first_class_positive(scores: Array, n_classes: int) -> Array:
    return scores[:, 0] if n_classes == 2 else -scores


def _solver_on_path(training: Training, trainer: Trainer, warm: WarmStart) -> JointSolver | None:
    """On a search's path, the one that fitted the last point."""
    solver = warm.take(JointSolver)
    if solver is None or solver.training is not training or solver.kernel != trainer.kernel:
        del solver
        solver = JointSolver.of(training, trainer.kernel)
    if solver is not None:
        warm.keep(solver)
    return solver


def _pair(training: Training, pair: int) -> tuple[Data, float]:
    """A pair's data, and its total weight in the caller's units."""
    classes = pairing(len(training.classes)).pairs[pair]
    return training.pair(*classes.tolist()), float(training.totals[classes].sum()) * float(training.unit)


def _fit_fold(trainer: Trainer, whole: Any, fold: Training) -> Scores:
    """The decision functions on part of the rows. `whole` is the `Joint` on them all, or a list of fits."""
    if isinstance(whole, Joint):
        solver = JointSolver.of(fold, trainer.kernel)
        if solver and (joint := solver.fit(trainer, WarmStart())).settled.all():
            return joint.scores
        whole = map(whole.fit, range(len(whole.factors)))
    fits: list[Fit] = list(whole)
    return pair_scores([trainer.fit_fold(*_pair(fold, pair), fit) for pair, fit in enumerate(fits)], fold)
