import pickle
import sys
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial import ConvexHull
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualsets as ds
from dualsets import plot
from dualsets.plot._shadows import outline, principal_direction
from tests.cases import LOSSES, blobs, cancer


@pytest.fixture
def ax():
    return Figure(figsize=(3, 2), dpi=40).subplots()


def line(ax, label):
    (found,) = [artist for artist in ax.lines if artist.get_label() == label]
    return found


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


@pytest.mark.parametrize("loss", LOSSES, ids=repr)
def test_curves_are_the_loss_and_its_conjugate(loss):
    left, right = Figure().subplots(1, 2)
    z, values = line(plot.loss(loss, ax=left), repr(loss)).get_data()
    assert_allclose(values, loss(z))
    assert_allclose(line(left, "0-1 loss").get_ydata(), z >= 0)
    a, values = line(plot.conjugate(loss, ax=right), repr(loss)).get_data()
    assert np.ptp(a) >= 4
    assert np.isfinite(values).all()
    assert_allclose(values, loss.conjugate(a))


def test_losses_share_new_axes():
    ax = plot.loss(ds.Hinge())
    plt.close(ax.figure)
    assert plot.loss(ds.Logistic(), ax=ax, label="mine") is ax
    assert legend(ax) == ["0-1 loss", "Hinge()", "mine"]


def test_outline_of_a_hull_is_the_hull_of_the_shadows():
    X, _ = blobs(10, d=5)
    plane = np.linalg.qr(X[:2].T)[0]
    drawn = ConvexHull(outline(ds.ConvexHull(X), plane))
    assert drawn.volume == pytest.approx(ConvexHull(X @ plane).volume)


@pytest.mark.parametrize("stretch", [1, 1e8])
def test_outline_of_an_ellipsoid_has_its_area(stretch):
    factor = np.random.default_rng(0).standard_normal((4, 4)) * [[stretch], [1], [1], [1]]
    x, y = outline(ds.Ellipsoid(np.zeros(4), factor, 2), np.eye(4, 2)).T
    area = 4 * np.pi * np.sqrt(np.linalg.det(factor[:2] @ factor[:2].T))
    assert (x[:-1] @ y[1:] - x[1:] @ y[:-1]) / 2 == pytest.approx(area, rel=5e-3)


def test_principal_directions_are_the_svds():
    X = cancer()[0]
    first = principal_direction(sparse.csr_array(X))
    found = np.stack([first, principal_direction(X, first)])
    assert_allclose(np.abs(found), np.abs(np.linalg.svd(X, full_matrices=False)[2][:2]), atol=1e-5)


@pytest.mark.parametrize("d", [1, 2, 5])
def test_sets_are_nested(ax, d):
    family = ds.UncertaintySet(ds.TruncatedQuadratic(), *blobs(15, d=d), label=1)
    assert plot.sets(family, family.min_level + np.array([1, 0, 0.2]), ax=ax) is ax
    widths = [np.ptp(patch.get_xy()[:, 0]) for patch in ax.patches]
    assert widths[0] > widths[1] > 1e-6 > widths[2]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("kind", ["solution", "nu", "set", "mpm"])
def test_shadows_are_as_far_apart_as_the_sets(ax, kind, form):
    X, y = form(cancer()[0][::4]), cancer()[1][::4]
    if kind == "solution":
        model = ds.solve(ds.Problem(X, y, ds.Quadratic(), radius=0.3))
    else:
        model = {
            "nu": ds.NuSVC(nu=0.4, kernel="linear"),
            "set": ds.UncertaintySetClassifier(radius=0.3),
            "mpm": ds.MPMClassifier(1),
        }[kind].fit(X, y)
    distance = model.distance_ if kind == "mpm" else getattr(model, "solution_", model).distance
    positive, negative = (patch.get_xy()[:, 0] for patch in plot.classifier(model, X, y, ax=ax).patches)
    assert positive.min() - negative.max() == pytest.approx(distance, rel=1e-3)
    assert_allclose(line(ax, "closest points").get_xdata(), [positive.min(), negative.max()], atol=1e-2)
    right = ax.collections[1].get_offsets()[:, 0] > line(ax, "boundary").get_xdata()[0]
    assert_allclose(right, model.decision_function(X)[y == 1] > 0)


