"""l1 logistic regression against liblinear, and against skglm if it is installed.

All minimize the mean loss plus λ‖w‖₁, with λ a share of λ_max, from which on w = 0. liblinear penalizes an
intercept, so b is held at 0 for the comparison. Ours is timed from the arrays to the certified solution. A
peer is timed at the loosest of its tolerances 1e-1, 1e-2, ... that ends within 1e-6 of the optimum, which
it could not know by itself.
"""

import warnings
from functools import partial
from importlib.util import find_spec

import numpy as np
from _common import best_time, gaussians, load, machine, parser, print_header, print_row
from sklearn.linear_model import LogisticRegression

import dualsets as ds

SHARES = (0.1, 0.01, 0.001)
TOL = 1e-6


def stated(X, y, weight, fit_intercept=False):
    return ds.Problem(
        X, y, ds.Logistic(), norm=1, norm_penalty=weight, fit_margin=False, fit_intercept=fit_intercept
    )


def ours(*arguments):
    return ds.solve(stated(*arguments), tol=TOL)


def liblinear(X, y, weight, tol):
    C = 1 / (weight * len(y))
    model = LogisticRegression(
        C=C, l1_ratio=1, solver="liblinear", fit_intercept=False, tol=tol, random_state=0
    )
    return model.fit(X, y).coef_[0]


def skglm(X, y, weight, tol):
    from skglm import SparseLogisticRegression

    # Its tolerance is on the gradient, whose natural unit is λ.
    model = SparseLogisticRegression(weight, fit_intercept=False, tol=tol * weight, max_iter=100)
    return model.fit(X, y).coef_[0]


def peer_time(peer, X, y, weight, optimum, repeats):
    """Seconds at the loosest tolerance that is accurate enough, or NaN if none is."""
    problem = stated(X, y, weight)
    for tol in 10.0 ** -np.arange(1, 10):
        seconds, coef = best_time(partial(peer, X, y, weight, tol))
        if problem.objective(coef) <= optimum * (1 + TOL):
            return seconds if seconds > 1 else best_time(partial(peer, X, y, weight, tol), repeats)[0]
    return np.nan


def compare(name, X, y, share, peers, repeats=3):
    weight = share * np.abs(y @ X).max() / (2 * len(y))
    optimum = ds.solve(stated(X, y, weight), tol=TOL / 1000).dual_value
    seconds, solution = best_time(partial(ours, X, y, weight), repeats)
    with_intercept = best_time(partial(ours, X, y, weight, True), repeats)[0]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        times = [peer_time(peer, X, y, weight, optimum, repeats) for peer in peers]
    count = np.count_nonzero(solution.coef)
    print_row(name, share, count, seconds, with_intercept, *times, times[0] / seconds)


def main():
    options = parser(__doc__)
    options.add_argument("--data", nargs="+", default=["a9a", "rt_polarity"])
    options.add_argument("--shares", nargs="+", type=float, default=SHARES, help="of λ_max")
    args = options.parse_args()
    peers = [liblinear, *([skglm] if find_spec("skglm") else [])]
    print(machine(*(peer.__name__ for peer in peers[1:])))
    names = (peer.__name__ for peer in peers)
    print_header(
        "Data", "λ/λ_max", "Non-zeros", "Our seconds", "With b fitted", *names, "Speed-up on liblinear"
    )
    for name in args.data if args.folder else ["Gaussian, 20,000 x 50"]:
        X, y = load(args.folder, name) if args.folder else gaussians(20_000, 50)
        for share in args.shares:
            compare(name, X, y, share, peers)


if __name__ == "__main__":
    main()
