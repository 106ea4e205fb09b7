"""The robust models with the RBF kernel, as times over that of scikit-learn's SVC on the same rows.

small   2,000 rows: each smooth loss at a given radius, Wasserstein balls, and MPM
large   about 20,000 rows: one of each of those three, with the process's peak memory
grid    10 epsilons by 5 gammas on 5 folds of 1,000 rows, beside GridSearchCV over 10 values of C

The radius is the one that the default chooses. A given epsilon is 0.003 at 2,000 rows, and falls with the
root of the rows. A * marks a fit that warned. --parts, --sets and --models run a piece of it.
"""

import warnings
from functools import partial

import numpy as np
from _common import best_times, gaussians, load, machine, parser, peak_megabytes, print_header, print_row
from scipy import sparse
from scipy.stats import gmean
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import dualsets as ds

SETS = {
    "small": ("magic04", "letter", "twonorm", "spambase", "banana"),
    "large": ("magic04", "letter", "cod_rna", "a9a"),
    "grid": ("magic04", "letter", "twonorm", "spambase"),
}
ROWS = {"small": 2000, "large": 20_000, "grid": 1000}


def at_radius(loss, X, y):
    model = ds.UncertaintySetClassifier(loss, kernel="rbf")
    radius = model.fit(X[:2000], y[:2000]).radius_ * (len(y) / len(y[:2000])) ** 0.25
    return model.set_params(radius=radius)


def ball(label_cost, X, y):
    return ds.WassersteinClassifier(
        epsilon=0.003 * np.sqrt(2000 / len(y)), label_cost=label_cost, kernel="rbf"
    )


# Each model's maker, and its targets on small and on large data. None leaves it out unless it is asked for.
MODELS = {
    "truncated_quadratic": (partial(at_radius, "truncated_quadratic"), 1.5, 0.5),
    "quadratic": (partial(at_radius, "quadratic"), 1.5, None),
    "exponential": (partial(at_radius, "exponential"), 1.5, None),
    "logistic": (partial(at_radius, "logistic"), 1.5, None),
    "wasserstein default": (lambda X, y: ds.WassersteinClassifier(kernel="rbf"), 3, 1),
    "wasserstein no flips": (partial(ball, np.inf), 3, None),
    "wasserstein flips": (partial(ball, 1.0), 3, 1),
    "wasserstein cheap flips": (partial(ball, 0.1), 3, None),
    "mpm": (lambda X, y: ds.MPMClassifier(kernel="rbf"), 5, 4),
}


def data(folder, name, rows):
    X, y = gaussians(rows, 10) if folder is None else load(folder, name)
    return X[:rows].toarray() if sparse.issparse(X) else X[:rows], y[:rows]


def race(peer, models, X, y, repeats):
    """The peer's seconds, and for each model its ratio to that and whether it warned."""
    warned = [False] * len(models)

    def fit(place):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            models[place].fit(X, y)
        warned[place] = bool(caught)

    theirs, *ours = best_times(
        [partial(peer.fit, X, y), *(partial(fit, k) for k in range(len(models)))], repeats
    )
    return float(theirs), np.array(ours) / theirs, warned


def searches(X):
    gammas = np.geomspace(0.25, 4, 5) / X.shape[1]
    peer = GridSearchCV(SVC(), {"C": np.geomspace(0.1, 100, 10), "gamma": gammas})
    grid = {"epsilon": np.geomspace(0.0005, 0.02, 10), "gamma": gammas}
    return peer, [ds.PathSearchCV(ds.WassersteinClassifier(kernel="rbf"), grid)]


def table(part, args):
    column = 1 + (part == "large")
    if part == "grid":
        targets = {"PathSearchCV": 1}
    elif args.models:
        targets = {name: each[column] for name, each in MODELS.items() if name.startswith(tuple(args.models))}
    else:
        targets = {name: each[column] for name, each in MODELS.items() if each[column]}
    print_header(part, "their seconds", *targets, "peak MB")
    found = []
    for name in ["gaussians"] if args.folder is None else args.sets or SETS[part]:
        X, y = data(args.folder, name, args.rows or ROWS[part])
        rivals = searches(X) if part == "grid" else (SVC(), [MODELS[each][0](X, y) for each in targets])
        theirs, ratios, warned = race(*rivals, X, y, args.repeats or (3 if part == "small" else 1))
        cells = (f"{ratio:.3g}{'*' * marked}" for ratio, marked in zip(ratios, warned, strict=True))
        print_row(name, theirs, *cells, round(peak_megabytes()))
        found.append(ratios)
    print_row("geometric mean", "", *map(float, gmean(found)), "")
    print_row("target", "", *(target or "" for target in targets.values()), "")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=SETS, default=list(SETS))
    options.add_argument("--sets", nargs="+", help="names of data sets in the folder")
    options.add_argument("--models", nargs="+", help=", ".join(MODELS))
    options.add_argument("--rows", type=int)
    options.add_argument("--repeats", type=int)
    arguments = options.parse_args()
    print(machine())
    for each in arguments.parts:
        table(each, arguments)