class Egg(ds.ConvexSet):
    """A user's set: the unit ball of the 4-norm."""

    dimension = 2

    def support_point(self, direction):
        return np.cbrt(direction) / np.linalg.norm(np.cbrt(direction), 4)


def extents(ax):
    return np.array([[patch.get_xy().min(axis=0), patch.get_xy().max(axis=0)] for patch in ax.patches])


def test_any_set_is_drawn_alone_or_with_others(ax):
    plot.sets([Egg() + ds.Ball([3, 0], [1, 2], 1), ds.Ball([0, 5], 0)], ax=plot.sets(Egg(), ax=ax))
    assert_allclose(extents(ax), [[[-1, -1], [1, 1]], [[1, -3], [5, 3]], [[0, 5], [0, 5]]])
    assert legend(ax) == ["Egg", "Egg + Ball", "Ball"]
    assert len({patch.get_edgecolor() for patch in ax.patches}) == 3


def test_a_set_above_two_dimensions_shows_its_longest_axes(ax):
    plot.sets(ds.Ball(np.zeros(5), [0.01, 3, 0.01, 40, 0.01]), ax=ax)
    assert_allclose(extents(ax)[0, 1], [40, 3], rtol=0.1)


@pytest.mark.parametrize("d", [2, 4])
def test_a_minimum_distance_and_its_classifier_are_one_picture(d):
    X, y = blobs(20, d=d, shift=3)
    model = ds.MinimumDistanceClassifier(partial(ds.ReducedConvexHull, cap=0.2), norm=1).fit(X, y)
    left, right = Figure().subplots(1, 2)
    plot.classifier(model, X, y, ax=left)
    plot.classifier(ds.minimum_distance(*model.sets_, norm=1), X, y, ax=right)
    assert len(left.patches) == 2
    assert_allclose(extents(left), extents(right))
    assert_allclose(line(left, "closest points").get_data(), line(right, "closest points").get_data())


@pytest.mark.parametrize("d", [2, 4])
def test_a_scaled_models_sets_are_drawn_in_the_units_of_X(ax, d):
    X, y = blobs(20, d=d, shift=3)
    X = X * 10.0 ** np.arange(d) + 50
    hull = partial(ds.ReducedConvexHull, cap=0.2)
    model = make_pipeline(StandardScaler(), ds.MinimumDistanceClassifier(hull)).fit(X, y)
    plot.classifier(model, X, y, ax=ax)
    # A reduced hull of the drawn rows is the drawn reduced hull, under any affine map.
    for extent, rows in zip(extents(ax), ax.collections[1::-1], strict=True):
        ordered = np.sort(rows.get_offsets(), axis=0)
        assert_allclose(extent, [ordered[:5].mean(axis=0), ordered[-5:].mean(axis=0)])


@pytest.mark.parametrize(("norm", "shape"), [(2, ()), (1, (24,)), (np.inf, (1, 2)), (2, (24, 2))])
def test_each_row_has_its_ball_and_the_sets_include_them(norm, shape):
    X, y = blobs(12, shift=3)
    radii = np.random.default_rng(0).uniform(0.1, 0.4, shape)
    solution = ds.solve(ds.Problem(X, y, ds.NuHinge(0.5), perturbation=radii, perturbation_norm=norm))
    ax, other = Figure().subplots(1, 2)
    balls = np.array(
        [path.vertices for path in plot.classifier(solution, X, y, ax).collections[2].get_paths()]
    )
    radii = np.broadcast_to(radii[:, None] if radii.ndim == 1 else radii, X.shape)
    assert_allclose(np.linalg.norm((balls - X[:, None]) / radii[:, None], norm, axis=2), 1)
    assert_allclose(extents(ax)[0, 1], np.sort((X + radii)[y > 0], axis=0)[-6:].mean(axis=0))
    # Other rows have a ball only if all rows share it.
    assert len(plot.classifier(solution, X + 1, y, other).collections) == (2 if 24 in shape else 3)


