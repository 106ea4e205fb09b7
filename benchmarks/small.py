"""`SVC` and `NuSVC` against scikit-learn's on small data: single fits, hard fits, and prediction.

    python benchmarks/small.py [DATA_FOLDER] [--only fits|classes|hard|edges|predict]

Each figure is scikit-learn's time over ours. It runs at its default tolerance with a 4 GB cache, and every
fit of ours must be certified at the default relative gap of 1e-6.
"""

import warnings
from functools import partial

import numpy as np
from _common import best_time, gaussians, load, machine, parser, print_header, print_row
from scipy.stats import gmean
from sklearn import svm
from sklearn.datasets import load_digits, load_wine, make_blobs
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale

import dualsets as ds

SETS = {"breast_cancer": 100, "sonar": 208, "heart": 270, "pima": 768, "german": 1000, "twonorm": 2000}
SETS |= {"spambase": 4601, "magic04": 5000}
KERNELS = ("linear", "rbf")
# Calls are repeated for about this many seconds, and the least time counts.
REPEAT_FOR = 0.05


def two_class_sets(folder, largest=5000):
    for name, rows in SETS.items():
        if rows <= largest:
            X, y = load(folder, name) if folder else gaussians(rows, 20)
            yield name if folder else "Gaussians", X[:rows], y[:rows]


def many_class_sets():
    X, y = load_wine(return_X_y=True)
    yield "wine", scale(X), y
    X, y = load_digits(return_X_y=True)
    yield "digits", X / 16, y
    for classes, rows in (25, 500), (60, 600), (60, 4800):
        X, y = make_blobs(rows, n_features=20, centers=classes, cluster_std=8, random_state=0)
        yield "blobs", scale(X), y


def title(name, X, y):
    count = len(np.unique(y))
    return f"{name}, {len(X):,} × {X.shape[1]}" + (f", {count} classes" if count > 2 else "")


def seconds(function):
    first, result = best_time(function)
    repeats = min(int(REPEAT_FOR / first), 50)
    return min(first, best_time(function, repeats)[0]) if repeats else first, result


def race(X, y, name, **settings):
    """The ratio of the times, and our seconds."""
    ours, model = seconds(lambda: getattr(ds, name)(**settings).fit(X, y))
    assert all(solution.status == "optimal" for solution in np.ravel(model.solution_))
    theirs, _ = seconds(lambda: getattr(svm, name)(**settings, cache_size=4000).fit(X, y))
    return theirs / ours, ours


def useful_nu(X, y):
    """The middle of the linear kernel's range."""
    return np.mean(ds.nu_range(X, y)) if len(np.unique(y)) == 2 else 0.5


def fits(sets):
    print_header("Data", "SVC, linear", "SVC, RBF", "NuSVC, linear", "NuSVC, RBF", "Our RBF SVC, ms")
    ratios = []
    for name, X, y in sets:
        models = ("SVC", {}), ("NuSVC", {"nu": useful_nu(X, y)})
        results = [race(X, y, model, kernel=k, **settings) for model, settings in models for k in KERNELS]
        ratios += [ratio for ratio, _ in results]
        print_row(title(name, X, y), *ratios[-4:], 1000 * results[1][1])
    print(f"\nGeometric mean {gmean(ratios):.3g}, least {min(ratios):.3g}.")


def hard_fits(folder):
    """Below a ratio of 1/30 the target is missed. scikit-learn's linear fits at this C can take hours."""
    print_header(
        "Data", "RBF, C = 10,000", "Linear, 0.001 above nu_min", "0.001 below", "RBF, wide, nu = 0.1"
    )
    for name, X, y in two_class_sets(folder, largest=2000):
        least = ds.nu_range(X, y)[0]
        cases = [("SVC", {"C": 1e4})]
        cases += [("NuSVC", {"nu": max(least + step, 1e-3), "kernel": "linear"}) for step in (1e-3, -1e-3)]
        cases += [("NuSVC", {"nu": 0.1, "gamma": 0.1 / X.shape[1]})]
        with warnings.catch_warnings(action="ignore", category=ds.OverlapWarning):
            print_row(title(name, X, y), *(race(X, y, model, **settings)[0] for model, settings in cases))


def edge_fits(folder):
    """Where libsvm has least to do. Labels that are noise, a fifth of them positive, give w = 0."""
    print_header("Gaussians", "Linear, far apart", "Linear, noise", "Precomputed RBF")
    for rows in 100, 1000, 5000:
        X, y = gaussians(rows, 20)
        far = race(X + 5 * y[:, None], y, "SVC", kernel="linear")[0]
        with warnings.catch_warnings(action="ignore", category=ds.OverlapWarning):
            noise = race(X[:, :3], np.arange(rows) % 5 == 0, "SVC", kernel="linear")[0]
        print_row(f"{rows:,} × 20", far, noise, race(rbf_kernel(X), y, "SVC", kernel="precomputed")[0])


def predictions(folder):
    print_header("Trained on", *(f"{k}, {rows}" for k in KERNELS for rows in ("1 row", "100,000 rows")))
    wine, _, blobs, _, _ = many_class_sets()
    for name, X, y in [*two_class_sets(folder, largest=270), wine, blobs]:
        new, ratios = X[np.random.default_rng(0).integers(len(X), size=100_000)], []
        for kernel in KERNELS:
            models = [library.SVC(kernel=kernel).fit(X, y) for library in (svm, ds)]
            for rows in new[:1], new:
                models[1].predict(rows)
                theirs, ours = (seconds(partial(model.predict, rows))[0] for model in models)
                ratios.append(theirs / ours)
        print_row(title(name, X, y), *ratios)


def main():
    options = parser(__doc__)
    parts = {
        "fits": lambda folder: fits(two_class_sets(folder)),
        "classes": lambda folder: fits(many_class_sets()),
        "hard": hard_fits,
        "edges": edge_fits,
        "predict": predictions,
    }
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = options.parse_args()
    print(machine())
    ds.SVC().fit(*gaussians(100, 5))
    for name in arguments.only:
        parts[name](arguments.folder)


if __name__ == "__main__":
    main()
