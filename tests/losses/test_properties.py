"""One list of losses goes through every property."""

import copy
import pickle
from dataclasses import FrozenInstanceError

import cvxpy as cp
import numpy as np
import pytest
from numpy.testing import assert_allclose

import dualsets as ds
from tests.cases import BUILT_IN, Cubic, TwoKinks


class Twin(ds.Loss):
    """A built-in loss as a user would write it, so that everything else is derived."""

    def __init__(self, original):
        self.original = original

    def value(self, z):
        return self.original.value(z)

    def derivative(self, z):
        return self.original.derivative(z)


CLOSED = [
    *BUILT_IN,
    ds.Hinge(),
    ds.Logistic(),
    ds.EstimationError(0),
    0.01 * ds.Exponential(),
    3 * ds.EstimationError(0.3),
]
TWINS = [Twin(loss) for loss in CLOSED]
TABULATED = [ds.Loss.from_conjugate(loss.conjugate, loss.conjugate_domain) for loss in CLOSED]
NAMED = {repr(loss): loss for loss in [*CLOSED, *TWINS, Cubic(), TwoKinks(), 2.5 * Cubic()]} | {
    f"tabulated {original!r}": loss for original, loss in zip(CLOSED, TABULATED, strict=True)
}
every_loss = pytest.mark.parametrize("loss", NAMED.values(), ids=NAMED)
every_closed_form = pytest.mark.parametrize("loss", CLOSED, ids=repr)

Z = np.r_[np.random.default_rng(0).uniform(-8, 8, 200), -4, -2, -1, 0, 2]
EXTREMES = np.array([1e-300, 1e-20, 50, 700, 1e5, 1e20, 1e100, 1e150, 1e300, 1.7e308])


def slopes(loss):
    """Points all over the conjugate's domain, with its finite ends."""
    return np.linspace(*np.clip(loss.conjugate_domain, -9, 12), 49)


def minimize(function, low, high):
    """The least value of a convex function of each column, and its place, by ever finer grids."""
    for _ in range(14):
        grid = np.linspace(low, high, 21)
        values = function(grid)
        best, step = np.take_along_axis(grid, values.argmin(axis=0)[None], 0)[0], (high - low) / 20
        low, high = best - step, best + step
    return values.min(axis=0), best


def u(z, h):
    pieces = [0, (z / 2 + 1 + h) ** 2, z + 2 * h + 1]
    return np.select(
        [z <= -2 * h - 2, z <= -2 * h, z <= 2 * h], pieces, z**2 / 4 + z * (1 - h) + (1 + h) ** 2
    )


@pytest.mark.parametrize(
    ("loss", "value", "conjugate", "domain"),
    [
        (ds.NuHinge(0.4), lambda z: np.maximum(5 * z, 0), lambda a: 0 * a, (0, 5)),
        (ds.Hinge(), lambda z: np.maximum(1 + z, 0), lambda a: -a, (0, 1)),
        (ds.TruncatedQuadratic(), lambda z: np.maximum(1 + z, 0) ** 2, lambda a: a**2 / 4 - a, (0, np.inf)),
        (ds.Quadratic(), lambda z: (1 + z) ** 2, lambda a: a**2 / 4 - a, (-np.inf, np.inf)),
        (ds.Exponential(), np.exp, lambda a: a * np.log(a) - a, (0, np.inf)),
        (ds.Logistic(), lambda z: np.log1p(np.exp(z)), lambda a: np.log(a**a * (1 - a) ** (1 - a)), (0, 1)),
        (
            ds.EstimationError(0.7),
            lambda z: u(z, 0.7),
            lambda a: (abs(a - 1) + 0.7) ** 2 - 1.7**2,
            (0, np.inf),
        ),
        (Cubic(), lambda z: np.maximum(1 + z, 0) ** 3, lambda a: 2 * (a / 3) ** 1.5 - a, (0, np.inf)),
    ],
)
def test_published_formulas(loss, value, conjugate, domain):
    a = slopes(loss)[1:-1]
    assert loss.conjugate_domain == domain
    assert_allclose(loss(Z), value(Z), atol=1e-13)
    assert_allclose(loss.conjugate(a), conjugate(a), atol=1e-13)
    assert_allclose((3 * loss)(Z), 3 * value(Z), atol=1e-12)
    assert_allclose((loss * np.float64(3)).conjugate(3 * a), 3 * conjugate(a), atol=1e-12)


