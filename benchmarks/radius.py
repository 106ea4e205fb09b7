"""UncertaintySetClassifier at its defaults, beside LogisticRegression() or SVC(probability=True).

Each two-class set is taken whole and with a rare class, and if it is dense, standardized and raw. A row gives
our test AUC less the peer's, in points; our log loss over the peer's; and with --time, our time over that of
a fit at the radius that was chosen. Up to 1,000 rows these come from 5 folds. A larger set gives up to 3,000
rows to train on and 5,000 to test. A rare version thins the smaller class to 10% of the rows, or to 3% in a
set of over 3,000.

Targets, with the linear kernel: a mean AUC at most 0.2 points below; no case with 30 or more rare training
rows over 2 points below, or with a log loss over 20% above; and at most 3 times the time (geometric mean).
"""

import warnings
from functools import partial

import numpy as np
from _common import best_times, gaussians, parser, print_header, print_row, read
from joblib import Memory
from scipy import sparse
from sklearn import datasets
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import StratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import dualsets as ds

PEERS = {"linear": LogisticRegression(), "rbf": SVC(probability=True, random_state=0)}
ENOUGH_RARE = 30


def sets(folder):
    """For each name, a function that gives the rows and labels."""
    digits, wine = datasets.load_digits(), datasets.load_wine()
    built_in = {
        "gaussians": partial(gaussians, 8000, 10),
        "wdbc": partial(datasets.load_breast_cancer, return_X_y=True),
        "digit_8": lambda: (digits.data, digits.target == 8),
        "wine_1": lambda: (wine.data, wine.target == 1),
    }
    names = sorted(file.name.split(".")[0] for file in folder.glob("*.gz")) if folder else []
    return {name: partial(read, folder, name) for name in names} | built_in


def versions(X, y, seed):
    """(kind, X, y), where y marks the smaller class."""
    order = np.random.default_rng(seed).permutation(len(y))
    X, y = X[order], y[order] == max(y)
    y = y if y.mean() < 0.5 else ~y
    share = 0.03 if len(y) > 3000 else 0.1
    rare = ~y | (np.cumsum(y) <= np.sum(~y) * share / (1 - share))
    for kind, kept in [("whole", slice(None))] + [("rare", rare)] * (not rare.all()):
        yield f"{kind}, raw", X[kept], y[kept]
        if not sparse.issparse(X):
            yield f"{kind}, standardized", scale(X[kept]), y[kept]


def splits(y, seed):
    if len(y) <= 1000:
        return list(StratifiedKFold(shuffle=True, random_state=seed).split(y, y))
    sizes = {"train_size": min(len(y) // 2, 3000), "test_size": min(len(y) // 2, 5000)}
    return list(StratifiedShuffleSplit(1, random_state=seed, **sizes).split(y, y))


def judge(model, X, y, seed):
    """The mean AUC in %, and the mean log loss."""
    results = []
    for train, test in splits(y, seed):
        chances = clone(model).fit(X[train], y[train]).predict_proba(X[test])[:, 1]
        results.append((100 * roc_auc_score(y[test], chances), log_loss(y[test], chances)))
    return np.mean(results, axis=0)


def time_ratio(model, X, y):
    given = clone(model).set_params(radius=clone(model).fit(X, y).radius_)
    return np.divide(*best_times([partial(each.fit, X, y) for each in (model, given)], 2))


def summarize(rows):
    rare, leads, losses, times = np.transpose(rows)
    enough = rare >= ENOUGH_RARE
    print_header(
        "Cases",
        "Mean AUC",
        "Log loss",
        f"With {ENOUGH_RARE} rare rows",
        "Worst AUC",
        "Worst log loss",
        "Time",
    )
    loss, time = np.exp(np.log([losses, times]).mean(axis=1))
    worst = f"{leads[enough].min(initial=np.inf):+.1f}", f"{losses[enough].max(initial=0):.2f}"
    print_row(len(rows), f"{leads.mean():+.2f}", f"{loss:.2f}", enough.sum(), *worst, f"{time:.2f}")


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--sets", nargs="+", help="the names of the sets to run; by default, all")
    arguments.add_argument("--kernel", choices=PEERS, default="linear")
    arguments.add_argument("--seed", type=int, default=0, help="of the rare rows and the splits")
    arguments.add_argument("--time", action="store_true", help="also time the choice")
    arguments.add_argument("--cache", help="a folder in which to keep the peer's results")
    options = arguments.parse_args()
    judge_peer, rows = Memory(options.cache, verbose=0).cache(judge), []
    warnings.filterwarnings("ignore", ".*probability", FutureWarning)
    warnings.filterwarnings("ignore", "lbfgs", ConvergenceWarning)
    model, known = ds.UncertaintySetClassifier(kernel=options.kernel), sets(options.folder)
    print_header("Set", "Version", "Rare rows", "AUC", "Log loss", "Time")
    for name in options.sets or known:
        for kind, X, y in versions(*known[name](), options.seed):
            if options.kernel != "linear" and kind.endswith("raw") and not sparse.issparse(X):
                continue
            ours = judge(model, X, y, options.seed)
            theirs, train = (
                judge_peer(PEERS[options.kernel], X, y, options.seed),
                splits(y, options.seed)[0][0],
            )
            time = time_ratio(model, X[train], y[train]) if options.time else np.nan
            rows.append(row := (y[train].sum(), ours[0] - theirs[0], ours[1] / theirs[1], time))
            print_row(name, kind, row[0], f"{row[1]:+.1f}", f"{row[2]:.2f}", f"{time:.2f}")
    summarize(rows)


if __name__ == "__main__":
    main()
