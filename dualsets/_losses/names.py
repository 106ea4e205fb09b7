"""Losses by name."""

from typing import Any

from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._losses.entropic import Exponential, Logistic
from dualsets._losses.piecewise import Hinge, Quadratic, TruncatedQuadratic

NAMED = {
    "hinge": Hinge(),
    "truncated_quadratic": TruncatedQuadratic(),
    "quadratic": Quadratic(),
    "exponential": Exponential(),
    "logistic": Logistic(),
}


def named_loss(loss: Any) -> Loss:
    """A valid loss, from itself or from the name of one that has no parameter."""
    if not isinstance(loss, str):
        require_valid(loss)
        return loss
    if loss not in NAMED:
        raise ValueError(
            f"loss must be one of {', '.join(map(repr, NAMED))}, or a Loss such as dualsets.NuHinge(0.5), "
            f"got {loss!r}."
        )
    return NAMED[loss]
