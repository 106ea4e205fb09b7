"""The useful range of ν."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from dualsets._api.solve import solve_quietly
from dualsets._certificate.solution import Solution
from dualsets._losses.piecewise import Hinge, NuHinge
from dualsets._model.problem import Problem
from dualsets._rows.matrix import scale_columns
from dualsets._rows.source import Data


def nu_range(X: ArrayLike, y: ArrayLike, *, sample_weight: ArrayLike | None = None) -> tuple[float, float]:
    """(ν_min, ν_max) for the linear kernel: a ν-SVM is useful for ν_min < ν ≤ ν_max.

    Above ν_max = 2·min(P₊, P₋) a reduced hull is empty. Up to ν_min the hulls meet and the optimum is
    w = 0, where ν_min = max Σ pᵢaᵢ subject to 0 ≤ aᵢ ≤ 1, Σ pᵢaᵢyᵢ = 0 and Σ pᵢaᵢyᵢxᵢ = 0. It is 0 for
    separable classes, and can equal ν_max. It is found from above, to about 1e-8; classes that only a slab
    thinner than a millionth of the columns' spread can part count as overlapping.
    """
    data = Data.of(X, y, sample_weight)
    return _linear_nu_min(data), nu_max(data)


def nu_max(data: Data) -> float:
    return min(2 * float(data.masses.min()), 1.0)


def resolution(problem: Problem) -> float:
    """The distance below which a ν-SVM's hulls count as meeting, although a solver has not made them meet.

    A kernel gives squared distances, to about 1e-16, and a distance d to a relative 1e-16/d². Below 1e-4
    of the rows' spread that is too coarse to certify, and the classifier is rounding noise soon after.
    """
    return 0.0 if problem._gram is None or problem._gram.indefinite else 1e-4 * problem._spread


def hulls_meet(problem: Problem, solution: Solution) -> bool:
    return solution.overlap or (solution.distance or 0.0) < resolution(problem)


def nu_min(problem: Problem) -> float:
    """ν_min of a ν-SVM problem whose hulls meet. With a kernel, a ν at which they have just parted."""
    assert isinstance(problem.loss, NuHinge)
    found = (
        _linear_nu_min(problem._data) if problem._gram is None else _kernel_nu_min(problem, problem.loss.nu)
    )
    return min(max(found, problem.loss.nu), nu_max(problem._data))


def _kernel_nu_min(problem: Problem, known: float) -> float:
    """A C-SVM is the ν-SVM at ν = Σ αᵢ, with hulls 2‖v‖/ν apart. Its penalty falls until they are near."""
    gram, goal = problem._gram, resolution(problem)
    assert gram is not None
    if not goal:
        return nu_max(problem._data)
    signs, penalty, solution = problem._rows.whole("A kernel").y, 1e-5 * problem._spread**2, None
    for _ in range(8):
        machine = problem.replace(loss=Hinge(), penalty=penalty, fit_margin=False)
        solution = solve_quietly(machine, tol=1e-3, start=solution)
        signed, nu = signs * solution.alpha[gram.numbers], float(solution.alpha.sum())
        distance = 2 * np.sqrt(abs(signed @ gram.dot(signed))) / nu
        # The work grows as the hulls close in. Unless a factor of K takes over, the search stops short.
        laborious = solution.n_iter > 20 + len(gram) / 200 and not gram.singular
        if distance <= 2 * goal or nu <= known or laborious:
            break
        penalty *= np.clip((goal / distance) ** 1.3, 0.01 if gram.singular else 0.1, 0.3)
    return nu


def _linear_nu_min(data: Data) -> float:
    """The dual of ν_min's LP is the least mean hinge loss. Rescaling a column does not change it."""
    rows, moments, _ = data.centered
    factors = 1 / np.sqrt(np.where(moments.variance > 0, moments.variance, np.inf))
    standardized = replace(data, rows=rows.mapped(partial(scale_columns, factors=factors)))
    problem = Problem._on(standardized, None, Hinge(), radius=1e6, fit_margin=False)
    value = solve_quietly(problem, tol=1e-8).primal_value
    return min(value, nu_max(data)) if value > 1e-12 else 0.0
