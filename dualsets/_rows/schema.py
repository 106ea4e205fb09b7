"""What is lost of a user's rows when they become a matrix of floats."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Schema:
    """A data frame's column `names`, if they are all strings, and whether the entries were `integers`.

    `matrices` says that the rows were one of SciPy's sparse matrices, for which `*` is the matrix product.
    """

    names: tuple[str, ...] | None = None
    integers: bool = False
    matrices: bool = False

    @classmethod
    def of(cls, X: Any) -> "Schema":
        """Of rows that are valid."""
        if isinstance(X, list | tuple):
            X = np.asarray(X)
        types = [X.dtype] if hasattr(X, "dtype") else getattr(X, "dtypes", [None])
        return cls(
            _names(X), all(getattr(each, "kind", "O") in "biu" for each in types), sparse.isspmatrix(X)
        )

    def check(self, X: Any) -> None:
        """Refuse a data frame with other columns."""
        if self.names is None or (names := _names(X)) in (None, self.names):
            return
        assert names is not None
        unseen, missing = (sorted({*a} - {*b})[:5] for a, b in ((names, self.names), (self.names, names)))
        cause = (
            f"Unseen: {unseen}. Missing: {missing}." if unseen or missing else "They are in another order."
        )
        raise ValueError(
            f"The feature names should match those that were passed during fit. {cause} Select the training "
            "columns in the same order, as in X[train.columns]."
        )


FLOATS = Schema()


def _names(X: Any) -> tuple[str, ...] | None:
    names = tuple(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None
