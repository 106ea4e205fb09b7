"""Certified accuracy against the size of the attack."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._audit.radii import audit
from dualsets.plot._axes import axes, color, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A curve of more rows than this is drawn through every so many of them, and never above the true one.
_MAX_STEPS = 2000
# The axis ends a little past the radius that spoils this share of some classifier's rows.
_SHOWN, _ROOM = 0.98, 1.1


def robustness(
    classifiers: Mapping[Any, Any], X: ArrayLike, y: ArrayLike, ax: "Axes | None" = None, *, norm: float = 2
) -> "Axes":
    """Draw, for each named classifier, the share of the rows that no move shorter than a radius makes wrong.

    A curve starts at the plain accuracy. It is exact or a lower bound, as the radii of `certified_radius`
    are, whose classifiers and `norm` it takes.
    """
    if not isinstance(classifiers, Mapping) or not classifiers:
        raise TypeError('Expected the classifiers by name, as in {"SVM": model}.')
    audits = {name: audit(classifier, X, y, norm) for name, classifier in classifiers.items()}
    finite = [radii[np.isfinite(radii)] for radii, _ in audits.values()]
    end = _ROOM * max((np.quantile(radii, _SHOWN) for radii in finite if len(radii)), default=0.0) or 1.0
    ax = axes(ax)
    for name, (radii, wrong) in audits.items():
        ordered = np.sort(radii[~wrong])
        steps = ordered[np.isfinite(ordered)]
        thinned = steps[:: len(steps) // _MAX_STEPS + 1]
        steps = np.unique(np.r_[0.0, thinned, steps[-1:], _ROOM * steps[-1:], end])
        safe = (len(ordered) - np.searchsorted(ordered, steps)) / len(radii)
        ax.step(steps, safe, where="pre", color=color(len(ax.lines)), label=literal(name))
    ax.set(xlim=(0, end), ylim=(0, 1.02), ylabel="certified accuracy")
    ax.set_xlabel(f"radius of the move, in ℓ{ {1.0: '₁', 2.0: '₂', np.inf: '∞'}[norm] }")
    legend(ax)
    return ax
