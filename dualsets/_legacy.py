"""What it takes to open the pickles of earlier releases. No other module knows their names or fields.

- A class or function that has moved, or has a new name, gets a line in `MOVED`.
- A class that is gone is moved to `Retired`, and whatever held it converts it.
- A new parameter or attribute gets a line of `added`, with the value that keeps the old behaviour.
- Any other change is a function under `@migration`. An object's parts are migrated before it is.

A class that is migrated derives from `Stored`. tests/storage holds all this to real pickles.
"""

import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from typing import Any, TypeAlias

import numpy as np

from dualsets._certificate.solution import Solution
from dualsets._estimators.mpm import MPMClassifier
from dualsets._estimators.streaming.classifier import KernelSGDClassifier
from dualsets._estimators.svm.nu_svc import NuSVC
from dualsets._estimators.uncertainty_set import UncertaintySetClassifier
from dualsets._kernels.gram import Gram
from dualsets._model.functions import LinearFunction
from dualsets._model.offsets import Offsets
from dualsets._model.problem import Problem
from dualsets._model.regularizers import as_regularizer
from dualsets._model.spaces import ColumnSpace, KernelSpace
from dualsets._model.spec import Spec
from dualsets._rows.source import Data
from dualsets._sets.ellipsoid import Ellipsoid
from dualsets._sets.family import UncertaintySet
from dualsets._solvers.mpm.boundary import worst_case_rates
from dualsets._utils.storage import MIGRATIONS, State, Stored

Migration: TypeAlias = Callable[[State], object]

# Each name as it is in old pickles, and where it is now. Both are within `dualsets`.
MOVED = {
    "_api.sgd.Checkpoint": "_solvers.sgd.Checkpoint",
    "_errors.OverlapWarning": "_utils.errors.OverlapWarning",
    "_errors.UnboundedProblemError": "_utils.errors.UnboundedProblemError",
    "_estimators.learner.Learner": "_estimators.streaming.learner.Learner",
    "_estimators.learner.Scores": "_legacy.Retired",
    "_estimators.nu_svc.NuSVC": "_estimators.svm.nu_svc.NuSVC",
    "_estimators.pairwise.PairScores": "_estimators.scores.Scores",
    "_estimators.robust.RobustNuSVC": "_estimators.svm.robust.RobustNuSVC",
    "_estimators.sgd.KernelSGDClassifier": "_estimators.streaming.classifier.KernelSGDClassifier",
    "_estimators.support.Support": "_estimators.svm.support.Support",
    "_functions.KernelFunction": "_model.functions.KernelFunction",
    "_functions.LinearFunction": "_model.functions.LinearFunction",
    "_losses.tabulated.Tabulated": "_losses.base.Tabulated",
    "_offsets.Trivial": "_legacy.Retired",
    "_problem.Problem": "_model.problem.Problem",
    "_rows.cluster.DaskRows": "_rows.dask.cluster.DaskRows",
    "_rows.cluster._Source": "_rows.dask.cluster._Source",
}


class Retired:
    """The fields of an object whose class is gone."""


def migration(*classes: type[Stored], last_format: int = 1) -> Callable[[Migration], Migration]:
    """Have a function change the state of these classes, in place, in pickles up to `last_format`."""

    def register(migrate: Migration) -> Migration:
        for cls in classes:
            assert issubclass(cls, Stored), f"{cls.__name__} must derive from Stored to be migrated."
            MIGRATIONS[cls].append((last_format, migrate))
        return migrate

    return register


def added(cls: type[Stored], /, *, last_format: int = 1, **values: object) -> None:
    """Give these values to the attributes that old pickles lack."""
    migration(cls, last_format=last_format)(lambda state: state.update(values | state))


def dropped(cls: type[Stored], /, *names: str, last_format: int = 1) -> None:
    """Forget these attributes of old pickles."""
    migration(cls, last_format=last_format)(lambda state: [state.pop(name, None) for name in names])


