"""Old support vector machines."""

from dualsets._estimators.svm.nu_svc import NuSVC
from dualsets._legacy.migrations import migration
from dualsets._utils.storage import State


@migration(NuSVC, last_format=1)
def _list_solutions(state: State) -> None:
    if "_scores" in state:
        solution = state.pop("solution_", None)
        state["_solutions"] = solution if isinstance(solution, list) else [solution]
