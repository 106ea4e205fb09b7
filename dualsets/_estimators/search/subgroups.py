"""Where a search's `subgroups` go when metadata routing is off: to each fit and scorer that takes them."""

from inspect import Parameter, signature
from typing import Any

from sklearn import get_config
from sklearn.base import BaseEstimator

from dualsets._estimators.search.plan import Params
from dualsets._estimators.search.steps import last_step

_NAME = "subgroups"


def for_scorers(estimator: BaseEstimator, params: Params) -> Any:
    """The subgroups among the arguments of `fit`, by their own name or by the last step's. Or None."""
    return params.get(_NAME, params.get(last_step(estimator, {})[0] + _NAME))


def for_pipeline(estimator: BaseEstimator, params: Params) -> Params:
    """The arguments of `fit`, with the subgroups addressed to the last step."""
    if get_config()["enable_metadata_routing"] or _NAME not in params:
        return params
    return {last_step(estimator, {})[0] + _NAME: params[_NAME]} | _without(params, _NAME)


def for_last_step(last: BaseEstimator, params: Params, prefix: str = "") -> Params:
    """The arguments of `fit`, less the subgroups if the last step does not take them."""
    if get_config()["enable_metadata_routing"] or prefix + _NAME not in params or _takes_them(last):
        return params
    return _without(params, prefix + _NAME)


def for_refit(estimator: BaseEstimator, params: Params) -> Params:
    prefix, last = last_step(estimator, {})
    return for_last_step(last, for_pipeline(estimator, params), prefix)


def _takes_them(estimator: BaseEstimator) -> bool:
    """A wrapper that passes on any argument takes what the estimator inside it does."""
    arguments = signature(estimator.fit).parameters
    passes_on = any(each.kind is Parameter.VAR_KEYWORD for each in arguments.values())
    inner = getattr(estimator, "estimator", None)
    return _NAME in arguments or (passes_on and hasattr(inner, "fit") and _takes_them(inner))


def _without(params: Params, name: str) -> Params:
    return {key: value for key, value in params.items() if key != name}
