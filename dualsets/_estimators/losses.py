"""An estimator's loss."""

from typing import Any

from dualsets._losses.base import Loss
from dualsets._losses.names import NAMED


def implies_probabilities(estimator: Any) -> bool:
    """The condition of `predict_proba`, for `available_if`."""
    return require_smooth(estimator.loss)


def require_smooth(given: object) -> bool:
    """True, or the AttributeError that says why a loss or its name implies no probabilities."""
    loss = NAMED.get(given) if isinstance(given, str) else given
    if not (isinstance(loss, Loss) and loss._smooth):
        raise AttributeError(
            f"The loss {given!r} has a kink, and implies no probabilities. Use a differentiable "
            "loss, or sklearn.calibration.CalibratedClassifierCV."
        )
    return True
