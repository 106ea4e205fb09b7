"""What every fitted classifier predicts with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from dualsets._kernels.features import FourierMap
from dualsets._model.functions import Function
from dualsets._utils.types import Array, Index, Matrix

# From the decision functions' values and the number of classes, to what a user asked for.
Finish: TypeAlias = Callable[[Array, int], np.ndarray]


@dataclass(frozen=True, eq=False)
class Scores:
    """Decision functions, of the rows or of their `features`. Each part adds its values to some columns.

    It holds no training data beyond the support vectors, so it is cheap to send to where the rows are.
    """

    parts: list[tuple[Function, Index]]
    intercepts: Array
    n_classes: int
    features: FourierMap | None = None

    def __call__(self, X: Matrix, finish: Finish | None = None) -> np.ndarray:
        """One column for each function, or what `finish` makes of them."""
        scores, end = np.tile(self.intercepts, (X.shape[0], 1)), 0
        for tile in [X] if self.features is None else self.features.tiles(X):
            start, end = end, end + tile.shape[0]
            for function, columns in self.parts:
                scores[start:end, columns] += function(tile)
        return scores if finish is None else finish(scores, self.n_classes)
