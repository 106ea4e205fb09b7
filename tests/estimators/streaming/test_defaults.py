"""With no arguments SGD gives a useful model and honest probabilities, or names the cause."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.special import expit
from sklearn.datasets import load_digits, make_circles, make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.pipeline import make_pipeline

import dualsets as ds
from tests.cases import blobs


def model(loss="logistic", **options):
    return ds.KernelSGDClassifier(loss, **{"random_state": 0} | options)


def stream(estimator, X, y, size, passes=1):
    for start in [*range(0, len(y), size)] * passes:
        estimator.partial_fit(X[start : start + size], y[start : start + size], classes=np.unique(y))
    return estimator


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "estimator",
    [
        model(n_components=128),
        model(n_components=128, kernel="laplacian"),
        model(n_components=None),
        make_pipeline(ds.RandomFourierFeatures(n_components=128, random_state=0), LogisticRegression()),
        ds.UncertaintySetClassifier(kernel="rbf", n_components=128, random_state=0),
    ],
    ids=["sgd", "laplacian", "exact", "transformer", "features"],
)
def test_columns_with_offsets_are_as_good_as_centred_ones(estimator, form):
    X, y = make_circles(300, noise=0.1, factor=0.4, random_state=0)
    X = form(X + np.array([0, 1800]))
    assert estimator.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.95


def test_ten_columns_with_offsets():
    offsets, (X, y), (rows, labels) = 200 * np.arange(10), blobs(150, d=10), blobs(300, d=10, seed=1)
    fitted = model().fit(X + offsets, y)
    assert fitted.gamma_ == pytest.approx(1 / X.var(axis=0).sum())
    assert fitted.score(rows + offsets, labels) > ds.SVC().fit(X, y).score(rows, labels) - 0.03


def test_a_rare_class_is_ranked_as_logistic_regression_ranks_it():
    X, y = make_classification(3000, 10, weights=[0.97], random_state=3)
    ours, peer = (m.fit(X[:1500], y[:1500]).predict_proba(X[1500:]) for m in (model(), LogisticRegression()))
    assert roc_auc_score(y[1500:], ours[:, 1]) > roc_auc_score(y[1500:], peer[:, 1]) - 0.02
    assert log_loss(y[1500:], ours) < 1.1 * log_loss(y[1500:], peer)


@pytest.mark.parametrize("loss", ["logistic", "truncated_quadratic", "quadratic", "exponential"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_probabilities_rise_strictly_with_the_decision_value(loss, kernel):
    fitted = model(loss, kernel=kernel, n_components=64).fit(*blobs(20, shift=4.0, negatives=100))
    rows = 8 * np.random.default_rng(0).normal(size=(500, 2))
    chances = fitted.predict_proba(rows)[np.argsort(fitted.decision_function(rows)), 1]
    assert (np.diff(chances) > 0).all()


@pytest.mark.parametrize("passes", [0, 1])
def test_many_classes_get_probabilities_that_are_not_timid(passes):
    X, y = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, losses = X[order], y[order], []
    for calibrate in ("auto", False):
        fitted = model(calibrate=calibrate, n_components=512)
        stream(fitted, X[:900], y[:900], 100) if passes else fitted.fit(X[:900], y[:900])
        chances = fitted.predict_proba(X[900:])
        losses.append(log_loss(y[900:], chances))
        if calibrate:
            assert chances.max(axis=1).mean() == pytest.approx(fitted.score(X[900:], y[900:]), abs=0.03)
    assert losses[0] < 0.7 * losses[1]


def test_rows_that_were_learned_do_not_make_it_bold():
    generator = np.random.default_rng(0)
    X, y = generator.normal(size=(600, 10)), generator.integers(2, size=600)
    fitted = model(n_components=256).fit(X[:200], y[:200])
    assert fitted.score(X[:200], y[:200]) > 0.7
    assert log_loss(y[200:], fitted.predict_proba(X[200:])) < np.log(2) + 0.03
    # After many passes over the same rows there is nothing to calibrate on.
    fitted = stream(model(n_components=256), X[:200], y[:200], 100, passes=15)
    assert_allclose(fitted.predict_proba(X)[:, 1], expit(fitted.decision_function(X)), atol=0.005)


def test_calibration_changes_no_decision_and_is_stored():
    X, y = blobs()
    fitted, plain = (model(n_components=32, calibrate=c).fit(X, y) for c in (True, False))
    assert_array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(X), fitted.predict_proba(X))
    assert_array_equal(*(each.partial_fit(X, y).decision_function(X) for each in (fitted, plain)))
    with pytest.raises(ValueError, match="calibrate"):
        model(calibrate="yes").fit(X, y)


@pytest.mark.parametrize("sizes", [(200, 200), (600, 20), (20,) * 30])
@pytest.mark.parametrize("batch", [5, 100])
def test_batches_sorted_by_label_draw_one_warning_and_shuffled_ones_none(sizes, batch):
    generator, y = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    y = y if len(sizes) > 2 else np.r_[y, y[:20]]
    X = generator.normal(size=(len(y), 2))
    with pytest.warns(UserWarning, match="in order, sorted by label.*Shuffle") as caught:
        stream(model("hinge", kernel="linear"), X, y, batch)
    assert len(caught) == 1
    stream(model("hinge", kernel="linear"), X, generator.permutation(y), batch)


def test_so_does_a_fit_that_keeps_their_order():
    with pytest.warns(UserWarning, match="sorted by label"):
        model(kernel="linear", shuffle=False).fit(*blobs())


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_stream_of_single_rows_keeps_none_of_them(form):
    X, y = blobs(50, shift=2.0)
    order = np.random.default_rng(0).permutation(100)[[0, *range(100)]]
    X, y = X[order] + 1000, y[order]
    fitted = stream(model(kernel="linear"), form(X), y, 1)
    stored = pickle.dumps(fitted)
    assert not any(value.tobytes() in stored for value in X.ravel())
    assert fitted.score(X, y) > 0.9
