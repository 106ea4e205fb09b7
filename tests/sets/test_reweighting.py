"""Sets of row weights, against their definitions in CVXPY."""

import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import dualsets as ds
from dualsets._rows import subgroups
from dualsets._sets.projection import project
from tests.reweighted_cases import SETS, Cubic, assert_inside, rules


def draw(seed):
    rng = np.random.default_rng(seed)
    values = [rng.standard_normal(25), rng.integers(0, 3, 25), 1e6 * rng.random(25), 1e6 + rng.random(25)]
    return 1.0 * values[seed % 4], np.append(1, rng.integers(0, 4, 24)), rng.integers(0, 6, 25)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("Q", SETS, ids=repr)
def test_worst_weights_match_a_conic_solver(Q, seed):
    values, weights, groups = draw(seed)
    for labels in [groups] if ds.WorstGroup() == Q else [None, groups]:
        q, p = Q.worst_weights(values, weights, labels), weights / weights.sum()
        assert_inside(Q, q, p, labels)
        codes = (np.arange(25) if labels is None else labels)[p > 0]
        members = codes == np.unique(codes)[:, None]
        shares, scaled = members @ p[p > 0], (values - values.min()) / np.ptp(values)
        r = cp.Variable(len(shares))
        best = cp.Problem(cp.Maximize(members @ (p * scaled)[p > 0] @ r), rules(Q, r, shares))
        assert q @ scaled == pytest.approx(best.solve(cp.CLARABEL), abs=1e-6)


@pytest.mark.parametrize("Q", SETS, ids=repr)
def test_the_projection_and_its_jacobian(Q):
    rng = np.random.default_rng(0)
    p, u, direction = rng.dirichlet(np.full(12, 4)), 1 + 3 * rng.standard_normal(12), rng.standard_normal(12)
    r = cp.Variable(12)
    cp.Problem(cp.Minimize(p @ cp.square(r - u)), rules(Q, r, p)).solve(cp.CLARABEL)
    for guess in [(0.0, 0.0), (-1e3, 1e9)]:
        found = project(Q, u, p, *guess)
        assert_allclose(found.ratios, r.value, atol=1e-3)
    weights, normals = found.jacobian()
    change = weights / p * (direction - sum(k * (weights * k @ direction) for k in normals))
    assert_allclose((project(Q, u + 1e-6 * direction, p).ratios - found.ratios) / 1e-6, change, atol=0.02)


@pytest.mark.parametrize(
    ("divergence", "named"),
    [
        (ds.Divergence(ds.Exponential(), 0.3), ds.KL(0.3)),
        (ds.Divergence(ds.TruncatedQuadratic(), 0.1), ds.ChiSquare(0.4)),
        (ds.Divergence(ds.NuHinge(0.6), 0.1), ds.CVaR(0.3)),
    ],
)
def test_a_loss_s_divergence_is_the_named_set(divergence, named):
    values, weights, _ = draw(0)
    assert_allclose(
        divergence.worst_weights(values, weights), named.worst_weights(values, weights), atol=1e-9
    )


@pytest.mark.parametrize("Q", [ds.CVaR(1), ds.KL(0), ds.ChiSquare(0), ds.TotalVariation(0)], ids=repr)
def test_the_smallest_set_is_the_sample(Q):
    values, weights, _ = draw(0)
    assert_allclose(Q.worst_weights(values, weights), weights / weights.sum(), atol=1e-12)


def test_sets_are_values():
    for Q in SETS:
        assert pickle.loads(pickle.dumps(Q)) == Q
        assert hash(Q) == hash(pickle.loads(pickle.dumps(Q)))
        with pytest.raises(AttributeError):
            Q.epsilon = 1
    assert ds.KL(0.1) != ds.ChiSquare(0.1)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ds.CVaR(0), "share"),
        (lambda: ds.CVaR(1.5), "share"),
        (lambda: ds.KL(-1), "epsilon"),
        (lambda: ds.ChiSquare(np.nan), "epsilon"),
        (lambda: ds.TotalVariation(1), "below 1"),
        (lambda: ds.Divergence(ds.Logistic(), 0.1), "both sides of 1"),
        (lambda: ds.Divergence(ds.Quadratic(), 0.1), "monotone"),
        (lambda: ds.WorstGroup().worst_weights([1, 2]), "needs subgroups"),
        (lambda: ds.Divergence(Cubic(), 1).worst_weights([1, np.nan]), "finite"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(ValueError, match=message):
        make()


SEX, OLD = ["f", "m", "f", "m", "f"], [True, True, False, True, True]
FRAME = pd.DataFrame({"sex": pd.Categorical(SEX, categories=["x", "m", "f"]), "old": OLD})


@pytest.mark.parametrize(
    "labels",
    [
        FRAME,
        FRAME.to_numpy(),
        list(zip(SEX, OLD, strict=True)),
        pd.Series(list(zip(SEX, OLD, strict=True))),
        pd.Series(["a", "b", "c", "b", "a"], dtype="category", index=[9, 3, 1, 4, 0]),
        [1, "1", "01", "1", 1],
        pd.DataFrame({"id": 2**60 + np.array([0, 1, 2, 1, 0]), "x": 0.5}),
    ],
)
def test_subgroups_as_users_have_them(labels):
    assert_allclose(ds.WorstGroup().worst_weights([0, 3, 2, 3, 1], subgroups=labels), [0, 0.5, 0, 0.5, 0])


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "b"],
        ["a", np.nan, "b"],
        [1.0, np.nan, 2.0],
        pd.array(["a", None, "b"], dtype="string"),
        pd.Categorical(["a", None, "b"]),
        pd.DataFrame({"a": [1, 1, 2], "b": pd.to_datetime(["2020", None, "2021"])}),
    ],
)
def test_a_missing_subgroup_is_refused(labels):
    with pytest.raises(ValueError, match="missing value in row 1"):
        ds.KL(1).worst_weights([1, 2, 3], subgroups=labels)


def test_subgroups_of_a_wrong_length_or_too_many(monkeypatch):
    for labels in (["a", "b"], "sex"):
        with pytest.raises(ValueError, match="each of the 3 rows"):
            ds.KL(1).worst_weights([1, 2, 3], subgroups=labels)
    monkeypatch.setattr(subgroups, "MAX_SUBGROUPS", 2)
    with pytest.raises(ValueError, match="limit is 2"):
        ds.KL(1).worst_weights([1, 2, 3], subgroups=[1, 2, 3])
