"""Reading rows that are not in memory, in an order that is as good as shuffled."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from dualsets._rows.source import RowBlocks, is_blocked, row_blocks
from dualsets._utils.validation import is_dask

# The entries of X that are shuffled together, which is 64 MB.
BUFFER = 2**23


def generator_of(random_state: Any) -> np.random.Generator:
    """The source of a run's shuffles, from a scikit-learn `random_state`."""
    return np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))


def pieces(X: Any, *vectors: Any, generator: np.random.Generator | None) -> Iterator[tuple[Any, ...]]:
    """Every row once, as pieces (X, *vectors) in memory. Without a generator they keep their order.

    With one, the rows are cut into equal stretches, and a piece takes a short run from a random place in
    each. So every piece resembles the whole however the rows are sorted, and reads stay sequential.
    """
    if not is_blocked(X):
        yield X, *vectors
        return
    if generator is None:
        yield from row_blocks(X, *vectors)
        return
    n_rows = X.shape[0]
    # A run of a Dask array may cost the reading of its whole chunk, so there are fewer.
    stretches = min(32 if is_dask(X) else 1024, n_rows)
    n_pieces = -(-n_rows // max(BUFFER // max(X.shape[1], 8), stretches))
    ends = np.linspace(0, n_rows, stretches * n_pieces + 1).astype(np.int64).tolist()
    runs = generator.permuted(np.arange(stretches * n_pieces).reshape(stretches, n_pieces), axis=1)
    for chosen in runs.T:
        spans = [slice(ends[k], ends[k + 1]) for k in chosen] if n_pieces > 1 else [slice(None)]
        rows, *others = (v if v is None else np.concatenate([v[s] for s in spans]) for v in (X, *vectors))
        yield RowBlocks(rows, tuple(others), [slice(None)])[0]
