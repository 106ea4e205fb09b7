"""ν-SVM against the minimax probability machine (MPM): the same recipe with two kinds of set.

Each method wraps a set around each class and separates the two. ν-SVM uses reduced convex hulls, and MPM
ellipsoids. This prints their cross-validated accuracy, checks that the loss side and the set side give one
optimum, and draws the sets and what MPM can promise each class. It runs on scikit-learn's breast-cancer data,
or on your own file.
"""

import sys
import time
import warnings

import numpy as np
from _common import COLORS, parser, plt, save
from _data import add_options, read
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler

import dualsets as ds
from dualsets import plot

# To finish within a minute on any file, larger data is sampled down to these sizes.
LINEAR_ROWS, KERNEL_ROWS, CONIC_ROWS, COLUMNS = 30_000, 1000, 600, 300


def load(args):
    if args.file is None:
        if args.label or args.drop or args.positive:
            sys.exit("--label, --drop and --positive describe a file of your own. Name the file too.")
        data = load_breast_cancer()
        return "Wisconsin breast cancer", data.data, data.target_names[data.target]
    return args.file.name, *read(args.file, args.label, args.drop, args.positive)


def sample(X, y, size):
    """At most `size` rows, with the classes in their proportions."""
    if len(y) <= size + 2:
        return X, y
    X, _, y, _ = train_test_split(X, y, train_size=size, stratify=y, random_state=0)
    return X, y


def narrow(X):
    """The columns that are most often non-zero, which takes no hint from the labels."""
    if X.shape[1] > COLUMNS:
        print(f"Only the {COLUMNS} columns that are most often non-zero are used.")
        X = X[:, np.argsort(-np.ravel((X != 0).sum(axis=0)), kind="stable")[:COLUMNS]]
    return X


def scaler(X):
    return MaxAbsScaler() if sparse.issparse(X) else StandardScaler()


def models(X, y):
    """The estimators by (method, kernel). ν and κ sit inside their useful ranges, and are not tuned."""
    nu_min, nu_max = ds.nu_range(X, y)
    kappa_max = ds.kappa_max(X, y, ridge=1e-2)
    print(f"The linear sets are apart for {nu_min:.3f} < nu <= {nu_max:.3f} and kappa < {kappa_max:.3f}.\n")
    # Folds differ a little in their share of each class, and so in nu_max.
    nu, kappa = min(nu_min + (nu_max - nu_min) / 4, 0.9 * nu_max), 0.75 * kappa_max
    nu = (nu_min + nu_max) / 2 if nu <= nu_min < 0.98 * nu_max else nu
    kernel_nu = min(nu, 0.6 * nu_max)
    return {
        (f"nu-SVM, nu={nu:.2f}", "linear"): ds.NuSVC(nu=nu, kernel="linear"),
        ("MPM, classical", "linear"): ds.MPMClassifier(ridge=1e-2),
        (f"MPM, kappa={kappa:.2f}", "linear"): ds.MPMClassifier(kappa, ridge=1e-2),
        (f"nu-SVM, nu={kernel_nu:.2f}", "RBF"): ds.NuSVC(nu=kernel_nu, kernel="rbf"),
        ("MPM, classical", "RBF"): ds.MPMClassifier(kernel="rbf", ridge=1.0),
    }


def compare(estimators, X, y, folds, kernel_rows):
    """Print the table. Scaling is fitted inside each fold."""
    accuracy = f"{folds}-fold accuracy"
    print(f"{'method':<18}{'kernel':<8}{'rows':>7}{accuracy:>19}{'distance':>10}{'gap':>9}{'fit':>10}")
    splitter = StratifiedKFold(folds, shuffle=True, random_state=0)
    for (method, kernel), estimator in estimators.items():
        rows, labels = (X, y) if kernel == "linear" else sample(X, y, kernel_rows)
        pipeline = make_pipeline(scaler(X), estimator)
        scores = 100 * cross_val_score(pipeline, rows, labels, cv=splitter, error_score="raise")
        rows = scaler(X).fit_transform(rows)
        # The first fit of this size may have loops to compile, so the second is timed.
        estimator.fit(rows, labels)
        start = time.perf_counter()
        estimator.fit(rows, labels)
        seconds = time.perf_counter() - start
        if isinstance(estimator, ds.NuSVC):
            distance, gap = estimator.solution_.distance, estimator.solution_.gap
        else:
            distance, gap = estimator.distance_, estimator.gap_
        print(
            f"{method:<18}{kernel:<8}{len(labels):>7}{scores.mean():>11.1f} ± {scores.std():3.1f} %"
            f"{distance:>10.4f}{gap:>9.0e}{1000 * seconds:>7.0f} ms"
        )
    print(
        "distance: between the two sets (classical MPM's touch). gap: primal minus dual value, at the fit.\n"
    )


