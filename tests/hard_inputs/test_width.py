"""One far row sets gamma="scale". Each estimator either copes, or says that the width fits no row."""

import re

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import make_circles

import dualsets as ds
from tests.cases import blobs

X, Y = blobs(100, d=5)
FAR = X * np.r_[1e4, np.ones(199)][:, None]
SGD = ds.KernelSGDClassifier(n_components=128, random_state=0)


def test_the_warning_gives_a_width_that_works():
    with pytest.warns(UserWarning, match="a width that fits no row") as caught:
        ds.SVC().fit(FAR, Y)
    gamma = float(re.search(r"pass gamma=(\S+)\.$", str(caught[0].message))[1])
    assert ds.SVC(gamma=gamma).fit(FAR, Y).score(*blobs(500, d=5, seed=1)) > 0.75


@pytest.mark.parametrize("options", [{}, {"kernel": "laplacian"}, {"n_components": None}])
def test_sgd_takes_a_width_that_works(options):
    assert clone(SGD).set_params(**options).fit(FAR, Y).score(*blobs(500, d=5, seed=1)) > 0.75


@pytest.mark.parametrize("rows", [FAR, sparse.csr_array(FAR), X + np.r_[1e4, np.zeros(4)]])
def test_so_do_streams_and_transformers(rows):
    for fitted in ds.RandomFourierFeatures().fit(rows), clone(SGD).partial_fit(rows, Y, classes=[-1, 1]):
        assert fitted.gamma_ == pytest.approx(1 / (5 * X.var()), rel=0.4)


def test_a_far_row_without_weight_does_not_count():
    assert clone(SGD).fit(FAR, Y, np.arange(200) > 0).score(X, Y) > 0.8


def test_an_exact_fit_warns_only_if_it_cannot_make_up_for_the_width():
    model = ds.UncertaintySetClassifier(kernel="rbf").fit(FAR, Y)
    assert model.solution_.status == "optimal"
    assert model.score(X, Y) > 0.8
    assert abs(model.predict_proba(X).max(axis=1).mean() - model.score(X, Y)) < 0.05
    rings, y = make_circles(200, noise=0.1, factor=0.4, random_state=0)
    rings[0] *= 1e5
    with pytest.warns(UserWarning, match="fits no row"):
        model.fit(rings, y)


@pytest.mark.parametrize("model", [SGD, ds.UncertaintySetClassifier(kernel="rbf")], ids=repr)
def test_the_width_can_be_read(model):
    assert clone(model).fit(X, Y).gamma_ == pytest.approx(1 / (5 * X.var()))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    "model", [ds.SVC(), ds.UncertaintySetClassifier(kernel="rbf"), ds.SVC(kernel="laplacian")], ids=repr
)
def test_a_huge_column_does_not_spoil_the_default_width_silently(model, form):
    X, y = blobs(200, d=3, shift=2.0)
    with pytest.warns(UserWarning, match='gamma="scale".*widest column.*Standardize'):
        clone(model).fit(form(X * [1, 1e6, 1]), y)
    assert clone(model).fit(form(X * [1e6, 1, 1]), y).score(X * [1e6, 1, 1], y) > 0.9
