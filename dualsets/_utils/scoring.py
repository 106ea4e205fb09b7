"""Audits have a scorer's arguments, so a search would take one as `scoring` and maximize the error."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, Self, TypeVar, cast

P = ParamSpec("P")
T = TypeVar("T")

# The modules that call scorers. The first three turn a scorer's error into a warning and a score of NaN.
_CATCHING = (
    "dualsets._estimators.search.fold",
    "sklearn.metrics._scorer",
    "sklearn.model_selection._validation",
)
_SCORING = (*_CATCHING, "sklearn.model_selection", "sklearn.inspection", "sklearn.feature_selection")


class NotAScore(ValueError):
    """Returned where raising it would be caught: a search always raises for a score that is no number."""

    def __rmul__(self, sign: object) -> Self:
        """`make_scorer` multiplies a score by its sign."""
        return self


def not_a_scorer(audit: Callable[P, T]) -> Callable[P, T]:
    """Refuse to be called as a scorer, even through `functools.partial`. A user's own scorer may call it."""

    @wraps(audit)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        frame = inspect.currentframe()
        caller = frame and frame.f_back
        if caller is None or not (module := caller.f_globals.get("__name__") or "").startswith(_SCORING):
            return audit(*args, **kwargs)
        error = NotAScore(
            f"ds.{audit.__name__}, which is an audit and not a score to maximize. To choose by robustness, "
            "pass scoring=ds.robust_scorer(epsilon=...)"
        )
        if module in _CATCHING and caller.f_code.co_name != "_permutation_test_score":
            return cast(T, error)
        raise ValueError(f"scoring is {error}.")

    return guarded
