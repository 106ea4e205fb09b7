"""l1 logistic regression against liblinear (pip install liblinear-official), and skglm if installed.

All minimize the mean loss plus λ‖w‖₁, with λ a share of λ_max, from which on w = 0. liblinear penalizes an
intercept, so b is held at 0 for the comparison. Ours is timed from the arrays to the certified solution. A
peer is timed at the loosest of its tolerances 1e-1, 1e-2, ... that ends within 1e-6 of the optimum, which
it could not know by itself. liblinear is also timed at the loosest that reaches our objective.
"""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from _common import best_time, best_times, gaussians, load, machine, parser, print_header, print_row
from scipy import sparse

import dualsets as ds

SHARES = (0.1, 0.01, 0.001)
TOL = 1e-6
# Two objectives this close, as a share, are equal.
EQUAL = 1e-11
# A peer that takes this many seconds gets no tighter tolerance.
PATIENCE = 3


def stated(X, y, weight, fit_intercept=False):
    return ds.Problem(
        X, y, ds.Logistic(), norm=1, norm_penalty=weight, fit_margin=False, fit_intercept=fit_intercept
    )


def ours(*arguments):
    return ds.solve(stated(*arguments), tol=TOL)


def liblinear(X, y, weight):
    """Its fit as a function of the tolerance. The rows are converted once, outside the timing."""
    from liblinear import liblinearutil

    rows = liblinearutil.problem(y, sparse.csr_matrix(X))

    def fit(tol):
        model = liblinearutil.train(rows, f"-s 6 -c {1 / (weight * len(y))} -e {tol} -q")
        # Its w points to the first label that it met.
        return model.get_labels()[0] * np.ctypeslib.as_array(model.w, X.shape[1:])

    return fit


def skglm(X, y, weight):
    from skglm import SparseLogisticRegression

    def fit(tol):
        # Its tolerance is on the gradient, whose natural unit is λ.
        model = SparseLogisticRegression(weight, fit_intercept=False, tol=tol * weight, max_iter=100)
        return model.fit(X, y).coef_[0]

    return fit


def reaching(peer, X, y, weight, target):
    """The peer at the loosest tolerance that ends at or below the target, or at the last one tried."""
    problem, fit = stated(X, y, weight), peer(X, y, weight)
    for tol in 10.0 ** -np.arange(1, 11):
        seconds, coef = best_time(call := partial(fit, tol))
        if problem.objective(coef) <= target or (seconds > PATIENCE and tol < 0.1):
            break
    return call


def compare(name, X, y, share, peers, repeats=7):
    weight = share * np.abs(y @ X).max() / (2 * len(y))
    optimum, found = ds.solve(stated(X, y, weight), tol=TOL / 1e5).dual_value, ours(X, y, weight)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        calls = [partial(ours, X, y, weight), partial(ours, X, y, weight, True)]
        calls.append(reaching(liblinear, X, y, weight, found.primal_value * (1 + EQUAL)))
        calls += [reaching(peer, X, y, weight, optimum * (1 + TOL)) for peer in peers]
        times = best_times(calls, repeats)
    error = f"{found.primal_value / optimum - 1:.0e}"
    print_row(name, share, np.count_nonzero(found.coef), error, *times, *times[2:4] / times[0])


def main():
    options = parser(__doc__)
    options.add_argument("--data", nargs="+", default=["a9a", "rt_polarity"])
    options.add_argument("--shares", nargs="+", type=float, default=SHARES, help="of λ_max")
    args = options.parse_args()
    if not find_spec("liblinear"):
        options.error("the peer is missing: pip install liblinear-official")
    peers = [liblinear, *([skglm] if find_spec("skglm") else [])]
    print(machine("liblinear-official", *(peer.__name__ for peer in peers[1:])))
    names = ["Ours", "Ours, b fitted", "liblinear, equal", *(f"{peer.__name__}, 1e-6" for peer in peers)]
    print_header("Data", "λ/λ_max", "Non-zeros", "Our error", *names, "Speed-up, equal", "Speed-up, 1e-6")
    for name in args.data if args.folder else ["Gaussian, 20,000 x 50"]:
        X, y = load(args.folder, name) if args.folder else gaussians(20_000, 50)
        for share in args.shares:
            compare(name, X, y, share, peers)


if __name__ == "__main__":
    main()
