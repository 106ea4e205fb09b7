"""The streaming classifier."""

from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from dualsets._estimators.base import KernelClassifier
from dualsets._estimators.kernels import is_linear, training_kernel
from dualsets._estimators.link import LEAST_PROBABILITY, Choice, Link
from dualsets._estimators.losses import implies_probabilities
from dualsets._estimators.radius import flat_point
from dualsets._estimators.random_features import features_for
from dualsets._estimators.streaming.checks import check_problem, check_result
from dualsets._estimators.streaming.chunk import chunk_of
from dualsets._estimators.streaming.learner import Learner
from dualsets._estimators.streaming.order import LabelOrder
from dualsets._estimators.streaming.temperature import Temperature
from dualsets._estimators.training import Training, fresh_fit
from dualsets._estimators.votes import decisions, greatest, own_scores, winners
from dualsets._estimators.width import check_width, suited_kernel
from dualsets._losses.base import Loss
from dualsets._losses.entropic import Exponential, Logistic
from dualsets._losses.names import named_loss
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import Penalty
from dualsets._solvers.sgd.rule import Rule, Schedule
from dualsets._solvers.sgd.stream import generator_of
from dualsets._utils.errors import warn
from dualsets._utils.types import Array, Index
from dualsets._utils.validation import check_choice, check_count, check_flag, check_number


def _can_stream(estimator: Any) -> bool:
    if isinstance(estimator.kernel, str) and estimator.kernel == "precomputed":
        raise AttributeError("A precomputed kernel has a column for every training row, so it cannot stream.")
    return True


