"""The classifier of any loss, or equally of its uncertainty sets."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._api.overwhelmed import PERTURBATION_TOO_LARGE, norm_penalty_too_large
from dualsets._api.progress import warn_unless_optimal
from dualsets._api.solve import solve_next
from dualsets._certificate.solution import Solution
from dualsets._estimators.error_bars import stated_radii
from dualsets._estimators.kernels import is_linear
from dualsets._estimators.link import Link, choose_link
from dualsets._estimators.losses import implies_probabilities, named_loss
from dualsets._estimators.pairwise import PairFit, PairwiseClassifier, heavier_class, name_pair
from dualsets._estimators.radius import check_columns, scale_radius
from dualsets._estimators.random_features import features_for
from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._kernels.gram import Gram
from dualsets._losses.base import Loss
from dualsets._losses.entropic import Logistic
from dualsets._losses.piecewise import Hinge
from dualsets._model.regularizers import NormPenalty, as_regularizer
from dualsets._model.spaces import Space, gram_of
from dualsets._model.spec import Spec
from dualsets._norms import L2, GroupNorm, as_norm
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
        times as much. In another `norm`, the spread is the dual norm of the columns' standard deviations.
    penalty : float, optional
        Adds penalty/2·‖w‖₂² to the objective in place of the ball.
    norm : 1, 2, np.inf or GroupNorm
        The norm of `radius` and `norm_penalty`. Coefficients that it removes are exactly 0.
    norm_penalty : float, optional
        Adds norm_penalty·‖w‖ in place of the ball. With `penalty` too, that is an elastic net.
    perturbation : float, optional
        How far every row may be from where it was seen, in X's units; or a factor of `fit`'s `error_bars`.
        It needs a monotone loss. Like another `norm`, it needs the linear kernel.
    perturbation_norm : 1, 2 or np.inf
        The norm of those moves. With error bars by entry, 2 gives ellipsoids and np.inf boxes.
    fit_margin : bool or "auto"
        Whether ρ is fitted. "auto" holds it at 0 where the problem would be unbounded: for plain Hinge and
        Logistic, and under `norm_penalty` alone.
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
    radius_ : float, or None with either penalty
    n_iter_ : int
    features_ : RandomFourierFeatures, if there are any
    """

    _path: ClassVar[dict[str, int]] = {
        "perturbation": FALLING,
        "radius": RISING,
        "penalty": FALLING,
        "norm_penalty": FALLING,
    }
    # With metadata routing on, error bars can be meant for no other step, so nobody need ask for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"error_bars": True}
    # What `choose_link` gave for each pair.
    _links: Any

    def __init__(
        self,
        loss: Loss | str = "truncated_quadratic",
        *,
        radius: float | str | None = "scale",
        penalty: float | None = None,
        norm: float | GroupNorm = 2,
        norm_penalty: float | None = None,
        perturbation: float | None = None,
        perturbation_norm: float = 2,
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
        self.norm = norm
        self.norm_penalty = norm_penalty
        self.perturbation = perturbation
        self.perturbation_norm = perturbation_norm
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

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        error_bars: ArrayLike | None = None,
    ) -> Self:
        """Fit to rows X and labels y. A weight of k counts as k copies of its row.

        `error_bars` say how far each row may be from where it was seen: one a row, one an entry (X's shape,
        dense or sparse) or one a column (1 × d). They are multiplied by `perturbation`, if it is given. They
        are in the units of the X that arrives here: a Pipeline's scaler does not rescale them.

        If it fails, the estimator stays as it was.
        """
        # Held only while the pairs are fitted. `_prepare` validates them.
        self._radii: Any = error_bars
        try:
            return super().fit(X, y, sample_weight)
        finally:
            del self._radii

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        self._loss = named_loss(self.loss)
        if isinstance(self.calibrate, str):
            check_choice("calibrate", self.calibrate, ["auto"])
        else:
            check_flag("calibrate", self.calibrate)
        self._radii = stated_radii(self, self._radii, training)
        training, kernel = super()._prepare(training)
        norm = as_norm(self.norm, training.X.shape[1])
        if kernel is not None and (self._radii is not None or norm != L2()):
            raise ValueError(
                f"{'A norm other than 2' if self._radii is None else 'A perturbation or error_bars'} needs "
                'kernel="linear": it is stated in X\'s columns, which neither a kernel nor its random '
                "features (n_components) keep. For robustness with a kernel, use WassersteinClassifier."
            )
        if self.n_components is None or kernel is None:
            return training, kernel
        self.features_ = features_for(self, kernel, training.X)
        X, features = training.X, self.features_._map
        held = not is_blocked(X) and X.shape[0] * features.n_components <= HELD_FEATURES
        return replace(training, X=features(X) if held else Mapped(X, features, features.n_components)), None

    def _require_blockwise(self) -> None:
        if self.n_components is None:
            super()._require_blockwise()
        if self.solver in OPTIONS.keys() - {"auto"}:
            refuse_blocked(f"solver={self.solver!r}")

    def _specify(self, data: Data, gram: Gram | None) -> Spec:
        fit_margin = self.fit_margin
        radius: float | str | None = "scale" if self.radius is None else self.radius
        if isinstance(fit_margin, str):
            check_choice("fit_margin", fit_margin, ["auto"])
            alone = isinstance(as_regularizer(None, self.penalty, self.norm_penalty), NormPenalty)
            fit_margin = not alone and self._loss not in (Hinge(), Logistic())
        if self.penalty is not None:
            radius = None
        elif isinstance(radius, str):
            check_choice("radius", radius, ["scale"])
            radius = self._scale_radius(data, gram, fit_margin) if self.norm_penalty is None else None
        return Spec.of(
            data,
            gram,
            self._loss,
            radius=radius,
            penalty=self.penalty,
            norm_penalty=self.norm_penalty,
            fit_margin=fit_margin,
            fit_intercept=self.fit_intercept,
            norm=self.norm,
            perturbation=self._radii,
            perturbation_norm=self.perturbation_norm,
        )

    def _scale_radius(self, data: Data, gram: Gram | None, fit_margin: bool) -> float:
        space, norm = Space.of(data, gram, centred=True), as_norm(self.norm, data.X.shape[1])
        return scale_radius(space, self._loss, fit_margin, norm, linear=is_linear(self.kernel))

    def _fit_pair(self, data: Data, kernel: Kernel | None) -> PairFit:
        spec = self._specify(data, gram_of(data, kernel))
        options: dict[str, Any] = {"random_state": self.random_state} if self.solver == "sgd" else {}
        solution = solve_next(
            spec,
            self._warm_start(*data.classes.tolist()),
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
        function, radius = solution._function, vars(spec.regularizer).get("radius")
        if solution.overlap:
            # With ρ fitted, a hinge's optimum has b = 0 as well, and so does not choose a class.
            if not (function.intercept or self._loss._smooth) or not spec.trivial.size:
                function = heavier_class(function, data)
            warn(_no_classifier(spec, solution, function.intercept), OverlapWarning)
        elif radius and self.radius in ("scale", None) and is_linear(self.kernel):
            check_columns(spec.space, function)
        attributes = {"solution_": solution, "radius_": radius, "n_iter_": solution.n_iter}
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
        return self._apply(Link.of(self._loss, self._margins, self._links).probabilities, X)


def _no_classifier(spec: Spec, solution: Solution, intercept: float) -> str:
    """Why the optimum is w = 0, and what to change."""
    pair, chosen = name_pair(spec.data), spec.data.classes.tolist()[int(intercept > 0)]
    if isinstance(spec.regularizer, NormPenalty) and not spec.trivial.size:
        cause = (
            f"The optimum is w = 0, since the margin is held at 0, where {spec.loss!r} "
            'costs nothing. Use loss="hinge", or give a radius in place of norm_penalty.'
        )
    elif spec.adversary is not None:
        cause = f"{PERTURBATION_TOO_LARGE} The same goes for error_bars, which no scaler rescales."
    elif not (cause := norm_penalty_too_large(spec, solution)):
        return (
            f"The uncertainty sets of {pair} overlap: the optimum is w = 0, and class {chosen!r} is always "
            "predicted. Try a nonlinear kernel, a smooth loss, or balanced class weights."
        )
    return f"{cause} Of {pair}, {chosen!r} is always predicted."
