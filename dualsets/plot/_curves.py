"""A loss and its conjugate."""

from typing import TYPE_CHECKING, Any

import numpy as np

from dualsets._losses.base import Loss
from dualsets._losses.check import require_valid
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number
from dualsets.plot._axes import axes, legend, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LIMITS = (-3.0, 1.5)
_ZERO_ONE = "0-1 loss"


def loss(
    loss: Loss, ax: "Axes | None" = None, *, limits: tuple[float, float] = _LIMITS, **style: Any
) -> "Axes":
    """Draw ℓ(z) over the 0-1 loss, for violations z = ρ − y·f(x) within `limits`.

    `style` goes to `ax.plot`, as in `color="red"` or `label="mine"`.
    """
    require_valid(loss)
    style.setdefault("label", literal(repr(loss)))
    z, ax = _grid(limits), axes(ax)
    if all(line.get_label() != _ZERO_ONE for line in ax.lines):
        ax.step(z, 1.0 * (z >= 0), where="post", color="0.55", linewidth=1, linestyle="--", label=_ZERO_ONE)
    ax.plot(z, loss(z), **style)
    ax.set(xlabel="z = ρ − y f(x)", ylabel="ℓ(z)")
    legend(ax)
    return ax


def conjugate(
    loss: Loss, ax: "Axes | None" = None, *, limits: tuple[float, float] | None = None, **style: Any
) -> "Axes":
    """Draw ℓ*(a) = sup_z (a·z − ℓ(z)). A dot and a dotted wall mark an end of its domain: beyond, it is ∞.

    `limits` defaults to the domain, or where that has no end to the slopes that `plot.loss` shows.
    `style` goes to `ax.plot`.
    """
    require_valid(loss)
    style.setdefault("label", literal(repr(loss)))
    domain = np.array(loss.conjugate_domain, dtype=float)
    if limits is None:
        slopes = loss.derivative(np.array(_LIMITS))
        low, high = np.where(np.isfinite(domain), domain, [slopes[0], max(slopes[1], 4.0)])
        limits = low, high if high > low else low + 1
    a, ax = np.unique(_grid(limits).clip(*domain)), axes(ax)
    (line,) = ax.plot(a, loss.conjugate(a), **style)
    ends = domain[np.isin(domain, a)]
    ax.plot(ends, loss.conjugate(ends), "o", color=line.get_color(), markersize=3.5)
    for end in ends:
        ax.axvline(end, color=line.get_color(), linewidth=0.8, linestyle=":")
    ax.set(xlabel="a", ylabel="ℓ*(a)")
    legend(ax)
    return ax


def _grid(limits: tuple[float, float]) -> Array:
    if np.shape(limits) != (2,):
        raise ValueError(f"limits must be a pair (low, high), got {limits!r}.")
    low = check_number("The lower limit", limits[0], low=-np.inf)
    return np.linspace(low, check_number("The upper limit", limits[1], low=low), 901)
