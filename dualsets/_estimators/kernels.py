"""An estimator's kernel."""

from typing import Any

from dualsets._estimators.training import Training
from dualsets._kernels.functions import Kernel
from dualsets._kernels.names import NAMES, kernel_on
from dualsets._rows.schema import FLOATS, Schema
from dualsets._utils.reuse import reused
from dualsets._utils.validation import check_choice


def training_kernel(estimator: Any, training: Training) -> Kernel | None:
    """`kernel_of` on a training set, whose class weights have no say in the width."""
    return kernel_of(estimator, training.X, training.sample_weight, training.schema)


def kernel_of(estimator: Any, X: Any, weights: Any, schema: Schema = FLOATS) -> Kernel | None:
    """The kernel that an estimator's `kernel`, `gamma`, `degree` and `coef0` describe. None is linear."""
    if not callable(estimator.kernel):
        check_choice("kernel", estimator.kernel, NAMES)
    settings = [getattr(estimator, name, None) for name in ("kernel", "gamma", "degree", "coef0")]
    return reused("kernel", lambda: kernel_on(X, weights, schema, *settings), X, weights, schema, *settings)


def is_linear(kernel: Any) -> bool:
    """Whether an estimator's `kernel` is the linear one."""
    return not callable(kernel) and check_choice("kernel", kernel, NAMES) == "linear"
