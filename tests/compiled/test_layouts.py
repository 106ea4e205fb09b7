"""However rows are stored, the compiled loops give the same answer, and stay inside their arrays.

The second half shows only in a build with DUALSETS_BUILD=checked, which `make checked` tests.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import dualsets as ds
from _dualsets import coordinate
from _dualsets import sparse as sums

ESTIMATORS = {
    "pairs": (ds.SVC(), 61, 7),
    "linear pairs": (ds.NuSVC(kernel="linear", nu=0.8), 61, 7),
    "polynomial": (ds.SVC(kernel="poly", coef0=1), 61, 7),
    "tiles": (ds.UncertaintySetClassifier("logistic", kernel="rbf", penalty=0.01), 531, 9),
    "sparse Hessian": (ds.UncertaintySetClassifier("logistic", penalty=0.01), 61, 7),
    "wide Hessian": (ds.UncertaintySetClassifier("logistic", penalty=0.01), 301, 1501),
    "coordinates": (ds.UncertaintySetClassifier("logistic", norm=1, norm_penalty=0.003), 301, 1501),
    "SGD": (ds.KernelSGDClassifier(kernel="linear", random_state=0), 61, 7),
    "kernel SGD": (ds.KernelSGDClassifier(n_components=None, random_state=0), 61, 7),
    "waves": (ds.KernelSGDClassifier(n_components=13, random_state=0), 61, 7),
}


def strided(array):
    return np.repeat(array, 2, axis=-1)[..., ::2]


def frozen(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def with_parts(X, data=lambda a: a, indices=lambda a: a, indptr=lambda a: a):
    """The parts are set afterwards, since the constructor would tidy them."""
    X = sparse.csr_array(X)
    X.data, X.indices, X.indptr = data(X.data), indices(X.indices), indptr(X.indptr)
    return X


def untidy(X):
    """Each entry is stored in two halves, and each row's come in falling order."""
    X = sparse.csr_array(X[:, ::-1])
    return sparse.csr_array(
        (X.data.repeat(2) / 2, X.shape[1] - 1 - X.indices.repeat(2), 2 * X.indptr), X.shape
    )


def wide(array):
    return array.astype(np.int64)


DENSE = [frozen, strided, np.asfortranarray, np.float32]
SPARSE = [
    untidy,
    lambda X: sparse.csr_array(X, dtype=np.float32),
    lambda X: with_parts(X, frozen, frozen, frozen),
    lambda X: with_parts(X, strided, strided, strided),
    lambda X: with_parts(X, indices=wide, indptr=wide),
    lambda X: with_parts(X, indices=wide),
]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_layout_changes_nothing(name):
    model, rows, columns = ESTIMATORS[name]
    random = np.random.default_rng(0)
    X = random.integers(-8, 9, (rows, columns)) / 4 * (random.random((rows, columns)) < 5 / columns)
    X[[0, 7, -1]] = 0
    y = X @ random.normal(size=columns) + random.normal(size=rows) > 0
    for plain, layouts in (np.array, DENSE if columns < 100 else []), (sparse.csr_array, SPARSE):
        expected = model.fit(plain(X), y).decision_function(plain(X)) if layouts else None
        for layout in layouts:
            assert_allclose(model.fit(layout(X), y).decision_function(layout(X)), expected, atol=1e-3)


def test_arrays_that_do_not_fit_are_refused():
    X = sparse.csr_array(np.eye(3))
    with pytest.raises(ValueError, match="do not fit"):
        sums.column_powers(X.indptr, X.indices, X.data, np.ones(4), 3)
    with pytest.raises(ValueError, match="do not fit"):
        sums.chosen_gram(X.indptr, X.indices, X.data, np.ones(3), np.array([0, 1, 3]), 3)
    with pytest.raises(ValueError, match="do not fit"):
        coordinate.column_products(X.indptr, X.indices, X.data[:2], np.ones(3))
