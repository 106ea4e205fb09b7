"""Random problems with norms and perturbations, and an outsider's check of their certificates."""

import numpy as np
from scipy import optimize, sparse

import dualsets as ds
from tests.cases import LOSSES, blobs

DUAL = {1: np.inf, 2: 2, np.inf: 1}


def random_problem(seed):
    """Every norm, regularizer and kind of perturbation, with weights, sparse rows and b and ρ held or not."""
    rng = np.random.default_rng(seed)

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    X, y = blobs(int(rng.integers(15, 40)), d := int(rng.integers(1, 9)), pick(0.5, 1.0, 2.0), seed)
    unit = pick(1.0, 1.0, 1e-3, 1e3)
    X = unit * (X * rng.uniform(0.3, 3, d) + pick(0, 3)) * (rng.random(X.shape) < pick(1, 0.6))
    strengths = pick(
        {"radius": pick(0.3, 3) / unit},
        {"penalty": pick(0.01, 1) * unit**2, "norm_penalty": pick(0, 0.1 * unit)},
        {"norm_penalty": pick(0.01, 0.1) * unit, "fit_margin": False},
    )
    shape = pick(None, (), (len(y),), (1, d), X.shape, X.shape)
    radii = None if shape is None else pick(0.1, 0.5) * unit * rng.random(shape) * (rng.random(shape) < 0.8)
    as_sparse = pick(False, True)
    return ds.Problem(
        sparse.csr_array(X) if as_sparse else X,
        y,
        pick(*(loss for loss in LOSSES if loss != ds.Quadratic() or shape is None)),
        norm=pick(1, 2, np.inf, ds.GroupNorm(rng.integers(3, size=d))),
        perturbation=sparse.csr_array(radii) if as_sparse and shape == X.shape else radii,
        perturbation_norm=pick(2, np.inf) if np.ndim(radii) == 2 else pick(1, 2, np.inf),
        fit_intercept=pick(True, True, False),
        sample_weight=pick(None, rng.choice([0, 1, 1, 1, 2], len(y))),
        **({"fit_margin": pick(True, False)} | strengths),
    )


def _dense(matrix):
    return matrix.toarray() if sparse.issparse(matrix) else np.asarray(matrix)


def _groups(norm, vector):
    return np.array([np.linalg.norm(vector[norm.groups == group]) for group in np.unique(norm.groups)])


def _sizes(norm, w, v):
    """‖w‖, ‖v‖*, and the Euclidean distance from v to the dual ball of a given radius."""
    if isinstance(norm, ds.GroupNorm):
        return _sizes(1, _groups(norm, w), _groups(norm, v))
    v, distance = np.abs(v), np.linalg.norm(v, DUAL[norm])

    def outside(radius):
        if distance <= radius:
            return 0.0
        if norm == np.inf:
            level = optimize.brentq(lambda t: np.maximum(v - t, 0).sum() - radius, 0, v.max(), xtol=1e-300)
            return np.linalg.norm(np.minimum(v, level))
        return distance - radius if norm == 2 else np.linalg.norm(np.maximum(v - radius, 0))

    return np.linalg.norm(w, norm), distance, outside


def assert_robustly_certified(problem, solution):
    """Both points are feasible, and both bounds are as reported, by public attributes alone."""
    X, y, w = _dense(problem.X), np.where(problem.y == problem.classes[1], 1.0, -1.0), solution.coef
    p = np.ones(len(y)) if problem.sample_weight is None else problem.sample_weight
    p, alpha, used, moved, support = p / p.sum(), solution.alpha, p > 0, X, 0.0
    if problem.perturbation is not None:
        radii, moved = _dense(problem.perturbation), _dense(solution.worst_rows)
        radii = np.broadcast_to(radii[:, None] if radii.ndim == 1 else radii, X.shape)
        assert (moved == X)[radii == 0].all()
        shares = np.linalg.norm(
            (moved - X) / np.where(radii > 0, radii, 1), problem.perturbation_norm, axis=1
        )
        assert shares.max() <= 1 + 1e-9
        support = np.linalg.norm(radii * w, DUAL[problem.perturbation_norm], axis=1)
    assert abs(alpha.sum() - 2) < 1e-10 if problem.fit_margin else solution.margin == 0
    assert abs(alpha @ y) < 1e-10 if problem.fit_intercept else solution.intercept == 0

    norm = problem.norm if problem.radius or problem.norm_penalty else 2
    size, distance, outside = _sizes(norm, w, (alpha * y) @ moved)
    z = solution.margin - y * solution.decision_function(X) + support
    primal = p[used] @ problem.loss(z[used]) - 2 * solution.margin + (problem.norm_penalty or 0) * size
    dual = -p[used] @ problem.loss.conjugate(alpha[used] / p[used])
    if problem.radius:
        assert size <= problem.radius * (1 + 1e-9)
        dual -= problem.radius * distance
    elif problem.penalty:
        primal += problem.penalty / 2 * w @ w
        dual -= outside(problem.norm_penalty or 0) ** 2 / (2 * problem.penalty)
    else:
        assert distance <= problem.norm_penalty * (1 + 1e-6)
    if solution.distance is not None:
        assert abs(solution.distance - distance) <= 1e-6 * np.abs(X).max()

    # Where w = 0 the optimum can be 0, and has no size to be relative to.
    size = max(abs(primal), abs(dual), 1.0 if solution.overlap else 1e-3)
    assert solution.status == "optimal"
    assert abs(solution.primal_value - primal) <= 1e-9 * size
    assert abs(solution.dual_value - dual) <= 5e-7 * size
    assert -1e-9 * size <= primal - dual <= 1.5e-6 * size