def nu_svm_sides(X, y, count):
    """Over ν: minus the least loss, and the distance between the closest points of the reduced hulls."""
    nu_min, nu_max = ds.nu_range(X, y)
    nus = np.linspace(nu_min if nu_min < 0.99 * nu_max else 0, nu_max, count + 1)[1:]
    solutions = ds.solve_path([ds.Problem(X, y, ds.NuHinge(nu)) for nu in nus], tol=1e-8)
    return nus, [-s.primal_value for s in solutions], [s.distance for s in solutions]


def mpm_sides(X, y, count):
    """Over κ: the worst-case margin of MPM's w, and the distance between the ellipsoids by another solver."""
    kappas = np.linspace(0, min(ds.kappa_max(X, y), 10), count + 1)[:-1]
    margins = [ds.MPMClassifier(kappa, ridge=0).fit(X, y).distance_ for kappa in kappas]
    shapes = [ds.Ellipsoid.from_samples(X[y == label], 1) for label in np.unique(y)]
    pairs = [[ds.Ellipsoid(E.center, E.factor, kappa) for E in shapes] for kappa in kappas]
    return kappas, margins, [ds.minimum_distance(*pair).distance for pair in pairs]


def draw_sides(ax, sides, names, symbol):
    values, primal, dual = sides
    ax.plot(values, primal, color=COLORS[2], label=names[0])
    ax.plot(values, dual, "o", color="black", markerfacecolor="none", markersize=5, label=names[1])
    ax.set(xlabel=symbol, ylabel="optimal value", ylim=(0, max(1.4 * max(dual), 1e-3)))
    ax.locator_params(nbins=5)
    ax.legend(
        loc="upper left", title=f"agree to {np.abs(np.subtract(primal, dual)).max():.0e}", alignment="left"
    )


def draw_frontier(ax, mpm, X, y, count):
    """The worst-case rates of biased MPM, along which one class's guarantee is traded for the other's."""

    def rates(kappa):
        return clone(mpm).set_params(kappa=kappa).fit(X, y).worst_case_rates_

    # From either end, where one class is promised nothing, to classical MPM, where both have one rate.
    classical = rates("max")
    held = np.linspace(0, min(*classical, 0.999), count + 1)
    radii = np.sqrt(held / (1 - held))
    frontier = [rates((kappa, "max")) for kappa in radii] + [rates(("max", kappa)) for kappa in radii[::-1]]
    ax.plot(*np.transpose(frontier), color=COLORS[2], label="biased")
    marks = {"classical": classical, "minimum error": rates("min_error"), "panel (d)": mpm.worst_case_rates_}
    for (name, point), marker in zip(marks.items(), "os+", strict=True):
        ax.plot(*point, marker, color="black", markerfacecolor="none", label=name, clip_on=False)
    ax.set_xlabel(f"worst-case accuracy on {mpm.classes_[1]}", parse_math=False)
    ax.set_ylabel(f"worst-case accuracy on {mpm.classes_[0]}", parse_math=False)
    ax.set(xlim=(0, 1), ylim=(0, 1), aspect="equal")
    ax.legend(loc="best")


def zoom(ax):
    """Frame the two sets, at the cost of the furthest rows."""
    corners = np.concatenate([patch.get_xy() for patch in ax.patches])
    rows = np.concatenate([np.asarray(points.get_offsets()) for points in ax.collections])
    inner = np.r_[corners, np.quantile(rows, [0.03, 0.97], axis=0)]
    ax.ignore_existing_data_limits = True
    ax.update_datalim(inner)
    ax.margins(0.1)


def refit(kernel_mpm, X, y):
    """Both RBF models on two columns. The classes overlap more there, so ν is set by MPM's error rate."""
    mpm = clone(kernel_mpm).fit(X, y)
    nu = min(max(3 * (1 - mpm.score(X, y)), 0.1), 0.95 * ds.nu_range(X, y)[1])
    return ds.NuSVC(nu=nu).fit(X, y), mpm


