"""radius="scale"."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import LinearSVC

import dualsets as ds
from dualsets._estimators.pilot import Pilot
from dualsets._rows.sample import Sample
from tests.cases import LOSSES, blobs

X, Y = blobs(60, d=3, shift=1.6, negatives=90)
Classifier = ds.UncertaintySetClassifier


def pilots(seed, centred):
    """Both forms on the same weighted rows."""
    random = np.random.default_rng(seed)
    y, p = np.resize([1.0, -1.0], 30), random.uniform(1, 3, 30)
    rows = random.normal(size=(30, 6)) + 0.5 * y[:, None] + 1
    sample = Sample(rows, y, p / p.sum(), None, np.zeros(30, dtype=bool))
    return sample, [Pilot.of(sample, centred, matrix) for matrix in (None, rows @ rows.T)]


@pytest.mark.parametrize("seed", range(3))
def test_the_pilot_is_liblinears_squared_hinge(seed):
    sample, forms = pilots(seed, centred=False)
    for pilot in forms:
        fit = pilot.best(0.01)
        peer = LinearSVC(C=fit.c, fit_intercept=False, tol=1e-10).fit(
            sample.X / pilot.spread, sample.y, 30 * sample.p
        )
        assert_allclose(fit.margins, sample.y * peer.decision_function(sample.X / pilot.spread), atol=1e-6)
        assert fit.length == pytest.approx(np.linalg.norm(peer.coef_), rel=1e-6)


@pytest.mark.parametrize("centred", [False, True])
def test_its_left_out_residuals_are_those_of_refitting(centred):
    for pilot in pilots(0, centred)[1]:
        inside = np.arange(25)
        fit = pilot._ridge(inside, 3.0)
        refitted = [pilot._ridge(np.delete(inside, row), 3.0).margins[row] for row in inside]
        assert_allclose(((1 - fit.margins) / fit.slack)[inside], np.subtract(1, refitted), atol=1e-9)


def test_rare_categories_do_not_get_the_largest_weights_under_a_rare_class():
    random = np.random.default_rng(0)
    shares = 0.5 * np.arange(1, 121) ** -1.0
    rows = 1.0 * (random.random((9000, 120)) < shares)
    y = random.logistic(size=9000) < rows[:, :8] @ np.resize([2, -2], 8) - 5
    ours, peer = (
        model.fit(sparse.csr_array(rows[:2000]), y[:2000]).predict_proba(rows[2000:])[:, 1]
        for model in (Classifier(), LogisticRegression())
    )
    assert roc_auc_score(y[2000:], ours) > roc_auc_score(y[2000:], peer) - 0.01
    assert log_loss(y[2000:], ours) < 1.05 * log_loss(y[2000:], peer)


def test_raw_columns_of_unequal_scale_all_have_their_say():
    assert cross_val_score(Classifier(), *load_wine(return_X_y=True)).mean() > 0.94


@pytest.mark.parametrize("scales", [[1, 1e6, 1], [1, 1e5, 1e5], [1e6, 1, 1]], ids=str)
@pytest.mark.parametrize("loss", ["truncated_quadratic", "logistic", "hinge"])
def test_huge_columns_of_noise_do_not_hide_the_others(loss, scales):
    rows, y = blobs(100, d=3, shift=2.0)
    expected = Classifier(loss).fit(rows, y).score(rows, y)
    assert Classifier(loss).fit(rows * scales, y).score(rows * scales, y) > expected - 0.02


@pytest.mark.parametrize(
    "options",
    [{"loss": loss} for loss in (*LOSSES, "hinge", "logistic")]
    + [{"norm": norm} for norm in (1, np.inf, ds.GroupNorm([0, 0, 1]))]
    + [{"fit_intercept": False}, {"fit_margin": False}],
    ids=str,
)
def test_it_follows_the_units_and_takes_weights_as_copies(options):
    weights = np.arange(150) % 3
    repeated = Classifier(**options).fit(X.repeat(weights, axis=0)[::-1], Y.repeat(weights)[::-1])
    assert 1e4 * Classifier(**options).fit(1e4 * X, Y, weights / 7).radius_ == pytest.approx(repeated.radius_)


@pytest.mark.parametrize("norm", [1, 2])
def test_wide_rows_give_one_radius_dense_or_among_empty_columns(norm):
    rows, y = blobs(12, d=64)
    padded = sparse.hstack([sparse.csr_array(rows), sparse.csr_array((24, 5000))], format="csr")
    assert Classifier(norm=norm).fit(padded, y).radius_ == pytest.approx(
        Classifier(norm=norm).fit(rows, y).radius_
    )


def test_a_kernel_gives_one_radius_however_it_is_stated():
    rows, y = blobs(250, d=3)
    named = Classifier(kernel="rbf", gamma=0.2).fit(rows[::2], y[::2]).radius_
    assert Classifier(kernel="precomputed").fit(
        rbf_kernel(rows[::2], gamma=0.2), y[::2]
    ).radius_ == pytest.approx(named)
    linear = Classifier(kernel=lambda A, B: A @ B.T).fit(rows[::2], y[::2]).radius_
    assert linear == pytest.approx(Classifier().fit(rows[::2], y[::2]).radius_, rel=0.05)


def test_a_few_points_that_are_repeated_are_fitted_and_not_shrunk():
    corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    assert Classifier().fit(corners, [0, 0, 0, 1]).predict(corners).tolist() == [0, 0, 0, 1]
    random = np.random.default_rng(0)
    rows = corners[random.integers(4, size=4000)]
    y = random.random(4000) < np.array([0.02, 0.2, 0.75])[rows.sum(axis=1)]
    assert Classifier().fit(rows, y).predict(corners).tolist() == [False, False, False, True]


def test_a_stated_strength_is_kept():
    assert Classifier(radius=3).fit(X, Y).radius_ == 3
    assert Classifier(penalty=1).fit(X, Y).radius_ is None
    assert Classifier(radius=None, penalty=1).fit(X, Y).radius_ is None
