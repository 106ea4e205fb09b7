"""PathSearchCV against GridSearchCV over scikit-learn's SVC, and paths against our own cold fits.

The grid is 10 values of C by 5 of gamma, on 5 folds, with the refit. scikit-learn takes minutes on spambase.
"""

import numpy as np
from _common import best_time, gaussians, load, machine, parser, print_header, print_row
from scipy.stats import gmean
from sklearn import svm
from sklearn.model_selection import GridSearchCV, StratifiedKFold

import dualsets as ds

SMALL = ("sonar", "heart", "australian", "pima", "german")
SETS = {"grids": SMALL, "large": ("spambase",), "paths": ("heart", "german", "spambase", "magic04")}
GENERATED = {"grids": [(270, 13), (1000, 24)], "large": [(3000, 50)], "paths": [(1000, 24), (20_000, 10)]}
FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)
# Cold kernel fits on more rows than this take minutes.
KERNEL_ROWS = 5000


def compare_grids(name, X, y, peer_folds):
    """Print both searches' times and how far their scores differ. Returns the speed-up."""
    grid = {"C": np.logspace(-2, 3, 10), "gamma": np.logspace(-2, 1, 5) / X.shape[1]}
    splits = list(FOLDS.split(X, y))
    search = ds.PathSearchCV(ds.SVC(), grid, cv=splits)
    peer = GridSearchCV(
        svm.SVC(cache_size=4000), grid, cv=splits[:peer_folds], refit=peer_folds == len(splits)
    )
    ours = best_time(lambda: search.fit(X, y), 3 if len(y) < 2000 else 1)[0]
    theirs = best_time(lambda: peer.fit(X, y), 2 if len(y) < 500 else 1)[0] * len(splits) / peer_folds
    apart = [
        np.abs(search.cv_results_[key] - peer.cv_results_[key]) * len(splits[fold][1])
        for fold, key in enumerate(map("split{}_test_score".format, range(peer_folds)))
    ]
    same = f"{np.count_nonzero(np.round(apart) == 0)} of {np.size(apart)}"
    print_row(name, theirs, ours, theirs / ours, same, round(np.max(apart)))
    return theirs / ours


def nu_path(X, y, kernel):
    """Evenly down the linear kernel's useful range; with a kernel, on to half of its lower end."""
    low, high = ds.nu_range(X, y)
    problem = ds.Problem(X, y, ds.NuHinge(high), kernel=kernel)
    values = np.linspace(high, low / 2 if kernel else low, 22)[1:-1]
    return [problem.replace(loss=ds.NuHinge(nu)) for nu in values]


def radius_path(X, y, kernel):
    problem = ds.Problem(X, y, ds.TruncatedQuadratic(), kernel=kernel)
    return [problem.replace(radius=r) for r in np.geomspace(0.03, 3, 20) * (10 if kernel else 1)]


def path_speed_up(problems):
    repeats = 2 if len(problems[0].y) < 2000 else 1
    warm, solutions = best_time(lambda: ds.solve_path(problems), max(repeats, 2))
    cold, separate = best_time(lambda: [ds.solve(problem) for problem in problems], repeats)
    assert all(solution.status == "optimal" for solution in solutions + separate)
    return f"{cold / warm:.1f} ({warm:.2g} s)"


def compare_paths(name, X, y):
    kernels = [None, ds.RBF(1 / X.shape[1])][: 1 + (len(y) <= KERNEL_ROWS)]
    cells = [path_speed_up(path(X, y, kernel)) for kernel in kernels for path in (radius_path, nu_path)]
    print_row(name, *cells, *[""] * (4 - len(cells)))


def data_sets(folder, part):
    sets = {name: load(folder, name) for name in SETS[part]} if folder else {}
    sets = sets or {
        f"Gaussians {number}": gaussians(*shape) for number, shape in enumerate(GENERATED[part], 1)
    }
    return [(f"{name}, {len(y):,} × {X.shape[1]}", X, y) for name, (X, y) in sets.items()]


def main():
    options = parser(__doc__)
    options.add_argument("--only", choices=SETS, help="run one part")
    options.add_argument(
        "--peer-folds",
        type=int,
        choices=range(1, 6),
        default=5,
        help="time scikit-learn on these, and scale up",
    )
    arguments = options.parse_args()
    print(machine())
    # Load the compiled loops.
    for kernel in (None, ds.RBF(0.1)):
        for path in (radius_path, nu_path):
            ds.solve(path(*gaussians(600, 5), kernel)[0])
    for part in [arguments.only] if arguments.only else SETS:
        if part == "paths":
            print_header("Data", "Linear, radius", "Linear, ν", "RBF, radius", "RBF, ν")
            for data in data_sets(arguments.folder, part):
                compare_paths(*data)
            continue
        print_header("Data", "Its seconds", "Our seconds", "Speed-up", "Equal scores", "Most rows apart")
        ratios = [compare_grids(*data, arguments.peer_folds) for data in data_sets(arguments.folder, part)]
        if len(ratios) > 1:
            print_row("Geometric mean", "", "", float(gmean(ratios)), "", "")


if __name__ == "__main__":
    main()
