"""The minimax probability machine."""

from dualsets._estimators.mpm.classifier import MPMClassifier

__all__ = ["MPMClassifier"]
