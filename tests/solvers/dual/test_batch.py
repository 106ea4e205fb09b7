"""Batches and their certificate, against single problems and `certify`."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dualsets as ds
from dualsets._certificate.bounds import Candidate
from dualsets._certificate.certify import certify
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Linear
from dualsets._kernels.source import Source
from dualsets._model.batch import Batch, Members
from dualsets._model.offsets import Offsets
from dualsets._solvers.dual import workers
from dualsets._solvers.dual.start import Last
from dualsets._solvers.settings import Settings
from dualsets._solvers.table import drive_batch
from dualsets._solvers.warm_start import WarmStart
from tests.cases import assert_certified, blobs

FORMS = [
    (ds.Hinge(), "penalty", False, True),
    (ds.NuHinge(0.5), "radius", True, True),
    (ds.NuHinge(0.5), "penalty", True, False),
    (ds.Hinge(), "radius", False, False),
    (ds.TruncatedQuadratic(), "radius", True, True),
    (ds.Logistic(), "penalty", False, True),
    (ds.Exponential(), "radius", True, False),
    (ds.EstimationError(0.5), "penalty", True, True),
]


def three_classes(seed):
    """With ties, repeated rows and uneven weights."""
    random = np.random.default_rng(seed)
    codes = np.arange(90) % 3
    X = (random.normal(size=(90, 4)) + 2.5 * np.eye(4)[codes]).round(seed % 3)
    X[:5] = X[5:10]
    return X, codes, 10 ** random.uniform(-0.5, 0.5, 90)


@pytest.mark.parametrize("kernel", [Linear(), ds.RBF(0.2), ds.Polynomial(2, 0.3, 1)], ids=str)
@pytest.mark.parametrize(("loss", "name", "fit_margin", "fit_intercept"), FORMS, ids=str)
def test_the_batchs_certificate_is_the_general_one(loss, name, fit_margin, fit_intercept, kernel):
    """On unfinished points too, where a solver's own claims would be wrong."""
    for seed, max_iter in enumerate([1, 2, None]):
        X, codes, weights = three_classes(seed)
        members = (
            Members.against_rest(codes, 3, weights)
            if seed == 1
            else Members.pairs(codes, pairing(3).pairs, weights)
        )
        strengths = np.array([0.1, 0.3, 0.6] if name == "radius" else [0.1, 0.01, 0.03])
        offsets = Offsets(fit_margin, fit_intercept)
        batch = Batch(Source.of(kernel, X), members, loss, offsets, strengths, ball=name == "radius")
        found = drive_batch(batch, Settings(1e-7, max_iter))
        assert max_iter or found.settled.all()
        span = members.span(seed)
        rows, y = members.rows[span], members.y[span]
        stated = {name: strengths[seed], "fit_margin": fit_margin, "fit_intercept": fit_intercept}
        spec = ds.Problem(X[rows], y, loss, kernel=kernel, sample_weight=weights[rows], **stated)._spec
        slopes = spec.space.rows.split(found.points.slopes[span])
        point = Candidate(found.weights[span], found.intercepts[seed], found.figures.margin[seed], slopes, 0)
        general, figures = certify(spec, point, 1e-7), np.array(found.figures)[:, seed]
        assert_allclose(figures[:2], [general.primal_value, general.dual_value], rtol=1e-9, atol=1e-12)
        assert found.settled[seed] == (general.status == "optimal")
        if offsets.geometric:
            assert_allclose(figures[4:7], [*general.levels, general.distance], atol=1e-12)


def hinges(X, y, *penalties):
    source, members = Source.of(ds.RBF(0.2), X), Members.pairs(1 * (y > 0), pairing(2).pairs, np.ones(len(y)))
    return [
        Batch(source, members, ds.Hinge(), Offsets(False, True), np.array([each]), False)
        for each in penalties
    ]


@pytest.mark.parametrize("rows", [30, 300])
@pytest.mark.parametrize("spoiled", ["scores", "lines"])
def test_the_certificate_trusts_neither_the_solvers_scores_nor_its_cache(rows, spoiled):
    X, y = blobs(rows, shift=1.5)
    first, second = hinges(X, y, 0.03, 0.01)
    warm = WarmStart(on_path=True)
    drive_batch(first, Settings(1e-8, warm=warm))
    last = warm.take(Last)
    (last.points.scores if spoiled == "scores" else last.workers.workspaces[0].lines)[:] *= 1.01
    warm.keep(last)
    found, members = drive_batch(second, Settings(1e-8, warm=warm)), second.members
    K = ds.RBF(0.2)(X[members.rows])
    assert_allclose(found.points.scores, K @ (members.y * members.p * found.points.slopes), atol=1e-13)
    assert found.settled.all() or spoiled == "lines"


def test_a_problem_without_a_feasible_dual_point_is_not_settled():
    X, y = blobs(20, negatives=60)
    (like,) = hinges(X, y, 1.0)
    batch = Batch(like.source, like.members, ds.NuHinge(0.9), Offsets(True, True), np.ones(1), True)
    assert not drive_batch(batch, Settings(1e-6)).settled.any()


def test_paths_in_either_direction_are_certified():
    X, codes, weights = three_classes(2)
    problem = ds.Problem(X, codes > 0, ds.NuHinge(0.5), kernel=ds.RBF(0.2), sample_weight=weights)
    nus = [problem.replace(loss=ds.NuHinge(nu)) for nu in (0.5, 0.3, 0.05, 0.4)]
    penalties = [
        problem.replace(loss=ds.Hinge(), fit_margin=False, penalty=each) for each in (0.1, 1e-3, 1e-7, 1)
    ]
    for each, solution in zip(nus + penalties, ds.solve_path(nus + penalties), strict=True):
        assert_certified(each, solution)


def test_threads_change_no_result(monkeypatch):
    X, y = np.random.default_rng(0).normal(size=(200, 3)), np.arange(200) % 5
    alone = ds.SVC().fit(X, y)
    monkeypatch.setattr(workers, "_THREADED_ENTRIES", 0)
    monkeypatch.setattr("dualsets._utils.threads._allowed_threads", lambda: 3)
    assert_array_equal(ds.SVC().fit(X, y).dual_coef_, alone.dual_coef_)
