"""Precomputed matrices and kernel functions, as users have them."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

import dualsets as ds
from tests.cases import blobs

X, Y = blobs(40, d=4)
NEW = blobs(10, d=4, seed=1)[0]
K = ds.RBF(0.2)(X)
NOISE = np.random.default_rng(0).standard_normal(K.shape)


@pytest.mark.parametrize("name", ["NuSVC", "SVC"])
def test_minus_the_distances_is_fitted_as_in_scikit_learn(name):
    theirs = getattr(svm, name)(kernel="precomputed", tol=1e-9, max_iter=10**6).fit(-cdist(X, X), Y)
    ours = getattr(ds, name)(kernel="precomputed", tol=1e-10).fit(-cdist(X, X), Y)
    assert ours.solution_.status == "optimal"
    assert_allclose(
        ours.decision_function(-cdist(NEW, X)), theirs.decision_function(-cdist(NEW, X)), atol=1e-4
    )
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "primal", "dual"])
def test_minus_half_the_squared_distances_is_the_linear_kernel(solver):
    def kernel(A, B):
        return -cdist(A, B, "sqeuclidean") / 2

    linear = ds.Problem(X, Y, ds.Exponential(), sample_weight=np.arange(80) % 3)
    expected, solution = ds.solve(linear, tol=1e-10), ds.solve(linear.replace(kernel=kernel), solver=solver)
    assert solution.status == "optimal"
    assert solution.primal_value == pytest.approx(expected.primal_value, rel=1e-6)
    assert_allclose(solution.decision_function(NEW), expected.decision_function(NEW), atol=3e-3)
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        ds.solve(linear.replace(kernel=kernel).replace(fit_intercept=False), max_iter=3)


def test_mpm_takes_minus_half_the_squared_distances():
    def kernel(A, B):
        return -cdist(A, B, "sqeuclidean") / 2

    expected = ds.MPMClassifier(ridge=1e-6).fit(X, Y).decision_function(NEW)
    assert_allclose(
        ds.MPMClassifier(kernel=kernel, ridge=1e-6).fit(X, Y).decision_function(NEW), expected, atol=1e-4
    )


@pytest.mark.parametrize("kind", [ds.NuSVC, ds.RobustNuSVC, ds.UncertaintySetClassifier])
def test_noise_that_spoils_the_symmetry_is_averaged_out(kind):
    def scores(matrix):
        return kind(kernel="precomputed").fit(matrix, Y).decision_function(K)

    matrix, skew = K + 0.1 * np.eye(80), NOISE - NOISE.T
    expected = scores(matrix)
    assert_allclose(scores(matrix + 1e-5 * skew), expected, atol=2e-3 * np.abs(expected).max())
    with pytest.warns(UserWarning, match=r"not symmetric.*K\.T"):
        assert np.mean(np.sign(scores(matrix + 1e-3 * skew)) == np.sign(expected)) > 0.95
    with pytest.raises(ValueError, match="same order"):
        scores(matrix[::-1])


@pytest.mark.parametrize(
    "kind", [ds.SVC, ds.RobustNuSVC, ds.UncertaintySetClassifier, ds.KernelSGDClassifier]
)
def test_a_kernel_function_can_use_integer_rows_as_indices(kind):
    options = {"n_components": None, "random_state": 0} if kind is ds.KernelSGDClassifier else {}
    numbers = np.arange(80)[:, None]
    model = kind(kernel=lambda A, B: K[np.ix_(A[:, 0], B[:, 0])], **options).fit(numbers[::2], Y[::2])
    expected = kind(kernel="precomputed", **options).fit(K[::2, ::2], Y[::2]).decision_function(K[:, ::2])
    assert_allclose(model.decision_function(numbers), expected, atol=1e-6)


def test_a_kernel_function_gets_rows_that_keep_their_values():
    """Products of bytes would overflow, and new rows need not be whole."""
    rows = (X * 20 + 128).astype(np.uint8)
    problem = ds.Problem(rows, Y, ds.NuHinge(0.6), kernel=lambda A, B: A @ B.T)
    expected = ds.solve(problem.replace(kernel=None), tol=1e-9).decision_function(rows + 0.5)
    assert_allclose(ds.solve(problem, tol=1e-9).decision_function(rows + 0.5), expected, atol=1e-2)
    indexed = ds.Problem(np.arange(80)[:, None], Y, ds.NuHinge(0.6), kernel=lambda A, B: K[A, B.T])
    assert ds.solve(indexed.replace(sample_weight=np.arange(80) % 3)).status == "optimal"


def with_hidden_defect():
    """A matrix that is indefinite only in two rows which the first, short test does not read."""
    rows, y = blobs(200, d=4)
    matrix = ds.RBF(0.2)(rows)
    matrix[[1, 2], [2, 1]] = 1.01
    return matrix, y


@pytest.mark.parametrize("name", ["NuSVC", "SVC"])
@pytest.mark.parametrize("saved", [False, True])
def test_a_defect_that_the_fit_does_not_see_is_never_certified(name, saved):
    model = getattr(ds, name)(kernel="precomputed")
    with pytest.warns(ConvergenceWarning, match="indefinite"):
        model.fit(*with_hidden_defect())
        assert (pickle.loads(pickle.dumps(model)) if saved else model).solution_.status == "uncertified"


def test_a_saved_model_has_its_certificate_and_not_the_matrix():
    rows, y = blobs(200, d=4)
    matrix = ds.RBF(0.2)(rows)
    saved = pickle.dumps(ds.SVC(kernel="precomputed").fit(matrix, y))
    assert len(saved) < matrix.nbytes / 20
    assert pickle.loads(saved).solution_.status == "optimal"
