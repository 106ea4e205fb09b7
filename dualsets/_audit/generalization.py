"""A bound on the error on new rows: the exact binomial one of Clopper and Pearson (Biometrika, 1934)."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import beta

from dualsets._audit.radii import audit, mistakes
from dualsets._norms import dual_of
from dualsets._rows.subgroups import subgroup_codes
from dualsets._utils.scoring import not_a_scorer
from dualsets._utils.validation import check_number


@not_a_scorer
def error_bound(
    classifier: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    confidence: float = 0.95,
    radius: float = 0,
    norm: float = 2,
    subgroups: object = None,
) -> float:
    """A number that the error on new rows stays below, with this confidence.

    With k bad rows among m, it is the `confidence` quantile of Beta(k + 1, m − k).

    Parameters
    ----------
    classifier
        Anything with `predict`, or a `Solution`. With a radius, one that `certified_radius` takes.
    X, y
        Held-out rows, drawn independently as new ones will be, and used neither to fit nor to choose it.
    confidence : float, between 0 and 1
    radius, norm
        A row counts as wrong if a move this long can make it so.
    subgroups : a label, or a row of labels, for each row, optional
        Bound the error of the worst of these groups. Each of G is given the risk (1 − confidence)/G.
    """
    if not (isinstance(confidence, Real) and 0 < confidence < 1):
        raise ValueError(f"confidence must be a number between 0 and 1, such as 0.95, got {confidence!r}.")
    dual_of(norm, "norm")
    if check_number("radius", radius, allow_low=True):
        bad = audit(classifier, X, y, norm)[0] <= radius
    else:
        bad = mistakes(classifier, X, y)
    codes = np.zeros(len(bad), np.intp) if subgroups is None else subgroup_codes(subgroups, len(bad))
    sizes, counts = np.bincount(codes), np.bincount(codes, bad)
    if (counts == sizes).any():
        return 1.0
    return float(beta.isf((1 - float(confidence)) / len(sizes), counts + 1, sizes - counts).max())
