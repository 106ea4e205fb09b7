"""Each set of row weights, against Clarabel, dro if it is installed, and our own fit without one."""

from functools import partial
from importlib.util import find_spec

import numpy as np
from _common import best_time, best_times, extra_bytes, gaussians, machine, parser, print_header, print_row
from scipy.stats import gmean

import dualsets as ds

PENALTY = 1e-3
SETS = [ds.CVaR(0.7), ds.ChiSquare(0.1), ds.KL(0.05), ds.TotalVariation(0.02), ds.WorstGroup()]
CASES = [(loss, Q) for loss in ("hinge", "logistic") for Q in SETS]


def subgroups(X, y, Q):
    return 2 * (X[:, 0] > 0.5) + (y > 0) if ds.WorstGroup() == Q else None


def fit(X, y, loss, Q, **settings):
    settings |= {"reweighting": Q, "subgroups": subgroups(X, y, Q)}
    solution = ds.solve(ds.Problem(X, y, loss, penalty=PENALTY, fit_margin=False, **settings))
    assert solution.status == "optimal"
    return solution


def clarabel(X, y, loss, Q, limit):
    """The primal as a user would write it. None if it is not solved in time."""
    import cvxpy as cp

    w, b, eta, m = cp.Variable(X.shape[1]), cp.Variable(), cp.Variable(), len(y)
    z, constraints = -cp.multiply(y, X @ w + b), []
    L = cp.pos(1 + z) if loss == "hinge" else cp.logistic(z)
    match Q:
        case ds.CVaR(share):
            risk = eta + cp.sum(cp.pos(L - eta)) / (m * share)
        case ds.ChiSquare(epsilon):
            risk = eta + np.sqrt((1 + epsilon) / m) * cp.norm(cp.pos(L - eta))
        case ds.TotalVariation(epsilon):
            risk = epsilon * cp.max(L) + (1 - epsilon) * eta + cp.sum(cp.pos(L - eta)) / m
        case ds.KL(epsilon):
            t, above, terms = cp.Variable(nonneg=True), cp.Variable(m), cp.Variable(m)
            constraints = [above >= L, cp.ExpCone(above - eta, t * np.ones(m), terms)]
            risk = eta + t * (epsilon - 1) + cp.sum(terms) / m
        case _:
            groups = subgroups(X, y, Q)
            risk = cp.max(cp.hstack([cp.mean(L[groups == group]) for group in np.unique(groups)]))
    program = cp.Problem(cp.Minimize(risk + PENALTY / 2 * cp.sum_squares(w)), constraints)
    try:
        program.solve(cp.CLARABEL, time_limit=limit)
    except cp.SolverError:
        return None
    return program.value if program.status == "optimal" else None


def peer(args):
    X, y = gaussians(20_000, 50)
    print_header("Loss", "Set", "Clarabel's seconds", "Ours", "Speed-up", "Difference of the optima")
    ratios = []
    for loss, Q in CASES:
        ours, solution = best_time(partial(fit, X, y, loss, Q), 3)
        theirs, value = best_time(partial(clarabel, X, y, loss, Q, args.limit))
        ratios.append(theirs / ours)
        difference = "unfinished" if value is None else abs(value / solution.primal_value - 1)
        print_row(loss, Q, theirs, ours, ratios[-1], difference)
    print(f"Geometric mean: {gmean(ratios):.3g}")


def dro(args):
    """It has no penalty, so neither has ours here. Its objective is recomputed at its own w and b."""
    from dro import linear_model as peers

    X, y = gaussians(20_000, 50)
    kinds = {ds.CVaR: "CVaRDRO", ds.ChiSquare: "Chi2DRO", ds.KL: "KLDRO", ds.TotalVariation: "TVDRO"}
    print_header("Loss", "Set", "dro's seconds", "Ours", "Speed-up", "Its objective over ours, less 1")
    ratios = []
    for loss, Q in (case for case in CASES if type(case[1]) in kinds):
        state = partial(ds.Problem, X, y, loss, radius=1e3, fit_margin=False, reweighting=Q)
        ours, solution = best_time(lambda state=state: ds.solve(state()), 3)
        model = getattr(peers, kinds[type(Q)])(X.shape[1], "svm" if loss == "hinge" else loss)
        model.update({"alpha": Q.share} if isinstance(Q, ds.CVaR) else {"eps": Q.epsilon})
        try:
            theirs = best_time(partial(model.fit, X, y))[0]
        except Exception as error:  # Each of its models has an error of its own.
            print_row(loss, Q, type(error).__name__, ours, "", "")
            continue
        ratios.append(theirs / ours)
        excess = state().objective(model.theta, float(model.b)) / solution.primal_value - 1
        print_row(loss, Q, theirs, ours, ratios[-1], excess)
    print(f"Geometric mean: {gmean(ratios):.3g}")


def plain(rows, columns, repeats, **settings):
    X, y = gaussians(rows, columns)
    print_header(f"Loss, {rows:,} × {columns}", "Set", "Seconds", "Steps", "Times the fit without one")
    ratios = []
    for loss, Q in CASES:
        fits = [partial(fit, X, y, loss, each, **settings) for each in (Q, None)]
        steps, (ours, without) = fits[0]().n_iter, best_times(fits, repeats)
        ratios.append(ours / without)
        print_row(loss, Q, ours, steps, ratios[-1])
    print(f"Geometric mean: {gmean(ratios):.3g}")


def growth(args):
    X, y = gaussians(1_000_000, 50)
    print_header(
        "Loss", "Set", "Seconds, 100,000 rows", "1,000,000 rows", "Ratio", "Extra memory over X's size"
    )
    for loss, Q in CASES:
        fits = [partial(fit, X[:rows], y[:rows], loss, Q) for rows in (100_000, 1_000_000)]
        small, large = best_times(fits, 2)
        print_row(loss, Q, small, large, large / small, extra_bytes(fits[1]) / X.nbytes)


PARTS = {
    "peer": peer,
    "linear": lambda args: plain(20_000, 50, 2),
    "rbf": lambda args: plain(2_000, 10, 3, kernel=ds.RBF(0.1)),
    "growth": growth,
} | ({"dro": dro} if find_spec("dro") else {})

if __name__ == "__main__":
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, nargs="+", default=list(PARTS))
    options.add_argument("--limit", type=float, default=60, help="seconds that Clarabel gets for a case")
    arguments = options.parse_args()
    print(machine("cvxpy", "clarabel"))
    for part in arguments.only:
        PARTS[part](arguments)