class KernelSGDClassifier(KernelClassifier):
    """Averaged SGD on  −2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)) + penalty/2·‖w‖²,  one row at a time.

    ::

        wₜ₊₁ = (1 − ηₜ·penalty)·wₜ + ηₜ·ℓ′(ρ − yₜfₜ(xₜ))·yₜ·φ(xₜ),      w̄ₜ₊₁ = (1 − sₜ)·w̄ₜ + sₜ·wₜ₊₁

    It predicts with the average w̄, and gives no certificate. More than two classes go one against the rest.
    A memory-mapped or Dask X streams. Divergence raises FloatingPointError, and a call that fails changes
    nothing.

    Parameters
    ----------
    loss : Loss, or "logistic", "hinge", "truncated_quadratic", "quadratic" or "exponential"
    penalty : float
    kernel, gamma, degree, coef0
        As in scikit-learn's SVC, and also "laplacian". `partial_fit` takes gamma="scale" from its first rows.
        Where columns of unequal means or a few far rows make that width far too great, "scale" ignores them.
    n_components : int or None
        The number of random features φ, for "rbf" and "laplacian". None is SGD in the kernel's own space,
        φ(x) = k(x, ·), which stores up to 500,000 rows. The linear kernel ignores it.
    epochs : int
        The passes that `fit` makes. `partial_fit` makes one.
    fit_margin, fit_intercept : bool
        Whether ρ and b are fitted, or held at 0. NuHinge needs ρ.
    shuffle : bool
        Whether each pass takes its rows in a new random order.
    step_offset : float or "auto"
        A number gives ηₜ = 2/(penalty·(offset + t)) and sₜ = 2(offset + t)/((t + 1)(2·offset + t)). "auto"
        takes proximal steps whose length adapts to the gradients, and sₜ = 4/(t + 3).
    step_size, averaging : function of t = 1, 2, ..., optional
        Replace ηₜ and sₜ.
    calibrate : bool or "auto"
        Whether probabilities are softmax(a·f), with a fitted to rows that were left out, or those that the
        loss implies. "auto" calibrates, except a linear model of two classes with the logistic or the
        exponential loss.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights. `partial_fit` needs a dict.
    random_state : int, RandomState or None
        Seeds the features and the shuffles.
    verbose : bool
        Show a progress bar.

    Attributes
    ----------
    features_ : RandomFourierFeatures, or None if there are none
    coef_, intercept_, margin_ : arrays
        The averaged w, b and ρ: one for two classes, or else one a class. `coef_` needs coordinates.
    t_ : int
        The steps taken so far.
    """

    _order: LabelOrder
    _temperature: Temperature | None

    def __init__(
        self,
        loss: Loss | str = "logistic",
        *,
        penalty: float = 1e-4,
        kernel: Any = "rbf",
        gamma: float | str = "scale",
        degree: int = 3,
        coef0: float = 0.0,
        n_components: int | None = 1024,
        epochs: int = 5,
        fit_margin: bool = False,
        fit_intercept: bool = True,
        shuffle: bool = True,
        step_offset: float | str = "auto",
        step_size: Schedule | None = None,
        averaging: Schedule | None = None,
        calibrate: bool | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.penalty = penalty
        self.kernel = kernel
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_components = n_components
        self.epochs = epochs
        self.fit_margin = fit_margin
        self.fit_intercept = fit_intercept
        self.shuffle = shuffle
        self.step_offset = step_offset
        self.step_size = step_size
        self.averaging = averaging
        self.calibrate = calibrate
        self.class_weight = class_weight
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> Self:
        """Start afresh, and make `epochs` passes. A weight multiplies its row's gradient."""
        with fresh_fit(self):
            rule, epochs = self._rule(), check_count("epochs", self.epochs)
            training = Training.of(self, X, y, sample_weight)
            check_problem(rule, training.totals)
            learner = self._start(training, rule)
            blank = learner.copy()
            self._learn(learner, training, rule, epochs)
            check_result(learner, training, rule)
            if self._temperature is not None:
                refit = partial(self._refit, blank, rule, epochs)
                self._temperature = self._temperature.fitted(learner, training, refit)
            # `Training` rescales the weights, and a later `partial_fit` brings them in the user's units.
            learner.descent.weight = epochs * training.unit * float(training.totals.sum())
        return self

    @available_if(_can_stream)
    def partial_fit(
        self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: Any = None
    ) -> Self:
        """Go on with one pass over these rows. The first call needs `classes`, all the labels there will be.

        Shuffling reaches only the rows of one call, so it warns if the calls come sorted by label.
        """
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_")}
        with fresh_fit(self):
            self.__dict__.update(fitted)
            rule, training = self._rule(), chunk_of(self, X, y, classes, sample_weight)
            # The classes' shares are not known in advance, and equal ones ask least of the loss.
            check_problem(rule, np.ones(len(training.classes)))
            learner = self._learner.copy() if fitted else self._start(training, rule)
            if self._temperature is not None:
                scores = self._scores if fitted else None
                self._temperature = self._temperature.streamed(scores, learner.descent.t, training)
            self._learn(learner, training, rule, 1)
        return self

    def _rule(self) -> Rule:
        offset: float | None = None
        if isinstance(self.step_offset, str):
            check_choice("step_offset", self.step_offset, ["auto"])
        else:
            offset = check_number("step_offset", self.step_offset, allow_low=True)
        fitted = check_flag("fit_margin", self.fit_margin), check_flag("fit_intercept", self.fit_intercept)
        penalty = Penalty(check_number("penalty", self.penalty))
        return Rule(named_loss(self.loss), Offsets(*fitted), penalty, offset, self.step_size, self.averaging)

    def _start(self, training: Training, rule: Rule) -> Learner:
        kernel = training_kernel(self, training)
        self.classes_, self._clips = training.classes, True
        self._order, self._temperature = LabelOrder.start(len(self.classes_)), self._blank_temperature(rule)
        if kernel is None or self.n_components is None:
            self.features_, space = None, suited_kernel(self, kernel, training.X, training.sample_weight)
            return Learner.start(training, space, rule, generator_of(self.random_state))
        self.features_ = features_for(self, kernel, training.X, training.sample_weight)
        return Learner.start(training, self.features_._map, rule, generator_of(self.random_state))

    def _blank_temperature(self, rule: Rule) -> Temperature | None:
        """None if the probabilities are to come from the loss's slopes."""
        if not isinstance(self.calibrate, str):
            return Temperature() if check_flag("calibrate", self.calibrate) and rule.loss._smooth else None
        check_choice("calibrate", self.calibrate, ["auto"])
        sigmoid = rule.loss in (Logistic(), Exponential())
        held = sigmoid and len(self.classes_) == 2 and is_linear(self.kernel)
        return Temperature(held) if rule.loss._smooth else None

    def _learn(self, learner: Learner, training: Training, rule: Rule, epochs: int) -> None:
        shuffle, order, first = check_flag("shuffle", self.shuffle), self._order, not learner.descent.t

        def report(count: int, codes: Index) -> None:
            bar.update(count)
            self._order = self._order.after(codes)

        with self._bar("dualsets", epochs * training.X.shape[0]) as bar:
            indefinite = learner.learn(training, rule, epochs, shuffle, report)
        self._learner, self._scores, self._loss, self.t_ = (
            learner,
            learner.scores(),
            rule.loss,
            learner.descent.t,
        )
        self.intercept_, self.margin_ = self._scores.intercepts.copy(), learner.margins
        self._order.warn_since(order, self.classes_)
        if first and indefinite:
            warn(
                "The kernel is indefinite (not positive semidefinite), so the problem is not convex and SGD "
                "need not converge. Use a positive semidefinite kernel such as RBF.",
                ConvergenceWarning,
            )
        if first and self.kernel not in ("rbf", "laplacian"):
            check_width(self, training.X, training.weights)

    def _refit(self, blank: Learner, rule: Rule, epochs: int, training: Training) -> Learner:
        """The same fit, on rows of which some have lost their weight."""
        learner = blank.copy()
        with self._bar("calibrating", epochs * training.X.shape[0]) as bar:
            learner.learn(training, rule, epochs, self.shuffle, lambda count, _: bar.update(count))
        return learner

    def _bar(self, name: str, total: int) -> tqdm:
        return tqdm(total=total, desc=name, unit=" rows", unit_scale=True, disable=not self.verbose)

    def decision_function(self, X: ArrayLike) -> Array:
        """f(x), positive for `classes_[1]`. With more classes, each one's f against the rest."""
        return self._apply(decisions if self._is_binary() else own_scores, X)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row."""
        return self._predict(winners if self._is_binary() else greatest, X)

    def _is_binary(self) -> bool:
        self._require_fitted()
        return len(self.classes_) == 2

    @available_if(implies_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """Each class's probability. The predicted class always has the greatest.

        Calibrated, they are softmax(a·f). Otherwise P(+1|x) = ℓ′(ρ + f) / (ℓ′(ρ + f) + ℓ′(ρ − f)), with more
        classes scaled to sum to 1, and where a loss implies 0 or 1 they stop 1/(t + 2) short.
        """
        check_is_fitted(self)
        if self._temperature is not None:
            choice = Choice(self._temperature.slope(self._loss, float(self._learner.margins.mean())))
        else:
            least = 1 / (self.t_ + 2) if np.isfinite(flat_point(self._loss)) else LEAST_PROBABILITY
            choice = Choice(least=least if self._clips else 1e-300, tail=np.inf)
        link = Link.of(self._loss, self._learner.margins, choice)
        return self._apply(link.probabilities if self._is_binary() else link.probabilities_against_rest, X)
