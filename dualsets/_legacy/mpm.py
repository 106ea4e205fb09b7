"""Old sets, and the classifiers that are made from sets."""

import numpy as np

from dualsets._estimators.minimum_distance import ClassSets, MinimumDistanceClassifier
from dualsets._estimators.mpm import MPMClassifier
from dualsets._legacy.migrations import added, dropped, migration
from dualsets._legacy.names import moved
from dualsets._rows.columns import Columns
from dualsets._sets.ellipsoid import Ellipsoid
from dualsets._sets.family import UncertaintySet
from dualsets._sets.scatter import RidgedEllipsoid
from dualsets._solvers.mpm.boundary import worst_case_rates
from dualsets._utils.storage import State

moved("_sets.sums.Sum", "_sets.convex.Sum")

# Format 1 carried cached values.
dropped(UncertaintySet, "_whitened", last_format=1)
dropped(Ellipsoid, "_axes", last_format=1)
added(RidgedEllipsoid, _among=None, last_format=2)


@migration(MinimumDistanceClassifier, last_format=2)
def _gather_sets(state: State) -> None:
    if "_scores" in state:
        points = state.pop("closest_points_")
        state["_points"] = [points] if len(state["classes_"]) == 2 else list(points)
        state["_sets"] = ClassSets(
            state.pop("_positives"), state.pop("_negatives"), Columns(state["n_features_in_"])
        )
        del state["sets_"]


@migration(MPMClassifier, last_format=2)
def _state_ridge(state: State) -> None:
    if "_scores" in state:
        pairs = len(state["_scores"].intercepts)
        ridges = (float(state["ridge"]),) * 2
        state["ridge_"] = ridges if pairs == 1 else np.tile(ridges, (pairs, 1))


@migration(MPMClassifier, last_format=1)
def _state_sets_and_rates(state: State) -> None:
    """Only a linear fit of two classes kept its ellipsoids. Without them, a tangent's rates are known."""
    state.pop("_drawn", None)
    if "_scores" not in state:
        return
    geometry, scores = state.pop("_geometry"), state["_scores"]
    two = scores.n_classes == 2
    state["sets_"] = state["closest_points_"] = None if two else [None] * len(scores.intercepts)
    if two and geometry is not None:
        sets = state["sets_"] = tuple(Ellipsoid(*parts) for parts in geometry[0])
        state["closest_points_"], coef = tuple(geometry[1]), scores.parts[0][0].coef[:, 0]
        margins = np.array([U.center @ coef + scores.intercepts[0] for U in sets]) * [1, -1]
        rates = worst_case_rates(margins, np.array([np.linalg.norm(coef @ U.factor) for U in sets]))
        state["worst_case_rates_"] = tuple(rates.tolist())
    elif not np.any(state["distance_"]):
        # Equal means gave the constant ±1, which is always right on one class.
        constants = np.c_[scores.intercepts > 0, scores.intercepts < 0]
        equal, accuracy = np.c_[state["kappa_max_"]] == 0, np.c_[state["worst_case_accuracy_"]]
        rates = np.asarray(np.where(equal, constants, accuracy), dtype=float)
        state["worst_case_rates_"] = tuple(rates[0].tolist()) if two else rates
