"""Old support vector machines."""

import numpy as np

from dualsets._certificate.verdict import Figures
from dualsets._estimators.svm.base import SupportVectorClassifier
from dualsets._estimators.svm.joint import Joint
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


@migration(Joint, last_format=2)
def _name_figures(state: State) -> None:
    _, margin, primal, dual, ratio, distance, n_iter, settled = state["figures"].T
    figures = Figures(primal, dual, ratio, margin, 0 * margin, 0 * margin, distance, n_iter)
    state.update(figures=np.array(figures).T, settled=settled > 0, tol=float(ratio.max()))


@migration(Support, last_format=2)
def _pick_vectors(state: State) -> None:
    state["vectors"] = state.pop("source")[state.pop("picks")]
