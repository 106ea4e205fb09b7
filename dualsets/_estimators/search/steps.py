"""A pipeline's earlier steps, run apart from its last. An estimator alone is a last step with none before."""

from collections.abc import Mapping
from copy import copy
from typing import Any, NamedTuple, Self

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object


class Arguments(NamedTuple):
    """What `fit` or a scorer is called with."""

    X: Any
    y: Any
    params: dict[str, Any]


class Catcher(BaseEstimator):
    """Stands in for a last step, and gives up what reaches it. So the pipeline does its own routing."""

    def __init__(self, last: BaseEstimator) -> None:
        self.last = last

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        self.caught_ = Arguments(X, y, params)
        return self

    def score(self, X: Any, y: Any = None, **params: Any) -> Arguments:
        return Arguments(X, y, params)

    def predict(self, X: Any) -> Any:
        return X

    def get_metadata_routing(self) -> Any:
        return get_routing_for_object(self.last)


def last_step(estimator: BaseEstimator, params: Mapping[str, Any]) -> tuple[str, BaseEstimator]:
    """The prefix of the last step's parameters, and that step, as they would be with `params` set."""
    prefix = ""
    while isinstance(estimator, Pipeline):
        name, step = params.get(f"{prefix}steps", estimator.steps)[-1]
        if not hasattr(step := params.get(prefix + name, step), "fit"):
            break
        prefix, estimator = f"{prefix}{name}__", step
    return prefix, estimator


def ending_in(estimator: BaseEstimator, last: BaseEstimator) -> BaseEstimator:
    """The very same earlier steps, before another last one."""
    if not last_step(estimator, {})[0]:
        return last
    *earlier, (name, step) = estimator.steps
    pipeline = copy(estimator)
    pipeline.steps = [*earlier, (name, ending_in(step, last))]
    return pipeline
