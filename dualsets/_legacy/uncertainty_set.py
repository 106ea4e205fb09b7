"""Old models of `UncertaintySetClassifier`."""

from dualsets._estimators.uncertainty_set import UncertaintySetClassifier
from dualsets._legacy.migrations import added

# Their probabilities were those that the loss implies, 0 and 1 included.
added(UncertaintySetClassifier, calibrate="auto", _links=(0.0, 0.0), last_format=1)
added(
    UncertaintySetClassifier, norm=2, norm_penalty=None, perturbation=None, perturbation_norm=2, last_format=1
)
