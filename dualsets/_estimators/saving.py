"""What a saved model holds: no training row that it does not need."""

from contextvars import ContextVar
from copy import deepcopy
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from dualsets._rows.matrix import column_deviations
from dualsets._sets.convex import ConvexSet
from dualsets._sets.family import UncertaintySet
from dualsets._sets.scatter import RidgedEllipsoid
from dualsets._utils.errors import RowsNotSavedError
from dualsets._utils.numerics import EPS
from dualsets._utils.storage import FORMAT, State, Stored, construct, without_rows

# Whether the state is wanted for a copy, which stays in memory and keeps everything.
_copying = ContextVar("copying", default=False)


class SavedModel(Stored):
    """An estimator that is saved without its fitted sets, and with each other part `_without_rows`."""

    # Other attributes that would show training rows.
    _unsaved: ClassVar[tuple[str, ...]] = ()
    # The attributes that were left out when it was saved.
    _withheld: tuple[str, ...] = ()

    def __getstate__(self) -> Any:
        state = super().__getstate__()
        if _copying.get():
            return state
        return (self._saved(state[0]), state[1]) if isinstance(state, tuple) else self._saved(state)

    def _saved(self, state: State) -> State:
        fitted = {name: value for name, value in state.items() if name.startswith("_") or name.endswith("_")}
        lost = [name for name, value in fitted.items() if name in self._unsaved or _sets_in(value)]
        if "sets_" in lost and any(map(_may_touch_at_a_row, _sets_in(state["sets_"]))):
            lost.append("closest_points_")
        state = {name: value for name, value in (state | without_rows(fitted)).items() if name not in lost}
        return state | {"_withheld": tuple(sorted({*self._withheld, *lost}))} if lost else state

    def __copy__(self) -> Self:
        return self._copied(None)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self._copied(memo)

    def _copied(self, memo: dict[int, Any] | None) -> Self:
        """With a `memo` the copy is deep."""
        twin: Any = construct(FORMAT, type(self).__new__, (type(self),))
        token = _copying.set(True)
        try:
            state = self.__getstate__()
        finally:
            _copying.reset(token)
        if memo is not None:
            memo[id(self)] = twin
            state = deepcopy(state, memo)
        twin.__setstate__(state)
        return twin

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in self._withheld:
                raise RowsNotSavedError.of(name)
            # This raises the error that led here, such as a property's own.
            return object.__getattribute__(self, name)


def _sets_in(value: object) -> list[ConvexSet | UncertaintySet]:
    if isinstance(value, ConvexSet | UncertaintySet):
        return [value]
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.dtype == object):
        return [U for part in value for U in _sets_in(part)]
    return []


def _may_touch_at_a_row(U: ConvexSet | UncertaintySet) -> bool:
    """A hull's closest point may be a vertex. MPM's is a row only if the class has no other."""
    if not isinstance(U, RidgedEllipsoid):
        return True
    scatter = U._scatter
    variance = column_deviations(scatter.rows, scatter.weights, scatter.offset)[1].sum()
    return bool(variance <= (4 * EPS) ** 2 * (scatter.center @ scatter.center))
