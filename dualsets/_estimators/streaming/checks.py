"""What stands in for a certificate in `KernelSGDClassifier`: is there an optimum, and is the fit near it?"""

from collections.abc import Iterator

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from dualsets._estimators.streaming.learner import Learner
from dualsets._estimators.training import Training
from dualsets._model.spec import require_bounded
from dualsets._rows.columns import Columns
from dualsets._rows.matrix import dense
from dualsets._rows.source import row_blocks
from dualsets._solvers.sgd.rule import Rule
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.types import Array, Matrix


def check_problem(rule: Rule, totals: Array) -> None:
    """Raise what `Problem` raises for the lightest class against the rest, and warn of a vacuous problem."""
    require_bounded(
        rule.loss, rule.offsets, np.array([totals.min(), totals.sum() - totals.min()]) / totals.sum()
    )
    if not (rule.offsets.fit_margin or rule.loss(0.0)):
        warn(
            f"{rule.loss!r} is 0 at z = 0, so with ρ held the optimum is w = 0. Pass fit_margin=True.",
            OverlapWarning,
        )


def check_result(learner: Learner, training: Training, rule: Rule) -> None:
    """Warn of the ways in which a finished fit can be meaningless."""
    if _rows_are_alike(training):
        warn(
            "All the rows of X are the same, so the classes overlap and one is always predicted. Check X.",
            OverlapWarning,
        )
        return
    _compare_with_zero(learner, training, rule)
    _look_for_hidden_columns(learner, training, rule)


def _rows_are_alike(training: Training) -> bool:
    """Nearly always, the first two rows settle it."""
    first = None
    for X, weights in row_blocks(Columns.of(training.X).select(training.X), training.weights):
        kept = np.arange(X.shape[0]) if weights is None else np.flatnonzero(weights)
        for part in (kept[:2], kept) if len(kept) else ():
            low, high = dense(X[part].min(axis=0)), dense(X[part].max(axis=0))
            first = low if first is None else first
            if (low != first).any() or (high != first).any():
                return False
    return True


def _look_for_hidden_columns(learner: Learner, training: Training, rule: Rule) -> None:
    """The largest columns set the step, so far smaller ones are hardly learned. A pass shows if it matters.

    The squared correlation of a column with the rows' slopes is about the share of the loss that it could
    still remove. The penalty counts as more variance, since it too keeps a small column from being used.
    """
    variance = learner.variance
    if variance is None or not (small := (variance > 0) & (variance < 0.02 * variance.mean())).any():
        return
    count, penalty, mass = len(learner.targets), rule.regularizer.penalty, 0.0
    moments, pulls, squares = np.zeros((small.sum(), count + 1)), np.zeros(count + 1), np.zeros(count)
    for X, signs, z, weights in _violations(learner, training):
        slopes = signs * rule.loss.derivative(z.ravel()).reshape(z.shape)
        weighted = np.c_[weights[:, None] * slopes, weights]
        moments, pulls = moments + learner.narrow(X)[:, small].T @ weighted, pulls + weighted.sum(axis=0)
        squares, mass = squares + weights @ slopes**2, mass + weights.sum()
    covariance = (moments[:, :-1] - np.outer(moments[:, -1], pulls[:-1]) / mass) / mass
    gradient = covariance - penalty * learner.descent.average()[0].T[small]
    sizes = np.outer(variance[small] + 4 * penalty, squares / mass + 0.1 * rule.record["slope"] ** 2)
    if hidden := (gradient**2 > 0.02 * sizes).any(axis=1).sum():
        warn(
            f"SGD is far from converged: the columns' scales differ so much that it has hardly used {hidden} "
            "of them, which would lower the loss. Standardize X, or use UncertaintySetClassifier.",
            ConvergenceWarning,
        )


def _compare_with_zero(learner: Learner, training: Training, rule: Rule) -> None:
    """Compare with w = 0, at the cost of a pass, where sets can overlap or a user's steps can overshoot."""
    offsets, shares = rule.offsets, training.totals / training.totals.sum()
    may_overlap = offsets.fit_margin and not rule.loss._smooth
    if not may_overlap and (rule.adaptive or not rule.steep):
        return
    for target, value in zip(learner.targets, _objectives(learner, training, rule), strict=True):
        trivial = offsets.trivial(rule.loss, np.array([shares[target], np.delete(shares, target).sum()]))
        found = (
            f"SGD's classifier for class {training.classes.tolist()[target]!r} is no better than w = 0: its "
            f"objective is {value:.3g}, against {trivial.value:.3g}. "
        )
        if may_overlap and not value < trivial.value:
            remedy = (
                "The classes' uncertainty sets may overlap: raise nu (dualsets.nu_range gives its least "
                "useful value), or use a smooth loss. If they do not, raise epochs."
            )
            warn(found + remedy, OverlapWarning)
        elif not value < trivial.value + trivial.size:
            remedy = (
                "The steps overshoot. Shorten them, or leave step_size and step_offset at their defaults."
            )
            warn(found + remedy, ConvergenceWarning)


def _objectives(learner: Learner, training: Training, rule: Rule) -> Array:
    """−2ρ + Σ pᵢ ℓ(ρ − yᵢf(xᵢ)) for each classifier."""
    total, mass = np.zeros(len(learner.targets)), 0.0
    for _, _, z, weights in _violations(learner, training):
        total, mass = total + weights @ rule.loss(z.ravel()).reshape(z.shape), mass + weights.sum()
    return total / mass - 2 * learner.margins


def _violations(learner: Learner, training: Training) -> Iterator[tuple[Matrix, Array, Array, Array]]:
    """Blocks of rows, with y and z = ρ − y·f(x) for each classifier, and the weights. z is 0 at weight 0."""
    scores = learner.scores()
    for X, codes, weights in row_blocks(training.X, training.codes, training.weights):
        weights, signs = np.ones(len(codes)) if weights is None else weights, learner.signs(codes).T
        yield X, signs, np.where(weights[:, None] > 0, learner.margins - signs * scores(X), 0.0), weights
