"""A hinge under linear constraints, against our own fit without them and against ReHLine."""

import warnings
from functools import partial

import numpy as np
from _common import best_time, best_times, gaussians, machine, parser, print_header, print_row
from scipy.optimize import Bounds, LinearConstraint

import dualsets as ds

PENALTY = 1e-3


def cases(X):
    """Each kind as we take it, and as the rows of A·w + b ≥ 0."""
    width, sensitive = X.shape[1], X[:, 0] + X[:, 1] > 0
    order, covariance = np.diff(np.eye(width), axis=0), (sensitive - sensitive.mean()) @ X / len(X)
    return {
        "signs": (Bounds(0, np.inf), np.eye(width), np.zeros(width)),
        "49 order constraints": (LinearConstraint(order, 0, np.inf), order, np.zeros(width - 1)),
        "one covariance bound": (
            LinearConstraint(covariance, -0.01, 0.01),
            np.array([covariance, -covariance]),
            np.full(2, 0.01),
        ),
    }


def problem(X, y, constraints):
    """ReHLine has no free intercept."""
    return ds.Problem(
        X, y, "hinge", penalty=PENALTY, fit_margin=False, fit_intercept=False, constraints=constraints
    )


def ours(X, y, constraints):
    solution = ds.solve(problem(X, y, constraints))
    assert solution.status == "optimal"
    return solution


def rehline(X, y, A, b, tol):
    from rehline import ReHLine

    C = 1 / (PENALTY * len(y))
    model = ReHLine(C=1.0, U=-C * y[None], V=np.full((1, len(y)), C), A=A, b=b, tol=tol, max_iter=100_000)
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X).coef_


def main():
    parser(__doc__).parse_args()
    print(machine("rehline"))
    X, y = gaussians(20_000, 50)
    # Columns of both signs and of unequal use, so that about half of the constraints bind.
    X += 0.1 * np.outer(y, np.random.default_rng(1).standard_normal(50) - 1 / np.sqrt(0.5))
    print_header(
        *("Constraints", "Seconds", "Times the fit without", "ReHLine's tol", "Its seconds", "Speed-up"),
        *("Its objective over ours, less 1", "Its violation", "Ours"),
    )
    for name, (constraints, A, b) in cases(X).items():
        seconds, without = best_times([partial(ours, X, y, each) for each in (constraints, None)], 5)
        solution = ours(X, y, constraints)
        # Its default, and then the first that is as accurate as our certificate asks.
        for tol in 1e-4, 1e-5, 1e-6:
            theirs, w = best_time(partial(rehline, X, y, A, b, tol), 3)
            excess = problem(X, y, None).objective(w) / solution.primal_value - 1
            violations = [float(max(0, -(A @ coef + b).min())) for coef in (w, solution.coef)]
            if abs(excess) <= 1e-6:
                break
        print_row(name, seconds, seconds / without, tol, theirs, theirs / seconds, excess, *violations)


if __name__ == "__main__":
    main()
