"""What a user can read from an object, as plain numbers and text by name."""

from collections.abc import Mapping
from functools import partial

import numpy as np
from scipy import sparse
from scipy.optimize import Bounds
from sklearn.base import BaseEstimator

import dualsets as ds

Z = np.linspace(-2.1, 1.9, 5)
DIRECTION = np.array([1.0, -2.0, 0.5, 0.3])
METHODS = ("decision_function", "predict", "predict_proba", "transform")


def outputs(thing, rows, path="", skip=lambda path: False):
    """A flat dictionary, with names such as ".solution_.sets.0.support". Reading it warms the caches."""
    parts = _parts(thing, rows)
    if parts is None:
        return {path: np.asarray(thing.toarray() if sparse.issparse(thing) else thing).tolist()}
    paths = {f"{path}.{name}": part for name, part in parts.items() if not skip(f"{path}.{name}")}
    return {k: v for name, part in paths.items() for k, v in outputs(part, rows, name, skip).items()}


def _parts(thing, rows):
    if isinstance(thing, Mapping):
        return thing
    sets = isinstance(thing, np.ndarray) and thing.size and isinstance(thing.flat[0], ds.ConvexSet)
    if isinstance(thing, list | tuple) or sets:
        return dict(enumerate(thing))
    if isinstance(thing, Exception):
        return {"type": type(thing).__name__, "args": thing.args}
    if isinstance(thing, ds.Loss):
        return {
            "value": thing(Z),
            "derivative": thing.derivative(Z),
            "prox": thing.prox(Z, 0.7),
            "conjugate": thing.conjugate(np.array([0.1, 0.9])),
            "domain": thing.conjugate_domain,
        }
    if isinstance(thing, ds.RBF | ds.Laplacian | ds.Polynomial):
        return {"gamma": thing.gamma, "matrix": thing(np.eye(4), np.diag(DIRECTION))}
    if isinstance(thing, ds.ConvexSet):
        direction = np.resize(DIRECTION, thing.dimension)
        top, bottom = thing.support_point(direction), thing.support_point(-direction)
        inside = [thing.contains(bottom + share * (top - bottom)) for share in (0.5, 1.1)]
        return _attributes(thing) | {"support": thing.support(direction), "point": top, "contains": inside}
    if isinstance(thing, ds.UncertaintySet):
        member = thing[thing.min_level + 0.5]
        middle = sum(member.support_point(sign * np.resize(DIRECTION, thing.dimension)) for sign in (1, -1))
        return _attributes(thing) | {"member": member, "level": thing.level(middle / 2)}
    if isinstance(thing, ds.Problem):
        coef = np.full(thing.X.shape[thing.kernel is None], 0.001)
        return _attributes(thing) | {"objective": thing.objective(coef)}
    if isinstance(thing, ds.GroupNorm):
        return {"groups": thing.groups}
    if isinstance(thing, Bounds):
        return {"low": thing.lb, "high": thing.ub}
    if isinstance(thing, partial):
        return {"function": thing.func, "keywords": thing.keywords}
    if isinstance(thing, BaseEstimator):
        return _estimator(thing, rows)
    if type(thing).__module__.startswith("dualsets"):
        return _attributes(thing) | _predictions(thing, rows)
    return {"name": getattr(thing, "__name__", type(thing).__name__)} if callable(thing) else None


def _attributes(thing):
    names = [name for name in dir(thing) if not name.startswith("_") and hasattr(thing, name)]
    return {name: value for name in names if not hasattr(value := getattr(thing, name), "__self__")}


def _predictions(thing, rows):
    """A part of a model, such as a solution on random features, may take other rows than the whole."""
    coef = getattr(thing, "coef", None)
    if coef is not None and len(coef) != rows.shape[1]:
        return {}
    return {name: getattr(thing, name)(rows) for name in METHODS if hasattr(thing, name)}


def _estimator(model, rows):
    if not any(base.__module__.startswith("dualsets") for base in type(model).__mro__):
        return _predictions(model, rows)
    fitted = {name: value for name, value in _attributes(model).items() if name.endswith("_")}
    return (
        {"parameters": model.get_params(deep=False)} | fitted | (_predictions(model, rows) if fitted else {})
    )
