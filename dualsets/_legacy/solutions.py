"""Old solutions."""

from dualsets._certificate.solution import Solution
from dualsets._legacy.migrations import dropped, migration
from dualsets._legacy.names import RETIRED, moved
from dualsets._utils.storage import State

dropped(Solution, "_trail", last_format=1)
moved("_solvers.trail.Waypoint", RETIRED)


@migration(Solution, last_format=1)
def _keep_spec(state: State) -> None:
    problem = state.pop("_problem")
    state["_spec"], state["_points"] = None if problem is None else problem._spec, state.pop("closest_points")
    state["_classes"] = None if problem is None else problem.classes


moved("_sets.error_bars.Aim", "_sets.error_bars.Scenario")


@migration(Solution, last_format=3)
def _name_scenario(state: State) -> None:
    if "_aim" in state:
        state["_scenario"] = state.pop("_aim")
