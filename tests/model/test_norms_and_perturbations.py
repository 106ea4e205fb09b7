"""Other norms and uncertain rows, against optima from outside this library and their own identities."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import dualsets as ds
from tests.cases import Cubic, TwoKinks, blobs, cancer
from tests.robust_cases import assert_robustly_certified, random_problem

ROW, COLUMN = np.arange(569), np.arange(30)
GROUPS, BY_ROW = ds.GroupNorm(COLUMN % 10), 0.3 * (ROW % 5) / 4
BY_ENTRY = 0.2 * ((ROW[:, None] + COLUMN) % 4) / 3

# Optima on `cancer()` from separate primal and dual programs, to 4e-7. ρ is fitted in the first table.
FITTED_LOSSES = ds.NuHinge(0.4), ds.TruncatedQuadratic(), ds.Exponential()
FITTED = [
    ({"radius": 1, "norm": 1}, (-0.68640321, -0.42088566, -0.78430536)),
    ({"radius": 0.05, "norm": np.inf}, (-0.60810033, -0.28156040, -0.65101297)),
    ({"radius": 0.7, "norm": GROUPS}, (-0.68289023, -0.44628386, -0.80693134)),
    ({"penalty": 0.5, "norm_penalty": 0.1, "norm": 1}, (-4.62082092, -2.52443194, -1.97027450)),
    ({"radius": 0.5, "perturbation": BY_ROW}, (-1.15493073, -1.09282372, -1.40389759)),
    (
        {"radius": 0.5, "perturbation": 0.1, "perturbation_norm": np.inf},
        (-0.85170470, -0.78546199, -1.09304398),
    ),
    (
        {"penalty": 1, "perturbation": BY_ENTRY, "perturbation_norm": np.inf},
        (-1.44834203, -1.21403210, -1.22906712),
    ),
    ({"radius": 0.5, "perturbation": BY_ENTRY}, (-1.18378827, -1.11857926, -1.42851106)),
    (
        {"radius": 1, "norm": 1, "perturbation": BY_ROW, "perturbation_norm": 1},
        (-0.61710884, -0.33146694, -0.69351509),
    ),
]
HELD_LOSSES = ds.Hinge(), ds.Logistic()
HELD = [
    ({"norm_penalty": 0.02, "norm": 1}, (0.15642383, 0.21707231)),
    ({"norm_penalty": 0.02}, (0.08580032, 0.11887455)),
    ({"norm_penalty": 0.02, "norm": np.inf}, (0.05444655, 0.07179438)),
    ({"norm_penalty": 0.02, "norm": GROUPS}, (0.13600792, 0.18616294)),
    ({"norm_penalty": 0.02, "norm": 1, "perturbation": BY_ROW}, (0.18886742, 0.24480661)),
]


@pytest.mark.parametrize(
    ("losses", "options", "optima"),
    [(FITTED_LOSSES, *row) for row in FITTED] + [(HELD_LOSSES, *row) for row in HELD],
)
def test_reference_optima(losses, options, optima):
    for number, (loss, optimum) in enumerate(zip(losses, optima, strict=True)):
        problem = ds.Problem(*cancer(), loss, fit_margin=losses is FITTED_LOSSES, **options)
        for solver in ("auto", "primal", "dual") if number == 0 else ("auto",):
            solution = ds.solve(problem, solver=solver)
            assert_robustly_certified(problem, solution)
            assert solution.primal_value == pytest.approx(optimum, rel=1e-6)
            assert solution.dual_value == pytest.approx(optimum, rel=1e-6)


@pytest.mark.filterwarnings("ignore::dualsets.OverlapWarning")
@pytest.mark.parametrize("seed", range(40))
def test_random_combinations_are_certified(seed):
    problem = random_problem(seed)
    native = ds.solve(problem)
    assert_robustly_certified(problem, native)
    if not isinstance(problem.loss, Cubic | TwoKinks):
        conic = ds.solve(problem, solver=("primal", "dual")[seed % 2])
        assert_robustly_certified(problem, conic)
        assert conic.primal_value == pytest.approx(native.primal_value, rel=2e-6, abs=1e-8)


@pytest.mark.parametrize(("moves", "dual"), [(1, np.inf), (2, 2), (np.inf, 1)])
def test_a_shared_perturbation_is_a_norm_penalty_when_the_margin_is_fitted(moves, dual):
    base = ds.Problem(*blobs(40, 4), ds.Exponential(), penalty=0.5)
    moved = ds.solve(base.replace(perturbation=0.2, perturbation_norm=moves), tol=1e-10)
    priced = ds.solve(base.replace(norm_penalty=0.4, norm=dual), tol=1e-10)
    assert moved.primal_value == pytest.approx(priced.primal_value, rel=1e-9)
    np.testing.assert_allclose(moved.coef, priced.coef, atol=1e-4)


@pytest.mark.parametrize("solver", ["auto", "primal", "dual"])
def test_what_a_norm_removes_is_exactly_zero(solver):
    base = ds.Problem(*blobs(60, 6), ds.Logistic(), fit_margin=False, norm_penalty=0.1, norm=1)
    assert np.flatnonzero(ds.solve(base, solver=solver).coef).tolist() == [0]
    grouped = base.replace(norm=ds.GroupNorm(list("abbacc")), norm_penalty=0.15)
    assert np.flatnonzero(ds.solve(grouped, solver=solver).coef).tolist() == [0, 3]


@pytest.mark.parametrize(
    "options",
    [
        {"norm": 1},
        {"norm": np.inf},
        {"perturbation": 0.05},
        {"perturbation": 0.02, "perturbation_norm": np.inf},
    ],
)
def test_more_columns_than_rows(options):
    X, y = blobs(20, 1100)
    problem = ds.Problem(sparse.csr_array(X * (np.abs(X) > 1.5)), y, ds.TruncatedQuadratic(), **options)
    assert_robustly_certified(problem, ds.solve(problem))


def test_a_kernel_takes_a_euclidean_norm_penalty():
    X, y = blobs(30, 3)
    linear = ds.Problem(X, y, ds.Hinge(), fit_margin=False, penalty=0.1, norm_penalty=0.1)
    report = ds.verify_duality(linear.replace(X=X @ X.T, kernel="precomputed"))
    assert report.ok
    assert report.solutions["auto"].primal_value == pytest.approx(ds.solve(linear).primal_value, rel=2e-6)


def test_rows_on_disk_and_in_dask_take_norms_and_radii_by_row(tmp_path):
    import dask.array as da

    X, y = blobs(150, 4)
    weights, radii = np.arange(300) % 3, np.linspace(0, 0.3, 300)
    np.save(tmp_path / "X.npy", X)
    problem = ds.Problem(X, y, ds.NuHinge(0.7), norm=1, perturbation=radii, sample_weight=weights)
    expected = ds.solve(problem).primal_value
    for rows in (np.load(tmp_path / "X.npy", mmap_mode="r"), da.from_array(X, chunks=(150, 4))):
        solution = ds.solve(problem.replace(X=rows))
        assert solution.status == "optimal"
        assert solution.primal_value == pytest.approx(expected, rel=2e-6)


def test_a_problem_keeps_its_own_radii_and_survives_pickling():
    X, y = blobs(20, 3)
    radii = np.full(X.shape, 0.1)
    problem = ds.Problem(X, y, ds.Exponential(), norm=ds.GroupNorm([0, 0, 1]), perturbation=radii)
    radii[:] = 9
    solution = ds.solve(problem)
    again, stored = pickle.loads(pickle.dumps((problem, solution)))
    assert again.perturbation.max() == 0.1
    assert again.objective(solution.coef, solution.intercept, solution.margin) == pytest.approx(
        solution.primal_value
    )
    np.testing.assert_array_equal(stored.worst_rows, solution.worst_rows)
    assert ds.solve(problem.replace(perturbation=None)).worst_rows is None


def test_replace_keeps_the_other_penalty_and_drops_what_cannot_stay():
    problem = ds.Problem(*blobs(10), ds.Exponential(), penalty=1.0).replace(norm_penalty=0.1)
    assert (problem.radius, problem.penalty, problem.norm_penalty) == (None, 1.0, 0.1)
    problem = problem.replace(radius=2.0)
    assert (problem.radius, problem.penalty, problem.norm_penalty) == (2.0, None, None)


@pytest.mark.parametrize("radii", [5.0, np.full(40, 5.0), np.full((40, 2), 5.0)])
@pytest.mark.parametrize("norm", [2, np.inf])
@pytest.mark.parametrize("loss", [ds.NuHinge(0.8), ds.Exponential()])
def test_a_perturbation_that_leaves_no_classifier_warns(radii, norm, loss):
    with pytest.warns(ds.OverlapWarning, match="Lower the perturbation"):
        solution = ds.solve(ds.Problem(*blobs(20), loss, perturbation=radii, perturbation_norm=norm))
    assert solution.status == "optimal"
    assert not solution.coef.any()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"norm": 3}, "norm must be 1, 2, np.inf or"),
        ({"norm": ds.GroupNorm([0, 1, 1])}, "groups of 3 columns"),
        ({"radius": 1, "norm_penalty": 1}, "either radius or norm_penalty"),
        ({"norm_penalty": 0.1}, "fit_margin=False"),
        ({"norm_penalty": -1, "penalty": 1}, "norm_penalty must be"),
        ({"norm": 1, "kernel": ds.RBF(1.0)}, "only with the Euclidean norm"),
        ({"perturbation": 0.1, "kernel": ds.RBF(1.0)}, "linear kernel"),
        ({"perturbation": 0.1, "loss": ds.Quadratic()}, "monotone"),
        ({"perturbation": -0.1}, "not negative"),
        ({"perturbation": np.nan}, "finite"),
        ({"perturbation": "wide"}, "a number or an array"),
        ({"perturbation": np.ones(2)}, r"np.reshape\(perturbation, \(1, "),
        ({"perturbation": np.ones((20, 2)), "perturbation_norm": 1}, "one radius a row"),
        ({"perturbation": 0.1, "perturbation_norm": 0}, "perturbation_norm must be"),
    ],
)
def test_refusals_name_the_remedy(options, message):
    with pytest.raises(ValueError, match=message):
        ds.Problem(*blobs(10), **({"loss": ds.Exponential()} | options))


def test_sgd_refuses_another_norm():
    with pytest.raises(ValueError, match='solver="auto"'):
        ds.solve(ds.Problem(*blobs(10), ds.Exponential(), norm=1), solver="sgd")


def test_a_norm_that_nothing_uses_is_not_ignored_silently():
    with pytest.warns(UserWarning, match="give norm_penalty"):
        ds.Problem(*blobs(10), ds.Exponential(), penalty=1.0, norm=1)
