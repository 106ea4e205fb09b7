"""From the decision functions of a scheme's problems to the `Scores` that predict with them all."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from dualsets._estimators.schemes import Pairs, Scheme
from dualsets._estimators.scores import Scores
from dualsets._estimators.votes import pairing
from dualsets._kernels.functions import Kernel
from dualsets._model.functions import Function, KernelFunction, LinearFunction, on_one_kernel
from dualsets._utils.types import Array, Index, Matrix


@dataclass(frozen=True)
class PairFit:
    """A problem's decision function, positive for its second class, and its fitted attributes by name."""

    function: Function
    attributes: dict[str, Any] = field(default_factory=dict)


def joined_scores(scheme: Scheme, functions: list[Any]) -> Scores:
    """From a function for each problem."""
    if isinstance(functions[0], LinearFunction):
        parts: list[tuple[Function, Index]] = [(LinearFunction.stack(functions), np.arange(len(functions)))]
        return Scores(parts, np.array([f.intercept for f in functions]), len(scheme.training.classes))
    functions = on_one_kernel(functions)
    lines = (
        np.concatenate([f.weights for f in functions]),
        np.concatenate([f.numbers for f in functions]),
        np.cumsum([0, *(len(f.weights) for f in functions)]),
    )
    weights = sparse.csr_array(lines, (len(functions), scheme.training.X.shape[0]))
    return expansion_scores(scheme, functions[0].kernel, weights, np.array([f.intercept for f in functions]))


def expansion_scores(scheme: Scheme, kernel: Kernel, weights: Matrix, intercepts: Array) -> Scores:
    """From a sparse line of weights over the rows for each problem.

    Each support vector meets new rows once, for all the problems that it is in.
    """
    training, numbers = scheme.training, np.unique(weights.indices).astype(np.intp)
    n_classes, parts = len(training.classes), list[tuple[Function, Index]]()
    groups = [(numbers, np.arange(len(intercepts)))]
    if isinstance(scheme, Pairs):
        codes = training.codes[numbers]
        groups = [(numbers[codes == code], met) for code, met in enumerate(pairing(n_classes).meets)]
    for own, columns in groups:
        block = np.ascontiguousarray(weights[columns][:, own].toarray().T)
        points = kernel._points(training.X, own)
        parts.append((KernelFunction(kernel, points, own, block, 0.0, training.X.shape[1]), columns))
    return Scores(parts, intercepts, n_classes)
