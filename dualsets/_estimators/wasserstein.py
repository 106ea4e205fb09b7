"""The classifier with the least risk under the worst distribution near the sample."""

from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._api.overwhelmed import epsilon_limit, epsilon_too_large
from dualsets._api.progress import warn_unless_optimal
from dualsets._api.solve import solve_next
from dualsets._estimators.link import Link, choose_link
from dualsets._estimators.losses import implies_probabilities, named_loss
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class
from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._model.spaces import gram_of
from dualsets._model.spec import Spec
from dualsets._model.wasserstein import wasserstein_spec
from dualsets._rows.source import Data
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import FALLING, RISING, remembering, reused
from dualsets._utils.types import Array

# Where the optimum is f = 0, an f of this size chooses a class, and leaves the risk as it is.
_LEAN = 1e-12


class WassersteinClassifier(PairwiseClassifier):
    """The classifier of a `WassersteinProblem`: the least risk under the worst distribution within `epsilon`.

    Moving a unit of mass costs ‖x − x′‖, plus `label_cost` if its label changes. Both are in X's units, so
    standardize the columns first. If `epsilon` is so large that the optimum is w = 0, it warns with
    `OverlapWarning`, gives the limit and predicts one class. More than two classes go one against one.

    Parameters
    ----------
    loss : Loss, "hinge" or "logistic"
        One whose slope is bounded.
    epsilon : float
        The ball's radius.
    label_cost : float
        The ball can flip a share epsilon/label_cost of the labels. With np.inf none changes.
    transport_norm : 1, 2 or np.inf
        The norm of the moves. np.inf puts the ℓ₁ norm on w, and so gives coefficients that are exactly 0.
    kernel, gamma, degree, coef0
        As in scikit-learn's SVC. Mass then moves in the kernel's space, and `transport_norm` must be 2.
    fit_intercept : bool
    tol, max_iter, verbose
        As in `solve`.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights. The ball is around the weighted sample.

    Attributes
    ----------
    solution_ : Solution
    worst_case_risk_ : float
        The largest mean loss of this classifier over the ball.
    n_iter_ : int
    """

    _path: ClassVar[dict[str, int]] = {"label_cost": RISING, "epsilon": FALLING}
    solution_: Any
    # What `choose_link` gave for each pair.
    _links: Any

    def __init__(
        self,
        loss: Loss | str = "hinge",
        *,
        epsilon: float = 0.01,
        label_cost: float = 1.0,
        transport_norm: float = 2,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        fit_intercept: bool = True,
        tol: float = 1e-6,
        max_iter: int | None = None,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.epsilon = epsilon
        self.label_cost = label_cost
        self.transport_norm = transport_norm
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.fit_intercept = fit_intercept
        self.tol = tol
        self.max_iter = max_iter
        self.class_weight = class_weight
        self.verbose = verbose

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        self._loss = named_loss(self.loss)
        return super()._prepare(training)

    def _specify(self, data: Data, kernel: Kernel | None) -> Spec:
        ball = self.epsilon, self.label_cost, self.transport_norm
        return wasserstein_spec(data, gram_of(data, kernel), self._loss, *ball, self.fit_intercept)

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        spec = self._specify(data, kernel)
        warm = self._warm_start(*data.classes.tolist())
        solution = solve_next(spec, warm, tol=self.tol, max_iter=self.max_iter, verbose=self.verbose)
        warn_unless_optimal(solution, self.tol)
        function = solution._function
        if solution.overlap and not function.intercept:
            function = heavier_class(function, data).scaled(_LEAN)
        attributes = {"solution_": solution, "worst_case_risk_": solution.primal_value}
        link = choose_link(spec, solution, calibrate=False)
        return PairFit(function, attributes | {"n_iter_": solution.n_iter, "_links": link})

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        super()._fit_pairs(training, kernel)
        pairs = pairing(len(training.classes)).pairs
        solutions = self.solution_ if len(pairs) > 1 else [self.solution_]
        if lost := pairs[[solution.overlap for solution in solutions]].tolist():
            self._warn_of(lost, training, kernel)

    def _warn_of(self, lost: list[list[int]], training: Training, kernel: Kernel | None) -> None:
        """One warning for all the pairs whose optimum is w = 0."""
        specs = (self._specify(training.pair(*pair), kernel) for pair in lost)
        # The limit takes a dozen fits, so a search finds it once a fold, and only roughly.
        others = self._loss, self.label_cost, self.transport_norm, self.fit_intercept
        find = partial(epsilon_limit, specs, rough=remembering())
        limit = reused("epsilon limit", find, training, kernel, *others)
        if len(classes := training.classes) == 2:
            outcome = f"Class {classes.tolist()[int(self.intercept_[0] > 0)]!r} is always predicted."
        else:
            outcome = f"The pairs of classes that are not told apart: {classes[lost].tolist()!r:.200}."
        warn(f"{epsilon_too_large(self.epsilon, self.label_cost, limit)} {outcome}", OverlapWarning)

    @available_if(implies_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """The probabilities that the loss implies: P(+1|x) = ℓ′(f) / (ℓ′(f) + ℓ′(−f)).

        They are those of the worst distribution, and so lie nearer ½ than the sample's own.
        """
        check_is_fitted(self)
        return self._apply(Link.of(self._loss, np.zeros(1), self._links).probabilities, X)
