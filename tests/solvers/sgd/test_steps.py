"""The compiled loops against plain transcriptions, step for step."""

import numpy as np
import pytest
from scipy import sparse

import dualsets as ds
from dualsets._model.offsets import Offsets
from dualsets._model.regularizers import NormBall
from dualsets._solvers.sgd.descent import Descent
from dualsets._solvers.sgd.rule import Rule
from dualsets._solvers.sgd.spaces import Coordinates
from dualsets._solvers.sgd.stream import generator_of
from tests.cases import BUILT_IN, LOSSES, Cubic, blobs

X, Y = blobs(20, d=3)
MIXED = np.random.default_rng(0).permutation(len(Y))
X, Y = X[MIXED], Y[MIXED]


def algorithm_1(K, y, order, loss, step, share, penalty=0.0, radius=np.inf, margin=False, intercept=False):
    """After each step, the averages of g = Σ βᵢ k(xᵢ, ·) + b on the rows, and of ρ."""
    beta, b, rho = np.zeros(len(y)), 0.0, 0.0
    mean = np.zeros(len(y) + 1)
    for t, i in enumerate(order, start=1):
        slope = loss.derivative(np.array(rho - y[i] * (K[i] @ beta + b)))
        beta = (1 - step(t) * penalty) * beta
        beta[i] += step(t) * slope * y[i]
        beta /= max(1, np.sqrt(beta @ K @ beta) / radius)
        b += intercept * step(t) * slope * y[i]
        rho += margin * step(t) * (2 - slope)
        mean = (1 - share(t)) * mean + share(t) * np.r_[K @ beta + b, rho]
        yield mean


def published(penalty, offset):
    return lambda t: 2 / (penalty * (offset + t)), lambda t: 2 * (offset + t) / ((t + 1) * (2 * offset + t))


def assert_same_path(problem, K, step, share, tol=1e-10):
    generator = generator_of(0)
    order = np.concatenate([generator.permutation(len(Y)) for _ in range(3)])
    expected = algorithm_1(
        K, Y, order, problem.loss, step, share, problem.penalty or 0.0, problem.radius or np.inf,
        problem.fit_margin, problem.fit_intercept,
    )  # fmt: skip
    options = {"step_size": step, "averaging": share, "checkpoints": range(1, len(order) + 1)}
    history = ds.solve(problem, solver="sgd", tol=1e9, epochs=3, random_state=0, **options).history
    actual = [np.r_[point.decision_function(X), point.margin] for point in history]
    np.testing.assert_allclose(actual, list(expected), rtol=0, atol=tol)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("space", ["dense", "sparse", "kernel"])
@pytest.mark.parametrize(
    "form", [{"radius": 0.2}, {"penalty": 0.5, "fit_intercept": False}, {"penalty": 0.1, "fit_margin": False}]
)
def test_solve_follows_algorithm_1(loss, space, form):
    kernel = ds.RBF(0.4) if space == "kernel" else None
    problem = ds.Problem(sparse.csr_array(X) if space == "sparse" else X, Y, loss, kernel=kernel, **form)
    # A user's curved derivative is read from a polyline.
    tol = 1e-5 if isinstance(loss, Cubic) else 1e-10
    K = kernel(X) if kernel else X @ X.T
    assert_same_path(problem, K, lambda t: 0.02 / np.sqrt(t), lambda t: 1 / (t + 1), tol)


@pytest.mark.parametrize("kernel", [None, ds.RBF(0.4)])
@pytest.mark.parametrize("step", [lambda t: 1 / t, lambda t: 0.9, lambda t: 1.5, lambda t: 0.5 * (t % 2)])
@pytest.mark.parametrize(
    "share", [lambda t: 1, lambda t: 0.999, lambda t: 1 / max(t - 50, 1), lambda t: float(t % 3 == 0)]
)
def test_schedules_that_zero_or_flip_the_lazy_factors(kernel, step, share):
    problem = ds.Problem(X, Y, ds.Logistic(), penalty=1, fit_margin=False, kernel=kernel)
    assert_same_path(problem, kernel(X) if kernel else X @ X.T, step, share)