# Format 1 carried cached values.
dropped(Problem, "_trivial", "_spread")
dropped(Solution, "_trail")
dropped(Data, "moments")
dropped(UncertaintySet, "_whitened")
dropped(Ellipsoid, "_axes")
dropped(Gram, "fingerprint", "diagonal", "spread", "indefinite", "singular")
added(Problem, norm=2, norm_penalty=None, perturbation_norm=2)


@migration(LinearFunction)
def _rename_coef(state: State) -> None:
    state["weights"] = state.pop("coef")


# Their probabilities were those that the loss implies, 0 and 1 included.
added(KernelSGDClassifier, _clips=False)
added(UncertaintySetClassifier, calibrate="auto", _links=(0.0, 0.0))
added(UncertaintySetClassifier, norm=2, norm_penalty=None, perturbation=None, perturbation_norm=2)


@migration(Problem)
def _gather_spec(state: State) -> None:
    # It is not checked again, which would read the rows and might refuse what was once allowed.
    spec = state["_spec"] = object.__new__(Spec)
    data, gram, centred = state.pop("_data"), state.pop("_gram"), state["fit_intercept"]
    vars(spec).update(
        space=ColumnSpace(data, centred) if gram is None else KernelSpace(data, centred, gram),
        loss=state["loss"],
        offsets=Offsets(state["fit_margin"], state["fit_intercept"]),
        regularizer=as_regularizer(state["radius"], state["penalty"]),
    )


@migration(Solution)
def _keep_spec(state: State) -> None:
    problem = state.pop("_problem")
    state["_spec"], state["_points"] = None if problem is None else problem._spec, state.pop("closest_points")
    state["_classes"] = None if problem is None else problem.classes


@migration(NuSVC)
def _list_solutions(state: State) -> None:
    if "_scores" in state:
        solution = state.pop("solution_", None)
        state["_solutions"] = solution if isinstance(solution, list) else [solution]


@migration(KernelSGDClassifier)
def _score_afresh(state: State) -> None:
    if "_learner" in state:
        state["_scores"] = state["_learner"].scores()


@migration(MPMClassifier)
def _state_sets_and_rates(state: State) -> None:
    """Only a linear fit of two classes kept its ellipsoids. Without them, a tangent's rates are known."""
    state.pop("_drawn", None)
    if "_scores" not in state:
        return
    geometry, scores = state.pop("_geometry"), state["_scores"]
    two = scores.n_classes == 2
    state["sets_"] = state["closest_points_"] = None if two else [None] * len(scores.intercepts)
    if two and geometry is not None:
        sets = state["sets_"] = tuple(Ellipsoid(*parts) for parts in geometry[0])
        state["closest_points_"], coef = tuple(geometry[1]), scores.parts[0][0].coef[:, 0]
        margins = np.array([U.center @ coef + scores.intercepts[0] for U in sets]) * [1, -1]
        rates = worst_case_rates(margins, np.array([np.linalg.norm(coef @ U.factor) for U in sets]))
        state["worst_case_rates_"] = tuple(rates.tolist())
    elif not np.any(state["distance_"]):
        # Equal means gave the constant ±1, which is always right on one class.
        constants = np.c_[scores.intercepts > 0, scores.intercepts < 0]
        equal, accuracy = np.c_[state["kappa_max_"]] == 0, np.c_[state["worst_case_accuracy_"]]
        rates = np.asarray(np.where(equal, constants, accuracy), dtype=float)
        state["worst_case_rates_"] = tuple(rates[0].tolist()) if two else rates


def _find_moved(module: str, name: str) -> Any:
    if (path := MOVED.get(f"{module}.{name}")) is None:
        raise AttributeError(f"module 'dualsets.{module}' has no attribute {name!r}")
    home, _, name = path.rpartition(".")
    return getattr(import_module(f"dualsets.{home}"), name)


def _answer_to_old_names() -> None:
    """An old module that is gone gets an empty one in its place. A new home is imported only if asked for."""
    for module in sorted({path.rpartition(".")[0] for path in MOVED}):
        name = f"dualsets.{module}"
        if name not in sys.modules and find_spec(name) is None:
            sys.modules[name] = module_from_spec(ModuleSpec(name, None))
        vars(import_module(name))["__getattr__"] = partial(_find_moved, module)


_answer_to_old_names()
