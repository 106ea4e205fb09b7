"""The plane that a picture shows, and the exact shadows of convex sets on it."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from dualsets._sets.convex import ConvexSet, check_sets
from dualsets._sets.family import UncertaintySet
from dualsets._utils.types import Array, Index, Matrix
from dualsets.plot._axes import axes, color, legend, scatter

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_POINTS = 2000
_MAX_VERTICES = 300
# An outline is refined until it is within this share of the shadow's width and height.
_ACCURACY = 1e-3
# The principal directions of sets are those of this many support points of each.
_PROBES = 32


def sets(
    family: UncertaintySet | ConvexSet | Sequence[ConvexSet],
    levels: Iterable[float] | None = None,
    ax: "Axes | None" = None,
) -> "Axes":
    """Draw the nested sets U[c] of one class at these levels, over its rows (2,000 of them at most).

    In place of a family and its levels, it takes any `ConvexSet`, or a list of them. Above two dimensions,
    these are the sets' exact shadows on the first two principal directions: of the class, or of the sets.
    """
    if not isinstance(family, UncertaintySet):
        listed = list(family) if isinstance(family, Sequence) and family else [family]
        return _fixed_sets(listed, levels, ax)
    if levels is None:
        raise TypeError("A family has a set at each level. Give some, as in plot.sets(family, [0.5, 1]).")
    chosen = sorted(levels) if np.iterable(levels) else [levels]
    nested, cloud = [family[level] for level in chosen], family._cloud
    rows = cloud.rows[thin(np.arange(len(cloud)))]
    plane, names = principal_plane(rows)
    ax, points = axes(ax), rows @ plane + cloud.origin @ plane
    for rank in reversed(range(len(nested))):
        shade = 0.1 + 0.25 * (1 - rank / len(nested))
        draw_shadow(ax, outline(nested[rank], plane), color(1), shade, f"c = {chosen[rank]:.4g}")
    scatter(ax, points, 1, family._label, len(points))
    frame(ax, points, names)
    return ax


def _fixed_sets(listed: list[Any], levels: object, ax: "Axes | None") -> "Axes":
    listed = check_sets(*listed)
    directions = np.random.default_rng(0).standard_normal((_PROBES, listed[0].dimension))
    if levels is not None:
        raise TypeError("Only an UncertaintySet has levels. Leave them out, and pass any axes as ax=.")
    plane, names = principal_plane(np.array([U.support_point(d) for U in listed for d in directions]))
    outlines, ax = [outline(U, plane) for U in listed], axes(ax)
    for U, vertices in zip(listed, outlines, strict=True):
        name = " + ".join(type(term).__name__ for term in U._terms)
        # The first two have the colours of the positive and the negative class.
        code = len(ax.patches) ^ (len(ax.patches) < 2)
        draw_shadow(ax, vertices, color(code), 0.25, name)
    frame(ax, np.vstack(outlines), names)
    return ax


def thin(index: Index) -> Index:
    """As many of a class's rows as a picture can show."""
    if len(index) <= _MAX_POINTS:
        return index
    return np.sort(np.random.default_rng(0).choice(index, _MAX_POINTS, replace=False))


def principal_plane(rows: Matrix, columns: Any = None, coef: Array | None = None) -> tuple[Array, list[str]]:
    """Two orthonormal directions as columns, and their names.

    Up to two dimensions they are the coordinates, and one alone lies along the horizontal axis. Above, they
    are those in which the rows vary most, but the first is along any `coef`.
    """
    if (dimension := rows.shape[1]) <= 2:
        names = ["x₁", "x₂"][:dimension] if columns is None else [str(name) for name in columns[:2]]
        return np.eye(dimension, 2), [*names, ""][:2]
    if coef is not None and coef.any():
        first, names = coef / np.linalg.norm(coef), ["along w", "principal direction across w"]
    else:
        first, names = principal_direction(rows), ["first principal direction", "second principal direction"]
    return np.stack([first, principal_direction(rows, first)], axis=1), names


def principal_direction(X: Matrix, across: Array | None = None) -> Array:
    """The unit direction in which the rows vary most, among those orthogonal to the unit vector `across`."""
    fixed = np.empty((X.shape[1], 0)) if across is None else across[:, None]

    def orthonormal(directions: Array) -> Array:
        return np.linalg.qr(np.hstack([fixed, directions]))[0][:, fixed.shape[1] :]

    def centered_scores(directions: Array) -> Array:
        scores = X @ directions
        return scores - scores.mean(axis=0)

    # Subspace iteration needs only products with X, so sparse rows stay sparse.
    basis = orthonormal(np.random.default_rng(0).standard_normal((X.shape[1], 6)))
    for _ in range(10):
        basis = orthonormal(X.T @ centered_scores(basis))
    direction = basis @ np.linalg.svd(centered_scores(basis), full_matrices=False)[2][0]
    return direction * np.sign(direction[np.abs(direction).argmax()])


def outline(U: ConvexSet, plane: Array) -> Array:
    """The vertices, anticlockwise, of U's shadow {z·plane : z in U}. Each is the shadow of a support point.

    An edge is split at the support point of its normal until that lies on it, so corners come out exactly.
    """

    def vertex(normal: Array) -> Array:
        return U.support_point(plane @ normal) @ plane

    done = [vertex(np.array([1.0, 0.0]))]
    waiting = [done[0], *(vertex(np.array(normal)) for normal in ([0.0, -1.0], [-1.0, 0.0], [0.0, 1.0]))]
    extent = np.ptp(waiting, axis=0) + 1e-12 * np.abs(waiting).max()
    while waiting:
        edge = waiting[-1] - done[-1]
        normal = np.array([edge[1], -edge[0]]) / (np.abs(edge).max() or 1.0)
        if normal.any() and len(done) + len(waiting) < _MAX_VERTICES:
            beyond = vertex(normal)
            if normal @ (beyond - done[-1]) > _ACCURACY * np.linalg.norm(normal * extent):
                waiting.append(beyond)
                continue
        done.append(waiting.pop())
    return np.array(done)


def draw_shadow(ax: "Axes", vertices: Array, color: str, shade: float, label: str = "") -> None:
    ax.fill(*vertices.T, facecolor=(color, shade), edgecolor=color, lw=1.1, zorder=2, label=label)
    if not np.ptp(vertices, axis=0).any():
        ax.plot(*vertices[0], "o", color=color, ms=4)


def frame(ax: "Axes", points: Array, names: list[str]) -> None:
    """Name the axes and add the legend. Distances are drawn true, unless that would flatten the rows."""
    spreads = points.std(axis=0)
    if 0 < spreads.max() < 5 * spreads.min():
        ax.set_aspect("equal", adjustable="datalim")
    ax.set_xlabel(names[0], parse_math=False)
    ax.set_ylabel(names[1], parse_math=False)
    if not names[1]:
        ax.set_yticks([])
    legend(ax)
