"""What format 3 added or stores differently, in the form of catalog.py's tables."""

from functools import partial

from sklearn.base import clone

import dualsets as ds
from tests.storage.models import variants

_platt = partial(ds.SVC, probability=True, random_state=0)
# Names in `variants`, with their data.
_CHOSEN = {
    "UncertaintySetClassifier": "frame",
    "UncertaintySetClassifier-ovr": "many",
    "UncertaintySetClassifier-perturbed": "two",
    "UncertaintySetClassifier-reweighted": "weighted",
    "UncertaintySetClassifier-constrained": "two",
    "NuSVC-linear": "sparse",
    "MPMClassifier": "many",
    "MPMClassifier-exact": "two",
    "MinimumDistanceClassifier-ellipsoids": "many",
    "WassersteinClassifier": "many",
    "KernelSGDClassifier": "far",
    "OneClassSVM": "two",
}
ESTIMATORS = {
    "svc_platt": ("two", _platt),
    "svc_platt_weighted": ("two", partial(_platt, kernel="linear", class_weight={"virginica": 3})),
    **{name: (_CHOSEN[name], partial(clone, model)) for name, model in variants().items() if name in _CHOSEN},
}
