"""UncertaintySetClassifier at its defaults, beside LogisticRegression() and SVC(probability=True).

For each set it prints our balanced accuracy less the peer's, in points, and our log loss over the peer's.
Up to 1,000 rows these come from two rounds of 5 folds. A larger set gives up to 2,000 rows to train on and
5,000 to test. A rare version thins the smaller class to 10% of the rows, or 5% in a set of over 3,000.
"""

import warnings
from collections import defaultdict

import numpy as np
from _common import gaussians, load, parser, print_header, print_row
from joblib import Memory
from sklearn import datasets
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.model_selection import RepeatedStratifiedKFold, StratifiedShuffleSplit
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import dualsets as ds

PEERS = {"linear": LogisticRegression(), "rbf": SVC(probability=True, random_state=0)}
POINTS, RATIO = 1.0, 1.15


def two_classes(folder):
    if folder is None:
        return {"gaussians": gaussians(8000, 10)}
    return {name: load(folder, name) for name in sorted(f.name.split(".")[0] for f in folder.glob("*.gz"))}


def thinned(X, y):
    """The rare version, or the set itself if its smaller class is rare already."""
    share, small = 0.05 if len(y) > 3000 else 0.1, y == (1 if np.mean(y == 1) < 0.5 else -1)
    kept = ~small | (np.cumsum(small) <= np.sum(~small) * share / (1 - share))
    return X[kept], y[kept]


def collection(folder):
    """(kind, name, X, y) for every set."""
    digits, digit = datasets.load_digits(return_X_y=True)
    for name, (X, y) in two_classes(folder).items():
        yield "as published", name, X, y
        if len((rare := thinned(X, y))[1]) < len(y):
            yield "rare class", name, *rare
    yield "rare class", "digits, 8", digits / 16, digit == 8
    yield "many classes", "digits", digits / 16, digit
    shares = [0.5, 0.25, 0.12, 0.06, 0.04, 0.03]
    for name, (X, y) in {
        "iris": datasets.load_iris(return_X_y=True),
        "wine": datasets.load_wine(return_X_y=True),
        "15 blobs": datasets.make_blobs(3000, 6, centers=15, cluster_std=4, random_state=0),
        "6 unequal": datasets.make_classification(
            4000, n_informative=8, n_classes=6, weights=shares, random_state=0
        ),
    }.items():
        yield "many classes", name, scale(X), y


def judge(model, X, y):
    """The mean balanced accuracy in %, and the mean log loss."""
    half = len(y) // 2
    splitter = (
        RepeatedStratifiedKFold(n_repeats=2, random_state=0)
        if len(y) <= 1000
        else StratifiedShuffleSplit(1, train_size=min(half, 2000), test_size=min(half, 5000), random_state=0)
    )
    results = []
    for train, test in splitter.split(X, y):
        fitted = clone(model).fit(X[train], y[train])
        accuracy = balanced_accuracy_score(y[test], fitted.predict(X[test]))
        results.append((100 * accuracy, log_loss(y[test], fitted.predict_proba(X[test]))))
    return np.mean(results, axis=0)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--cache", help="a folder in which to keep the peers' results")
    options = arguments.parse_args()
    judge_peer = Memory(options.cache, verbose=0).cache(judge)
    warnings.filterwarnings("ignore", ".*probability", FutureWarning)
    results = defaultdict(list)
    print_header("Kind", "Set", "Linear: accuracy", "Log loss", "RBF: accuracy", "Log loss")
    for kind, name, X, y in collection(options.folder):
        cells = []
        for kernel, peer in PEERS.items():
            ours, theirs = judge(ds.UncertaintySetClassifier(kernel=kernel), X, y), judge_peer(peer, X, y)
            lead, ratio = ours[0] - theirs[0], ours[1] / theirs[1]
            results[kernel, kind].append((lead, ratio))
            cells += [f"{lead:+.1f}", f"{ratio:.2f}"]
        print_row(kind, name, *cells)
    print_header("Kernel", "Sets", "Accuracy", "Within 1 point", "Log loss", "Within 15%")
    for (kernel, kind), pairs in sorted(results.items()):
        leads, ratios = np.transpose(pairs)
        accuracy = f"{leads.mean():+.1f}", np.sum(leads >= -POINTS)
        loss = f"{np.exp(np.log(ratios).mean()):.2f}", np.sum(ratios <= RATIO)
        print_row(kernel, f"{len(pairs)}, {kind}", *accuracy, *loss)


if __name__ == "__main__":
    main()
