"""Where the classes and functions that old pickles name are now."""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import find_spec, module_from_spec
from itertools import accumulate
from typing import Any

# Each name as it is in old pickles, and where it is now. Both are within `dualsets`.
MOVED: dict[str, str] = {}
RETIRED = "_legacy.names.Retired"


class Retired:
    """The fields of an object whose class is gone."""


def moved(old: str, new: str) -> None:
    """Answer to an old name. A module that is gone gets an empty one in its place."""
    MOVED[old] = new
    module = old.rpartition(".")[0]
    for name in accumulate(["dualsets", *module.split(".")], "{}.{}".format):
        if name not in sys.modules and find_spec(name) is None:
            sys.modules[name] = module_from_spec(ModuleSpec(name, None, is_package=True))
    vars(import_module(f"dualsets.{module}"))["__getattr__"] = partial(_find_moved, module)


def _find_moved(module: str, name: str) -> Any:
    """A new home is imported only if it is asked for."""
    if (path := MOVED.get(f"{module}.{name}")) is None:
        raise AttributeError(f"module 'dualsets.{module}' has no attribute {name!r}")
    home, _, name = path.rpartition(".")
    return getattr(import_module(f"dualsets.{home}"), name)


moved("_api.sgd.Checkpoint", "_solvers.sgd.Checkpoint")
moved("_errors.OverlapWarning", "_utils.errors.OverlapWarning")
moved("_errors.UnboundedProblemError", "_utils.errors.UnboundedProblemError")
moved("_estimators.learner.Learner", "_estimators.streaming.learner.Learner")
moved("_estimators.learner.Scores", RETIRED)
moved("_estimators.nu_svc.NuSVC", "_estimators.svm.nu_svc.NuSVC")
moved("_estimators.pairwise.PairScores", "_estimators.scores.Scores")
moved("_estimators.robust.RobustNuSVC", "_estimators.svm.robust.RobustNuSVC")
moved("_estimators.sgd.KernelSGDClassifier", "_estimators.streaming.classifier.KernelSGDClassifier")
moved("_estimators.support.Support", "_estimators.svm.support.Support")
moved("_functions.KernelFunction", "_model.functions.KernelFunction")
moved("_functions.LinearFunction", "_model.functions.LinearFunction")
moved("_losses.tabulated.Tabulated", "_losses.base.Tabulated")
moved("_offsets.Trivial", RETIRED)
moved("_problem.Problem", "_model.problem.Problem")
moved("_rows.cluster.DaskRows", "_rows.dask.cluster.DaskRows")
moved("_rows.cluster._Source", "_rows.dask.cluster._Source")
