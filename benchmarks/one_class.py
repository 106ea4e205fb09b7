"""OneClassSVM with the RBF kernel, against scikit-learn's. Both have their defaults."""

from functools import partial

import numpy as np
from _common import best_time, best_times, gaussians, load, machine, parser, print_header, print_row
from scipy.stats import gmean
from sklearn import svm

import dualsets as ds

NUS = (0.01, 0.1, 0.5)


def small(sets):
    print_header("Rows", "Fits", "Speed-up, geometric mean", "Least")
    for rows in 200, 500, 2000:
        ratios = []
        for X in sets.values():
            for nu in NUS:
                fits = [partial(make(nu=nu).fit, X[:rows]) for make in (svm.OneClassSVM, ds.OneClassSVM)]
                ratios.append(np.divide(*best_times(fits, 20 if rows < 1000 else 3)))
        print_row(rows, len(ratios), gmean(ratios), min(ratios))


def large(sets):
    print_header("Data", "Rows", "nu", "Their seconds", "Ours", "Speed-up", "Our gap", "Labels that agree")
    ratios = []
    for name, X in sets.items():
        for nu in NUS:
            seconds, ours = best_time(partial(ds.OneClassSVM(nu).fit, X), 2)
            others, theirs = best_time(partial(svm.OneClassSVM(nu=nu).fit, X))
            agree = np.mean(ours.predict(X[:1000]) == theirs.predict(X[:1000]))
            ratios.append(others / seconds)
            print_row(
                name, len(X), nu, others, seconds, ratios[-1], ours.solution_.relative_gap, f"{agree:.1%}"
            )
    print(f"Geometric mean: {gmean(ratios):.3g}")


if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=("small", "large"))
    arguments = options.parse_args()
    print(machine())
    generated = {"Gaussians, 10 columns": gaussians(60_000, 10)[0]}
    if arguments.only != "large":
        names = ("magic04", "spambase", "cod_rna") if arguments.folder else ()
        small(generated | {name: load(arguments.folder, name)[0] for name in names})
    if arguments.only != "small":
        names = ("magic04", "letter", "cod_rna") if arguments.folder else ()
        large({name: load(arguments.folder, name)[0][:60_000] for name in names} or generated)
