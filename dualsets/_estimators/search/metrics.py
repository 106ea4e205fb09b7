"""A search's scorers, and the arguments that go to each of them, to the splitter and to `fit`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from inspect import signature
from typing import Any, Literal, NamedTuple

from sklearn import get_config
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, check_scoring, make_scorer
from sklearn.model_selection import GridSearchCV
from sklearn.utils.metadata_routing import process_routing

from dualsets._estimators.base import accuracy
from dualsets._estimators.search.subgroups import for_scorers
from dualsets._utils.errors import warn

# The class of the scorers that have names, or come from `make_scorer`. They look only at predictions.
_STANDARD = type(make_scorer(accuracy_score))


@dataclass(frozen=True)
class Metric:
    """A scorer and its arguments for all the rows. `name` is None unless the search has several.

    It is the estimator's `own` score, a `standard` scorer, or a `custom` one, which must be shown the whole
    pipeline and the rows as they were given.
    """

    name: str | None
    scorer: Callable[..., Any]
    kind: Literal["own", "standard", "custom"]
    params: dict[str, Any]


class Routes(NamedTuple):
    """`scorer` is what the search keeps as `scorer_`."""

    fit: dict[str, Any]
    split: dict[str, Any]
    metrics: list[Metric]
    scorer: Any


def route(search: GridSearchCV, params: dict[str, Any]) -> Routes:
    """Send the arguments of the search's `fit` where `GridSearchCV` does, and `subgroups` to scorers too."""
    estimator, scoring = search.estimator, search.scoring
    joint = check_scoring(estimator, scoring)
    if several := isinstance(scoring, list | tuple | set | dict):
        stated = scoring if isinstance(scoring, dict) else {name: name for name in scoring}
        scorers = {name: check_scoring(estimator, each) for name, each in stated.items()}
    else:
        stated, scorers = {None: scoring}, {None: joint}
    metrics = [_metric(name, stated[name], scorer) for name, scorer in scorers.items()]

    if get_config()["enable_metadata_routing"]:
        routed = process_routing(search, "fit", **params)
        fit, split, score = routed.estimator.fit, routed.splitter.split, routed.scorer.score
        by_name = process_routing(joint, "score", **score) if several else {None: routed.scorer}
        metrics = [replace(each, params=by_name[each.name].score) for each in metrics]
    else:
        fit = dict(params)
        split = {"groups": fit.pop("groups", None)}
        if (weights := fit.get("sample_weight")) is not None:
            metrics = [_weighted(each, scorers[each.name], estimator, weights) for each in metrics]
        metrics = [_with_subgroups(each, for_scorers(estimator, fit)) for each in metrics]
    return Routes(fit, split, metrics, scorers if several else joint)


def _metric(name: str | None, stated: object, scorer: Callable[..., Any]) -> Metric:
    if stated is None:
        return Metric(name, scorer, "own", {})
    if stated == "accuracy":
        return Metric(name, _accuracy, "standard", {})
    return Metric(name, scorer, "standard" if type(scorer) is _STANDARD else "custom", {})


def _accuracy(model: BaseEstimator, X: Any, y: Any, sample_weight: Any = None) -> float:
    return accuracy(y, model.predict(X), sample_weight)


def _names(function: Callable[..., object], argument: str) -> bool:
    return argument in signature(function).parameters


def _with_subgroups(metric: Metric, subgroups: object) -> Metric:
    if subgroups is None or not _names(metric.scorer, "subgroups"):
        return metric
    return replace(metric, params=metric.params | {"subgroups": subgroups})


def _weighted(
    metric: Metric, scorer: Callable[..., Any], estimator: BaseEstimator, weights: object
) -> Metric:
    # GridSearchCV asks this of scikit-learn's own scorers, whose signatures do not tell.
    if hasattr(scorer, "_accept_sample_weight"):
        accepted = scorer._accept_sample_weight()
    else:
        accepted = _names(estimator.score if metric.kind == "own" else scorer, "sample_weight")
    if accepted:
        return replace(metric, params={"sample_weight": weights})
    warn(
        f"The scoring {scorer} does not support sample_weight, so the fits are weighted and their scores "
        "are not. Give it a sample_weight argument."
    )
    return metric
