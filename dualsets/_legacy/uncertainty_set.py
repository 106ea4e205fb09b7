"""Old models of `UncertaintySetClassifier`."""

from dualsets._estimators.uncertainty_set import UncertaintySetClassifier
from dualsets._legacy.migrations import added, migration
from dualsets._utils.storage import State

# Their probabilities were those that the loss implies, 0 and 1 included.
added(UncertaintySetClassifier, calibrate="auto", _links=(0.0, 0.0), last_format=1)
added(
    UncertaintySetClassifier, norm=2, norm_penalty=None, perturbation=None, perturbation_norm=2, last_format=1
)
added(UncertaintySetClassifier, multi_class="ovo", reweighting=None, constraints=None, last_format=2)


@migration(UncertaintySetClassifier, last_format=2)
def _state_scheme_and_radius(state: State) -> None:
    if "_scores" in state:
        state["multi_class_"] = "ovo"
    if state["radius"] is None:
        state["radius"] = "scale"
