"""The classifier of any loss, or equally of its uncertainty sets."""

from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._api.progress import warn_unless_optimal
from dualsets._api.solve import solve_next
from dualsets._estimators.kernels import is_linear
from dualsets._estimators.link import Link, choose_link
from dualsets._estimators.losses import implies_probabilities, named_loss
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class, name_pair, winners
from dualsets._estimators.probability import agree_with, couple
from dualsets._estimators.radius import scale_radius
from dualsets._estimators.random_features import features_for
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._losses.entropic import Logistic
from dualsets._losses.piecewise import Hinge
from dualsets._model.spaces import Space, gram_of
from dualsets._model.spec import Spec
from dualsets._rows.base import Mapped, refuse_blocked
from dualsets._rows.source import Data, is_blocked
from dualsets._solvers.table import OPTIONS
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.reuse import FALLING, RISING
from dualsets._utils.types import Array
from dualsets._utils.validation import check_choice, check_flag

# Random features are held whole up to this many entries, which is 256 MB, and beyond it made by blocks.
HELD_FEATURES = 2**25


class UncertaintySetClassifier(PairwiseClassifier):
    """The classifier of a `Problem`: min −2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)) subject to ‖w‖ ≤ radius.

    Equally, the one that best separates the loss's two uncertainty sets. If the optimum is w = 0 it warns
    with `OverlapWarning` and predicts one class. More than two classes go one against one.

    Parameters
    ----------
    loss : Loss, or "truncated_quadratic", "quadratic", "exponential", "logistic" or "hinge"
    radius : float or "scale"
        "scale" is 8·m^¼ / (4P₊P₋·spread), for m distinct rows, the classes' shares P± of the weight, and
        the RMS norm of the centred rows in the kernel's space. For hinge, logistic and exponential losses,
        and with ρ held, it is 3·m^¼ / (√(4P₊P₋)·spread). A linear fit with d > m columns takes √(d/m)
        times as much.
    penalty : float, optional
        Adds penalty/2·‖w‖² to the objective in place of the ball.
    fit_margin : bool or "auto"
        Whether ρ is fitted. "auto" holds it at 0 only for plain Hinge and Logistic, which would be unbounded.
    fit_intercept : bool
    kernel, gamma, degree, coef0
        As in scikit-learn's SVC, and also "laplacian" or one of this library's kernels.
    n_components : int, optional
        Solve exactly on this many random features of the RBF or Laplacian kernel. `solution_` and `coef_`
        are then in the coordinates of `features_`. The linear kernel ignores it.
    solver, tol, max_iter, verbose
        As in `solve`.
    calibrate : bool or "auto"
        Whether `predict_proba` is a fitted sigmoid of f, and not what the loss implies. "auto" fits one for
        the quadratic and the truncated quadratic loss.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.
    random_state : int, RandomState or None
        Seeds the random features and solver="sgd".

    Attributes
    ----------
    solution_ : Solution
    radius_ : float, or None with a penalty
    n_iter_ : int
    features_ : RandomFourierFeatures, if there are any
    """

    _path: ClassVar[dict[str, int]] = {"radius": RISING, "penalty": FALLING}
    # What `choose_link` gave for each pair.
    _links: Any

    def __init__(
        self,
        loss: Loss | str = "truncated_quadratic",
        *,
        radius: float | str | None = "scale",
        penalty: float | None = None,
        fit_margin: bool | str = "auto",
        fit_intercept: bool = True,
        kernel: Any = "linear",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_components: int | None = None,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int | None = None,
        calibrate: bool | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.radius = radius
        self.penalty = penalty
        self.fit_margin = fit_margin
        self.fit_intercept = fit_intercept
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_components = n_components
        self.solver = solver
        self.tol = tol
        self.max_iter = max_iter
        self.calibrate = calibrate
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        self._loss = named_loss(self.loss)
        if isinstance(self.calibrate, str):
            check_choice("calibrate", self.calibrate, ["auto"])
        else:
            check_flag("calibrate", self.calibrate)
        training, kernel = super()._prepare(training)
        if self.n_components is None or kernel is None:
            return training, kernel
        self.features_ = features_for(self, kernel)
        X, features = training.X, self.features_._map
        held = not is_blocked(X) and X.shape[0] * features.n_components <= HELD_FEATURES
        return replace(training, X=features(X) if held else Mapped(X, features, features.n_components)), None

    def _require_blockwise(self) -> None:
        if self.n_components is None:
            super()._require_blockwise()
        if self.solver in OPTIONS.keys() - {"auto"}:
            refuse_blocked(f"solver={self.solver!r}")

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        gram, fit_margin = gram_of(data, kernel), self.fit_margin
        if isinstance(fit_margin, str):
            check_choice("fit_margin", fit_margin, ["auto"])
            fit_margin = self._loss not in (Hinge(), Logistic())
        radius = None if self.penalty is not None else "scale" if self.radius is None else self.radius
        if isinstance(radius, str):
            check_choice("radius", radius, ["scale"])
            space = Space.of(data, gram, centred=True)
            radius = scale_radius(space, self._loss, fit_margin, linear=is_linear(self.kernel))
        spec = Spec.of(
            data,
            gram,
            self._loss,
            radius=radius,
            penalty=self.penalty,
            fit_margin=fit_margin,
            fit_intercept=self.fit_intercept,
        )
        options: dict[str, Any] = {"random_state": self.random_state} if self.solver == "sgd" else {}
        solution = solve_next(
            spec,
            solver=check_choice("solver", self.solver, OPTIONS),
            tol=self.tol,
            max_iter=self.max_iter,
            verbose=self.verbose,
            **options,
        )
        warn_unless_optimal(solution, self.tol)
        if hasattr(self, "features_"):
            # Its sets would keep every row's features.
            solution = replace(solution, _spec=None)
        function = solution._function
        if solution.overlap:
            # With ρ fitted, a hinge's optimum has b = 0 as well, and so does not choose a class.
            if not (function.intercept or self._loss._smooth) or not spec.trivial.size:
                function = heavier_class(function, data)
            warn(
                f"The uncertainty sets of {name_pair(data)} overlap: the optimum is w = 0, and class "
                f"{data.classes.tolist()[int(function.intercept > 0)]!r} is always predicted. Try a "
                "nonlinear kernel, a smooth loss, or balanced class weights.",
                OverlapWarning,
            )
        attributes = {"solution_": solution, "radius_": radius and float(radius), "n_iter_": solution.n_iter}
        return PairFit(function, attributes | {"_links": choose_link(spec, solution, self.calibrate)})

    def _finish(self, training: Training, fits: list[PairFit]) -> None:
        self._margins = np.array([fit.attributes["solution_"].margin for fit in fits])
        if hasattr(self, "features_"):
            self._scores = replace(self._scores, features=self.features_._map)

    @available_if(implies_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Class probabilities, which are never 0 or 1. The predicted class always has the greatest.

        A loss implies P(+1|x) = ℓ′(ρ + f) / (ℓ′(ρ + f) + ℓ′(ρ − f)). With `calibrate` it is a sigmoid of f,
        whose slope `fit` chose by approximate leave-one-out.
        """
        check_is_fitted(self)
        return self._apply(partial(_probabilities, link=Link.of(self._loss, self._margins, self._links)), X)


def _probabilities(scores: Array, n_classes: int, link: Link) -> Array:
    return agree_with(couple(link(scores), n_classes), winners(scores, n_classes), scores.any(axis=1))