@every_loss
def test_derivative_lies_between_the_chords(loss):
    slope, slack = loss.derivative(Z), 1e-8 * (1 + loss(Z))
    assert np.all((loss(Z) - loss(Z - 1e-5)) / 1e-5 <= slope + slack)
    assert np.all((loss(Z + 1e-5) - loss(Z)) / 1e-5 >= slope - slack)
    assert np.all(loss(Z) >= 0)


@every_loss
def test_conjugate_is_the_supremum(loss):
    a, (low, high) = slopes(loss), loss.conjugate_domain
    least, _ = minimize(lambda z: loss(z) - a * z, np.full_like(a, -50), np.full_like(a, 50))
    assert_allclose(loss.conjugate(a), -least, atol=1e-10)
    assert np.all(loss.conjugate([low - 1e-9, high + 1e-9, -np.inf, np.inf]) == np.inf)
    assert np.isnan(loss.conjugate(np.nan))
    assert_allclose(a * loss._point(a) - loss(loss._point(a)), -least, atol=1e-10)


@every_loss
@pytest.mark.parametrize("step", [1e-3, 0.7, 300.0, np.geomspace(0.01, 100, len(Z))], ids=np.mean)
def test_prox_is_the_minimizer(loss, step):
    def objective(x):
        return loss(x) + (x - Z) ** 2 / (2 * step)

    least, place = minimize(objective, Z - 30, Z + 30)
    assert np.all(objective(loss.prox(Z, step)) <= least + 1e-11 * (1 + least))
    assert_allclose(loss.prox(Z, step), place, atol=1e-5)


@every_loss
@pytest.mark.parametrize("sigma", [1e-3, 1.0, 40.0, 1e5])
def test_response_is_the_smoothed_slope_and_stiffness_its_derivative(loss, sigma):
    z = Z[:200]
    a = np.random.default_rng(1).choice(slopes(loss), len(z))
    shifted, response = z + a / sigma, loss._envelope_slope(z, a, sigma)
    assert_allclose(response, sigma * (shifted - loss.prox(shifted, 1 / sigma)), rtol=1e-9, atol=1e-9)
    change = (loss._envelope_slope(z + 1e-6, a, sigma) - loss._envelope_slope(z - 1e-6, a, sigma)) / 2e-6
    assert_allclose(loss._envelope_curvature(response, sigma), change, rtol=0.02, atol=1e-6)


