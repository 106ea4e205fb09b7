"""A hinge on wide sparse rows, with norms and boxes, against CVXPY with Clarabel.

These are linear or cone programs with thousands of kinks at the optimum. Ours is the whole of Problem and
solve, at a certified 1e-6. The peer is the primal as one would write it.
"""

import numpy as np
from _common import best_time, load, machine, parser, print_header, print_row
from robust import HINGE, clarabel, ours
from scipy import sparse
from scipy.stats import gmean

import dualsets as ds


def scattered(rows=2000, columns=5000, density=0.01):
    """Entries at random places, labelled by a w that has no zeros."""
    generator = np.random.default_rng(0)
    X = sparse.random_array((rows, columns), density=density, rng=generator, data_sampler=generator.normal)
    return X.tocsr(), np.where(X @ generator.standard_normal(columns) > 0, 1, -1)


def cases(folder):
    sets = {"scattered": scattered()}
    if folder:
        X, y = load(folder, "basehock")
        sets["basehock"] = sparse.csr_array(X[:500]), y[:500]
    for name, (X, y) in sets.items():
        groups, boxes = ds.GroupNorm(np.arange(X.shape[1]) // 5), 0.2 * abs(X)
        kinds = {
            "ℓ₁": {"norm": 1, "norm_penalty": 1e-3},
            "groups of 5": {"norm": groups, "norm_penalty": 1e-3},
            "ℓ∞": {"norm": np.inf, "norm_penalty": 1.0},
            "boxes": {"penalty": 1e-3, "perturbation": boxes, "perturbation_norm": np.inf},
        }
        for kind, options in kinds.items():
            yield f"{name}, {len(y):,} × {X.shape[1]:,}, {kind}", X, y, HINGE | options


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--kind", default="", help="run only the cases whose names hold this")
    chosen = arguments.parse_args()
    print(machine("cvxpy", "clarabel"))
    print_header("Case", "Its seconds", "Its error", "Our seconds", "Newton steps", "Speed-up")
    ratios = []
    for name, *case in cases(chosen.folder):
        if chosen.kind in name:
            theirs, value = best_time(lambda case=case: clarabel(*case, 300))
            time, solution = best_time(lambda case=case: ours(*case))
            error = "unfinished" if value is None else f"{abs(value / solution.dual_value - 1):.0e}"
            ratios.append(theirs / time)
            print_row(name, theirs, error, time, solution.n_iter, ratios[-1])
    print_row("Geometric mean", "", "", "", "", float(gmean(ratios)))


if __name__ == "__main__":
    main()
