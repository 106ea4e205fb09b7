"""Inputs on which other libraries fail, put to every route that they can reach."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import assert_certified, blobs
from tests.hard_inputs.routes import ROUTES, STOCHASTIC, each_route, make

X, Y = blobs()
SOLVERS = ["linear", "primal", "dual", "sgd"]


def assert_alike(first, second, share=3e-3):
    """Two decision functions' values, to a share of their size. A gap of 1e-6 leaves about 1e-3."""
    assert_allclose(first, second, atol=share * np.abs(second).max())


@each_route(without=["streaming-linear"])
def test_units_and_origin_change_nothing(route):
    expected = make(route).fit(X, Y).decision_function(X)
    for moved in 1e3 * X, 1e-3 * X, X + 1e5, 1e90 * X, 1e-90 * X:
        scores = make(route).fit(moved, Y).decision_function(moved)
        assert_alike(scores / scores.std(), expected / expected.std())


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_random_features_have_no_units(kernel):
    features = ds.RandomFourierFeatures(kernel, n_components=32, random_state=0)
    expected = features.fit_transform(X)
    for moved in 1e3 * X, 1e-3 * X, X + 1e5:
        found = features.fit_transform(moved)
        assert_allclose(found @ found.T, expected @ expected.T, atol=1e-6)


def with_entry(value):
    rows = X.copy()
    rows[3, 1] = value
    return rows


BAD_ROWS = [
    (1e200 * X, "overflow"),
    (1e-200 * X, "underflow"),
    (sparse.csr_array(1e-200 * X), "underflow"),
    (np.c_[1e-200 * X, np.ones(200)], "underflow"),
    (np.c_[1e-110 * X, np.ones(200)], "underflow"),
    (with_entry(np.nan), "NaN"),
    (with_entry(-np.inf), "infinity"),
    (X[:0], "0 sample"),
]
BAD_TARGETS = [
    (np.ones(200), None, "one class"),
    (Y, Y > 0, "one class"),
    (Y[1:], None, "inconsistent numbers"),
    (np.r_[np.nan, Y[1:]], None, "NaN"),
    (X[:, 0], None, "continuous"),
    (Y, -np.ones(200), "negative"),
]


@each_route()
def test_bad_input_names_its_cause_and_leaves_a_fitted_model_as_it_was(route):
    earlier = blobs(20, d=4, shift=2)
    model = make(route).fit(*earlier)
    scores, state = model.decision_function(earlier[0]), dict(vars(model))
    calls = [(rows, Y[: rows.shape[0]], None, cause) for rows, cause in BAD_ROWS]
    for *arguments, cause in calls + [(X, *rest) for rest in BAD_TARGETS]:
        with pytest.raises(ValueError, match=cause):
            model.fit(*arguments)
        assert vars(model).keys() == state.keys()
        assert_array_equal(model.decision_function(earlier[0]), scores)
    for value, cause in (np.nan, "NaN"), (np.inf, "infinity"), (1e200, "overflow"):
        with pytest.raises(ValueError, match=cause):
            model.predict(np.full((1, 4), value))


@pytest.mark.parametrize(("rows", "cause"), BAD_ROWS)
def test_bad_rows_are_named_outside_the_classifiers(rows, cause):
    y = Y[: rows.shape[0]]
    with pytest.raises(ValueError, match=cause):
        ds.RandomFourierFeatures().fit(rows)
    with pytest.raises(ValueError, match=cause):
        ds.Problem(rows, y, ds.Exponential())


@each_route()
def test_a_vanishing_column_or_weight_counts_as_none(route):
    expected = make(route).fit(np.c_[X, np.zeros(200)], Y, np.r_[0, np.ones(199)])
    for size in 1e-110, 1e-160, 1e-320:
        rows = np.c_[X, size * X[::-1, 1]]
        model = make(route).fit(rows, Y, np.r_[size**2 if size > 1e-150 else size, np.ones(199)])
        scores = model.decision_function(rows)
        if route in STOCHASTIC:
            assert model.score(rows, Y) > 0.8
        else:
            assert_alike(scores, expected.decision_function(rows))


