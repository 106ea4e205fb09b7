"""The kinds of object that format 2 added, in the form of catalog.py's tables."""

from functools import partial

import numpy as np

import dualsets as ds

GROUPS = ds.GroupNorm(["a", "b", "b", "c"])
SETS = {
    "ball": lambda: ds.Ball(np.arange(4.0), [0.1, 0.2, 0.0, 0.4], np.inf),
    "sum": lambda: ds.ConvexHull(np.eye(4)) + ds.Ball(np.zeros(4), 0.1, GROUPS),
}


def problems(shape):
    by_entry = 0.1 * (np.arange(np.prod(shape)) % 3).reshape(shape)
    return {
        "groups": ("two", ds.Exponential(), {"norm": GROUPS, "perturbation": by_entry[:, 0]}),
        "boxes": ("sparse", ds.NuHinge(0.6), {"perturbation": by_entry, "perturbation_norm": np.inf}),
        "ellipsoids": ("two", ds.Exponential(), {"norm": 1, "perturbation": by_entry}),
    }


_ellipsoid = partial(ds.Ellipsoid.from_samples, kappa=0.5)
_wasserstein = partial(ds.WassersteinClassifier, "logistic", epsilon=0.01)
ESTIMATORS = {
    "svc_linear": ("frame", partial(ds.SVC, kernel="linear")),
    "svc_many": ("many", partial(ds.SVC, probability=True, random_state=0)),
    "svc_sparse": ("sparse", ds.SVC),
    "any_calibrated": ("many", ds.UncertaintySetClassifier),
    "any_lasso": (
        "two",
        partial(ds.UncertaintySetClassifier, "hinge", norm=1, norm_penalty=0.02, penalty=0.1),
    ),
    "any_perturbed": ("weighted", partial(ds.UncertaintySetClassifier, perturbation=0.1)),
    "wasserstein": ("frame", _wasserstein),
    "wasserstein_rbf": ("two", partial(_wasserstein, kernel="rbf")),
    "mpm_biased": ("two", partial(ds.MPMClassifier, ("max", 1.0), ridge=1e-6)),
    "mpm_min_error": ("many", partial(ds.MPMClassifier, "min_error", ridge=1e-6)),
    "own_sets": ("two", partial(ds.MinimumDistanceClassifier, _ellipsoid)),
    "path_search": ("two", lambda: ds.PathSearchCV(ds.SVC(), {"C": [0.1, 1]}, cv=2)),
}
