import numpy as np
import pytest
from scipy import sparse

import dualsets as ds
from tests.cases import blobs, cancer


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_reference_value(form):
    X, y = cancer()
    assert ds.kappa_max(form(X), y) == pytest.approx(1.855394, abs=1e-6)


@pytest.mark.parametrize("ridge", [0, 0.3])
def test_one_column_has_a_closed_form(ridge):
    X, y = blobs(30, d=1, negatives=12)
    a, b = X[y > 0], X[y < 0]
    widths = np.sqrt(a.var() + ridge * X.var()) + np.sqrt(b.var() + ridge * X.var())
    assert ds.kappa_max(X, y, ridge=ridge) == pytest.approx((a.mean() - b.mean()) / widths)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_affine_maps_change_nothing(form):
    X, y = blobs(d=4)
    mixed = X @ np.random.default_rng(0).standard_normal((4, 4)) * [1e8, 1, 1e-4, 1] + [0, 1e5, 0, 0]
    assert ds.kappa_max(form(mixed), y) == pytest.approx(ds.kappa_max(X, y), rel=1e-8)


def test_extremes():
    assert ds.kappa_max([[0.1], [0.5], [0.2], [0.4]], [0, 0, 1, 1]) == 0
    assert ds.kappa_max([[0.1, 1], [0.1, 2], [0.3, 2], [0.3, 5]], [0, 0, 1, 1]) == np.inf
    assert ds.kappa_max(*blobs(5, d=40)) == np.inf


def test_refusals():
    with pytest.raises(ValueError, match="ridge must be"):
        ds.kappa_max(*blobs(), ridge=-1)
    with pytest.raises(ValueError, match="at most 5,000 columns"):
        ds.kappa_max(sparse.eye_array(5002), np.arange(5002) % 2)
