"""The compiled SVM solver and its certificate, against the general ones."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dualsets as ds
from dualsets._certificate import figures as places
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import certify
from dualsets._kernels.functions import Linear
from dualsets._kernels.source import Source
from dualsets._solvers.hinge import machines as module
from dualsets._solvers.hinge import two_classes, unit_of
from dualsets._solvers.settings import Settings
from tests.cases import assert_certified, blobs


def svm(seed, fit_margin, kernel):
    """A random problem with ties, repeated rows and uneven weights, and the machines for it."""
    random = np.random.default_rng(seed)
    X, y = blobs(60, d=random.integers(2, 9), shift=1.5, seed=seed)
    X, weights = X.round(seed % 3), 10 ** random.uniform(-1, 1, len(y))
    X[:5] = X[5:10]
    stated = (
        {"loss": ds.NuHinge(0.5)}
        if fit_margin
        else {"loss": ds.Hinge(), "penalty": 10 ** random.uniform(-5, -1)}
    )
    problem = ds.Problem(X, y, fit_margin=fit_margin, kernel=kernel, sample_weight=weights, **stated)
    return problem, two_classes(Source.of(kernel, X), fit_margin, y, weights / weights.sum())


@pytest.mark.parametrize("max_iter", [1, 2, None])
@pytest.mark.parametrize("kernel", [Linear(), ds.RBF(0.2), ds.Polynomial(2, 0.3, 1)], ids=str)
@pytest.mark.parametrize("fit_margin", [False, True])
def test_the_compiled_certificate_is_the_general_one(fit_margin, kernel, max_iter):
    """On unfinished points too, where a solver's own claims would be wrong."""
    for seed in range(4):
        problem, machines = svm(seed, fit_margin, kernel)
        spec, unit = problem._spec, unit_of(problem._spec)
        _, (signed,), _, (figures,) = machines.solve(np.array([unit]), Settings(1e-8, max_iter))
        coef = signed / figures[places.DISTANCE] if fit_margin else signed
        slopes = spec.space.rows.split(np.abs(signed) / machines.weights / (1 if fit_margin else unit))
        point = Candidate(coef, figures[places.INTERCEPT], figures[places.MARGIN], slopes, 0)
        general = certify(spec, point, 1e-8)
        assert_allclose(
            figures[[places.PRIMAL, places.DUAL]], [general.primal_value, general.dual_value], rtol=2e-8
        )
        assert bool(figures[places.SETTLED]) == (general.status == "optimal")
        assert max_iter or figures[places.SETTLED]


@pytest.mark.parametrize("fit_margin", [False, True])
def test_the_certificate_does_not_trust_the_solvers_gradient(fit_margin):
    problem, machines = svm(1, fit_margin, ds.RBF(0.2))
    unit = np.array([unit_of(problem._spec)])
    expected = machines.solve(unit, Settings(1e-8)).figures[0, places.PRIMAL]
    machines.solve(3 * unit, Settings(1e-8))
    # With no gradient, any point seems optimal.
    machines._memory.workspaces[0].forget_gradient()
    figures = machines.solve(unit, Settings(1e-8)).figures[0]
    assert figures[places.SETTLED]
    assert figures[places.PRIMAL] == pytest.approx(expected, rel=2e-8)


def test_paths_in_either_direction_are_certified():
    problem, _ = svm(2, True, ds.RBF(0.2))
    nus = [problem.replace(loss=ds.NuHinge(nu)) for nu in (0.6, 0.3, 0.05, 0.5)]
    penalties = [
        problem.replace(loss=ds.Hinge(), fit_margin=False, penalty=each) for each in (0.1, 1e-3, 1e-7, 1)
    ]
    for each, solution in zip(nus + penalties, ds.solve_path(nus + penalties), strict=True):
        assert_certified(each, solution)


def test_threads_change_no_result(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 5
    alone = ds.SVC().fit(X, y)
    monkeypatch.setattr(module, "_THREADED_ENTRIES", 0)
    monkeypatch.setattr("dualsets._utils.threads._allowed_threads", lambda: 3)
    assert_array_equal(ds.SVC().fit(X, y).dual_coef_, alone.dual_coef_)
