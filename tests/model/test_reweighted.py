"""Problems whose rows are reweighted."""

import pickle
import re

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import dualsets as ds
from dualsets._rows import local, source
from tests.cases import blobs
from tests.reweighted_cases import SETS, assert_inside, random_problem

CANCER, TARGET = load_breast_cancer(return_X_y=True)
CANCER = scale(CANCER)
GROUPS = {None: None, "four": np.c_[CANCER[:, 1] > 0, TARGET], "classes": TARGET}
# At penalty 0.01, from programs written apart from this library, whose primal and dual agreed to 1e-8.
OPTIMA = [
    (ds.Hinge(), ds.CVaR(0.3), None, 0.17129695),
    (ds.Hinge(), ds.ChiSquare(1.0), None, 0.30095244),
    (ds.Hinge(), ds.KL(0.2), None, 0.28747860),
    (ds.Hinge(), ds.TotalVariation(0.02), None, 0.11889805),
    (ds.Hinge(), ds.WorstGroup(), "four", 0.09313918),
    (ds.Hinge(), ds.ChiSquare(0.3), "four", 0.08657272),
    (ds.Hinge(), ds.KL(0.1), "four", 0.08590639),
    (ds.Hinge(), ds.CVaR(0.5), "classes", 0.07386528),
    (ds.Logistic(), ds.CVaR(0.3), None, 0.24323327),
    (ds.Logistic(), ds.ChiSquare(1.0), None, 0.29329154),
    (ds.Logistic(), ds.KL(0.2), None, 0.27099388),
    (ds.Logistic(), ds.TotalVariation(0.02), None, 0.14465801),
    (ds.Logistic(), ds.WorstGroup(), "four", 0.11841689),
    (ds.Logistic(), ds.ChiSquare(0.3), "four", 0.11525171),
    (ds.Logistic(), ds.KL(0.1), "four", 0.11458892),
    (ds.Logistic(), ds.CVaR(0.5), "classes", 0.10567684),
]
X, y = blobs(60, 3, 1.0, 0)
WEIGHTS, LABELS = np.random.default_rng(0).integers(0, 4, (2, len(y)))


def problem_of(Q, loss="logistic", rows=X, **settings):
    settings = {"penalty": 0.01, "subgroups": LABELS if ds.WorstGroup() == Q else None} | settings
    return ds.Problem(rows, y, loss, fit_margin=False, reweighting=Q, **settings)


@pytest.mark.parametrize(("loss", "Q", "groups", "optimum"), OPTIMA, ids=repr)
def test_reference_optima_on_each_route(loss, Q, groups, optimum):
    problem = ds.Problem(
        CANCER, TARGET, loss, penalty=0.01, fit_margin=False, reweighting=Q, subgroups=GROUPS[groups]
    )
    assert (report := ds.verify_duality(problem)).ok
    assert [s.primal_value for s in report.solutions.values()] == pytest.approx([optimum] * 3, rel=1.2e-6)


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
# The last have an optimum of 1e-7, an optimum at w = 0, and no loss at a point outside the ball.
@pytest.mark.parametrize("seed", [*range(30), 1080, 5320, 5429])
def test_an_outsider_confirms_the_certificate(seed):
    """q is in the set, and the ordinary problem on q has an optimum between the bounds."""
    s = ds.solve(problem := random_problem(seed))
    weights = np.ones(len(problem.y)) if problem.sample_weight is None else problem.sample_weight
    assert_inside(problem.reweighting, s.worst_weights, weights / weights.sum(), problem.subgroups)
    assert s.sets is s.levels is s.closest_points is None
    if problem.kernel is None:
        assert problem.objective(s.coef, s.intercept) == pytest.approx(s.primal_value, rel=1e-9)
    q = s.worst_weights + 1e-12 * weights
    ordinary = ds.solve(problem.replace(reweighting=None, sample_weight=q), tol=1e-5)
    assert ordinary.primal_value == pytest.approx(s.primal_value, rel=2e-5, abs=1e-10)


@pytest.mark.parametrize("Q", [ds.CVaR(0.6), *SETS[1:3], *SETS[4:]], ids=repr)
def test_a_weight_is_a_repetition_and_the_upper_bound_is_fresh(Q):
    problem = problem_of(Q, sample_weight=WEIGHTS)
    rows = np.repeat(np.arange(len(y)), WEIGHTS)
    groups = None if problem.subgroups is None else LABELS[rows]
    repeated = problem.replace(X=X[rows], y=y[rows], sample_weight=None, subgroups=groups)
    assert ds.solve(problem).primal_value == pytest.approx(ds.solve(repeated).primal_value, rel=2e-6)
    with pytest.warns(match="gap"):
        s = ds.solve(problem, max_iter=2)
    losses = ds.Logistic()(-np.where(y == y.max(), 1, -1) * s.decision_function(X))
    worst = Q.worst_weights(losses, WEIGHTS, problem.subgroups) @ losses
    assert s.primal_value == pytest.approx(worst + 0.005 * s.coef @ s.coef, rel=1e-9)


