"""A score by which a search can choose the most robust model."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from dualsets._audit.radii import audit, check_ball, mistakes, transported_error
from dualsets._norms import dual_of
from dualsets._sets.reweighting import Reweighting, WorstGroup
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array
from dualsets._utils.validation import check_flag, check_weights, normalize_weights


def robust_scorer(
    epsilon: float = 0,
    label_cost: float = np.inf,
    norm: float = 2,
    reweighting: Reweighting | None = None,
    balanced: bool = False,
) -> "RobustScorer":
    """A scorer, for `scoring=`: 1 minus the worst-case error over a Wasserstein ball, or over a reweighting.

    It is called as `scorer(classifier, X, y, sample_weight=None, subgroups=None)`. A row of a class that the
    classifier was not fitted on, as may happen in a fold, counts as wrong.

    Parameters
    ----------
    epsilon, label_cost, norm
        The ball, as in `worst_case_error`, whose classifiers it takes. At epsilon=0 it gives the accuracy.
    reweighting : CVaR, ChiSquare, KL, TotalVariation, WorstGroup or Divergence, optional
        In place of the ball, a set of weights on the rows, or on their `subgroups`. The classifier then needs
        only `predict`. `PathSearchCV` passes the subgroups on, and so does scikit-learn's metadata routing.
    balanced : bool
        Give y's classes equal weight, so that always predicting a common class does not pass for robustness.
    """
    check_ball(epsilon, label_cost)
    dual_of(norm, "norm")
    if not isinstance(reweighting, Reweighting | None):
        raise ValueError(f"reweighting must be a set such as dualsets.CVaR(0.2), got {reweighting!r}.")
    balanced = check_flag("balanced", balanced)
    scorer = RobustScorer(float(epsilon), float(label_cost), norm, reweighting, balanced)
    if reweighting is not None and scorer._moves_mass:
        raise ValueError(
            "A score is over a Wasserstein ball (epsilon, label_cost) or over a reweighting, not both. Make "
            "a scorer for each, and pass them as a dict."
        )
    return scorer


@dataclass(frozen=True)
class RobustScorer(Stored):
    """What `robust_scorer` returns."""

    epsilon: float
    label_cost: float
    norm: float
    reweighting: Reweighting | None
    balanced: bool

    def __call__(
        self,
        estimator: Any,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        subgroups: object = None,
    ) -> float:
        if subgroups is None and isinstance(self.reweighting, WorstGroup):
            raise ValueError(
                "A score over WorstGroup needs subgroups. Pass subgroups= to the fit of a PathSearchCV. "
                "scikit-learn's own searches pass them to a scorer only with enable_metadata_routing=True."
            )
        if self._moves_mass:
            radii, wrong = audit(estimator, X, y, self.norm, new_labels=True)
            p = self._weights(y, sample_weight, len(wrong))
            return 1 - transported_error(radii, wrong, p, self.epsilon, self.label_cost)
        wrong = mistakes(estimator, X, y, new_labels=True).astype(float)
        q = self._weights(y, sample_weight, len(wrong))
        if self.reweighting is not None:
            q = self.reweighting.worst_weights(wrong, q, subgroups)
        return max(1 - float(q @ wrong), 0.0)

    @property
    def _moves_mass(self) -> bool:
        return self.epsilon > 0 or self.label_cost == 0

    def _weights(self, y: ArrayLike, sample_weight: ArrayLike | None, n_rows: int) -> Array:
        p = normalize_weights(check_weights(sample_weight, n_rows))
        if not self.balanced:
            return p
        codes = np.unique(np.ravel(y), return_inverse=True)[1]
        return normalize_weights(p / np.where(p > 0, np.bincount(codes, p)[codes], 1.0))

    def get_metadata_routing(self) -> MetadataRequest:
        """Under metadata routing it asks for `sample_weight` and `subgroups`."""
        request = MetadataRequest(owner="robust_scorer")
        for name in ("sample_weight", "subgroups"):
            request.score.add_request(param=name, alias=True)
        return request

    def _accept_sample_weight(self) -> bool:
        """Given weights, GridSearchCV asks this of every scorer in a dict, and fails on one that lacks it."""
        return True
