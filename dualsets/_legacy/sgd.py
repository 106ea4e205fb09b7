"""Old models of stochastic gradient descent."""

from dualsets._estimators.streaming.classifier import KernelSGDClassifier
from dualsets._estimators.streaming.order import LabelOrder
from dualsets._legacy.migrations import added, migration
from dualsets._utils.storage import State

# Their probabilities were those that the loss implies, 0 and 1 included.
added(KernelSGDClassifier, _clips=False, last_format=1)
added(KernelSGDClassifier, calibrate=False, _temperature=None, last_format=2)


@migration(KernelSGDClassifier, last_format=2)
def _start_counting_labels(state: State) -> None:
    if "classes_" in state:
        state["_order"] = LabelOrder.start(len(state["classes_"]))


@migration(KernelSGDClassifier, last_format=1)
def _score_afresh(state: State) -> None:
    if "_learner" in state:
        state["_scores"] = state["_learner"].scores()