@pytest.mark.parametrize("Q", [ds.CVaR(1), ds.KL(0), ds.TotalVariation(0)], ids=repr)
def test_the_smallest_set_changes_nothing(Q):
    report = ds.verify_duality(problem_of(Q, "hinge"))
    assert report.ok
    assert report.solutions["auto"].primal_value == pytest.approx(
        ds.solve(problem_of(None, "hinge")).primal_value, rel=2e-6
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": ds.RBF(0.5), "sample_weight": WEIGHTS, "subgroups": LABELS},
        {"loss": "quadratic", "norm": 1, "norm_penalty": 0.01},
        {"loss": "hinge", "perturbation": 0.05 * np.abs(X), "subgroups": LABELS},
    ],
    ids=["kernel", "elastic net", "ellipsoids"],
)
def test_the_routes_agree(settings):
    assert ds.verify_duality(problem_of(ds.Divergence(2 * ds.Logistic(), 0.02), **settings)).ok


@pytest.mark.parametrize("Q", [ds.ChiSquare(0.1), ds.WorstGroup()], ids=repr)
@pytest.mark.parametrize("kind", ["dask", "memmap", "wide"])
def test_rows_in_blocks_and_wide_rows(Q, kind, tmp_path, monkeypatch):
    expected = ds.solve(problem_of(Q, sample_weight=WEIGHTS))
    np.save(tmp_path / "X.npy", X)
    monkeypatch.setattr(source, "SMALL_BYTES", 0)
    monkeypatch.setattr(local, "block_length", lambda n_columns: 16)
    rows = {
        "dask": da.from_array(X, chunks=(25, 3)),
        "memmap": np.load(tmp_path / "X.npy", mmap_mode="r"),
        "wide": sparse.hstack([X, 1e-9 * sparse.random_array((len(y), 3000), density=0.1, rng=0)], "csr"),
    }
    s = ds.solve(problem_of(Q, rows=rows[kind], sample_weight=WEIGHTS))
    assert s.primal_value == pytest.approx(expected.primal_value, rel=2e-6)
    assert_allclose(s.worst_weights, expected.worst_weights, atol=2e-3)


def test_a_path_saves_steps():
    problems = [problem_of(ds.KL(epsilon)) for epsilon in np.geomspace(0.01, 0.05, 8)]
    path, cold = ds.solve_path(problems), [ds.solve(problem) for problem in problems]
    assert [s.primal_value for s in path] == pytest.approx([s.primal_value for s in cold], rel=2e-6)
    assert sum(s.n_iter for s in path) < sum(s.n_iter for s in cold)


@pytest.mark.parametrize(("kind", "size", "beyond"), [(ds.ChiSquare, 50, 1.1), (ds.CVaR, 0.02, 0.9)])
@pytest.mark.parametrize("loss", ["hinge", "logistic"])
def test_too_large_a_set_gives_the_limit(kind, size, beyond, loss):
    rows = X + 2 * np.random.default_rng(1).standard_normal(X.shape)
    with pytest.warns(ds.OverlapWarning) as caught:
        s = ds.solve(problem_of(kind(size), loss, rows))
    assert s.overlap and s.status == "optimal" and not s.coef.any()
    limit = float(re.search(r"about ([\d.]*\d)", str(caught[0].message))[1])
    assert not ds.solve(problem_of(kind(limit), loss, rows)).overlap
    with pytest.warns(ds.OverlapWarning):
        ds.solve(problem_of(kind(beyond * limit), loss, rows))


def test_what_cannot_combine_is_refused():
    with pytest.raises(ValueError, match="fit_margin=False"):
        ds.Problem(X, y, ds.Exponential(), reweighting=ds.KL(0.1))
    with pytest.raises(ValueError, match="under a reweighting already"):
        problem_of(ds.KL(0.1), ds.NuHinge(0.5))
    with pytest.raises(ValueError, match="needs subgroups"):
        problem_of(ds.WorstGroup(), subgroups=None)
    with pytest.raises(TypeError, match="CVaR"):
        problem_of("kl")
    with pytest.raises(ValueError, match="reweighting"):
        ds.solve(problem_of(ds.KL(0.1)), solver="sgd")


def test_subgroups_alone_are_ignored_and_a_problem_is_stored():
    assert ds.solve(problem_of(None, subgroups=LABELS)).worst_weights is None
    problem = pickle.loads(pickle.dumps(problem_of(ds.WorstGroup())))
    assert_allclose(ds.solve(problem).coef, ds.solve(problem_of(ds.WorstGroup())).coef)


@pytest.mark.parametrize("loss", ["hinge", "logistic"])
@pytest.mark.parametrize("Q", [ds.CVaR(0.6), ds.KL(0.05)], ids=repr)
def test_a_kernel_of_high_rank_has_the_optimum_of_its_exact_features(loss, Q):
    rows, y = blobs(150, d=8, shift=2)
    values, vectors = np.linalg.eigh((kernel := ds.RBF(0.1))(rows))
    stated = {"penalty": 1e-3, "fit_margin": False, "reweighting": Q}
    ours = ds.solve(ds.Problem(rows, y, loss, kernel=kernel, **stated))
    exact = ds.solve(ds.Problem(vectors * np.sqrt(values), y, loss, **stated))
    assert ours.status == "optimal" and ours.primal_value == pytest.approx(exact.primal_value, rel=2e-6)


def test_a_kernel_matrix_of_zeros_leaves_no_classifier():
    stated = {"kernel": ds.Polynomial(), "fit_margin": False, "reweighting": ds.KL(0.1)}
    with pytest.warns(ds.OverlapWarning):
        assert ds.solve(ds.Problem(np.zeros((6, 2)), [0, 1] * 3, "exponential", **stated)).overlap
