"""Old problems, and their rows and functions."""

from dualsets._legacy.migrations import added, dropped, migration
from dualsets._model.functions import LinearFunction
from dualsets._model.offsets import Offsets
from dualsets._model.problem import Problem
from dualsets._model.regularizers import as_regularizer
from dualsets._model.spaces import ColumnSpace, KernelSpace
from dualsets._model.spec import Spec
from dualsets._rows.source import Data
from dualsets._utils.storage import State

# Format 1 carried cached values.
dropped(Problem, "_trivial", "_spread", last_format=1)
dropped(Data, "moments", last_format=1)
added(Problem, norm=2, norm_penalty=None, perturbation_norm=2, last_format=1)


@migration(LinearFunction, last_format=1)
def _rename_coef(state: State) -> None:
    state["weights"] = state.pop("coef")


@migration(Problem, last_format=1)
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