def test_a_users_steps_are_taken_on_uncentred_rows():
    far, step = X + 20, lambda t: 1e-3
    problem = ds.Problem(far, Y, ds.Logistic(), penalty=1, fit_margin=False)
    solution = ds.solve(problem, solver="sgd", tol=1e9, epochs=1, random_state=0, step_size=step)
    order = generator_of(0).permutation(len(Y))
    *_, last = algorithm_1(
        far @ far.T, Y, order, ds.Logistic(), step, lambda t: 4 / (t + 3), 1, intercept=True
    )
    np.testing.assert_allclose(solution.decision_function(far), last[:-1], atol=1e-10)


@pytest.mark.parametrize("loss", [ds.Logistic(), ds.Hinge(), ds.TruncatedQuadratic()], ids=repr)
@pytest.mark.parametrize("epochs", [1, 2])
@pytest.mark.parametrize(
    "space", [{"n_components": None}, {"n_components": 300}, {"n_components": 7}, {"kernel": "linear"}]
)
def test_the_estimator_follows_algorithm_1(loss, epochs, space):
    # Enough rows for several tiles.
    rows, y = blobs(300)
    rows, y = (values[np.random.default_rng(1).permutation(600)] for values in (rows, y))
    model = ds.KernelSGDClassifier(
        loss,
        penalty=0.01,
        gamma=2,
        step_offset=5000,
        epochs=epochs,
        shuffle=False,
        fit_intercept=False,
        **space,
    ).fit(rows, y)
    features = model.features_.transform(rows) if model.features_ else rows
    K = ds.RBF(2)(rows) if model.n_components is None else features @ features.T
    *_, last = algorithm_1(K, y, np.tile(np.arange(600), epochs), loss, *published(0.01, 5000), 0.01)
    # Random features are rounded to float32 for training.
    tol = 1e-6 if model.features_ else 1e-10
    np.testing.assert_allclose(model.decision_function(rows), last[:-1], rtol=0, atol=tol)


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
@pytest.mark.parametrize("length", [1e-3, 1.0, 1e4])
def test_the_proximal_slope_is_the_losses_own(loss, length):
    rule = Rule(loss, Offsets(False, False), NormBall(1e100), step_size=lambda t: length)
    rule.record["stable"] = -1
    # One step of a classifier for each z, on the row x = 1.
    z = np.r_[np.linspace(-6, 6, 41), -1e3, 1e3]
    descent, one = Descent.at_zero(len(z), 1), np.ones((1, 1))
    descent.move_to(-z[:, None], z**2, 0.0, 0.0)
    slopes = descent.advance(rule, Coordinates(one), np.array([0]), np.ones((len(z), 1)), one[0])[:, 0]
    np.testing.assert_allclose(slopes, (z - loss.prox(z, length)) / length, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("loss", BUILT_IN, ids=repr)
def test_the_default_step_follows_its_formula(loss):
    penalty, slope = 0.05, loss.derivative(np.array(1e-9))
    model = ds.KernelSGDClassifier(
        loss, penalty=penalty, kernel="linear", epochs=1, shuffle=False, fit_intercept=False, fit_margin=True
    ).partial_fit(X, Y, classes=[-1, 1])
    w, rho, mean, gradients, pulls = np.zeros(3), 0.0, np.zeros(4), 0.0, 0.0
    for t, (x, y) in enumerate(zip(X, Y, strict=True), start=1):
        square = np.mean(np.sum(X[:t] ** 2, axis=1))
        distance = np.inf if isinstance(loss, ds.NuHinge) else max(np.linalg.norm(w), 4 / np.sqrt(square))
        step = 1 / (penalty * (t + 1) / 2 + np.sqrt(gradients + slope**2 * square) / (0.75 * distance))
        rho_step = max(0.1 * step * square, 0.2 * abs(rho) / np.sqrt(pulls + slope**2))
        w, rho, length = (1 - step * penalty) * w, rho + 2 * rho_step, step * x @ x + rho_step
        a = (rho - y * w @ x - loss.prox(rho - y * w @ x, length)) / length
        w, rho = w + step * a * y * x, rho - rho_step * a
        gradients, pulls = gradients + a * a * x @ x, pulls + (a - 2) ** 2
        mean += 4 / (t + 3) * (np.r_[w, rho] - mean)
    np.testing.assert_allclose(np.r_[model.coef_[0], model.margin_], mean, rtol=1e-4, atol=1e-4)