@each_route()
def test_constant_rows_warn(route):
    for rows in np.full((20, 3), 0.1), sparse.csr_array((20, 3)):
        with pytest.warns(ds.OverlapWarning):
            model = make(route).fit(rows, np.arange(20) < 12)
        assert model.predict(rows).all()


@each_route()
def test_the_callers_arrays_are_neither_changed_nor_kept(route):
    rows, y, weights = X.copy(), Y.copy(), np.arange(200) % 3 + 1.0
    before = pickle.dumps((rows, y, weights))
    model = make(route).fit(rows, y, weights)
    scores = model.decision_function(rows)
    assert pickle.dumps((rows, y, weights)) == before
    assert rows.flags.writeable
    rows[:], y[:], weights[:] = 0, 0, 0
    assert_array_equal(model.decision_function(X), scores)
    assert set(model.predict(X)) == {-1, 1}


@each_route(without=STOCHASTIC)
def test_zero_and_integer_weights_are_deleted_and_repeated_rows(route):
    weights = np.random.default_rng(0).integers(0, 4, 200)
    rows = np.where(weights[:, None] > 0, X, 1e3)
    repeated = make(route).fit(rows.repeat(weights, axis=0), Y.repeat(weights))
    weighted = make(route).fit(rows, Y, weights)
    assert_alike(weighted.decision_function(X), repeated.decision_function(X))
    if hasattr(weighted, "solution_"):
        assert not weighted.solution_.alpha[weights == 0].any()


@each_route(without=["mpm-linear", "mpm-rbf"])
def test_class_weights_are_sample_weights(route):
    weights, light = np.where(Y > 0, 100, 1), 2 / 101
    options = {"nu": 0.95 * light} if "nu" in ROUTES[route].get_params() else {}
    if route.startswith("robust"):
        options["mu"] = 0.01 * light
    if options:
        with pytest.raises(ds.UnboundedProblemError, match=r"nu_max = 0\.0198"):
            make(route, class_weight={1: 100}).fit(X, Y)
    rows = blobs(shift=3)[0]
    # Sample weights have a say in the default width, and class weights have none.
    options |= {"gamma": 0.1} if "gamma" in ROUTES[route].get_params() else {}
    by_class = make(route, class_weight={1: 100}, **options).fit(rows, Y).decision_function(rows)
    assert_alike(by_class, make(route, **options).fit(rows, Y, weights).decision_function(rows), 1e-9)


def nu_models(nu):
    """Everything that fits a ν-SVM."""
    loss = ds.NuHinge(nu)
    for route in ROUTES:
        if route.startswith("nu"):
            yield route, make(route, nu=nu)
        elif route.startswith("robust"):
            yield route, make(route, nu=nu, mu=0)
        elif not route.startswith("mpm"):
            yield route, make(route, loss=loss, fit_margin=True)


def test_an_infeasible_nu_gives_the_limit():
    for _, model in nu_models(0.5):
        with pytest.raises(ds.UnboundedProblemError, match=r"nu_max = 0\.2\b"):
            model.fit(*blobs(10, negatives=90))


@pytest.mark.parametrize(("few", "many"), [(1, 1), (1, 6), (3, 7), (7, 43), (13, 36), (29, 30), (49, 49)])
def test_nu_at_its_limit_on_every_route(few, many):
    rows, y = blobs(few, shift=3, negatives=many)
    for route, model in nu_models(2 * few / (few + many)):
        if route not in STOCHASTIC:
            assert model.fit(rows, y).score(rows, y) >= 0.95, route


