"""An estimator's `perturbation` and its fit's `error_bars`, as a problem's radii."""

from typing import Any

from dualsets._estimators.training import Training
from dualsets._model.perturbations import check_radii
from dualsets._utils.types import Matrix
from dualsets._utils.validation import check_number


def stated_radii(estimator: Any, error_bars: Any, training: Training) -> float | Matrix | None:
    """The product of whichever of the two are given. None if no row can move."""
    if (factor := estimator.perturbation) is not None:
        if hasattr(factor, "__len__") and not isinstance(factor, str):
            raise ValueError(
                "An estimator's perturbation must be one number. Pass an array as fit(X, y, error_bars=...), "
                "which cross-validation splits with the rows."
            )
        factor = check_number("perturbation", factor, allow_low=True)
    if error_bars is None:
        return factor or None
    radii = check_radii("error_bars", error_bars, training.X.shape, training.schema)
    radii = radii if factor in (None, 1) else factor * radii
    return radii if radii.max() else None
