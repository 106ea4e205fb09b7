"""Our own side of the other benchmarks, in this checkout against another, such as the last release.

Each checkout has a process of its own, with its dependencies in this environment. They take turns, after a
first call that warms them up, and the least time of each counts. Above 1, this one is the slower.
"""

import subprocess
import sys
import warnings
from functools import cache, partial
from os import environ
from pathlib import Path

import numpy as np
from _common import best_time, gaussians, load, machine, parser, print_header, print_row
from scipy import sparse
from scipy.stats import gmean

# A turn repeats a call for about this many seconds.
TURN = 0.05


def dense(X, y):
    return X.toarray() if sparse.issparse(X) else X, y


def cases(folder):
    """For each benchmark and case, a function that prepares the call to be timed."""
    import kernel
    import lasso
    import linear
    import robust
    import search
    import small

    import dualsets as ds

    data = cache(lambda name: load(folder, name) if folder else gaussians(2000, 20))
    tall = cache(partial(gaussians, columns=50))

    def fit(model, rows):
        return lambda: partial(model.fit, *rows())

    def predict(model, X, y, rows):
        return partial(model.fit(X, y).predict, X[np.random.default_rng(0).integers(len(X), size=rows)])

    def nu_fit(X, y, nu, **settings):
        return partial(ds.NuSVC(nu=nu(X, y), **settings).fit, X, y)

    for name, X, y in [*small.two_class_sets(folder), *small.many_class_sets()]:
        for k in small.KERNELS:
            title = f"{small.title(name, X, y)}, {k}"
            yield "small", f"SVC, {title}", fit(ds.SVC(kernel=k), lambda X=X, y=y: (X, y))
            yield "small", f"NuSVC, {title}", partial(nu_fit, X, y, small.useful_nu, kernel=k)
            for rows in (1, 100_000) if len(X) < 600 else ():
                yield "predict", f"{title}, {rows} rows", partial(predict, ds.SVC(kernel=k), X, y, rows)
    for name, X, y in small.two_class_sets(folder, largest=2000):
        yield "hard", f"{name}, C = 10,000", fit(ds.SVC(C=1e4), lambda X=X, y=y: (X, y))
        yield "hard", f"{name}, wide", partial(nu_fit, X, y, lambda *_: 0.1, gamma=0.1 / X.shape[1])
        for step in 1e-3, -1e-3:
            nu = partial(lambda X, y, step: max(ds.nu_range(X, y)[0] + step, 1e-3), step=step)
            yield "hard", f"{name}, nu_min {step:+}", partial(nu_fit, X, y, nu, kernel="linear")
    for rows in 100, 1000, 5000:
        X, y = gaussians(rows, 20)
        edges = {
            "far apart": ("linear", lambda X=X, y=y: (X + 5 * y[:, None], y)),
            "noise": ("linear", lambda X=X: (X[:, :3], np.arange(len(X)) % 5 == 0)),
            "precomputed": ("precomputed", lambda X=X, y=y: (ds.RBF(0.05)(X, X), y)),
        }
        for name, (k, make) in edges.items():
            yield "edges", f"{name}, {rows} rows", fit(ds.SVC(kernel=k), make)
    for name, nu in linear.CASES.items():
        yield "linear", name, fit(ds.NuSVC(nu=nu, kernel="linear"), partial(data, name))
    for rows in 20_000, 100_000, 1_000_000:
        yield "linear", f"{rows:,} × 50", fit(ds.NuSVC(kernel="linear"), partial(tall, rows))
    for name, nu in kernel.CASES.items():
        yield "rbf", name, fit(ds.NuSVC(nu=nu), lambda name=name: dense(*data(name)))
    for loss in ds.NuHinge(0.35), ds.TruncatedQuadratic(), ds.Exponential(), 4 * ds.Logistic():
        yield (
            "smooth",
            repr(loss),
            fit(ds.UncertaintySetClassifier(loss, radius=100, kernel="rbf"), partial(data, "magic04")),
        )

    def uncertain(options):
        return partial(robust.ours, *tall(20_000), robust.with_radii(options, tall(20_000)[0]))

    for name, options in (robust.KINDS | robust.BALLS).items():
        yield "robust", name, partial(uncertain, options)

    def sparse_logistic(name, share):
        X, y = data(name)
        return partial(lasso.ours, X, y, share * np.abs(X.T @ y).max() / (2 * len(y)))

    for name in "a9a", "rt_polarity":
        for share in lasso.SHARES:
            yield "lasso", f"{name}, {share}", partial(sparse_logistic, name, share)

    def grid(name):
        values = {"C": np.logspace(-2, 3, 10), "gamma": np.logspace(-2, 1, 5) / data(name)[0].shape[1]}
        return partial(ds.PathSearchCV(ds.SVC(), values, cv=search.FOLDS).fit, *data(name))

    for name in search.SMALL:
        yield "grids", name, partial(grid, name)

    def path(name, make, rbf):
        return partial(ds.solve_path, make(*data(name), ds.RBF(1 / data(name)[0].shape[1]) if rbf else None))

    for name in search.SETS["paths"]:
        for make in search.radius_path, search.nu_path:
            for rbf in (False, True)[: 1 + (name != "magic04")]:
                yield "paths", f"{name}, {make.__name__}{', RBF' * rbf}", partial(path, name, make, rbf)


def serve(folder):
    """Answer each line, a case's number, with its least time in one turn."""
    warnings.simplefilter("ignore")
    listed = list(cases(folder))
    prepared = {}
    for line in sys.stdin:
        if (number := int(line)) not in prepared:
            prepared = {number: listed[number][2]()}
        first = best_time(prepared[number])[0]
        print(
            min(first, best_time(prepared[number], int(TURN / first))[0]) if first < TURN else first,
            flush=True,
        )


def ask(worker, number):
    print(number, file=worker.stdin, flush=True)
    return float(worker.stdout.readline())


def main():
    options = parser(__doc__)
    options.add_argument("--against", type=Path, help="the other checkout, built in place")
    options.add_argument("--only", nargs="+", help="benchmarks to run, such as small or paths")
    options.add_argument("--turns", type=int, default=3)
    options.add_argument("--serve", action="store_true", help="run as one of the two processes")
    args = options.parse_args()
    if args.serve:
        return serve(args.folder)
    if args.against is None:
        options.error("Name the other checkout with --against.")
    print(machine())
    command = [sys.executable, __file__, "--serve", *map(str, filter(None, [args.folder]))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    workers = [
        subprocess.Popen(command, env=environ | {"PYTHONPATH": str(root)}, **pipes)
        for root in (Path(__file__).parents[1], args.against)
    ]
    ratios = {}
    print_header("Benchmark", "Case", "Seconds here", "There", "Ratio")
    for number, (benchmark, name, _) in enumerate(cases(args.folder)):
        if benchmark in (args.only or [benchmark]):
            times = [[ask(worker, number) for worker in workers] for _ in range(args.turns)]
            here, there = np.min(times, axis=0)
            ratios.setdefault(benchmark, []).append(here / there)
            print_row(benchmark, name, here, there, here / there)
    print_header("Benchmark", "Cases", "Geometric mean", "Worst", "Over 1.2")
    for benchmark, values in ratios.items():
        print_row(benchmark, len(values), gmean(values), max(values), sum(value > 1.2 for value in values))
    for worker in workers:
        worker.communicate()


if __name__ == "__main__":
    main()
