"""Any loss's conjugate as a table of quadratic pieces, which compiled code can minimize."""

from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from dualsets._losses.base import Loss
from dualsets._utils.types import Array
from dualsets._utils.validation import read_only


class Pieces(NamedTuple):
    """From `low` to `high`, ℓ*(a) has the slope z + bend·(a − anchor). `value` is ℓ*(anchor).

    The table is exact for a piecewise quadratic loss. For another, minimizing it leaves a gap near 1e-10,
    which the certificate, using the loss itself, includes.
    """

    low: Array
    high: Array
    anchor: Array
    z: Array
    bend: Array
    value: Array


_BEND = Pieces._fields.index("bend")


def table_of(loss: Loss) -> Array:
    """A line for each piece, with the fields of `Pieces`."""
    return loss._remember("pieces", partial(_shared_table if loss._fixed else _tabulate, loss))


def is_box(table: Array) -> bool:
    """Whether the conjugate is one straight piece, as a hinge's is."""
    return len(table) == 1 and not table[0, _BEND]


@lru_cache(maxsize=16)
def _shared_table(loss: Loss) -> Array:
    """A built-in loss's, which serves all that are equal to it."""
    return read_only(_tabulate(loss))


def _tabulate(loss: Loss) -> Array:
    graph, (low, high) = loss._graph, loss.conjugate_domain
    near = np.abs(graph.a[np.abs(graph.z) <= max(1, np.abs(graph.z).min())])
    unit = near.max() or np.abs(graph.a[graph.a != 0]).min()
    usable = (np.abs(graph.a) <= 1e13 * unit) & (np.abs(graph.z) <= 1e13)
    z, a = graph.z[usable], graph.a[usable]
    # Slopes within rounding of an end of the domain are that end.
    a = np.where(a - low <= 1e-12 * unit, low, np.where(high - a <= 1e-12 * unit, high, a))
    rising = np.flatnonzero(np.diff(a) > 0)
    anchor, widths, rises, z = a[rising], np.diff(a)[rising], np.diff(z)[rising], z[rising]
    # The values are summed outwards from the anchor nearest 0, so that they agree with the slopes.
    areas, base = (widths * (z + rises / 2))[:-1], int(np.abs(anchor).argmin())
    sums = np.concatenate([-areas[:base][::-1].cumsum()[::-1], [0.0], areas[base:].cumsum()])
    edges = np.concatenate([[low], anchor[1:], [high]])
    value = loss.conjugate(anchor[base]) + sums
    return np.column_stack(Pieces(edges[:-1], edges[1:], anchor, z, rises / widths, value))
