"""The weights and the probabilities of UncertaintySetClassifier."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, recall_score
from sklearn.svm import SVC

import dualsets as ds
from dualsets._estimators import calibration
from dualsets._rows import distinct
from dualsets._rows.source import make_rows
from tests.cases import LOSSES, blobs

X, Y = blobs(60, d=3, shift=1.6, negatives=90)
DIGITS, DIGIT = load_digits(return_X_y=True)
Classifier = ds.UncertaintySetClassifier


def gaussians(rows, columns, share, distance, seed=0):
    """Two unit Gaussians, and the true P(+1|x)."""
    random = np.random.default_rng(seed)
    y, points = random.random(rows) < share, random.standard_normal((rows, columns))
    points[:, 0] += distance * (y - 0.5)
    return points, y, expit(distance * points[:, 0] + logit(share))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_weights_count_as_repeated_rows_in_any_unit(kernel):
    weights = np.arange(150) % 4
    repeated = Classifier(kernel=kernel, tol=1e-10).fit(X.repeat(weights, axis=0), Y.repeat(weights))
    for unit, stretch in (1, 1), (1e-6, 1), (1e6, 1e3):
        model = Classifier(kernel=kernel, tol=1e-10).fit(stretch * X, Y, unit * weights)
        assert model.radius_ * (stretch if kernel == "linear" else 1) == pytest.approx(repeated.radius_)
        assert_allclose(model.predict_proba(stretch * X), repeated.predict_proba(X), atol=1e-4)


def test_distinct_rows_are_counted_across_blocks_and_up_to_a_limit(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    rows, signs = random.integers(3, size=(120_000, 9)) * 0.1, random.choice([-1.0, 1.0], 120_000)
    np.save(tmp_path / "rows.npy", rows)
    expected = len(np.unique(np.round(10 * rows) @ 3.0 ** np.arange(9) + signs / 4))
    for each in rows, sparse.csr_array(rows), np.load(tmp_path / "rows.npy", mmap_mode="r"):
        assert distinct.count_distinct(make_rows(each, signs, None)) == expected
    monkeypatch.setattr(distinct, "MOST_DISTINCT", 1000)
    assert distinct.count_distinct(make_rows(rows, signs, None)) == 1000


def test_a_rare_class_is_found_as_logistic_regression_finds_it():
    rows, y = DIGITS / 16, DIGIT == 8
    ours, peer = (
        recall_score(y[1::2], model.fit(rows[::2], y[::2]).predict(rows[1::2]))
        for model in (Classifier(), LogisticRegression())
    )
    assert ours >= peer > 0.5


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize(("share", "distance"), [(0.5, 1), (0.5, 3), (0.05, 3)])
def test_probabilities_are_as_good_as_the_peers(kernel, share, distance):
    rows, y, _ = gaussians(4000, 5, share, distance)
    peer = LogisticRegression() if kernel == "linear" else CalibratedClassifierCV(SVC(), ensemble=False)
    ours, theirs = (
        log_loss(y[800:], model.fit(rows[:800], y[:800]).predict_proba(rows[800:]))
        for model in (Classifier(kernel=kernel), peer)
    )
    assert ours < 1.15 * theirs


@pytest.mark.parametrize("options", [{}, {"kernel": "rbf"}, {"kernel": "rbf", "n_components": 400}], ids=str)
def test_noise_that_is_fitted_perfectly_gives_no_confidence(options):
    rows, y, _ = gaussians(1100, 300, 0.5, 0)
    model = Classifier(radius=30, random_state=0, **options).fit(rows[:100], y[:100])
    assert model.score(rows[:100], y[:100]) == 1
    assert log_loss(y[100:], model.predict_proba(rows[100:])) < 1.1 * np.log(2)


@pytest.mark.parametrize("loss", ["truncated_quadratic", "logistic"])
def test_many_classes_are_as_sure_as_they_are_right(loss):
    model = Classifier(loss, kernel="rbf").fit(DIGITS[::2] / 16, DIGIT[::2])
    found = model.predict_proba(DIGITS[1::2] / 16)
    assert found.max(axis=1).mean() == pytest.approx(model.score(DIGITS[1::2] / 16, DIGIT[1::2]), abs=0.02)
    assert log_loss(DIGIT[1::2], found) < 0.1


def test_the_slope_is_near_that_of_real_leave_one_out():
    rows, y, _ = gaussians(80, 40, 0.5, 3)
    model = Classifier(penalty=2.0).fit(rows, y)
    # With a penalty, f/(1 + ρ) is the squared-hinge SVM, which leaving out a row changes by a Newton step.
    unit, left_out = 1 + model.solution_.margin, []
    for row in range(80):
        other = Classifier(penalty=2.0 * 80 / 79, calibrate=False).fit(rows, y, np.arange(80) != row)
        left_out.append(other.decision_function(rows[[row]]) * unit / (1 + other.solution_.margin))
    f = model.decision_function(rows)
    near = rows[f > 0][f[f > 0].argsort()[:10]]
    slope = np.ptp(logit(model.predict_proba(near)[:, 1])) / np.ptp(model.decision_function(near))
    real, naive = (
        LogisticRegression(fit_intercept=False).fit(np.reshape(f, (-1, 1)), y, np.full(80, 1e6)).coef_[0, 0]
        for f in (left_out, model.decision_function(rows))
    )
    assert slope == pytest.approx(real, rel=0.25)
    assert naive > 2 * real


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_a_sample_of_the_rows_gives_nearly_the_same_probabilities(kernel, monkeypatch):
    rows, y, _ = gaussians(500, 130, 0.5, 2)
    whole = Classifier(kernel=kernel).fit(rows, y).predict_proba(rows)
    for name in "_WIDE", "_OWN", "_SAMPLE":
        monkeypatch.setattr(calibration, name, 128)
    assert 0 < abs(Classifier(kernel=kernel).fit(rows, y).predict_proba(rows) - whole).mean() < 0.05


@pytest.mark.parametrize("loss", [ds.TruncatedQuadratic(), ds.EstimationError(1)], ids=repr)
def test_implied_probabilities_stop_at_the_rule_of_succession(loss):
    model = Classifier(loss, calibrate=False)
    f, margin = model.fit(X, Y).decision_function(X), model.solution_.margin
    implied = loss.derivative(margin + f) / (loss.derivative(margin + f) + loss.derivative(margin - f))
    assert implied.min() == 0
    assert_allclose(model.predict_proba(X)[:, 1], implied.clip(1 / 152, 151 / 152), atol=1e-9)


@pytest.mark.parametrize("loss", ["logistic", "exponential", ds.EstimationError(1)], ids=str)
def test_any_smooth_loss_can_be_calibrated(loss):
    rows, y, truth = gaussians(1000, 2, 0.5, 2)
    found = Classifier(loss, radius=0.1, fit_intercept=False, calibrate=True).fit(rows, y).predict_proba(rows)
    assert abs(found[:, 1] - truth).mean() < 0.04


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss._smooth] + ["logistic"], ids=repr)
@pytest.mark.parametrize(("share", "distance"), [(0.5, 8), (0.04, 1.5)])
def test_probabilities_rise_strictly_with_the_decision_value(loss, share, distance):
    model = Classifier(loss).fit(*gaussians(400, 2, share, distance)[:2])
    line = np.c_[np.linspace(-30, 30, 2001), np.zeros(2001)]
    f, found = model.decision_function(line), model.predict_proba(line)[:, 1]
    assert (np.diff(found[f.argsort()]) > 0).all()
    assert ((found > 0.5) == (f > 0)).all()


def test_a_small_radius_leaves_a_rare_class_its_probabilities():
    rows, y, truth = gaussians(3000, 2, 0.05, 1.5)
    model = Classifier(radius=0.5).fit(rows, y)
    assert not model.predict(rows).any()
    assert log_loss(y, model.predict_proba(rows)) < 1.03 * log_loss(y, truth)


def test_a_constant_classifier_gives_the_classes_shares():
    rows, y = [[-1], [1], [-2], [2], [0]], list("aabbb")
    with pytest.warns(ds.OverlapWarning):
        assert_allclose(Classifier().fit(rows, y).predict_proba(rows), np.tile([0.4, 0.6], (5, 1)))


@pytest.mark.parametrize(
    "model",
    [
        ds.KernelSGDClassifier(kernel="linear", random_state=0),
        ds.KernelSGDClassifier("truncated_quadratic", kernel="linear", random_state=0),
        ds.WassersteinClassifier("logistic"),
        ds.SVC(kernel="linear", probability=True, random_state=0),
    ],
    ids=repr,
)
@pytest.mark.parametrize("y", [Y, np.where(X[:, 1] > 1, 2, Y)], ids=["two", "three"])
def test_no_other_estimator_is_ever_certain(model, y):
    found = model.fit(X, y).predict_proba(np.r_[X, 1e6 * X])
    assert 0 < found.min() <= found.max() < 1