def figure(estimators, X, y, count, kernel_rows):
    nu_svm, _, mpm, _, kernel_mpm = estimators.values()
    fig, panels = plt.subplot_mosaic("abcg;defg", figsize=(13, 6.2), width_ratios=[1.25, 1, 0.95, 1.1])
    axes = np.reshape([panels[letter] for letter in "abcdef"], (2, 3))
    flat, labels = sample(X, y, kernel_rows)
    if X.shape[1] > 2:
        flat = PCA(2, random_state=0).fit_transform(flat)
    plot.classifier(nu_svm, X, y, ax=axes[0, 0])
    plot.classifier(mpm, X, y, ax=axes[1, 0])
    for ax, estimator in zip(axes[:, 1], refit(kernel_mpm, flat, labels), strict=True):
        plot.classifier(estimator, flat, labels, ax=ax)
        if X.shape[1] > 2:
            ax.set(xlabel="principal component 1", ylabel="principal component 2")
    draw_sides(axes[0, 2], nu_svm_sides(X, y, count), ["−(least loss)", "distance of the hulls"], "ν")
    draw_sides(axes[1, 2], mpm_sides(X, y, count), ["worst-case margin", "distance of the ellipsoids"], "κ")
    draw_frontier(panels["g"], mpm, X, y, count)
    on = ", refitted in 2-D" if X.shape[1] > 2 else ""
    titles = [
        f"ν-SVM: reduced hulls, ν = {nu_svm.nu_:.2f}",
        f"RBF ν-SVM{on}",
        "ν-SVM from both sides",
        f"MPM: ellipsoids, κ = {mpm.kappa_:.2f}",
        f"RBF MPM{on}",
        "MPM from both sides",
        "MPM's frontier of the two rates",
    ]
    for letter, title in zip("abcdefg", titles, strict=True):
        panels[letter].set_title(f"({letter}) {title}", loc="left")
    legend = axes[1, 0].get_legend()
    names = [text.get_text() for text in legend.get_texts()]
    shared = fig.legend(legend.legend_handles, names, loc="outside lower center", ncols=4, fontsize=9)
    for text in shared.get_texts():
        text.set_parse_math(False)
    for ax in axes[:, :2].flat:
        ax.get_legend().remove()
    for ax in axes[:, 0]:
        zoom(ax)
    return fig


def run(args):
    name, X, y = load(args)
    folds, count, kernel_rows, conic_rows = (
        (2, 3, 150, 100) if args.quick else (5, 10, KERNEL_ROWS, CONIC_ROWS)
    )
    labels, sizes = np.unique(y, return_counts=True)
    print(
        f"{name}: {len(y)} rows, {X.shape[1]} columns; "
        f"{sizes[0]} of class {labels[0]}, {sizes[1]} of {labels[1]}."
    )
    if sizes.min() * min(kernel_rows / len(y), 1) < 2 * folds:
        sys.exit(
            f"Class {labels[sizes.argmin()]} is too rare for {folds}-fold cross-validation. Add rows of it."
        )
    X, y = sample(narrow(X), y, LINEAR_ROWS)
    scaled = scaler(X).fit_transform(X)
    estimators = models(scaled, y)
    compare(estimators, X, y, folds, kernel_rows)

    few, few_labels = sample(scaled, y, conic_rows)
    nu = min(next(iter(estimators.values())).nu_, ds.nu_range(few, few_labels)[1])
    print(f"The linear nu-SVM on {len(few_labels)} rows, as a loss (primal), as sets (dual) and natively:")
    print(ds.verify_duality(ds.Problem(few, few_labels, ds.NuHinge(nu))), end="\n\n")
    save(figure(estimators, scaled, y, count, kernel_rows), args, "compare_nu_svm_mpm")


def main():
    options = parser(__doc__)
    add_options(options)
    args = options.parse_args()
    with warnings.catch_warnings(record=True) as caught:
        try:
            run(args)
        except ValueError as error:
            sys.exit(f"Cannot compare the methods on this data: {error}")
    # Each fold repeats a warning with slightly different numbers.
    for message in {str(warning.message)[:25]: warning.message for warning in caught}.values():
        print("Note:", message)


if __name__ == "__main__":
    main()
