import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualsets as ds
from dualsets._estimators import uncertainty_set
from tests.cases import blobs

X, Y = blobs(30, d=5)


def gram(rows, **options):
    features = ds.RandomFourierFeatures(**{"gamma": 0.1, "random_state": 0} | options).fit_transform(rows)
    return features @ features.T


@parametrize_with_checks([ds.RandomFourierFeatures(n_components=9, orthogonal=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("count", [1, 7, 3000])
@pytest.mark.parametrize("container", [np.asarray, np.asfortranarray, sparse.csr_matrix])
@pytest.mark.parametrize("columns", [1, 5, 8, 40])
def test_features_are_their_formula(count, container, columns):
    rows = blobs(30, d=columns)[0]
    model = ds.RandomFourierFeatures(n_components=count, random_state=0).fit(rows)
    angles = rows @ model.frequencies_ + model.phases_
    expected = np.sqrt(2 / count) * np.hstack([np.cos(angles), np.sin(angles)])[:, :count]
    np.testing.assert_allclose(model.transform(container(rows)), expected, rtol=0, atol=1e-13)
    single = np.vstack([tile.copy() for tile in model._map.tiles(rows, np.float32)])
    np.testing.assert_allclose(single, expected, rtol=0, atol=1e-6 * np.sqrt(2 / count))


@pytest.mark.parametrize(
    "options, exact",
    [({}, rbf_kernel), ({"orthogonal": True}, rbf_kernel), ({"kernel": "laplacian"}, laplacian_kernel)],
)
def test_the_estimate_is_unbiased(options, exact):
    K = exact(X, gamma=0.1)
    assert np.abs(gram(X, n_components=40_000, **options) - K).max() < 4.5 / np.sqrt(40_000)
    few = np.mean([gram(X, n_components=3, random_state=seed, **options) for seed in range(500)], axis=0)
    assert np.abs(few - K).max() < 4.5 / np.sqrt(1500)


def test_orthogonal_frequencies_lower_the_error():
    rows = blobs(30, d=32)[0]

    def error(orthogonal):
        options = {"gamma": 0.01, "n_components": 128, "orthogonal": orthogonal}
        estimates = [gram(rows, random_state=seed, **options) for seed in range(10)]
        return np.mean((estimates - rbf_kernel(rows, gamma=0.01)) ** 2)

    assert error(True) < 0.5 * error(False)


@pytest.mark.parametrize("scale, shift", [(1e3, 0), (1e-3, 0), (1, 1e5)])
def test_the_default_width_removes_units(scale, shift):
    np.testing.assert_allclose(gram(X * scale + shift, gamma="scale"), gram(X, gamma="scale"), atol=1e-9)


def test_one_seed_and_width_give_every_estimator_the_same_features():
    frame, options = pd.DataFrame(X, columns=list("abcde")), {"n_components": 20, "random_state": 3}
    weights = np.arange(60) % 3
    alone = ds.RandomFourierFeatures(**options).fit(frame, sample_weight=weights)
    assert alone.gamma_ == pytest.approx(1 / (5 * X.repeat(weights, axis=0).var()))
    for model in ds.KernelSGDClassifier(**options), ds.UncertaintySetClassifier(kernel="rbf", **options):
        features = model.fit(frame, Y, weights).features_.transform(frame)
        np.testing.assert_allclose(features, alone.transform(frame), atol=1e-12)
        np.testing.assert_allclose(
            model.decision_function(frame), features @ model.coef_[0] + model.intercept_
        )


@pytest.mark.parametrize(
    "model, message",
    [
        (ds.RandomFourierFeatures("precomputed"), "spectrum"),
        (ds.RandomFourierFeatures("poly"), "spectrum"),
        (ds.KernelSGDClassifier(kernel="precomputed"), "spectrum"),
        (ds.UncertaintySetClassifier(kernel="precomputed", n_components=5), "spectrum"),
        (ds.UncertaintySetClassifier(kernel="poly", n_components=5), "spectrum"),
        (ds.RandomFourierFeatures("laplacian", orthogonal=True), "orthogonal"),
        (ds.RandomFourierFeatures(n_components=0), "n_components"),
        (ds.RandomFourierFeatures(n_components=10**9), "limit is 2 GB"),
        (ds.RandomFourierFeatures(gamma=-1), "gamma"),
    ],
)
def test_refusals_say_why(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X @ X.T, Y)


@pytest.mark.parametrize("kernel", ["rbf", "laplacian"])
def test_the_solution_approaches_the_exact_kernels(kernel):
    rows, y = blobs(40)
    model = ds.UncertaintySetClassifier("logistic", penalty=0.01, kernel=kernel, gamma=0.5)
    exact = model.fit(rows, y).decision_function(rows)

    def distance(count, seed):
        fitted = model.set_params(n_components=count, random_state=seed).fit(rows, y)
        return np.abs(fitted.decision_function(rows) - exact).max()

    few, more, many = (np.mean([distance(count, seed) for seed in range(4)]) for count in (16, 128, 1024))
    assert few > 1.5 * more > 1.5**2 * many and many < 0.1 * np.abs(exact).max()


def test_features_made_by_blocks_give_the_same_fit(monkeypatch):
    y = np.arange(60) % 3
    model = ds.UncertaintySetClassifier(kernel="rbf", n_components=30, random_state=0, tol=1e-10)
    held = model.fit(X, y).predict_proba(X)
    monkeypatch.setattr(uncertainty_set, "HELD_FEATURES", 0)
    np.testing.assert_allclose(model.fit(sparse.csr_array(X), y).predict_proba(X), held, atol=1e-6)
    assert not hasattr(model.set_params(n_components=None).fit(X, y), "features_")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
def test_float32_rows_give_float32_features(form):
    rows = (np.random.default_rng(0).standard_normal((20, 3)) + 1000).astype(np.float32)
    model = ds.RandomFourierFeatures(n_components=15, random_state=0).fit(form(rows))
    single, double = model.transform(form(rows)), model.transform(form(rows.astype(float)))
    assert (single.dtype, double.dtype) == (np.float32, np.float64)
    np.testing.assert_allclose(single, double, atol=1e-6)
