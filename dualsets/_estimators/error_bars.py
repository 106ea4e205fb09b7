"""An estimator's `perturbation` and its fit's `error_bars`, as a problem's radii."""

from typing import Any

import numpy as np

from dualsets._model.perturbations import check_radii
from dualsets._utils.types import Matrix
from dualsets._utils.validation import check_number


def stated_radii(estimator: Any, error_bars: Any, shape: tuple[int, int]) -> float | Matrix | None:
    """The product of whichever of the two are given, for an X of this shape. None if no row can move."""
    if (factor := estimator.perturbation) is not None:
        if hasattr(factor, "__len__") and not isinstance(factor, str):
            raise ValueError(
                "An estimator's perturbation must be one number. Pass an array as fit(X, y, error_bars=...), "
                "which cross-validation splits with the rows."
            )
        factor = check_number("perturbation", factor, allow_low=True)
    if error_bars is None:
        return factor or None
    _check_order(getattr(error_bars, "columns", ()), getattr(estimator, "feature_names_in_", ()))
    radii = check_radii("error_bars", error_bars, shape)
    radii = radii if factor in (None, 1) else factor * radii
    return radii if radii.max() else None


def _check_order(names: Any, features: Any) -> None:
    """Columns are matched by place, so X's own names in other places are a mistake."""
    if set(names) == set(features) and not np.array_equal(names, features):
        raise ValueError(
            "error_bars has X's columns in another order. Put them in the same, as in error_bars[X.columns]."
        )
