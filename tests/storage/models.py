"""Every public estimator, and a spread of the options that change what it keeps."""

import inspect
from functools import partial

import numpy as np
from scipy.optimize import Bounds
from sklearn.base import BaseEstimator, clone

import dualsets as ds

_REQUIRED = {"positive": ds.ConvexHull, "estimator": ds.SVC(), "param_grid": {"C": [1.0]}}
_CLASSES = [cls for name in ds.__all__ if inspect.isclass(cls := getattr(ds, name))]


def _made(cls):
    names = inspect.signature(cls).parameters
    given = _REQUIRED | {"random_state": 0} | ({"n_components": 10} if "Fourier" in cls.__name__ else {})
    return cls(**{name: value for name, value in given.items() if name in names})


# By name, with their defaults. One that is added to the package is tested from then on.
ESTIMATORS = {
    cls.__name__: _made(cls)
    for cls in _CLASSES
    if issubclass(cls, BaseEstimator) and cls is not ds.PathSearchCV
}
# Each goes to every estimator that has all of its parameters.
OPTIONS = {
    "linear": {"kernel": "linear", "degree": 3},
    "exact": {"kernel": "rbf", "degree": 3},
    "features": {"kernel": "rbf", "n_components": 10},
    "own_space": {"kernel": "rbf", "n_components": None, "epochs": 2},
    "probability": {"kernel": "linear", "probability": True},
    "extended": {"kernel": "linear", "on_overlap": "extend", "probability": False},
    "small_nu": {"kernel": "linear", "nu": 0.1},
    "hard_hulls": {"loss": ds.NuHinge(0.01), "radius": 1.0},
    "lasso": {"loss": "logistic", "norm": 1, "norm_penalty": 0.01},
    "perturbed": {"perturbation": 0.1},
    "flips": {"label_cost": 2.0, "transport_norm": np.inf},
    "radii": {"kappa": 0.3},
    "ellipsoids": {"positive": partial(ds.Ellipsoid.from_samples, kappa=0.3)},
    "ovo": {"multi_class": "ovo"},
    "ovr": {"multi_class": "ovr"},
    "reweighted": {"reweighting": ds.CVaR(0.5)},
    "constrained": {"constraints": Bounds(0, np.inf)},
}


def variants():
    """Unfitted estimators, by names such as "SVC-linear"."""
    found = dict(ESTIMATORS)
    for name, model in ESTIMATORS.items():
        for label, options in OPTIONS.items():
            params = model.get_params(deep=False)
            if options.keys() <= params.keys() and params | options != params:
                found[f"{name}-{label}"] = clone(model).set_params(**options)
    return found
