"""What `MPMClassifier`'s kappa asks for, and whether the ellipsoids leave room for it."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from dualsets._estimators.pairwise import name_pair
from dualsets._solvers.mpm import variants
from dualsets._solvers.mpm.coordinates import Coordinates
from dualsets._solvers.mpm.ellipsoids import rate
from dualsets._solvers.settings import Settings
from dualsets._utils.errors import OverlapWarning, warn
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number

# Ellipsoids that meet are shrunk to this share of the size at which they touch.
_SHRINK = 0.99
# Radii within this share of a limit count as at it.
_AT_LIMIT = 1e-7


@dataclass(frozen=True, eq=False)
class Request:
    """A kind of MPM, and its radii (κ₊, κ₋), with NaN for each that the fit is to find."""

    kind: Literal["classical", "biased", "minimum error", "maximum margin"]
    radii: Array

    @classmethod
    def of(cls, kappa: object) -> "Request":
        if isinstance(kappa, str) and kappa == "min_error":
            return cls("minimum error", np.full(2, np.nan))
        pair = np.array(kappa if is_pair(kappa) else [kappa, kappa], dtype=object)
        if pair.shape != (2,) or any(isinstance(k, str) and k != "max" for k in pair):
            raise ValueError(
                'kappa must be "max", "min_error", a number, or a pair (positive, negative) of numbers or '
                f'"max", got {kappa!r}.'
            )
        radii = np.array(
            [np.nan if isinstance(k, str) else check_number("kappa", k, allow_low=True) for k in pair]
        )
        free = np.isnan(radii)
        return cls("classical" if free.all() else "biased" if free.any() else "maximum margin", radii)


def is_pair(kappa: object) -> bool:
    return isinstance(kappa, tuple | list) or getattr(kappa, "ndim", 0) > 0


def attainable(coordinates: Coordinates, side: int, radius: float, tol: float, labels: np.ndarray) -> float:
    """The radius that biased MPM holds for one side. It is a promise, so one that is too large is refused."""
    if radius > (limit := coordinates.frontier.limit(side)):
        limit = _limit(coordinates, side, tol)
    if radius > limit * (1 + _AT_LIMIT):
        label = labels.tolist()[1 - side]
        raise ValueError(
            f"No boundary between {name_pair(labels)} gives class {label!r} a worst-case "
            f"accuracy of {rate(radius):.6g} (kappa = {radius:.6g}). The largest that can be met is "
            f"{rate(limit):.6g} (kappa = {limit:.8g}), where the other class's is 0. Ask for less, lower "
            "ridge, or try a nonlinear kernel."
        )
    return min(radius, limit)


def _limit(coordinates: Coordinates, side: int, tol: float) -> float:
    """The radius at which one side's ellipsoid has grown to the other mean."""
    if coordinates.truncated:
        variant = partial(variants.biased, side=side, other=0.0)
        coordinates = variants.solve(variant, coordinates, Settings(tol)).coordinates
    return coordinates.frontier.limit(side)


def parted(
    classical: variants.Answer, radii: Array, tol: float, on_overlap: str, labels: np.ndarray
) -> Array:
    """The radii of maximum-margin MPM, shrunk as `on_overlap` says if the ellipsoids meet."""
    coordinates, kappa_max = classical.coordinates, classical.bounds.lower
    if radii.max() * (1 + _AT_LIMIT) < kappa_max:
        return radii
    shape, limit = radii / radii.max(), kappa_max
    if not shape.all():
        limit = _limit(coordinates, int(shape.argmax()), tol)
    elif shape.min() < 1:
        limit = variants.solve(
            partial(variants.classical, shape=shape), coordinates, Settings(tol)
        ).bounds.lower
    if radii.max() * (1 + _AT_LIMIT) < limit:
        return radii

    def text(size: float) -> str:
        return "({:.6g}, {:.6g})".format(*(size * shape)) if shape.min() < 1 else f"{size:.6g}"

    report_overlap(
        f"The ellipsoids of {name_pair(labels)} overlap at kappa={text(radii.max())}: "
        f'they touch at {text(limit)}. Choose a smaller kappa, or "max" (kappa_max = {kappa_max:.6g}).',
        f"Fitted at kappa_ = {text(_SHRINK * limit)}.",
        on_overlap,
    )
    return _SHRINK * limit * shape


def report_overlap(cause: str, outcome: str, on_overlap: str) -> None:
    if on_overlap == "raise":
        raise ValueError(cause)
    warn(f"{cause} {outcome}", OverlapWarning)
