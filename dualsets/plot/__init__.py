"""Pictures of losses, sets and classifiers. Each function draws on `ax`, or on new axes, and returns them.

They need matplotlib, which the `plot` extra installs.
"""

from dualsets.plot._classifier import classifier
from dualsets.plot._curves import conjugate, loss
from dualsets.plot._robustness import robustness
from dualsets.plot._shadows import sets

__all__ = ["classifier", "conjugate", "loss", "robustness", "sets"]
