"""The classifier of any loss, or equally of its uncertainty sets."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dualsets._api.progress import gap_bar, warn_unless_optimal
from dualsets._api.solve import solve_next
from dualsets._certificate.verdict import MEETING
from dualsets._estimators.batched import Layout, Solved
from dualsets._estimators.constraints import stated_constraints
from dualsets._estimators.error_bars import stated_radii
from dualsets._estimators.kernels import is_linear
from dualsets._estimators.link import Link, choose_link
from dualsets._estimators.losses import implies_probabilities
from dualsets._estimators.pairwise import OneAgainstOne, PairFit, heavier_class, lightened
from dualsets._estimators.problems import Problems, fits_margin
from dualsets._estimators.radius import flat_point
from dualsets._estimators.random_features import features_for
from dualsets._estimators.schemes import named_scheme
from dualsets._estimators.training import ByRow, Training
from dualsets._kernels.functions import Kernel
from dualsets._losses.base import Loss
from dualsets._losses.names import named_loss
from dualsets._model.batch import Batch
from dualsets._model.regularizers import NormPenalty, as_regularizer
from dualsets._model.reweighted import check_reweighting
from dualsets._model.spaces import RESOLUTION
from dualsets._norms import L2, GroupNorm, as_norm
from dualsets._rows.base import Mapped, refuse_blocked
from dualsets._rows.source import is_blocked
from dualsets._rows.subgroups import subgroup_codes
from dualsets._sets.reweighting import Reweighting
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import OPTIONS, drive_batch
from dualsets._utils.errors import OverlapWarning, muted, warn
from dualsets._utils.reuse import FALLING, RISING
from dualsets._utils.types import Array
from dualsets._utils.validation import check_choice, check_flag, check_number

# Random features are held whole up to this many entries, which is 256 MB, and beyond it made by blocks.
HELD_FEATURES = 2**25


class UncertaintySetClassifier(OneAgainstOne):
    """The classifier of a `Problem`: min −2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)) subject to ‖w‖ ≤ radius.

    Equally, the one that best separates the loss's two uncertainty sets. If the optimum is w = 0 it warns
    with `OverlapWarning` and predicts one class.

    Parameters
    ----------
    loss : Loss, or "truncated_quadratic", "quadratic", "exponential", "logistic" or "hinge"
    radius : float or "scale"
        "scale" chooses it from the data, by leave-one-out on a sample of the rows. It follows X's units, and
        takes no account of a perturbation, a reweighting or constraints.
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
    reweighting : CVaR, ChiSquare, KL, TotalVariation, Divergence or WorstGroup, optional
        Minimize the worst mean of the losses over this set of weights on the rows, or on `fit`'s `subgroups`.
    constraints : scipy.optimize.Bounds or LinearConstraint, a list of them, or a function that returns those
        Limits on w, which must allow w = 0. They need two classes and the linear kernel. A function is called
        with `fit`'s X and y, and with `sample_weight` and `subgroups` if it names them.
    fit_margin : bool or "auto"
        Whether ρ is fitted. "auto" holds it at 0 where the problem would be unbounded: for a loss whose slope
        stays too small, such as Hinge and Logistic, and under `norm_penalty` alone. So does a reweighting,
        and so do unequal classes against the rest with radius="scale".
    fit_intercept : bool
    multi_class : "auto", "ovo" or "ovr"
        One against one, or one against the rest. "auto" takes the second for the linear kernel if X has at
        least as many columns as classes, and a pair of classes has fewer than two rows a column.
    kernel, gamma, degree, coef0
        As in scikit-learn's SVC, and also "laplacian" or one of this library's kernels.
    n_components : int, optional
        Solve exactly on this many random features of the RBF or Laplacian kernel. `solution_` and `coef_`
        are then in the coordinates of `features_`. The linear kernel ignores it.
    solver, tol, max_iter, verbose
        As in `solve`.
    calibrate : bool or "auto"
        Whether `predict_proba` is a fitted sigmoid of f, and not what the loss implies. "auto" fits one,
        except for a linear model of two classes whose loss is nowhere flat, such as the logistic, with ρ held
        or the regularization stated.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights.
    random_state : int, RandomState or None
        Seeds the random features and solver="sgd".

    Attributes
    ----------
    multi_class_ : "ovo" or "ovr"
        With more than two classes, the next three hold one value for each pair, or for each class.
    solution_ : Solution
    radius_ : float, or None with either penalty
    n_iter_ : int
    features_ : RandomFourierFeatures, if there are any
    """

    _path: ClassVar[dict[str, int]] = {
        "perturbation": FALLING,
        "reweighting__epsilon": RISING,
        "reweighting__share": FALLING,
        "radius": RISING,
        "penalty": FALLING,
        "norm_penalty": FALLING,
    }
    # With metadata routing on, these can be meant for no other step, so nobody need ask for them.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"error_bars": True, "subgroups": True}
    # A `Choice` of link for each decision function.
    _links: Any

    def __init__(
        self,
        loss: Loss | str = "truncated_quadratic",
        *,
        radius: float | str = "scale",
        penalty: float | None = None,
        norm: float | GroupNorm = 2,
        norm_penalty: float | None = None,
        perturbation: float | None = None,
        perturbation_norm: float = 2,
        reweighting: Reweighting | None = None,
        constraints: Any = None,
        fit_margin: bool | str = "auto",
        fit_intercept: bool = True,
        multi_class: str = "auto",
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
        self.reweighting = reweighting
        self.constraints = constraints
        self.fit_margin = fit_margin
        self.fit_intercept = fit_intercept
        self.multi_class = multi_class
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
        subgroups: ArrayLike | None = None,
    ) -> Self:
        """Fit to rows X and labels y. A weight of k counts as k copies of its row.

        `error_bars` say how far each row may be from where it was seen: one a row, one an entry (X's shape,
        dense or sparse) or one a column (1 × d, or a Series by column name). They are multiplied by
        `perturbation`, if it is given. They are in the units of the X that arrives here: after a
        StandardScaler, pass them divided by its `scale_`.

        `subgroups` give each row a label. A `reweighting` then moves weight between whole groups.

        If it fails, the estimator stays as it was.
        """
        constraints = stated_constraints(
            self.constraints, X, y, sample_weight=sample_weight, subgroups=subgroups
        )
        return self._fit(X, y, sample_weight, ByRow(error_bars, subgroups, constraints))

    def _prepare(self, training: Training) -> tuple[Training, Kernel | None]:
        self._loss = named_loss(self.loss)
        _flag_or_auto("calibrate", self.calibrate)
        check_choice("multi_class", self.multi_class, ["auto", "ovo", "ovr"])
        check_choice("solver", self.solver, OPTIONS)
        radii, subgroups = stated_radii(self, training.by_row.error_bars, training), training.by_row.subgroups
        grouped = check_reweighting(self.reweighting) is not None and subgroups is not None
        codes = subgroup_codes(subgroups, training.X.shape[0]) if grouped else None
        by_row = ByRow(radii, codes, training.by_row.constraints)
        if by_row.constraints is not None:
            self._require_constrainable(training)
        training, kernel = super()._prepare(training.with_rows(by_row))
        norm = as_norm(self.norm, training.X.shape[1])
        if kernel is not None and (radii is not None or norm != L2()):
            raise ValueError(
                f"{'A norm other than 2' if radii is None else 'A perturbation or error_bars'} needs "
                'kernel="linear": it is stated in X\'s columns, which neither a kernel nor its random '
                "features (n_components) keep. For robustness with a kernel, use WassersteinClassifier."
            )
        if self.n_components is None or kernel is None:
            return training, kernel
        self.features_ = features_for(self, kernel, training.X)
        X, features = training.X, self.features_._map
        held = not is_blocked(X) and X.shape[0] * features.n_components <= HELD_FEATURES
        return replace(training, X=features(X) if held else Mapped(X, features, features.n_components)), None

    def _require_constrainable(self, training: Training) -> None:
        if not is_linear(self.kernel):
            raise ValueError(
                'constraints need kernel="linear": they are stated in X\'s columns, which neither a kernel '
                "nor its random features (n_components) keep."
            )
        if len(training.classes) > 2:
            raise ValueError(
                f"constraints need two classes, and y has {len(training.classes)}: a sign means nothing "
                "until it is said which class is positive. Fit each pair with its own constraints."
            )

    @property
    def _takes_single(self) -> bool:
        return is_linear(self.kernel) and isinstance(self.solver, str) and self.solver == "auto"

    def _require_blockwise(self) -> None:
        if self.n_components is None:
            super()._require_blockwise()
        if self.solver in OPTIONS.keys() - {"auto"}:
            refuse_blocked(f"solver={self.solver!r}")

    def _check_classes(self, training: Training) -> None:
        """The limit depends on the scheme, which checks it."""

    def _problems(self, training: Training, kernel: Kernel | None) -> Problems:
        scheme = named_scheme(self.multi_class, training, linear=is_linear(self.kernel))
        fit_intercept = check_flag("fit_intercept", self.fit_intercept)
        penalized = self.penalty is not None or self.norm_penalty is not None
        if scale := isinstance(self.radius, str) or (self.radius is None and not penalized):
            check_choice("radius", self.radius, ["scale"])
        chooses = scale and not penalized
        if (fit_margin := _flag_or_auto("fit_margin", self.fit_margin)) is None:
            alone = isinstance(as_regularizer(None, self.penalty, self.norm_penalty), NormPenalty)
            held = alone or self.reweighting is not None
            fit_margin = not held and fits_margin(self._loss, fit_intercept, scheme, chooses_radius=chooses)
        radius = None if scale or self.penalty is not None else self.radius
        stated = {
            "fit_margin": fit_margin,
            "fit_intercept": fit_intercept,
            "perturbation": training.by_row.error_bars,
            "subgroups": training.by_row.subgroups,
            "constraints": training.by_row.constraints,
        }
        same = "penalty", "norm_penalty", "norm", "perturbation_norm", "reweighting"
        stated |= {name: getattr(self, name) for name in same}
        return Problems(scheme, kernel, self._loss, stated, radius, chooses_radius=chooses)

    def _fit_pairs(self, training: Training, kernel: Kernel | None) -> None:
        problems = self._problems(training, kernel)
        scheme, fit_one = problems.scheme, partial(self._fit_one, problems)
        tol = check_number("tol", self.tol)
        if self.solver == "auto" and self.max_iter is None and (batch := problems.batch(tol)):
            solved = self._fit_batch(*batch, tol, fit_one)
            fits, solution, self._margins = solved.single, solved.solution, solved.figures.margin
        else:
            fits = dict(enumerate(scheme.each(fit_one)))
            self._keep(scheme, [*fits.values()])
            solutions = [fit.attributes["solution_"] for fit in fits.values()]
            solution, self._margins = (
                lambda number: solutions[number],
                np.array([each.margin for each in solutions]),
            )
        self.multi_class_ = "ovr" if "ovr" in (scheme.name, self.multi_class) else "ovo"
        if len(scheme) > 1:
            self._links = problems.links(solution, self._calibrates(problems)) if self._loss._smooth else ()
        if hasattr(self, "features_"):
            self._scores = replace(self._scores, features=self.features_._map)
        if lost := {number: solution(number) for number in fits if solution(number).overlap}:
            with muted():
                message = problems.why_constant(lost, self._scores.intercepts, self.perturbation)
            warn(message, OverlapWarning)

    def _fit_batch(
        self, layout: Layout, batch: Batch, tol: float, fit_one: Callable[[int], PairFit]
    ) -> Solved:
        with gap_bar(self.verbose) as report:
            settings = Settings(tol, None, self._warm_start(layout.scheme.name), report)
            found = drive_batch(batch, settings, MEETING if layout.kernel is None else RESOLUTION)
        self._keep_solved(solved := Solved.of(layout, found, tol, fit_one))
        self.radius_ = batch.strengths.copy() if batch.ball else [None] * len(layout.scheme)
        return solved

    def _calibrates(self, problems: Problems) -> bool:
        """What a loss implies has ties where the loss is flat, and is timid with a kernel or many classes.

        With ρ fitted, a radius that suits the boundary may make it far too sure.
        """
        if not self._loss._smooth:
            return False
        if (stated := _flag_or_auto("calibrate", self.calibrate)) is not None:
            return stated
        if problems.chooses_radius and problems.stated["fit_margin"]:
            return True
        return len(problems.scheme) > 1 or not is_linear(self.kernel) or flat_point(self._loss) > -np.inf

    def _fit_one(self, problems: Problems, number: int) -> PairFit:
        spec = problems.spec(number)
        options: dict[str, Any] = {"random_state": self.random_state} if self.solver == "sgd" else {}
        solution = solve_next(
            spec,
            self._warm_start(problems.scheme.name, number),
            solver=self.solver,
            tol=self.tol,
            max_iter=self.max_iter,
            verbose=self.verbose,
            **options,
        )
        warn_unless_optimal(solution, self.tol)
        if hasattr(self, "features_") or len(problems.scheme) > 1:
            # Its sets would keep every row's features, or a copy of the rows for each problem.
            solution = lightened(solution)
        function, radius = solution._function, vars(spec.regularizer).get("radius")
        # With ρ fitted, a hinge's optimum has b = 0 as well, and so does not choose a class.
        if solution.overlap and (not (function.intercept or self._loss._smooth) or not spec.trivial.size):
            function = heavier_class(function, spec.data)
        attributes = {"solution_": solution, "radius_": radius, "n_iter_": solution.n_iter}
        if len(problems.scheme) == 1:
            attributes["_links"] = tuple(choose_link(spec, solution, self._calibrates(problems)))
        return PairFit(function, attributes)

    @property
    def _against_rest(self) -> bool:
        return self.multi_class_ == "ovr" and len(self.classes_) > 2

    @available_if(implies_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Class probabilities, which are never 0 or 1. The predicted class always has the greatest.

        A loss implies P(+1|x) = ℓ′(ρ + f) / (ℓ′(ρ + f) + ℓ′(ρ − f)). With `calibrate` it is a sigmoid of f,
        which `fit` chose by approximate leave-one-out, or one against the rest a softmax.
        """
        check_is_fitted(self)
        link = Link.of(self._loss, self._margins, self._links)
        return self._apply(link.probabilities_against_rest if self._against_rest else link.probabilities, X)


def _flag_or_auto(name: str, value: bool | str) -> bool | None:
    """None for "auto"."""
    if isinstance(value, str):
        check_choice(name, value, ["auto"])
        return None
    return check_flag(name, value)
