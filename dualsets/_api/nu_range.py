"""The useful range of ν."""

from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from dualsets._api.solve import solve_quietly
from dualsets._certificate.solution import Solution
from dualsets._losses.piecewise import Hinge, NuHinge
from dualsets._model.spaces import KernelSpace
from dualsets._model.spec import Spec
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


def hulls_meet(spec: Spec, solution: Solution) -> bool:
    return solution.overlap or (solution.distance or 0.0) < spec.space.resolution


def nu_min(spec: Spec) -> float:
    """ν_min of a ν-SVM problem whose hulls meet. With a kernel, a ν at which they have just parted."""
    assert isinstance(spec.loss, NuHinge)
    found = (
        _kernel_nu_min(spec, spec.loss.nu)
        if isinstance(spec.space, KernelSpace)
        else _linear_nu_min(spec.data)
    )
    return min(max(found, spec.loss.nu), nu_max(spec.data))


def _kernel_nu_min(spec: Spec, known: float) -> float:
    """A C-SVM is the ν-SVM at ν = Σ αᵢ, with hulls 2‖v‖/ν apart. Its penalty falls until they are near."""
    gram, goal = spec.space.gram, spec.space.resolution
    if not goal:
        return nu_max(spec.data)
    signs, penalty, solution = spec.space.block.y, 1e-5 * spec.space.spread**2, None
    for _ in range(8):
        machine = Spec.of(spec.data, gram, Hinge(), penalty=penalty, fit_margin=False)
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
    data = data.narrow
    rows, moments, _ = data.centered
    factors = 1 / np.sqrt(np.where(moments.variance > 0, moments.variance, np.inf))
    standardized = replace(data, rows=rows.mapped(partial(scale_columns, factors=factors)))
    spec = Spec.of(standardized, None, Hinge(), radius=1e6, fit_margin=False)
    value = solve_quietly(spec, tol=1e-8).primal_value
    return min(value, nu_max(data)) if value > 1e-12 else 0.0
