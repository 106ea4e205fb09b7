"""From a pair of uncertainty sets to their loss."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from dualsets._losses.base import Loss, Tabulated
from dualsets._rows.source import Data
from dualsets._utils.types import Array


def loss_from_sets(
    h_positive: Callable[[Array], float],
    h_negative: Callable[[Array], float],
    X: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
) -> Loss:
    """The loss that revises the sets {z : h±(z) ≤ c}, as in Kanamori, Takeda and Suzuki (2013), section 4.2.

    ::

        ℓ*(a) = Σ± [h±(a·P±·μ±) − h±(0)]   for a ≥ 0

    with the classes' weights P± and means μ±. The greater label is the positive class. Each h takes one
    point z and returns a number; it must be convex, finite at 0, and grow faster than a line.

    Only the rays from the origin through the class means are read. So the loss depends on where the origin
    is, and its own sets (`UncertaintySet`) are a revision of the given ones, not the same sets. See
    `Loss.from_conjugate` for its accuracy. Its z axis stretches with the sets, and an estimator's
    radius="scale" allows for that.
    """
    data = Data.of(X, y, sample_weight)
    sides = list(zip((h_positive, h_negative), data.masses[:, None] * data.moments.class_means, strict=True))
    for name, (h, ray) in zip(("h_positive", "h_negative"), sides, strict=True):
        at_origin = np.asarray(h(np.zeros_like(ray)) if callable(h) else np.nan, dtype=float)
        if at_origin.size != 1 or not np.isfinite(at_origin).all():
            raise ValueError(
                f"{name} must be a function from one point of {len(ray)} coordinates to one number, and be "
                "finite at the origin."
            )
    if np.all(np.abs(data.moments.class_means) <= 1e-12 * np.sqrt(data.moments.variance)):
        raise ValueError("Both class means are at the origin, where the sets give no loss. Shift the rows.")
    offset = sum(np.asarray(h(np.zeros_like(ray))).item() for h, ray in sides)

    def conjugate(a: float) -> float:
        return sum(np.asarray(h(float(a) * ray)).item() for h, ray in sides) - offset

    try:
        loss = Tabulated.of(conjugate, (0, np.inf), None)
    except ValueError as error:
        raise ValueError(
            f"These sets give no loss through the conjugate Σ± [h±(a·P±·μ±) − h±(0)]. {error}"
        ) from error
    # TruncatedQuadratic's slope goes from 1 to 3 over one unit of z.
    width = float(np.ptp(loss._point(np.minimum([1.0, 3.0], loss.conjugate_domain[1]))))
    return replace(loss, _score_unit=width if width > 1e-9 * abs(loss._saturation[0]) else 1.0)
