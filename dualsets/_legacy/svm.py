"""Old support vector machines."""

from dualsets._estimators.svm.base import SupportVectorClassifier
from dualsets._estimators.svm.nu_svc import NuSVC
from dualsets._estimators.svm.support import Support
from dualsets._legacy.migrations import added, migration
from dualsets._utils.storage import State


@migration(NuSVC, last_format=1)
def _list_solutions(state: State) -> None:
    if "_scores" in state:
        solution = state.pop("solution_", None)
        state["_solutions"] = solution if isinstance(solution, list) else [solution]


# Two classes' probabilities were levelled too, and so were those under class weights.
added(SupportVectorClassifier, _reconciled="levelled", last_format=2)


@migration(Support, last_format=2)
def _pick_vectors(state: State) -> None:
    state["vectors"] = state.pop("source")[state.pop("picks")]
