"""Reproduce three published tables, and print ours beside theirs.

linear-mpm  Huang, Yang, King, Lyu and Chan (JMLR 5, 2004), Tables 2 and 3: classical and minimum-error MPM,
            on 200 random 90/10 splits.
kernel      Kanamori, Takeda and Suzuki (JMLR 14, 2013): C-SVM, MPM and EstimationError(1) with the Gaussian
            kernel, on 20 splits. Scaling and hyperparameters come from each split's training rows alone.
wasserstein Shafieezadeh-Abadeh, Kuhn and Mohajerin Esfahani (JMLR 20, 2019), Table 2: the test AUC of the
            Wasserstein SVM, with and without label flips, on 10 random 75/25 splits.

Without a folder, only the synthetic sets are run. A split depends only on its data set and its number, so
running the tables in pieces gives the same figures.
"""

import warnings
from itertools import product

import numpy as np
from _common import machine, parser, print_header, print_row, read
from scipy.special import expit
from scipy.stats import multivariate_normal
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import dualsets as ds

# For each kappa, the worst-case accuracy and the test accuracy, in %.
LINEAR_MPM = {
    "twonorm": {"max": (80.1, 97.9), "min_error": (80.1, 97.9)},
    "breast_cancer": {"max": (84.4, 97.0), "min_error": (86.7, 96.9)},
    "ionosphere": {"max": (63.4, 84.8), "min_error": (74.5, 88.5)},
    "pima": {"max": (32.0, 76.1), "min_error": (41.3, 76.8)},
    "heart": {"min_error": (56.3, 84.2)},
}
# Training rows; the test errors of C-SVM, MPM and h = 1, in %; and the last one's standard deviation.
KERNEL = {
    "banana": (400, 10.74, 11.35, 10.45, 0.47),
    "pima": (468, 23.94, 28.81, 23.36, 1.78),
    "ringnorm": (400, 1.73, 3.21, 2.01, 0.24),
    "twonorm": (400, 2.67, 4.50, 2.97, 0.30),
    "synthetic-0.2": (400, 15.81, 25.63, 15.37, 0.93),
    "synthetic-0.5": (400, 25.32, 25.33, 24.89, 1.27),
}
# The mean absolute errors of P(+1|x) for C-SVM and h = 1, in %.
PROBABILITIES = {
    "synthetic-0.2": {"c-svm": 9.37, "h=1": 4.43},
    "synthetic-0.5": {"c-svm": 10.10, "h=1": 5.19},
}

# gamma times the number of columns, and each method's regularization, from strong to weak.
WIDTHS = (0.1, 0.5, 2.5)
GRIDS = {
    "c-svm": (ds.SVC(), "C", (0.1, 1, 10, 100)),
    "mpm": (ds.MPMClassifier(kernel="rbf"), "ridge", (30, 1, 0.03, 0.001)),
    "h=1": (
        ds.UncertaintySetClassifier(ds.EstimationError(1), kernel="rbf"),
        "radius",
        (3, 10, 30, 100, 300),
    ),
}
SEARCH_TOL = 1e-3

# For each transport norm, the test AUC in % with label_cost = inf, and with label_cost chosen.
WASSERSTEIN = {
    "australian": {np.inf: (91.5, 92.0), 2: (92.0, 92.3), 1: (91.9, 92.2)},
    "heart": {np.inf: (90.1, 90.3), 2: (90.6, 90.9), 1: (90.5, 90.7)},
    "ionosphere": {np.inf: (89.7, 89.2), 2: (90.4, 89.9), 1: (86.0, 87.2)},
}
# The values of epsilon and of label_cost, and the number of folds. Ours is a part of the paper's.
SEARCHES = {
    "small": ((0.1, 0.01, 1e-3), (np.inf, 1, 0.3), 3),
    "paper": ((0.1, 0.05, 0.01, 1e-3, 5e-4, 1e-4), (np.inf, 1, 0.5, 0.4, 0.3, 0.2, 0.1), 5),
}

_TURN = np.array([[0.5, -np.sqrt(0.75)], [np.sqrt(0.75), 0.5]])
POSITIVE = multivariate_normal([0, 0])
NEGATIVE = multivariate_normal([1, 1], _TURN.T @ np.diag([0.5**2, 1.5**2]) @ _TURN)


def spread(values):
    return f"{100 * np.mean(values):.2f} ± {100 * np.std(values, ddof=1):.2f}"


def linear_mpm(folder, name, kappa, splits):
    X, y = read(folder, name)
    results = []
    for seed in range(splits):
        X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.1, random_state=seed)
        model = ds.MPMClassifier(kappa, ridge=1e-6).fit(X_train, y_train)
        results.append((model.worst_case_accuracy_, model.score(X_test, y_test)))
    (worst, test), published = np.transpose(results), LINEAR_MPM[name][kappa]
    print_row(name, kappa, spread(worst), f"{published[0]:.1f}", spread(test), f"{published[1]:.1f}")


def synthetic(rows, prior, generator):
    """Rows, labels, and the true P(+1|x)."""
    y = np.where(generator.random(rows) < prior, 1, -1)
    X = np.where(y[:, None] > 0, POSITIVE.rvs(rows, generator), NEGATIVE.rvs(rows, generator))
    return X, y, expit(POSITIVE.logpdf(X) - NEGATIVE.logpdf(X) + np.log(prior / (1 - prior)))


