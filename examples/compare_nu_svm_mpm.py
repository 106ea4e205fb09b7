"""ν-SVM against the minimax probability machine (MPM): the same recipe with two kinds of set.

Each method wraps a set around each class and separates the two. ν-SVM uses reduced convex hulls, and MPM
ellipsoids. This prints their cross-validated accuracy, checks that the loss side and the set side give one
optimum, and draws the sets and what MPM can promise each class. It runs on scikit-learn's breast-cancer data,
or on your own file.
"""

import sys
import time
import warnings
from contextlib import contextmanager

import numpy as np
from _common import COLORS, parser, plt, save
from _data import add_options, read
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold, cross_validate, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, StandardScaler
from sklearn.utils.class_weight import compute_sample_weight

import dualsets as ds
from dualsets import plot

# To finish within a minute on any file, larger data is sampled down to these sizes.
LINEAR_ROWS, KERNEL_ROWS, CONIC_ROWS, COLUMNS = 30_000, 1000, 600, 300
# With a class under this share of the rows, ν-SVM weighs the classes equally, as MPM always does.
RARE = 0.25


def load(args):
    options = {
        name: vars(args)[name] for name in ("label", "drop", "positive", "keep", "decimal", "encoding")
    }
    if args.file is None:
        if given := [name for name, value in options.items() if value]:
            sys.exit(f"--{given[0]} describes a file of your own. Name the file too.")
        data = load_breast_cancer()
        return "Wisconsin breast cancer", data.data, data.target_names[data.target]
    return args.file.name, *read(args.file, **options)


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


@contextmanager
def noting(name, notes):
    """Keep the warnings of one fit under its name. Each fold repeats them with slightly different numbers."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    notes |= {(name, str(each.message)[:25]): f"Note on {name}: {each.message}" for each in caught}


def weights_of(svm, y):
    return None if svm.class_weight is None else compute_sample_weight(svm.class_weight, y)


def choose_nu(X, y):
    """A linear ν-SVM a quarter of the way into ν's useful range, and the range in words."""
    svm, (low, high) = ds.NuSVC(kernel="linear"), ds.nu_range(X, y)
    # nu_max is twice the smaller class's share, which varies by fold. With equal weights it is 1.
    if high < 2 * RARE or low > 0.8 * high:
        print("The nu-SVMs give the two classes equal weight, as MPM does.")
        low, high = ds.nu_range(X, y, sample_weight=weights_of(svm.set_params(class_weight="balanced"), y))
    for digits in range(2, 10):
        nu = round(low + (high - low) / 4, digits)
        if round(low, digits + 1) < nu < high and low < nu:
            return svm.set_params(nu=nu), f"{low:.{digits + 1}f} < nu <= {high:.{digits + 1}f}"
    return svm, "no nu"


def models(X, y):
    """The estimators by (method, kernel). ν and κ sit inside their useful ranges, and are not tuned."""
    (svm, nus), kappa_max = choose_nu(X, y), ds.kappa_max(X, y, ridge=1e-2)
    print(f"The linear sets are apart for {nus} and kappa < {kappa_max:.3g}.\n")
    return {
        (f"nu-SVM, nu={svm.nu}", "linear"): svm,
        ("MPM, classical", "linear"): ds.MPMClassifier(ridge=1e-2),
        (f"MPM, kappa={0.75 * kappa_max:.3g}", "linear"): ds.MPMClassifier(0.75 * kappa_max, ridge=1e-2),
        (f"nu-SVM, nu={svm.nu}", "RBF"): clone(svm).set_params(kernel="rbf"),
        ("MPM, classical", "RBF"): ds.MPMClassifier(kernel="rbf", ridge=1.0),
    }


def compare(estimators, X, y, folds, kernel_rows, notes):
    """Print the table. Scaling is fitted inside each fold."""
    accuracy = f"{folds}-fold accuracy"
    print(
        f"{'method':<20}{'kernel':<8}{'rows':>7}{accuracy:>19}{'balanced':>10}"
        f"{'distance':>10}{'gap':>9}{'fit':>10}"
    )
    splitter, metrics = (
        StratifiedKFold(folds, shuffle=True, random_state=0),
        ["accuracy", "balanced_accuracy"],
    )
    for (method, kernel), estimator in estimators.items():
        rows, labels = (X, y) if kernel == "linear" else sample(X, y, kernel_rows)
        with noting(f"{method} ({kernel})", notes):
            pipeline = make_pipeline(scaler(X), estimator)
            results = cross_validate(
                pipeline, rows, labels, scoring=metrics, cv=splitter, error_score="raise"
            )
            rows = scaler(X).fit_transform(rows)
            start = time.perf_counter()
            estimator.fit(rows, labels)
            seconds = time.perf_counter() - start
        scores, balanced = (100 * results[f"test_{metric}"] for metric in metrics)
        if isinstance(estimator, ds.NuSVC):
            distance, gap = estimator.solution_.distance, estimator.solution_.gap
        else:
            distance, gap = estimator.distance_, estimator.gap_
        print(
            f"{method:<20}{kernel:<8}{len(labels):>7}{scores.mean():>10.1f} ± {scores.std():4.1f} %"
            f"{balanced.mean():>8.1f} %{distance:>10.4f}{gap:>9.0e}{1000 * seconds:>7.0f} ms"
        )
    majority = 100 * np.unique(y, return_counts=True)[1].max() / len(y)
    print(f"{'always the majority':<28}{len(y):>7}{majority:>10.1f}{'%':>9}{50:>8.1f} %")
    print("balanced: the mean of the two classes' accuracies. gap: primal minus dual value, at the fit.")
    print("distance: between the two sets (classical MPM's touch).\n")


