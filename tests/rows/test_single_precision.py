"""Large rows in float32 are read where they are, and give what their copy in float64 gives."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import dualsets as ds
from dualsets._rows import source
from tests.cases import peak_bytes


def embeddings(n, d, n_classes):
    random = np.random.default_rng(0)
    y = random.integers(n_classes, size=n)
    X = random.standard_normal((n, d), np.float32) + random.normal(0.5, 0.3, (n_classes, d)).astype("f")[y]
    X.flags.writeable = False
    return X, y


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"multi_class": "ovr"},
        {"multi_class": "ovo"},
        {"loss": "hinge", "penalty": 0.01},
        {"loss": "logistic", "norm": 1, "norm_penalty": 0.01},
        {"loss": "hinge", "radius": 2.0, "perturbation": 0.02, "perturbation_norm": np.inf},
        {"loss": "logistic", "radius": 2.0, "reweighting": ds.CVaR(0.9)},
        {"loss": "logistic", "penalty": 0.01, "solver": "dual"},
        {"loss": "logistic", "penalty": 0.01, "solver": "sgd", "random_state": 0, "tol": 1e-3},
    ],
    ids=str,
)
def test_the_classifier_is_that_of_the_widened_rows(settings, n_classes, monkeypatch):
    X, y = embeddings(300, 20, n_classes)
    weights = np.arange(len(y)) % 3
    expected = ds.UncertaintySetClassifier(**settings).fit(X.astype(float), y, weights).decision_function(X)
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    assert source.stays_single(X)
    model = pickle.loads(pickle.dumps(ds.UncertaintySetClassifier(**settings).fit(X, y, weights)))
    assert_allclose(model.decision_function(X), expected, atol=3e-3 * np.abs(expected).max())


def test_no_copy_in_double_precision_is_made():
    X, y = embeddings(100_000, 200, 3)
    model = ds.UncertaintySetClassifier(multi_class="ovr")
    assert peak_bytes(lambda: model.fit(X, y)) < X.nbytes


def test_a_missing_cell_is_refused(monkeypatch):
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    X, y = embeddings(300, 20, 2)
    with pytest.raises(ValueError, match="NaN"):
        ds.UncertaintySetClassifier().fit(np.where(X > 3, np.float32("nan"), X), y)
