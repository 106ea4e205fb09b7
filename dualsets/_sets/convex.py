"""The contract of a set: it is its support point, and the rest is derived, sums of sets included."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dualsets._norms import L2
from dualsets._sets.nearest import Approach, euclidean_steps
from dualsets._utils.numerics import EPS
from dualsets._utils.storage import Stored
from dualsets._utils.types import Array, Expression
from dualsets._utils.validation import LARGEST, check_number

# A set whose dimension nothing states is tried on directions up to this long.
_LONGEST_PROBE = 10_000


class ConvexSet(Stored, ABC):
    """A closed, bounded, non-empty convex set U of points that have `dimension` coordinates.

    A new set writes `support_point`. Its `support`, `contains`, sums `U + V`, pictures and `minimum_distance`
    to any other set follow from that. For CVXPY it also writes `constraints`, from which `support_expression`
    follows. Unless it states `dimension`, that is taken from what it meets, or from its support points.
    """

    dimension: int
    # Makes an array plus a set call __radd__.
    __array_ufunc__ = None

    @abstractmethod
    def support_point(self, direction: ArrayLike) -> Array:
        """A point z of U at which direction·z is greatest. For the direction 0, some point of U."""

    def support(self, direction: ArrayLike) -> float:
        """The support function: the maximum of direction·z over U."""
        (U,) = check_sets(self, width=np.size(direction))
        direction = check_vector("direction", direction, U.dimension)
        return float(direction @ U.support_point(direction))

    def contains(self, z: ArrayLike, *, tol: float = 1e-7) -> bool:
        """Whether z is in U, or no further from it than `tol` times its size.

        The size is the RMS distance from their mean of the points that U is made from. For an ellipsoid it
        is the root of the sum of the squared semi-axes, for a ball its largest radius, and for a sum the sum
        of the terms' sizes.
        """
        (U,) = check_sets(self, width=np.size(z))
        z = check_point(z, U.dimension)
        tolerance = check_number("tol", tol, allow_low=True) * U._size
        rounding = 1e-13 * U._size + 4 * EPS * float(np.linalg.norm(z))
        return U._within(z - U._origin, tolerance + rounding)

    def constraints(self, z: Expression) -> list[Any]:
        """CVXPY constraints that hold exactly when z, an affine expression of shape (dimension,), is in U."""
        raise NotImplementedError(
            f"{type(self).__name__} has no CVXPY form. Add the method constraints(self, z) to its class."
        )

    def support_expression(self, w: Expression) -> Expression:
        """The maximum of w·z over U, as a convex CVXPY expression of an affine w of shape (dimension,).

        So `U.support_expression(w) <= t` says that w·z ≤ t for every z in U.
        """
        import cvxpy as cp

        (U,) = check_sets(self, width=w.size if isinstance(w, cp.Expression) else len(w))
        w = check_expression("w", w, (U.dimension,))
        if not w.is_affine():
            raise ValueError("w must be an affine expression, or its support function need not be convex.")
        if not w.variables():
            constant = not w.parameters()
            return (
                cp.Constant(self.support(w.value))
                if constant
                else cp.CallbackParam(lambda: self.support(w.value))
            )
        return np.broadcast_to(U._origin, w.shape) @ w + U._support_expression(w)

    def __add__(self, other: "ConvexSet") -> "ConvexSet":
        """The Minkowski sum {u + v : u in U, v in V}."""
        return Sum(self, other)

    def __radd__(self, other: Any) -> "ConvexSet":
        # The built-in `sum` starts from 0.
        return self if type(other) is int and not other else self + other

    # Inside the library, points are measured from `_origin`, so that a set far from 0 keeps its digits.

    _origin: Any = 0.0

    @property
    def _terms(self) -> tuple["ConvexSet", ...]:
        """The sets that this is the sum of."""
        return (self,)

    def _extreme(self, direction: Array) -> Array:
        """The support point, from `_origin`, of a direction of ordinary length or of 0."""
        # Any point serves for 0, so a user's formula is spared the division by it.
        point = self.support_point(direction.copy() if direction.any() else np.ones(self.dimension))
        return check_point(point, self.dimension, f"The support point of {type(self).__name__}")

    def _support_expression(self, w: Expression) -> Expression:
        """The support function from `_origin`. Without a closed form, CVXPY dualizes `constraints`."""
        import cvxpy as cp

        z, unit = cp.Variable(self.dimension), self._size or 1.0
        atom = cp.suppfunc(z, self.constraints(self._origin + unit * z))(w)

        def value() -> float | None:
            if (direction := w.value) is None:
                return None
            return float(direction @ self._extreme(direction / (np.abs(direction).max() or 1.0))) / unit

        # CVXPY would evaluate it by a conic solve, with w rounded to nine decimals.
        atom._value_impl = value
        return unit * atom

    @cached_property
    def _size(self) -> float:
        direction = np.random.default_rng(0).standard_normal(self.dimension)
        return float(np.linalg.norm(self._extreme(direction) - self._extreme(-direction))) / 2

    def _within(self, point: Array, tolerance: float) -> bool:
        """Whether a point, from `_origin`, is within `tolerance` of the set."""
        approach = Approach([U._extreme for U in self._terms], [lambda _: point], self.dimension, L2())
        for _ in euclidean_steps(approach):
            if approach.upper <= tolerance or approach.lower > tolerance:
                break
        if approach.upper <= tolerance or approach.lower > tolerance:
            return approach.upper <= tolerance
        if approach.lower <= 0 and approach.upper <= 1e-9 * self._size:
            return True
        raise ArithmeticError(
            f"z is too near the boundary to decide: its distance from the set is between "
            f"{max(approach.lower, 0):.3g} and {approach.upper:.3g}. Pass a larger tol."
        )


class AnchoredSet(ConvexSet):
    """A set that computes `_extreme`, from which the public support point follows."""

    # Stated when the set is made, and not cached.
    _size = 0.0

    @abstractmethod
    def _extreme(self, direction: Array) -> Array: ...

    def support_point(self, direction: ArrayLike) -> Array:
        """A point z of U at which direction·z is greatest. For the direction 0, some point of U."""
        direction = check_vector("direction", direction, self.dimension)
        return self._origin + self._extreme(direction / (np.abs(direction).max() or 1.0))


class Sum(AnchoredSet):
    """U + V = {u + v : u in U, v in V}, whose support function is the sum of theirs."""

    def __init__(self, first: ConvexSet, second: ConvexSet) -> None:
        first, second = check_sets(first, second)
        self.dimension = int(first.dimension)
        self._summands = (*first._terms, *second._terms)
        self._origin, self._size = first._origin + second._origin, first._size + second._size

    def __repr__(self) -> str:
        return " + ".join(map(repr, self._terms))

    def constraints(self, z: Expression) -> list[Any]:
        """CVXPY constraints that hold exactly when z, an affine expression of shape (dimension,), is in U."""
        import cvxpy as cp

        rest = check_expression("z", z, (self.dimension,))
        constraints: list[Any] = []
        for U in self._terms[1:]:
            point = U._origin + U._size * cp.Variable(self.dimension)
            rest, constraints = rest - point, constraints + list(U.constraints(point))
        return [*self._terms[0].constraints(rest), *constraints]

    def support_expression(self, w: Expression) -> Expression:
        """The maximum of w·z over U, as a convex CVXPY expression of an affine w of shape (dimension,)."""
        return sum(U.support_expression(w) for U in self._terms)

    @property
    def _terms(self) -> tuple[ConvexSet, ...]:
        return self._summands

    def _extreme(self, direction: Array) -> Array:
        return sum((U._extreme(direction) for U in self._terms[1:]), self._terms[0]._extreme(direction))


def check_sets(*sets: Any, width: int = 0) -> list[ConvexSet]:
    """The sets, all with one `dimension`.

    One that states none is replaced by a copy that does. It takes that of the others, else `width`, else
    that of its own support points.
    """
    for U in sets:
        if not isinstance(U, ConvexSet):
            remedy = "Use ConvexHull(points) for points, or Ball(point, 0) for one"
            remedy = "Choose a level: family[c]" if hasattr(U, "min_level") else remedy
            raise TypeError(f"Expected a dualsets.ConvexSet, got {type(U).__name__}. {remedy}.")
        if not isinstance(stated := getattr(U, "dimension", 1), Integral) or stated < 1:
            raise TypeError(
                f"The dimension of {type(U).__name__} is {stated!r}. Set it to its number of coordinates."
            )
    known = [int(U.dimension) for U in sets if hasattr(U, "dimension")]
    dimensions = dict.fromkeys(known or filter(None, [width] if width else map(_probed_dimension, sets)))
    if not dimensions:
        raise TypeError(
            f"The support points of {type(sets[0]).__name__} do not show how many coordinates it has. "
            "Set its `dimension`."
        )
    if len(dimensions) > 1:
        raise ValueError(
            f"The sets have {' and '.join(map(str, dimensions))} coordinates. Make them of the same width."
        )
    sized = [U if hasattr(U, "dimension") else copy(U) for U in sets]
    for U, given in zip(sized, sets, strict=True):
        if U is not given:
            vars(U)["dimension"] = next(iter(dimensions))
    return sized


def _probed_dimension(U: ConvexSet) -> int | None:
    """The length of U's support points, unless it has none or they are as long as any direction given."""

    def answer(length: int) -> int | None:
        try:
            return np.size(U.support_point(np.ones(length)))
        except (ValueError, IndexError):
            return None

    found = next(filter(None, map(answer, range(1, _LONGEST_PROBE + 1))), None)
    return found if found and answer(found) == found and answer(found + 1) != found + 1 else None


def check_vector(name: str, value: Any, length: int) -> Array:
    """`length` finite numbers, in a new array."""
    vector = np.array(value, dtype=float)
    if vector.shape != (length,):
        raise ValueError(f"{name} must be a vector of {length} numbers, got shape {vector.shape}.")
    if not np.isfinite(vector).all():
        raise ValueError(f"{name} contains NaN or infinity. Give finite numbers.")
    return vector


def check_point(value: Any, length: int, name: str = "z") -> Array:
    """A vector whose squares stay within float64."""
    point = check_vector(name, value, length)
    if np.abs(point).max() > LARGEST:
        raise ValueError(f"{name} has values above {LARGEST:g}, whose products overflow. Rescale it.")
    return point


def check_expression(name: str, value: Any, shape: tuple[int, ...]) -> Expression:
    """A CVXPY expression of exactly this shape, since CVXPY would broadcast another one silently."""
    import cvxpy as cp

    if not isinstance(value, cp.Expression):
        listed = isinstance(value, list | tuple)
        value = cp.hstack(list(value)) if listed else cp.Constant(np.asarray(value, dtype=float))
    if value.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {value.shape}.")
    return value
