"""An estimator's loss."""

from typing import Any

from dualsets._losses.base import Loss
from dualsets._losses.names import NAMED, named_loss

__all__ = ["implies_probabilities", "named_loss"]


def implies_probabilities(estimator: Any) -> bool:
    """The condition of `predict_proba`, for `available_if`."""
    loss = NAMED.get(estimator.loss) if isinstance(estimator.loss, str) else estimator.loss
    if not (isinstance(loss, Loss) and loss._smooth):
        raise AttributeError(
            f"The loss {estimator.loss!r} has a kink, and implies no probabilities. Use a differentiable "
            "loss, or sklearn.calibration.CalibratedClassifierCV."
        )
    return True
