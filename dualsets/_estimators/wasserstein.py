"""The classifier with the least risk under the worst distribution near the sample."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._api.overwhelmed import epsilon_advice, epsilon_limit, only_side, tells_apart
from dualsets._api.progress import warn_unless_optimal
from dualsets._api.solve import solve_next
from dualsets._estimators.link import Link, choose_link
from dualsets._estimators.losses import require_smooth
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class
from dualsets._estimators.training import Training
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._losses.names import named_loss
from dualsets._model.spaces import ColumnSpace, Space, gram_of
from dualsets._model.spec import Spec
from dualsets._model.wasserstein import check_label_cost, wasserstein_spec
from dualsets._norms import dual_of
from dualsets._rows.distinct import count_distinct
from dualsets._rows.source import Data
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import FALLING, RISING, remembering, reused
from dualsets._utils.types import Array, Index
from dualsets._utils.validation import check_choice

# Where the optimum is f = 0, an f of this size chooses a class, and leaves the risk as it is.
_LEAN = 1e-12
# The share of the sampling noise in v that epsilon="auto" takes, without a kernel and with one.
_NOISE_SHARE, _KERNEL_NOISE_SHARE = 0.25, 0.4
# The share of the lighter class's labels that it lets the ball flip.
_FLIPPED_SHARE = 0.1


def automatic_epsilon(space: Space, label_cost: float, transport_norm: float) -> float:
    """¼·spread·√(P₊P₋/m) for m distinct rows, with 0.4 for a kernel, and at most label_cost·min(P₊, P₋)/10.

    With the logistic loss, w = 0 is optimal from ε = ‖v‖ up, where v is the gradient at w = 0. If the labels
    were noise, ‖v‖ would be about spread·√(P₊P₋/m). So the ball shrinks what noise could explain, and stays
    well below the limit wherever there is a signal.

    Without a kernel the spread is the transport norm of the columns' standard deviations, but no more than if
    all were the median, so that a few wide columns do not silence the rest.
    """
    space, masses = space.narrow, space.data.masses
    spread = space.spread
    if isinstance(space, ColumnSpace) and spread:
        scales, size = space._near_scales, dual_of(transport_norm, "transport_norm")._dual
        spread = min(size(scales), size((scales > 0) * np.median(scales[scales > 0])))
    noise = (spread or 1.0) * np.sqrt(masses.prod() / count_distinct(space.rows))
    share = _NOISE_SHARE if isinstance(space, ColumnSpace) else _KERNEL_NOISE_SHARE
    return float(min(share * noise, _FLIPPED_SHARE * label_cost * masses.min()))


def _is_auto(value: object) -> bool:
    return isinstance(value, str) and value == "auto"


class WassersteinClassifier(PairwiseClassifier):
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
    solution_: Any
    epsilon_: Any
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

    def _specify(self, data: Data, kernel: Kernel | None) -> tuple[Spec, float]:
        """A pair's problem, and its ε."""
        gram, epsilon, costs = gram_of(data, kernel), self.epsilon, (self.label_cost_, self.transport_norm)
        if isinstance(epsilon, str):
            epsilon = automatic_epsilon(Space.of(data, gram, centred=True), *costs)
        return wasserstein_spec(data, gram, self.loss_, epsilon, *costs, self.fit_intercept), float(epsilon)

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        spec, epsilon = self._specify(data, kernel)
        warm = self._warm_start(*data.classes.tolist())
        solution = solve_next(spec, warm, tol=self.tol, max_iter=self.max_iter, verbose=self.verbose)
        warn_unless_optimal(solution, self.tol)
        function, side = solution._function, 0
        if solution.overlap:
            if not function.intercept:
                function = heavier_class(function, data).scaled(_LEAN)
            side = int(np.sign(function.intercept))
        elif spec.adversary is not None and solution.status == "optimal":
            side = only_side(spec, solution)
        attributes = {
            "solution_": solution,
            "worst_case_risk_": solution.primal_value,
            "epsilon_": epsilon,
            "n_iter_": solution.n_iter,
            "_links": choose_link(spec, solution, calibrate=True),
            "_side": side,
        }
        return PairFit(function, attributes)

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        super()._fit_pairs(training, kernel)
        if (sides := np.atleast_1d(vars(self).pop("_side"))).any():
            warn(self._no_classifier(sides, training, kernel), OverlapWarning)

    def _no_classifier(self, sides: Index, training: Training, kernel: Kernel | None) -> str:
        """One warning for all the pairs that always predict one class. `sides` has its sign, and else 0."""
        lost = np.flatnonzero(sides)
        classes, pairs = training.classes, pairing(len(training.classes)).pairs[lost]
        tried: list[Spec] = []

        def specs() -> Iterator[Spec]:
            for pair in pairs.tolist():
                tried[:] = self._specify(training.pair(*pair), kernel)[:1]
                yield tried[0]

        def advise() -> str:
            limit = epsilon_limit(specs(), useful=tells_apart, rough=remembering())
            return epsilon_advice(limit, tried[0], 'class_weight="balanced", and leave epsilon at "auto"')

        # The limit takes a dozen fits, so a search finds it once a fold, and only roughly.
        others = self.loss_, self.label_cost_, self.transport_norm, self.fit_intercept
        advice = reused("epsilon advice", advise, training, kernel, *others)
        if len(classes) == 2:
            solutions = [self.solution_]
            outcome = f"Class {classes.tolist()[int(sides[0] > 0)]!r} is always predicted."
        else:
            solutions = [self.solution_[pair] for pair in lost]
            outcome = f"The pairs of classes that are not told apart: {classes[pairs].tolist()!r:.200}."
        nearly = "" if all(each.overlap for each in solutions) else " or nearly so beside b"
        epsilon = np.atleast_1d(self.epsilon_)[lost].max()
        cause = f"At epsilon={epsilon:g} the optimum is w = 0{nearly}, which classifies nothing."
        return f"{cause} {advice} {outcome}"

    @available_if(lambda self: require_smooth(self._stated_loss()))
    def predict_proba(self, X: ArrayLike) -> Array:
        """Class probabilities: a sigmoid of f, whose slope `fit` chose by approximate leave-one-out.

        They describe the population that the sample came from, and not the worst distribution.
        """
        check_is_fitted(self)
        return self._apply(Link.of(self.loss_, np.zeros(1), self._links).probabilities, X)