@pytest.mark.parametrize(("loss", "twin"), list(zip(CLOSED, TWINS, strict=True)), ids=repr)
def test_derived_twin_equals_the_closed_forms(loss, twin):
    a, z = np.r_[slopes(loss), 1e-9, 1e-200], np.r_[Z, -600, -40, 40, 600, 1e6, -1e9]
    assert_allclose(twin.conjugate_domain, loss.conjugate_domain, rtol=1e-14)
    assert_allclose(twin.conjugate(a), loss.conjugate(a), rtol=1e-12, atol=1e-13)
    assert_allclose(twin._saturation, loss._saturation, atol=1e-9)
    assert twin._smooth == loss._smooth
    for step in (1e-8, 0.5, 1e6):
        assert_allclose(twin.prox(z, step), loss.prox(z, step), rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(("loss", "tabulated"), list(zip(CLOSED, TABULATED, strict=True)), ids=repr)
def test_loss_is_recovered_from_its_conjugate(loss, tabulated):
    a = np.random.default_rng(0).uniform(*slopes(loss)[[0, -1]], 500)
    assert tabulated.conjugate_domain == loss.conjugate_domain
    assert_allclose(tabulated(Z), loss(Z), rtol=1e-8, atol=1e-9)
    assert_allclose(tabulated.conjugate(a), loss.conjugate(a), rtol=1e-8, atol=1e-9)
    assert_allclose(tabulated.derivative(Z[:200]), loss.derivative(Z[:200]), rtol=1e-5, atol=1e-7)
    # Where the true slope only tends to its limit, the spline's reaches it far out.
    assert_allclose(np.clip(tabulated._saturation, -15, 15), np.clip(loss._saturation, -15, 15), atol=1e-6)
    assert tabulated._smooth == loss._smooth


@every_loss
def test_no_warning_or_nan_at_any_finite_z(loss):
    z = np.r_[-EXTREMES[::-1], EXTREMES]
    assert np.all(loss(z) >= 0)
    assert np.isfinite(loss(z[np.abs(z) <= 700])).all()
    assert not np.isnan(loss.conjugate(z)).any()
    for step in (1e-6, 1.0, 1e6):
        x = loss.prox(z, step)
        assert np.isfinite(x).all()
        assert np.all(x[1:] >= x[:-1] - 1e-9)


@every_closed_form
def test_derivative_never_warns(loss):
    slope = loss.derivative(np.r_[-EXTREMES[::-1], EXTREMES])
    assert np.all(slope[1:] >= slope[:-1])


@pytest.mark.parametrize(
    ("loss", "z", "expected"),
    [
        (ds.Logistic(), 1.7e308, 1.7e308),
        (ds.Logistic(), -700, np.exp(-700)),
        (1e-10 * ds.Exponential(), 720, np.exp(360) * 1e-10 * np.exp(360)),
        (1e-20 * ds.TruncatedQuadratic(), 1e160, 1e300),
        (1e-20 * ds.Quadratic(), -1e160, 1e300),
        (ds.EstimationError(1), 2e154, 1e308),
        (0.01 * ds.NuHinge(0.1), 1e308, 2e307),
    ],
    ids=repr,
)
def test_finite_values_do_not_overflow_on_the_way(loss, z, expected):
    assert_allclose(loss(z), expected, rtol=1e-12)


@every_loss
def test_takes_scalars_lists_and_arrays_of_any_shape(loss):
    cube = np.arange(12).reshape(2, 3, 2) % 2
    for method in (loss, loss.conjugate, lambda z: loss.prox(z, 0.5)):
        expected = method(cube.ravel().astype(float))
        assert np.ndim(method(1)) == 0
        assert_allclose(method(1), expected[1])
        assert_allclose(method(cube.tolist()), expected.reshape(cube.shape))
        assert_allclose(method(cube.astype(np.float32).T), expected.reshape(cube.shape).T)
        assert method(np.empty((0, 3))).shape == (0, 3)
    assert loss.prox([[0.0], [1.0]], [1, 2, 3]).shape == (2, 3)


@pytest.mark.parametrize("loss", [*CLOSED, *TABULATED], ids=repr)
def test_own_losses_take_lists_everywhere_and_are_immutable(loss):
    assert_allclose(loss.derivative([-3, 1]), loss.derivative(np.array([-3.0, 1.0])))
    assert_allclose(loss.value([-3, 1]), loss([-3, 1]))
    assert np.ndim(loss.derivative(1)) == 0
    with pytest.raises(FrozenInstanceError):
        loss.nu = 0.2


@every_loss
def test_copies_are_equal_and_other_losses_are_not(loss):
    loss.conjugate(0.5)
    for twin in (pickle.loads(pickle.dumps(loss)), copy.deepcopy(loss)):
        assert twin == loss
        assert hash(twin) == hash(loss)
        assert np.array_equal(twin.prox(Z, 2), loss.prox(Z, 2))
    assert sum(loss == other for other in NAMED.values()) == 1


@every_loss
def test_passes_check_loss(loss):
    assert ds.check_loss(loss) is None


@every_closed_form
def test_cvxpy_expressions(loss):
    for build, points, expected in (
        (loss.expression, Z, loss(Z)),
        (loss.conjugate_expression, slopes(loss), loss.conjugate(slopes(loss))),
    ):
        expression = build(cp.Variable(len(points), value=points))
        assert expression.is_convex()
        assert_allclose(expression.value, expected, rtol=1e-12, atol=1e-12)


def test_missing_expressions_are_named():
    with pytest.raises(NotImplementedError, match=r"expression\(self, z\)"):
        (2 * Cubic()).expression(cp.Variable())
    with pytest.raises(NotImplementedError, match=r"conjugate_expression\(self, a\)"):
        Cubic().conjugate_expression(cp.Variable())


def test_scales_combine():
    assert 2 * (2 * ds.Hinge()) == ds.Hinge() * 4
    assert 0.5 * (2 * ds.Hinge()) == ds.Hinge()
    assert repr(4 * ds.Logistic()) == "4 * Logistic()"


@pytest.mark.parametrize("bad", [0, -1, np.nan, np.inf, True])
def test_bad_numbers_are_refused(bad):
    for make in (ds.NuHinge, lambda k: k * ds.Hinge(), lambda h: ds.EstimationError(h or -1)):
        with pytest.raises(ValueError, match="must be a finite number"):
            make(bad)
    with pytest.raises(ValueError, match="step must be positive"):
        ds.Hinge().prox(0, [1, 0 if bad is True else bad])


def test_loss_changed_in_place_is_derived_again():
    loss = Twin(ds.Hinge())
    assert loss.conjugate_domain == (0, 1)
    loss.original = 3 * ds.Hinge()
    assert loss.conjugate_domain == (0, 3)
