"""The ridge that MPM adds to each class's covariance."""

from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from dualsets._rows.distinct import count_by_class
from dualsets._rows.matrix import scale_columns
from dualsets._rows.source import Data
from dualsets._utils.types import Array
from dualsets._utils.validation import check_number

Ridge: TypeAlias = float | Literal["auto"]

# A column vanishes beside one whose variance is greater by this factor.
_VANISHING = 1e60


def check_ridge(ridge: object) -> Ridge:
    if not isinstance(ridge, str):
        return check_number("ridge", ridge, high=1e30, allow_low=True)
    if ridge != "auto":
        raise ValueError(f'ridge must be "auto" or a number, got {ridge!r}.')
    return "auto"


def noise_shares(counts: Array) -> Array:
    """The ridges (ρ₊, ρ₋) of "auto" for classes of m± rows, as shares of the rows' total variance V.

    In many dimensions a class's mean is off by √(V/m±), in a direction of its own. Along the difference of
    the two errors, whose length is √(V/m₊ + V/m₋), the means have thus moved apart by √ρ₊ and √ρ₋, with

        ρ± = V/m±² / (1/m₊ + 1/m₋).

    These ridges give that distance back at κ = 1. So noise alone claims an accuracy of 1/2, and the boundary
    falls where new rows do, however rare a class is.
    """
    return counts**-2.0 / (1 / counts).sum(axis=-1, keepdims=True)


def column_units(variance: Array) -> Array:
    """What "auto" shares the ridge by: each column's variance, and more than that if it vanishes."""
    return np.where(
        variance > 0, np.maximum(variance, variance.max(axis=-1, keepdims=True) / _VANISHING), 0.0
    )


def ridges_and_units(variance: Array, counts: Array) -> tuple[Array, Array]:
    """Those of "auto", for one pair of classes or a line for each of many. Their product is what is added."""
    units = column_units(variance)
    varying = np.sum(variance / np.where(variance > 0, units, 1.0), axis=-1, keepdims=True)
    return varying * noise_shares(counts), units


def count_rows(data: Data) -> Array:
    """Each class's distinct rows, whatever the columns' units."""
    rows, moments, _ = data.centered
    units = np.sqrt(np.where(moments.variance > 0, moments.variance, np.inf))
    return np.array(count_by_class(rows.mapped(partial(scale_columns, factors=1 / units))))
