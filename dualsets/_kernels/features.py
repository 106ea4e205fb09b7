"""Random Fourier features: a map φ to M columns with E[φ(x)·φ(x′)] = k(x, x′)."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np

from dualsets._kernels.functions import RBF, Laplacian
from dualsets._rows.matrix import dense
from dualsets._utils.types import Array, Matrix
from dualsets._utils.validation import check_count, check_flag, read_only

# The most entries that the frequencies may have, which is 2 GB.
MAX_FREQUENCIES = 2**28
# Up to this many columns, rows are projected without BLAS.
_NARROW = 24


@dataclass(frozen=True, eq=False)
class FourierMap:
    """φ(x) = √(2/M)·(cos θ, sin θ), with θ = 2π·(x·frequencies + phases). An odd M drops the last sine.

    A cosine and a sine share each frequency, so φ(x)·φ(x′) depends only on x − x′, as the kernel does.
    """

    kernel: RBF | Laplacian
    frequencies: Array
    phases: Array
    n_components: int

    @classmethod
    def draw(
        cls, kernel: Any, n_columns: int, n_components: int, orthogonal: bool, random: np.random.RandomState
    ) -> "FourierMap":
        require_spectrum(isinstance(kernel, RBF | Laplacian))
        n_components = check_count("n_components", n_components)
        if check_flag("orthogonal", orthogonal) and not isinstance(kernel, RBF):
            raise ValueError(
                'orthogonal=True needs kernel="rbf", whose spectrum is the same in all directions.'
            )
        count = (n_components + 1) // 2
        if n_columns * count > MAX_FREQUENCIES:
            raise ValueError(
                f"{n_components:,} random features of {n_columns:,} columns need "
                f"{n_columns * count / 2**27:,.1f} GB, and the limit is 2 GB. Lower n_components, or use the "
                "linear kernel, which suits wide data."
            )
        if isinstance(kernel, Laplacian):
            frequencies = kernel.gamma / (2 * np.pi) * random.standard_cauchy((n_columns, count))
        else:
            shape = n_columns, count
            frequencies = _orthogonal_normals(random, shape) if orthogonal else random.standard_normal(shape)
            frequencies *= np.sqrt(2 * kernel.gamma) / (2 * np.pi)
        return cls(kernel, aligned(frequencies), random.uniform(size=count), n_components)

    def __call__(self, X: Matrix, dtype: type = np.float64) -> Array:
        """The features of validated rows."""
        features, end = np.empty((X.shape[0], self.n_components), dtype), 0
        for tile in self.tiles(X, dtype):
            features[end : end + len(tile)] = tile
            end += len(tile)
        return features

    def tiles(self, X: Matrix, dtype: type = np.float64) -> Iterator[Array]:
        """The features of a few rows at a time. Each tile overwrites the one before."""
        from dualsets._kernels.waves import polynomials, waves

        # As many rows as stay in cache, or more where reading the frequencies is the greater cost.
        fitting = 2**20 // np.dtype(dtype).itemsize // self.n_components
        length = min(max(fitting, min(X.shape[1], 256)), X.shape[0])
        narrow = X.shape[1] <= _NARROW
        X = np.array(dense(X), order="C") if narrow else X
        constants = (
            read_only(self.frequencies if narrow else self.frequencies[:0]),
            aligned(self.phases),
            _empty((4, len(self.phases))),
            dtype(np.sqrt(2 / self.n_components)),
            *polynomials(dtype),
        )
        out = _empty((length, 2 * len(self.phases)), dtype)
        for start in range(0, X.shape[0], length):
            rows = X[start : start + length]
            rows = rows if narrow else np.ascontiguousarray(rows @ self.frequencies)
            waves(rows, *constants, out[: len(rows)])
            yield out[: len(rows), : self.n_components]


def require_spectrum(has_one: bool) -> None:
    if not has_one:
        raise ValueError(
            "Random features are drawn from the spectrum of a kernel of x − x′, so they exist only for "
            'kernel="rbf" and "laplacian", not for a precomputed, linear, polynomial or custom one. Use one '
            "of those two, or a classifier with n_components=None."
        )


def aligned(values: Array) -> Array:
    """A copy that starts on a cache line, which makes vector loops over it a fifth faster."""
    copy = _empty(values.shape)
    copy[...] = values
    return copy


def _empty(shape: tuple[int, ...], dtype: type = np.float64) -> Array:
    memory = np.empty(prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    return np.ndarray(shape, dtype, memory, -memory.ctypes.data % 64)


def _orthogonal_normals(random: np.random.RandomState, shape: tuple[int, int]) -> np.ndarray:
    """Columns that are each N(0, I), and orthogonal in groups as large as the dimension allows."""
    dimension, count = shape
    group = min(dimension, count)
    bases, triangles = np.linalg.qr(random.standard_normal((-(-count // group), dimension, group)))
    bases *= np.sign(np.diagonal(triangles, axis1=1, axis2=2))[:, None]
    return np.hstack(list(bases))[:, :count] * np.sqrt(random.chisquare(dimension, count))