@pytest.mark.parametrize("kernel", [None, ds.RBF(0.1), ds.Laplacian(0.2), ds.Polynomial(2, 0.1, 1)], ids=str)
def test_nu_at_its_limit_for_many_class_sizes(kernel):
    for seed, (few, extra) in enumerate(np.random.default_rng(0).integers([1, 0], [30, 60], (30, 2))):
        rows, y = blobs(few, shift=3, negatives=few + extra, seed=seed)
        y = y if seed % 2 else -y
        problem = ds.Problem(rows, y, ds.NuHinge(2 * few / len(y)), kernel=kernel)
        assert_certified(problem, solution := ds.solve(problem))
        # The intercept is not unique here. The sensible one is where those of smaller ν tend.
        below = ds.solve(problem.replace(loss=ds.NuHinge(problem.loss.nu * (1 - 1e-4))), tol=1e-9)
        assert_alike(solution.decision_function(rows), below.decision_function(rows), 0.01)


@pytest.mark.parametrize("route", SOLVERS[:3])
@pytest.mark.parametrize("loss", [ds.NuHinge(0.1), 8 * ds.Hinge()], ids=repr)
@pytest.mark.parametrize("heavier", [-1, 1])
def test_sets_that_overlap_give_the_heavier_class(route, loss, heavier):
    rows, y = blobs(140, shift=0.2, negatives=60)
    with pytest.warns(ds.OverlapWarning, match=f"class {heavier} is always"):
        model = make(route, loss=loss).fit(rows, heavier * y)
    assert np.all(model.predict(rows) == heavier)


def test_a_small_nu_is_never_silent():
    for route, model in nu_models(0.1):
        if model.kernel == "linear":
            with pytest.warns(ConvergenceWarning if route == "sgd" else ds.OverlapWarning):
                model.fit(X, Y)


def test_a_small_nu_gives_one_good_robust_classifier_in_any_order():
    scores = []
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(200)
        with pytest.warns(ds.OverlapWarning, match="Fitted at nu_"):
            model = ds.RobustNuSVC(0.1, mu=0.02, kernel="linear").fit(X[order], Y[order])
        assert model.score(X, Y) > 0.8
        scores.append(model.decision_function(X))
        assert_alike(scores[-1], scores[0])


@pytest.mark.parametrize("route", [*SOLVERS, "kernel", "features", *STOCHASTIC[1:]])
def test_probabilities_never_contradict_predictions(route):
    rows, y = blobs(30, shift=0.5, negatives=170)
    # SGD's gap grows with a radius that does not bind, and the default one here is 40.
    model = make(route, radius=5) if route == "sgd" else make(route)
    model, far = model.fit(rows, y), np.r_[rows, 3 * rows, 1e6 * rows]
    assert_array_equal(model.classes_[model.predict_proba(far).argmax(axis=1)], model.predict(far))


@pytest.mark.parametrize("route", [route for route in ROUTES if ROUTES[route].kernel == "rbf"])
def test_one_default_width_everywhere(route):
    rows, y = blobs(60, d=30, shift=1.5)
    stated = make(route, gamma=1 / (30 * rows.var())).fit(rows, y)
    assert_alike(make(route).fit(rows, y).decision_function(rows), stated.decision_function(rows), 1e-5)


@pytest.mark.parametrize("route", ["features", "streaming-features"])
def test_random_features_of_a_precomputed_kernel_are_refused(route):
    with pytest.raises(ValueError, match="not for a precomputed"):
        make(route, kernel="precomputed").fit(X @ X.T, Y)


@pytest.mark.parametrize("gamma", [1, 30])
def test_the_dual_program_takes_a_kernel_matrix_near_the_identity(gamma):
    for seed in range(3):
        problem = ds.Problem(*blobs(15, d=40, seed=seed), ds.TruncatedQuadratic(), kernel=ds.RBF(gamma))
        assert_certified(problem, ds.solve(problem, solver="dual"))


@pytest.mark.parametrize("loss", ["logistic", "hinge", "exponential"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_sgd_says_when_large_columns_hide_a_useful_one(loss, container):
    model = make("streaming-linear", loss=loss)
    with pytest.warns(ConvergenceWarning, match="Standardize"):
        model.fit(container(X * [1, 1e3]), Y)
    assert model.score(X * [1, 1e3], Y) < 0.7

    # Here the small column is useless, and there the penalty rules it out.
    model.fit(container(X * [1e3, 1]), Y).fit(container(X * [1e-4, 1]), Y)
