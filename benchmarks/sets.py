"""The classifiers of fixed sets.

ridge   MPM's default ridge beside 1e-6, on 300 raw rows, whole and with 12 positives: the balanced accuracy
        on other rows and, in brackets, the claim. The RBF fits are on standardized columns.
busy    RBF MPM on 1,000 rows, alone and while other processes keep every core busy
hulls   MinimumDistanceClassifier(ConvexHull, norm=1) on 2,000 x 500, beside Clarabel
"""

import os
import subprocess
import sys
import warnings
from functools import partial

import numpy as np
from _common import best_time, gaussians, machine, parser, print_header, print_row, read
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import dualsets as ds

SETS = ("sonar", "ionosphere", "german", "spambase", "magic04", "cod_rna", "a9a", "basehock")


def ridge(folder):
    linear = [ds.MPMClassifier(), ds.MPMClassifier(ridge=1e-6), LogisticRegression(class_weight="balanced")]
    rbf = [ds.MPMClassifier(kernel="rbf"), ds.MPMClassifier(kernel="rbf", ridge=1e-6)]
    scaled = [make_pipeline(StandardScaler(), model) for model in (*rbf, SVC(class_weight="balanced"))]
    print_header("%", "positives", "linear", "at 1e-6", "logistic", "RBF", "at 1e-6", "SVC")
    for positives in None, 12:
        found = []
        for name in SETS if folder else ["gaussians"]:
            X, y = read(folder, name) if folder else gaussians(2000, 180)
            order = np.random.default_rng(0).permutation(len(y))[:2000]
            X, y = X[order].toarray() if sparse.issparse(X) else X[order], y[order]
            m = min(300, len(y) // 2)
            train = np.r_[np.flatnonzero(y[:m] < 0), np.flatnonzero(y[:m] > 0)[:positives]]
            with warnings.catch_warnings(action="ignore"):
                models = [model.fit(X[train], y[train]) for model in linear + scaled]
            scores = [balanced_accuracy_score(y[m:], model.predict(X[m:])) for model in models]
            last = linear + [model[-1] for model in scaled]
            found.append([scores, [getattr(model, "worst_case_accuracy_", np.nan) for model in last]])
            print_row(name, positives or "all", *cells(found[-1]))
        print_row("mean", positives or "all", *cells(np.mean(found, axis=0)))


def cells(figures):
    return (
        f"{100 * score:.1f}" + f" ({100 * claim:.0f})" * bool(claim >= 0)
        for score, claim in np.transpose(figures)
    )


def busy(folder):
    fit = partial(ds.MPMClassifier(kernel="rbf", ridge=1).fit, *gaussians(1000, 10))
    alone = best_time(fit, 2)[0]
    others = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(os.cpu_count())]
    try:
        loaded = best_time(fit, 2)[0]
    finally:
        for process in others:
            process.kill()
            process.wait()
    print_header("seconds alone", "beside others", "ratio")
    print_row(alone, loaded, loaded / alone)


def hulls(folder):
    import cvxpy as cp

    generator = np.random.default_rng(0)
    print_header("rows", "seconds", "Clarabel", "speed-up", "relative gap")
    for density in 1, 0.02:
        X = sparse.random_array((2000, 500), density=density, rng=0, data_sampler=generator.standard_normal)
        X = X.toarray() if density == 1 else X.tocsr()
        y = X @ generator.standard_normal(500) > 0
        ours, model = best_time(partial(ds.MinimumDistanceClassifier(ds.ConvexHull, norm=1).fit, X, y))
        (U, V), w = model.sets_, cp.Variable(500)
        program = cp.Problem(
            cp.Minimize(U.support_expression(-w) + V.support_expression(w)), [cp.norm1(w) <= 1]
        )
        program.solve("CLARABEL")
        theirs = program.solver_stats.solve_time
        print_row(f"{density:.0%} full", ours, theirs, theirs / ours, model.gap_ / model.distance_)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (ridge, busy, hulls)}
    options = parser(__doc__)
    options.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    arguments = options.parse_args()
    print(machine())
    for each in arguments.parts:
        parts[each](arguments.folder)
