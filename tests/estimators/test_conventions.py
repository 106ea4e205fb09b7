"""Nested parameters, metadata routing and the choice of sparse interface."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline

import dualsets as ds
from tests.cases import blobs

X, Y = blobs(30, negatives=40)
Classifier = ds.UncertaintySetClassifier


class Power(ds.Loss):
    def __init__(self, power):
        self.power = power

    def value(self, z):
        return np.maximum(1 + z, 0) ** self.power

    def derivative(self, z):
        return self.power * np.maximum(1 + z, 0) ** (self.power - 1)


@pytest.mark.parametrize("search", [GridSearchCV, ds.PathSearchCV])
def test_a_search_over_a_parameter_of_the_loss(search):
    loss, values = ds.EstimationError(1), [0, 0.5, 3]
    grid = {"uncertaintysetclassifier__loss__h": values}
    found = search(make_pipeline(Classifier(loss)), grid, cv=2, scoring="neg_log_loss").fit(X, Y)
    expected = [
        cross_val_score(Classifier(ds.EstimationError(h)), X, Y, cv=2, scoring="neg_log_loss").mean()
        for h in values
    ]
    assert_allclose(found.cv_results_["mean_test_score"], expected, rtol=1e-3)
    assert found.best_estimator_[-1].loss == ds.EstimationError(values[np.argmax(expected)])
    assert loss.h == 1


@pytest.mark.parametrize(
    ("model", "path", "expected"),
    [
        (ds.KernelSGDClassifier(ds.NuHinge(0.9)), "loss__nu", ds.NuHinge(0.5)),
        (Classifier(4 * ds.EstimationError(1)), "loss__base__h", 4 * ds.EstimationError(0.5)),
        (Classifier(4 * ds.Hinge()), "loss__factor", 0.5 * ds.Hinge()),
        (Classifier(Power(3)), "loss__power", Power(0.5)),
        (ds.SVC(kernel=ds.RBF(2)), "kernel__gamma", ds.RBF(0.5)),
    ],
)
def test_a_nested_parameter_makes_a_new_object(model, path, expected):
    name, before = path.partition("__")[0], model.get_params()
    old = before[name]
    assert clone(model).set_params(**before).get_params() == before
    assert getattr(model.set_params(**{path: 0.5}), name) == expected != old
    assert model.get_params()[path] == 0.5


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"loss__nu": 1}, "no parameter 'nu'. It has h"),
        ({"loss__h": -1}, "h must"),
        ({"loss": "logistic", "loss__h": 1}, "EstimationError"),
        ({"other__h": 1}, "Invalid parameter 'other'"),
    ],
)
def test_a_wrong_nested_parameter_is_named_and_changes_nothing(changes, message):
    model = Classifier(ds.EstimationError(1))
    with pytest.raises(ValueError, match=message):
        model.set_params(**changes)
    assert model.loss == ds.EstimationError(1)


def test_requested_weights_are_routed_to_fit():
    weights, halves = np.arange(70) % 3, [(np.arange(0, 70, 2), np.arange(1, 70, 2))]
    with config_context(enable_metadata_routing=True):
        model = Classifier().set_fit_request(sample_weight=True).set_score_request(sample_weight=False)
        found = cross_validate(
            model, X, Y, cv=halves, params={"sample_weight": weights}, return_estimator=True
        )
    assert_allclose(found["estimator"][0].coef_, Classifier().fit(X[::2], Y[::2], weights[::2]).coef_)


@pytest.mark.parametrize(
    ("model", "methods"),
    [
        (ds.NuSVC(), {"fit", "score"}),
        (ds.KernelSGDClassifier(), {"fit", "partial_fit", "score"}),
        (ds.RandomFourierFeatures(), {"fit"}),
    ],
)
def test_weights_are_auto_requested_where_scikit_learn_can(model, methods, monkeypatch):
    asked, request = set(), type(model.get_metadata_routing().fit)
    monkeypatch.setattr(
        request, "add_auto_request", lambda r, name: asked.add((r.method, name)), raising=False
    )
    model.get_metadata_routing()
    assert asked == {(method, "sample_weight") for method in methods}


@pytest.mark.skipif("enable_metadata_auto_requests" not in get_config(), reason="needs scikit-learn 1.10")
@pytest.mark.parametrize("Search", [GridSearchCV, ds.PathSearchCV])
@pytest.mark.parametrize("name", ["sample_weight", "error_bars"])
def test_weights_and_error_bars_arrive_with_no_request(Search, name):
    values, grid = np.arange(70) % 3 / 10, {"uncertaintysetclassifier__radius": [1.0, 2.0]}
    with config_context(enable_metadata_routing=True):
        search = Search(make_pipeline(Classifier()), grid, cv=2).fit(X, Y, **{name: values})
    found = search.best_estimator_[-1]
    assert_allclose(found.coef_, clone(found).fit(X, Y, **{name: values}).coef_)
    assert not np.allclose(found.coef_, clone(found).fit(X, Y).coef_, rtol=1e-3)


@pytest.mark.skipif("sparse_interface" not in get_config(), reason="scikit-learn has no such setting")
@pytest.mark.parametrize(("name", "kind"), [("sparray", sparse.sparray), ("spmatrix", sparse.spmatrix)])
def test_sparse_attributes_follow_the_configured_interface(name, kind):
    with config_context(sparse_interface=name):
        model = ds.NuSVC(0.6, kernel="linear").fit(sparse.csr_array(X), Y)
        assert all(isinstance(each, kind) for each in (model.coef_, model.dual_coef_, model.support_vectors_))
