"""`UncertaintySetClassifier(constraints=...)`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import Bounds
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualsets as ds
from tests.cases import blobs, cancer
from tests.constrained_cases import assert_met, covariance

X, y = cancer()
SENSITIVE = X[:, 1] > 0
Classifier = ds.UncertaintySetClassifier


def fair(X, y, subgroups):
    return covariance(X, subgroups, 0.05)


def test_the_default_radius_takes_no_account_of_them():
    model = Classifier(constraints=Bounds(-np.inf, 0)).fit(X, y)
    assert model.radius_ == Classifier().fit(X, y).radius_
    assert model.coef_.max() == 0 and model.solution_.status == "optimal"


def test_a_function_gets_what_it_names():
    seen = []

    def signs(X, y, sample_weight=None):
        seen.append((X.shape, sample_weight))
        return Bounds(-np.inf, 0)

    weights = np.arange(len(y)) % 3
    Classifier(constraints=signs).fit(X, y, weights, subgroups=SENSITIVE)
    assert len(seen) == 1 and seen[0][0] == X.shape and seen[0][1] is weights
    with pytest.raises(ValueError, match="takes subgroups"):
        Classifier(constraints=fair).fit(X, y)


def test_a_search_makes_them_anew_from_each_folds_rows():
    pipeline = make_pipeline(StandardScaler(), Classifier("logistic", constraints=fair))
    grid, given = {"uncertaintysetclassifier__radius": [0.5, 1, 3]}, 5 * X + 1
    stated = {"cv": 3, "scoring": "neg_log_loss"}
    ours = ds.PathSearchCV(pipeline, grid, **stated).fit(given, y, subgroups=SENSITIVE)
    theirs = GridSearchCV(pipeline, grid, **stated).fit(
        given, y, uncertaintysetclassifier__subgroups=SENSITIVE
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], rtol=1e-3)
    assert_met(fair(X, y, SENSITIVE), ours.best_estimator_[-1].coef_[0])


def test_constraints_that_leave_no_direction_are_blamed():
    rows, labels = blobs(30, d=1, shift=3)
    with pytest.warns(ds.OverlapWarning, match="no direction that the constraints allow"):
        model = Classifier(constraints=Bounds(-np.inf, 0)).fit(rows, labels)
    assert not model.coef_.any()


@pytest.mark.parametrize(
    ("settings", "labels", "message"),
    [
        ({"kernel": "rbf"}, y, 'kernel="linear"'),
        ({"kernel": "rbf", "n_components": 10}, y, "random features"),
        ({}, np.arange(len(y)) % 3, "two classes"),
        ({"solver": "sgd"}, y, "constraints"),
    ],
)
def test_what_cannot_combine_is_refused(settings, labels, message):
    with pytest.raises(ValueError, match=message):
        Classifier(constraints=Bounds(0), **settings).fit(X, labels)
