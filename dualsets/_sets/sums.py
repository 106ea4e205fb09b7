"""Minkowski sums."""

from typing import Any

from dualsets._sets.convex import AnchoredSet, ConvexSet, check_expression, check_sets
from dualsets._utils.types import Array, Expression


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