def test_boundary_in_two_dimensions_is_where_f_is_zero(ax):
    X, y = blobs()
    model = ds.MPMClassifier().fit(X, y)
    boundary = line(plot.classifier(model, X, y, ax=ax), "boundary")
    points = np.array(boundary.get_xy1()) + np.array([[0, 0], [1, boundary.get_slope()]])
    assert_allclose(model.decision_function(points), 0, atol=1e-9)


CURVED = [
    ds.NuSVC(),
    ds.MPMClassifier(kernel="rbf", ridge=1),
    make_pipeline(StandardScaler(), ds.NuSVC(kernel="linear")),
]


@pytest.mark.parametrize("model", CURVED)
def test_other_models_are_traced_by_their_decision_function(ax, model):
    X, y = blobs(30)
    table = pd.DataFrame(X * 3 + 5, columns=["$a$", "b"])
    plot.classifier(model.fit(table, y), table, y, ax=ax)
    curve = pd.DataFrame(ax.collections[-1].get_paths()[0].vertices, columns=table.columns)
    assert np.abs(model.decision_function(curve)).max() < 1e-2
    assert ax.get_xlabel() == "$a$"
    assert not ax.xaxis.label.get_parse_math()


@pytest.mark.parametrize("d", [1, 4])
@pytest.mark.parametrize("model", CURVED)
def test_other_dimensions_show_the_decision_function(ax, model, d):
    X, y = blobs(30, d=d)
    plot.classifier(model.fit(X, y), X, y, ax=ax)
    assert_allclose(ax.collections[1].get_offsets()[:, 0], model.decision_function(X[y > 0]), atol=1e-9)


@pytest.mark.parametrize(
    "make",
    [
        lambda: ds.RobustNuSVC(kernel="linear"),
        lambda: ds.RobustNuSVC(),
        lambda: ds.KernelSGDClassifier(n_components=3, random_state=0),
        lambda: ds.KernelSGDClassifier(kernel="linear", random_state=0),
        lambda: ds.UncertaintySetClassifier(kernel="rbf", n_components=3, random_state=0),
        lambda: ds.UncertaintySetClassifier("logistic"),
    ],
)
def test_every_estimators_boundary_parts_the_rows_as_it_does(ax, make):
    X, y = blobs(30, d=3)
    model = make().fit(X, y)
    plot.classifier(model, X, y, ax=ax)
    right = ax.collections[1].get_offsets()[:, 0] > line(ax, "boundary").get_xdata()[0]
    assert_allclose(right, model.predict(X[y > 0]) > 0)
    assert ("outliers" in legend(ax)) == hasattr(model, "outliers_")


@pytest.mark.parametrize("d", [2, 3])
def test_an_overlap_has_no_boundary(ax, d):
    X, y = blobs(50, d=d, shift=0.1)
    plot.classifier(ds.solve(ds.Problem(X, y, ds.NuHinge(0.1))), X, y, ax=ax)
    assert "no boundary: w = 0" in legend(ax)


@pytest.mark.parametrize("labels", [["$5_a$", "_b"], ["$\\nonsense{$", "a\\$b"]])
def test_labels_are_drawn_as_typed(ax, labels):
    X, y = blobs(10)
    y = np.array(labels)[(y > 0).astype(int)]
    plot.classifier(ds.MPMClassifier().fit(X, y), X, y, ax=ax).figure.draw_without_rendering()
    assert legend(ax)[:2] == labels
    assert not any(text.get_parse_math() for text in ax.get_legend().get_texts())


def test_three_classes(ax):
    X, y = blobs(30, d=3)
    y[:10] = 2
    plot.classifier(ds.MPMClassifier().fit(X[:, :2], y), X[:, :2], y, ax=ax)
    assert legend(ax) == ["-1", "1", "2", "boundary"]
    with pytest.raises(ValueError, match="two dimensions only"):
        plot.classifier(ds.MPMClassifier().fit(X, y), X, y, ax=ax)


def test_many_rows_on_disk_are_thinned(ax, tmp_path):
    X, y = blobs(60_000, d=20)
    np.save(tmp_path / "X.npy", X)
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    plot.classifier(ds.MPMClassifier().fit(X, y), X, y, ax=ax)
    assert [len(points.get_offsets()) for points in ax.collections] == [2000, 2000]


