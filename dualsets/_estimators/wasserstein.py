"""The classifier with the least risk under the worst distribution near the sample."""

from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._api.overwhelmed import only_side
from dualsets._api.progress import gap_bar, warn_unless_optimal
from dualsets._api.solve import solve_next
from dualsets._certificate.solution import Solution
from dualsets._estimators.balls import Balls
from dualsets._estimators.batched import Solved
from dualsets._estimators.joining import PairFit
from dualsets._estimators.link import Choice, Link, choose_link, shared_links
from dualsets._estimators.losses import require_smooth
from dualsets._estimators.pairwise import OneAgainstOne, heavier_class
from dualsets._estimators.schemes import Pairs
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._losses.names import named_loss
from dualsets._model.wasserstein import check_label_cost
from dualsets._solvers.settings import Settings
from dualsets._utils.errors import OverlapWarning, muted, warn
from dualsets._utils.reuse import FALLING, RISING
from dualsets._utils.types import Array
from dualsets._utils.validation import check_choice, check_number

# Where the optimum is f = 0, an f of this size chooses a class, and leaves the risk as it is.
_LEAN = 1e-12


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


class WassersteinClassifier(OneAgainstOne):
    """The classifier of a `WassersteinProblem`: the least risk under the worst distribution within `epsilon`.

    Moving a unit of mass costs ‖x − x′‖, plus `label_cost` if its label changes. Both are in X's units. With
    no arguments it is logistic regression over a ball whose radius follows the data. If the ball leaves no
    classifier, it warns with `OverlapWarning` and says what to change. More than two classes go one against
    one.

    Parameters
    ----------
    loss : Loss, "hinge", "logistic" or "auto"
        One whose slope is bounded. "auto" is "logistic" if `epsilon` is "auto", and "hinge" if it is given.
    epsilon : float or "auto"
        The ball's radius, or 0 for the sample alone. "auto" is ¼·spread·√(P₊P₋/m), for m distinct rows, the
        classes' shares P± of the weight, and the typical norm of the centred rows; with a kernel, 0.4 in
        place of ¼. It never lets more than a tenth of the lighter class be flipped.
    label_cost : float or "auto"
        The ball can flip a share epsilon/label_cost of the labels. With np.inf none changes. "auto" is np.inf
        if `epsilon` is "auto", and 1 if it is given.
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
    loss_ : Loss
    epsilon_, label_cost_ : float
        The problem that was solved. With more than two classes, `epsilon_` has an entry for each pair.
    n_iter_ : int
    """

    _path: ClassVar[dict[str, int]] = {"label_cost": RISING, "epsilon": FALLING}
    # What `choose_link` gave for each pair.
    _links: Any

    def __init__(
        self,
        loss: Loss | str = "auto",
        *,
        epsilon: float | str = "auto",
        label_cost: float | str = "auto",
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

    def _stated_loss(self) -> Loss | str:
        if _is_auto(self.loss):
            return "logistic" if _is_auto(self.epsilon) else "hinge"
        return self.loss

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        if isinstance(self.epsilon, str):
            check_choice("epsilon", self.epsilon, ["auto"])
        self.loss_ = named_loss(self._stated_loss())
        if _is_auto(self.label_cost):
            self.label_cost_ = np.inf if _is_auto(self.epsilon) else 1.0
        else:
            self.label_cost_ = check_label_cost(self.label_cost)
        return super()._prepare(training)

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        epsilon = None if _is_auto(self.epsilon) else check_number("epsilon", self.epsilon, allow_low=True)
        scheme, stated = Pairs(training), (self.label_cost_, self.transport_norm, self.fit_intercept)
        balls = Balls(scheme, kernel, self.loss_, epsilon, *stated)
        # The sign of the one class that a pair always predicts, by its number.
        lost: dict[int, int] = {}
        fit_one, together = partial(self._fit_one, balls, lost), None
        if self.max_iter is None:
            with gap_bar(self.verbose) as report, muted():
                tol = check_number("tol", self.tol)
                together = balls.solve_together(Settings(tol, None, self._warm_start(scheme.name), report))
        solution: Callable[[int], Solution]
        if together is None:
            self._keep(scheme, fits := scheme.each(fit_one))
            solutions = [fit.attributes["solution_"] for fit in fits]
            solution, risks = solutions.__getitem__, np.array([each.primal_value for each in solutions])
        else:
            self._keep_solved(solved := Solved.of(*together, tol, fit_one))
            solution, risks = solved.solution, solved.figures.primal_value.copy()
        self.epsilon_: Any = balls.epsilons if len(scheme) > 1 else balls.epsilons.item()
        self.worst_case_risk_: Any = risks if len(scheme) > 1 else risks.item()
        with muted():
            if len(scheme) > 1:
                self._links = _links(balls, solution)
            message = lost and _no_classifier(balls, lost, solution)
        if message:
            warn(message, OverlapWarning)

    def _fit_one(self, balls: Balls, lost: dict[int, int], number: int) -> PairFit:
        """It adds the pair to those that are `lost` if it always predicts one class."""
        spec, warm = balls.spec(number), self._warm_start(balls.scheme.name, number)
        solution = solve_next(spec, warm, tol=self.tol, max_iter=self.max_iter, verbose=self.verbose)
        warn_unless_optimal(solution, self.tol)
        function = solution._function
        if solution.overlap:
            if not function.intercept:
                function = heavier_class(function, spec.data).scaled(_LEAN)
            lost[number] = int(np.sign(function.intercept))
        elif (
            spec.adversary is not None
            and solution.status == "optimal"
            and (side := only_side(spec, solution))
        ):
            lost[number] = side
        attributes = {"solution_": solution, "n_iter_": solution.n_iter}
        if len(balls.scheme) == 1:
            attributes["_links"] = choose_link(spec, solution, calibrate=True)
        return PairFit(function, attributes)

    @available_if(lambda self: require_smooth(self._stated_loss()))
    def predict_proba(self, X: ArrayLike) -> Array:
        """Class probabilities: a sigmoid of f, whose slope `fit` chose by approximate leave-one-out.

        They describe the population that the sample came from, and not the worst distribution.
        """
        check_is_fitted(self)
        return self._apply(Link.of(self.loss_, np.zeros(1), self._links).probabilities, X)


def _links(balls: Balls, solution: Callable[[int], Solution]) -> Array:
    """A `Choice` for each pair. Many pairs share one, which is fitted to a sample of them."""
    if not balls.loss._smooth:
        return np.array(Choice())
    solved = {number: (balls.spec(number), solution(number)) for number in balls.sample}
    if len(solved) == len(balls.scheme):
        return np.array([choose_link(*each, calibrate=True) for each in solved.values()])
    return shared_links(solved, sizes=np.ones(len(balls.scheme)), against_rest=False)


def _no_classifier(balls: Balls, lost: dict[int, int], solution: Callable[[int], Solution]) -> str:
    """One warning for all the pairs that always predict one class."""
    numbers, scheme = [*lost], balls.scheme
    nearly = "" if all(solution(number).overlap for number in numbers) else " or nearly so beside b"
    epsilon = balls.epsilons[numbers].max()
    cause = f"At epsilon={epsilon:g} the optimum is w = 0{nearly}, which classifies nothing."
    outcome = scheme.concerns(numbers) or f" So {scheme.sides(0)[lost[0] > 0]} is always predicted."
    return f"{cause} {balls.advice(numbers)}{outcome}"