def nu_svm_sides(X, y, weights, count):
    """Over ν: minus the least loss, and the distance between the closest points of the reduced hulls."""
    nu_min, nu_max = ds.nu_range(X, y, sample_weight=weights)
    nus = np.linspace(nu_min if nu_min < 0.99 * nu_max else 0, nu_max, count + 1)[1:]
    solutions = ds.solve_path(
        [ds.Problem(X, y, ds.NuHinge(nu), sample_weight=weights) for nu in nus], tol=1e-8
    )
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


def refit(kernel_svm, kernel_mpm, X, y):
    """Both RBF models on two columns. The classes overlap more there, so ν is set by MPM's error rate."""
    mpm = clone(kernel_mpm).fit(X, y)
    weights = weights_of(kernel_svm, y)
    nu = min(max(3 * (1 - mpm.score(X, y, weights)), 0.1), 0.95 * ds.nu_range(X, y, sample_weight=weights)[1])
    return clone(kernel_svm).set_params(nu=nu).fit(X, y), mpm


def figure(estimators, X, y, count, kernel_rows, notes):
    nu_svm, _, mpm, kernel_svm, kernel_mpm = estimators.values()
    fig, panels = plt.subplot_mosaic("abcg;defg", figsize=(13, 6.2), width_ratios=[1.25, 1, 0.95, 1.1])
    axes = np.reshape([panels[letter] for letter in "abcdef"], (2, 3))
    flat, labels = sample(X, y, kernel_rows)
    if X.shape[1] > 2:
        flat = PCA(2, random_state=0).fit_transform(flat)
    plot.classifier(nu_svm, X, y, ax=axes[0, 0])
    plot.classifier(mpm, X, y, ax=axes[1, 0])
    with noting("the RBF fits of panels (b) and (e)", notes):
        refitted = refit(kernel_svm, kernel_mpm, flat, labels)
    for ax, estimator in zip(axes[:, 1], refitted, strict=True):
        plot.classifier(estimator, flat, labels, ax=ax)
        if X.shape[1] > 2:
            ax.set(xlabel="principal component 1", ylabel="principal component 2")
    with noting("the nu-SVMs of panel (c)", notes):
        sides = nu_svm_sides(X, y, weights_of(nu_svm, y), count)
        draw_sides(axes[0, 2], sides, ["−(least loss)", "distance of the hulls"], "ν")
    with noting("the MPMs of panels (f) and (g)", notes):
        draw_sides(
            axes[1, 2], mpm_sides(X, y, count), ["worst-case margin", "distance of the ellipsoids"], "κ"
        )
        draw_frontier(panels["g"], mpm, X, y, count)
    on = ", refitted in 2-D" if X.shape[1] > 2 else ""
    titles = [
        f"ν-SVM: reduced hulls, ν = {nu_svm.nu_:.4g}",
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


def run(args, notes):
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
    compare(estimators, X, y, folds, kernel_rows, notes)

    few, few_labels = sample(scaled, y, conic_rows)
    svm = next(iter(estimators.values()))
    weights = weights_of(svm, few_labels)
    nu = min(svm.nu_, ds.nu_range(few, few_labels, sample_weight=weights)[1])
    print(f"The linear nu-SVM on {len(few_labels)} rows, as a loss (primal), as sets (dual) and natively:")
    with noting("the nu-SVM that is solved three ways", notes):
        print(
            ds.verify_duality(ds.Problem(few, few_labels, ds.NuHinge(nu), sample_weight=weights)), end="\n\n"
        )
    save(figure(estimators, scaled, y, count, kernel_rows, notes), args, "compare_nu_svm_mpm")


def main():
    options = parser(__doc__)
    add_options(options)
    args, notes = options.parse_args(), {}
    with noting("the data and the figure", notes):
        try:
            run(args, notes)
        except ValueError as error:
            sys.exit(f"Cannot compare the methods on this data: {error}")
    for note in notes.values():
        print(note)


if __name__ == "__main__":
    main()
