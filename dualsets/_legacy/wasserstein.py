"""Old Wasserstein problems and classifiers."""

import numpy as np

from dualsets._estimators.wasserstein import WassersteinClassifier
from dualsets._legacy.migrations import migration
from dualsets._utils.storage import State


@migration(WassersteinClassifier, last_format=2)
def _state_the_ball(state: State) -> None:
    """The loss and the ball were always given, and had no fitted attributes."""
    if "_loss" in state:
        epsilon, risks = float(state["epsilon"]), state["worst_case_risk_"]
        state["epsilon_"] = np.full(len(risks), epsilon) if np.ndim(risks) else epsilon
        state["loss_"], state["label_cost_"] = state.pop("_loss"), float(state["label_cost"])