@pytest.mark.parametrize("rows", [30, 3000])
def test_robustness_is_the_share_of_radii_that_reach(ax, rows):
    X, y = blobs(rows, shift=1)
    model = ds.MPMClassifier().fit(X, y)
    radii = ds.certified_radius(model, X, y, norm=np.inf)
    steps, shares = line(plot.robustness({"_mpm": model}, X, y, ax=ax, norm=np.inf), "_mpm").get_data()
    assert shares[0] == pytest.approx(model.score(X, y)) and shares[-1] == 0
    assert_allclose(shares[1:], (radii >= steps[1:, None]).mean(axis=1))
    assert legend(ax) == ["_mpm"] and len(steps) <= 2004 and ax.get_xlabel().endswith("ℓ∞")


def test_refusals_draw_nothing(ax):
    X, y = blobs(10)
    model = ds.MPMClassifier().fit(X, y)
    with pytest.raises(NotFittedError):
        plot.classifier(ds.NuSVC(), X, y, ax=ax)
    with pytest.raises(TypeError, match="fitted classifier or a Solution"):
        plot.classifier(ds.Problem(X, y, ds.Quadratic()), X, y, ax=ax)
    with pytest.raises(ValueError, match="labels that the model was fitted on"):
        plot.classifier(model, X, y + 5, ax=ax)
    with pytest.raises(ValueError, match="inconsistent numbers"):
        plot.classifier(model, X, y[1:], ax=ax)
    with pytest.raises(ValueError, match="min_level"):
        plot.sets(ds.UncertaintySet(ds.Quadratic(), X, y, label=1), [1, -9], ax=ax)
    with pytest.raises(TypeError, match="a set at each level"):
        plot.sets(ds.UncertaintySet(ds.Quadratic(), X, y, label=1), ax=ax)
    with pytest.raises(TypeError, match="Only an UncertaintySet has levels"):
        plot.sets(Egg(), [1], ax=ax)
    with pytest.raises(TypeError, match="by name"):
        plot.robustness(model, X, y, ax=ax)
    with pytest.raises(ValueError, match="cannot be audited"):
        plot.robustness({"good": model, "bad": object()}, X, y, ax=ax)
    with pytest.raises(ValueError, match="upper limit"):
        plot.loss(ds.Hinge(), ax=ax, limits=(1, 0))
    assert not ax.has_data()


def test_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[plot\]"'):
        plot.loss(ds.Hinge())


@pytest.mark.parametrize(
    ("model", "saved", "reason"),
    [
        (ds.UncertaintySetClassifier("logistic"), False, "ρ is held (fit_margin=False)"),
        (ds.UncertaintySetClassifier(fit_intercept=False), False, "b is held (fit_intercept=False)"),
        (ds.WassersteinClassifier(), False, "a Wasserstein fit holds ρ"),
        (ds.KernelSGDClassifier(kernel="linear"), False, "ρ is held (fit_margin=False)"),
        (ds.UncertaintySetClassifier(), True, "a saved model leaves out the rows"),
    ],
)
def test_the_legend_says_why_there_are_no_sets(model, saved, reason, ax):
    X, y = blobs(20)
    model = model.fit(X, y)
    plot.classifier(pickle.loads(pickle.dumps(model)) if saved else model, X, y, ax)
    assert f"no sets: {reason}" in legend(ax) and not ax.patches


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_class_is_drawn_as_it_calls_its_rows(ax, kernel):
    X = blobs(50)[0] + 4
    model = ds.OneClassSVM(0.2, kernel=kernel).fit(X)
    plot.classifier(model, X, ax=ax)
    assert legend(ax)[:2] == ["outlier", "inlier"] and "boundary" in legend(ax)
    assert_allclose(ax.collections[0].get_offsets(), X[model.predict(X) < 0])
    if kernel == "linear":
        assert_allclose(line(ax, "closest points").get_xydata(), [model.solution_.coef, [0, 0]], atol=1e-12)
        assert len(ax.patches) == 1
