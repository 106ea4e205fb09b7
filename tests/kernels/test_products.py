"""Kernels and their tiled products, against scikit-learn's matrices."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import pairwise
from threadpoolctl import threadpool_limits

import dualsets as ds
from dualsets._kernels.gram import Gram
from dualsets._kernels.products import kernel_rows
from tests.cases import blobs

KERNELS = [
    (ds.RBF(0.07), lambda A, B: pairwise.rbf_kernel(A, B, gamma=0.07)),
    (ds.Laplacian(0.07), lambda A, B: pairwise.laplacian_kernel(A, B, gamma=0.07)),
    (ds.Polynomial(3, 0.1, 0.5), lambda A, B: pairwise.polynomial_kernel(A, B, 3, 0.1, 0.5)),
]


@pytest.mark.parametrize(("kernel", "peer"), KERNELS, ids=["rbf", "laplacian", "polynomial"])
@pytest.mark.parametrize(("columns", "density"), [(1, 1), (7, 1), (60, 1), (60, 0.1), (300, 0.01)])
@pytest.mark.parametrize(
    "forms", [(np.array, np.array), (sparse.csr_array,) * 2, (np.array, sparse.csr_array)]
)
def test_products_and_blocks(kernel, peer, columns, density, forms):
    generator = np.random.default_rng(0)
    A, B = (
        generator.standard_normal((n, columns)) * (generator.random((n, columns)) < density)
        for n in (601, 530)
    )
    expected, weights = peer(A, B), generator.standard_normal((530, 3))
    A, B, some = forms[0](A), forms[1](B), generator.permutation(601)[:300]
    rows = kernel_rows(kernel, A, B)
    np.testing.assert_allclose(rows.dot(B, weights), expected @ weights, rtol=1e-11, atol=1e-11)
    np.testing.assert_allclose(
        rows.dot(B, weights[:, 0], some), expected[some] @ weights[:, 0], rtol=1e-11, atol=1e-11
    )
    np.testing.assert_allclose(rows.block(B, some), expected[some].T, rtol=1e-12, atol=1e-13)


def test_threads_change_nothing():
    X, y = blobs(700, d=5)
    results = []
    for count in (1, 3):
        with threadpool_limits(count):
            results.append(
                ds.solve(ds.Problem(X, y, ds.NuHinge(0.5), kernel=ds.RBF(0.2))).decision_function(X)
            )
    np.testing.assert_allclose(*results, atol=1e-12)


@pytest.mark.parametrize(("offset", "outlier"), [(1e8, 0), (0, 1e7)])
def test_far_rows_keep_their_digits(offset, outlier):
    X = blobs(300)[0] + offset
    X[:2] += outlier
    expected = np.exp(-0.5 * cdist(X, X, "sqeuclidean"))
    np.testing.assert_allclose(
        kernel_rows(ds.RBF(0.5), X).dot(X, np.ones(600)), expected.sum(axis=1), rtol=1e-10
    )


def test_the_factor_reproduces_a_singular_matrix():
    X = blobs(200)[0]
    gram = Gram(ds.Polynomial(2, 1.0, 1.0), X, np.full(400, 1 / 400), np.arange(400))
    factor, K = gram.factor(400), gram.kernel(X)
    assert gram.singular
    assert factor.features.shape[1] == 6
    np.testing.assert_allclose(factor.features @ factor.features.T, K, atol=1e-10)
    np.testing.assert_allclose(
        K @ factor.expansion(np.arange(6.0)), factor.features @ np.arange(6.0), atol=1e-10
    )


@pytest.mark.parametrize("n", [30, 1100])
def test_an_indefinite_matrix_is_never_optimal(n):
    """The defect joins the first and last rows, which for the larger n lie in different blocks."""
    X, y = blobs(n, d=8)
    K = ds.RBF(0.1)(X)
    K[0, -1] = K[-1, 0] = 30
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        solution = ds.solve(ds.Problem(K, y, ds.NuHinge(0.6), kernel="precomputed"), max_iter=30)
    assert solution.status == "uncertified"


def test_single_precision_is_not_taken_for_indefiniteness():
    X, y = blobs()
    K = ds.RBF(0.5)(X).astype(np.float32)
    assert ds.solve(ds.Problem(K, y, ds.NuHinge(0.6), kernel="precomputed")).status == "optimal"


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        ("gaussian", r"dualsets\.RBF\(gamma\)"),
        ("precomputed", "square"),
        (lambda A, B: A.sum(axis=1), "shape"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), "NaN"),
        (lambda A, B: np.add.outer(A[:, 0], 2 * B[:, 0]) ** 2, "not symmetric"),
        (ds.Polynomial(400, 10.0, 1.0), "overflow"),
    ],
)
def test_bad_kernels_are_named(kernel, message):
    with pytest.raises(ValueError, match=message):
        ds.solve(ds.Problem(*blobs(20), ds.NuHinge(0.5), kernel=kernel))
