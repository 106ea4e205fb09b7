"""Norms, uncertain rows and Wasserstein balls against CVXPY with Clarabel, and their growth with the rows.

Ours is the whole of Problem and solve, at a certified 1e-6. The peer is the primal as one would write it.
Its error is how far its objective lies from our certified lower bound, as a share of that bound.
"""

import cvxpy as cp
import numpy as np
from _common import best_time, extra_bytes, gaussians, load, machine, parser, print_header, print_row
from scipy.stats import gmean

import dualsets as ds

COLUMNS, DUAL = 50, {1: np.inf, 2: 2, np.inf: 1}
GROUPS = ds.GroupNorm(np.arange(COLUMNS) % 10)
HINGE = {"loss": ds.Hinge(), "fit_margin": False}
# A perturbation is named here by its shape.
KINDS = {
    "ℓ₁ ball": {"loss": ds.NuHinge(0.5), "norm": 1, "radius": 5},
    "ℓ∞ ball": {"loss": ds.NuHinge(0.5), "norm": np.inf, "radius": 0.2},
    "group ball": {"loss": ds.NuHinge(0.5), "norm": GROUPS, "radius": 3},
    "ℓ₁ penalty": HINGE | {"norm": 1, "norm_penalty": 0.02},
    "elastic net": HINGE | {"norm": 1, "norm_penalty": 0.02, "penalty": 0.01},
    "shared ℓ∞ perturbation": HINGE
    | {"penalty": 0.01, "perturbation": "shared", "perturbation_norm": np.inf},
    "ℓ₂ balls by row": HINGE | {"penalty": 0.01, "perturbation": "rows"},
    "boxes by entry": HINGE | {"penalty": 0.01, "perturbation": "entries", "perturbation_norm": np.inf},
    "ellipsoids by entry": HINGE | {"penalty": 0.01, "perturbation": "entries"},
}
BALLS = {
    "label flips, hinge": {"loss": ds.Hinge(), "epsilon": 0.02, "label_cost": 1.0},
    "label flips, logistic": {"loss": ds.Logistic(), "epsilon": 0.02, "label_cost": 1.0},
}


def with_radii(options, X):
    """The options, with radii that move a row by about 0.15 along the best w."""
    if (kind := options.get("perturbation")) is None:
        return options
    shape = {"shared": (), "rows": len(X), "entries": X.shape}[kind]
    size = 0.3 / np.sqrt(COLUMNS) if options.get("perturbation_norm") == np.inf else 0.3
    return options | {"perturbation": size * np.random.default_rng(1).random(shape)}


def ours(X, y, options):
    solution = ds.solve((ds.WassersteinProblem if "epsilon" in options else ds.Problem)(X, y, **options))
    assert solution.status == "optimal"
    assert not solution.overlap
    return solution


def norm_of(w, norm):
    if isinstance(norm, ds.GroupNorm):
        return sum(cp.norm(w[norm.groups == group]) for group in np.unique(norm.groups))
    return cp.norm(w, norm)


def support(w, radii, norm):
    if np.ndim(radii) < 2:
        return radii * cp.norm(w, DUAL[norm])
    return radii @ cp.abs(w) if norm == np.inf else cp.norm(radii @ cp.diag(w), axis=1)


def clarabel(X, y, options, seconds):
    """The optimal value, or None if it takes longer than `seconds`."""
    w, b, loss, constraints = cp.Variable(X.shape[1]), cp.Variable(), options["loss"].expression, []
    z = -cp.multiply(y, X @ w + b)
    if "epsilon" in options:
        price, scores = cp.Variable(), cp.Variable(len(y))
        worst = cp.maximum(loss(scores), loss(-scores) - options["label_cost"] * price)
        objective, constraints = (
            options["epsilon"] * price + cp.mean(worst),
            [cp.norm(w) <= price, scores == z],
        )
    else:
        rho = cp.Variable() if options.get("fit_margin", True) else 0
        if "perturbation" in options:
            z += support(w, options["perturbation"], options.get("perturbation_norm", 2))
        objective = cp.mean(loss(rho + z)) - 2 * rho
        if "radius" in options:
            constraints = [norm_of(w, options["norm"]) <= options["radius"]]
        if "penalty" in options:
            objective += options["penalty"] / 2 * cp.sum_squares(w)
        if "norm_penalty" in options:
            objective += options["norm_penalty"] * norm_of(w, options["norm"])
    program = cp.Problem(cp.Minimize(objective), constraints)
    try:
        program.solve(solver="CLARABEL", time_limit=seconds)
    except cp.SolverError:
        return None
    return program.value if program.status.startswith("optimal") else None


def against_cvxpy(kinds, seconds):
    print_header("20,000 x 50", "Its seconds", "Its error", "Our seconds", "Newton steps", "Speed-up")
    X, y = gaussians(20_000, COLUMNS)
    ratios = []
    for name, options in kinds.items():
        options = with_radii(options, X)
        theirs, value = best_time(lambda options=options: clarabel(X, y, options, seconds))
        time, solution = best_time(lambda options=options: ours(X, y, options), 3)
        error = "unfinished" if value is None else f"{abs(value / solution.dual_value - 1):.0e}"
        ratios.append(theirs / time)
        print_row(name, theirs, error, time, solution.n_iter, ratios[-1])
    print_row("Geometric mean", "", "", "", "", float(gmean(ratios)))


def growth(kinds):
    print_header("50 columns", "Seconds at 100,000 rows", "at 1,000,000", "Peak extra memory / (X + radii)")
    small, large = gaussians(100_000, COLUMNS), gaussians(1_000_000, COLUMNS)
    for name, options in kinds.items():
        few, many = with_radii(options, small[0]), with_radii(options, large[0])
        first = best_time(lambda few=few: ours(*small, few))[0]
        second = best_time(lambda many=many: ours(*large, many))[0]
        peak = extra_bytes(lambda many=many: ours(*large, many))
        print_row(
            name, first, second, peak / (large[0].nbytes + np.asarray(many.get("perturbation", 0)).nbytes)
        )


def against_nu_svm(folder):
    print_header("a9a, sparse", "Seconds", "Newton steps", "Times our linear NuSVC's")
    X, y = load(folder, "a9a")
    base = best_time(lambda: ds.NuSVC(nu=0.4, kernel="linear").fit(X, y), 3)[0]
    for name, options in BALLS.items():
        time, solution = best_time(lambda options=options: ours(X, y, options | {"epsilon": 0.01}), 2)
        print_row(name, time, solution.n_iter, time / base)


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--part", choices=("cvxpy", "growth", "a9a"), help="run only this part")
    arguments.add_argument("--kind", default="", help="run only the kinds whose names hold this")
    arguments.add_argument("--limit", type=float, default=300, help="Clarabel's seconds for one problem")
    chosen = arguments.parse_args()
    kinds, balls = ({n: each for n, each in table.items() if chosen.kind in n} for table in (KINDS, BALLS))
    print(machine("cvxpy", "clarabel"))
    if chosen.part in (None, "cvxpy"):
        for table in filter(None, (kinds, balls)):
            against_cvxpy(table, chosen.limit)
    if chosen.part in (None, "growth"):
        growth(kinds | balls)
    if chosen.part in (None, "a9a") and chosen.folder:
        against_nu_svm(chosen.folder)


if __name__ == "__main__":
    main()
