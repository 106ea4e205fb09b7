"""Arguments that every estimator must take, or refuse, alike."""

import warnings

import numpy as np
import pytest
from sklearn import svm
from sklearn.base import clone

import dualsets as ds
from tests.cases import blobs
from tests.storage.models import ESTIMATORS

X, y = blobs(20, shift=2)


def having(*names):
    chosen = {name: model for name, model in ESTIMATORS.items() if model.get_params().keys() >= set(names)}
    return pytest.mark.parametrize("model", chosen.values(), ids=chosen)


@having()
def test_an_unknown_argument_of_fit_is_refused_in_the_classs_own_name(model):
    with pytest.raises(TypeError, match=rf"^{type(model).__name__}\.fit\(\).*'colour'"):
        clone(model).fit(X, y, colour=1)


@having("gamma", "class_weight")
@pytest.mark.parametrize("class_weight", ["balanced", {0: 1, 1: 30}])
@pytest.mark.filterwarnings("ignore")
def test_class_weights_leave_the_width_alone(model, class_weight):
    random = np.random.default_rng(0)
    rows, labels = np.r_[random.normal(size=(95, 2)), random.normal(3, 3, (5, 2))], np.arange(100) // 95
    model = clone(model).set_params(kernel="rbf", class_weight=class_weight)
    if isinstance(model, ds.RobustNuSVC):
        model.set_params(mu=0)
    expected = svm.SVC(class_weight=class_weight).fit(rows, labels)._gamma
    assert model.fit(rows, labels).gamma_ == pytest.approx(expected)
    counts = 1 + np.arange(100) % 3
    assert model.fit(rows, labels, counts).gamma_ == pytest.approx(0.5 / rows.repeat(counts, axis=0).var())


@having("gamma")
@pytest.mark.parametrize("kernel", ["rbf", "laplacian", "poly", "sigmoid"])
def test_a_width_of_zero_gives_a_constant(model, kernel):
    model = clone(model).set_params(kernel=kernel, gamma=0)
    if kernel in ("poly", "sigmoid") and model.get_params().get("n_components"):
        if not hasattr(model, "predict"):
            return
        model.set_params(n_components=None)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(X[3:], y[3:])
    values = model.decision_function(X) if hasattr(model, "predict") else model.transform(X)
    assert model.gamma_ == 0
    assert np.ptp(values, axis=0).max() < 1e-12


@having("max_iter")
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_steps_count_as_one(model):
    none, one = (clone(model).set_params(max_iter=limit).fit(X, y) for limit in (0, 1))
    assert np.array_equal(none.decision_function(X), one.decision_function(X))
    with pytest.raises(ValueError, match="max_iter"):
        none.set_params(max_iter=-2).fit(X, y)
