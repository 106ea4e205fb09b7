"""One of every public kind of object that can be stored, made through the public interface."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import dualsets as ds
from tests.storage import catalog_2, catalog_3
from tests.storage import subclasses as own

_iris = load_iris()
_rows, _names = scale(_iris.data), _iris.target_names[_iris.target]
X3, Y3 = _rows[::3], _names[::3]
X, Y = X3[Y3 != "setosa"], Y3[Y3 != "setosa"]
NEW = _rows[1::13]
WEIGHTS = np.arange(len(Y)) % 4 * 1.5
COLUMNS = ["a", "b", "c", "d"]


def _thin(rows):
    return sparse.csr_array(np.where(abs(rows) > 0.4, rows, 0))


# The arguments of `fit`, and new rows to predict.
DATA = {
    "two": ((X, Y), NEW),
    "many": ((X3, Y3), NEW),
    "weighted": ((X, Y, WEIGHTS), NEW),
    "far": ((X + 1000, Y), NEW + 1000),
    "sparse": ((_thin(X), Y), _thin(NEW)),
    "sparse_many": ((_thin(X3), Y3), _thin(NEW)),
    "frame": ((pd.DataFrame(X, columns=COLUMNS), Y), pd.DataFrame(NEW, columns=COLUMNS)),
    "gram": ((ds.RBF(0.3)(X), Y), ds.RBF(0.3)(NEW, X)),
    "gram_many": ((ds.RBF(0.3)(X3), Y3), ds.RBF(0.3)(NEW, X3)),
    "mixed": ((X[:, :2], Y), NEW[:, :2]),
    "mixed_many": ((X3[:, :2], Y3), NEW[:, :2]),
    "same": ((np.vstack([X, X]), np.repeat([0, 1], len(X))), NEW),
    "twelve": ((X3[:48] + 3 * (np.arange(48) % 12)[:, None], np.arange(48) % 12), 8 * abs(NEW)),
}

LOSSES = {
    "nu_hinge": lambda: ds.NuHinge(0.4),
    "hinge": ds.Hinge,
    "truncated_quadratic": ds.TruncatedQuadratic,
    "quadratic": ds.Quadratic,
    "exponential": ds.Exponential,
    "logistic": ds.Logistic,
    "estimation_error": lambda: ds.EstimationError(1.0),
    "scaled": lambda: 4 * ds.Logistic(),
    "from_conjugate": lambda: ds.Loss.from_conjugate(own.conjugate, (0, 50), own.conjugate_expression),
    "from_sets": lambda: ds.loss_from_sets(own.squared_norm, own.squared_norm, X, Y),
    "own": lambda: own.Power(3),
    "own_scaled": lambda: 2 * own.Power(3),
    "own_slotted": lambda: own.Slotted(3),
    "own_state": lambda: own.OwnState(3),
    "own_reduce": lambda: own.OwnReduce(3),
    "own_frozen": lambda: own.Frozen(3),
}

KERNELS = {
    "rbf": lambda: ds.RBF(0.3),
    "laplacian": lambda: ds.Laplacian(0.3),
    "polynomial": lambda: ds.Polynomial(2, 0.5, 1.0),
}


def _family(loss, data="two"):
    rows, labels, *weights = DATA[data][0]
    return ds.UncertaintySet(loss, rows, labels, label="virginica", sample_weight=(*weights, None)[0])


FAMILIES = {
    "quadratic": lambda: _family(ds.TruncatedQuadratic()),
    "weighted": lambda: _family(ds.Exponential(), "weighted"),
    "sparse": lambda: _family(ds.NuHinge(0.4), "sparse"),
    "own": lambda: _family(own.Power(3)),
}

SETS = {
    "hull": lambda: ds.ConvexHull(X),
    "sparse_hull": lambda: ds.ConvexHull(_thin(X)),
    "reduced_hull": lambda: ds.ReducedConvexHull(X, 0.1),
    "ellipsoid": lambda: ds.Ellipsoid(X[0], X[1:4].T, 1.5),
    "sample_ellipsoid": lambda: ds.Ellipsoid.from_samples(X, 1.5),
    "level": lambda: _family(ds.TruncatedQuadratic())[0.5],
    "own": lambda: own.Box(X.min(axis=0), X.max(axis=0)),
    **catalog_2.SETS,
}

SEPARATIONS = {
    "apart": lambda: ds.minimum_distance(ds.ConvexHull(X + 5), ds.Ellipsoid.from_samples(X, 1)),
    "overlap": lambda: ds.minimum_distance(ds.ConvexHull(X), ds.Ellipsoid.from_samples(X, 1)),
}

# The data, the loss and the settings.
_PROBLEMS = {
    "ball": ("two", ds.TruncatedQuadratic(), {"radius": 2}),
    "penalty": ("two", ds.Exponential(), {"penalty": 0.1}),
    "held": ("two", ds.Hinge(), {"penalty": 0.1, "fit_margin": False, "fit_intercept": False}),
    "weighted": ("weighted", ds.NuHinge(0.5), {"sample_weight": WEIGHTS}),
    "far": ("far", 4 * ds.Logistic(), {}),
    "sparse": ("sparse", ds.NuHinge(0.5), {}),
    "frame": ("frame", ds.Quadratic(), {}),
    "overlap": ("same", ds.NuHinge(0.5), {}),
    "own_loss": ("two", own.Power(3), {}),
    "rbf": ("two", ds.NuHinge(0.5), {"kernel": ds.RBF(0.3)}),
    "laplacian": ("weighted", ds.Exponential(), {"kernel": ds.Laplacian(0.3), "sample_weight": WEIGHTS}),
    "polynomial": ("sparse", ds.Quadratic(), {"kernel": ds.Polynomial(2, 0.5, 1.0), "penalty": 1}),
    "own_kernel": ("two", ds.TruncatedQuadratic(), {"kernel": own.cubic_kernel}),
    "precomputed": ("gram", ds.NuHinge(0.5), {"kernel": "precomputed"}),
    **catalog_2.problems(X.shape),
}


def problem(name):
    data, loss, settings = _PROBLEMS[name]
    return ds.Problem(*DATA[data][0][:2], loss, **settings)


def _end_of_path(name):
    return ds.solve_path([problem(name).replace(radius=radius) for radius in (0.5, 0.7, 1.0)])[-1]


def _changed(name):
    program = ds.primal_program(problem(name))
    return program.solve([program.coef[0] == 0])


_sgd = partial(ds.solve, solver="sgd", epochs=3, random_state=0, checkpoints=[10, 50])
# The problem's name, and how it is solved.
SOLUTIONS = {name: (name, lambda name: ds.solve(problem(name))) for name in _PROBLEMS} | {
    "primal": ("ball", lambda name: ds.solve(problem(name), solver="primal")),
    "dual": ("rbf", lambda name: ds.solve(problem(name), solver="dual")),
    "changed": ("ball", _changed),
    "history": ("penalty", lambda name: _sgd(problem(name))),
    "kernel_history": ("laplacian", lambda name: _sgd(problem(name))),
    "path": ("ball", _end_of_path),
    "kernel_path": ("laplacian", _end_of_path),
}

_any = partial(ds.UncertaintySetClassifier, radius=2.0)
_stream = partial(ds.KernelSGDClassifier, penalty=0.01, n_components=16, random_state=0)
_features = partial(ds.RandomFourierFeatures, n_components=9, random_state=0)
_platt = partial(ds.NuSVC, probability=True, random_state=0)
# The data, and the unfitted estimator.
# The default ridge of formats 1 and 2.
MPM = partial(ds.MPMClassifier, ridge=1e-6)
ESTIMATORS = {
    "any_default": ("two", ds.UncertaintySetClassifier),
    "any_default_many": ("many", partial(ds.UncertaintySetClassifier, kernel="rbf")),
    "any_linear": ("frame", _any),
    "any_many": ("many", partial(_any, "exponential")),
    "any_weighted": ("weighted", partial(_any, ds.NuHinge(0.4), class_weight="balanced")),
    "any_penalty": ("far", partial(_any, "logistic", penalty=0.1)),
    "any_sparse": ("sparse", partial(_any, "hinge", fit_intercept=False)),
    "any_rbf": ("two", partial(_any, own.Power(3), kernel="rbf")),
    "any_precomputed": ("gram", partial(_any, kernel="precomputed")),
    "any_features": ("two", partial(_any, kernel="rbf", n_components=16, random_state=0)),
    "any_features_many": ("many", partial(_any, kernel="laplacian", n_components=15, random_state=0)),
    "any_conic": ("two", partial(_any, solver="dual")),
    "any_sgd": ("two", partial(_any, solver="sgd", random_state=0, tol=0.01)),
    "any_overlap": ("same", partial(_any, ds.NuHinge(0.5))),
    "nu_linear": ("frame", partial(ds.NuSVC, kernel="linear")),
    "nu_linear_many": ("many", partial(ds.NuSVC, kernel="linear", decision_function_shape="ovo")),
    "nu_twelve": ("twelve", partial(ds.NuSVC, kernel="linear")),
    "nu_rbf": ("weighted", ds.NuSVC),
    "nu_rbf_many": ("many", partial(ds.NuSVC, break_ties=True)),
    "nu_poly": ("two", partial(ds.NuSVC, kernel="poly", coef0=1.0)),
    "nu_sigmoid": ("two", partial(ds.NuSVC, kernel="sigmoid", gamma=0.05)),
    "nu_own_kernel": ("two", partial(ds.NuSVC, kernel=own.cubic_kernel)),
    "nu_sparse": ("sparse", partial(ds.NuSVC, kernel="linear")),
    "nu_sparse_many": ("sparse_many", ds.NuSVC),
    "nu_precomputed": ("gram", partial(ds.NuSVC, kernel="precomputed")),
    "nu_precomputed_many": ("gram_many", partial(ds.NuSVC, kernel="precomputed")),
    "nu_probability": ("two", _platt),
    "nu_probability_many": ("many", partial(_platt, kernel="linear")),
    "nu_adjusted": ("mixed", partial(ds.NuSVC, 0.1, kernel="linear")),
    "nu_extended": ("mixed", partial(ds.NuSVC, 0.4, kernel="linear", on_overlap="extend")),
    "nu_extended_many": ("mixed_many", partial(ds.NuSVC, 0.4, kernel="linear", on_overlap="extend")),
    "nu_overlap": ("same", partial(ds.NuSVC, kernel="linear")),
    "nu_subclass": ("two", own.Labelled),
    "mpm_linear": ("frame", MPM),
    "mpm_many": ("many", partial(MPM, (0.5, 0.7))),
    "mpm_sparse": ("sparse", partial(MPM, 0.5)),
    "mpm_adjusted": ("two", partial(MPM, 50.0)),
    "mpm_overlap": ("same", MPM),
    "mpm_default_rbf": ("two", partial(MPM, kernel="rbf")),
    "mpm_rbf_many": ("many", partial(MPM, kernel="rbf", ridge=0.1)),
    "mpm_precomputed": ("gram", partial(MPM, kernel="precomputed", ridge=0.1)),
    "robust_linear": ("two", partial(ds.RobustNuSVC, mu=0.1, kernel="linear")),
    "robust_rbf": ("weighted", partial(ds.RobustNuSVC, mu=0.1)),
    "robust_many": ("many", partial(ds.RobustNuSVC, mu=0.1)),
    "sgd_linear": ("far", partial(_stream, kernel="linear")),
    "sgd_sparse_many": ("sparse_many", partial(_stream, "hinge", kernel="linear")),
    "sgd_features": ("frame", _stream),
    "sgd_features_many": ("many", partial(_stream, ds.TruncatedQuadratic(), fit_margin=True)),
    "sgd_kernel": ("two", partial(_stream, own.Power(2), n_components=None)),
    "sgd_kernel_many": ("sparse_many", partial(_stream, kernel="poly", n_components=None)),
    "sgd_offset": ("two", partial(_stream, step_offset=100, shuffle=False)),
    "sgd_schedules": ("two", partial(_stream, step_size=own.step_size, averaging=own.averaging)),
    "sgd_precomputed": ("gram", partial(_stream, kernel="precomputed", n_components=None)),
    "features_rbf": ("frame", partial(_features, orthogonal=True)),
    "features_laplacian": ("sparse", partial(_features, "laplacian")),
    "pipeline": ("far", lambda: make_pipeline(StandardScaler(), _features(), _any())),
    "search": ("two", lambda: GridSearchCV(ds.NuSVC(), {"nu": [0.4, 0.6]}, cv=2)),
    **catalog_2.ESTIMATORS,
    **catalog_3.ESTIMATORS,
}
STREAMS = [name for name in ESTIMATORS if name.startswith("sgd") and name != "sgd_precomputed"]


def fit(model, name):
    """The model, fitted to the data of that entry of ESTIMATORS."""
    return model.fit(*DATA[ESTIMATORS[name][0]][0])


def feed(model, name, part):
    """The model, after a pass over the even (0) or the odd (1) rows."""
    rows, labels = DATA[ESTIMATORS[name][0]][0]
    return model.partial_fit(rows[part::2], labels[part::2], classes=np.unique(labels))


def new_rows(key):
    """Rows that the object can predict."""
    kind, name = key.split("/")
    if kind in ("solution", "problem"):
        return DATA[_PROBLEMS[SOLUTIONS[name][0]][0]][1]
    return DATA[ESTIMATORS[name][0]][1] if kind in ("fitted", "stream") else NEW


def _of(kind, makers):
    return {f"{kind}/{name}": make for name, make in makers.items()}


_UNFITTED = ("any_default", "any_rbf", "nu_rbf", "nu_subclass", "mpm_linear", "robust_rbf", "sgd_schedules")
# By "kind/name", a function that makes the object.
MAKERS = {
    **_of("loss", LOSSES),
    **_of("kernel", KERNELS),
    **_of("family", FAMILIES),
    **_of("set", SETS),
    **_of("separation", SEPARATIONS),
    **_of("problem", {name: partial(problem, name) for name in _PROBLEMS}),
    **_of("solution", {name: partial(solve, of) for name, (of, solve) in SOLUTIONS.items()}),
    "report/ball": lambda: ds.verify_duality(problem("ball")),
    "report/own_loss": lambda: ds.verify_duality(problem("own_loss")),
    **_of("unfitted", {name: ESTIMATORS[name][1] for name in (*_UNFITTED, "features_rbf")}),
    **_of("fitted", {name: lambda name=name: fit(ESTIMATORS[name][1](), name) for name in ESTIMATORS}),
    **_of("stream", {name: lambda name=name: feed(ESTIMATORS[name][1](), name, 0) for name in STREAMS}),
    "ball/flips": lambda: ds.WassersteinProblem(X, Y, ds.Hinge(), label_cost=1, transport_norm=1),
    "error/unbounded": lambda: ds.UnboundedProblemError("too flat"),
    "error/overlap": lambda: ds.OverlapWarning("they meet"),
}
