"""The pieces that a Hessian in θ is the sum of. Each can be formed, or only multiplied by."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from _dualsets.sparse import add_hessian_product, column_powers
from dualsets._norms.prox import Prox
from dualsets._rows.matrix import Compressed, compressed, gram_with_border
from dualsets._utils.types import Array, Index, Matrix

# A group's curvature along its radius counts as at least this share of that across it.
_LEAST_LEFT = 1e-9


class Detail(NamedTuple):
    """How the rows' curvature is to be taken: with the schedule's `secant`, from about so many `rows`."""

    secant: float
    rows: float = np.inf

    def sampled(self, p: Array, values: Array) -> Array:
        """p·values, or a random vector with that mean and many zeros. p holds some of the rows' weights."""
        weights = p * values
        if self.rows == np.inf or 2 * (wanted := self.rows * p.sum()) >= len(weights):
            return weights
        if 2 * wanted >= (count := np.count_nonzero(weights)):
            return weights
        # A row's chance goes with its weight, but has a floor, since the heavy rows may span little.
        chances = (weights * (wanted / weights.sum())).clip(wanted / count / 2, 1.0)
        return (_lots(len(weights)) < chances) * weights / chances


@lru_cache(maxsize=4)
def _lots(count: int) -> Array:
    """Numbers in [0, 1). Multiples of the golden ratio keep step with no period."""
    return np.arange(count) * 0.6180339887498949 % 1


class Curvature(ABC):
    """A symmetric matrix."""

    @abstractmethod
    def add_to(self, matrix: Array) -> None:
        """Add all of it to a C-contiguous matrix."""

    @abstractmethod
    def diagonal(self) -> Array:
        """Its diagonal, or something as good for a preconditioner."""

    @abstractmethod
    def add_product(self, s: Array, out: Array) -> None:
        """Add its product with s to `out`."""

    def by_row(self) -> Array:
        """Each row's weight, if it is a sum over rows."""
        raise NotImplementedError

    def restricted(self, basis: Array) -> Array:
        """basis @ the matrix @ basisᵀ."""
        images = np.zeros_like(basis)
        for line, image in zip(basis, images, strict=True):
            self.add_product(line, image)
        return basis @ images.T


def total(pieces: Sequence[Curvature]) -> Array:
    """The matrix of some pieces, of which the first is a sum over rows."""
    first, *rest = pieces
    assert isinstance(first, OuterProducts)
    matrix = first.matrix()
    for piece in rest:
        piece.add_to(matrix)
    return matrix


@dataclass(frozen=True, eq=False)
class Diagonal(Curvature):
    entries: Array

    def add_to(self, matrix: Array) -> None:
        matrix.ravel()[:: len(matrix) + 1] += self.entries

    def diagonal(self) -> Array:
        return self.entries

    def add_product(self, s: Array, out: Array) -> None:
        out += self.entries * s


@dataclass(frozen=True, eq=False)
class OuterProducts(Curvature):
    """sign·Σ weightsᵢ·uᵢuᵢᵀ, where uᵢ is a row of X[index] followed by a column of `border`."""

    X: Matrix
    index: Index
    weights: Array
    border: Array
    sign: float = 1.0

    def matrix(self) -> Array:
        matrix = gram_with_border(self.X, self.index, self.weights, self.border)
        return matrix if self.sign > 0 else np.negative(matrix, out=matrix)

    def add_to(self, matrix: Array) -> None:
        matrix += self.matrix()

    @cached_property
    def rows(self) -> Matrix:
        return self.X if len(self.index) == self.X.shape[0] else self.X[self.index]

    @cached_property
    def _compressed(self) -> Compressed:
        return compressed(self.rows)

    @cached_property
    def _signed(self) -> Array:
        return self.sign * self.weights

    def diagonal(self) -> Array:
        X, weights = self.rows, self._signed
        if sparse.issparse(X):
            squares = column_powers(*self._compressed, weights, X.shape[1])[:, 1]
        else:
            squares = np.einsum("i,ij,ij->j", weights, X, X)
        return np.concatenate([squares, self.border**2 @ weights])

    def add_product(self, s: Array, out: Array) -> None:
        X, d = self.rows, self.X.shape[1]
        change = s[d:] @ self.border
        if sparse.issparse(X):
            add_hessian_product(*self._compressed, self._signed, change, s, out)
        else:
            change = self._signed * (X @ s[:d] + change)
            out[:d] += change @ X
        out[d:] += self.border @ change

    def by_row(self) -> Array:
        weights = np.zeros(self.X.shape[0])
        weights[self.index] = self.weights
        return weights

    def restricted(self, basis: Array) -> Array:
        d, images = self.X.shape[1], basis[:, self.X.shape[1] :] @ self.border
        for line, image in zip(basis[:, :d], images, strict=True):
            image += self.rows @ line if line.any() else 0.0
        return images * self._signed @ images.T


@dataclass(frozen=True, eq=False)
class ProxCurvature(Curvature):
    """The Hessian that a `Prox` describes, where its argument is factors·θ[places]."""

    prox: Prox
    places: Index
    factors: Array
    size: int

    def _in_theta(self, values: Array) -> Array:
        return np.bincount(self.places, values, self.size).astype(float)

    def add_to(self, matrix: Array) -> None:
        prox = self.prox
        matrix.ravel()[:: len(matrix) + 1] += self.diagonal()
        if prox.coupling:
            normal = self._in_theta(self.factors * prox.normal)
            matrix += np.outer(prox.coupling * normal, normal)
        if prox.radial is not None and prox.groups is not None:
            radial, groups, d = self.factors[:-1] * prox.radial[:-1], prox.groups[:-1], len(self.places) - 1
            matrix[:d, :d] -= np.outer(radial, radial) * (groups == groups[:, None])

    def diagonal(self) -> Array:
        # The terms of low rank cost conjugate gradients a step each, and would only blur the rest.
        return self._in_theta(self.factors**2 * self.prox.diagonal)

    def add_product(self, s: Array, out: Array) -> None:
        prox, s = self.prox, self.factors * s[self.places]
        image = prox.diagonal * s + prox.coupling * (prox.normal @ s) * prox.normal
        if prox.radial is not None and prox.groups is not None:
            image -= prox.radial * np.bincount(prox.groups, prox.radial * s)[prox.groups]
        out[self.places] += self.factors * image


@dataclass(frozen=True, eq=False)
class BlockInverse:
    """diag(diagonal), plus radial·radialᵀ within each of any `groups`: the inverse of a norm's curvature."""

    diagonal: Array
    radial: Array
    groups: Index | None

    @classmethod
    def of(cls, diagonal: Array, free: Array, pieces: list[Curvature]) -> "BlockInverse":
        """From the Hessian's diagonal, and the groups of the first of the pieces that has any."""
        inverse = free / diagonal
        for piece in pieces:
            if isinstance(piece, ProxCurvature) and (prox := piece.prox).radial is not None:
                assert prox.groups is not None
                radial, groups = np.zeros(len(free)), np.zeros(len(free), np.intp)
                radial[piece.places], groups[piece.places] = piece.factors * prox.radial, prox.groups
                # Sherman and Morrison's formula.
                left = np.maximum(1 - np.bincount(groups, radial * radial * inverse), _LEAST_LEFT)
                return cls(inverse, radial * inverse / np.sqrt(left)[groups], groups)
        return cls(inverse, inverse[:0], None)

    def __call__(self, residual: Array) -> Array:
        image = self.diagonal * residual
        if self.groups is not None:
            image += self.radial * np.bincount(self.groups, self.radial * residual)[self.groups]
        return image
