"""Linear NuSVC.fit against scikit-learn and CVXPY, and its growth with the rows.

Ours is timed at the default tolerance, and again at 1e-9, since some peers end more accurate than that. A
peer's error is how far its objective lies above our certified lower bound, as a share of that bound.
"""

import cvxpy as cp
import numpy as np
from _common import best_time, extra_bytes, gaussians, load, machine, parser, print_header, print_row
from scipy import sparse
from sklearn import svm

import dualsets as ds

# Each ν lies inside its data's useful range.
CASES = {"magic04": 0.55, "cod_rna": 0.25, "a9a": 0.4, "rt_polarity": 0.5}
GENERATED = {"270 x 13": (270, 13), "10,000 x 10": (10_000, 10)}


def compare(name, X, y, nu, peer, theirs, point, repeats):
    """Print our times beside a peer's, which took `theirs` seconds to reach `point` = (w, b, ρ)."""
    ours = best_time(lambda: ds.NuSVC(nu=nu, kernel="linear").fit(X, y), repeats)[0]
    tight, model = best_time(lambda: ds.NuSVC(nu=nu, kernel="linear", tol=1e-9).fit(X, y), repeats)
    norm, bound = np.linalg.norm(point[0]), model.solution_.dual_value
    value = ds.Problem(X, y, ds.NuHinge(nu)).objective(*(part / norm for part in point))
    print_row(
        name, nu, peer, theirs, f"{(value - bound) / abs(bound):.0e}", ours, theirs / ours, theirs / tight
    )


def against_scikit_learn(name, X, y, nu):
    repeats = 50 if len(y) < 1000 else 1
    theirs, peer = best_time(lambda: svm.NuSVC(nu=nu, kernel="linear", cache_size=4000).fit(X, y), repeats)
    coef = (peer.coef_.toarray() if sparse.issparse(X) else peer.coef_)[0]
    compare(name, X, y, nu, "scikit-learn", theirs, (coef, peer.intercept_[0], 1.0), max(repeats, 3))


def cvxpy_nu_svm(X, y, nu):
    """The textbook quadratic program."""
    w, b, rho = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable()
    slack = cp.sum(cp.pos(rho - cp.multiply(y, X @ w + b))) / len(y)
    cp.Problem(cp.Minimize(cp.sum_squares(w) / 2 - nu * rho + slack)).solve(solver="CLARABEL")
    return w.value, b.value, rho.value


def against_cvxpy():
    X, y = gaussians(20_000, 50)
    theirs, point = best_time(lambda: cvxpy_nu_svm(X, y, 0.5))
    compare("Gaussian, 20,000 x 50", X, y, 0.5, "CVXPY + Clarabel", theirs, point, 3)


def growth():
    print_header("Gaussian rows x 50", "Seconds", "Newton steps", "Peak extra memory / X")
    for rows in (100_000, 1_000_000):
        X, y = gaussians(rows, 50)
        seconds, model = best_time(lambda X=X, y=y: ds.NuSVC(kernel="linear").fit(X, y), 3)
        peak = extra_bytes(lambda X=X, y=y: ds.NuSVC(kernel="linear").fit(X, y))
        print_row(f"{rows:,}", seconds, model.n_iter_[0], peak / X.nbytes)


def main():
    folder = parser(__doc__).parse_args().folder
    print(machine("cvxpy", "clarabel"))
    print_header("Data", "ν", "Peer", "Its seconds", "Its error", "Our seconds", "Speed-up", "At tol=1e-9")
    if folder is None:
        for name, shape in GENERATED.items():
            against_scikit_learn(f"Gaussian, {name}", *gaussians(*shape), 0.5)
    else:
        for name, nu in CASES.items():
            against_scikit_learn(name, *load(folder, name), nu)
    against_cvxpy()
    growth()


if __name__ == "__main__":
    main()