def kernel_splits(folder, name, splits):
    """Training rows and labels, test rows, and their P(+1|x), which on real data is the label as 0 or 1."""
    size, generator = KERNEL[name][0], np.random.default_rng(0)
    real = None if name in PROBABILITIES else read(folder, name)
    for seed in range(splits):
        if real is None:
            prior = float(name.split("-")[1])
            (X, y, _), (X_test, _, truth) = (synthetic(rows, prior, generator) for rows in (size, 10_000))
        else:
            X, X_test, y, y_test = train_test_split(*real, train_size=size, random_state=seed)
            truth = 1.0 * (y_test > 0)
        scaler = StandardScaler().fit(X)
        yield scaler.transform(X), y, scaler.transform(X_test), truth


def tuned(method, X, y):
    """The model whose gamma and regularization have the least 5-fold error. A tie goes to the smoother."""
    model, name, values = GRIDS[method]
    grid = [{"gamma": [width / X.shape[1]], name: values} for width in WIDTHS]
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    search = ds.PathSearchCV(
        model, grid, cv=folds, refit=lambda found: found["mean_test_score"].round(9).argmax()
    )
    return search.fit(X, y).best_estimator_


def kernel_method(folder, name, method, splits):
    errors, misses, floors = [], [], []
    for X, y, X_test, truth in kernel_splits(folder, name, splits):
        model = tuned(method, X, y)
        errors.append(np.where(model.predict(X_test) > 0, 1 - truth, truth).mean())
        floors.append(np.minimum(truth, 1 - truth).mean())
        if method in PROBABILITIES.get(name, ()):
            if method == "c-svm":
                model = CalibratedClassifierCV(SVC(C=model.C, gamma=model.gamma), ensemble=False).fit(X, y)
            misses.append(np.abs(model.predict_proba(X_test)[:, 1] - truth).mean())
    published = f"{KERNEL[name][1 + list(GRIDS).index(method)]:.2f}"
    print_row(
        name,
        method,
        spread(errors),
        published + (f" ± {KERNEL[name][4]:.2f}" if method == "h=1" else ""),
        f"{100 * np.mean(floors):.2f}" if name in PROBABILITIES else "",
        *((spread(misses), f"{PROBABILITIES[name][method]:.2f}") if misses else ("", "")),
    )


def wasserstein(folder, name, norm, splits, search):
    (epsilons, costs, folds), results = SEARCHES[search], []
    # A ball that can flip half of the labels has the optimum w = 0.
    grid = [{"label_cost": [cost], "epsilon": [e for e in epsilons if e < cost / 2]} for cost in costs]
    for seed in range(splits):
        X, X_test, y, y_test = train_test_split(*read(folder, name), test_size=0.25, random_state=seed)
        scaler = StandardScaler().fit(X)
        X, X_test = scaler.transform(X), scaler.transform(X_test)
        model = ds.WassersteinClassifier("hinge", transport_norm=norm, fit_intercept=False, tol=SEARCH_TOL)
        found = ds.PathSearchCV(model, grid, scoring="roc_auc", cv=folds, refit=False).fit(X, y).cv_results_
        ranked = [found["params"][place] for place in np.argsort(found["rank_test_score"], kind="stable")]
        for ball in (next(ball for ball in ranked if ball["label_cost"] == np.inf), ranked[0]):
            model.set_params(**ball).fit(X, y)
            results.append(roc_auc_score(y_test, model.decision_function(X_test)))
    (fixed, chosen), published = np.reshape(results, (-1, 2)).T, WASSERSTEIN[name][norm]
    cells = spread(fixed), f"{published[0]:.1f}", spread(chosen), f"{published[1]:.1f}"
    print_row(name, f"{norm:g}", *cells, spread(chosen - fixed))


def main():
    options = parser(__doc__)
    tables, data = ["linear-mpm", "kernel", "wasserstein"], list(LINEAR_MPM | KERNEL | WASSERSTEIN)
    options.add_argument("--tables", nargs="+", choices=tables, default=tables)
    options.add_argument("--data", nargs="+", choices=data, default=data)
    options.add_argument(
        "--methods", nargs="+", choices=list(GRIDS), default=list(GRIDS), help="of the kernel table"
    )
    options.add_argument("--search", choices=SEARCHES, default="small", help="of the Wasserstein table")
    options.add_argument("--splits", type=int, help="at least 2, in place of 200, 20 and 10")
    args = options.parse_args()
    if args.splits is not None and args.splits < 2:
        options.error("--splits must be at least 2, to give a spread")
    names = [name for name in args.data if args.folder or name in PROBABILITIES]
    if not names:
        options.error("these data sets need the folder that holds them")
    # A grid reaches settings where the optimum is w = 0 or covariances are singular; they lose the search.
    warnings.simplefilter("ignore", UserWarning)
    warnings.simplefilter("default", ConvergenceWarning)
    print(machine())
    if "linear-mpm" in args.tables and (chosen := [name for name in LINEAR_MPM if name in names]):
        print_header(
            "linear MPM, %", "kappa", "worst-case accuracy", "published", "test accuracy", "published"
        )
        for name in chosen:
            for kappa in LINEAR_MPM[name]:
                linear_mpm(args.folder, name, kappa, args.splits or 200)
    if "kernel" in args.tables and (chosen := [name for name in KERNEL if name in names]):
        print_header(
            "data", "method", "test error, %", "published", "Bayes", "error of P(+1), %", "published"
        )
        for name, method in product(chosen, args.methods):
            kernel_method(args.folder, name, method, args.splits or 20)
    if "wasserstein" in args.tables and (chosen := [name for name in WASSERSTEIN if name in names]):
        print_header(
            "AUC, %", "transport norm", "no flips", "published", "cost chosen", "published", "difference"
        )
        for name in chosen:
            for norm in WASSERSTEIN[name]:
                wasserstein(args.folder, name, norm, args.splits or 10, args.search)


if __name__ == "__main__":
    # The matrices are too small to gain from threads.
    with threadpool_limits(1):
        main()
