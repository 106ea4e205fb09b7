"""A solution as a classifier, and a problem stated with the estimators' names."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dualsets as ds
from tests.cases import blobs

X, SIGNS = blobs(30, d=3)
FRAME, LABELS = pd.DataFrame(X, columns=["a", "b", "c"]), np.where(SIGNS > 0, "yes", "no")


def classifiers():
    problem = ds.Problem(FRAME, LABELS, ds.Exponential())
    yield ds.solve(problem.replace(sample_weight=np.arange(60)))
    yield ds.solve(problem.replace(kernel=ds.RBF(1)))
    yield ds.solve(problem, solver="sgd", tol=0.5, checkpoints=[60], random_state=0).history[0]
    yield ds.SVC().fit(FRAME, LABELS).solution_
    yield ds.UncertaintySetClassifier().fit(FRAME, LABELS).solution_


def test_predictions_are_labels_and_a_frames_columns_are_checked():
    for classifier in classifiers():
        expected = np.where(classifier.decision_function(X) > 0, "yes", "no")
        assert_array_equal(classifier.predict(FRAME), expected)
        with pytest.raises(ValueError, match=r"feature names should match.*order"):
            classifier.decision_function(FRAME[["b", "a", "c"]])
        with pytest.raises(ValueError, match=r"Unseen: \['d'\]"):
            classifier.predict(FRAME.rename(columns={"c": "d"}))


@pytest.mark.parametrize("kind", [ds.SVC, ds.UncertaintySetClassifier])
def test_each_pair_predicts_its_own_labels(kind):
    labels = np.where(X[:, 1] > 0.5, "maybe", LABELS)
    found = [set(solution.predict(X)) for solution in kind().fit(X, labels).solution_]
    assert found == [{"maybe", "no"}, {"maybe", "yes"}, {"no", "yes"}]


@pytest.mark.parametrize("kernel", ["linear", "rbf", "laplacian", "poly"])
def test_a_problem_takes_the_estimators_names(kernel):
    weights = np.arange(60) % 4
    problem = ds.Problem(X, SIGNS, "exponential", kernel=kernel, sample_weight=weights)
    model = ds.UncertaintySetClassifier("exponential", radius=1, kernel=kernel).fit(X, SIGNS, weights)
    assert problem.loss == ds.Exponential() and problem.replace(loss="quadratic").loss == ds.Quadratic()
    assert_allclose(ds.solve(problem).decision_function(X), model.decision_function(X), atol=1e-9)
    assert ds.WassersteinProblem(X, SIGNS, "hinge", kernel=kernel).loss == ds.Hinge()
